//! One job, seeing a build through, done with and without the pack in pi and in Codex.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::{Allow, Codex, Model, Pi, TestHome, call, codex, in_order, say, wait_until};

const GOAL: &str = "See the build through.";
const FINISHED: &str = "DONE: the build finished";

/// A job that is over, with its transcripts in the home.
pub struct Job {
    pub home: TestHome,
    pub model: Model,
    /// Requests after the agent first said or saw that the build was running, until it ended.
    pub while_waiting: usize,
    /// Requests after the build ended.
    pub afterwards: usize,
}

impl Job {
    /// Bare pi looks at the build once a second.
    pub fn polling_pi(build: Duration) -> Self {
        let look = r#"sleep 1; [ -e "$HOME/build.open" ] && echo built || echo running"#;
        let model = Model::start(move |request| match request.last().trim() {
            "built" => say(FINISHED),
            _ => call("bash", json!({"command": look})),
        });
        let home = TestHome::empty();
        home.use_model(&model);
        Self::in_pi(home, model, build)
    }

    pub fn waiting_pi(build: Duration) -> Self {
        let watch = call("watch_start", json!({"command": TestHome::gate("build")}));
        let model = Model::start(in_order([watch, say("waiting"), say(FINISHED)]));
        Self::in_pi(TestHome::for_pi(&model), model, build)
    }

    pub fn waiting_codex(build: Duration) -> Self {
        let arguments = json!({"command": TestHome::gate("build")});
        let watch = format!("text(await tools.mcp__loop_pack__watch_start({arguments}))");
        let replies = [call("exec", watch), say("waiting"), say(FINISHED)];
        let model = codex::model(in_order(replies));
        let home = codex::home(&model, codex::CODE_MODE_MODEL).allowing(&[Allow::Shell]);
        let mut codex = Codex::start(&home);
        codex.set_goal(json!({"objective": GOAL}));
        let waited = run_build(&home, &model, build);
        codex.settled();
        wait_until("the goal to end", || codex.goal()["status"] != "active");
        codex.quit();
        Self::count(home, model, waited)
    }

    fn in_pi(home: TestHome, model: Model, build: Duration) -> Self {
        let mut pi = Pi::start(&home);
        pi.prompt(GOAL);
        let waited = run_build(&home, &model, build);
        pi.wait("message_end", |event| event.to_string().contains(FINISHED));
        pi.settled();
        pi.quit();
        Self::count(home, model, waited)
    }

    fn count(home: TestHome, model: Model, (began, ended): (Instant, Instant)) -> Self {
        let requests = model.requests();
        let after = |moment| requests.iter().filter(|r| r.at > moment).count();
        Self {
            while_waiting: after(began) - after(ended),
            afterwards: after(ended),
            home,
            model,
        }
    }
}

/// The build takes its time from the agent's second request. Returns when it began and ended.
fn run_build(home: &TestHome, model: &Model, build: Duration) -> (Instant, Instant) {
    let began = model.request(1).at;
    sleep(build.saturating_sub(began.elapsed()));
    let ended = Instant::now();
    home.open_gate("build");
    (began, ended)
}
