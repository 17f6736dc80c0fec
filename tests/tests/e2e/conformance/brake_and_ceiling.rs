//! The spin brake and the request ceiling.

use std::time::Duration;

use loop_pack_tests::model::Stall;
use loop_pack_tests::{Allow, Reply, holds_for, in_order, wait_until};

use super::Harness;
use super::observe::incident_classes;

on_every_harness!(
    a_repeated_poll_is_advised_and_then_delayed,
    a_stalled_request_is_cut_off_or_left_to_run_and_an_interrupt_is_never_re_prompted,
);

fn a_repeated_poll_is_advised_and_then_delayed(harness: Harness) {
    let model = harness.model(move |_| harness.shell("echo pending"));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    home.configure("[request-ceiling.brake]\nfirst_delay = \"3s\"\n");
    let mut chat = harness.start(&home);
    chat.prompt("poll");
    let advised = model.told("your last requests changed nothing");
    wait_until("the brake", || {
        incident_classes(&home) == ["loop-spin-brake"]
    });
    assert!(advised.index <= 10, "{}", advised.index);
    assert!(model.request(advised.index + 1).at - advised.at >= Duration::from_secs(3));
}

fn a_stalled_request_is_cut_off_or_left_to_run_and_an_interrupt_is_never_re_prompted(
    harness: Harness,
) {
    let stalls = [Stall::Silence, Stall::Reasoning(Duration::from_millis(100))];
    let model = harness.model(in_order(stalls.map(Reply::stall)));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    home.configure("[request-ceiling]\nno_progress = 2\ntotal = 5");
    let past_both_limits = Duration::from_secs(6);
    let mut chat = harness.start(&home);
    chat.prompt("loop: think");

    let (requests, incidents) = if harness.can("Cut off a stalled request") {
        let follow_up = model.request(1).transcript();
        assert_eq!(follow_up.matches("was cut off").count(), 1);
        model.wait_for("the cut", |r| r.index == 0 && r.disconnected);
        (2, vec!["loop-request-wall-clock-ceiling"])
    } else {
        model.request(0);
        holds_for(past_both_limits, "the request runs on", || {
            model.request(0).ended.is_none()
        });
        (1, vec![])
    };
    chat.interrupt();
    holds_for(past_both_limits, "the agent is left alone", || {
        model.count() == requests
    });
    assert_eq!(incident_classes(&home), incidents);
}
