//! A harness of the user's own, which starts `loop-pack serve` itself. There is nothing to wire.

use anyhow::Result;
use host_shim::{Home, Identity};
use installer::builds::{Build, Offer, Rehearsal};
use installer::{Finding, Flags, Integration};

use crate::Harness;

pub struct OwnHarness;

impl Harness for OwnHarness {
    fn title(&self) -> &'static str {
        "your own harness"
    }
}

impl Integration for OwnHarness {
    fn identity(&self) -> Identity {
        Identity {
            name: "none",
            ..Identity::OTHER
        }
    }

    fn capabilities(&self) -> &'static str {
        "Everything: as far as your harness speaks the protocol"
    }

    fn has_smoke(&self) -> bool {
        false
    }

    fn smoke(&self, _: &Rehearsal, _: &Offer) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn wire(&self, home: &Home, _: &Flags) -> Result<()> {
        let [program, root] = [home.bin().join("loop-pack"), home.root().into()]
            .map(|path| path.display().to_string());
        let command = shlex::try_join([&program, "serve", "--home", &root])?;
        sys::progress::say(format!("Have your harness start: {command}"));
        Ok(())
    }

    fn unwire(&self, _: &Home) -> Result<()> {
        Ok(())
    }

    fn takes_effect(&self) -> &'static str {
        "A `loop-pack serve` that is running keeps its build."
    }

    fn examine(&self, _: &Home, _: &Build) -> Vec<Finding> {
        Vec::new()
    }
}
