//! A hook whose binary cannot run.

use loop_pack_tests::Allow;

use super::{Harness, at_turn, break_binary, stdout_of};

on_both!(a_broken_build_blocks_until_it_is_rolled_back);

fn a_broken_build_blocks_until_it_is_rolled_back(harness: Harness) {
    let model = harness.model(move |request| at_turn(request, &[harness.shell("touch ran")]));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    break_binary(&home, "not a program (");

    harness.run_once(&home, "go");
    let blocked = model.request(1).added();
    assert!(
        blocked.contains("loop-guard") && blocked.contains("loop-pack rollback"),
        "{blocked}"
    );
    assert!(!home.work.join("ran").exists());
    assert_eq!(model.count(), 2);

    stdout_of(&home, &["rollback"]);
    harness.run_once(&home, "go");
    assert!(home.work.join("ran").exists());
}
