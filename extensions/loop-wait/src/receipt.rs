//! How a process's ending is put to the model.

use kit::alarms::Exit;
use kit::text::{LINE_CHARS, one_line};
use serde::Serialize;

/// An ending in loop-pi's terms.
#[derive(Default, Serialize)]
pub struct Receipt {
    pub exit_code: Option<i32>,
    pub deadline_hit: bool,
    pub signal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl Receipt {
    pub fn of(exit: &Exit) -> Self {
        let mut receipt = Self::default();
        match exit {
            Exit::Code(code) => receipt.exit_code = Some(*code),
            Exit::Signal(name) => receipt.signal = Some(name.clone()),
            Exit::Deadline => {
                receipt.deadline_hit = true;
                receipt.note = Some("killed at its deadline, which deadline_s sets".into());
            }
            Exit::Error(problem) => receipt.note = Some(one_line(problem, LINE_CHARS)),
            Exit::Stopped => receipt.note = Some("stopped by the user".into()),
        }
        receipt
    }

    pub fn succeeded(&self) -> bool {
        self.exit_code == Some(0)
    }

    pub fn fields(&self) -> String {
        let code = self
            .exit_code
            .map_or("null".into(), |code| code.to_string());
        format!("exit_code={code} deadline_hit={}", self.deadline_hit)
    }

    pub fn note_field(&self) -> String {
        self.note
            .as_ref()
            .map(|note| format!(" note={note}"))
            .unwrap_or_default()
    }
}
