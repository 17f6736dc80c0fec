//! Read-only questions to git, asked through probes.

use std::collections::BTreeMap;

use kit::probes::{self, Probe};

const TIMEOUT_MS: u64 = 15_000;

/// Object ids by full ref name.
pub type Refs = BTreeMap<String, String>;

/// The repository that holds this folder.
pub struct Repository<'a>(pub &'a str);

impl Repository<'_> {
    fn git(&self, arguments: &[&str]) -> Option<String> {
        let probe = Probe {
            argv: ["git"]
                .iter()
                .chain(arguments)
                .map(|word| word.to_string())
                .collect(),
            folder: self.0.into(),
            environment: vec![("GIT_TERMINAL_PROMPT".into(), "0".into())],
            stdin: String::new(),
            timeout_ms: TIMEOUT_MS,
        };
        let output = probes::run(&probe).ok()?;
        (output.exit_code == Some(0)).then_some(output.stdout)
    }

    pub fn main_checkout(&self) -> Option<String> {
        let listing = self.git(&["worktree", "list", "--porcelain"])?;
        Some(listing.lines().next()?.strip_prefix("worktree ")?.into())
    }

    pub fn current_branch(&self) -> Option<String> {
        Some(
            self.git(&["symbolic-ref", "--quiet", "HEAD"])?
                .trim()
                .into(),
        )
    }

    /// Each key in lower case, a space and its value.
    pub fn push_settings(&self) -> Vec<String> {
        let listing = self.git(&[
            "config",
            "--get-regexp",
            r"^(push\.(followtags|default)|remote\..*\.push)$",
        ]);
        listing
            .unwrap_or_default()
            .lines()
            .map(Into::into)
            .collect()
    }

    /// Each remote's name and URL.
    pub fn push_urls(&self) -> Vec<(String, String)> {
        let listing = self.git(&["remote", "--verbose"]).unwrap_or_default();
        let pairs = listing
            .lines()
            .filter_map(|line| line.strip_suffix(" (push)")?.split_once('\t'));
        pairs.map(|(name, url)| (name.into(), url.into())).collect()
    }

    pub fn list(&self, url: &str) -> Option<Refs> {
        let listing = self.git(&["ls-remote", "--heads", "--tags", "--refs", "--", url])?;
        Some(parse_refs(&listing))
    }

    pub fn local_refs(&self) -> Refs {
        parse_refs(
            &self
                .git(&["show-ref", "--heads", "--tags"])
                .unwrap_or_default(),
        )
    }

    /// Where the branch stood just before this repository moved it to `new`, or `None` if this
    /// repository did not. `old` is where it stood before the call.
    pub fn pushed_onto(
        &self,
        remote: &str,
        branch: &str,
        old: Option<&str>,
        new: &str,
    ) -> Option<Option<String>> {
        let tracking = format!("refs/remotes/{remote}/{branch}");
        let reflog = self.git(&[
            "log",
            "--walk-reflogs",
            "-20",
            "--no-show-signature",
            "--format=%H %gs",
            &tracking,
            "--",
        ]);
        let reflog = reflog.unwrap_or_default();
        let entries = reflog.lines().filter_map(|line| line.split_once(' '));
        let mut entries = entries
            .skip_while(|(id, _)| *id != new)
            .take_while(|(id, _)| Some(*id) != old)
            .peekable();
        let is_push = |(_, cause): &(&str, &str)| *cause == "update by push";
        let Some(latest) = entries.peek() else {
            // A push to a URL leaves no reflog, so it must be enough that the commit is ours.
            let foreign = self.git(&[
                "rev-list",
                "-1",
                new,
                "--not",
                "--branches",
                "--tags",
                "HEAD",
            ])?;
            return foreign.is_empty().then(|| old.map(String::from));
        };
        if !is_push(latest) {
            return None;
        }
        // What was fetched during the call, as by `git pull && git push`, was not pushed by it.
        let fetched = entries.find(|entry| !is_push(entry)).map(|(id, _)| id);
        let is_newer = |id: &&str| {
            old.is_some_and(|old| {
                self.git(&["merge-base", "--is-ancestor", old, id])
                    .is_some()
            })
        };
        Some(fetched.filter(is_newer).or(old).map(String::from))
    }
}

fn parse_refs(listing: &str) -> Refs {
    let pairs = listing
        .lines()
        .filter_map(|line| line.split_once(['\t', ' ']));
    pairs.map(|(id, name)| (name.into(), id.into())).collect()
}
