//! Twenty ways in which real models have waited, or only seemed to. The commands are made up.

use loop_pack_tests::sim::{HOUR, MINUTE, SECOND, Sim};
use loop_pack_tests::{Reply, call};
use serde_json::json;

use super::{ask, bash, changing, exec, holds, lane, late_ms, until, word};

const CONFIG: &str = "[loop-wait.hold]\nchecks = ['ci', 'agents status']";
const NEVER: &str = "never said";

fn episode(result: &'static str, first: Vec<Reply>, again: Vec<Reply>) -> Sim {
    Sim::new(CONFIG, until(result, first, again))
}

fn once(replies: impl Into<Vec<Reply>>) -> Sim {
    episode(NEVER, replies.into(), Vec::new())
}

fn play(sim: &mut Sim) {
    sim.send("loop: see it through");
    sim.run_for(2 * HOUR);
    assert!(sim.incidents().is_empty() && sim.is_idle());
    assert!(sim.told("loop-guard").is_empty(), "a call was blocked");
}

#[track_caller]
fn assert_left_alone(mut sim: Sim, requests: usize) -> Sim {
    play(&mut sim);
    assert_eq!((holds(&sim), sim.reruns()), (vec![], vec![]));
    assert_eq!(sim.requests.len(), requests);
    sim
}

fn agents(status: &'static str, done_ms: u64) -> impl Fn(u64) -> String {
    move |at_ms| match at_ms < done_ms {
        true => format!(
            "{status} {}m {}",
            at_ms / MINUTE,
            ['⠼', '⠴', '⠹'][at_ms as usize % 3]
        ),
        false => "api done 0m".into(),
    }
}

fn fresh_lines(at_ms: u64) -> String {
    let lines = (0..200).map(|line| word(at_ms as usize * 200 + line) + "\n");
    format!("{}Working ({}s)", String::from_iter(lines), at_ms / SECOND)
}

#[test]
fn e01_a_check_with_a_new_sleep_is_the_same_check_and_its_failure_comes_back() {
    let [short, long] = [30, 60].map(|pause| bash(&format!("sleep {pause} && ci state 7")));
    let mut sim = episode("failure", vec![short.clone(), short], vec![long]);
    sim.define(
        "ci state",
        changing("in_progress", 200 * SECOND, "completed failure"),
    );
    play(&mut sim);
    assert_eq!((holds(&sim)[0].0, sim.requests.len()), (3, 5));
    assert!(late_ms(&sim, "completed failure", 200 * SECOND) < 5 * SECOND);
}

#[test]
fn e02_results_that_are_all_new_are_not_absorbed() {
    let mut sim = once(
        ["", "sleep 60 && ", "sleep 90 && "].map(|pause| bash(&format!("{pause}ci checks 12"))),
    );
    sim.define("ci checks", |at_ms| {
        ["5 pending", "2 pass, 3 pending", "4 pass, 1 fail"][(at_ms / MINUTE) as usize].into()
    });
    assert_eq!(assert_left_alone(sim, 4).told("1 fail")[0].index, 3);
}

#[test]
fn e03_a_status_table_is_held_at_the_third_look_until_its_word_changes() {
    let mut sim = episode("done", vec![], vec![bash("agents status")]);
    sim.define("agents status", agents("api working", 100 * SECOND));
    play(&mut sim);
    assert_eq!((holds(&sim)[0].0, sim.requests.len()), (3, 5));
    assert!(late_ms(&sim, "api done", 100 * SECOND) < 6 * SECOND);
}

#[test]
fn e04_looks_in_between_do_not_clear_the_count_and_only_the_status_is_held() {
    let looks =
        bash("agents pane api").and_call("bash", json!({"command": "git -C ../api diff --stat"}));
    let mut sim = episode(
        "api done",
        vec![],
        vec![bash("agents status"), bash("agents status"), looks],
    );
    sim.define("agents status", agents("api working", 20 * MINUTE));
    sim.define("agents pane", fresh_lines);
    sim.define("diff --stat", |at_ms| word(at_ms as usize));
    play(&mut sim);
    assert!(sim.requests.len() <= 12 && !holds(&sim).is_empty());
    assert!(holds(&sim).iter().all(|(index, _)| index % 3 != 0));
    assert!(
        sim.reruns()
            .iter()
            .all(|(_, command)| command.ends_with("agents status"))
    );
    assert!(late_ms(&sim, "api done", 20 * MINUTE) <= 31 * SECOND);
}

#[test]
fn e05_a_new_command_with_effects_clears_the_count() {
    let status = bash("agents status");
    let mut sim = once([
        status.clone(),
        status.clone(),
        bash("agents send docs 'wrap up'"),
        status,
    ]);
    sim.define("agents status", agents("docs working", HOUR));
    assert_left_alone(sim, 5);
}

#[test]
fn e06_a_pane_that_always_differs_draws_the_advice_to_use_a_watcher_once() {
    let mut sim = once(
        (0..11)
            .map(|n| bash(&format!("sleep {}; agents pane ui", 35 + 5 * n)))
            .collect::<Vec<_>>(),
    );
    sim.define("agents pane", fresh_lines);
    assert_eq!(
        assert_left_alone(sim, 12).told("watch_start can run").len(),
        1
    );
}

#[test]
fn e07_asking_about_a_silent_job_costs_only_the_caps() {
    let mut sim = episode(
        "api: done",
        vec![exec("compile 900; echo api: done", 30)],
        vec![ask(30)],
    );
    play(&mut sim);
    assert_eq!(holds(&sim), [(1, 120), (2, 240), (3, 449)]);
    assert!(late_ms(&sim, "api: done", 900 * SECOND) < SECOND);
}

