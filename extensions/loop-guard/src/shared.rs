//! Rules that are components in a project's repository, each pinned by its digest.

use kit::pinned_rules::{self, Failure, Pin};
use rule_sdk::Subject;
use serde::Deserialize;

use crate::blocks::{Id, USUAL_ADVICE};
use crate::world::{Live, World};

/// A `[[loop-guard.component]]` of a project's file.
#[derive(Deserialize)]
pub struct Shared {
    name: Id,
    file: RelativePath,
    sha256: Digest,
    #[serde(default)]
    settings: serde_json::Map<String, serde_json::Value>,
    #[serde(skip)]
    project_file: String,
    #[serde(skip)]
    is_trusted: bool,
}

/// An untrusted project's path reaches the model, so it cannot hold a sentence.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct RelativePath(String);

impl TryFrom<String> for RelativePath {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        let is_plain = |b: u8| b.is_ascii_alphanumeric() || b"-_./".contains(&b);
        let stays_inside = path.split('/').all(|part| !matches!(part, "" | ".."));
        match path.len() <= 80 && path.bytes().all(is_plain) && stays_inside {
            true => Ok(Self(shell::paths::normalise(&path))),
            false => Err("give a path inside the project, of up to 80 letters, digits and `-_./`"),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Digest(String);

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(digest: String) -> Result<Self, Self::Error> {
        match digest.len() == 64 && digest.bytes().all(|b| b.is_ascii_hexdigit()) {
            true => Ok(Self(digest.to_ascii_lowercase())),
            false => {
                Err("give the file's SHA-256 as 64 hex digits, as `loop-pack rule share` does")
            }
        }
    }
}

impl Shared {
    pub fn of_project(self, project_file: &str, is_trusted: bool) -> Self {
        Self {
            project_file: project_file.into(),
            is_trusted,
            ..self
        }
    }

    pub fn name(&self) -> &str {
        &self.name.0
    }

    pub fn path(&self) -> String {
        let folder = self
            .project_file
            .rsplit_once('/')
            .map_or("", |(folder, _)| folder);
        format!("{folder}/{}", self.file.0)
    }

    /// Compiles it ahead of the first call. Returns what the person must hear if it cannot run.
    pub fn prepare(&self) -> Option<String> {
        let failure = self.with_pin(pinned_rules::load).err()?;
        Some(format!(
            "loop-guard: the rule `{}` {}, so every call is blocked. Restore the file, or pin it again with `loop-pack rule share`.",
            self.name(),
            self.explain(failure, true)
        ))
    }

    /// The words of an untrusted rule are a stranger's, and do not reach the model.
    pub fn judge(&self, subject: &Subject) -> Option<String> {
        match self.with_pin(|pin| pinned_rules::judge(pin, subject)) {
            Ok(None) => None,
            Ok(Some(reason)) if self.is_trusted => Some(reason),
            Ok(Some(_)) => Some(format!(
                "A rule of this project does not allow this call. {USUAL_ADVICE}"
            )),
            Err(failure) => Some(format!(
                "This project's rule {}, so the call did not run. Stop and tell the user.",
                self.explain(failure, self.is_trusted)
            )),
        }
    }

    /// A conversation stays under a version of the rule after a checkout has replaced or removed it.
    fn with_pin<T>(&self, ask: impl Fn(&Pin) -> Result<T, Failure>) -> Result<T, Failure> {
        let pin = Pin {
            file: Some(self.path()),
            sha256: self.sha256.0.clone(),
            settings: serde_json::Value::from(self.settings.clone()).to_string(),
        };
        match ask(&pin) {
            Err(Failure::Mismatch | Failure::Unreadable) if !self.is_still_pinned() => {
                ask(&Pin { file: None, ..pin })
            }
            outcome => outcome,
        }
    }

    fn is_still_pinned(&self) -> bool {
        let text = Live.read(&self.project_file).unwrap_or_default();
        text.to_ascii_lowercase().contains(&self.sha256.0)
    }

    fn explain(&self, failure: Failure, may_quote: bool) -> String {
        let file = &self.file.0;
        match failure {
            Failure::Unreadable => {
                format!("cannot run: `{file}` is missing, unreadable or over 64 MiB")
            }
            Failure::Mismatch => {
                format!("cannot run: `{file}` does not match the digest in .loop-pack.toml")
            }
            Failure::Fault(cause) if may_quote => cause,
            Failure::Fault(_) => "failed".into(),
        }
    }
}
