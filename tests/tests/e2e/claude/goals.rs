//! Claude Code's `/goal`.

use loop_pack_tests::any::Harness::Claude as CLAUDE;
use loop_pack_tests::any::verdict;
use loop_pack_tests::claude::print;
use loop_pack_tests::{Allow, Claude, Model, Reply, TestHome, say};

use crate::conformance::observe::{await_loop_end, await_waiter, incident_classes};
use crate::hooked::at_turn;

/// The judge is satisfied once the model has said "built".
fn judged(replies: Vec<Reply>) -> Model {
    CLAUDE.model(move |request| match CLAUDE.is_judge(request) {
        true => verdict(request.transcript().contains("It is built")),
        false if request.added().contains("phase=done") => say("It is built"),
        false => at_turn(request, &replies),
    })
}

fn own_requests(model: &Model) -> usize {
    let requests = model.requests();
    requests.iter().filter(|r| !CLAUDE.is_judge(r)).count()
}

#[test]
fn a_goal_beside_a_watcher_takes_three_requests_and_its_loop_ends_when_it_is_met() {
    let model = judged(vec![CLAUDE.watch(&TestHome::gate("build"))]);
    let home = CLAUDE
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let mut claude = Claude::start(&home);
    claude.prompt("/goal See the build through.");
    model.request(2);
    model.stays_at(3);

    home.open_gate("build");
    claude.settled();
    await_loop_end(&home);
    assert_eq!((own_requests(&model), model.count()), (3, 5));
}

#[test]
fn a_goal_in_a_one_shot_run_takes_three_requests_too() {
    let model = judged(vec![CLAUDE.watch("sleep 4")]);
    print(
        &CLAUDE
            .home(&model)
            .allowing(&[Allow::Shell, Allow::Watchers]),
        "/goal See the build through.",
    );
    assert_eq!((own_requests(&model), model.count()), (3, 5));
}

#[test]
fn a_person_is_heard_while_a_goal_is_parked_and_the_wake_still_comes() {
    let model = judged(vec![CLAUDE.watch(&TestHome::gate("build"))]);
    let home = CLAUDE
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let mut claude = Claude::start(&home);
    claude.prompt("/goal See the build through.");
    model.request(2);
    await_waiter(&home);
    claude.prompt("How is it going?");
    model.told("How is it going?");
    home.open_gate("build");
    model.told("phase=done");
}

#[test]
fn a_model_that_only_says_waiting_gets_three_re_prompts_and_the_turn_ends() {
    let model = judged(vec![]);
    let home = CLAUDE.home(&model).allowing(&[Allow::Shell]);
    let mut claude = Claude::start(&home);
    claude.turn("/goal See the build through.");
    assert_eq!(
        incident_classes(&home),
        ["loop-continuation-chain-exhausted"]
    );
    model.stays_at(model.count());
    assert_eq!(own_requests(&model), 4);

    claude.turn("/goal clear");
    claude.turn("hello");
    await_loop_end(&home);
    assert_eq!(own_requests(&model), 5);
}
