//! A repository's remote refs, tags and releases at one moment.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use host_shim::Home;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sys::git::Repository;
use sys::{child, files, progress};

const FORMAT: u32 = 1;
const GH_LIMIT: Duration = Duration::from_secs(120);
/// A remote's URL may contain a token.
const PRIVATE: u32 = 0o600;

/// Object ids by ref name.
pub type Refs = BTreeMap<String, String>;

/// A repository's remote refs, local tags and releases at one moment.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    format: u32,
    /// When the reading began.
    pub taken: Timestamp,
    /// The refs at each URL that a remote pushes to. A remote with several URLs is here once for each.
    pub remotes: Vec<Remote>,
    /// The local repository's tags.
    pub tags: Refs,
    /// What describes each GitHub release, by `releases/<tag>`. Nothing where `gh` does not work.
    pub releases: Option<Refs>,
}

/// One URL that a remote pushes to.
#[derive(Serialize, Deserialize)]
pub struct Remote {
    pub name: String,
    pub url: String,
    pub refs: Refs,
}

impl Remote {
    pub fn branch_tips(&self) -> impl Iterator<Item = &str> {
        let branches = self
            .refs
            .iter()
            .filter(|(name, _)| name.starts_with("refs/heads/"));
        branches.map(|(_, tip)| tip.as_str())
    }
}

impl Snapshot {
    /// Takes the snapshot that later audits of this repository compare with.
    pub fn begin(home: &Home, repository: &Repository) -> Result<()> {
        Self::first(repository)?.store_as_baseline(home, repository)
    }

    /// Has later audits of this repository compare with this snapshot.
    pub fn store_as_baseline(&self, home: &Home, repository: &Repository) -> Result<()> {
        files::write_json(&baseline_file(home, repository), self, PRIVATE)
    }

    /// Reads all that can be read, for later snapshots to be compared with.
    pub fn first(repository: &Repository) -> Result<Self> {
        let mut baseline = Self::take(repository, push_urls(repository)?)?;
        if which::which("gh").is_ok() && !baseline.remotes.is_empty() {
            let unaudited =
                |error: &_| progress::warn(format!("releases will not be audited: {error:#}"));
            baseline.releases = releases(repository).inspect_err(unaudited).ok();
        }
        Ok(baseline)
    }

    /// The snapshot that [`Self::begin`] last stored for this repository in this home, if there is one.
    pub fn baseline(home: &Home, repository: &Repository) -> Result<Option<Self>> {
        let damaged = "cannot be used: run `loop-pack audit --begin`";
        files::read_record(&baseline_file(home, repository), FORMAT, damaged)
    }

    /// Reads everything that the baseline read, even a remote since removed, and any new remote.
    pub fn retake(&self, repository: &Repository) -> Result<Self> {
        let known = self
            .remotes
            .iter()
            .map(|it| (it.name.clone(), it.url.clone()));
        let mut added = push_urls(repository)?;
        added.retain(|(_, url)| self.remote_at(url).is_none());
        let mut now = Self::take(repository, known.chain(added).collect())?;
        if self.releases.is_some() {
            now.releases = Some(releases(repository).context("cannot read the releases")?);
        }
        Ok(now)
    }

    /// The remote with exactly this push URL, whatever its name.
    pub fn remote_at(&self, url: &str) -> Option<&Remote> {
        self.remotes.iter().find(|remote| remote.url == url)
    }

    fn take(repository: &Repository, urls: Vec<(String, String)>) -> Result<Self> {
        let taken = Timestamp::now();
        let read = |(name, url): (String, String)| {
            let listing = repository.git(&["ls-remote", "--refs", "--", &url]);
            let refs = parse_refs(&listing.with_context(|| format!("cannot read remote {name}"))?);
            Ok(Remote { name, url, refs })
        };
        let remotes = urls.into_iter().map(read).collect::<Result<_>>()?;
        let format = "--format=%(objectname)%09%(refname)";
        let tags = repository.git(&["for-each-ref", format, "refs/tags"])?;
        Ok(Self {
            format: FORMAT,
            taken,
            remotes,
            tags: parse_refs(&tags),
            releases: None,
        })
    }
}

fn baseline_file(home: &Home, repository: &Repository) -> PathBuf {
    let key = sys::sha256_hex(repository.common_dir.as_os_str().as_encoded_bytes());
    home.pack_dir()
        .join("baselines")
        .join(format!("{}.json", &key[..16]))
}

/// Each remote's name and push URLs. A push URL that is only a word, such as `no_push`, is the
/// usual way to make a remote read-only, so nothing can reach it from here.
fn push_urls(repository: &Repository) -> Result<Vec<(String, String)>> {
    let mut found = Vec::new();
    for name in repository.lines(&["remote"])? {
        let urls = repository.lines(&["remote", "get-url", "--push", "--all", "--", &name])?;
        let reachable =
            |url: &String| url.contains(['/', ':', '.']) || repository.top.join(url).exists();
        for url in urls.into_iter().filter(reachable) {
            found.push((name.clone(), url));
        }
    }
    Ok(found)
}

fn parse_refs(listing: &str) -> Refs {
    let pairs = listing.lines().filter_map(|line| line.split_once('\t'));
    pairs.map(|(id, name)| (name.into(), id.into())).collect()
}

fn releases(repository: &Repository) -> Result<Refs> {
    let mut gh = Command::new("gh");
    gh.args(["release", "list", "--limit", "10000"]);
    gh.args(["--json", "tagName,name,isDraft,isPrerelease,publishedAt"]);
    let listing = child::run(gh.current_dir(&repository.top), GH_LIMIT)?;
    let named = |release: &Value| {
        let tag = release["tagName"].as_str().unwrap_or_default();
        (format!("releases/{tag}"), release.to_string())
    };
    let listing: Vec<Value> = serde_json::from_str(&listing)?;
    Ok(listing.iter().map(named).collect())
}
