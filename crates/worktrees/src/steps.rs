//! A backlog's work in git: landing a step, parking it, and taking it up again. Each can be done twice.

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
use crate::{Screen, branch_in, git, git_in, paths_of, text_of};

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
    /// The guard would not let an agent commit these.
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
        let mut dirty = self.changed("HEAD", plan)?.allowed;
        dirty.extend(self.paths("diff -z --name-only HEAD", &[])?);
        dirty.retain(|path| Some(path) != self.inside(plan).as_ref());
        dirty.sort();
        dirty.dedup();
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
        self.return_to(&work.start.branch)?;
        if self
            .git("merge-base --is-ancestor", &[base, "HEAD"])
            .is_err()
        {
            // The agent has rewritten earlier steps, which must stay as they landed.
            self.git("reset --soft", &[base])?;
        }
        let changed = self.stage("HEAD", &work.plan)?;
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
        let message = sys::secrets::masked(&work.message);
        let mut commit = self.unattended(&["commit", "--quiet"]);
        match only_plan_is_left && has_own_commit {
            true => commit.args(["--amend", "--no-edit"]),
            false => commit.args(["--cleanup=whitespace", "--message", &message]),
        };
        match child::run(&mut commit, HOOKS_LIMIT) {
            Ok(_) => self.done(&changed.forbidden),
            Err(error) => {
                let words = format!("{error:#}");
                let start =
                    words.ceil_char_boundary(words.len().saturating_sub(KEPT_COMPLAINT_BYTES));
                Ok(Answer::Refused(sys::text::printable(&words[start..])))
            }
        }
    }

    /// No file changes until a branch has all of them. The plan is left as it is, with what the person has added.
    fn park(&self, work: &Work, name: &str) -> Result<Answer> {
        let Position {
            branch,
            commit: base,
        } = &work.start;
        let changed = self.stage(base, &work.plan)?;
        let plan = self
            .inside(&work.plan)
            .map(|it| it.to_string_lossy().into_owned());
        if let Some(plan) = &plan {
            self.git("--literal-pathspecs reset --quiet", &[base, "--", plan])?;
        }
        let tips = ["HEAD", &format!("refs/heads/{branch}")]
            .map(|tip| self.git("rev-parse --verify", &[tip]).ok());
        let mut parents: Vec<String> = tips.into_iter().flatten().collect();
        parents.dedup();
        if self
            .git("rev-parse --verify", &[&format!("refs/heads/{name}")])
            .is_err()
        {
            self.keep_on(name, &parents, &work.message)?;
        } else if !self.is_staged_like(name) && !self.is_staged_like(base) {
            // It was cut short, and files have changed since.
            self.keep_on(
                &format!("{name}-{}", sys::time::now_ms()),
                &parents,
                &work.message,
            )?;
        }

        let parked = self.paths("diff -z --cached --name-only --no-renames", &[base])?;
        for some in parked.chunks(PATHS_AT_ONCE) {
            let restore = words(
                "--literal-pathspecs restore --staged --worktree --source",
                &[base, "--"],
            );
            text_of(git(self.top, &restore).args(some))?;
        }
        self.return_to(branch)?;
        self.git("reset --quiet", &[base])?;
        self.done(&changed.forbidden)
    }

    /// Makes a branch with what is staged. No hook sees it, and it is not signed.
    fn keep_on(&self, name: &str, parents: &[String], message: &str) -> Result<()> {
        let mut commit = git(
            self.top,
            &[
                "commit-tree",
                "--no-gpg-sign",
                &self.git("write-tree", &[])?,
            ],
        );
        commit.args(["-m", &sys::secrets::masked(message)]);
        for parent in parents {
            commit.args(["-p", parent]);
        }
        self.git("branch --no-track", &[name, &text_of(&mut commit)?])
            .map(drop)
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

    /// Has HEAD on the branch again, whatever the agent left it on. No file changes.
    fn return_to(&self, branch: &str) -> Result<()> {
        // It fails when no rebase is under way.
        let _ = self.git("rebase --quit", &[]);
        if branch_in(self.top) != branch {
            self.git("symbolic-ref HEAD", &[&format!("refs/heads/{branch}")])?;
        }
        Ok(())
    }

    /// Stages all that may be committed. What may not is staged as `commit` has it.
    fn stage(&self, commit: &str, plan: &str) -> Result<Changed> {
        let changed = self.changed(commit, plan)?;
        let conflicts = self.paths("diff -z --name-only --diff-filter=U", &[])?;
        let staged = self.paths("diff -z --cached --name-only --no-renames", &[commit])?;
        let paths = [&changed.allowed[..], &conflicts, &staged].concat();
        for some in paths.chunks(PATHS_AT_ONCE) {
            text_of(
                git(
                    self.top,
                    &words("update-index --add --remove --replace --", &[]),
                )
                .args(some),
            )?;
        }
        for some in changed.forbidden.chunks(PATHS_AT_ONCE) {
            text_of(
                git(
                    self.top,
                    &words("--literal-pathspecs reset --quiet", &[commit, "--"]),
                )
                .args(some),
            )?;
        }
        Ok(changed)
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
        paths.retain(|path| !is_generated(path) && can_be_added(&self.top.join(path)));
        paths.extend(self.paths("diff -z --name-only --no-renames", &[commit, "--"])?);
        let plan = self.inside(plan);
        paths.retain(|path| Some(path) != plan.as_ref());
        let forbidden = (self.screen)(self.home, self.top, Role::Root, &paths)?;
        paths.retain(|path| !forbidden.contains(path));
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
    let mut names: Vec<String> = paths
        .iter()
        .take(NAMED_FILES)
        .map(|it| it.display().to_string())
        .collect();
    if paths.len() > NAMED_FILES {
        names.push(format!("and {} more", paths.len() - NAMED_FILES));
    }
    names
}
