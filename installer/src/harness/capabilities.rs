//! What each harness lets the pack do. docs/harnesses.md has the same table.

use host_shim::Harness;

use super::Finding;

/// A capability, then pi, Codex and Claude Code.
#[rustfmt::skip]
const TABLE: [[&str; 4]; 11] = [
    ["Guard tool calls", "yes", "yes, except input typed with write_stdin", "yes"],
    ["Guard subagents", "yes", "yes", "yes, except remote agents"],
    ["Ask a person about a call", "yes", "no, ask means deny", "yes, in the terminal UI"],
    ["Wait with no requests", "yes", "yes", "yes"],
    ["Hold a model that polls", "yes", "yes", "yes; in its sandbox, only for tasks"],
    ["Take input during a wait", "yes", "yes; under a goal, interrupt first", "yes"],
    ["Continue a loop", "/loop or loop:", "a goal or loop:", "a goal or loop:"],
    ["Budgets and the spin brake", "yes", "yes", "yes"],
    ["Cut off a stalled request", "yes", "no", "no"],
    ["Resume after a provider error", "yes", "yes, except in codex exec", "yes, except in claude -p"],
    ["Rights of a watcher", "those of pi", "those of Codex's sandbox", "yours, once you approve the call"],
];

pub fn finding(harness: Harness) -> Finding {
    let column = match harness {
        Harness::Codex => 2,
        Harness::Claude => 3,
        Harness::Pi | Harness::Other => 1,
    };
    let rows = TABLE.map(|row| format!("{:<31}{}", row[0], row[column]));
    Finding::ok("abilities", rows.join("\n"))
}

#[test]
fn the_manual_has_the_same_table() {
    let manual = include_str!("../../../docs/harnesses.md").replace('`', "");
    for row in TABLE {
        let line = format!("| {} |", row.join(" | "));
        assert!(manual.contains(&line), "docs/harnesses.md lacks {line}");
    }
}
