//! A repository's record of the work that is done in worktrees. It is in the git folder, so that
//! every home sees it and it outlasts them.

mod work;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use host_shim::Home;
use installer::git::{LIMIT, Repository, command as git};
use installer::{child, files};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
/// The guard reads it, in a worktree's own git folder.
const FENCE: &str = "loop-pack-fence";

#[derive(Serialize, Deserialize)]
pub struct Lane {
    version: u32,
    pub name: String,
    pub tree: PathBuf,
    /// The commit that it began on.
    base: String,
    /// The branch that its tree was made on. A loop's is the lane's own.
    tree_branch: String,
    /// What was last put on its branch. Anything else there is someone's own commit.
    saved: Option<String>,
    pub home: PathBuf,
    /// A loop has none: it is known by its folder.
    pub conversation: Option<String>,
    pub has_returned: bool,
    /// Its root has been told what it changed.
    pub is_reported: bool,
    pub is_parked: bool,
}

impl Lane {
    pub fn branch(&self) -> String {
        format!("lanes/{}", self.name)
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch())
    }

    pub fn has_tree(&self) -> bool {
        self.tree.join(".git").is_file()
    }
}

pub struct Lanes {
    pub repository: Repository,
    folder: PathBuf,
    /// Its length counts the names that have been given.
    lock: File,
}

impl Lanes {
    /// Waits for any other use of them.
    pub fn around(folder: &Path) -> Result<Self> {
        let repository = Repository::around(folder)?.with_context(|| {
            format!("{} is not in a git repository, and worktrees need one: run `git init` there, and commit", folder.display())
        })?;
        let folder = repository.common_dir.join("loop-pack/lanes");
        let open = || {
            fs::create_dir_all(&folder)?;
            File::options()
                .create(true)
                .append(true)
                .open(folder.join("lock"))
        };
        let lock = open().with_context(|| format!("cannot write in {}", folder.display()))?;
        lock.lock()?;
        Ok(Self {
            repository,
            folder,
            lock,
        })
    }

