//! Runs the short commands whose output a hook needs.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use crate::probes::{Output, Probe};

const LONGEST: Duration = Duration::from_secs(60);
const KEPT_BYTES_PER_STREAM: u64 = 4 << 20;

pub fn time_limit(probe: &Probe) -> Duration {
    Duration::from_millis(probe.timeout_ms).min(LONGEST)
}

pub fn run(probe: &Probe) -> Result<Output, String> {
    // On a thread of its own, because the caller may be inside another runtime.
    let outcome = std::thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            runtime.block_on(run_in_time(probe))
        });
        worker.join().expect("a probe does not panic")
    });
    outcome.map_err(|error| format!("`{}`: {error}", probe.argv.join(" ")))
}

async fn run_in_time(probe: &Probe) -> io::Result<Output> {
    let (program, arguments) = probe
        .argv
        .split_first()
        .ok_or(io::Error::other("no program is named"))?;
    // Its input closes when this process dies, and then it ends the whole group.
    let mut keeper = Command::new("/bin/sh")
        .args(["-c", "read _; kill -9 0"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()?;
    let spawned = Command::new(program)
        .args(arguments)
        .envs(probe.environment.iter().cloned())
        .current_dir(&probe.folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(keeper.id().expect("it has not been waited for") as i32)
        .spawn();
    let mut child = match spawned {
        Ok(child) => child,
        Err(error) => return keeper.kill().await.and(Err(error)),
    };
    let limit = time_limit(probe);
    if let Ok(output) = tokio::time::timeout(limit, converse(&mut child, &probe.stdin)).await {
        return keeper.kill().await.and(output);
    }
    // Waiting closes its input.
    keeper.wait().await?;
    child.kill().await?;
    Err(io::Error::other(format!(
        "it did not finish within {limit:?}"
    )))
}

async fn converse(child: &mut Child, input: &str) -> io::Result<Output> {
    let mut stdin = child.stdin.take().expect("stdin is piped");
    // A command is free to exit without reading its input.
    let feed = async move { stdin.write_all(input.as_bytes()).await.ok() };
    let stdout = drain(child.stdout.take().expect("stdout is piped"));
    let stderr = drain(child.stderr.take().expect("stderr is piped"));
    let (_, stdout, stderr) = tokio::join!(feed, stdout, stderr);
    Ok(Output {
        exit_code: child.wait().await?.code(),
        stdout: stdout?,
        stderr: stderr?,
    })
}

async fn drain(mut stream: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut kept = Vec::new();
    (&mut stream)
        .take(KEPT_BYTES_PER_STREAM)
        .read_to_end(&mut kept)
        .await?;
    tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
    Ok(String::from_utf8_lossy(&kept).into_owned())
}
