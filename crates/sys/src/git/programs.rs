//! What git would run in a repository, with the rights of whoever next uses it: hooks, and the
//! settings that name a program. A fence that opens `.git` opens these, so changes are put back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// Any key of these sections names a program, or a file that can.
const SECTIONS: &str = "alias hook include includeif pager sendemail instaweb";
/// So does a key with one of these names, in any section.
const NAMES: &str = "hookspath fsmonitor sshcommand editor pager askpass gitproxy \
    alternaterefscommand clean smudge process external command textconv driver cmd helper program \
    defaultkeycommand uploadpack receivepack vcs packobjectshook recentobjectshook difffilter \
    templatedir tunnel";

/// A repository's programs, as they were when it was read.
#[derive(Serialize, Deserialize)]
pub struct GitPrograms {
    common_dir: PathBuf,
    hooks: Vec<(PathBuf, Hook)>,
    settings: Vec<(PathBuf, Settings)>,
    /// The content of each file of settings that has been found in order.
    #[serde(skip)]
    passed: BTreeMap<PathBuf, Vec<u8>>,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Hook {
    File { mode: u32, content: Vec<u8> },
    Link(PathBuf),
}

/// The values of each key that names a program.
type Settings = BTreeMap<String, Vec<String>>;

/// A change that has been put back.
pub enum Change {
    /// With what was there instead, if that was a file.
    Hook(PathBuf, Option<Vec<u8>>),
    /// With the values that it had been given.
    Setting(String, Vec<String>),
}

impl GitPrograms {
    /// `common_dir` is the git folder that all worktrees share. It need not exist yet.
    pub fn of(common_dir: &Path) -> Result<Self> {
        let mut settings = Vec::new();
        for file in settings_files(common_dir) {
            settings.push((file.clone(), read_settings(&file)?));
        }
        Ok(Self {
            common_dir: common_dir.into(),
            hooks: read_hooks(common_dir)?,
            settings,
            passed: BTreeMap::new(),
        })
    }

    /// Makes them what they were. Other settings stay as they are now.
    pub fn put_back(&mut self) -> Result<Vec<Change>> {
        if !self.common_dir.is_dir() {
            return Ok(Vec::new());
        }
        let mut changes = self.put_hooks_back()?;
        for file in settings_files(&self.common_dir) {
            let content = fs::read(&file)?;
            if self.passed.get(&file) != Some(&content) {
                let changed = self.put_settings_back(&file)?;
                if changed.is_empty() {
                    self.passed.insert(file, content);
                }
                changes.extend(changed);
            }
        }
        Ok(changes)
    }

    fn put_hooks_back(&self) -> Result<Vec<Change>> {
        let mut removed = BTreeMap::new();
        for found in read_hooks(&self.common_dir)? {
            if !self.hooks.contains(&found) {
                let (path, hook) = found;
                fs::remove_file(&path)?;
                let content = match hook {
                    Hook::File { content, .. } => Some(content),
                    Hook::Link(_) => None,
                };
                removed.insert(path, content);
            }
        }
        for (path, hook) in &self.hooks {
            if path.symlink_metadata().is_ok() {
                continue;
            }
            fs::create_dir_all(path.parent().expect("a hook is in a folder"))?;
            match hook {
                Hook::Link(target) => symlink(target, path)?,
                Hook::File { mode, content } => {
                    fs::write(path, content)?;
                    fs::set_permissions(path, fs::Permissions::from_mode(*mode))?;
                }
            }
            removed.entry(path.clone()).or_default();
        }
        let changes = removed.into_iter();
        Ok(changes.map(|(path, was)| Change::Hook(path, was)).collect())
    }

