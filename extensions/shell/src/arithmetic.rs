//! Shell arithmetic: enough for `sleep $((5 * 60))` and for loop counters.

use rable::{Node, NodeKind};

use super::expand::Quoting;
use super::limits::OrLimit;
use super::{Flattener, Scope};

/// Longer expressions are unknown, which bounds the recursion.
const MAX_EXPRESSION_BYTES: usize = 200;

/// In arithmetic and tests, this moves as `SECONDS` does.
pub const CLOCK: &str = "$(date +%s)";

impl Flattener {
    pub(super) fn arithmetic(&mut self, raw: &str, scope: &mut Scope) -> OrLimit<Option<i64>> {
        let raw = raw.replace(CLOCK, "SECONDS");
        // A counter is recognised by its name, so `$i` must not become a number first.
        let mut named = String::new();
        let has_commands = raw.contains("$(") || raw.contains('`');
        for (index, piece) in raw.split('$').enumerate() {
            if index > 0 && (has_commands || !piece.starts_with(char::is_alphabetic)) {
                named.push('$');
            }
            named.push_str(piece);
        }
        let text = self.text(&named, Quoting::Whole, scope)?.text;
        if text.len() > MAX_EXPRESSION_BYTES {
            return Ok(None);
        }
        let tree = self.parse(&format!("(({text}))"))?.unwrap_or_default();
        Ok(match tree.first().map(|node| &node.kind) {
            Some(NodeKind::ArithmeticCommand {
                expression: Some(expression),
                ..
            }) => {
                // `while ((n--))` goes on until the counter is zero.
                if let NodeKind::ArithPostDecr { operand } | NodeKind::ArithPreDecr { operand } =
                    &expression.kind
                    && let Some(name) = variable(operand)
                {
                    self.compare(name, ">", 0);
                }
                self.evaluate(expression, scope)
            }
            _ => None,
        })
    }

    fn evaluate(&mut self, node: &Node, scope: &mut Scope) -> Option<i64> {
        match &node.kind {
            NodeKind::ArithNumber { value } => value.parse().ok(),
            NodeKind::ArithVar { name } => {
                self.choose(name, scope);
                scope.number(name)
            }
            NodeKind::ArithPreIncr { operand } => step(operand, "+", Some(1), scope),
            NodeKind::ArithPreDecr { operand } => step(operand, "-", Some(1), scope),
            NodeKind::ArithPostIncr { operand } => {
                step(operand, "+", Some(1), scope)?.checked_sub(1)
            }
            NodeKind::ArithPostDecr { operand } => {
                step(operand, "-", Some(1), scope)?.checked_add(1)
            }
            NodeKind::ArithAssign { op, target, value } => {
                let value = self.evaluate(value, scope);
                step(target, op.trim_end_matches('='), value, scope)
            }
            NodeKind::ArithComma { left, right } => {
                self.evaluate(left, scope);
                self.evaluate(right, scope)
            }
            NodeKind::ArithBinaryOp { op, left, right } => {
                let largest = variable(right).and_then(|name| scope.largest_number(name));
                let first = self.evaluate(left, scope);
                let second = self.evaluate(right, scope);
                if let (Some(name), Some(limit)) = (variable(left), largest.or(second)) {
                    self.compare(name, op, limit);
                }
                apply(op, first?, second?)
            }
            _ => None,
        }
    }
}

fn variable(node: &Node) -> Option<&str> {
    match &node.kind {
        NodeKind::ArithVar { name } => Some(name),
        NodeKind::ArithPreIncr { operand }
        | NodeKind::ArithPostIncr { operand }
        | NodeKind::ArithPreDecr { operand }
        | NodeKind::ArithPostDecr { operand } => variable(operand),
        _ => None,
    }
}

/// `target op= amount`
fn step(target: &Node, op: &str, amount: Option<i64>, scope: &mut Scope) -> Option<i64> {
    let name = variable(target)?;
    let before = scope.get(name).map_or(Some(0), |_| scope.number(name));
    let value = match op {
        "" => amount,
        _ => before
            .zip(amount)
            .and_then(|(before, amount)| apply(op, before, amount)),
    };
    scope.set_number(name, value);
    value
}

fn apply(op: &str, left: i64, right: i64) -> Option<i64> {
    match op {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div(right),
        "%" => left.checked_rem(right),
        "**" => left.checked_pow(right.try_into().ok()?),
        _ => None,
    }
}
