//! A backlog's policy. The test plays the runner, and git's answers are make-believe.

use std::cell::RefCell;
use std::rc::Rc;

use host_shim::observer::Event;
use loop_pack_tests::sim::{HOUR, MINUTE, SECOND, Sim};
use loop_pack_tests::{Reply, assert_says, say};
use serde_json::{Value, json};

use super::{bash, control, watch};

struct Backlog {
    sim: Sim,
    /// Each task that has been started in git.
    tasks: Rc<RefCell<Vec<&'static str>>>,
    begun: u64,
}

impl Backlog {
    /// The model is given the title of its step, and how many requests it has made for that.
    fn start(plan: &str, terms: Value, script: impl Fn(&str, usize) -> Reply + 'static) -> Self {
        let mut step = (String::new(), 0);
        let mut sim = Sim::new("", move |asked| {
            if let Some((_, title)) = asked.news.split_once("Take this step now: ") {
                step = (title.lines().next().unwrap().into(), 0);
            }
            step.1 += 1;
            script(&step.0, step.1 - 1)
        });
        let tasks = Rc::<RefCell<Vec<&str>>>::default();
        for task in ["land", "park", "take_up", "prepare"] {
            let tasks = tasks.clone();
            sim.define(task, move |_| {
                tasks.borrow_mut().push(task);
                let commit = tasks
                    .borrow()
                    .iter()
                    .filter(|it| **it == "land")
                    .count()
                    .to_string();
                json!({"done": {"position": {"branch": "main", "commit": commit}, "left_out": []}})
                    .to_string()
            });
        }
        let file = sim.home.work.join("PLAN.md");
        sim.home.write(&file, plan);
        let mut all = json!({"plan": file, "each": {}});
        all.as_object_mut()
            .unwrap()
            .extend(terms.as_object().unwrap().clone());
        control(
            &mut sim,
            json!({"control": "start", "goal": "go", "terms": all, "limits": {}}),
        );
        Self {
            sim,
            tasks,
            begun: 0,
        }
    }

    /// One round of the runner's. Returns the loop.
    fn tick(&mut self, span_ms: u64) -> Value {
        let mut view = control(&mut self.sim, json!({"control": "view"}));
        if view["is_between_steps"] == true {
            self.sim.restart();
            view = control(&mut self.sim, json!({"control": "advance"}));
        }
        if let Some(prompt) = view["next_step"]
            .as_str()
            .filter(|_| view["steps"] != self.begun)
        {
            self.begun = view["steps"].as_u64().unwrap();
            self.sim.observe(Event::Compacted);
            self.sim.tell(prompt.into());
        }
        self.sim.run_for(span_ms);
        view
    }

    fn run(&mut self) -> Value {
        (0..2_000)
            .map(|_| self.tick(MINUTE))
            .find(|view| view["outcome"] != "running")
            .expect("an end")
    }

    fn count(&self, task: &str) -> usize {
        self.tasks.borrow().iter().filter(|it| **it == task).count()
    }
}

fn outcomes(view: &Value) -> String {
    let steps = view["backlog"].as_array().unwrap().iter();
    steps
        .map(|it| {
            format!(
                "{}:{}",
                it["title"].as_str().unwrap(),
                it["outcome"].as_str().unwrap()
            )
        })
        .collect::<Vec<_>>()
        .join(" ")
}

fn by_title(title: &str, turn: usize) -> Reply {
    match (title, turn) {
        ("asks", _) => say("PAUSED: which key?"),
        ("talks", _) => say("Shall I?"),
        ("waits", 0) => watch("sleep 90000"),
        ("waits", _) => say("waiting"),
        (_, 0) => bash("compile 5"),
        _ => say(format!(
            "DONE: {title} is finished, and this is a fairly long account of how that came about"
        )),
    }
}

#[test]
fn a_step_that_pauses_stalls_or_takes_too_long_is_parked_and_three_in_a_row_end_the_night() {
    let plan = "- [x] old\n- [ ] asks\n- [ ] one\n  - [ ] a part\n- [ ] talks\n- [ ] waits\n- [ ] fails\n  check: `exit 1`\n- [ ] two";
    let mut backlog = Backlog::start(plan, json!({}), by_title);
    let view = backlog.run();
    assert_eq!(
        outcomes(&view),
        "asks:parked one:landed talks:parked waits:parked fails:parked two:open"
    );
    assert_says(
        &view["backlog"].to_string(),
        &[
            "which key?",
            "re-prompts in a row",
            "not done in 1h",
            "`exit 1` exited",
        ],
    );
    assert_eq!(
        (&view["outcome"], backlog.sim.is_waiting()),
        (&json!("paused"), false)
    );
    assert!((HOUR..2 * HOUR).contains(&backlog.sim.elapsed_ms()));
    assert_says(
        &backlog.sim.told("Your step: one")[0].news,
        &["- [ ] a part", "asks (parked): which key?"],
    );

    // The person drops two steps, and adds one whose check is not taken.
    let file = backlog.sim.home.work.join("PLAN.md");
    backlog.sim.home.write(file, "- [x] old\n- [ ] asks\n- [x] one\n- [x] talks\n- [ ] fails\n- [ ] two\n- [ ] new\n  check: exit 1");
    control(
        &mut backlog.sim,
        json!({"control": "say", "text": "The key is 7."}),
    );
    assert_eq!(
        outcomes(&backlog.run()),
        "asks:parked one:landed fails:parked two:landed new:landed"
    );
    assert_eq!(
        (
            backlog.count("take_up"),
            backlog.sim.told("The key is 7.").len()
        ),
        (2, 4)
    );
}

