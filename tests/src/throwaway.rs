//! A temporary folder that takes its processes with it. Some are detached on purpose, as a
//! supervisor is, and would outlive their test.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tempfile::TempDir;

/// A process that is being killed can still start another, or write a file.
const ROUNDS: usize = 10;

pub struct Throwaway(PathBuf);

impl Throwaway {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("lp-").expect("a temporary folder");
        Self(folder.keep().canonicalize().expect("a real path"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Those that work in it or name it, which only its own test can have started.
    fn end_processes(&self) {
        let mut system = System::new();
        let wanted = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_cmd(UpdateKind::Always)
            .with_cwd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let name = self.0.to_string_lossy();
        let is_ours = |process: &&Process| {
            let mut words = process.cmd().iter();
            words.any(|word| word.to_string_lossy().contains(&*name))
                || process.cwd().is_some_and(|cwd| cwd.starts_with(&self.0))
        };
        for process in system.processes().values().filter(is_ours) {
            process.kill();
        }
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        for _ in 0..ROUNDS {
            self.end_processes();
            if fs::remove_dir_all(&self.0).is_ok() || !self.0.exists() {
                return;
            }
            // A test may have made a folder read-only.
            let _ = Command::new("chmod")
                .args(["-R", "u+rwx"])
                .arg(&self.0)
                .output();
        }
    }
}
