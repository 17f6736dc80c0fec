//! Saves, lands and clears away a lane's work, in such a way that none is lost.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::{Lane, Lanes, branch_in, git, git_in, git_path, text_of};

impl Lanes {
    /// A commit of all its work, committed or not. The lane sees no sign of it.
    pub fn work(&self, lane: &Lane) -> Result<String> {
        let tip = self.tip(lane);
        if !lane.has_tree() {
            return Ok(tip.unwrap_or(lane.base.clone()));
        }
        let (index, own) = (
            git_path(&lane.tree, "loop-pack-index")?,
            git_path(&lane.tree, "index")?,
        );
        fs::copy(&own, &index)?;
        // git tells by this time which files to read again.
        File::options()
            .write(true)
            .open(&index)?
            .set_modified(own.metadata()?.modified()?)?;
        let aside = |arguments| text_of(git(&lane.tree, arguments).env("GIT_INDEX_FILE", &index));
        // What it cannot add stays in the tree, which is then never removed.
        let _ = aside(&["add", "--all", "--ignore-errors"]);
        let (tree, head) = (aside(&["write-tree"])?, aside(&["rev-parse", "HEAD"])?);
        let shape = |commit: &str| {
            self.git(&[
                "rev-parse",
                &format!("{commit}^{{tree}}"),
                &format!("{commit}^"),
            ])
            .ok()
        };
        let own = match &lane.saved {
            _ if aside(&["rev-parse", "HEAD^{tree}"])? == tree => head,
            Some(saved) if shape(saved) == Some(format!("{tree}\n{head}")) => saved.clone(),
            _ => self.commit(&tree, &[&head], &format!("Work of {}", lane.name))?,
        };
        match tip {
            Ok(tip) if lane.saved.as_ref() != Some(&tip) && !self.holds(&own, &tip) => {
                let (name, branch, tree) = (&lane.name, lane.branch(), lane.tree.display());
                ensure!(
                    self.holds(&tip, &own),
                    "{name}'s worktree and its branch each have work that the other lacks: in {tree}, commit, and merge {branch}"
                );
                Ok(tip)
            }
            _ => Ok(own),
        }
    }

    /// Puts [`Self::work`] on its branch, and writes its record.
    pub fn save(&self, lane: &mut Lane) -> Result<String> {
        let work = self.work(lane)?;
        if self.tip(lane).ok().as_ref() != Some(&work) {
            self.git(&["update-ref", &lane.reference(), &work])?;
            // A loop's branch is checked out, so there this is a commit like its own.
            lane.saved = lane.conversation.as_ref().map(|_| work.clone());
        }
        if lane.has_tree() && branch_in(&lane.tree) == lane.branch() {
            git_in(&lane.tree, &["reset", "--quiet"])?;
        }
        self.write(lane).map(|()| work)
    }

    /// Fails if its tree has anything that saving it would leave behind.
    pub fn check_whole(&self, lane: &Lane) -> Result<()> {
        if !lane.has_tree() {
            return Ok(());
        }
        let (name, tree, branch) = (&lane.name, lane.tree.display(), &lane.tree_branch);
        let mut inside = WalkDir::new(&lane.tree).min_depth(2).into_iter().flatten();
        if let Some(nested) = inside.find(|it| it.file_name() == ".git" && it.file_type().is_dir())
        {
            bail!(
                "{name} has a repository of its own, which a branch cannot hold: move {} out, or delete it",
                nested.path().parent().unwrap_or(&lane.tree).display()
            );
        }
        let own = self.git(&["rev-parse", "--verify", &format!("refs/heads/{branch}")]);
        let work = self.work(lane)?;
        ensure!(
            own.ok().is_none_or(|own| self.holds(&work, &own)),
            "{name} has left commits behind on {branch}: in {tree}, switch to that branch or merge it"
        );
        Ok(())
    }

    pub fn is_in_conflict(&self, lane: &Lane) -> Result<bool> {
        Ok(lane.has_tree() && !git_in(&lane.tree, &["ls-files", "--unmerged"])?.is_empty())
    }

    fn holds(&self, commit: &str, ancestor: &str) -> bool {
        self.repository
            .agrees(&["merge-base", "--is-ancestor", ancestor, commit])
    }

    pub fn changed_files(&self, lane: &Lane, work: &str) -> Result<Vec<String>> {
        self.repository
            .lines(&["diff", "--name-only", "--no-renames", &lane.base, work])
    }

    /// Merges it into this worktree's branch. Returns the files in conflict, and then changes nothing.
    pub fn land(&self, lane: &Lane, work: &str) -> Result<Option<Vec<String>>> {
        let head = self.head()?;
        let merged = if self.holds(&head, work) || self.holds(work, &head) {
            work.into()
        } else {
            let trial = [
                "merge-tree",
                "--write-tree",
                "--name-only",
                "--no-messages",
                &head,
                work,
            ];
            let tried = git(&self.repository.top, &trial).output()?;
            let text = String::from_utf8_lossy(&tried.stdout);
            let mut lines = text.lines().filter(|line| !line.is_empty());
            match (tried.status.code(), lines.next()) {
                (Some(0), Some(tree)) => {
                    self.commit(tree, &[&head, work], &format!("Merge {}", lane.branch()))?
                }
                (Some(1), Some(_)) => return Ok(Some(lines.map(String::from).collect())),
                _ => bail!(
                    "cannot try the merge, which needs git 2.38: {}",
                    String::from_utf8_lossy(&tried.stderr).trim()
                ),
            }
        };
        let landed = self.git(&[
            "merge",
            "--quiet",
            "--ff-only",
            "--no-autostash",
            "--no-squash",
            "--no-overwrite-ignore",
            &merged,
        ]);
        landed.with_context(|| format!("{} was not landed, and nothing has changed", lane.name))?;
        Ok(None)
    }

    /// Returns where it is.
    pub fn write_patch(&self, lane: &Lane, work: &str) -> Result<PathBuf> {
        let path = self.folder.join(format!("{}.patch", lane.name));
        self.git(&[
            "diff-tree",
            "--binary",
            &format!("--output={}", path.display()),
            &lane.base,
            work,
        ])?;
        Ok(path)
    }

    /// `work` must be saved. git itself refuses if the tree holds anything else.
    pub fn remove_tree(&self, lane: &Lane, work: &str) -> Result<()> {
        let tree = lane.tree.to_string_lossy();
        if lane.has_tree() {
            git_in(&lane.tree, &["update-ref", "--no-deref", "HEAD", work])?;
            git_in(&lane.tree, &["reset", "--quiet"])?;
        }
        // A harness that was killed leaves its lock.
        self.repository.agrees(&["worktree", "unlock", &tree]);
        let removed = self.git(&["worktree", "remove", &tree]);
        if lane.has_tree() {
            removed.with_context(|| {
                format!(
                    "{tree} holds what a branch cannot, so it stays: move that out, and try again"
                )
            })?;
        }
        if lane.tree_branch != lane.branch() && self.holds(work, &lane.tree_branch) {
            self.repository
                .agrees(&["branch", "--delete", "--force", &lane.tree_branch]);
        }
        Ok(())
    }

    fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut command = git(&self.repository.top, &[]);
        if !self.repository.agrees(&["var", "GIT_COMMITTER_IDENT"]) {
            command.args([
                "-c",
                "user.name=loop-pack",
                "-c",
                "user.email=loop-pack@localhost",
            ]);
        }
        command.args(["commit-tree", tree, "-m", message]);
        text_of(command.args(parents.iter().flat_map(|parent| ["-p", parent])))
    }
}
