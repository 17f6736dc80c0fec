//! Examines an installation, and gives the remedy for each finding.

use anyhow::{Context, Result, bail, ensure};
use host_shim::store::Obstacle;
use host_shim::{Config, Home, Pack, Project, Store};
use sys::files;

use crate::builds::{BINARY, Build, Builds, Draft, Rehearsal};
use crate::{Choice, Finding, Integration};

/// Makes each of `doctor`'s checks. With no sound current build, that is the only finding.
pub fn examine(home: &Home, integration: &dyn Integration) -> Result<Vec<Finding>> {
    const ROLL_BACK: &str = "run `loop-pack rollback`";
    let builds = Builds::of(home);
    let only = |detail, remedy| Ok(vec![Finding::problem("build", detail, remedy)]);
    if builds.all()?.is_empty() {
        let detail = format!("the pack is not installed in {home}");
        return only(detail, "run `loop-pack install`");
    }
    let Some(build) = builds.current() else {
        let link = home.current().display().to_string();
        let detail = format!("{link} is missing or a dangling link, so tool calls are blocked");
        return only(detail, ROLL_BACK);
    };
    let draft = match build.verify() {
        Ok(draft) => draft,
        Err(error) => return only(format!("{error:#}"), ROLL_BACK),
    };

    let manifest = &draft.manifest;
    let version = &manifest.version;
    let wit = &manifest.wit;
    let count = manifest.files.len();
    let detail =
        format!("{build} (loop-pack {version}, WIT {wit}); all {count} files match their digests");
    let mut findings = vec![Finding::ok("build", detail)];
    let left_out = Choice::left_out_of(manifest).join(" and ");
    if !left_out.is_empty() {
        findings.push(Finding::ok("build", format!("leaves out {left_out}")));
    }
    let remedy = format!("run `loop-pack rollback {build}`");
    let command = stable_command(home, &draft);
    findings.push(Finding::of("command", command, &remedy));
    findings.extend(store(home));
    findings.extend(integration.examine(home, &build));
    findings.push(capabilities(integration));
    // A full disk stops the rehearsal, and must not hide what was found of the store.
    let remedy = "make room in the temporary folder, or set TMPDIR";
    match rehearse(home, &build, &draft, integration) {
        Ok(found) => findings.extend(found),
        Err(error) => findings.push(Finding::of("components", Err(error), remedy)),
    }
    findings.extend(project(home));
    findings.extend(notifiers(home));
    Ok(findings)
}

fn capabilities(integration: &dyn Integration) -> Finding {
    let rows = integration
        .capabilities()
        .lines()
        .filter_map(|line| line.split_once(": "));
    let rows: Vec<_> = rows
        .map(|(capability, extent)| format!("{capability:<31}{extent}"))
        .collect();
    Finding::ok("abilities", rows.join("\n"))
}

fn stable_command(home: &Home, draft: &Draft) -> Result<String> {
    let path = home.bin().join("loop-pack");
    let is_current = files::has_content(&path, draft.file(BINARY)?, files::PROGRAM);
    ensure!(is_current, "{} is not the current build's", path.display());
    Ok(path.display().to_string())
}

/// There is none until an agent has run.
fn store(home: &Home) -> Option<Finding> {
    let file = home.state_db();
    let shown = file.display();
    if !file.exists() && home.bells().exists() {
        let detail = format!("{shown} has been deleted, with its loops and waits");
        let remedy = "an agent that still runs puts it back; otherwise start its loop again";
        return Some(Finding::warning("store", detail, remedy));
    }
    let read = || {
        let store = Store::open(home)?;
        store.examine().context(format!("cannot use {shown}"))?;
        let count = store.conversations()?.len();
        anyhow::Ok(format!("{shown}: {count} conversations"))
    };
    let outcome = file.exists().then(read)?;
    let remedy = match outcome.as_ref().err().map(Obstacle::of) {
        Some(Obstacle::Locked) => {
            "another program holds its write lock, such as an open `sqlite3` or a suspended agent: end or continue that program"
        }
        Some(Obstacle::Full) => "free some space on its disk; nothing is lost",
        Some(Obstacle::Unwritable) => "make the file and its folder writable; nothing is lost",
        Some(Obstacle::Damaged) | None => {
            "quit the agents and run `loop-pack doctor --salvage`, which keeps all that can be read"
        }
    };
    Some(Finding::of("store", outcome, remedy))
}

/// The files of the project that `doctor` is run in, as an agent there would meet them.
fn project(home: &Home) -> Vec<Finding> {
    const REMEDY: &str = "correct the file, and run `loop-pack trust`";
    let folder = std::env::current_dir().unwrap_or_default();
    if Project::find(&folder).is_empty() {
        return Vec::new();
    }
    let examine = || {
        let mut pack = Pack::load(home, home.current())?;
        pack.follow_config(&folder, "");
        if let Some(fault) = pack.config().project_fault() {
            bail!(fault);
        }
        let warnings = pack.verify()?;
        crate::judge::verify_pinned_rules(pack, &folder)?;
        Ok(warnings)
    };
    match examine() {
        Ok(warnings) if warnings.is_empty() => vec![Finding::ok("project", "its settings apply")],
        Ok(warnings) => warnings
            .into_iter()
            .map(|it| Finding::warning("project", it, REMEDY))
            .collect(),
        Err(error) => vec![Finding::of("project", Err(error), REMEDY)],
    }
}

/// They run when nobody is there to see them fail. Settings that cannot be read are reported elsewhere.
fn notifiers(home: &Home) -> Vec<Finding> {
    let settings = Config::read(home).host().unwrap_or_default();
    let commands = [
        ("on_end", settings.on_end),
        ("on_incident", settings.on_incident),
    ];
    let missing = |(key, command): (&str, Vec<String>)| {
        let program = command.first().filter(|it| which::which(it).is_err())?;
        let detail =
            format!("{key} names `{program}`, which cannot be run, so you would not be told");
        let remedy = format!("install it, or correct {}", home.config_file().display());
        Some(Finding::problem("config", detail, remedy))
    };
    commands.into_iter().filter_map(missing).collect()
}

/// The smoke load of `install`, with today's config and extensions.
fn rehearse(
    home: &Home,
    build: &Build,
    draft: &Draft,
    integration: &dyn Integration,
) -> Result<Vec<Finding>> {
    let folder = tempfile::tempdir()?;
    let rehearsal = Rehearsal::prepare(home, draft, folder.path())?;
    let correct_config = format!("correct {}", home.config_file().display());
    let offer = match rehearsal.exercise() {
        Ok(offer) => offer,
        Err(error) => {
            let remedy = format!("{correct_config}, or roll back from {build}");
            return Ok(vec![Finding::of("components", Err(error), &remedy)]);
        }
    };
    let detail = format!("they accept the config; live: {}", offer.shown.join(", "));
    let mut findings = vec![Finding::ok("components", detail)];
    for warning in &offer.warnings {
        findings.push(Finding::warning("config", warning, &correct_config));
    }

    if !integration.has_smoke() {
        return Ok(findings);
    }
    let harness = integration.identity().name;
    let remedy = "remove the cause, then run `loop-pack install`";
    match integration.smoke(&rehearsal, &offer) {
        Ok(warnings) => {
            if warnings.is_empty() {
                findings.push(Finding::ok("load", format!("{harness} can load the build")));
            }
            for warning in warnings {
                findings.push(Finding::warning("load", warning, remedy));
            }
        }
        Err(error) => findings.push(Finding::of("load", Err(error), remedy)),
    }
    Ok(findings)
}
