//! The spellings that harnesses and gateways give to one model's name.

/// The endings that name a release of a model and not another model. `0` stands for any digit.
const RELEASES: [&str; 4] = ["-v0:0", "@00000000", "-00000000", "-0000-00-00"];

/// Gateways differ in case, and in whether a version has a dot or a dash.
pub fn key(name: &str) -> String {
    name.trim().to_lowercase().replace('.', "-")
}

/// The keys under which a model's price may be found, the most exact first.
pub fn keys(model: &str) -> Vec<String> {
    let mut keys = Vec::new();
    for name in std::iter::successors(Some(model.trim()), |name| without_provider(name)) {
        keys.extend(std::iter::successors(Some(name), |name| without_ending(name)).map(key));
    }
    keys
}

/// A provider comes before a slash, or is a word before a dot, as in `us.anthropic.`.
fn without_provider(name: &str) -> Option<&str> {
    if let Some((_, rest)) = name.split_once('/') {
        return Some(rest);
    }
    let (word, rest) = name.split_once('.')?;
    word.chars()
        .all(|it| it.is_ascii_alphabetic())
        .then_some(rest)
}

/// Without the mark of a large context window, or else of a release.
fn without_ending(name: &str) -> Option<&str> {
    let without_window = name.strip_suffix("[1m]").or(name.strip_suffix("[1M]"));
    without_window.or(RELEASES.iter().find_map(|shape| without_shape(name, shape)))
}

fn without_shape<'a>(name: &'a str, shape: &str) -> Option<&'a str> {
    let (rest, ending) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
    let fits = |(found, wanted): (u8, u8)| match wanted {
        b'0' => found.is_ascii_digit(),
        _ => found == wanted,
    };
    ending.bytes().zip(shape.bytes()).all(fits).then_some(rest)
}
