//! A second fence against pushes from lanes, for those that the guard cannot see, such as one in a
//! script. It is git configuration in the environment, so no file of the user's changes.

use std::path::Path;

use anyhow::Result;

use crate::Session;
use crate::probes::Probe;
use crate::types::Role;

/// Git looks for a remote helper of this name, and prints the name when there is none.
const DEAD_END: &str = "url.loop-guard-lanes-do-not-push::";
const NETWORK_PREFIXES: [&str; 5] = ["https://", "http://", "ssh://", "git://", "git@"];

/// Has the session's supervised commands run under `shell`, and in a lane behind the fence.
/// Returns the shell text that puts the harness's own commands behind it.
pub fn raise(session: &mut Session, mut shell: Vec<String>) -> Result<String> {
    let host = session.pack().config.host();
    let is_off = host.is_ok_and(|host| !host.lane_push_fence);
    let mut prelude = String::new();
    if session.conversation().role == Role::Lane && !is_off {
        let words = assignments(&session.conversation().cwd);
        prelude = format!(
            "export {}; ",
            shlex::try_join(words.iter().map(String::as_str))?
        );
        if shell.is_empty() {
            shell = vec!["bash".into(), "-c".into()];
        }
        shell.splice(..0, ["env".into()].into_iter().chain(words));
    }
    session.set_shell(shell);
    Ok(prelude)
}

/// `NAME=value` words that stop pushes to the network and to this repository's remotes. Fetches
/// work, and so do pushes to other local repositories, which test suites make.
fn assignments(folder: &Path) -> Vec<String> {
    let inherited = std::env::var("GIT_CONFIG_COUNT").ok();
    let first: usize = inherited.and_then(|count| count.parse().ok()).unwrap_or(0);
    let urls = remote_urls(folder);
    let settings = settings(&urls);
    let mut words = vec![format!("GIT_CONFIG_COUNT={}", first + settings.len())];
    for (index, (key, value)) in (first..).zip(settings) {
        words.push(format!("GIT_CONFIG_KEY_{index}={key}"));
        words.push(format!("GIT_CONFIG_VALUE_{index}={value}"));
    }
    words
}

fn settings(remote_urls: &str) -> Vec<(String, &str)> {
    let remotes: Vec<_> = remote_urls
        .split('\0')
        .filter_map(|entry| entry.split_once('\n'))
        .collect();
    let fetch_urls = remotes
        .iter()
        .filter(|(key, _)| key.ends_with(".url"))
        .map(|&(_, url)| url);
    // Git takes the longest prefix, so whole URLs are needed to outrank the user's own rewrites.
    // One that holds a password is left to its scheme: it would show in the list of processes.
    let has_password = |url: &str| url.starts_with("http") && url.contains('@');
    let is_safe = |url: &&str| !url.is_empty() && !has_password(url);
    let prefixes = NETWORK_PREFIXES
        .into_iter()
        .chain(fetch_urls.clone().filter(is_safe));
    let mut settings: Vec<_> = prefixes
        .map(|url| (format!("{DEAD_END}.pushInsteadOf"), url))
        .collect();

    // `pushInsteadOf` does not apply to an explicit push URL.
    for (key, url) in remotes.iter().filter(|(key, _)| key.ends_with(".pushurl")) {
        if is_safe(url) && !fetch_urls.clone().any(|fetched| fetched.starts_with(url)) {
            settings.push((format!("{DEAD_END}.insteadOf"), url));
        } else {
            // From git 2.46, an empty value clears the list.
            settings.push((key.to_string(), ""));
        }
    }
    settings
}

/// Empty outside a repository, and without git.
fn remote_urls(folder: &Path) -> String {
    let argv = [
        "git",
        "config",
        "--null",
        "--get-regexp",
        r"^remote\..*\.(url|pushurl)$",
    ];
    let probe = Probe {
        argv: argv.map(Into::into).into(),
        folder: folder.to_string_lossy().into(),
        environment: Vec::new(),
        stdin: String::new(),
        timeout_ms: 10_000,
    };
    crate::probe::run(&probe)
        .map(|output| output.stdout)
        .unwrap_or_default()
}
