//! Adding rules to a home, and building them.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::{TestHome, prepared, project_path, succeed};

/// `fixture-rule`, which blocks any command that has the word `forbidden`. Its source is
/// extensions/test-rule.
pub fn fixture() -> PathBuf {
    project_path("tests/fixtures/rule-1.0.0.wasm")
}

impl TestHome {
    /// Runs the real `loop-pack rule add` on the frozen [`fixture`].
    pub fn add_fixture_rule(&self) {
        succeed(self.loop_pack(&["rule", "add"]).arg(fixture()));
    }

    /// `loop-pack rule ARGS`, with the compilers that it may need.
    pub fn rule(&self, args: &[&str]) -> Command {
        self.compiling("rule", args)
    }

    pub fn extension(&self, args: &[&str]) -> Command {
        self.compiling("extension", args)
    }

    fn compiling(&self, subcommand: &str, args: &[&str]) -> Command {
        let mut command = self.loop_pack(&[subcommand]);
        let user = env::home_dir().expect("a home folder");
        for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            command.env(name, env::var_os(name).unwrap_or(user.join(usual).into()));
        }
        command.envs(env::var_os("RUSTUP_TOOLCHAIN").map(|it| ("RUSTUP_TOOLCHAIN", it)));
        // Building the pack has fetched the same crates, and compiled their macros into this folder.
        command.env("CARGO_NET_OFFLINE", "true");
        command.env("CARGO_TARGET_DIR", project_path("target/components"));
        command.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        let mut path = vec![prepared("tests/tools/.venv/bin")];
        path.extend(env::split_paths(&self.env["PATH"]));
        command.env("PATH", env::join_paths(path).expect("a PATH"));
        command.args(args);
        command
    }
}
