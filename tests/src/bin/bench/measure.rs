//! Clocks, medians and process statistics.

use std::time::{Duration, Instant};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

pub fn row(figure: &str, measured: &str, beside: &str) {
    println!("| {figure} | {measured} | {beside} |");
}

pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    let kept = work();
    let elapsed = started.elapsed();
    drop(kept);
    elapsed
}

pub fn median(samples: impl IntoIterator<Item = Duration>) -> Duration {
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort();
    samples[samples.len() / 2]
}

/// The medians of measurements taken in turns, so that a busy moment slows them all.
pub fn in_turns<const N: usize>(
    rounds: usize,
    mut round: impl FnMut() -> [Duration; N],
) -> [Duration; N] {
    let rounds: Vec<_> = (0..rounds).map(|_| round()).collect();
    std::array::from_fn(|side| median(rounds.iter().map(|round| round[side])))
}

pub struct Usage {
    pub resident_mib: f64,
    pub cpu: Duration,
}

/// `None` once the process is gone.
pub fn usage(pid: u32) -> Option<Usage> {
    let mut system = System::new();
    let pid = Pid::from_u32(pid);
    let wanted = ProcessRefreshKind::nothing().with_memory().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, wanted);
    system.process(pid).map(|process| Usage {
        resident_mib: process.memory() as f64 / f64::from(1 << 20),
        cpu: Duration::from_millis(process.accumulated_cpu_time()),
    })
}

pub fn hardware() -> String {
    let mut system = System::new();
    system.refresh_cpu_all();
    system.refresh_memory();
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let processor = system.cpus()[0].brand();
    let memory = system.total_memory() >> 30;
    let platform = System::long_os_version().unwrap_or_default();
    format!("{cores} cores of {processor}, {memory} GiB, {platform}")
}