    pub fn head(&self) -> Result<String> {
        self.git(&["rev-parse", "--verify", "HEAD"])
            .ok()
            .context("the repository has no commit for a worktree to begin on: commit first")
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<Lane>> {
        let mut all = Vec::<Lane>::new();
        for path in files::list(&self.folder)?
            .iter()
            .filter(|path| path.extension().is_some_and(|kind| kind == "json"))
        {
            let lane = serde_json::from_slice::<Lane>(&files::read(path)?);
            all.push(lane.with_context(|| {
                format!(
                    "cannot read {}: remove it, and its branch remains",
                    path.display()
                )
            })?);
        }
        for lane in all
            .iter_mut()
            .filter(|lane| !lane.has_tree() && !lane.is_parked)
        {
            // It may have been moved.
            let own = format!("refs/heads/{}", lane.tree_branch);
            let found = self.git(&["for-each-ref", "--format=%(worktreepath)", &own])?;
            if Path::new(&found).join(".git").is_file() {
                lane.tree = found.into();
            }
        }
        all.sort_by_key(|lane| {
            lane.name
                .rsplit('-')
                .next()
                .and_then(|number| number.parse::<u64>().ok())
        });
        Ok(all)
    }

    pub fn write(&self, lane: &Lane) -> Result<()> {
        files::write_json(&self.record_of(lane), lane, files::DATA)
    }

    fn record_of(&self, lane: &Lane) -> PathBuf {
        self.folder.join(format!("{}.json", lane.name))
    }

    fn begin(&self, kind: &str, home: &Home, conversation: Option<String>) -> Result<Lane> {
        loop {
            let number = self.lock.metadata()?.len() + 1;
            self.lock.set_len(number)?;
            let lane = Lane {
                version: VERSION,
                name: format!("{kind}-{number}"),
                tree: self.repository.top.clone(),
                base: self.head()?,
                tree_branch: branch_in(&self.repository.top),
                saved: None,
                home: home.root().into(),
                conversation: conversation.clone(),
                has_returned: false,
                is_reported: false,
                is_parked: false,
            };
            if self.tip(&lane).is_err() {
                return Ok(lane);
            }
        }
    }

    /// Takes up this worktree, which a harness has made for a lane, and closes the others to it.
    pub fn adopt(&self, home: &Home, conversation: String) -> Result<Lane> {
        let lane = self.begin("lane", home, Some(conversation))?;
        let listing = self.git(&["worktree", "list", "--porcelain"])?;
        let others = listing
            .lines()
            .filter_map(|line| line.strip_prefix("worktree "))
            .map(Path::new);
        // Later lanes get theirs beside this one.
        let trees = lane.tree.ancestors().take(2).chain(others);
        let fence = String::from_iter(trees.map(|tree| format!("{}\n", tree.display())));
        files::write(&git_path(&lane.tree, FENCE)?, fence.as_bytes(), files::DATA)?;
        if let Some(holder) = self
            .repository
            .common_dir
            .parent()
            .and_then(|main| lane.tree.strip_prefix(main).ok())
        {
            self.exclude(holder)?;
        }
        Ok(lane)
    }

    /// Keeps a worktree that lies inside the checkout from showing as a change there.
    fn exclude(&self, tree: &Path) -> Result<()> {
        let file = self.repository.common_dir.join("info/exclude");
        let holder = tree
            .parent()
            .filter(|holder| holder.ends_with("worktrees"))
            .unwrap_or(tree);
        let (text, line) = (
            files::read_text(&file)?.unwrap_or_default(),
            format!("/{}/", holder.display()),
        );
        match text.lines().any(|known| known == line) {
            true => Ok(()),
            false => files::write(&file, format!("{text}\n{line}\n").as_bytes(), files::DATA),
        }
    }

    /// Makes a worktree for a loop, beside the repository, so that no tool takes it for a part of it.
    pub fn plant(&self, home: &Home) -> Result<Lane> {
        let (mut lane, top) = (self.begin("loop", home, None)?, &self.repository.top);
        lane.tree = top
            .with_file_name("worktrees")
            .join(files::name(top))
            .join(&lane.name);
        lane.tree_branch = lane.branch();
        self.git(&[
            "worktree",
            "add",
            "--quiet",
            "-b",
            &lane.branch(),
            &lane.tree.to_string_lossy(),
        ])?;
        self.write(&lane)?;
        Ok(lane)
    }

    /// Takes back what [`Self::plant`] made for a loop that did not start, unless it has any work.
    pub fn uproot(&self, lane: &Lane) -> Result<()> {
        if self.work(lane)? == lane.base {
            self.remove_tree(lane, &lane.base)?;
            self.forget(lane)?;
            // The two folders above it stay if they hold anything else.
            for holder in lane.tree.ancestors().skip(1).take(2) {
                let _ = std::fs::remove_dir(holder);
            }
        }
        Ok(())
    }

    pub fn tip(&self, lane: &Lane) -> Result<String> {
        self.git(&["rev-parse", "--verify", &lane.reference()])
    }

    pub fn forget(&self, lane: &Lane) -> Result<()> {
        if self.tip(lane).is_ok() {
            self.git(&["branch", "--delete", "--force", &lane.branch()])?;
        }
        files::remove(&self.record_of(lane))
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        git_in(&self.repository.top, arguments)
    }
}

/// Empty if it is on none.
pub fn branch_in(tree: &Path) -> String {
    git_in(tree, &["branch", "--show-current"]).unwrap_or_default()
}

fn git_path(tree: &Path, name: &str) -> Result<PathBuf> {
    let own = git_in(tree, &["rev-parse", "--absolute-git-dir"])?;
    Ok(Path::new(&own).join(name))
}

fn git_in(tree: &Path, arguments: &[&str]) -> Result<String> {
    text_of(&mut git(tree, arguments))
}

fn text_of(git: &mut Command) -> Result<String> {
    Ok(child::run(git, LIMIT)?.trim_end().into())
}
