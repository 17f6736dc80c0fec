//! A build in memory: verified on the way in, and open to change until it is written out.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use host_shim::manifest::{self, WIT_VERSION};
use host_shim::{ComponentEntry, ComponentKind, Manifest, Needs};
use sys::files;
use wit_component::ComponentEncoder;

use super::build::{BINARY, Build, CHECKSUM, MANIFEST, mode_of};

/// A shipped component's name, grants, whether it is required, and its core module.
type Module = (&'static str, &'static [&'static str], bool, &'static [u8]);
include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

const ADDED_EXTENSIONS: &str = "extensions/";
/// An upgrade shows the lines of this file that the build before it lacked.
const UPGRADE_NOTES: &str = "upgrade-notes.txt";
const ID_LENGTH: usize = 12;

/// A build in memory, with the content of every file. It can be changed until it is written.
#[derive(Clone)]
pub struct Draft {
    /// The manifest that it will have. Its digests follow the files that are put in or removed.
    pub manifest: Manifest,
    contents: BTreeMap<String, Vec<u8>>,
}

impl Draft {
    /// This binary and the components that it carries, for no harness yet.
    pub fn embedded() -> Result<Self> {
        let manifest = Manifest {
            format: manifest::FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            wit: WIT_VERSION.into(),
            harness: String::new(),
            records: Default::default(),
            components: Vec::new(),
            files: BTreeMap::new(),
        };
        let mut draft = Self {
            manifest,
            contents: BTreeMap::new(),
        };
        draft.put(BINARY, files::read(&env::current_exe()?)?);
        draft.put(UPGRADE_NOTES, upgrade_notes().into());
        for &(name, grants, required, module) in MODULES {
            let component = ComponentEncoder::default()
                .module(module)
                .and_then(|mut encoder| encoder.encode());
            let entry = ComponentEntry {
                name: name.into(),
                file: format!("{name}.wasm"),
                kind: ComponentKind::Extension,
                grants: grants.iter().map(|&grant| grant.into()).collect(),
                required,
            };
            let component = component.with_context(|| format!("{name} is not a component"))?;
            draft.put(&entry.file, component);
            draft.manifest.components.push(entry);
        }
        Ok(draft)
    }

    /// Whether this binary carries a component of that name.
    pub fn ships(name: &str) -> bool {
        Self::shipped().any(|shipped| shipped == name)
    }

    /// The names of the components that this binary carries.
    pub fn shipped() -> impl Iterator<Item = &'static str> {
        MODULES.iter().map(|module| module.0)
    }

    /// Reads a build from a folder. Fails unless each file that its manifest lists has its digest.
    pub fn from_folder(dir: &Path) -> Result<Self> {
        Self::load(dir.join(CHECKSUM).exists(), |file| {
            files::read(&dir.join(file))
        })
    }

    /// Takes the files that the manifest lists, and only if each has its digest.
    pub(super) fn load(
        has_checksum: bool,
        mut read: impl FnMut(&str) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let manifest = read(MANIFEST)?;
        ensure!(
            !has_checksum || read(CHECKSUM)? == checksum_line(&manifest, MANIFEST).as_bytes(),
            "{MANIFEST} does not match {CHECKSUM} (which a build assembled by hand leaves out)"
        );
        let manifest = Manifest::parse(&manifest).context(MANIFEST)?;
        ensure!(
            manifest.files.contains_key(BINARY),
            "{MANIFEST} does not list {BINARY}"
        );
        let mut contents = BTreeMap::new();
        for (file, digest) in &manifest.files {
            let content = read(file)?;
            ensure!(
                sys::sha256_hex(&content) == *digest,
                "{file} does not match its digest in {MANIFEST}"
            );
            contents.insert(file.clone(), content);
        }
        Ok(Self { manifest, contents })
    }

    /// The content of one of its files, by its path in the build.
    pub fn file(&self, file: &str) -> Result<&[u8]> {
        let content = self.contents.get(file).map(Vec::as_slice);
        content.with_context(|| format!("the build has no {file}"))
    }

    /// Whether the user added it. Any extension that this binary does not carry counts.
    pub fn is_users(entry: &ComponentEntry) -> bool {
        entry.kind == ComponentKind::Rule
            || entry.file.starts_with(ADDED_EXTENSIONS)
            || !Self::ships(&entry.name)
    }

    /// Adds a rule of the user's, in place of any rule of that name.
    pub fn set_rule(&mut self, name: &str, component: Vec<u8>) -> Result<()> {
        let entry = ComponentEntry {
            name: name.into(),
            file: format!("rules/{name}.wasm"),
            kind: ComponentKind::Rule,
            grants: Vec::new(),
            required: true,
        };
        self.set(entry, component)
    }

    /// Adds an extension of the user's with the grants that it needs, in place of theirs of that name.
    pub fn set_extension(&mut self, name: &str, needs: &Needs, component: Vec<u8>) -> Result<()> {
        let entry = ComponentEntry {
            name: name.into(),
            file: format!("{ADDED_EXTENSIONS}{name}.wasm"),
            kind: ComponentKind::Extension,
            grants: needs.grants.clone(),
            required: needs.is_gate,
        };
        self.set(entry, component)
    }

    /// Adds a component of the user's, in place of theirs of that name and kind.
    pub fn set(&mut self, entry: ComponentEntry, component: Vec<u8>) -> Result<()> {
        self.remove(entry.kind, &entry.name);
        // They would share a table in config.toml, and their state.
        let name = &entry.name;
        let is_free = self.manifest.component(name).is_none();
        ensure!(is_free, "the build has another component named {name}");
        self.put(&entry.file, component);
        // In a fixed order, so that the same components make the same build.
        let place = |entry: &ComponentEntry| {
            let is_rule = entry.kind == ComponentKind::Rule;
            (Self::is_users(entry), is_rule, entry.name.clone())
        };
        let components = &mut self.manifest.components;
        let next = components.iter().position(|it| place(it) > place(&entry));
        components.insert(next.unwrap_or(components.len()), entry);
        Ok(())
    }

    /// Returns whether the user had such a component.
    pub fn remove(&mut self, kind: ComponentKind, name: &str) -> bool {
        let before = self.manifest.components.len();
        self.retain(|entry| !(Self::is_users(entry) && entry.kind == kind && entry.name == name));
        self.manifest.components.len() < before
    }

    /// Removes each component for which `keeps` is false, with its file.
    pub fn retain(&mut self, keeps: impl Fn(&ComponentEntry) -> bool) {
        let components = &mut self.manifest.components;
        for entry in components.extract_if(.., |entry| !keeps(entry)) {
            self.manifest.files.remove(&entry.file);
            self.contents.remove(&entry.file);
        }
    }

    /// Keeps only the pack's own gates, which is enough to give verdicts but not to install.
    pub fn keep_gates(&mut self) {
        self.retain(|entry| entry.required && !Self::is_users(entry));
        let Manifest {
            components, files, ..
        } = &mut self.manifest;
        files.retain(|file, _| components.iter().any(|entry| entry.file == *file));
        self.contents.retain(|file, _| files.contains_key(file));
    }

    /// Writes the build into a new folder under `parent`, named after its content.
    pub fn write(&self, parent: &Path) -> Result<Build> {
        let build =
            Build::at(parent.join(&sys::sha256_hex(&self.manifest.to_bytes()?)[..ID_LENGTH]));
        self.each_file(|file, content| {
            let path = build.dir.join(file);
            files::create(&path, content, mode_of(file))
                .with_context(|| format!("cannot write {}", path.display()))
        })?;
        Ok(build)
    }

    /// Gives a build of the same id its files again.
    pub fn write_over(&self, build: &Build) -> Result<()> {
        self.each_file(|file, content| files::write(&build.dir.join(file), content, mode_of(file)))
    }

    /// Puts right each damaged file of `build` for which this draft has the content it should have.
    pub fn mend(&self, build: &Build) -> Result<()> {
        for (file, digest) in &build.manifest()?.files {
            if self.manifest.files.get(file) == Some(digest) {
                files::write(&build.dir.join(file), &self.contents[file], mode_of(file))?;
            }
        }
        Ok(())
    }

    pub(super) fn each_file(&self, mut visit: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        let manifest = self.manifest.to_bytes()?;
        visit(MANIFEST, &manifest)?;
        visit(CHECKSUM, checksum_line(&manifest, MANIFEST).as_bytes())?;
        self.contents
            .iter()
            .try_for_each(|(file, content)| visit(file, content))
    }

    /// Adds or replaces a file, by its path in the build, and records its digest in the manifest.
    pub fn put(&mut self, file: &str, content: Vec<u8>) {
        self.manifest
            .files
            .insert(file.into(), sys::sha256_hex(&content));
        self.contents.insert(file.into(), content);
    }
}

