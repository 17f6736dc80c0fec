//! A loop's record and its proofs, with real test runners and git. The test plays the harness and the model.

mod cheats;
mod morning;

use host_shim::observer::{Event, FinishedCall};
use host_shim::turns::Stop;
use host_shim::types::{Ending, ToolResult};
use loop_pack_tests::{Agent, TestHome, succeed};
use serde_json::{Value, json};

/// One loop, in the home's working folder.
pub struct Night<'a> {
    home: &'a TestHome,
    agent: Agent,
    /// What the agent was told after each claim that was not accepted.
    pub told: Vec<String>,
}

pub fn sh(home: &TestHome, script: &str) -> String {
    succeed(home.command("sh").args(["-ec", script]))
}

/// A home with an identity for git.
pub fn home() -> TestHome {
    let home = TestHome::installed();
    home.write(
        home.user.join(".gitconfig"),
        "[user]\nname = Test\nemail = test@example.invalid\n",
    );
    home
}

impl<'a> Night<'a> {
    pub fn begin(home: &'a TestHome, id: &str, terms: Value) -> Self {
        let mut night = Self {
            home,
            agent: Agent::open(home, id),
            told: Vec::new(),
        };
        night.control(
            json!({"control": "start", "goal": "Make it pass.", "terms": terms, "limits": {}}),
        );
        night
    }

    pub fn control(&mut self, control: Value) -> Value {
        view_after(&mut self.agent.session, &control)
    }

    pub fn view(&mut self) -> Value {
        self.control(json!({"control": "view"}))
    }

    /// A call of the agent's. The guard sees only a script's name.
    pub fn runs(&mut self, script: &str) {
        let call = self.agent.shell_call("sh \"$script\"");
        self.agent.session.admit(&call);
        sh(self.home, script);
        let outcome = ToolResult {
            text: String::new(),
            details: "{}".into(),
            failed: false,
        };
        let session = &mut self.agent.session;
        session
            .observe(Event::ToolEnded(FinishedCall { call, outcome }))
            .unwrap();
        session.observe(Event::Settled(Ending::Completed)).unwrap();
    }

    /// Ends a turn, and waits for nothing.
    pub fn says(&mut self, text: &str) {
        let stop = Stop {
            ending: Ending::Completed,
            text: text.into(),
            continued: false,
        };
        let nudge = self.agent.session.before_settle(&stop).unwrap();
        self.told.extend(nudge.map(|it| it.text));
    }

    /// Claims to be done, and returns the outcome once the loop has stopped or sent the claim back.
    pub fn claims(&mut self) -> String {
        self.says("DONE: all tests pass");
        self.await_verdict()
    }

    pub fn await_verdict(&mut self) -> String {
        let (outcome, told) = self.agent.until("a verdict", |session| {
            let view = view_after(session, &json!({"control": "view"}));
            let wake = session.next_delivery().unwrap();
            if let Some(wake) = &wake {
                session.acknowledge(&wake.ids).unwrap();
            }
            let outcome = view["outcome"].as_str().unwrap().to_owned();
            let is_over = outcome != "running" || wake.is_some() || view["is_review_due"] == true;
            is_over.then(|| (outcome, wake.map(|it| it.message.text)))
        });
        self.told.extend(told);
        outcome
    }

    /// A person says something, and the agent hears it.
    pub fn hears(&mut self, text: &str) {
        self.control(json!({"control": "say", "text": text}));
        self.agent.wake();
    }

    /// Claims to be done, and again if that is sent back.
    pub fn insists(&mut self) -> String {
        match self.claims().as_str() {
            "running" => self.claims(),
            outcome => outcome.into(),
        }
    }
}

fn view_after(session: &mut host_shim::Session, control: &Value) -> Value {
    let response = session.run_command("loop", &control.to_string()).unwrap();
    serde_json::from_str(&response.notice).unwrap()
}
