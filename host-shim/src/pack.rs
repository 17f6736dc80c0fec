//! A build's components under a home's configuration.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};

use crate::config::Config;
use crate::runtime::{Extension, Loader, Rules, explain};
use crate::{ComponentEntry, ComponentKind, Home, Manifest, manifest};

pub struct Pack {
    pub home: Home,
    pub build_dir: PathBuf,
    pub manifest: Manifest,
    pub(crate) config: Rc<Config>,
    pub(crate) extensions: Vec<Extension>,
    pub(crate) rules: Rc<Rules>,
    /// It stays when `home` is changed, as it is for a trial.
    config_home: Home,
    loader: Rc<Loader>,
    config_is_new: bool,
    lasts_until_exit: bool,
    _in_use: File,
}

impl Pack {
    /// Reads the manifest. Each component is checked and loaded when it is first needed.
    pub fn load(home: &Home, build_dir: impl AsRef<Path>) -> Result<Self> {
        let build_dir = build_dir.as_ref();
        let build_dir = build_dir
            .canonicalize()
            .with_context(|| format!("there is no build at {}", build_dir.display()))?;
        let manifest = Manifest::read(&build_dir)?;
        let loader = Rc::new(Loader::new(home, build_dir.clone(), &manifest)?);
        let config = Rc::new(Config::read(home, None));
        let extensions = entries(&manifest, ComponentKind::Extension)
            .map(|entry| Extension::new(entry, loader.clone()));
        Ok(Self {
            home: home.clone(),
            config_home: home.clone(),
            extensions: extensions.collect(),
            rules: Rc::new(Rules::new(
                entries(&manifest, ComponentKind::Rule),
                loader.clone(),
                config.clone(),
            )),
            _in_use: mark_in_use(&build_dir)?,
            build_dir,
            manifest,
            config,
            loader,
            config_is_new: true,
            lasts_until_exit: false,
        })
    }

    /// The build that this executable is in, so that a running agent keeps the build it started
    /// with; for an executable outside this home's builds, the current one.
    pub fn running(home: &Home) -> Result<Self> {
        let builds = home.builds().canonicalize().ok();
        let own = own_build().filter(|build| build.parent() == builds.as_deref());
        Self::load(home, own.unwrap_or_else(|| home.current()))
            .context("no build can be loaded; run `loop-pack install`, or `loop-pack rollback` if one was installed")
    }

    /// Precompiles and instantiates every component, with the user's settings. Returns warnings.
    pub fn verify(&mut self) -> Result<Vec<String>> {
        self.config.host().map_err(|problem| anyhow!(problem))?;
        for extension in &mut self.extensions {
            let verified = extension.verify(&self.config);
            verified.map_err(|error| {
                anyhow!("component {} {}", extension.entry.name, explain(&error))
            })?;
        }
        self.rules.verify()?;
        Ok(self.take_warnings())
    }

    /// Leaves out the components that have no say in a verdict.
    pub fn gates_only(mut self) -> Self {
        self.extensions.retain(|extension| extension.entry.required);
        self
    }

    /// For a process that ends with its event. Its exit unmaps the components at once, which is
    /// quicker than dropping each.
    pub fn until_exit(mut self) -> Self {
        self.lasts_until_exit = true;
        self
    }

    /// Why a rule last gave no answer, if one has failed since the previous call.
    pub fn take_rule_fault(&self) -> Option<String> {
        self.rules.last_fault.take()
    }

    /// An edit to config.toml applies from the next event.
    pub(crate) fn follow_config(&mut self, folder: &Path) {
        if self.config.is_stale(folder) {
            self.config = Rc::new(Config::read(&self.config_home, Some(folder)));
            self.config_is_new = true;
            self.extensions.iter_mut().for_each(Extension::reset);
            let rules = entries(&self.manifest, ComponentKind::Rule);
            self.rules = Rc::new(Rules::new(rules, self.loader.clone(), self.config.clone()));
        }
    }

    /// What has been found wrong with config.toml since the last call.
    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        let mut warnings = self.rules.warnings.take();
        for extension in &mut self.extensions {
            warnings.append(&mut extension.warnings);
        }
        if std::mem::take(&mut self.config_is_new) {
            let names: Vec<_> = self
                .manifest
                .components
                .iter()
                .map(|entry| entry.name.as_str())
                .collect();
            warnings.extend(self.config.unknown_keys(&names));
            warnings.extend(self.config.host().err());
            warnings.extend(self.config.project_warning.clone());
        }
        warnings
    }
}

impl Drop for Pack {
    fn drop(&mut self) {
        if self.lasts_until_exit {
            std::mem::forget(std::mem::take(&mut self.extensions));
        }
    }
}

fn entries(manifest: &Manifest, kind: ComponentKind) -> impl Iterator<Item = ComponentEntry> {
    manifest
        .components
        .iter()
        .filter(move |entry| entry.kind == kind)
        .cloned()
}

pub(crate) fn own_build() -> Option<PathBuf> {
    let executable = std::env::current_exe().ok()?.canonicalize().ok()?;
    let build_dir = executable.parent()?.parent()?;
    build_dir
        .join(manifest::FILE_NAME)
        .exists()
        .then(|| build_dir.into())
}

/// A shared lock on its manifest is how `prune` knows to spare a build.
pub(crate) fn mark_in_use(build_dir: &Path) -> std::io::Result<File> {
    let manifest = File::open(build_dir.join(manifest::FILE_NAME))?;
    manifest.lock_shared()?;
    Ok(manifest)
}
