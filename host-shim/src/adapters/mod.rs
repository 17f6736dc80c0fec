//! What is particular to each harness. Components never see any of it.

mod claude;
pub mod codex;
pub mod hook;
pub mod mcp;
pub mod pi;
pub mod push_fence;

use serde_json::Value;

/// Models fill in arguments that they do not mean with empty values.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    }
}

/// The command that prints what a tool that reads a file shows. Both pi and Claude Code count
/// `offset` from 1, in lines.
pub(crate) fn read_as_command(path: &str, arguments: &Value) -> Option<String> {
    let path = shlex::try_quote(path).ok()?;
    let first = arguments["offset"].as_u64().unwrap_or(1).max(1);
    Some(match (first, arguments["limit"].as_u64()) {
        (1, None) => format!("cat -- {path} 2>/dev/null"),
        (_, None) => format!("sed -n '{first},$p' 2>/dev/null < {path}"),
        (_, Some(count)) => format!(
            "sed -n {first},{}p 2>/dev/null < {path}",
            (first - 1).saturating_add(count)
        ),
    })
}
