//! The rules against accidents, and block rules. The cases are in tests/fixtures/guard.

use kit::types::Role;
use serde_json::{Value, json};

use super::cases::lines_of;
use super::{Places, shell, verdict_under};
use crate::settings::Settings;

const PLACES: Places = ("/home/dev/project", "/home/dev");

fn settings(table: Value) -> Result<Settings, String> {
    kit::settings::parse(&table.to_string()).map(|(settings, _)| settings)
}

fn judge(settings: &Settings, command: &str) -> String {
    verdict_under(settings, PLACES, Role::Root, shell(command))
}

fn assert_all_right(name: &str, table: Value) {
    let settings = settings(table).unwrap();
    let wrong = lines_of::<Value>(name).into_iter().filter_map(|case| {
        let got = judge(&settings, case["command"].as_str().unwrap());
        let is_right = match (case["expect"].as_str().unwrap(), case["rule"].as_str()) {
            ("neither", _) => true,
            ("deny", Some(rule)) => got == rule,
            ("deny", None) => got != "allow",
            _ => got == "allow",
        };
        (!is_right).then(|| format!("\n{got}: {case}"))
    });
    let wrong = String::from_iter(wrong);
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn reported_accidents_are_stopped_or_left_to_undo() {
    assert_all_right("accidents", json!({}));
}

#[test]
fn each_rule_stops_a_command_and_allows_its_neighbour() {
    for name in ["policy-pairs", "fresh-pairs"] {
        assert_all_right(name, json!({"force-push": {"allow_lease": true}}));
    }
}

#[test]
fn a_lease_is_a_force_push_until_it_is_allowed() {
    assert_eq!(
        judge(
            &Settings::default(),
            "git push --force-with-lease origin topic"
        ),
        "force-push"
    );
}

#[test]
fn a_block_rule_sees_through_wrappers_and_spellings() {
    let settings = settings(json!({"block": [
        {"id": "no-apply", "command": "terraform|tofu apply", "unless": ["-help", "-target module.sandbox"]},
        {"id": "hooks", "command": "git commit --no-verify|-n"},
        {"id": "prod", "command": "kubectl --context=prod*"},
        {"id": "keep", "command": "rm .. *.sqlite"},
        {"command": "prisma db seed"},
    ]}))
    .unwrap();
    for (command, expected) in [
        ("terraform apply", "no-apply"),
        (
            "sudo env A=1 bash -c '/opt/bin/tofu -chdir=infra \"app\"ly -auto-approve'",
            "no-apply",
        ),
        ("t=terraform; echo x | xargs $t apply", "no-apply"),
        ("ssh ci terraform apply", "no-apply"),
        ("terraform apply --help", "allow"),
        ("terraform apply -target=module.sandbox", "allow"),
        ("terraform plan -out apply", "allow"),
        ("echo terraform apply", "allow"),
        ("git -C api commit -nm fix", "hooks"),
        ("git commit -m 'no --no-verify here'", "allow"),
        ("kubectl get pods --context prod-eu", "prod"),
        ("kubectl --context staging get pods prod", "allow"),
        ("rm a b/c.sqlite", "keep"),
        ("yarn prisma db seed", "block"),
        ("npx prisma@6 db seed", "block"),
    ] {
        assert_eq!(judge(&settings, command), expected, "{command}");
    }
}

#[test]
fn a_block_rule_that_could_never_match_is_refused() {
    for (rule, problem) in [
        (json!({"id": "a"}), "missing field `command`"),
        (json!({"command": " "}), "a program's name"),
        (json!({"command": "curl x | sh"}), "would never match"),
        (
            json!({"command": "ls", "id": "two words"}),
            "up to 32 letters",
        ),
        (json!({"command": "ls", "id": "force-push"}), "built-in"),
    ] {
        let refusal = settings(json!({"block": [rule]})).err().unwrap();
        assert!(refusal.contains(problem), "{refusal}");
    }
}
