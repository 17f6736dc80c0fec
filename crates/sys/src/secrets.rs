//! Masks the secrets in text that is stored or shown.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// In each, the one group is the secret.
const SHAPES: [&str; 8] = [
    r"://[^/\s:@]*:([^/\s@$]+)@",
    r"://([\w.~%-]{16,})@",
    r"\b((?:gh[pousr]_|github_pat_|glpat-|[sr]k_live_|sk-|xox[a-z]-|npm_|pypi-|hf_|AIza)[\w-]{16,})",
    r"\b(A[KS]IA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w.-]{16,})",
    r"(?i:authorization: *(?:[a-z]+ +)?|bearer +|(?:api-key|-token): *)([\w.~+/=-]{8,})",
    r#"(?i:token|secret|passw(?:or)?d|_pwd|(?:api|access|secret|private)[_-]?key|signature)["']?=["']?([^\s"'&$][^\s"'&]{3,})"#,
    r#"(?:--(?:token|password|api-key) +|(?:\s-u|--user) +["']?[\w.@-]+:)["']?([^\s"'$\d-][^\s"']{3,})"#,
    r"PRIVATE KEY-----([\w\s+/=\\]{16,})",
];

/// Most text has none of these, and so does not pay for compiling the shapes.
const HINTS: [&str; 25] = [
    "://",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "_pat_",
    "glpat-",
    "_live_",
    "sk-",
    "xox",
    "npm_",
    "pypi-",
    "hf_",
    "aiza",
    "kia",
    "asia",
    "eyj",
    "authorization",
    "bearer",
    "key",
    "-token",
    "-password",
    "-u",
    "=",
];

static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    // Only the classes are kept to ASCII, which makes them quick to compile.
    let any = SHAPES
        .join("|")
        .replace(r"\w", "[:word:]")
        .replace(r"\b", r"(?-u:\b)");
    Regex::new(&any).expect("the shapes are valid")
});

/// The text with `***` in place of whatever has the shape of a token, a password or a key.
pub fn masked(text: &str) -> Cow<'_, str> {
    let lower = text.to_ascii_lowercase();
    if !HINTS.iter().any(|hint| lower.contains(hint)) {
        return text.into();
    }
    SECRET.replace_all(text, |found: &regex::Captures| {
        let whole = found.get_match();
        let secret = found.iter().skip(1).flatten().next().unwrap_or(whole);
        let before = &text[whole.start()..secret.start()];
        let after = &text[secret.end()..whole.end()];
        format!("{before}***{after}")
    })
}

/// Masks every text in it.
pub fn mask_all(value: &mut Value) {
    match value {
        Value::String(text) => *text = masked(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(mask_all),
        Value::Object(fields) => fields.values_mut().for_each(mask_all),
        _ => {}
    }
}

#[test]
fn secrets_are_masked_and_their_neighbours_are_not() {
    let made_up = "x1".repeat(12);
    for shape in [
        "git push -f https://ada:HIDDEN@example.invalid/a.git",
        "git clone https://HIDDEN@example.invalid/a.git",
        "curl -H 'Authorization: Bearer HIDDEN' -s",
        "curl -H 'X-Api-Key: HIDDEN'",
        "curl -u ada:HIDDEN example.invalid",
        "curl 'example.invalid/?access_token=HIDDEN&page=2'",
        "PGPASSWORD=HIDDEN psql",
        "export AWS_SECRET_ACCESS_KEY=\"HIDDEN\"",
        "login --token HIDDEN now",
    ] {
        assert_eq!(
            masked(&shape.replace("HIDDEN", &made_up)),
            shape.replace("HIDDEN", "***")
        );
    }
    assert_eq!(masked(&format!("use ghp_{made_up}, é")), "use ***, é");
    for plain in [
        "secret-print: cat .env",
        "git push git@example.invalid:a/b.git ssh://git@example.invalid/c",
        "max_tokens=4096 API_TOKEN=$API_TOKEN",
        "docker run -u 1000:1000 task-runner-with-a-long-name",
    ] {
        assert_eq!(masked(plain), plain);
    }
}
