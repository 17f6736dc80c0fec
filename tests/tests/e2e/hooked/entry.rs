//! The installed `PreToolUse` command, run as the harnesses run it.

use std::fs;
use std::io::Write;
use std::process::{Child, Output, Stdio};

use loop_pack_tests::{TestHome, wait_for};
use serde_json::{Value, json};

use super::{Harness, break_binary};

struct Hook {
    home: TestHome,
    command: String,
}

impl Hook {
    fn install(harness: Harness) -> Self {
        let home = TestHome::empty();
        home.install_ending_in(matches!(harness, Harness::Codex).into(), &[harness.name()]);
        let file = match harness {
            Harness::Codex => "hooks.json",
            _ => "settings.json",
        };
        let command = home.pre_tool_use_command(file);
        Self { home, command }
    }

    fn event(&self, session: &str, command: &str) -> String {
        self.home.pre_tool_use_event(session, command)
    }

    fn start(&self) -> Child {
        let mut shell = self.home.command("sh");
        shell.args(["-c", &self.command]).stdin(Stdio::piped());
        let spawned = shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        spawned.expect("sh starts")
    }

    fn denial_of(&self, event: &str) -> Option<String> {
        let mut child = self.start();
        feed(&mut child, event);
        denial(child.wait_with_output().unwrap())
    }

    #[track_caller]
    fn denies_ls(&self, cause: &str) {
        let reason = self.denial_of(&self.event("one", "ls")).expect("a denial");
        assert!(
            reason.contains("loop-guard") && reason.contains(cause),
            "{reason}"
        );
    }
}

fn feed(child: &mut Child, event: &str) {
    // A hook that refuses need not read it all.
    let _ = child.stdin.take().unwrap().write_all(event.as_bytes());
}

/// Reads a hook's output as the harnesses do: anything but a denial lets the call run.
fn denial(output: Output) -> Option<String> {
    if output.status.code() == Some(2) {
        return Some(String::from_utf8_lossy(&output.stderr).into());
    }
    assert!(output.status.success(), "{output:?}");
    let answer: Value = serde_json::from_slice(&output.stdout).ok()?;
    let answer = answer.get("hookSpecificOutput")?;
    assert_eq!(answer["permissionDecision"], "deny");
    Some(answer["permissionDecisionReason"].as_str()?.into())
}

#[test]
fn fifty_hooks_at_once_all_answer_correctly() {
    let hook = Hook::install(Harness::Codex);
    let is_bad = |n: usize| n.is_multiple_of(2);
    // All are running before any has its event, and the store does not exist yet.
    let mut children: Vec<Child> = (0..50).map(|_| hook.start()).collect();
    for (n, child) in children.iter_mut().enumerate() {
        let command = if is_bad(n) {
            "git push -f"
        } else {
            "git status"
        };
        feed(child, &hook.event(&format!("s{}", n % 5), command));
    }
    for (n, child) in children.into_iter().enumerate() {
        let reason = denial(child.wait_with_output().unwrap());
        assert_eq!(reason.is_some(), is_bad(n), "hook {n}: {reason:?}");
        assert!(reason.is_none_or(|reason| reason.contains("force-push")));
    }
}

#[test]
fn every_fault_of_the_build_is_a_denial() {
    let mut hook = Hook::install(Harness::Claude);
    let pack = hook.home.dir.join("loop-pack");
    assert_eq!(hook.denial_of(&hook.event("one", "ls")), None);

    // Reading a FIFO hangs, while the binary is still the one that the entry was copied from.
    let config = pack.join("config.toml");
    let patient = hook.command.clone();
    let impatient = patient.replace(" --home", " --timeout 1 --home");
    fs::remove_file(&config).unwrap();
    loop_pack_tests::succeed(hook.home.command("mkfifo").arg(&config));
    hook.command = impatient.clone();
    hook.denies_ls("gave no answer in");
    let mut unheard = hook.start();
    drop(unheard.stdout.take());
    feed(&mut unheard, &hook.event("one", "ls"));
    let status = wait_for("a hook with no reader to end", || {
        unheard.try_wait().unwrap()
    });
    assert_eq!(status.code(), Some(2));
    hook.command = patient;
    fs::remove_file(config).unwrap();

    fs::write(pack.join("current/loop-guard.wasm"), "damaged").unwrap();
    hook.denies_ls("could not check");
    for script in ["exit 0", "echo '{}'", "kill -SEGV $$"] {
        break_binary(&hook.home, &format!("#!/bin/sh\n{script}\n"));
        hook.denies_ls("ended with no answer");
    }
    break_binary(&hook.home, "#!/bin/sh\nexec sleep 600\n");
    hook.command = impatient;
    hook.denies_ls("gave no answer in");
    fs::remove_file(pack.join("current")).unwrap();
    hook.denies_ls("cannot start");
    fs::remove_dir_all(&pack).unwrap();
    hook.denies_ls("is missing");
}