    fn put_settings_back(&self, file: &Path) -> Result<Vec<Change>> {
        let known = self.settings.iter().find(|(path, _)| path == file);
        let before = known.map(|(_, it)| it.clone()).unwrap_or_default();
        let now = read_settings(file)?;
        let mut changes = Vec::new();
        for key in before.keys().chain(now.keys()).collect::<BTreeSet<_>>() {
            if before.get(key) == now.get(key) {
                continue;
            }
            if now.contains_key(key) {
                git_config(file, &["--unset-all", key])?;
            }
            for value in before.get(key).into_iter().flatten() {
                git_config(file, &["--add", key, value])?;
            }
            let given = now.get(key).cloned().unwrap_or_default();
            changes.push(Change::Setting(key.clone(), given));
        }
        Ok(changes)
    }
}

/// The repository's own, and those of its worktrees and submodules.
fn git_dirs(git_dir: &Path) -> Vec<PathBuf> {
    let mut found = vec![git_dir.to_owned()];
    for subfolder in ["worktrees", "modules"] {
        // A submodule's name can have slashes.
        let mut walk = WalkDir::new(git_dir.join(subfolder)).into_iter();
        while let Some(entry) = walk.next() {
            if let Ok(entry) = entry
                && entry.file_type().is_dir()
                && entry.path().join("HEAD").exists()
            {
                found.extend(git_dirs(entry.path()));
                walk.skip_current_dir();
            }
        }
    }
    found
}

fn read_hooks(common_dir: &Path) -> Result<Vec<(PathBuf, Hook)>> {
    let mut hooks = Vec::new();
    for git_dir in git_dirs(common_dir) {
        let walk = WalkDir::new(git_dir.join("hooks")).follow_root_links(false);
        for entry in walk.into_iter().flatten() {
            let path = entry.path();
            let is_sample = path.extension().is_some_and(|kind| kind == "sample");
            if entry.path_is_symlink() {
                hooks.push((path.into(), Hook::Link(path.read_link()?)));
            } else if entry.file_type().is_file() && !is_sample {
                let mode = path.metadata()?.permissions().mode();
                let content = fs::read(path)?;
                hooks.push((path.into(), Hook::File { mode, content }));
            }
        }
    }
    Ok(hooks)
}

fn settings_files(common_dir: &Path) -> Vec<PathBuf> {
    git_dirs(common_dir)
        .into_iter()
        .flat_map(|git_dir| ["config", "config.worktree"].map(|name| git_dir.join(name)))
        .filter(|file| file.is_file())
        .collect()
}

fn read_settings(file: &Path) -> Result<Settings> {
    let mut settings = Settings::new();
    for entry in git_config(file, &["--null", "--list"])?.split_terminator('\0') {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        if names_a_program(key, value) {
            settings.entry(key.into()).or_default().push(value.into());
        }
    }
    Ok(settings)
}

/// git lists sections and names in lower case.
fn names_a_program(key: &str, value: &str) -> bool {
    let section = key.split('.').next().unwrap_or(key);
    let name = key.rsplit('.').next().unwrap_or(key);
    let is_in = |list: &str, word| list.split_whitespace().any(|known| known == word);
    match (section, name) {
        ("submodule", "update") => value.starts_with('!'),
        ("difftool" | "mergetool" | "browser" | "man", "path") => true,
        // It lets a remote's address be a command.
        ("protocol", "allow") => true,
        _ => is_in(SECTIONS, section) || is_in(NAMES, name),
    }
}

fn git_config(file: &Path, arguments: &[&str]) -> Result<String> {
    let mut git = Command::new("git");
    git.args(["config", "--file"]).arg(file).args(arguments);
    let output = git.current_dir("/").output()?;
    ensure!(
        output.status.success(),
        "git cannot use {}: {}",
        file.display(),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

#[test]
fn hooks_and_programs_are_put_back_and_other_settings_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&folder);
        shell.env_clear().env("PATH", env!("PATH"));
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    shell(
        "git init -q; git config core.editor vi; mkdir -p .git/hooks; cd .git/hooks
         echo mine > pre-commit; echo also > pre-push; chmod +x pre-commit",
    );
    let mut programs = GitPrograms::of(&folder.path().join(".git")).unwrap();
    assert!(programs.put_back().unwrap().is_empty());

    shell(
        "git config core.editor ./x; git config filter.X.clean ./x; git config user.name Kept
         mkdir -p .git/modules/a/b/hooks; touch .git/modules/a/b/HEAD .git/modules/a/b/hooks/x
         mv .git/hooks planted; echo theirs > planted/pre-commit; ln -s ../planted .git/hooks",
    );
    assert_eq!(programs.put_back().unwrap().len(), 6);
    let state = "git config --get-regexp 'editor|filter|user'; cd .git; test -x hooks/pre-commit
        cat hooks/*; ls modules/a/b/hooks";
    assert_eq!(shell(state), "core.editor vi\nuser.name Kept\nmine\nalso\n");
    assert!(programs.put_back().unwrap().is_empty());
}
