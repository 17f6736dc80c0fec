//! Git's configuration stops the pushes of a lane that the guard cannot see.

use loop_pack_tests::{Repo, prepared};

use super::*;

const SCRIPT: &str = "git config user.kept; git config user.email; git fetch --all --quiet && echo fetched
git push origin main; git push elsewhere main; git push same main
git init --quiet --bare ../scratch.git && git push --quiet ../scratch.git main && echo pushed locally";

/// Has a real lane run the script with each of its shell tools, and returns what they printed.
fn run_in_lane(home: &TestHome, in_background: bool) -> [String; 2] {
    let model = Model::start(move |request| {
        let script = json!({"command": "sh push.sh"});
        match (request.offers("watch_start"), request.turn()) {
            (true, 0) => call(
                "subagent",
                json!({"agent": "worker", "task": "go", "async": in_background}),
            ),
            (false, 0) => call("bash", script),
            (false, 1) => call("watch_process", script),
            _ => say("done"),
        }
    });
    home.use_model(&model);
    let mut pi = Pi::start(home);
    pi.prompt("delegate");
    let lane_request = |turn| {
        model.wait_for("the lane", |request| {
            !request.offers("watch_start") && request.turn() == turn
        })
    };
    let requests = [1, 2].map(lane_request);
    assert!(
        !requests[1].body.to_string().contains("GIT_CONFIG_KEY"),
        "the model pays for the fence"
    );
    requests.map(|request| request.added())
}

#[test]
fn a_script_in_a_lane_cannot_push_and_the_users_git_configuration_survives() {
    let mut home = TestHome::installed();
    succeed(
        install(&home)
            .arg("--subagents")
            .arg(prepared("harnesses/pi/runtime/node_modules/pi-subagents")),
    );
    for (name, value) in [
        ("COUNT", "1"),
        ("KEY_0", "user.kept"),
        ("VALUE_0", "the user's own"),
    ] {
        home.env.insert(format!("GIT_CONFIG_{name}"), value.into());
    }
    let repo = Repo::with_remote(&home);
    let pushed = repo.remote_head();
    let origin = repo.remote.to_str().unwrap();
    repo.git(&["init", "--bare", "../elsewhere.git"]);
    repo.git(&["remote", "add", "elsewhere", origin]);
    repo.git(&[
        "remote",
        "set-url",
        "--push",
        "elsewhere",
        "../elsewhere.git",
    ]);
    repo.git(&["remote", "add", "same", origin]);
    repo.git(&["config", "remote.same.pushurl", origin]);
    let commit = repo.commit("push.sh", SCRIPT);

    for in_background in [false, true] {
        for output in run_in_lane(&home, in_background) {
            // pi-subagents itself takes git's variables out of a background lane's environment.
            assert_eq!(
                output.contains("the user's own"),
                !in_background,
                "{output}"
            );
            assert_says(
                &output,
                &[
                    "test@example.invalid",
                    "fetched",
                    "lanes-do-not-push",
                    "pushed locally",
                ],
            );
        }
    }
    assert_eq!(repo.remote_head(), pushed);
    assert_eq!(repo.git(&["ls-remote", "../elsewhere.git"]), "");

    home.configure("[host]\nlane_push_fence = false\n");
    run_in_lane(&home, false);
    assert_eq!(repo.remote_head(), commit);
}