/// The items under each "New defaults" in the changelog, one a line.
fn upgrade_notes() -> String {
    let sections = include_str!("../../../CHANGELOG.md").split("\n#");
    let wanted = sections.filter_map(|section| section.strip_prefix("## New defaults\n"));
    let items = wanted.flat_map(|section| section.split("\n- ").skip(1));
    items
        .map(|item| item.trim().replace("\n  ", " ") + "\n")
        .collect()
}

impl Build {
    /// The changes of behaviour that this build has, and an earlier one had not.
    pub fn notes_since(&self, earlier: &Self) -> Vec<String> {
        let [now, then] = [self, earlier]
            .map(|build| fs::read_to_string(build.dir.join(UPGRADE_NOTES)).unwrap_or_default());
        now.lines()
            .filter(|line| !then.contains(line))
            .map(Into::into)
            .collect()
    }

    /// Checks every file against its digest, and the manifest against the id. Returns the content.
    pub fn verify(&self) -> Result<Draft> {
        let verified = || {
            let draft = Draft::from_folder(&self.dir)?;
            let manifest_digest = sys::sha256_hex(&self.read(MANIFEST)?);
            ensure!(
                manifest_digest.starts_with(&self.id),
                "{MANIFEST} has been changed"
            );
            let mode = self.binary().metadata()?.permissions().mode();
            ensure!(mode & 0o100 != 0, "{BINARY} is not executable");
            Ok(draft)
        };
        verified().with_context(|| format!("build {self} is damaged"))
    }
}

/// A line that `sha256sum --check` reads.
pub(super) fn checksum_line(content: &[u8], name: &str) -> String {
    format!("{}  {name}\n", sys::sha256_hex(content))
}
