//! What `report` says that holds would absorb, against what the real ones absorb in the simulation.

use loop_pack_tests::sim::{Asked, HOUR, MINUTE, SECOND, Sim};
use loop_pack_tests::transcripts::{Format, Transcript};
use loop_pack_tests::{Reply, TestHome, call, say};
use serde_json::{Value, json};

use super::{report, write};

const RESULT: &str = "finished";
const ENDS_MS: u64 = 20 * MINUTE;

/// A name, the calls that the model makes first, and those that it repeats until it has the result.
type Episode = (&'static str, Vec<Reply>, Vec<Reply>);

fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

fn job(command: &str, wait_s: u64) -> Reply {
    call("exec", json!({"command": command, "wait_s": wait_s}))
}

fn ask(wait_s: u64) -> Reply {
    call("ask", json!({"wait_s": wait_s}))
}

fn config(has_holds: bool) -> String {
    format!(
        "[loop-wait.hold]\nenabled = {has_holds}\nchecks = ['agents status']\n\
         [request-ceiling.brake]\nenabled = false\n[loop-guard.rules]\nroot-poll = 'off'"
    )
}

fn play((name, first, again): &Episode, has_holds: bool) -> Sim {
    let mut replies = first
        .clone()
        .into_iter()
        .chain(again.clone().into_iter().cycle());
    let mut sim = Sim::new(&config(has_holds), move |asked: &Asked| {
        let reply = replies.next().filter(|_| !asked.news.contains(RESULT));
        reply.unwrap_or(say("That is all."))
    });
    for program in ["gh run view", "agents status", "./ci-state", "tail -"] {
        sim.define(program, |at_ms| {
            if at_ms < ENDS_MS { "under way" } else { RESULT }.into()
        });
    }
    sim.define("gh pr checks", |at_ms| match at_ms < ENDS_MS {
        true => format!(
            "now at stage {}",
            "x".repeat((at_ms / SECOND / 30) as usize)
        ),
        false => RESULT.into(),
    });
    if name.contains("prints") {
        sim.define("progress", |at_ms| format!("test {at_ms} passed"));
    }
    sim.send("see it through");
    sim.run_for(HOUR);
    assert!(sim.is_idle() && sim.incidents().is_empty(), "{name}");
    sim
}

/// Writes the run as Codex would have, with a provider that has no cache.
fn record(sim: &Sim, transcript: &mut Transcript) {
    transcript.cached_tokens = Some(0);
    transcript.person("see it through");
    let mut job = String::new();
    for (finished, pair) in sim.calls.iter().zip(sim.requests.windows(2)) {
        let given: Value = serde_json::from_str(&finished.call.arguments).expect("JSON");
        let patience_ms = given["wait_s"].as_u64().map(|seconds| seconds * SECOND);
        let text = finished.outcome.text.as_str();
        let printed = match text.strip_prefix("running as ") {
            Some(id) => {
                job = id.into();
                Some("")
            }
            None => text.strip_prefix("still running\n"),
        };
        transcript.running = printed.map(|_| job.clone());
        let (tool, arguments) = match finished.call.name.as_str() {
            "ask" => (
                "write_stdin",
                json!({"session_id": job, "yield_time_ms": patience_ms}),
            ),
            "write" => ("apply_patch", given),
            _ => (
                "exec_command",
                json!({"cmd": given["command"], "yield_time_ms": patience_ms}),
            ),
        };
        let seconds = (pair[1].at_ms / SECOND - pair[0].at_ms / SECOND).cast_signed();
        transcript.call(seconds, tool, &arguments, Ok(printed.unwrap_or(text)));
    }
    transcript.say("That is all.");
}

/// The requests that holds saved, and the number that `report` gives for the run without them.
fn absorbed_and_reported(episode: &Episode) -> (u64, u64) {
    let [bare, held] = [false, true].map(|has_holds| play(episode, has_holds));
    let home = TestHome::empty();
    home.configure(&config(true));
    write(&home, "bare", Format::Codex, |transcript| {
        record(&bare, transcript)
    });
    let report = report(&home);
    assert_eq!(report["requests"], bare.requests.len(), "{}", episode.0);
    let absorbed = bare.requests.len().saturating_sub(held.requests.len());
    (
        absorbed as u64,
        report["absorbable"]["requests"].as_u64().expect("a count"),
    )
}

#[test]
fn the_report_finds_the_polls_that_holds_absorb() {
    const BUILD: &str = "compile 1200; echo finished";
    let tails = [
        "sleep 10 && tail -30 dev.log",
        "date; sleep 20; tail -n 50 dev.log",
    ];
    let episodes: [Episode; 9] = [
        ("a check", vec![], vec![bash("sleep 30; gh run view 7")]),
        ("one check in two spellings", vec![], tails.map(bash).into()),
        (
            "a check of the user's",
            vec![],
            vec![bash("sleep 15; agents status")],
        ),
        (
            "a pause of its own",
            vec![],
            vec![bash("sleep 20"), bash("gh run view 7")],
        ),
        (
            "a command that is only paced",
            vec![],
            vec![bash("sleep 10; ./ci-state")],
        ),
        ("a silent job", vec![job(BUILD, 10)], vec![ask(30)]),
        (
            "a job that is awaited at once",
            vec![job(BUILD, 30)],
            vec![ask(30)],
        ),
        ("a job that prints", vec![job(BUILD, 10)], vec![ask(30)]),
        (
            "glances at a job",
            vec![job("compile 100; echo finished", 1)],
            vec![ask(1)],
        ),
    ];
    let figures = episodes.map(|episode| (episode.0, absorbed_and_reported(&episode)));
    // A hold shifts the times of later polls, so the last may fall on either side of the result.
    let agree = |(absorbed, reported): (u64, u64)| {
        absorbed > 20 && absorbed.abs_diff(reported) <= 1 + absorbed / 20
    };
    assert!(figures.iter().all(|(_, pair)| agree(*pair)), "{figures:#?}");
}

#[test]
fn and_none_where_they_absorb_none() {
    let edit = call("write", json!({"path": "notes.txt", "content": "again"}));
    let server = [
        job("compile 99999; app serve", 10),
        ask(10),
        ask(10),
        ask(10),
        ask(10),
    ];
    let episodes: [Episode; 5] = [
        (
            "results that are all new",
            vec![],
            vec![bash("sleep 60; gh pr checks 12")],
        ),
        (
            "edits in between",
            vec![],
            vec![edit, bash("sleep 60; gh run view 7")],
        ),
        (
            "a command with effects",
            vec![],
            vec![bash("sleep 60; touch x; gh run view 7")],
        ),
        (
            "a repository that nothing changes",
            vec![bash("git status"); 6],
            vec![],
        ),
        ("a server", server.into(), vec![]),
    ];
    for episode in episodes {
        assert_eq!(absorbed_and_reported(&episode), (0, 0), "{}", episode.0);
    }
}
