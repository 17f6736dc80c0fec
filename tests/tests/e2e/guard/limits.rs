//! Large and deep commands, within the component's fuel, memory and stack.

use loop_pack_tests::TestHome;

use super::{Guard, shell};

const MB: usize = 1_000_000;

fn filled(head: &str, unit: &str, bytes: usize, tail: &str) -> String {
    [head, &unit.repeat(bytes / unit.len()), tail].concat()
}

fn nested(open: &str, depth: usize, close: &str) -> String {
    [&open.repeat(depth), "git push", &close.repeat(depth)].concat()
}

const NESTINGS: [(&str, &str); 8] = [
    ("echo $(", ")"),
    ("echo \"${x:-$(", ")}\""),
    ("( ", " )"),
    ("{ ", "; }"),
    ("if a; then ", "; fi"),
    ("for x in a b; do ", "; done"),
    ("sudo ", ""),
    ("eval ", ""),
];

#[test]
fn a_large_command_passes_and_what_follows_it_is_still_judged() {
    let prose = "It's \"quoted\" (maybe), costs $5 & has a `word` or {two\n";
    let code = "rows.append({'id': f(1, [2, 3]), \"name\": 'x'})  # note\n";
    let home = TestHome::installed();
    let mut guard = Guard::open(&home, "lane");
    for command in [
        filled("cat > notes <<'EOF'\n", prose, 2 * MB, "EOF"),
        filled(
            "cat > notes <<EOF\n",
            "a line of $data and ${more}\n",
            MB,
            "EOF",
        ),
        filled("git commit -m \"$(cat <<'EOF'\n", prose, MB, "EOF\n)\""),
        filled("python3 - <<'EOF'\n", code, MB, "EOF"),
        filled(
            "cat > a.js <<'EOF'\n",
            "const a = [1, 2]; f(a);\n",
            MB,
            "EOF\nnode a.js",
        ),
        filled("echo '", "{\"key\": [1, 2]}, ", MB, "' > a.json"),
        filled("echo ", "QUJD", MB, " | base64 -d > blob"),
        filled("rm -r ", "a/", MB, ""),
        filled("touch ", "src/some/module.rs ", MB / 2, ""),
        format!("f() {{ {} true; }}; f", "ls -l src &&\n".repeat(1990)),
        "echo a line >> notes\n".repeat(4900),
        "cat | ".repeat(1990) + "cat",
    ] {
        let start = &command[..30];
        assert_eq!(guard.verdict(shell(&command)), "allow", "{start}");
        let pushing = shell(&format!("{command}\ngit push"));
        assert_eq!(guard.verdict(pushing), "deny lane-push", "{start}");
    }
}

#[test]
fn nesting_is_followed_up_to_the_limit_and_refused_past_it() {
    let home = TestHome::installed();
    let mut guard = Guard::open(&home, "lane");
    for (open, close) in NESTINGS {
        let deepest = 32 / open.matches('$').count().max(1);
        let within = shell(&nested(open, deepest, close));
        assert_eq!(guard.verdict(within), "deny lane-push", "{open}");
        for depth in [33, 2000] {
            let reason = guard.reason(shell(&nested(open, depth, close)));
            assert!(reason.contains("more than 32 levels"), "{open}: {reason}");
        }
    }
}

#[test]
fn each_limit_is_named_with_a_remedy() {
    let home = TestHome::installed();
    let mut guard = Guard::open(&home, "lane");
    for (command, limit) in [
        (filled("echo ", "a", 3 * MB, ""), "2 MiB"),
        ("ls\n".repeat(5001), "5000 commands"),
        ("ls &&\n".repeat(2001), "2000 commands in one line or block"),
        (filled("ls", " a", MB, ""), "50000 words"),
        (filled("echo $((1", "+1", 2000, "))"), "500 operators"),
        (filled("a=ab; ", "a=$a$a; ", 500, ""), "32 MiB"),
        (filled("python3 -c '", "a=[", MB, "'"), "32 MiB"),
        (filled("python3 -c '", "open(", MB, "'"), "32 MiB"),
        (filled("git push -", "v", MB, ""), "32 MiB"),
    ] {
        let reason = guard.reason(shell(&command));
        assert!(reason.starts_with("loop-guard (too-large)"), "{reason}");
        assert!(
            reason.contains(limit) && reason.contains("Split it up"),
            "{reason}"
        );
    }
}
