//! Scratch git repositories.

use std::path::PathBuf;

use crate::{TestHome, succeed};

/// The home's working folder as a repository: one commit on `main`, pushed to a bare `origin`.
pub struct Repo<'a> {
    home: &'a TestHome,
    pub remote: PathBuf,
}

impl<'a> Repo<'a> {
    pub fn with_remote(home: &'a TestHome) -> Self {
        let identity = "[user]\nname = Test\nemail = test@example.invalid\n";
        home.write(home.user.join(".gitconfig"), identity);
        let remote = home.user.join("origin.git");
        let url = remote.display().to_string();
        let repo = Self { home, remote };
        repo.git(&["init", "--bare", "--initial-branch=main", &url]);
        repo.git(&["init", "--initial-branch=main"]);
        repo.git(&["remote", "add", "origin", &url]);
        repo.commit("README", "first\n");
        repo.git(&["push", "--set-upstream", "origin", "main"]);
        repo
    }

    /// Runs git in the working folder, and returns its trimmed stdout.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        succeed(self.home.command("git").args(args)).trim().into()
    }

    /// Commits one file, and returns the commit.
    pub fn commit(&self, file: &str, content: &str) -> String {
        self.home.write(self.home.work.join(file), content);
        self.git(&["add", file]);
        self.git(&["commit", "--message", &format!("Write {file}")]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Where the remote's `main` is.
    pub fn remote_head(&self) -> String {
        let git_dir = format!("--git-dir={}", self.remote.display());
        self.git(&[&git_dir, "rev-parse", "main"])
    }
}
