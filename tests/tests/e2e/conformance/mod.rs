//! What must hold in every real harness, written once.
//!
//! A test never asks which harness it has. Where they differ it asks `Harness::can`, and asserts the
//! fallback too.

/// Makes a test for each harness out of each function that takes one.
macro_rules! on_every_harness {
    (@in $module:ident $harness:ident $($behaviour:ident)*) => {
        mod $module {
            $(#[test] fn $behaviour() { super::$behaviour(super::Harness::$harness) })*
        }
    };
    ($($behaviour:ident),* $(,)?) => {
        on_every_harness!(@in in_pi Pi $($behaviour)*);
        on_every_harness!(@in in_codex Codex $($behaviour)*);
        on_every_harness!(@in in_claude_code Claude $($behaviour)*);
        on_every_harness!(@in in_opencode Opencode $($behaviour)*);
    };
}

/// The same in one harness with a bridge and one with hooks, for what only those two ways can differ in.
macro_rules! on_each_kind_of_harness {
    ($($behaviour:ident),* $(,)?) => {
        on_every_harness!(@in with_a_bridge Pi $($behaviour)*);
        on_every_harness!(@in with_hooks Codex $($behaviour)*);
    };
}

/// The same without opencode, whose start costs five times any other's, where another test uses the same wiring of its.
macro_rules! on_the_quick_harnesses {
    ($($behaviour:ident),* $(,)?) => {
        on_every_harness!(@in with_pi Pi $($behaviour)*);
        on_every_harness!(@in with_codex Codex $($behaviour)*);
        on_every_harness!(@in with_claude_code Claude $($behaviour)*);
    };
}

mod access;
mod backlog;
mod brake_and_ceiling;
mod budgets;
mod compactions;
mod guard;
mod holds;
mod lanes;
mod locks;
mod loops;
pub mod observe;
mod ownership;
mod restarts;
mod reviews;
mod rules;
mod runs;
mod starts;
mod undo;
mod waiting;
mod worktrees;

use loop_pack_tests::TestHome;
use loop_pack_tests::any::Harness;

/// Prints `NAME-42` once its gate is opened. The command's own text does not hold those words.
pub fn gated(name: &str) -> String {
    format!("{}; echo {name}-$((6 * 7))", TestHome::gate(name))
}
