//! `say`, `pause`, `resume`, `end`, `wait` and `summary`.

use std::process::ExitCode;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use harnesses::control;
use harnesses::runner::{self, Order};
use host_shim::Home;
use installer::progress::say;
use serde_json::{Value, json};

use crate::loops::{self, Loop};
use crate::summary::Summary;

const LOOK_GAP: Duration = Duration::from_millis(250);
/// A harness gets five seconds to quit.
const LOOKS_FOR_RUNNER: usize = 40;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give a loop's agent a message, which also resumes it
    Say {
        #[command(flatten)]
        which: Which,
        /// Quoted as one argument
        #[arg(allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
        text: String,
    },
    /// Pause a loop before its next model request. Its watchers go on
    Pause(Which),
    /// Carry on with a loop that is paused or stalled, or whose harness is closed
    Resume(Which),
    /// End a loop, with its timers and watchers
    End(Which),
    /// Wait until a loop ends or needs you. Exits 0 if it is done, and 1 if not
    Wait(Which),
    /// Show how a loop stands or ended, and what it did
    Summary {
        /// A loop's id, or the start of it [default: the loop that began last]
        id: Option<String>,
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub struct Which {
    /// A loop's id, or the start of it
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    id: String,
}

pub fn run(homes: &[Home], command: Command) -> Result<ExitCode> {
    let find = |which: Which| Loop::find(homes, Some(&which.id));
    match command {
        Command::Say { which, text } => {
            set_going(find(which)?, &json!({"control": "say", "text": text}))?
        }
        Command::Resume(which) => {
            let found = find(which)?;
            match found.view.is_running() {
                true => tell(&found, "is running already"),
                false => set_going(found, &json!({"control": "resume"}))?,
            }
        }
        Command::Pause(which) => {
            let mut found = find(which)?;
            steer(
                &mut found,
                &json!({"control": "pause", "why": "a person paused it"}),
            )?;
            tell(
                &found,
                "is paused. A call that is under way runs to its end",
            );
        }
        Command::End(which) => {
            let mut found = find(which)?;
            steer(&mut found, &json!({"control": "end"}))?;
            await_runner(&found);
            tell(&found, "has ended");
        }
        Command::Wait(which) => {
            let mut found = find(which)?;
            while found.view.is_running() {
                sleep(LOOK_GAP);
                found = match control::view(&mut found.session) {
                    Ok(_) => Loop::of(found.session)?,
                    // The loop outlasts a store that is busy.
                    Err(error) if host_shim::store::is_passing(&error) => found,
                    Err(error) => {
                        return Err(error.context("cannot read the loop: run `loop-pack doctor`"));
                    }
                };
            }
            await_runner(&found);
            let why = found.view.why.trim_start_matches("done: ");
            tell(&found, &format!("is {}: {why}", found.view.outcome));
            return Ok(found.exit_code());
        }
        Command::Summary { id, json } => {
            Summary::of(&mut Loop::find(homes, id.as_deref())?)?.print(json)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn steer(found: &mut Loop, request: &Value) -> Result<()> {
    let id = found.id().to_owned();
    control::ask(&mut found.session, request)
        .map(drop)
        .with_context(|| format!("cannot steer {id}"))
}

/// In the harness that has it open, or else in a new one.
fn set_going(mut found: Loop, request: &Value) -> Result<()> {
    steer(&mut found, request)?;
    found.session.release_wakes()?;
    let home = found.session.pack().home.clone();
    if !control::is_open(&mut found.session)? {
        loops::detach(
            &home,
            &Order::Resume {
                folder: found.view.folder.clone().into(),
                conversation: found.id().into(),
            },
        )?;
    } else if !found.view.is_running() {
        runner::rouse(&mut found.session, harnesses::of(&home)?)?;
    }
    tell(&found, "is running");
    Ok(())
}

fn await_runner(found: &Loop) {
    for _ in (0..LOOKS_FOR_RUNNER).take_while(|_| found.session.is_driven()) {
        sleep(LOOK_GAP);
    }
}

fn tell(found: &Loop, what: &str) {
    say(format!("Loop {} {what}.", found.id()));
}
