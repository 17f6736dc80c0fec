//! Blocks tool calls that an unattended agent should not make.
//!
//! A call becomes a [`Subject`] once (the `shell` crate, `changes`), every rule judges that (`rules`, the
//! user's components and scripts), and the rules' modes turn objections into a decision.

mod decision;
mod habits;
mod push_log;
mod rules;
mod scripts;
mod settings;
mod subject;
#[cfg(test)]
mod tests;

use kit::gate::{Answer, Decision, Verdict};
use kit::observer::Event;
use kit::settings::Configured;
use kit::types::{Context, ToolCall};
use rule_sdk::Subject;

use decision::{Finding, Mode};
use settings::Settings;

static SETTINGS: Configured<Settings> = Configured::empty();

struct Component;

impl kit::setup::Guest for Component {
    fn configure(settings: String) -> Result<Vec<String>, String> {
        SETTINGS.configure(&settings)
    }
}

impl kit::gate::Guest for Component {
    fn judge(cx: Context, call: ToolCall) -> Verdict {
        let subject = match subject::of(&cx, call, kit::machine::real_path) {
            Ok(subject) => subject,
            Err(limit) => {
                let decision = decision::too_large(&limit);
                return Verdict {
                    decision,
                    parsed: false,
                };
            }
        };
        let decision = decision::decide(&cx, &subject, findings(&subject), SETTINGS.ask_timeout);
        if !matches!(decision, Decision::Deny(_)) {
            push_log::before(&subject);
        }
        Verdict {
            decision,
            parsed: subject.parsed,
        }
    }

    fn answered(cx: Context, call: ToolCall, answer: Answer) {
        if let Ok(subject) = subject::of(&cx, call, kit::machine::real_path) {
            decision::record_answer(&subject, findings(&subject), answer);
        }
    }
}

impl kit::observer::Guest for Component {
    fn observe(_: Context, event: Event) {
        match event {
            Event::ToolEnded(finished) => push_log::after(&finished.call),
            // The user's rules are not known yet when the settings are read.
            Event::Opened => {
                let names = kit::rules::names();
                for id in names.iter().filter(|id| SETTINGS.is_built_in(id)) {
                    kit::agent::notify(&format!(
                        "`{id}` is the id of a built-in rule, so one mode would govern both: give your rule another name"
                    ));
                }
                for id in SETTINGS.unknown_rules(&names) {
                    kit::agent::notify(&format!(
                        "config.toml: [loop-guard.rules] `{id}` is ignored: this build has no such rule"
                    ));
                }
            }
            _ => {}
        }
    }
}

/// Built-in rules come first, then the user's rules, then their scripts, up to the first denial.
fn findings(subject: &Subject) -> Vec<Finding> {
    let of_components = kit::rules::names().into_iter().filter_map(|name| {
        SETTINGS.finding(&name, Mode::Deny, || {
            kit::rules::judge(&name, subject).unwrap_or_else(|failure| {
                Some(format!(
                    "This rule {failure}, so the call did not run. Stop and tell the user."
                ))
            })
        })
    });
    let of_scripts = SETTINGS
        .scripts
        .iter()
        .filter_map(|script| SETTINGS.finding(scripts::ID, Mode::Deny, || script.judge(subject)));
    let mut findings = Vec::new();
    for finding in SETTINGS
        .built_in_findings(subject)
        .filter_map(|finding| habits::temper(finding, subject))
        .chain(of_components)
        .chain(of_scripts)
    {
        findings.push(finding);
        if findings.last().is_some_and(|last| last.mode == Mode::Deny) {
            break;
        }
    }
    findings
}

kit::export!(Component: setup, gate, observer);
