use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use host_shim::{Harness, Home};

use crate::builds::{self, Build, Builds, Draft, Lock};
use crate::{files, harness, progress};

const CONFIG: &str = include_str!("../../assets/config.toml");

#[derive(clap::Args)]
pub struct Args {
    /// [default: the home's, else pi]
    #[arg(long, value_name = "NAME", value_parser = harness_names())]
    pub harness: Option<Harness>,
    /// Install this build folder or release tarball in place of the build in this binary
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    #[command(flatten)]
    options: harness::Options,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let mut draft = match &args.from {
        Some(path) => load(path).with_context(|| format!("{} was refused", path.display()))?,
        None => Draft::embedded()?,
    };
    fs::create_dir_all(home.root())
        .with_context(|| format!("cannot create {}", home.root().display()))?;
    let lock = Lock::take(home)?;
    let builds = Builds::of(home);
    draft.manifest.harness = choose_harness(home, args.harness)?;
    for flag in args.options.stray(draft.manifest.harness) {
        let harness = draft.manifest.harness.name();
        progress::warn(format!(
            "{flag} is ignored: it is not for {harness}, which this install is for"
        ));
    }
    draft.manifest.pi = None;
    let integration = harness::integration(draft.manifest.harness)?;
    integration.prepare(home, &lock, &mut draft, &args.options)?;
    if let Some(last) = builds.last_current() {
        carry_rules(&mut draft, &builds, &last)?;
    }
    let build = builds::stage(home, &lock, &draft)?;

    let current = builds.current();
    if let Some(pinned) = current
        .as_ref()
        .filter(|&current| *current != build && builds.is_pinned(current))
    {
        integration.wire(home, &args.options)?;
        let (pinned, new) = (&pinned.id, &build.id);
        eprintln!(
            "Staged build {new}. Build {pinned} is pinned and stays current; to switch, run `loop-pack rollback {new}`."
        );
    } else {
        if home.config_file().symlink_metadata().is_err() {
            let config = integration.first_config(home, CONFIG)?;
            files::write(&home.config_file(), config.as_bytes(), files::DATA)?;
        }
        builds::switch_to(home, &lock, &build, true)?;
        integration.wire(home, &args.options)?;
        announce(home, &build, current.as_ref())?;
    }
    println!("{}", build.id);
    Ok(ExitCode::SUCCESS)
}

fn harness_names() -> impl TypedValueParser<Value = Harness> {
    PossibleValuesParser::new(harness::INSTALLABLE.map(Harness::name))
        .map(|name| harness::named(&name).expect("a listed name"))
}

fn load(path: &Path) -> Result<Draft> {
    if path.is_dir() {
        Draft::from_folder(path)
    } else {
        builds::unpack(path)
    }
}

fn choose_harness(home: &Home, asked: Option<Harness>) -> Result<Harness> {
    let Some(installed) = Builds::of(home).harness()? else {
        return Ok(asked.unwrap_or(Harness::Pi));
    };
    ensure!(
        asked.is_none_or(|asked| asked == installed),
        "{} is set up for {}: pass another --home, or run `loop-pack uninstall` first",
        home.root().display(),
        installed.name()
    );
    Ok(installed)
}

/// A guard rule must never be dropped in silence, so a damaged one stops the install.
fn carry_rules(draft: &mut Draft, builds: &Builds, last: &Build) -> Result<()> {
    draft.inherit_rules(last).with_context(|| {
        let remedy = match builds.previous(last) {
            Some(_) => "run `loop-pack rollback`".into(),
            None => format!("delete {}", last.dir.display()),
        };
        format!(
            "cannot carry your rules over from build {}; {remedy}, install, and add them again",
            last.id
        )
    })
}

fn announce(home: &Home, build: &Build, replaced: Option<&Build>) -> Result<()> {
    let (id, root) = (
        &build.id,
        progress::printable(&home.root().to_string_lossy()),
    );
    match replaced {
        None => eprintln!("Installed build {id} in {root}."),
        Some(same) if same == build => eprintln!("Build {id} is already current in {root}."),
        Some(old) => eprintln!(
            "Installed build {id} in {root}. `loop-pack rollback` returns to {}.",
            old.id
        ),
    }
    let path = env::var_os("PATH").unwrap_or_default();
    if !env::split_paths(&path).any(|folder| folder == home.bin()) {
        let bin = home.bin();
        eprintln!("To put loop-pack on PATH, add this to your shell's profile:");
        eprintln!(
            "  export PATH={}:\"$PATH\"",
            shlex::try_quote(&bin.to_string_lossy())?
        );
    }
    Ok(())
}
