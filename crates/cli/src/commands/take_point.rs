use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use host_shim::{Home, now_ms};
use seams::undo::{Answer, Author, Making, Order};
use undo::{Moment, Points, Shelf};

/// Prints its answer within the order's wait, and closes its output. The point may take longer.
pub fn run(home: &Home) -> Result<ExitCode> {
    let order: Order = serde_json::from_reader(io::stdin().lock())?;
    // It goes on after the caller has, so it leaves the caller's group before the caller can end that.
    let (mut has_left, leaving) = io::pipe()?;
    // SAFETY: no other thread has been started.
    match unsafe { libc::fork() } {
        -1 => bail!(io::Error::last_os_error()),
        0 => drop((rustix::process::setsid()?, leaving)),
        _ => {
            drop(leaving);
            io::copy(&mut has_left, &mut io::sink())?;
            return Ok(ExitCode::SUCCESS);
        }
    }
    let shelf = &Shelf::of(home.root());
    let wait = Duration::from_millis(order.wait_ms);
    let (tell, outcome) = mpsc::channel();
    thread::scope(|scope| {
        let order = &order;
        scope.spawn(move || make(shelf, order, Instant::now() + wait, tell));
        answer(shelf, order, outcome.recv_timeout(wait).ok());
        let nowhere = File::create("/dev/null")?;
        rustix::stdio::dup2_stdout(&nowhere)?;
        rustix::stdio::dup2_stderr(&nowhere)?;
        Ok(ExitCode::SUCCESS)
    })
}

fn make(shelf: &Shelf, order: &Order, deadline: Instant, tell: mpsc::Sender<Result<Vec<String>>>) {
    let folder = Path::new(&order.folder);
    let moment = Moment {
        conversation: order.conversation.clone(),
        at_ms: order.at_ms.unwrap_or_else(now_ms) as i64,
        author: order.author.into(),
        call: sys::secrets::masked(&order.call).into(),
    };
    let deadline = (order.author == Author::Agent).then_some(deadline);
    if order.is_late {
        Points::miss_end(shelf, folder);
    }
    let points = Points::take(shelf, folder, &moment, order.limits, deadline);
    let has_failed = points.is_err();
    if has_failed && order.author != Author::Agent {
        Points::miss_end(shelf, folder);
    }
    // The call is let go before the databases are closed. Nobody may be listening any more.
    match points {
        Ok(points) => drop(tell.send(points.unheld(&order.losses))),
        Err(error) => drop(tell.send(Err(error))),
    }
    // `prune` and `doctor` do the same, and can say what goes wrong.
    let _ = shelf.tidy_if_due(order.limits, has_failed);
}

fn answer(shelf: &Shelf, order: &Order, outcome: Option<Result<Vec<String>>>) {
    let folder = Path::new(&order.folder);
    let with_no_point = || {
        if order.author == Author::Agent {
            Points::overtake(shelf, folder, &sys::secrets::masked(&order.call));
        }
        // In a home folder, the guard's own rules take the place of points.
        match folder.canonicalize() {
            Ok(root) if !undo::is_too_wide(&root) => undo::existing_removals(&root, &order.losses),
            _ => Vec::new(),
        }
    };
    let (making, unheld) = match outcome {
        Some(Ok(unheld)) => (Making::Done, unheld),
        Some(Err(error)) => (Making::Failed(format!("{error:#}")), with_no_point()),
        None => (Making::Slow, with_no_point()),
    };
    let answer = Answer { making, unheld };
    let (stdout, stderr) = answer.printed();
    // The caller may have gone.
    let _ = writeln!(io::stderr(), "{stderr}");
    let _ = writeln!(io::stdout(), "{stdout}");
}