#[test]
fn a_step_is_escalated_once_and_the_next_is_not() {
    let mut backlog = Backlog::start(
        "- [ ] asks\n- [ ] one",
        json!({"each": {"escalates": true}}),
        by_title,
    );
    let mut escalated = Vec::new();
    loop {
        let view = backlog.tick(MINUTE);
        escalated.extend(
            view["next_step"]
                .as_str()
                .map(|_| view["is_escalated"] == true),
        );
        if view["outcome"] != "running" {
            break;
        }
    }
    assert_eq!(
        (escalated, backlog.count("park")),
        (vec![false, true, false], 1)
    );
}

#[test]
fn a_check_that_failed_at_the_start_binds_no_step_and_must_pass_in_the_end() {
    let mut backlog = Backlog::start("- [ ] one\n- [ ] two", json!({"check": "exit 1"}), by_title);
    let view = backlog.run();
    assert_eq!(
        outcomes(&view),
        "one:landed two:landed Make the loop's check pass:parked"
    );
    assert_eq!(view["outcome"], "paused");

    control(
        &mut backlog.sim,
        json!({"control": "amend", "check": "true", "limits": {}}),
    );
    control(&mut backlog.sim, json!({"control": "resume"}));
    assert_eq!(backlog.run()["outcome"], "done");
}

#[test]
fn a_kill_at_any_moment_loses_no_step_and_repeats_none() {
    for has_keeper in [true, false] {
        for moment in 0..30 {
            let mut backlog = Backlog::start(
                "- [ ] one\n- [ ] asks\n- [ ] two",
                json!({"check": "compile 2"}),
                by_title,
            );
            let states: Vec<Value> = (0..=moment).map(|_| backlog.tick(SECOND)).collect();
            if control(&mut backlog.sim, json!({"control": "view"}))["outcome"] != "running" {
                assert!(moment > 20, "{:?}", states.last());
                continue;
            }
            if has_keeper {
                control(
                    &mut backlog.sim,
                    json!({"control": "stall", "why": "its runner was killed"}),
                );
            }
            backlog.sim.crash();
            backlog.sim.run_for(MINUTE);
            backlog.sim.restart();
            control(&mut backlog.sim, json!({"control": "resume"}));
            backlog.begun = 0;
            let case = format!("at {moment} s, with a keeper: {has_keeper}");
            assert_eq!(
                outcomes(&backlog.run()),
                "one:landed asks:parked two:landed",
                "{case}"
            );
            assert_eq!(
                (backlog.count("land"), backlog.count("park")),
                (2, 1),
                "{case}"
            );
        }
    }
}

#[test]
fn over_fifty_steps_what_a_step_is_told_stops_growing() {
    let plan: String = (10..60)
        .map(|number| format!("- [ ] step {number}\n"))
        .collect();
    let mut backlog = Backlog::start(&plan, json!({}), by_title);
    assert_eq!(backlog.run()["why"], "done: 50 landed");
    let sizes: Vec<usize> = backlog
        .sim
        .told("Your step")
        .iter()
        .map(|asked| asked.news.len())
        .collect();
    assert_eq!((sizes.len(), sizes[49]), (50, sizes[5]));
    assert!(sizes[49] - sizes[0] < 600, "{sizes:?}");
}

#[test]
fn a_commit_that_a_hook_rewrites_must_pass_the_check_again() {
    let mut backlog = Backlog::start("- [ ] one\n  check: cat proof", json!({}), by_title);
    let proof = backlog.sim.home.work.join("proof");
    backlog.sim.home.write(&proof, "");
    backlog.sim.define("land", move |_| {
        std::fs::remove_file(&proof).unwrap();
        json!("rewritten").to_string()
    });
    assert_eq!(outcomes(&backlog.run()), "one:parked");
    assert_eq!(
        backlog
            .sim
            .told("Files changed after the check had passed")
            .len(),
        1
    );
}

#[test]
fn a_hook_that_rewrites_every_commit_does_not_hold_up_the_night() {
    let mut backlog = Backlog::start("- [ ] one\n  check: true", json!({}), by_title);
    backlog
        .sim
        .define("land", |_| json!("rewritten").to_string());
    assert_eq!(outcomes(&backlog.run()), "one:parked");
    assert_eq!(backlog.sim.told("A hook changes each commit").len(), 3);
}

#[test]
fn an_open_box_in_place_of_the_step_s_own_is_a_new_step_and_a_ticked_one_is_not() {
    for (plan, expected) in [
        ("- [ ] migrate", "one:landed migrate:landed"),
        ("- [x] migrate", "migrate:landed"),
    ] {
        let mut backlog = Backlog::start("- [ ] one", json!({}), by_title);
        while backlog.begun == 0 {
            backlog.tick(SECOND);
        }
        let file = backlog.sim.home.work.join("PLAN.md");
        backlog.sim.home.write(file, plan);
        assert_eq!(outcomes(&backlog.run()), expected);
    }
}

#[test]
fn a_new_check_that_never_passed_binds_only_the_step_under_way() {
    let mut backlog = Backlog::start("- [ ] one\n- [ ] two", json!({"check": "true"}), by_title);
    while backlog.begun == 0 {
        backlog.tick(SECOND);
    }
    let amend = json!({"control": "amend", "check": "exit 1", "limits": {}});
    control(&mut backlog.sim, amend);
    assert_eq!(outcomes(&backlog.run()), "one:parked two:landed");
}
