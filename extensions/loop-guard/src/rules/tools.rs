//! Tools of which only the name is known, as most of an MCP server's are.

use rule_sdk::{Action, Role};
use shell::words::{excerpt, listed};

use crate::subject::Reading;
use crate::world::Basis;

const DESTROYING: &str = "delete drop destroy purge wipe erase truncate terminate";
/// A name with one of these only reads, or is about a pointer.
const HARMLESS: &str = "get list describe preview drag";

/// With a person there, the harness's own questions cover these, unless the rule has been given a mode.
pub fn destructive_tool(reading: &Reading, basis: Basis) -> Option<String> {
    let call = &reading.call;
    // A harness joins a server's name to its tool's. Its own tools have no such mark.
    if call.action != Action::Other
        || call.from_pack
        || reading.has_text
        || !call.name.contains(['_', '.', '-'])
    {
        return None;
    }
    let words = words_of(call.name.rsplit("__").next().unwrap_or(&call.name));
    let verb = words
        .iter()
        .find(|word| listed(DESTROYING, word) || listed(HARMLESS, word))?;
    let applies =
        || basis == Basis::Text || reading.role == Role::Lane || reading.world.is_in_a_loop();
    (listed(DESTROYING, verb) && applies()).then(|| {
        format!(
            "`{}` would {verb} something that no restore point holds. Leave it, and say in your last message what should go.",
            excerpt(&call.name)
        )
    })
}

/// In lower case, from `drop_table` or `dropTable`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .map(str::to_lowercase)
        .collect()
}
