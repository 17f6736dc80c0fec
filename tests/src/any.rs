//! The real harnesses behind one face, for what must hold in all of them.

use serde_json::{Value, json};

use crate::{
    Claude, Codex, Model, Opencode, Pi, Reply, Request, TestHome, call, claude, codex, opencode, pi,
};

pub const LANE_TASK: &str = "Do the lane's task.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harness {
    Pi,
    Codex,
    Claude,
    Opencode,
}

impl Harness {
    pub const ALL: [Self; 4] = [Self::Pi, Self::Codex, Self::Claude, Self::Opencode];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pi => "pi",
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::Opencode => "opencode",
        }
    }

    /// Whether the harness's `capabilities.txt` claims this, even in part.
    #[track_caller]
    pub fn can(self, capability: &str) -> bool {
        let declared = match self {
            Self::Pi => include_str!("../../harnesses/pi/capabilities.txt"),
            Self::Codex => include_str!("../../harnesses/codex/capabilities.txt"),
            Self::Claude => include_str!("../../harnesses/claude/capabilities.txt"),
            Self::Opencode => include_str!("../../harnesses/opencode/capabilities.txt"),
        };
        let mut lines = declared.lines();
        match lines.find_map(|line| line.strip_prefix(capability)?.strip_prefix(": ")) {
            Some(how_far) => !how_far.starts_with("no"),
            None => panic!("{} declares nothing about {capability:?}", self.name()),
        }
    }

    /// Whether the pack can see a prompt sent in mid-turn. No hook or file of Codex's shows one.
    pub fn reveals_queued_prompts(self) -> bool {
        self != Self::Codex
    }

    /// Claude Code shows what a Stop hook says twice in one request: as feedback, and as an error.
    pub fn copies_of_a_one_shot_wake(self) -> usize {
        if self == Self::Claude { 2 } else { 1 }
    }

    /// `opencode run` prints every reply, and the others only the last.
    pub fn shows_each_turn_of_a_one_shot_run(self) -> bool {
        self == Self::Opencode
    }

    /// Whether a one-shot run can go idle while a subagent works. Otherwise it waits in the call.
    pub fn has_background_lanes_in_a_one_shot_run(self) -> bool {
        self != Self::Opencode
    }

    /// Whether the harness puts words of its own around the pack's.
    fn frames_messages(self) -> bool {
        matches!(self, Self::Codex | Self::Claude)
    }

    /// Asserts that the text starts with these words or, where messages are framed, holds them.
    #[track_caller]
    pub fn assert_opens(self, text: &str, words: &str) {
        let is_framed = self.frames_messages() && text.contains(words);
        assert!(
            is_framed || text.starts_with(words),
            "{words:?} does not open:\n{text}"
        );
    }

    /// Asserts that the text ends with these words or, where messages are framed, holds them.
    #[track_caller]
    pub fn assert_closes(self, text: &str, words: &str) {
        let is_framed = self.frames_messages() && text.contains(words);
        assert!(
            is_framed || text.ends_with(words),
            "{words:?} does not close:\n{text}"
        );
    }

    pub fn model(self, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Model {
        match self {
            Self::Pi | Self::Opencode => Model::start(script),
            Self::Codex => codex::model(script),
            Self::Claude => claude::model(script),
        }
    }

    pub fn home(self, model: &Model) -> TestHome {
        match self {
            Self::Pi => TestHome::for_pi(model),
            Self::Codex => codex::home(model, codex::CODE_MODE_MODEL),
            Self::Claude => claude::home(model),
            Self::Opencode => opencode::home(model),
        }
    }

    /// Adds whatever [`Self::spawn`] needs.
    pub fn allow_lanes(self, home: &TestHome) {
        match self {
            Self::Pi => pi::add_helper(home, ""),
            Self::Codex | Self::Claude | Self::Opencode => {}
        }
    }

    /// Has the shell tool run `setup` first, in the way that this harness's users would.
    pub fn prepare_shell(self, home: &TestHome, setup: &str) {
        match self {
            Self::Pi => home.merge_json("settings.json", json!({"shellCommandPrefix": setup})),
            Self::Codex => home.write(home.user.join(".bashrc"), setup),
            Self::Claude => {
                let command = format!("echo '{setup}' >> \"$CLAUDE_ENV_FILE\"");
                claude::add_hook(home, "SessionStart", &command);
            }
            Self::Opencode => {
                let shell = home.user.join("shell/bash");
                home.write(&shell, format!("#!/bin/sh\n{setup}\nexec bash \"$@\"\n"));
                crate::succeed(home.command("chmod").arg("+x").arg(&shell));
                home.merge_json("opencode.json", json!({"shell": shell}));
            }
        }
    }

    pub fn bare_home(self, model: &Model) -> TestHome {
        match self {
            Self::Pi => {
                let home = TestHome::empty();
                home.use_model(model);
                home
            }
            Self::Codex => codex::bare_home(model, codex::CODE_MODE_MODEL),
            Self::Claude => claude::bare_home(model),
            Self::Opencode => opencode::bare_home(model),
        }
    }

    pub fn start(self, home: &TestHome) -> Chat {
        match self {
            Self::Pi => Chat::Pi(Pi::start(home)),
            Self::Codex => Chat::Codex(Codex::start(home)),
            Self::Claude => Chat::Claude(Claude::start(home)),
            Self::Opencode => Chat::Opencode(Opencode::start(home)),
        }
    }

    /// Takes what [`Chat::quit`] or [`Chat::kill`] returned.
    pub fn resume(self, home: &TestHome, session: &str) -> Chat {
        match self {
            Self::Pi => Chat::Pi(Pi::resume(home, session)),
            Self::Codex => Chat::Codex(Codex::resume(home, session)),
            Self::Claude => Chat::Claude(Claude::start_with(home, &["--resume", session])),
            Self::Opencode => Chat::Opencode(Opencode::resume(home, session)),
        }
    }

    /// Runs one prompt to its end, and returns what the harness printed.
    #[track_caller]
    pub fn run_once(self, home: &TestHome, prompt: &str) -> String {
        match self {
            Self::Pi => pi::print(home, prompt),
            Self::Codex => codex::exec(home, prompt),
            Self::Claude => claude::print(home, prompt),
            Self::Opencode => opencode::run(home, &[prompt]),
        }
    }

    pub fn shell(self, command: &str) -> Reply {
        match self {
            Self::Pi | Self::Opencode => call("bash", json!({"command": command})),
            Self::Codex => script("exec_command", json!({"cmd": command})),
            Self::Claude => call("Bash", json!({"command": command})),
        }
    }

    /// With the harness's tool for files. Codex has none.
    pub fn read(self, file: &str) -> Reply {
        match self {
            Self::Pi => call("read", json!({"path": file})),
            Self::Codex => self.shell(&format!("cat {file}")),
            Self::Claude => call("Read", json!({"file_path": file})),
            Self::Opencode => call("read", json!({"filePath": file})),
        }
    }

    pub fn create(self, file: &str, line: &str) -> Reply {
        let patch = format!("*** Begin Patch\n*** Add File: {file}\n+{line}\n*** End Patch");
        match self {
            Self::Pi => call("write", json!({"path": file, "content": line})),
            Self::Codex => script("apply_patch", patch.into()),
            Self::Claude => call("Write", json!({"file_path": file, "content": line})),
            Self::Opencode => call("write", json!({"filePath": file, "content": line})),
        }
    }

    /// Replaces a whole line of a file, with the harness's own tool. Some want the file read first.
    pub fn edit(self, file: &str, old: &str, new: &str) -> Reply {
        let patch =
            format!("*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch");
        match self {
            Self::Pi => call(
                "edit",
                json!({"path": file, "edits": [{"oldText": old, "newText": new}]}),
            ),
            Self::Codex => script("apply_patch", patch.into()),
            Self::Claude => call(
                "Edit",
                json!({"file_path": file, "old_string": old, "new_string": new}),
            ),
            Self::Opencode => call(
                "edit",
                json!({"filePath": file, "oldString": old, "newString": new}),
            ),
        }
    }

    /// Whether, with stock settings, its agent can change a file with nobody there.
    pub fn writes_unasked(self) -> bool {
        matches!(self, Self::Pi | Self::Opencode)
    }

    /// Calls one of the pack's tools.
    pub fn tool(self, name: &str, arguments: Value) -> Reply {
        let prefixed = format!("mcp__loop_pack__{name}");
        match self {
            Self::Pi | Self::Opencode => call(name, arguments),
            Self::Codex => script(&prefixed, arguments),
            Self::Claude => call(&prefixed, arguments),
        }
    }

    pub fn watch(self, command: &str) -> Reply {
        self.tool("watch_start", json!({"command": command}))
    }

    /// Starts a subagent, and does not wait for it. Needs [`Self::allow_lanes`].
    pub fn spawn(self) -> Reply {
        self.spawn_as("lane", LANE_TASK)
    }

    /// The same for one of several. [`Self::lane_name`] gives the name back.
    pub fn spawn_named(self, name: &str) -> Reply {
        self.spawn_as(name, &format!("{LANE_TASK} You are <{name}>."))
    }

    pub fn lane_name(self, request: &Request) -> Option<String> {
        let told = self.is_lane(request).then(|| request.transcript())?;
        // A lane of Codex's is not shown its task in plain text.
        let opening = if self == Self::Codex {
            "Task name: /root/"
        } else {
            "You are <"
        };
        Some(
            told.split_once(opening)?
                .1
                .split(['>', '\n'])
                .next()?
                .into(),
        )
    }

    fn spawn_as(self, name: &str, prompt: &str) -> Reply {
        let task = json!({"task_name": name, "message": prompt, "fork_turns": "none"});
        let agent = json!({"description": name, "prompt": prompt, "run_in_background": true});
        match self {
            Self::Pi => call("subagent", json!({"agent": "helper", "task": prompt})),
            Self::Codex => call("collaboration.spawn_agent", task),
            Self::Claude => call("Agent", agent),
            Self::Opencode => call(
                "task",
                json!({"subagent_type": "general", "description": name, "prompt": prompt, "background": true}),
            ),
        }
    }

    pub fn is_lane(self, request: &Request) -> bool {
        match self {
            Self::Codex => codex::from_subagent(request),
            Self::Pi | Self::Claude | Self::Opencode => {
                request.messages[1].text.contains(LANE_TASK)
            }
        }
    }

    /// Whether it is the request by which Claude Code asks if a goal is met.
    pub fn is_judge(self, request: &Request) -> bool {
        self == Self::Claude && request.tools.is_empty()
    }
}

