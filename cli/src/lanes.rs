//! A repository's record of the work that is done in worktrees. It is in the git folder, so that
//! every home sees it and it outlasts them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, bail, ensure};
use host_shim::Home;
use installer::files;
use installer::git::Repository;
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
    pub fn of(repository: Repository) -> Result<Self> {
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

    pub fn around(folder: &Path) -> Result<Self> {
        Self::of(Repository::around(folder)?.with_context(|| {
            format!("{} is not in a git repository, and worktrees need one: run `git init` there, and commit", folder.display())
        })?)
    }

    pub fn head(&self) -> Result<String> {
        self.git(&["rev-parse", "--verify", "HEAD"])
            .ok()
            .context("the repository has no commit for a worktree to begin on: commit first")
    }

    /// Oldest first.
    pub fn all(&self) -> Result<Vec<Lane>> {
        let mut all = Vec::new();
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
        all.sort_by_key(|lane| {
            lane.name
                .rsplit('-')
                .next()
                .and_then(|number| number.parse::<u64>().ok())
        });
        Ok(all)
    }

    pub fn write(&self, lane: &Lane) -> Result<()> {
        files::write(
            &self.record_of(lane),
            &serde_json::to_vec_pretty(lane)?,
            files::DATA,
        )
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
        Ok(lane)
    }

    /// Makes a worktree for a loop, beside the repository, so that no tool takes it for a part of it.
    pub fn plant(&self, home: &Home) -> Result<Lane> {
        let (mut lane, top) = (self.begin("loop", home, None)?, &self.repository.top);
        lane.tree = top
            .with_file_name("worktrees")
            .join(files::name(top))
            .join(&lane.name);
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

    pub fn tip(&self, lane: &Lane) -> Result<String> {
        self.git(&["rev-parse", "--verify", &lane.reference()])
    }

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
        aside(&["add", "--all"])?;
        let (tree, head) = (aside(&["write-tree"])?, aside(&["rev-parse", "HEAD"])?);
        let shape = |commit: &str| {
            self.git(&[
                "rev-parse",
                &format!("{commit}^{{tree}}"),
                &format!("{commit}^"),
            ])
            .ok()
        };
        if aside(&["rev-parse", "HEAD^{tree}"])? == tree {
            return Ok(head);
        }
        match tip {
            Ok(tip) if shape(&tip) == Some(format!("{tree}\n{head}")) => Ok(tip),
            _ => self.commit(&tree, &[&head], &format!("Work of {}", lane.name)),
        }
    }

    /// Puts [`Self::work`] on its branch.
    pub fn save(&self, lane: &Lane) -> Result<String> {
        let work = self.work(lane)?;
        self.git(&["update-ref", &lane.reference(), &work])?;
        if lane.has_tree() && branch_in(&lane.tree) == lane.branch() {
            text_of(&mut git(&lane.tree, &["reset", "--quiet"]))?;
        }
        Ok(work)
    }

    pub fn changed_files(&self, lane: &Lane, work: &str) -> Result<Vec<String>> {
        self.repository
            .lines(&["diff", "--name-only", "--no-renames", &lane.base, work])
    }

    /// Merges it into this worktree's branch. Returns the files in conflict, and then changes nothing.
    pub fn land(&self, lane: &Lane, work: &str) -> Result<Option<Vec<String>>> {
        let head = self.head()?;
        let holds = |commit, ancestor| {
            self.repository
                .agrees(&["merge-base", "--is-ancestor", ancestor, commit])
        };
        let merged = if holds(&head, work) || holds(work, &head) {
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
            let Output {
                status,
                stdout,
                stderr,
            } = git(&self.repository.top, &trial).output()?;
            let text = String::from_utf8_lossy(&stdout);
            let mut lines = text.lines().filter(|line| !line.is_empty());
            match (status.code(), lines.next()) {
                (Some(0), Some(tree)) => {
                    self.commit(tree, &[&head, work], &format!("Merge {}", lane.branch()))?
                }
                (Some(1), Some(_)) => return Ok(Some(lines.map(String::from).collect())),
                _ => bail!(
                    "cannot try the merge, which needs git 2.38: {}",
                    String::from_utf8_lossy(&stderr).trim()
                ),
            }
        };
        let landed = self.git(&[
            "merge",
            "--quiet",
            "--ff-only",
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
        if !lane.has_tree() {
            return Ok(());
        }
        let (branch, tree) = (branch_in(&lane.tree), lane.tree.to_string_lossy());
        text_of(&mut git(
            &lane.tree,
            &["update-ref", "--no-deref", "HEAD", work],
        ))?;
        text_of(&mut git(&lane.tree, &["reset", "--quiet"]))?;
        // A harness that was killed leaves its lock.
        self.repository.agrees(&["worktree", "unlock", &tree]);
        let removed = self.git(&["worktree", "remove", &tree]);
        removed.with_context(|| {
            format!("{tree} holds what a branch cannot, so it stays: clear that, and try again")
        })?;
        let is_the_harness_s = harnesses::ALL
            .iter()
            .any(|harness| harness.made_for_a_lane(Path::new(""), &branch));
        if is_the_harness_s {
            self.repository
                .agrees(&["branch", "--delete", "--force", &branch]);
        }
        Ok(())
    }

    pub fn forget(&self, lane: &Lane) -> Result<()> {
        if self.tip(lane).is_ok() {
            self.git(&["branch", "--delete", "--force", &lane.branch()])?;
        }
        files::remove(&self.record_of(lane))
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

    fn git(&self, arguments: &[&str]) -> Result<String> {
        text_of(&mut git(&self.repository.top, arguments))
    }
}

/// Empty if it is on none.
pub fn branch_in(tree: &Path) -> String {
    text_of(&mut git(tree, &["branch", "--show-current"])).unwrap_or_default()
}

fn git_path(tree: &Path, name: &str) -> Result<PathBuf> {
    Ok(Path::new(&text_of(&mut git(
        tree,
        &["rev-parse", "--absolute-git-dir"],
    ))?)
    .join(name))
}

fn git(folder: &Path, arguments: &[&str]) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder)
        .args(["-c", "core.quotePath=false"])
        .args(arguments);
    git
}

fn text_of(git: &mut Command) -> Result<String> {
    let output = git.output().context("cannot run git")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
}
