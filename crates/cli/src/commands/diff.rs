use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;
use loops::find::{Loop, Unnamed};
use sys::progress::say;
use sys::text::printable;

use crate::activity::write;

#[derive(clap::Args)]
pub struct Args {
    /// A loop's name or id, or the start of its id [default: the loop that began last]
    id: Option<String>,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(homes: &[Home], args: Args) -> Result<ExitCode> {
    let found = Loop::find(homes, args.id.as_deref(), Unnamed::Latest)?;
    let folder = Path::new(&found.view.folder);
    let paths: Vec<PathBuf> = args
        .paths
        .iter()
        .map(|path| from_folder(folder, path))
        .collect();
    let patches = loops::record::open(&found)?.patches(&paths);
    if patches.is_empty() {
        let place = if paths.is_empty() {
            ""
        } else {
            " at those paths"
        };
        say(format!("Loop {} changed no file{place}.", found.id()));
    }
    for patch in &patches {
        let patch = patch.strip_suffix('\n').unwrap_or(patch);
        // Elsewhere it must stay a patch that applies.
        match io::stdout().is_terminal() {
            true => write(&printable(&patch.replace("\r\n", "\n")))?,
            false => write(patch)?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A path is from where the person stands, if that is in the loop's folder, and else from that folder.
fn from_folder(folder: &Path, path: &Path) -> PathBuf {
    let here = std::env::current_dir()
        .ok()
        .filter(|it| it.starts_with(folder));
    let whole = super::undo::without_dots(&here.as_deref().unwrap_or(folder).join(path));
    whole.strip_prefix(folder).unwrap_or(&whole).into()
}
