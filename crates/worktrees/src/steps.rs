//! A backlog's work in git: landing a step, parking it, and taking it up again. Each can be done twice.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use host_shim::Home;
use host_shim::types::Role;
use seams::steps::{Answer, Position, Task, Work};
use sys::child;
use sys::git::{Repository, words};

use crate::staging::{PATHS_AT_ONCE, can_be_added};
use crate::{Screen, branch_in, git, git_in, git_path, paths_of, text_of};

/// A signature that takes longer is waiting for a person.
const SIGNING_LIMIT: Duration = Duration::from_secs(15);
/// The supervisor's deadline comes first.
const HOOKS_LIMIT: Duration = Duration::from_secs(24 * 3600);
const NAMED_FILES: usize = 5;
const KEPT_COMPLAINT_BYTES: usize = 4_000;

/// Does a task in the repository that holds the folder.
pub fn perform(home: &Home, folder: &Path, task: &Task, screen: Screen) -> Answer {
    let attempt = || {
        let repository = Repository::around(folder)?;
        let top = repository.context("`--each` commits each step, and this is no git repository: run `git init`, and commit")?.top;
        let tree = Tree {
            top: &top,
            home,
            screen,
        };
        match task {
            Task::Prepare { plan } => tree.prepare(plan),
            Task::Land(work) => tree.land(work),
            Task::Park { work, name } => tree.park(work, name),
            Task::TakeUp { name } => tree.take_up(name),
        }
    };
    attempt().unwrap_or_else(|error| Answer::Failed(format!("{:.2000}", format!("{error:#}"))))
}

struct Tree<'a> {
    top: &'a Path,
    home: &'a Home,
    screen: Screen,
}

/// The files that differ from a commit, apart from the plan and from dependencies that nobody has ignored.
struct Changed {
    allowed: Vec<PathBuf>,
    /// What the guard would not let an agent commit, and repositories of their own.
    forbidden: Vec<PathBuf>,
}