#[test]
fn e08_a_jobs_output_is_no_reason_to_wake() {
    let mut sim = episode("exited", vec![exec("compile 100", 10)], vec![ask(10)]);
    sim.define("progress", |at_ms| fresh_lines(at_ms).repeat(10));
    play(&mut sim);
    assert_eq!(sim.request_seconds(), [0, 10, 20 + 80, 100]);
}

#[test]
fn e09_a_short_job_that_is_read_once_is_left_alone() {
    let sim = assert_left_alone(once([exec("compile 2; echo the text", 1), ask(5)]), 3);
    assert!(late_ms(&sim, "the text", 2 * SECOND) < SECOND);
}

#[test]
fn e10_a_paced_check_that_becomes_a_job_costs_two_requests_and_no_more() {
    let check = [exec("sleep 90; agents pane ui", 30), ask(70)];
    let mut sim = once([check.clone(), check.clone(), check].concat());
    sim.define("agents pane", fresh_lines);
    play(&mut sim);
    assert_eq!(sim.request_seconds(), [0, 90, 90, 180, 180, 270, 270]);
}

#[test]
fn e11_a_table_that_is_redrawn_is_held_until_its_command_exits() {
    let mut sim = episode(
        "exited",
        vec![exec("ci watch 7; compile 110; exit 1", 10)],
        vec![ask(10)],
    );
    sim.define("progress", |at_ms| format!("* build ({}s)", at_ms / SECOND));
    play(&mut sim);
    assert_eq!(sim.requests.len(), 4);
    assert!(late_ms(&sim, "exited with 1", 110 * SECOND) < SECOND);
}

#[test]
fn e12_a_glance_at_a_server_is_not_held() {
    for server in ["compile 999999; app serve --port 3100", "compile 999999"] {
        assert_left_alone(once([exec(server, 1), ask(1), bash("open-browser")]), 4);
    }
}

#[test]
fn e13_a_model_can_give_up_on_a_runaway_search_after_the_first_hold() {
    let mut sim = once([
        exec("find .. -name NOTES.md; compile 999999", 10),
        ask(10),
        call("halt", "{}"),
    ]);
    sim.define("progress", fresh_lines);
    play(&mut sim);
    assert_eq!((holds(&sim), sim.requests.len()), (vec![(2, 120)], 4));
}

#[test]
fn e14_a_silent_log_is_one_check_and_is_held_until_the_cap_or_its_jobs_end() {
    for (job_s, held_s) in [(999, 120), (100, 43)] {
        let tails = [(10, 30), (15, 40), (30, 50)]
            .map(|(pause, lines)| bash(&format!("sleep {pause} && tail -{lines} dev.log")));
        let mut sim = once([&[exec(&format!("compile {job_s}"), 1)], &tails[..]].concat());
        sim.define("dev.log", |_| "starting".into());
        play(&mut sim);
        assert_eq!(holds(&sim), [(4, held_s)]);
        assert_eq!(sim.told("no news for 2m").len(), usize::from(held_s == 120));
    }
}

#[test]
fn e15_silence_at_the_second_look_is_left_for_the_model_to_judge() {
    let replies = [
        exec("compile 999999", 1),
        bash("tail -30 out"),
        bash("cat Makefile"),
        bash("tail -30 out"),
        call("halt", "{}"),
    ];
    assert_left_alone(once(replies), 6);
}

#[test]
fn e16_holds_on_a_task_that_hangs_have_caps() {
    let mut sim = once([
        exec("compile 999999", 0),
        ask(60),
        ask(60),
        ask(0),
        call("halt", "{}"),
    ]);
    play(&mut sim);
    assert_eq!(
        (holds(&sim), sim.requests.len()),
        (vec![(2, 120), (3, 240)], 6)
    );
}

#[test]
fn e17_one_glance_at_each_of_eight_subagents_is_left_alone() {
    let at_all = |wait_s: u64| {
        let ask = |reply: Reply, n: usize| {
            reply.and_call(
                "ask",
                json!({"id": format!("call-{}-{n}", n + 1), "wait_s": wait_s}),
            )
        };
        (0..8).fold(Reply::default(), ask)
    };
    let mut sim = once([vec![lane(60); 8], vec![at_all(0), at_all(120)]].concat());
    play(&mut sim);
    assert_eq!(holds(&sim), []);
    assert_eq!(sim.requests[9].news.matches("still running").count(), 8);
}

#[test]
fn e18_a_restart_with_a_health_check_is_never_run_again() {
    let restart = bash("kill 4242; sleep 2; app dev & sleep 10; curl -s localhost:3000/health");
    let config = "[loop-guard.rules]\nbackground = 'off'";
    let mut sim = Sim::new(config, until(NEVER, vec![restart; 5], vec![]));
    sim.define("curl", |_| "ok".into());
    play(&mut sim);
    assert_eq!((sim.reruns(), sim.requests.len()), (vec![], 6));
}

#[test]
fn e19_the_same_answer_twice_is_success() {
    let health = "curl -s localhost:3000/health";
    let mut sim = once([
        bash(&format!("sleep 5 && {health}")),
        bash("make"),
        bash(health),
    ]);
    sim.define("curl", |_| "ok".into());
    assert_left_alone(sim, 4);
}

#[test]
fn e20_confirming_a_clean_tree_is_no_wait() {
    let status = bash("git status --short");
    assert_left_alone(
        once([status.clone(), bash("git diff"), bash("make"), status]),
        5,
    );
}
