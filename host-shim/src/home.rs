//! Where things live in a harness's configuration folder.

use std::fmt;
use std::path::{Path, PathBuf};

/// One harness's configuration folder, and the pack's paths in it. They need not exist.
#[derive(Clone, Debug)]
pub struct Home {
    root: PathBuf,
}

impl Home {
    /// A relative path is anchored now, since watchers and hooks run in other folders.
    pub fn new(root: impl AsRef<Path>) -> Self {
        let root = root.as_ref();
        Self {
            root: std::path::absolute(root).unwrap_or_else(|_| root.into()),
        }
    }

    /// The harness's configuration folder itself.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The pack's own folder in the home. All the paths below are inside it.
    pub fn pack_dir(&self) -> PathBuf {
        self.root.join("loop-pack")
    }

    /// The user's settings, config.toml.
    pub fn config_file(&self) -> PathBuf {
        self.pack_dir().join("config.toml")
    }

    /// The folder of the entries that a harness loads, whose paths no switch of build changes.
    pub fn bin(&self) -> PathBuf {
        self.pack_dir().join("bin")
    }

    /// The folder with a subfolder for each build, named by its id.
    pub fn builds(&self) -> PathBuf {
        self.pack_dir().join("builds")
    }

    /// The symbolic link to the current build.
    pub fn current(&self) -> PathBuf {
        self.pack_dir().join("current")
    }

    /// The store's SQLite file.
    pub fn state_db(&self) -> PathBuf {
        self.pack_dir().join("state.db")
    }

    /// The folder with a JSON file for each incident.
    pub fn incidents(&self) -> PathBuf {
        self.pack_dir().join("incidents")
    }

    /// The folder of watchers' output, the full text of shortened messages, and other logs.
    pub fn logs(&self) -> PathBuf {
        self.pack_dir().join("logs")
    }

    /// The folder with a subfolder for each loop's record.
    pub fn records(&self) -> PathBuf {
        self.pack_dir().join("records")
    }

    /// The file with both output streams of one supervised process.
    pub fn process_log(&self, process_id: &str) -> PathBuf {
        self.logs().join(format!("{process_id}.log"))
    }

    /// Precompiled components, each named `<SHA-256 of the component>-<engine>.cwasm`.
    pub fn cache(&self) -> PathBuf {
        self.pack_dir().join("cache")
    }

    /// The projects' files that each conversation has been under.
    pub(crate) fn remembered_projects(&self) -> PathBuf {
        self.pack_dir().join("projects")
    }

    /// Files of variables, each for one watcher. A supervisor deletes the one that its shell loads.
    pub fn environments(&self) -> PathBuf {
        self.pack_dir().join("environments")
    }

    pub(crate) fn owners(&self) -> PathBuf {
        self.pack_dir().join("owners")
    }

    /// The doorbells of running processes.
    pub fn bells(&self) -> PathBuf {
        self.pack_dir().join("bells")
    }
}

impl fmt::Display for Home {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.root.display().fmt(f)
    }
}

/// Creates a folder that only the user can enter: commands and their output can hold secrets.
pub fn create_private_dir(path: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}

/// Replaces a file in one step, so that another process never reads it empty.
pub(crate) fn write_private(path: &Path, content: impl AsRef<[u8]>) -> std::io::Result<()> {
    let folder = path.parent().expect("a file in the pack's folder");
    create_private_dir(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    std::fs::write(&draft, content)?;
    draft.persist(path)?;
    Ok(())
}
