//! The projects' files that a conversation has been under. Their rules apply for as long as it lasts,
//! even if the agent checks out a branch that lacks them.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use sys::sha256_hex;

use super::{Project, ProjectFile};
use crate::home::{Home, write_private};

pub struct Remembered {
    file: PathBuf,
    /// A lane is under its root's too.
    of_root: Option<PathBuf>,
}

impl Remembered {
    pub fn by(home: &Home, conversation: &str) -> Self {
        let file_of = |id: &str| {
            home.remembered_projects()
                .join(sha256_hex(id.as_bytes()) + ".v1.json")
        };
        Self {
            file: file_of(conversation),
            of_root: conversation.split_once('/').map(|(root, _)| file_of(root)),
        }
    }

    pub fn read(&self) -> Vec<Project> {
        let records = self.of_root.iter().chain([&self.file]).flat_map(fs::read);
        let lists =
            records.flat_map(|text| serde_json::from_slice::<Vec<(ProjectFile, String)>>(&text));
        lists
            .flatten()
            .flat_map(|(file, text)| Project::parse(file, text))
            .collect()
    }

    pub fn exists(&self) -> bool {
        self.of_root
            .iter()
            .chain([&self.file])
            .any(|file| file.exists())
    }

    pub fn write(&self, projects: &[Project]) -> Result<()> {
        let record: Vec<_> = projects.iter().map(|it| (&it.file, &it.text)).collect();
        let record = serde_json::to_vec(&record)?;
        if fs::read(&self.file).ok().as_ref() != Some(&record) {
            write_private(&self.file, record)?;
        }
        Ok(())
    }
}
