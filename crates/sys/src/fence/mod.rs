//! The write fence of `--access project`: where an agent may write, and the operating system's
//! mechanism that refuses the rest.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod macos;
mod places;
mod refusals;

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
use self::linux as platform;
#[cfg(not(target_os = "linux"))]
use self::macos as platform;
pub use self::refusals::{Refusal, is_a_complaint};

/// Carries a [`Fence`] to the pack's processes inside a harness.
pub const VARIABLE: &str = "LOOP_PACK_FENCE";
/// Names the real shell, for the scripts that [`Fence::write_shells`] makes.
pub const REAL_SHELL: &str = "LOOP_PACK_SHELL";
/// Names the folder of those scripts.
pub const FENCED_SHELLS: &str = "LOOP_PACK_FENCED_SHELLS";

/// The places where an agent's commands may write. A write anywhere else is refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fence {
    /// Real paths of folders and files that exist.
    pub writable: Vec<PathBuf>,
    /// Folders inside those that stay closed, where the mechanism can do that. Landlock cannot.
    pub sealed: Vec<PathBuf>,
    /// Whether the pack or the harness confines each command.
    pub enforcer: Enforcer,
}

/// Who puts a command behind the fence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Enforcer {
    /// The `fence` command of this `loop-pack`.
    Program(PathBuf),
    /// The harness's own sandbox, which has been given the same places.
    Harness,
}

impl Fence {
    /// The one that this process's harness was started under.
    pub fn inherited() -> Result<Option<Self>> {
        match env::var(VARIABLE) {
            Ok(text) => Ok(Some(serde_json::from_str(&text)?)),
            Err(_) => Ok(None),
        }
    }

    /// The form that [`VARIABLE`] and the `fence` command take.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("`Fence::around` takes only paths that are text")
    }

    /// `path` has had its links resolved.
    pub fn allows(&self, path: &Path) -> bool {
        let contains_it = |place: &PathBuf| path.starts_with(place);
        self.writable.iter().any(contains_it) && !self.sealed.iter().any(contains_it)
    }

    /// The arguments that put the command after them behind the fence.
    pub fn prefix(&self) -> Vec<String> {
        match &self.enforcer {
            Enforcer::Program(program) => {
                [&program.to_string_lossy(), "fence", &self.to_json(), "--"]
                    .map(String::from)
                    .into()
            }
            Enforcer::Harness => Vec::new(),
        }
    }

    /// Makes `bash` and `zsh` in a folder, for a harness that lets its shell be named. Each runs
    /// [`REAL_SHELL`] behind the fence. There are two because harnesses tell a shell by its name.
    pub fn write_shells(&self, folder: &Path) -> Result<()> {
        let prefix = shlex::try_join(self.prefix().iter().map(String::as_str))?;
        for name in ["bash", "zsh"] {
            let script = format!("#!/bin/sh\nexec {prefix} \"${{{REAL_SHELL}:-{name}}}\" \"$@\"\n");
            fs::write(folder.join(name), script)?;
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o700))?;
        }
        Ok(())
    }

    /// Replaces this process with the command, behind the fence. It returns only if that fails.
    pub fn exec(&self, program: &OsString, arguments: &[OsString]) -> anyhow::Error {
        use std::os::unix::process::CommandExt;
        let mut command = match platform::confined(self, program) {
            Ok(command) => command,
            Err(error) => return error,
        };
        // A harness that the agent starts is behind this fence already, and macOS cannot nest two.
        for variable in [VARIABLE, REAL_SHELL, FENCED_SHELLS] {
            command.env_remove(variable);
        }
        let error = command.args(arguments).exec();
        anyhow::Error::from(error)
            .context(format!("cannot run {}", command.get_program().display()))
    }
}