/// How a code-mode model calls a tool.
pub fn script(tool: &str, arguments: Value) -> Reply {
    call("exec", format!("text(await tools.{tool}({arguments}))"))
}

/// What Claude Code's judge answers.
pub fn verdict(is_met: bool) -> Reply {
    crate::say(json!({"ok": is_met, "reason": "as it stands"}).to_string())
}

/// A conversation that stays open. Dropping it kills the harness.
pub enum Chat {
    Pi(Pi),
    Codex(Codex),
    Claude(Claude),
    Opencode(Opencode),
}

impl Chat {
    #[track_caller]
    pub fn turn(&mut self, prompt: &str) {
        match self {
            Self::Pi(pi) => pi.turn(prompt),
            Self::Codex(codex) => codex.turn(prompt),
            Self::Claude(claude) => drop(claude.turn(prompt)),
            Self::Opencode(opencode) => opencode.turn(prompt),
        }
    }

    /// Waits for the end of a turn that no prompt started.
    #[track_caller]
    pub fn settled(&mut self) {
        match self {
            Self::Pi(pi) => drop(pi.settled()),
            Self::Codex(codex) => drop(codex.settled()),
            Self::Claude(claude) => drop(claude.settled()),
            Self::Opencode(opencode) => opencode.settled(),
        }
    }

