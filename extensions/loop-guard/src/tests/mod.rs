//! The pure part of the guard, run natively. Commands here are only ever classified.

mod cases;
mod properties;

use kit::types::{Abilities, Action, Context, Folders, Role, ShellAction, ShellMode, ToolCall};
use rule_sdk::Subject;

use crate::decision::Mode;
use crate::settings::Settings;
use shell::Limit;

fn subject(role: Role, action: Action) -> Result<Subject, Limit> {
    let folders = Folders {
        work: "/home/ada/code/widgets".into(),
        user: "/home/ada".into(),
        harness: "/home/ada/.pi/agent".into(),
        pack: "/home/ada/.pi/agent/loop-pack".into(),
        wiring: vec!["/home/ada/.pi/agent/extensions/loop-pack.ts".into()],
    };
    let cx = Context {
        now: 0,
        role,
        abilities: Abilities::empty(),
        unattended: true,
        folders,
    };
    let call = ToolCall {
        id: String::new(),
        name: "tool".into(),
        arguments: "{}".into(),
        action,
        from_pack: false,
    };
    crate::subject::of(&cx, call, str::to_owned)
}

fn shell(command: &str) -> Action {
    Action::Shell(ShellAction {
        command: command.into(),
        mode: ShellMode::Foreground,
        folder: None,
    })
}

/// The rule that blocks an unattended call, or `allow`.
fn verdict_under(settings: &Settings, role: Role, action: Action) -> String {
    let Ok(subject) = subject(role, action) else {
        return "too-large".into();
    };
    let blocking = settings
        .built_in_findings(&subject)
        .find(|finding| finding.mode != Mode::Log);
    blocking.map_or("allow".into(), |finding| finding.rule)
}

fn verdict(role: Role, command: &str) -> String {
    verdict_under(&Settings::default(), role, shell(command))
}
