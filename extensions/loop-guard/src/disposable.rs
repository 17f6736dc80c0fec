//! Targets whose names say that nobody will miss them.

use shell::paths::{self, Relation};
use shell::words::listed;

use crate::forms::Fit;
use crate::pattern::{Invocation, Token};
use crate::step::Step;

/// Their values say who acts, or what is spared.
const NOT_TARGETS: &str = "-U -u --user --username --password --exclude --include --final-db-snapshot-identifier --log-file -o --output -backup";

/// `shop_test` and `ShopTest`, and not `contest`.
pub fn is_marked(name: &str) -> bool {
    // Neither a login nor the folder of a passing file says what the target is.
    let name = name
        .split_once("://")
        .map_or(name, |(_, url)| url.rsplit('@').next().unwrap_or(url));
    let name = ["/tmp", "/var/tmp"]
        .iter()
        .find_map(|folder| name.strip_prefix(folder))
        .unwrap_or(name);
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    words.any(|word| {
        listed("test testing e2e tmp scratch", &word.to_ascii_lowercase()) || word.ends_with("Test")
    })
}

/// By its own arguments, or by its surroundings. Of several targets, each must be marked.
pub fn is_disposable(step: Step, Fit { given, end }: &Fit) -> bool {
    let is_target = |&(at, token): &(usize, &Token)| {
        at >= *end
            && token.owner().is_none()
            && matches!(token, Token::Operand { text, .. } if !text.contains('='))
    };
    let (targets, others): (Vec<_>, Vec<_>) = given.tokens.iter().enumerate().partition(is_target);
    let has_a_mark = !targets.is_empty()
        && targets.iter().all(|(_, token)| is_marked(token.text()))
        || others.iter().any(|(_, token)| marks(**token))
        || is_in_marked_surroundings(step);
    has_a_mark && !names_production(step)
}

/// Whether its words, its wrappers' or its variables say `prod`, which outweighs any mark.
pub fn names_production(step: Step) -> bool {
    let says_so = |text: &str| {
        let text = text
            .to_ascii_lowercase()
            .replace("non-prod", "")
            .replace("non_prod", "");
        text.split(|c: char| !c.is_ascii_alphanumeric())
            .any(|word| listed("prod production prd", word))
    };
    let by_word = |outer: Step| {
        let tokens = Invocation::new(outer.argv.get(1..).unwrap_or_default()).tokens;
        tokens
            .iter()
            .any(|token| token.owner() != Some("--exclude") && says_so(token.text()))
    };
    step.outwards().any(by_word)
        || step
            .assignments
            .iter()
            .any(|given| says_so(&given.value.text))
}

/// Whether an argument that is a name, and not a script or a password, is marked.
pub fn marks(token: Token) -> bool {
    let text = token.text();
    !matches!(token, Token::Option(_))
        && token
            .owner()
            .is_none_or(|option| !listed(NOT_TARGETS, option))
        && (!text.contains(char::is_whitespace)
            || text.starts_with("$(")
            || text.contains("dbname="))
        && is_marked(text)
}

/// Its environment, its folder within the project, or the host or container that a wrapper names.
pub fn is_in_marked_surroundings(step: Step) -> bool {
    let by_variable = step.assignments.iter().any(|given| {
        let names_no_target = ["PASS", "USER", "PATH", "HOME", "TMP", "LOG"]
            .iter()
            .any(|part| given.name.contains(part));
        !names_no_target && is_marked(&given.value.text) || listed("TEST TESTING", &given.name)
    });
    let by_wrapper = |(inner, outer): (Step, Step)| {
        // The rest of a wrapper's words are the command itself.
        let own = outer.argv[1..]
            .iter()
            .take_while(|word| Some(*word) != inner.argv.first())
            .count();
        Invocation::new(&outer.argv[1..=own])
            .tokens
            .into_iter()
            .any(marks)
    };
    let folder = step.situation().place.at_worst();
    let work = &step.reading.folders.work;
    let by_folder = paths::relation(&folder, work) == Relation::Inside
        && folder.text.get(work.len()..).is_some_and(is_marked);
    by_variable || by_folder || step.outwards().zip(step.outwards().skip(1)).any(by_wrapper)
}
