//! The places that a project's work needs: its folder, its repository, temporary folders and caches.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::{Enforcer, Fence};

const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// Where one package manager keeps what it has fetched. Its programs and settings are left out,
/// since they later run with the person's rights.
struct Cache {
    /// Its folders are made if this is on PATH, since a fence can open only what exists.
    tool: &'static str,
    /// Moves `usual`, which is in the user's folder.
    variable: &'static str,
    usual: &'static str,
    /// The folders in it, or all of it.
    parts: &'static [&'static str],
}

const WHOLE: &[&str] = &[""];
const GRADLE: &[&str] = &[
    "caches",
    "daemon",
    "jdks",
    "native",
    "notifications",
    "workers",
    "wrapper",
    ".tmp",
];
const PNPM: &str = match cfg!(target_os = "macos") {
    true => "Library/pnpm",
    false => ".local/share/pnpm",
};

const CACHES: [Cache; 10] = [
    // pip, uv, Go's builds, Yarn, Deno, ccache and many more.
    Cache::new("sh", "XDG_CACHE_HOME", ".cache", WHOLE),
    Cache::new("sw_vers", "", "Library/Caches", WHOLE),
    Cache::new("cargo", "CARGO_HOME", ".cargo", &["registry", "git"]),
    Cache::new("npm", "npm_config_cache", ".npm", WHOLE),
    Cache::new("pnpm", "PNPM_HOME", PNPM, &["store"]),
    Cache::new("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry", WHOLE),
    Cache::new("bun", "BUN_INSTALL", ".bun", &["install/cache"]),
    Cache::new("go", "GOPATH", "go", &["pkg"]),
    Cache::new("java", "", ".m2", &["repository", "wrapper"]),
    Cache::new("java", "GRADLE_USER_HOME", ".gradle", GRADLE),
];

/// Each names a cache outright.
const CACHE_VARIABLES: [&str; 7] = [
    "CARGO_TARGET_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "NPM_CONFIG_CACHE",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "YARN_CACHE_FOLDER",
];

impl Cache {
    const fn new(
        tool: &'static str,
        variable: &'static str,
        usual: &'static str,
        parts: &'static [&'static str],
    ) -> Self {
        Self {
            tool,
            variable,
            usual,
            parts,
        }
    }

    fn folders(&self, user: &Path) -> Vec<PathBuf> {
        let base = named_by(self.variable).unwrap_or_else(|| user.join(self.usual));
        let folders: Vec<_> = self.parts.iter().map(|part| base.join(part)).collect();
        if which::which(self.tool).is_ok() {
            make_missing(&folders);
        }
        folders
    }
}

impl Fence {
    /// The fence for work in `folder`, with `added` open too.
    pub fn around(folder: &Path, added: &[PathBuf], enforcer: Enforcer) -> Result<Self> {
        let user = env::home_dir().context("HOME is not set")?.canonicalize()?;
        ensure!(
            !user.starts_with(folder.canonicalize()?),
            "a fence around {} would open all your files: start the loop in a project's own folder",
            folder.display()
        );
        let git = |what| ask_git(folder, what);
        let common = git("--git-common-dir");

        let mut implied = vec![git("--show-toplevel"), git("--git-dir"), common.clone()];
        implied.extend(temporary_folders().into_iter().map(Some));
        let caches = CACHES.iter().flat_map(|cache| cache.folders(&user));
        let named_caches: Vec<_> = CACHE_VARIABLES.into_iter().filter_map(named_by).collect();
        make_missing(&named_caches);
        implied.extend(caches.chain(named_caches).map(Some));
        // A repository of dotfiles, or a home under /tmp, must not open all of the person's files.
        let implied = implied
            .into_iter()
            .filter_map(|path| path?.canonicalize().ok())
            .filter(|path| !user.starts_with(path));

        let mut writable = Vec::new();
        for path in added.iter().map(PathBuf::as_path).chain([folder]) {
            let real = path.canonicalize();
            writable.push(real.with_context(|| format!("cannot find {}", path.display()))?);
        }
        writable.extend(implied);
        writable.sort();
        writable.dedup();
        for path in &writable {
            let text = path.to_str();
            text.with_context(|| format!("{} is not UTF-8: rename it", path.display()))?;
        }
        let hooks = common.map(|common| common.join("hooks"));
        Ok(Self {
            writable,
            sealed: hooks.into_iter().filter(|it| it.is_dir()).collect(),
            enforcer,
        })
    }

    /// Also opens `tree`, if that is a linked worktree of a repository that is open.
    pub fn with_worktree(mut self, tree: &Path) -> Self {
        let link = fs::read_to_string(tree.join(".git")).unwrap_or_default();
        if let Some(git_dir) = link.trim_end().strip_prefix("gitdir: ")
            && let Ok(git_dir) = tree.join(git_dir).canonicalize()
            && self.allows(&git_dir)
            && let Ok(tree) = tree.canonicalize()
            && tree.to_str().is_some()
        {
            self.writable.push(tree);
        }
        self
    }
}

fn temporary_folders() -> Vec<PathBuf> {
    let own = env::temp_dir();
    let mut folders: Vec<_> = TEMPORARY.map(PathBuf::from).into();
    // On macOS the compilers' caches are beside the user's temporary folder.
    if own.ends_with("T") {
        folders.push(own.with_file_name("C"));
    }
    folders.push(own);
    folders
}

fn named_by(variable: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(variable)?);
    path.is_absolute().then_some(path)
}

/// One that cannot be made is of no use to its tool either.
fn make_missing(folders: &[PathBuf]) {
    for folder in folders {
        let _ = fs::create_dir_all(folder);
    }
}

/// Nothing outside a repository.
fn ask_git(folder: &Path, what: &str) -> Option<PathBuf> {
    let output = Command::new("git")
        .args(["rev-parse", "--path-format=absolute", what])
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let path = String::from_utf8(output.stdout).ok()?;
    Path::new(path.strip_suffix('\n')?).canonicalize().ok()
}