    #[track_caller]
    pub fn prompt(&mut self, prompt: &str) {
        match self {
            Self::Pi(pi) => pi.prompt(prompt),
            Self::Codex(codex) => codex.prompt(prompt),
            Self::Claude(claude) => claude.prompt(prompt),
            Self::Opencode(opencode) => opencode.prompt(prompt),
        }
    }

    /// Sets the harness's own goal. Where there is none, it starts the pack's loop.
    #[track_caller]
    pub fn pursue(&mut self, goal: &str) {
        match self {
            Self::Pi(pi) => pi.prompt(&format!("loop: {goal}")),
            Self::Codex(codex) => codex.set_goal(json!({"objective": goal})),
            Self::Claude(claude) => claude.prompt(&format!("/goal {goal}")),
            Self::Opencode(opencode) => opencode.prompt(&format!("loop: {goal}")),
        }
    }

    /// An orderly shutdown. Returns the session to resume.
    pub fn quit(self) -> String {
        match self {
            Self::Pi(pi) => pi.quit(),
            Self::Codex(codex) => codex.quit(),
            Self::Opencode(opencode) => opencode.quit(),
            Self::Claude(claude) => {
                let session = claude.session();
                claude.quit();
                session
            }
        }
    }

    /// SIGKILL, as in a crash. Returns the session to resume.
    pub fn kill(self) -> String {
        match self {
            Self::Pi(pi) => pi.kill(),
            Self::Codex(codex) => codex.thread,
            Self::Opencode(opencode) => opencode.session,
            Self::Claude(claude) => claude.session(),
        }
    }

    /// What Esc does.
    #[track_caller]
    pub fn interrupt(&mut self) {
        match self {
            Self::Pi(pi) => pi.interrupt(),
            Self::Codex(codex) => codex.interrupt(),
            Self::Claude(claude) => claude.interrupt(),
            Self::Opencode(opencode) => opencode.interrupt(),
        }
    }
}
