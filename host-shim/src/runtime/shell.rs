//! The host side of the `shell` and `calls` capabilities.

use wasmtime::Result;

use super::Effect;
use super::capabilities::Capabilities;
use crate::command_line;
use crate::probes::Probe;
use crate::shell::{self, Look, Reach};
use crate::wit::{calls, losses};

const KEPT_OUTPUT_BYTES: usize = 16 << 10;

/// The model's run and the pack's are cut alike, so that they can be compared.
pub fn end_of(output: &str) -> String {
    let output = output.trim_end();
    output[output.ceil_char_boundary(output.len().saturating_sub(KEPT_OUTPUT_BYTES))..].into()
}

impl shell::Host for Capabilities {
    fn rerun(
        &mut self,
        command: String,
        folder: String,
        timeout_ms: u64,
    ) -> Result<Result<Look, String>> {
        let (scope, _) = self.spend(command.len())?;
        let Some(mut argv) = scope.shells.for_a_rerun() else {
            return Ok(Err("the shell tool's rights cannot be had here".into()));
        };
        argv.push(command_line::unlisted(&format!("exec 2>&1\n{command}")));
        let probed = scope.probe(Probe {
            argv,
            folder,
            environment: Vec::new(),
            stdin: String::new(),
            timeout_ms,
        })?;
        Ok(probed.outcome.clone().and_then(|output| {
            Ok(Look {
                exit_code: output.exit_code.ok_or("a signal ended it")?,
                output: end_of(&output.stdout),
                took_ms: probed.took_ms,
            })
        }))
    }

    fn watcher_reach(&mut self) -> Result<Option<Reach>> {
        Ok(self.spend(0)?.0.shells.reach.as_ref().map(|reach| reach()))
    }
}

impl calls::Host for Capabilities {
    fn equivalent(&mut self, name: String, arguments: String) -> Result<Option<String>> {
        let equivalent = self.spend(0)?.0.conversation.harness.equivalent;
        Ok(equivalent(
            &name,
            &serde_json::from_str(&arguments).unwrap_or_default(),
        ))
    }

    fn vouch(&mut self) -> Result<()> {
        self.spend(0)?.0.push(Effect::Vouch);
        Ok(())
    }
}

impl crate::wit::conversation::Host for Capabilities {
    fn id(&mut self) -> Result<String> {
        Ok(self.spend(0)?.0.conversation.id.clone())
    }
}

impl losses::Host for Capabilities {
    fn foresee(&mut self, losses: Vec<losses::Loss>) -> Result<()> {
        let bytes = losses.iter().map(|loss| loss.glob.len()).sum();
        self.spend(bytes)?.0.push(Effect::Foresee(losses));
        Ok(())
    }

    fn foreseen(&mut self) -> Result<Vec<losses::Loss>> {
        Ok(self.spend(0)?.0.stakes.losses.clone())
    }

    fn cannot_restore(&mut self, what: String) -> Result<()> {
        self.spend(what.len())?.0.push(Effect::CannotRestore(what));
        Ok(())
    }

    fn unrestorable(&mut self) -> Result<Option<String>> {
        Ok(self.spend(0)?.0.stakes.unrestorable.clone())
    }
}
