//! Finds and ends the processes that carry a mark in their environment.
//!
//! A mark is inherited, so it finds what has left its parent, its group and its session.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

pub use rustix::process::Pid;
use rustix::process::{Signal, kill_process};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// Marks a loop's harness, and so all that its agent starts.
pub const LOOP_MARK: &str = "LOOP_PACK_LOOP";
/// Marks a supervised command.
pub const JOB_MARK: &str = "LOOP_PACK_PROCESS";
/// Set for a supervisor, and so for its command.
pub const SUPERVISED: &str = "LOOP_PACK_SUPERVISED";

/// Between the request to terminate and the kill.
pub const TERMINATE_GRACE: Duration = Duration::from_secs(3);
const SEARCH_GAP: Duration = Duration::from_millis(20);

/// The processes whose environment has one value in one variable, and their descendants.
pub struct Marked {
    entry: OsString,
    spared: Vec<String>,
}

impl Marked {
    /// Selects the processes that have `variable=value` in their environment, and their descendants.
    pub fn with(variable: &str, value: &str) -> Self {
        Self {
            entry: format!("{variable}={value}").into(),
            spared: Vec::new(),
        }
    }

    /// Leaves out those that have any of these variables too.
    pub fn sparing<'a>(mut self, variables: impl IntoIterator<Item = &'a str>) -> Self {
        let starts = variables.into_iter().map(|name| format!("{name}="));
        self.spared.extend(starts);
        self
    }

    /// Never this process.
    pub fn find(&self) -> Vec<Pid> {
        let system = table(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
        let candidates: Vec<&Process> = living(&system)
            .filter(|process| !self.spares(process))
            .collect();
        let mut found = HashSet::new();
        loop {
            let known = found.len();
            for process in &candidates {
                let has_marked_parent = process.parent().is_some_and(|id| found.contains(&id));
                if has_marked_parent || process.environ().contains(&self.entry) {
                    found.insert(process.pid());
                }
            }
            if found.len() == known {
                return found.into_iter().filter_map(kernel_id).collect();
            }
        }
    }

    /// Ends them all: politely, then by force.
    pub fn end(&self) {
        let started = Instant::now();
        let mut asked = HashSet::new();
        // One that cannot be killed, as on a dead network mount, must not block the caller for ever.
        while started.elapsed() < 2 * TERMINATE_GRACE {
            let left = self.find();
            if left.is_empty() {
                return;
            }
            for id in left {
                // These fail when the process is already gone.
                if started.elapsed() > TERMINATE_GRACE {
                    let _ = kill_process(id, Signal::KILL);
                } else if asked.insert(id) {
                    let _ = kill_process(id, Signal::TERM);
                }
            }
            sleep(SEARCH_GAP);
        }
    }

    /// Kills them at once, and does not wait.
    pub fn kill(&self) {
        for id in self.find() {
            let _ = kill_process(id, Signal::KILL);
        }
    }

    fn spares(&self, process: &Process) -> bool {
        process.environ().iter().any(|entry| {
            let starts = |start: &String| entry.as_encoded_bytes().starts_with(start.as_bytes());
            self.spared.iter().any(starts)
        })
    }
}

/// The processes in the session that `leader` began.
pub fn in_session(leader: Pid) -> Vec<Pid> {
    let system = table(ProcessRefreshKind::nothing());
    living(&system)
        .filter(|process| process.session_id().and_then(kernel_id) == Some(leader))
        .filter_map(|process| kernel_id(process.pid()))
        .collect()
}

/// Those of any process that this user can see. One that has been deleted is there by its last path.
#[cfg(target_os = "linux")]
pub fn files_open_for_writing() -> HashSet<PathBuf> {
    use std::os::unix::fs::PermissionsExt;
    let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let links = entries("/proc".into()).flat_map(|process| entries(process.path().join("fd")));
    // A link's own mode says how its file was opened.
    let writing = links.filter(|link| {
        link.metadata()
            .is_ok_and(|it| it.permissions().mode() & 0o200 != 0)
    });
    let paths = writing.flat_map(|link| link.path().read_link());
    let last_path = |path: PathBuf| match path.to_str().and_then(|it| it.strip_suffix(" (deleted)"))
    {
        Some(last) => last.into(),
        None => path,
    };
    paths.map(last_path).collect()
}

/// Those of any process that this user can see.
#[cfg(not(target_os = "linux"))]
pub fn files_open_for_writing() -> HashSet<PathBuf> {
    let listing = Command::new("/usr/sbin/lsof")
        .args(["-nPw", "-Fan"])
        .output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    // Each file has a line for its access, and then one for its name.
    let pairs = listing.lines().zip(listing.lines().skip(1));
    let writing = pairs.filter(|(access, _)| ["aw", "au"].contains(access));
    writing
        .filter_map(|(_, name)| name.strip_prefix('n'))
        .map(PathBuf::from)
        .collect()
}

/// Kills a process group if this process dies while it has the tether.
pub struct Tether {
    shell: Child,
}

impl Tether {
    /// Starts a shell that kills `leader`'s group if this process dies. Dropping the tether spares the group.
    pub fn to_group(leader: Pid) -> std::io::Result<Self> {
        // Its input closes when this process dies.
        let shell = Command::new("/bin/sh")
            .args(["-c", r#"read _; kill -9 "-$0""#, &leader.to_string()])
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { shell })
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        // Before its input closes. These fail only if it has gone already.
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

/// Starts the command in a session of its own, where the terminal's signals do not reach it.
pub fn in_new_session(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

/// On Linux, has the kernel kill the command when the thread that starts it ends.
pub fn dying_with_parent(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            Ok(rustix::process::set_parent_process_death_signal(Some(
                Signal::KILL,
            ))?)
        });
    }
    command
}

fn table(wanted: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted.without_tasks());
    system
}

fn living(system: &System) -> impl Iterator<Item = &Process> {
    system.processes().values().filter(|process| {
        process.pid().as_u32() != std::process::id() && process.status() != ProcessStatus::Zombie
    })
}

fn kernel_id(id: sysinfo::Pid) -> Option<Pid> {
    Pid::from_raw(id.as_u32() as i32)
}
