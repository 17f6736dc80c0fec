//! Lanes start only as the user set them up, and only inside the fence.

use glob::Pattern;
use rule_sdk::{Action, SpawnAction, Subject};
use serde::Deserialize;
use shell::words::excerpt;

use crate::subject::Reading;

pub const SPAWN_OVERRIDE: &str = "spawn-override";

fn spawn(subject: &Subject) -> Option<&SpawnAction> {
    match &subject.call.action {
        Action::Spawn(spawn) => Some(spawn),
        _ => None,
    }
}

fn some_of(names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| format!("`{}`", excerpt(&names.join("`, `"))))
}

pub fn unfenced(reading: &Reading) -> Option<String> {
    let cause = spawn(reading)?.unfenced.as_ref()?.trim_end_matches('.');
    Some(format!(
        "The new lane would run unguarded: {cause}. Do the work yourself, and tell the user."
    ))
}

pub fn unguarded(reading: &Reading) -> Option<String> {
    let routes = some_of(&spawn(reading)?.unguarded_routes)?;
    Some(format!(
        "{routes} would run commands where the guard cannot see them. Start the lane with just an agent \
         and a task, and put any commands in the task."
    ))
}

pub fn overridden(reading: &Reading) -> Option<String> {
    let overrides = some_of(&spawn(reading)?.overrides)?;
    Some(format!(
        "A lane's model, thinking level and deadline come from its agent's definition. Call again without {overrides}."
    ))
}

/// Names or globs. An absent list allows anything.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SpawnAllowList {
    agents: Option<Vec<String>>,
    models: Option<Vec<String>>,
}

impl SpawnAllowList {
    pub fn judge(&self, subject: &Subject) -> Option<String> {
        let spawn = spawn(subject)?;
        let lists = [
            ("agent", &spawn.agents, &self.agents),
            ("model", &spawn.models, &self.models),
        ];
        lists.into_iter().find_map(|(kind, named, allowed)| {
            let allowed = allowed.as_ref()?;
            let admits = |entry: &String, name: &String| {
                entry == name || Pattern::new(entry).is_ok_and(|glob| glob.matches(name))
            };
            let refused = named
                .iter()
                .find(|name| !allowed.iter().any(|entry| admits(entry, name)))?;
            let instead = some_of(allowed).map_or("Do the work yourself".into(), |names| {
                format!("Use one of {names}")
            });
            Some(format!(
                "The {kind} `{}` is not allowed here. {instead}.",
                excerpt(refused)
            ))
        })
    }
}
