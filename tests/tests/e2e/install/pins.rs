//! Pins, pruning and the order of rollbacks.

use super::*;

#[test]
fn rollback_walks_back_through_what_was_current_or_takes_a_prefix() {
    let home = TestHome::installed();
    let first = current(&home);
    let bad = upgrade(&home, "2.0.0");
    succeed(&mut stable(&home, &["rollback"]));
    assert_eq!(current(&home), first);

    let third = upgrade(&home, "3.0.0");
    succeed(&mut stable(&home, &["rollback"]));
    assert_eq!(
        current(&home),
        first,
        "the build that was rolled back is not the way back"
    );
    assert_says(
        &exits(2, &mut stable(&home, &["rollback"])),
        &[&bad, &third],
    );
    assert_says(
        &exits(2, &mut stable(&home, &["rollback", "../builds"])),
        &["no build starts with", &first],
    );

    succeed(&mut stable(&home, &["rollback", &third[..8]]));
    assert_eq!(current(&home), third);
    home.write(
        pack(&home, &format!("builds/{bad}/loop-wait.wasm")),
        "damaged",
    );
    assert_says(
        &exits(2, &mut stable(&home, &["rollback", &bad])),
        &["loop-wait.wasm"],
    );
    assert_eq!(current(&home), third);
}

#[test]
fn a_pin_holds_the_current_build_and_prune_spares_what_is_needed() {
    let home = TestHome::installed();
    let pinned = current(&home);
    succeed(&mut stable(&home, &["pin"]));
    let said = exits(0, &mut install_from(&home, &release(&home, "2.0.0")));
    assert_eq!(current(&home), pinned);
    let in_use = said.lines().next().unwrap();
    assert_says(&said, &[&format!("loop-pack rollback {in_use}")]);

    assert_eq!(succeed(&mut stable(&home, &["prune"])), "");
    succeed(&mut stable(&home, &["rollback", in_use]));
    let agent = Waiting::start(&home);
    let [unneeded, previous, newest] =
        ["3.0.0", "4.0.0", "5.0.0"].map(|version| upgrade(&home, version));
    let needed_code = tree(&pack(&home, "cache"));
    home.write(
        pack(&home, &format!("cache/{}-0.cwasm", sha256_hex(b"gone"))),
        "",
    );

    assert_eq!(
        succeed(&mut stable(&home, &["prune", "--dry-run"])).trim(),
        unneeded
    );
    assert_eq!(builds(&home).len(), 5);
    assert_eq!(succeed(&mut stable(&home, &["prune"])).trim(), unneeded);
    let left: Vec<Value> = builds(&home)
        .iter()
        .map(|build| build["id"].clone())
        .collect();
    assert_eq!(left, [pinned.as_str(), in_use, &previous, &newest]);
    assert_eq!(tree(&pack(&home, "cache")), needed_code);
    agent.ends_with_one_wake(&home);

    succeed(&mut stable(&home, &["unpin", &pinned]));
    assert_says(&succeed(&mut stable(&home, &["prune"])), &[&pinned]);
}

#[test]
fn a_build_that_comes_back_does_not_hide_the_older_ones() {
    let home = TestHome::installed();
    let oldest = current(&home);
    let [second, third] = ["2.0.0", "3.0.0"].map(|version| upgrade(&home, version));
    succeed(&mut stable(&home, &["rollback", &second]));
    for expected in [third, oldest] {
        assert_eq!(succeed(&mut stable(&home, &["rollback"])).trim(), expected);
    }
}
