//! The pinned pi and pi-subagents. npm is scripted, so that these tests need no network.

use loop_pack_tests::prepared;

use super::*;

/// `npm ci` links in what `./x test` fetched from the same lockfile, and `npm audit` runs `audit`.
fn script_npm(home: &mut TestHome, audit: &str) {
    let runtime = prepared("harnesses/pi/runtime");
    let runtime = runtime.display();
    let script = format!(
        r#"echo "$*" >> "$HOME/npm.log"
case $1 in
ci) cmp package-lock.json '{runtime}/package-lock.json' && ln -s '{runtime}/node_modules' . ;;
audit) {audit} ;;
esac"#
    );
    home.script_on_path("npm", &script);
}

#[test]
fn the_lockfile_pins_every_package_by_hash() {
    let lock: Value = serde_json::from_slice(
        &fs::read(prepared("harnesses/pi/runtime/package-lock.json")).unwrap(),
    )
    .unwrap();
    let packages = lock["packages"].as_object().unwrap();
    let unpinned = packages
        .iter()
        .filter(|(path, package)| !path.is_empty() && !package["integrity"].is_string());
    assert_eq!(unpinned.map(|(path, _)| path).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn builds_share_the_pinned_runtime_and_get_lanes_from_it() {
    let mut home = warm_home();
    script_npm(&mut home, "echo 'npm error no signing keys' >&2; exit 1");
    let said = exits(0, &mut home.loop_pack(&["install"]));
    assert_says(&said, &["could not check signatures", "no signing keys"]);
    succeed(
        home.loop_pack(&["install", "--from"])
            .arg(release(&home, "2.0.0")),
    );
    let npm_log = fs::read_to_string(home.user.join("npm.log")).unwrap();
    assert_eq!(
        npm_log.matches("ci --ignore-scripts").count(),
        1,
        "{npm_log}"
    );

    let replies = [
        call(
            "subagent",
            json!({"agent": "scout", "task": "look", "async": false}),
        ),
        say("seen"),
        say("done"),
    ];
    let model = Model::start(in_order(replies));
    home.use_model(&model);
    let mut pi = Pi::spawn(&mut stable(&home, &["run", "--", "--mode", "rpc"]));
    pi.turn("delegate");
    pi.quit();
    assert!(!model.request(0).offers("bg_wait"));
    let lane = model.request(1);
    assert!(lane.offers("watch_process") && !lane.offers("edit") && !lane.offers("watch_start"));

    // The user installs a pi-subagents of their own, which would clash with the pack's.
    let own = home.user.join("pi-subagents");
    home.write(
        own.join("package.json"),
        r#"{"name": "pi-subagents", "pi": {"extensions": ["index.js"]}}"#,
    );
    let tool =
        "{ name: 'subagent', description: '', parameters: { type: 'object' }, execute() {} }";
    home.write(
        own.join("index.js"),
        format!("export default (pi) => pi.registerTool({tool});"),
    );
    home.merge_json(
        "settings.json",
        json!({"packages": [{"source": "../pi-subagents"}]}),
    );
    assert_says(
        &exits(1, &mut stable(&home, &["doctor"])),
        &["subagent", "loop-pack install"],
    );
    succeed(&mut stable(&home, &["install"]));
    Pi::start(&home).quit();
    // Nor may going back to a build that has the pack's copy stop pi from starting.
    succeed(&mut stable(&home, &["rollback"]));
    Pi::start(&home).quit();
}

#[test]
fn an_npm_that_outlives_a_killed_install_cannot_spoil_the_next() {
    let mut home = warm_home();
    let second_started = TestHome::gate("second");
    let first_ended = TestHome::gate("ended");
    let audit = format!(
        r#"if mkdir "$HOME/first"; then
            kill -9 $PPID; {second_started}; mkdir -p "$PWD"; touch "$PWD/stale" "$HOME/ended.open"
        else
            touch "$HOME/second.open"; {first_ended}
        fi"#
    );
    script_npm(&mut home, &audit);
    let killed = home.loop_pack(&["install"]).output().unwrap();
    assert_eq!(killed.status.code(), None, "{killed:?}");

    succeed(&mut home.loop_pack(&["install"]));
    succeed(&mut stable(&home, &["prune"]));
    assert!(!tree(&home.dir).keys().any(|path| path.ends_with("stale")));
    assert_no_litter(&home);
}

#[test]
fn a_bad_signature_refuses_the_install() {
    let mut home = TestHome::empty();
    script_npm(
        &mut home,
        "echo 'npm warn config' >&2; echo 'Someone might have tampered with this package'; exit 1",
    );
    assert_says(
        &exits(2, &mut home.loop_pack(&["install"])),
        &["refused", "tampered"],
    );
    assert!(!pack(&home, "runtimes").exists());
}

#[test]
fn another_pi_is_recorded_and_draws_a_warning_if_it_is_untested() {
    let mut home = TestHome::installed();
    let script = format!(
        "[ \"$1\" = --version ] && echo 1.11.0 || exec '{}' \"$@\"",
        pi::executable().display()
    );
    let other = home.script_on_path("other", "echo 'other 2.0'");
    exits(2, home.loop_pack(&["install", "--pi"]).arg(other)).mentions(&["is not pi"]);
    let newer = home.script_on_path("newer-pi", &script);
    assert_says(
        &exits(0, home.loop_pack(&["install", "--pi"]).arg(newer)),
        &["warning: this is pi 1.11.0", "tested with 1.10.0"],
    );
    assert_eq!(builds(&home)[1]["pi"]["version"], "1.11.0");
}
