//! What the commands for loops share: finding one, and running one in the background.

use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail, ensure};
use harnesses::control::{self, View};
use harnesses::runner::Order;
use host_shim::types::Role;
use host_shim::{Conversation, Home, Manifest, Pack, Session, Store};

use crate::activity;

/// What `drive` puts before the id of a loop that is under way. Any other line is its complaint.
pub const STARTED: &str = "started ";

pub struct Loop {
    pub session: Session,
    pub view: View,
}

impl Loop {
    /// The only one whose id starts like this, or with no id the one that began last.
    pub fn find(homes: &[Home], id: Option<&str>) -> Result<Self> {
        let (mut found, mut faults) = (Vec::new(), Vec::new());
        for home in homes.iter().filter(|home| home.state_db().exists()) {
            match loops_in(home, id.unwrap_or_default()) {
                Ok(loops) => found.extend(loops),
                Err(fault) => faults.push(fault),
            }
        }
        // A fault in one home must not keep a person from the loops of another.
        if found.is_empty()
            && let Some(fault) = faults.pop()
        {
            return Err(fault);
        }
        let is_named = |it: &Candidate| Some(it.root.id.as_str()) == id;
        if found.iter().any(is_named) {
            found.retain(is_named);
        }
        if let (Some(id), [_, _, ..]) = (id, &found[..]) {
            let ids = Vec::from_iter(found.iter().map(|it| it.root.id.as_str())).join(", ");
            bail!("{id} could be any of {ids}: give more of the id");
        }
        let missing = || {
            format!(
                "there is no loop{}; `loop-pack status --all-homes` lists those that have not ended",
                id.map_or(String::new(), |id| format!(" whose id starts with {id}"))
            )
        };
        let latest = found.into_iter().max_by_key(|it| it.started_ms);
        let Candidate { home, root, .. } = latest.with_context(missing)?;
        Self::of(Session::visit(pack_with_controls(home)?, root))
    }

    /// A loop that nothing runs is not running, whatever it last saved.
    pub fn of(mut session: Session) -> Result<Self> {
        let is_open = control::is_open(&mut session)?;
        let mut view = control::view(&mut session)?.context("the loop is gone from the store")?;
        if view.is_running() && !is_open {
            (view.outcome, view.why) = (
                "stalled".into(),
                "its harness is closed, so nothing runs it".into(),
            );
        }
        Ok(Self { session, view })
    }

    pub fn id(&self) -> &str {
        &self.session.conversation().id
    }

    pub fn exit_code(&self) -> ExitCode {
        activity::exit_code(self.view.outcome == "done")
    }
}

/// A conversation that has had a loop, with when that began.
struct Candidate<'a> {
    home: &'a Home,
    root: Conversation,
    started_ms: u64,
}

fn loops_in<'a>(home: &'a Home, id_start: &str) -> Result<Vec<Candidate<'a>>> {
    let mut roots = activity::conversations(&Store::open(home)?)?;
    roots.retain(|root| root.role == Role::Root && root.id.starts_with(id_start));
    let mut loops = Vec::new();
    if let Some(first) = roots.first() {
        let mut session = Session::visit(pack_with_controls(home)?, first.clone());
        for root in roots {
            session.switch_to(root.clone());
            loops.extend(control::view(&mut session)?.map(|view| Candidate {
                home,
                root,
                started_ms: view.started_ms,
            }));
        }
    }
    Ok(loops)
}

/// Version 0.1 would take a control for the goal of a new loop.
pub fn pack_with_controls(home: &Home) -> Result<Pack> {
    let manifest = Manifest::read(&home.current()).context("run `loop-pack install`")?;
    ensure!(
        !installer::Choice::left_out_of(&manifest).contains(&"loop-continuation".into()),
        "{home} was installed with no loops: run `loop-pack install --with loop-continuation` for it"
    );
    let version = manifest.version;
    ensure!(
        !version.starts_with("0.1."),
        "{home} has loop-pack {version}, which cannot do this: run `loop-pack install` for it"
    );
    Pack::load(home, home.current())
}

/// Returns the loop's id once it is under way.
pub fn detach(home: &Home, order: &Order) -> Result<String> {
    let mut command = Command::new(home.current().join("bin/loop-pack"));
    command.arg("drive").arg("--home").arg(home.root());
    let mut runner = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    serde_json::to_writer(runner.stdin.take().expect("piped stdin"), order)?;
    let mut complaint = Vec::new();
    for line in BufReader::new(runner.stdout.take().expect("piped stdout")).lines() {
        let line = line?;
        match line.strip_prefix(STARTED) {
            Some(id) => return Ok(id.into()),
            None => complaint.push(line),
        }
    }
    runner.wait()?;
    bail!("the loop is not running: {}", complaint.join("\n"))
}
