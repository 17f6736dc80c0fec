//! A throwaway home with only the guard or one extension in it, to try them with nothing installed or changed.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use host_shim::{Home, Identity, Needs, Pack};
use sys::files;
use tempfile::TempDir;

use crate::builds::{Build, Builds, Draft};
use crate::judge::Judge;
use crate::{Choice, name};

/// A temporary home for trying a rule or an extension. It is deleted when this is dropped.
pub struct TrialHome<'a> {
    real: &'a Home,
    harness: Identity,
    home: Home,
    draft: Draft,
    _folder: TempDir,
}

impl<'a> TrialHome<'a> {
    /// Takes the guard of the home's current build, or of this binary if nothing is installed.
    pub fn prepare(real: &'a Home, harness: Identity) -> Result<Self> {
        let builds = Builds::of(real);
        let has_no_guard = |build: Build| {
            build
                .manifest()
                .is_ok_and(|manifest| Choice::left_out_of(&manifest).contains(&"loop-guard".into()))
        };
        let mut draft = if builds.all()?.is_empty() || builds.current().is_some_and(has_no_guard) {
            Draft::embedded()?
        } else {
            builds.require_current()?.verify()?
        };
        draft.keep_gates();
        let folder =
            TempDir::with_prefix("loop-pack-").context("cannot make a temporary folder")?;
        let home = Home::new(folder.path());
        fs::create_dir_all(home.cache())?;
        for compiled in files::list(&real.cache())? {
            symlink(&compiled, home.cache().join(files::name(&compiled)))?;
        }
        Ok(Self {
            real,
            harness,
            home,
            draft,
            _folder: folder,
        })
    }

    /// Has native code come from this folder, and stay there for the next trial.
    pub fn compile_in(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        for link in files::list(&self.home.cache())? {
            // It may be there from the last time.
            let _ = symlink(link.read_link()?, folder.join(files::name(&link)));
        }
        files::remove(&self.home.cache())?;
        Ok(symlink(folder, self.home.cache())?)
    }

    /// Puts a rule beside the built-in ones, and returns the name that it gives itself.
    pub fn add_rule(&mut self, component: &[u8]) -> Result<String> {
        let name = host_shim::rule_name(&self.home, component)?;
        name::validate(&name)?;
        self.draft.set_rule(&name, component.into())?;
        Ok(name)
    }

    /// Puts an extension in place of the guard, with all that it asks for.
    pub fn try_alone(&mut self, name: &str, component: &[u8]) -> Result<Needs> {
        name::validate(name)?;
        let needs = Needs::of(&self.home, component)?;
        self.draft.retain(|_| false);
        self.draft.set_extension(name, &needs, component.into())?;
        Ok(needs)
    }

    /// The components, with `config` for their config.toml.
    pub fn pack(&self, config: &str) -> Result<Pack> {
        fs::write(self.home.config_file(), config)?;
        let build = match Builds::of(&self.home).all()?.pop() {
            Some(build) => build,
            None => self.draft.write(&self.home.builds())?,
        };
        Pack::load(&self.home, build.dir)
    }

    /// A judge that has `config` for its config.toml, and protects the real home.
    pub fn judge(&self, config: &str, folder: PathBuf) -> Result<Judge> {
        let mut pack = self.pack(config)?;
        pack.home = self.real.clone();
        Judge::open(pack, self.harness, folder)
    }

    /// A message without this home's path, which means nothing to the user.
    pub fn unplaced(&self, message: &str) -> String {
        message.replace(&format!("{}, ", self.home.config_file().display()), "")
    }

    /// Hands what was compiled here to the real home, which would otherwise compile it again.
    pub fn keep_compiled(&self) -> Result<()> {
        let compiled = files::list(&self.home.cache())?;
        for path in compiled.iter().filter(|path| !path.is_symlink()) {
            let kept = self.real.cache().join(files::name(path));
            files::write(&kept, &files::read(path)?, files::DATA)?;
        }
        Ok(())
    }
}
