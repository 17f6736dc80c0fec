//! `loop-pack run`.

use loop_pack_tests::Repo;

use super::*;

#[test]
fn run_lists_every_reason_not_to_start_and_plain_skips_them() {
    let model = Model::start(|_| say("hello"));
    let home = TestHome::for_pi(&model);
    let _repo = Repo::with_remote(&home);
    let project_files = [
        ".pi/settings.json",
        ".pi/agents/worker.md",
        ".agents/scout.md",
        ".agents/skills/a/SKILL.md",
    ];
    for file in project_files {
        home.write(home.work.join(file), "{}");
    }
    home.write(home.work.join("README"), "changed");
    fs::create_dir(home.work.join(".pi/extensions")).unwrap();

    let said = exits(1, &mut stable(&home, &["run", "--", "-p", "hi"]));
    assert_says(
        &said,
        &[
            "README",
            "does not ignore .pi/",
            ".pi/settings.json",
            ".pi/agents would",
            ".agents/scout.md",
            "--plain",
        ],
    );
    assert!(
        !said.contains("SKILL.md") && !said.contains(".pi/extensions"),
        "{said}"
    );
    assert_eq!(model.count(), 0);

    assert_eq!(
        succeed(&mut stable(&home, &["run", "--plain", "-p", "hi"])).trim(),
        "hello"
    );
    assert_says(
        &succeed(&mut stable(&home, &["run", "--", "--version"])),
        &["1.10.0"],
    );
    assert_says(&exits(2, &mut stable(&home, &["audit"])), &["no baseline"]);
}

#[test]
fn fast_asks_only_openai_for_its_priority_tier() {
    let model = Model::start(|_| say("hello"));
    let home = TestHome::for_pi(&model);
    // An empty one makes no repository, so there is nothing to check.
    fs::create_dir(home.user.join(".git")).unwrap();
    let mut models: Value =
        serde_json::from_slice(&fs::read(home.dir.join("models.json")).unwrap()).unwrap();
    models["providers"]["openai"] = models["providers"]["mock"].clone();
    home.merge_json("models.json", models);
    let tier = |flags: &[&str], route: &str| {
        succeed(stable(&home, flags).args(["--", "--model", route, "-p", "hi"]));
        model.requests().pop().unwrap().body["service_tier"].clone()
    };
    assert_eq!(tier(&["run", "--fast"], "openai/main"), "priority");
    assert_eq!(tier(&["run", "--fast"], "mock/main"), Value::Null);
    assert_eq!(tier(&["run"], "openai/main"), Value::Null);
    assert_eq!(model.count(), 3);
}

#[test]
fn an_unwired_home_is_not_started() {
    let home = TestHome::installed();
    fs::remove_file(home.dir.join("extensions/loop-pack.ts")).unwrap();
    assert_says(
        &exits(2, &mut stable(&home, &["run"])),
        &["loop-pack.ts", "loop-pack install"],
    );
}
