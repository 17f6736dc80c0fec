use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use host_shim::store::JournalFilter;
use host_shim::{Home, Store};
use report::Report;

use installer::progress::{printable, warn};

#[derive(clap::Args)]
pub struct Args {
    /// Transcripts of pi, Codex, Claude Code or opencode, or folders of them [default: those in the home]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Print one self-contained HTML page
    #[arg(long)]
    html: bool,
    /// How many conversations the table lists, most wasteful first
    #[arg(long, value_name = "N", default_value_t = 20, conflicts_with_all = ["json", "html"])]
    top: usize,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let is_page = |path: &PathBuf| path.extension().is_some_and(|kind| kind == "html");
    if args.html && args.paths.iter().any(is_page) {
        bail!("--html takes no file name; redirect the page, as in `--html > report.html`");
    }
    let sources = Vec::from_iter(
        harnesses::ALL
            .iter()
            .filter_map(|harness| harness.transcripts()),
    );
    let (paths, place) = if args.paths.is_empty() {
        let place = printable(&home.root().to_string_lossy()).to_string();
        let mut paths = report::transcript_folders(home.root(), &sources);
        let own = harnesses::of(home)
            .ok()
            .and_then(|harness| harness.transcripts()?.database);
        paths.extend(
            own.and_then(|database| (database.usual)())
                .filter(|file| file.exists()),
        );
        (paths, place)
    } else {
        (args.paths.clone(), "the paths given".to_owned())
    };
    let mut report = Report::read(&paths, &sources)?;
    if let Err(error) = add_holds(&mut report, home) {
        warn(format!("holds are not counted: {error:#}"));
    }
    if report.is_empty() {
        let usual = harnesses::ALL.iter().filter_map(|harness| {
            Some(format!(
                "~/{}/{}",
                harness.usual_home()?.folder,
                harness.transcripts()?.folders.first()?
            ))
        });
        let usual = report::any_of(Vec::from_iter(usual).iter().map(String::as_str));
        eprintln!(
            "No model requests were found in {place}. Name a harness's transcripts, such as {usual}."
        );
    }
    let page = args.html.then(|| report.page()).transpose()?;
    match print(&report, page, &args) {
        // The reader, such as `head`, has what it wanted.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        printed => printed?,
    }
    Ok(ExitCode::SUCCESS)
}

fn add_holds(report: &mut Report, home: &Home) -> Result<()> {
    // A report needs no installation, and makes no store.
    if !home.state_db().exists() {
        return Ok(());
    }
    let filter = JournalFilter {
        kind: Some("hold"),
        ..JournalFilter::default()
    };
    for (_, entry) in Store::open(home)?.journal(&filter)? {
        let count = |field: &str| entry.details[field].as_u64().unwrap_or(0);
        report.add_hold(&entry.conversation, count("held_ms"), count("absorbed"));
    }
    Ok(())
}

fn print(report: &Report, page: Option<String>, args: &Args) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    if args.json {
        serde_json::to_writer_pretty(&mut out, report)?;
        writeln!(out)?;
    } else {
        out.write_all(page.unwrap_or_else(|| report.table(args.top)).as_bytes())?;
    }
    out.flush()
}
