//! What starts a loop, and what refuses one.

use loop_pack_tests::sim::{HOUR, SECOND, Sim, playing};
use loop_pack_tests::{Repo, say};
use sys::sha256_hex;

use super::{NUDGE, bash, write_now};

const LAUNCH: &str = "You are the root. Finish with `codex/closeout-shed-loop3.md`.";
const CHARTER: &str = "codex/charter-shed-loop3.md";

fn in_a_repository(config: &str) -> Sim {
    let sim = Sim::new(config, playing([bash("compile 60"), say("hm")]));
    Repo::with_remote(&sim.home);
    sim
}

#[track_caller]
fn assert_refused(sim: &mut Sim, prompt: &str, cause: &str) {
    let refusal = sim.try_send(prompt).expect_err("a refusal");
    assert!(refusal.contains(cause), "{refusal}");
    assert_eq!(sim.incidents().pop().unwrap().kind, "loop-arm-refused");
    sim.run_for(HOUR);
    assert!(sim.requests.is_empty() && !sim.status().contains("loop "));
}

#[test]
fn a_loop_does_not_start_on_default_settings_in_place_of_mistyped_ones() {
    let mut sim = in_a_repository("");
    sim.home
        .configure("[loop-continuation.budget]\ntokens = '50M'");
    assert_refused(&mut sim, "loop: go", "budget.tokens");
}

#[test]
fn the_model_is_told_what_the_closeout_must_hold() {
    let config = "[loop-continuation.closeout]\npath = 'END.md'\nheadings = ['## Landed']";
    let mut sim = in_a_repository(config);
    sim.send("loop: go");
    sim.run_for(SECOND);
    assert_eq!(
        sim.told("END.md. It must have the lines `## Landed`").len(),
        1
    );
}

#[test]
fn configured_checks_refuse_a_loop_until_they_hold() {
    let mut sim = in_a_repository("");
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .to_uppercase();
    let work = sim.home.work.display().to_string();
    let digest = sha256_hex(b"first\n");
    let configure = |sim: &Sim, host: &str, repository: &str, digest: &str| {
        let table = format!(
            "host = '{host}'\nrepository = '{repository}'\npins = {{ README = '{digest}' }}"
        );
        sim.home
            .configure(&format!("[loop-continuation.launch]\n{table}"));
    };
    configure(&sim, "elsewhere", &work, &digest);
    assert_refused(&mut sim, "/loop go", "the host `elsewhere`");
    configure(&sim, &host, "/srv/other", &digest);
    assert_refused(&mut sim, "loop: go", "repository /srv/other");
    configure(&sim, &host, &work, "0");
    assert_refused(
        &mut sim,
        "Loop: go",
        &format!("README has SHA-256 {digest}"),
    );
    configure(&sim, &host, &work, &digest);
    sim.send("/loop go");
    assert!(sim.status().contains("loop working"));
}

#[test]
fn a_loop_pi_launch_is_checked_against_its_charter() {
    let mut sim = in_a_repository("");
    assert_refused(&mut sim, LAUNCH, "cannot read");
    assert_refused(
        &mut sim,
        &format!("{LAUNCH} codex/closeout-b-loop4.md"),
        "2 different closeout",
    );
    write_now(&sim, CHARTER, "Host: elsewhere\r\n## Work\r\n");
    assert_refused(&mut sim, LAUNCH, "the host `elsewhere`");

    let standing = format!(
        "{}/README sha256={}",
        sim.home.work.display(),
        sha256_hex(b"first\n")
    );
    write_now(&sim, CHARTER, &format!("\u{feff}standing: {standing}\r\n"));
    assert_refused(&mut sim, LAUNCH, "`Standing:` line must agree");
    let launch = format!("{LAUNCH}\r\nStanding: {standing}\r\n");
    write_now(&sim, "README", "edited");
    assert_refused(&mut sim, &launch, "README has SHA-256");
    write_now(&sim, "README", "first\n");
    write_now(
        &sim,
        "codex/state-shed-loop3.jsonl",
        "{\"charter_sha256\":\"abc\"}\n",
    );
    assert_refused(&mut sim, &launch, "not the pinned abc");
    write_now(&sim, "codex/state-shed-loop3.jsonl", "");
    sim.send(&launch);
    assert!(sim.status().contains("loop working"));
}

#[test]
fn a_loop_pi_launch_file_starts_a_loop_that_its_closeout_ends() {
    let mut sim = in_a_repository("");
    write_now(&sim, CHARTER, "standing: none\n");
    write_now(&sim, "codex/launch-shed-loop3.txt", LAUNCH);
    sim.send("codex/launch-shed-loop3.txt");
    let close = |sim: &mut Sim, digest: &str| {
        let sections = "## Landed\n## Parked\n## For ratification\n## Notes\n";
        let text = format!("# Closeout: shed loop3 · Charter: {digest}\n{sections}");
        write_now(sim, "codex/closeout-shed-loop3.md", &text);
        sim.run_for(90 * SECOND);
    };
    close(&mut sim, &"0".repeat(64));
    assert!(
        sim.told(NUDGE)[0]
            .news
            .contains("its first line must match")
    );
    sim.send("fix the closeout");
    close(&mut sim, &sha256_hex(b"standing: none\n"));
    assert_eq!(
        sim.notices.last().unwrap(),
        "Loop done: the closeout file is written"
    );
}

#[test]
fn a_pattern_starts_a_loop_and_can_name_its_closeout() {
    let config = r"[loop-continuation.launch]
        pattern = '^Night shift.* into (?<closeout>\S+)'";
    let mut sim = Sim::new(config, playing([say("hm")]));
    sim.send("You are the root cause of this bug");
    sim.send(&"a long pasted log, into nothing\n".repeat(100_000));
    assert!(!sim.status().contains("loop "));
    sim.send("Night shift: report into out/report.md");
    assert!(sim.send("/loop").ends_with("/work/out/report.md"));
    assert!(sim.incidents().is_empty());
}

#[test]
fn a_bad_setting_is_named_to_the_person() {
    for (config, complaint) in [
        (
            "[loop-continuation.launch]\npattern = '('",
            "`launch.pattern`: not a regular expression",
        ),
        ("[loop-continuation.budget]\ntime = 'soon'", "`budget.time`"),
        ("[loop-continuation]\nnugdes = 1", "unknown key `nugdes`"),
        (
            "[request-ceiling]\nno_progress = 0",
            "`no_progress`: must be more than zero",
        ),
    ] {
        let mut sim = Sim::new(config, playing([say("hi")]));
        sim.send("hello");
        sim.run_for(SECOND);
        assert!(sim.notices.concat().contains(complaint), "{complaint}");
    }
}
