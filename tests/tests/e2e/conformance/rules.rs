//! A user's own rules.

use loop_pack_tests::Allow;

use super::Harness;
use crate::hooked::{at_turn, stdout_of};

on_each_kind_of_harness!(a_users_rule_blocks_until_it_is_rolled_back,);

fn a_users_rule_blocks_until_it_is_rolled_back(harness: Harness) {
    let command = "bash -c 'touch forbidden'";
    let model = harness.model(move |request| at_turn(request, &[harness.shell(command)]));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    home.add_fixture_rule();

    harness.run_once(&home, "go");
    let blocked = model.request(1).added();
    assert!(blocked.contains("loop-guard (fixture-rule)"), "{blocked}");
    assert!(!home.work.join("forbidden").exists());

    stdout_of(&home, &["rollback"]);
    harness.run_once(&home, "go");
    assert!(home.work.join("forbidden").exists());
}
