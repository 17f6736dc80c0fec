//! Installing from the packed npm files, through real npm and real pi.

use loop_pack_tests::registry::Registry;

use super::*;

#[track_caller]
fn assert_guards_and_waits(home: &TestHome) {
    let model = Model::start(in_order([call(
        "bash",
        json!({"command": "git push --force"}),
    )]));
    home.use_model(&model);
    pi::print(home, "push");
    assert_eq!(
        model
            .request(1)
            .added()
            .matches("loop-guard (force-push)")
            .count(),
        1
    );
    assert_eq!(
        model.request(0).transcript().matches("Never poll").count(),
        1
    );
    Waiting::start(home).ends_with_one_wake(home);
}

#[test]
fn npx_installs_upgrades_rolls_back_and_uninstalls_with_no_rust() {
    let registry = Registry::start();
    let mut home = TestHome::empty();
    home.write("notes.md", "mine");
    let before = tree(&home.dir);
    home.warm_cache();
    registry.serve(&mut home);
    let npx_install = |package| {
        let said = exits(
            0,
            home.command("npx")
                .args([package, "install", "--pi"])
                .arg(pi::executable()),
        );
        fs::remove_dir_all(home.user.join(".npm")).unwrap();
        said
    };
    npx_install("loop-pack").mentions(&[
        "Changed there: loop-pack/, extensions/loop-pack.ts",
        "Try first",
    ]);
    let first = current(&home);
    assert_guards_and_waits(&home);

    registry.release("9.0.0");
    npx_install("loop-pack@latest");
    assert_ne!(current(&home), first);
    assert_whole(&home);
    succeed(&mut stable(&home, &["rollback"]));
    assert_eq!(current(&home), first);

    succeed(&mut stable(&home, &["uninstall", "--purge"]));
    let mut after = tree(&home.dir);
    let pis_own = [
        "auth.json",
        "models.json",
        "models-store.json",
        "settings.json",
        "sessions",
    ]
    .map(|name| home.dir.join(name));
    after.retain(|path, _| !pis_own.iter().any(|own| path.starts_with(own)));
    assert_eq!(after, before);
}

#[test]
fn pi_install_goes_through_the_same_builds_and_respects_a_rollback() {
    let registry = Registry::start();
    let mut home = warm_home();
    registry.serve(&mut home);
    let pi_says = |args: &[&str]| {
        succeed(
            home.command(pi::executable())
                .args(args)
                .env_remove("PI_OFFLINE"),
        )
    };
    pi_says(&["install", "npm:loop-pack"]);
    // The first start installs, and the second finds both the package and the home's own loader.
    assert_guards_and_waits(&home);
    assert_guards_and_waits(&home);
    let first = current(&home);

    registry.release("9.0.0");
    pi_says(&["update", "--extensions"]);
    Pi::start(&home).quit();
    assert_ne!(current(&home), first);
    succeed(&mut stable(&home, &["rollback"]));
    Pi::start(&home).quit();
    assert_eq!(current(&home), first);
    exits(0, &mut stable(&home, &["uninstall"])).mentions(&["pi remove npm:loop-pack"]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_released_binary_needs_no_library_and_little_address_space() {
    let home = warm_home();
    let binary = loop_pack_tests::prepared("target/portable/loop-pack");
    let libraries = home.command("ldd").arg(&binary).output().unwrap();
    assert!(
        !String::from_utf8_lossy(&libraries.stdout).contains(".so"),
        "{libraries:?}"
    );
    succeed(
        home.command(binary)
            .args(["install", "--harness", "none", "--home"])
            .arg(&home.dir),
    );
    let limited = r#"ulimit -v 1000000; exec "$0" check 'git push --force'"#;
    exits(
        1,
        home.command("sh")
            .args(["-c", limited])
            .arg(pack(&home, "bin/loop-pack")),
    )
    .mentions(&["force-push"]);
}
