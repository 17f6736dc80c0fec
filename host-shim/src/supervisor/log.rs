//! A command's output, in bounded memory and on bounded disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use crate::home::create_private_dir;

/// A full log moves to `.log.1`, so a command uses at most twice this.
const FILE_BYTES: usize = 4 << 20;
const TAIL_BYTES: usize = 16 << 10;

/// The log file of a supervised process, and the end of its latest run's output.
pub struct Log {
    path: PathBuf,
    file: Option<File>,
    file_bytes: usize,
    tail: Vec<u8>,
    /// Why the file is no longer written.
    fault: Option<io::Error>,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            file_bytes: 0,
            tail: Vec::new(),
            fault: None,
        }
    }

    /// Forgets the last run's tail, and creates the file even if no output comes.
    pub fn start_run(&mut self) {
        self.tail.clear();
        self.append(&[]);
    }

    /// A log that cannot be written is no reason to stop the command.
    pub fn append(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(bytes);
        self.tail
            .drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        if self.fault.is_none()
            && let Err(error) = self.write(bytes)
        {
            // On a full disk, this makes room for the report.
            self.file = None;
            self.fault = Some(error);
            let _ = fs::remove_file(self.rotated_path());
            let _ = fs::remove_file(&self.path);
        }
    }

    /// The end of this run's output, with a note if the file could not be written.
    pub fn tail(&self) -> String {
        let tail = String::from_utf8_lossy(&self.tail);
        match &self.fault {
            None => tail.into_owned(),
            Some(fault) => format!(
                "{tail}\n[loop-pack: earlier output is lost, since its log cannot be written: {fault}]"
            ),
        }
    }

    fn rotated_path(&self) -> PathBuf {
        self.path.with_extension("log.1")
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.file_bytes + bytes.len() > FILE_BYTES {
            // ext4 sends a file to the disk when it is renamed over another, which a flood of
            // output would then wait for.
            let _ = fs::remove_file(self.rotated_path());
            fs::rename(&self.path, self.rotated_path())?;
            self.file = None;
            self.file_bytes = 0;
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                create_private_dir(self.path.parent().expect("a log is in a folder"))?;
                self.file.insert(File::create(&self.path)?)
            }
        };
        self.file_bytes += bytes.len();
        file.write_all(bytes)
    }
}
