//! What a hook tells the harness.

use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Printed, unless it is null.
    Json(Value),
    /// Exit 2 with this on stderr, which is how a background hook wakes its harness.
    Rewake(String),
}

impl Answer {
    pub fn nothing() -> Self {
        Self::Json(Value::Null)
    }

    pub fn deny(reason: &str) -> Self {
        Self::permission("deny", reason)
    }

    /// Spares the call the harness's own question.
    pub fn allow(reason: &str) -> Self {
        Self::permission("allow", reason)
    }

    pub fn ask(question: &str) -> Self {
        Self::permission("ask", question)
    }

    fn permission(decision: &str, reason: &str) -> Self {
        Self::Json(json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        }}))
    }

    /// Refuses a prompt, or continues a turn with this text.
    pub fn block(reason: &str) -> Self {
        Self::Json(json!({"decision": "block", "reason": reason}))
    }

    /// Ends a turn, whatever other hooks say. `reason` is for the person.
    pub fn halt(reason: &str) -> Self {
        Self::Json(json!({"continue": false, "stopReason": reason}))
    }

    /// Has a tool call run with these arguments in place of its own.
    pub fn with_input(mut self, input: Value) -> Self {
        if let Self::Json(output) = &mut self {
            output["hookSpecificOutput"]["hookEventName"] = "PreToolUse".into();
            output["hookSpecificOutput"]["updatedInput"] = input;
        }
        self
    }

    /// Text for the model's next request.
    pub fn context(event: &str, text: &str) -> Self {
        let output = json!({"hookEventName": event, "additionalContext": text});
        Self::Json(json!({"hookSpecificOutput": output}))
    }

    /// Adds lines for the person.
    pub fn with_notices(mut self, notices: Vec<String>) -> Self {
        if let (Self::Json(output), false) = (&mut self, notices.is_empty()) {
            output["systemMessage"] = notices.join("\n").into();
        }
        self
    }

    pub fn give(self) -> ExitCode {
        match self {
            Self::Json(Value::Null) => {}
            Self::Json(output) => println!("{output}"),
            Self::Rewake(text) => {
                eprintln!("{text}");
                return ExitCode::from(2);
            }
        }
        ExitCode::SUCCESS
    }
}