impl Tree<'_> {
    fn prepare(&self, plan: &str) -> Result<Answer> {
        ensure!(
            self.git("rev-parse --verify HEAD", &[]).is_ok(),
            "the repository has no commit: commit first"
        );
        ensure!(
            !branch_in(self.top).is_empty(),
            "the repository is on no branch: check one out, or add `--worktree`"
        );
        ensure!(
            self.git("rev-parse --verify refs/heads/parked", &[])
                .is_err(),
            "steps are parked on branches named parked/…, which your branch `parked` rules out: rename it"
        );
        let dirty = self.changed("HEAD", plan)?.allowed;
        ensure!(
            dirty.is_empty(),
            "`--each` needs a clean tree, and these are not committed: {}. Commit or stash them, or add `--worktree`",
            named(&dirty).join(", ")
        );
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            let identity = self.git("-c user.useConfigOnly=true var", &[role]).ok();
            identity.context(
                "git does not know who you are: set user.name and user.email with `git config`",
            )?;
        }
        // The commit is on no branch.
        let trial = words("commit-tree HEAD^{tree} -m trial", &[]);
        text_of(&mut git(self.top, &trial))
            .context("the agent's rights allow no commit: add `--access project`")?;
        if self
            .git("config --type=bool commit.gpgSign", &[])
            .is_ok_and(|it| it == "true")
        {
            child::run(self.unattended(&trial).arg("-S"), SIGNING_LIMIT).context(
                "a commit cannot be signed with nobody there: unlock your key in its agent, open its folder \
                 with `--writable`, or turn commit.gpgSign off for this repository",
            )?;
        }
        self.done(&[])
    }

    fn land(&self, work: &Work) -> Result<Answer> {
        let base = &work.start.commit;
        let branch = &work.start.branch;
        if branch_in(self.top) != *branch {
            return Ok(Answer::Refused(format!(
                "The work must be on the branch {branch}, and HEAD has left it."
            )));
        }
        if self
            .git("merge-base --is-ancestor", &[base, "HEAD"])
            .is_err()
        {
            // The agent has rewritten earlier steps, which must stay as they landed.
            self.git("reset --soft", &[base])?;
        }
        let changed = self.changed("HEAD", &work.plan)?;
        self.stage(&changed.allowed, None)?;
        self.unstage(&changed.forbidden, "HEAD")?;
        let mut unstaged = self.paths("diff -z --name-only", &[])?;
        unstaged.retain(|path| self.top.join(path).is_dir());
        if !unstaged.is_empty() {
            let submodules = named(&unstaged).join(", ");
            return Ok(Answer::Refused(format!(
                "These submodules have changes that are not committed in them: {submodules}"
            )));
        }
        let only_plan_is_left = self.is_staged_like("HEAD");
        if let Some(plan) = self.inside(&work.plan) {
            // It fails if git does not track the plan, which then stays so.
            let _ = self.git(
                "--literal-pathspecs add --update --",
                &[&plan.to_string_lossy()],
            );
        }
        if self.is_staged_like("HEAD") {
            return self.done(&changed.forbidden);
        }
        let has_own_commit = !self
            .git("rev-list -1 HEAD --not --remotes", &[base])?
            .is_empty();
        let proven = self.git("write-tree", &[])?;
        let message = sys::secrets::masked(&work.message);
        let mut commit = self.unattended(&["commit", "--quiet"]);
        match only_plan_is_left && has_own_commit {
            true => commit.args(["--amend", "--no-edit"]),
            false => commit.args(["--cleanup=whitespace", "--message", &message]),
        };
        match child::run(&mut commit, HOOKS_LIMIT) {
            Ok(_) if self.git("rev-parse HEAD^{tree}", &[])? != proven => Ok(Answer::Rewritten),
            Ok(_) => self.done(&changed.forbidden),
            Err(error) => {
                let words = format!("{error:#}");
                let start =
                    words.ceil_char_boundary(words.len().saturating_sub(KEPT_COMPLAINT_BYTES));
                Ok(Answer::Refused(sys::text::printable(&words[start..])))
            }
        }
    }

    /// No file changes until the branch has it. The plan is left as it is, with what the person has added.
    fn park(&self, work: &Work, name: &str) -> Result<Answer> {
        let Position {
            branch,
            commit: base,
        } = &work.start;
        // These go first, so that what is ignored is what the person ignores, and not what the agent does.
        let mut ignore_files = self.changed(base, &work.plan)?.allowed;
        ignore_files.retain(|path| path.ends_with(".gitignore"));
        if !ignore_files.is_empty() {
            self.put_away(&ignore_files, work, name)?;
        }
        let changed = self.changed(base, &work.plan)?;
        self.put_away(&changed.allowed, work, name)?;

        // It fails when no rebase is under way.
        let _ = self.git("rebase --quit", &[]);
        self.git("symbolic-ref HEAD", &[&format!("refs/heads/{branch}")])?;
        self.git("reset --quiet", &[base])?;
        let remains = self.changed(base, &work.plan)?;
        if let Some(submodule) = remains.allowed.iter().find(|it| self.top.join(it).is_dir()) {
            bail!(
                "the step's work in the submodule {} cannot be parked: put it on a branch there, and run `git submodule update`",
                submodule.display()
            );
        }
        self.done(&[remains.allowed, remains.forbidden].concat())
    }

    /// Commits these files on the parked branch, with no hook or signature, and then restores them.
    fn put_away(&self, paths: &[PathBuf], work: &Work, name: &str) -> Result<()> {
        let Position {
            branch,
            commit: base,
        } = &work.start;
        let parked = format!("refs/heads/{name}");
        let tip = |name: &str| self.git("rev-parse --verify", &[name]).ok();
        let earlier = tip(&parked);
        let tips = [
            earlier.clone(),
            tip("HEAD"),
            tip(&format!("refs/heads/{branch}")),
            Some(base.clone()),
        ];
        let tips: Vec<&str> = tips.iter().flatten().map(String::as_str).collect();
        let parents = self.git("merge-base --independent", &tips)?;

        let index = git_path(self.top, "loop-pack-parked-index")?;
        let aside = |fixed, varying: &[&str]| {
            text_of(git(self.top, &words(fixed, varying)).env("GIT_INDEX_FILE", &index))
        };
        aside("read-tree", &[earlier.as_ref().unwrap_or(base)])?;
        self.stage(paths, Some(&index))?;
        let tree = aside("write-tree", &[])?;
        sys::files::remove(&index)?;
        if earlier.as_ref() != Some(&parents)
            || tip(&format!("{parked}^{{tree}}")).as_ref() != Some(&tree)
        {
            let mut commit = git(self.top, &["commit-tree", "--no-gpg-sign", &tree]);
            commit.args(["-m", &sys::secrets::masked(&work.message)]);
            commit.args(parents.lines().flat_map(|parent| ["-p", parent]));
            self.git("update-ref", &[&parked, &text_of(&mut commit)?])?;
        }

        self.restore(paths, base)
    }

    fn restore(&self, paths: &[PathBuf], base: &str) -> Result<()> {
        self.stage(paths, None)?;
        let wanted: HashSet<&PathBuf> = paths.iter().collect();
        // New files go first, since a folder of them may stand where a file must come back.
        for kind in ["--diff-filter=A", "--diff-filter=a"] {
            let mut staged =
                self.paths("diff -z --cached --name-only --no-renames", &[kind, base])?;
            staged.retain(|path| wanted.contains(path));
            for path in &staged {
                if let Some(obstacle) = self.obstacle_to(path, base)? {
                    bail!(
                        "the step cannot be parked: {} is in the way, and holds what may not be committed. Move it",
                        obstacle.display()
                    );
                }
            }
            for some in staged.chunks(PATHS_AT_ONCE) {
                let restore = words(
                    "--literal-pathspecs restore --staged --worktree --source",
                    &[base, "--"],
                );
                text_of(git(self.top, &restore).args(some))?;
            }
        }
        Ok(())
    }

    /// What git would delete to put a file back: a folder in its place, or a file in its folder's.
    fn obstacle_to<'a>(&self, path: &'a Path, base: &str) -> Result<Option<&'a Path>> {
        let is_folder = |it: &Path| self.top.join(it).symlink_metadata().map(|it| it.is_dir());
        if is_folder(path).is_ok_and(|it| it) && self.top.join(path).read_dir()?.next().is_some() {
            let entry = self.git(
                "--literal-pathspecs ls-tree",
                &[base, &path.to_string_lossy()],
            )?;
            return Ok(entry.contains(" blob ").then_some(path));
        }
        let mut folders = path.ancestors().skip(1);
        Ok(folders.find(|it| is_folder(it).is_ok_and(|it| !it)))
    }

    fn take_up(&self, name: &str) -> Result<Answer> {
        let merged = self.git(
            "merge --quiet --squash --ff --no-autostash --no-verify-signatures",
            &[name],
        );
        let Err(error) = merged else {
            self.git("reset --quiet", &[])?;
            return self.done(&[]);
        };
        let conflicts = named(&self.paths("diff -z --name-only --diff-filter=U", &[])?);
        self.git("reset --quiet --merge", &[])?;
        Ok(Answer::Refused(match conflicts.is_empty() {
            true => format!("{:.300}", format!("{error:#}")),
            false => conflicts.join(", "),
        }))
    }

    /// Gives an index these paths as they are in the tree. Without one, it is the tree's own.
    fn stage(&self, paths: &[PathBuf], index: Option<&Path>) -> Result<()> {
        let is_gone = |path: &&PathBuf| {
            let file = self.top.join(path);
            !file.is_symlink() && !file.is_file() && !file.join(".git").exists()
        };
        // A folder may have taken a file's place.
        let (gone, present): (Vec<_>, Vec<_>) = paths.iter().partition(is_gone);
        for (flags, paths) in [("--force-remove", gone), ("--add --replace", present)] {
            for some in paths.chunks(PATHS_AT_ONCE) {
                let mut update = git(self.top, &["update-index"]);
                update.args(flags.split(' ')).arg("--").args(some);
                text_of(update.envs(index.map(|index| ("GIT_INDEX_FILE", index))))?;
            }
        }
        Ok(())
    }

    fn unstage(&self, paths: &[PathBuf], commit: &str) -> Result<()> {
        for some in paths.chunks(PATHS_AT_ONCE) {
            text_of(
                git(
                    self.top,
                    &words("--literal-pathspecs reset --quiet", &[commit, "--"]),
                )
                .args(some),
            )?;
        }
        Ok(())
    }

    fn changed(&self, commit: &str, plan: &str) -> Result<Changed> {
        let mut paths = self.paths("ls-files -z --others --exclude-standard", &[])?;
        let new_folders = self.paths("ls-files -z --others --exclude-standard --directory", &[])?;
        let is_generated = |path: &Path| {
            let mut folders = path.ancestors().skip(1);
            folders.any(|it| {
                new_folders.iter().any(|new| it.starts_with(new))
                    && undo::is_generated(&self.top.join(it), false)
            })
        };
        paths.retain(|path| !is_generated(path));
        let unfit: Vec<PathBuf> = paths
            .extract_if(.., |path| !can_be_added(&self.top.join(path)))
            .collect();
        paths.extend(self.paths("diff -z --name-only --no-renames", &[commit, "--"])?);
        paths.extend(self.paths("diff -z --name-only --no-renames --cached", &[commit, "--"])?);
        paths.sort();
        paths.dedup();
        let plan = self.inside(plan);
        paths.retain(|path| Some(path) != plan.as_ref());
        let mut forbidden = (self.screen)(self.home, self.top, Role::Root, &paths)?;
        paths.retain(|path| !forbidden.contains(path));
        forbidden.extend(unfit);
        Ok(Changed {
            allowed: paths,
            forbidden,
        })
    }

    fn is_staged_like(&self, commit: &str) -> bool {
        self.git("diff --cached --quiet", &[commit, "--"]).is_ok()
    }

    /// The plan's path from the top, if it is in this tree.
    fn inside(&self, plan: &str) -> Option<PathBuf> {
        let plan = Path::new(plan);
        let real = plan.canonicalize().unwrap_or(plan.into());
        real.strip_prefix(self.top).ok().map(PathBuf::from)
    }

    /// With the person's hooks and signing, and nowhere to ask for a passphrase.
    fn unattended(&self, arguments: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.current_dir(self.top)
            .args(arguments)
            .env("SSH_ASKPASS_REQUIRE", "never");
        for name in ["DISPLAY", "WAYLAND_DISPLAY", "GPG_TTY"] {
            git.env_remove(name);
        }
        git
    }

    fn done(&self, left_out: &[PathBuf]) -> Result<Answer> {
        let Ok(commit) = self.git("rev-parse --verify HEAD", &[]) else {
            bail!("its branch has no commit any more");
        };
        Ok(Answer::Done {
            position: Position {
                branch: branch_in(self.top),
                commit,
            },
            left_out: named(left_out),
        })
    }

    fn git(&self, fixed: &str, varying: &[&str]) -> Result<String> {
        git_in(self.top, &words(fixed, varying))
    }

    fn paths(&self, fixed: &str, varying: &[&str]) -> Result<Vec<PathBuf>> {
        paths_of(&mut git(self.top, &words(fixed, varying)))
    }
}

fn named(paths: &[PathBuf]) -> Vec<String> {
    let names = paths.iter().map(|it| it.display().to_string());
    sys::text::first_few(names, NAMED_FILES)
}
