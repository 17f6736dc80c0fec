//! `./x demo`.

use std::process::Command;

use loop_pack_tests::{assert_says, succeed};

#[test]
fn the_tour_shows_each_component_at_work() {
    let shown = succeed(&mut Command::new(env!("CARGO_BIN_EXE_demo")));
    let steps = [
        "$ loop-pack loop --access project",
        "`make test` fails now",
        "The loop is running.",
        "Add, and do not subtract",
        ".profile; `--writable ",
        "| WATCH w1",
        "Requests during the build: 0",
        "| loop-guard (force-push)",
        "nudged with:\n   | ",
        "re-prompted with:\n   | ",
        "polling",
    ];
    assert_says(&shown, &steps);
}