#[test]
fn an_event_that_cannot_be_read_is_denied_and_an_odd_one_is_judged() {
    let hook = Hook::install(Harness::Claude);
    let ls = hook.event("one", "ls");
    let oversized = hook.event("one", &"x".repeat(65 << 20));
    let unreadable = [
        ("", "not JSON"),
        (&ls[..ls.len() - 9], "not JSON"),
        ("[]", "hook_event_name"),
        (&ls.replace("session_id", "id"), "session_id"),
        (&ls.replace("\"ls\"", "[\"ls\"]"), "not text"),
        (&oversized, "64 MiB"),
    ];
    for (event, cause) in unreadable {
        let reason = hook.denial_of(event).expect("a denial");
        assert!(reason.contains(cause), "{reason}");
    }

    let cut = |command| {
        hook.event("one", command)
            .replace('@', r"\ud83d \\ud83d \ud83d\ude00")
    };
    assert_eq!(hook.denial_of(&cut("echo '@'")), None);
    let reason = hook.denial_of(&cut("echo '@'; git push -f"));
    assert!(reason.expect("a denial").contains("force-push"));
}

#[test]
fn every_tool_of_claude_codes_that_runs_a_command_is_judged() {
    let hook = Hook::install(Harness::Claude);
    for tool in ["PowerShell", "Monitor"] {
        let reason = hook.denial_of(&hook.event("one", "git push -f").replace("Bash", tool));
        assert!(reason.expect(tool).contains("force-push"));
    }
}

#[test]
fn a_guard_script_that_fails_is_shown_to_the_person_once() {
    let hook = Hook::install(Harness::Codex);
    hook.home
        .configure("[[loop-guard.scripts]]\ncommand = \"exit 9\"\nrequired = false");
    let [first, second] = [(); 2].map(|()| {
        let mut child = hook.start();
        feed(&mut child, &hook.event("one", "ls"));
        child.wait_with_output().unwrap().stdout
    });
    let first: Value = serde_json::from_slice(&first).expect("an answer");
    let notice = first["systemMessage"].as_str().expect("a notice");
    assert!(notice.contains("went ahead without it"), "{notice}");
    assert!(second.is_empty());
}

#[test]
fn a_verdict_does_not_need_the_store() {
    let hook = Hook::install(Harness::Codex);
    hook.home.write(
        "loop-pack/state.db",
        "not a database, but long enough to be read as one",
    );
    assert_eq!(hook.denial_of(&hook.event("one", "ls")), None);
    let reason = hook.denial_of(&hook.event("one", "git push -f"));
    assert!(reason.expect("a denial").contains("force-push"));
}

/// The pinned Claude Code has no `TaskOutput`, so these are the events of a version that does.
#[test]
fn asking_about_a_task_is_held_until_it_ends_in_a_root_or_a_subagent() {
    for agent_id in [None, Some("lane")] {
        let hook = Hook::install(Harness::Claude);
        let transcript = hook.home.user.join("transcript.jsonl");
        let batch = |name: &str, input: Value, response: &str| {
            let event = json!({
                "hook_event_name": "PostToolBatch", "session_id": "s", "agent_id": agent_id,
                "cwd": hook.home.work, "transcript_path": transcript,
                "tool_calls": [{"tool_name": name, "tool_input": input, "tool_response": response}],
            });
            let mut child = hook.start();
            feed(&mut child, &event.to_string());
            child
        };
        let started = "Command running in background with ID: b1. Output is being written";
        batch("Bash", json!({"command": "make"}), started)
            .wait()
            .unwrap();
        let mut asking = batch(
            "TaskOutput",
            json!({"task_id": "b1"}),
            "<status>running</status>",
        );
        crate::conformance::observe::await_hold(&hook.home);
        let ended =
            json!({"operation": "enqueue", "content": "<task-notification><task-id>b1</task-id>"});
        hook.home.write(&transcript, format!("{ended}\n"));
        asking.wait().unwrap();
        let log = super::stdout_of(&hook.home, &["log", "--kind", "hold"]);
        assert!(log.contains("ended by news"), "{log}");
    }
}
