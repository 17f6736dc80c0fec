//! Whether commits would outlast the branches that are about to go or move.

use super::Checkout;

/// Before the name of a branch that is leaving, it stands for the remotes' copies of that.
pub const ON_ANY_REMOTE: &str = "*/";
/// How many later commits are compared with a branch that may have been squashed.
const MOST_COMPARED: &str = "--max-count=200";
const MOST_PATHS: usize = 500;
const AS_PATCH: [&str; 7] = [
    "-p",
    "-U0",
    "--binary",
    "--no-renames",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
];

/// The commits that only some branches hold.
pub struct Stranded {
    commits: Vec<String>,
    /// Their parents that other refs hold.
    bases: Vec<String>,
}

impl Stranded {
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty()
    }
}

/// The arguments that select every ref but these branches.
fn refs_but(branches: &[&str]) -> Vec<String> {
    let (remote, local): (Vec<&str>, Vec<&str>) = branches
        .iter()
        .partition(|name| name.starts_with(ON_ANY_REMOTE));
    let mut arguments = Vec::new();
    for (names, kind) in [(local, "--branches"), (remote, "--remotes")] {
        arguments.extend(names.iter().map(|name| format!("--exclude={name}")));
        arguments.push(kind.into());
    }
    arguments.push("--tags".into());
    arguments
}

/// A patch without what changes when it is applied elsewhere.
fn essence(patch: &str) -> Vec<&str> {
    let is_placed =
        |line: &&str| line.is_empty() || line.starts_with("index ") || line.starts_with("@@");
    patch.split('\n').filter(|line| !is_placed(line)).collect()
}

impl Checkout<'_> {
    /// What `tip` holds, and neither `keepers` nor any ref but the `leaving` branches does.
    pub fn stranded(&self, tip: &str, leaving: &[&str], keepers: &[&str]) -> Option<Stranded> {
        let others = refs_but(leaving);
        let mut arguments = vec!["rev-list", "--ignore-missing", "--boundary", tip, "--not"];
        arguments.extend(keepers);
        arguments.extend(others.iter().map(String::as_str));
        arguments.push("--");
        let listing = self.git(&arguments)?;
        let (bases, commits): (Vec<_>, Vec<_>) =
            listing.lines().partition(|id| id.starts_with('-'));
        Some(Stranded {
            commits: commits.into_iter().map(Into::into).collect(),
            bases: bases.iter().map(|id| id[1..].into()).collect(),
        })
    }

    /// Whether another ref has their changes: squashed into one commit, or each picked by itself.
    pub fn has_copy_of(&self, stranded: &Stranded, tip: &str, leaving: &[&str]) -> Option<bool> {
        let bases: Vec<&str> = stranded.bases.iter().map(String::as_str).collect();
        let base = match bases[..] {
            [] => return Some(false),
            [only] => only.to_owned(),
            _ => self
                .git(&[&["merge-base", tip], &bases[..]].concat())?
                .trim()
                .into(),
        };
        let names = self.git(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            &base,
            tip,
            "--",
        ])?;
        let paths: Vec<_> = names
            .split_terminator('\0')
            .map(|path| format!(":(top,literal){path}"))
            .collect();
        if !(1..=MOST_PATHS).contains(&paths.len()) {
            return Some(false);
        }
        let since_base = format!("^{base}");
        let others = refs_but(leaving);
        let mut selection = vec![MOST_COMPARED, "--no-merges", "--full-history", &since_base];
        selection.extend(others.iter().map(String::as_str));
        selection.push("--");
        selection.extend(paths.iter().map(String::as_str));
        let theirs = self.patches(&selection)?;
        let theirs: Vec<_> = theirs.iter().map(|patch| essence(patch)).collect();
        if theirs.is_empty() {
            return Some(false);
        }
        let whole =
            self.git(&[&["diff-tree", "-r"], &AS_PATCH[..], &[&base, tip, "--"]].concat())?;
        if theirs.contains(&essence(&whole)) {
            return Some(true);
        }
        let ours = self.patches(&[tip, &since_base, "--"])?;
        Some(ours.iter().all(|patch| theirs.contains(&essence(patch))))
    }

    /// One for each commit that `git log` selects. A merge's is empty.
    fn patches(&self, selection: &[&str]) -> Option<Vec<String>> {
        let plain = [
            "log",
            "--format=%x00",
            "--no-follow",
            "--src-prefix=a/",
            "--dst-prefix=b/",
            "--no-relative",
            "--submodule=short",
        ];
        let listing = self.git(&[&plain[..], &AS_PATCH, selection].concat())?;
        Some(listing.split('\0').skip(1).map(Into::into).collect())
    }
}
