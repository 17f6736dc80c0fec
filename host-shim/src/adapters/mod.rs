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
