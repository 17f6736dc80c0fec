//! A build knows best how to wire itself, so `install --from` has a newer one install itself.

use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use host_shim::Home;
use sys::{child, files};

use crate::builds::{BINARY, Draft};

const VERSION_LIMIT: Duration = Duration::from_secs(30);
const HANDED_OVER: &str = "LOOP_PACK_HANDED_OVER";

/// Runs this command with the draft's binary. Nothing if that is older, is this one, or cannot run.
/// `is_for_all` leaves it to find the homes.
pub fn hand_over(home: &Home, draft: &Draft, is_for_all: bool) -> Result<Option<ExitCode>> {
    let binary = draft.file(BINARY)?;
    if env::var_os(HANDED_OVER).is_some()
        || draft.manifest.has_older_version()
        || files::has_content(&env::current_exe()?, binary, files::PROGRAM)
    {
        return Ok(None);
    }
    // The temporary folder may not let programs run, and a home must.
    fs::create_dir_all(home.root())?;
    let folder = tempfile::tempdir_in(home.root())?;
    let program = folder.path().join("loop-pack");
    files::create(&program, binary, files::PROGRAM)?;
    // The smoke load says what is wrong with one that does not answer.
    let version = child::run(Command::new(&program).arg("--version"), VERSION_LIMIT);
    if !version.is_ok_and(|version| version.starts_with("loop-pack ")) {
        return Ok(None);
    }
    let mut command = Command::new(program);
    command.args(env::args_os().skip(1)).env(HANDED_OVER, "1");
    // From where it is now, it cannot tell which home this copy belongs to.
    if !is_for_all && !env::args_os().any(|word| word.as_encoded_bytes().starts_with(b"--home")) {
        command.arg("--home").arg(home.root());
    }
    let status = command.status()?;
    let code = status.code().with_context(|| {
        format!("the newer build's installer ended with {status}: run this command again")
    })?;
    Ok(Some(ExitCode::from(code as u8)))
}
