//! The rules about starting lanes.

use serde_json::{Value, json};

use super::{Guard, configured};

fn spawn(agents: &[&str], key: &str, names: &[&str]) -> Value {
    json!({"id": "", "name": "subagent", "action": {"kind": "spawn", "agents": agents, key: names}})
}

#[test]
fn overrides_unguarded_routes_and_polling_tools_are_blocked_for_both_roles() {
    let home = configured("");
    let mut unfenced = spawn(&["worker"], "models", &[]);
    unfenced["unfenced"] = "the lane would not load the pack".into();
    let polling = json!({"id": "", "name": "bg_wait", "action": {"kind": "polling_wait"}});
    for role in ["root", "lane"] {
        let mut guard = Guard::open(&home, role);
        assert_eq!(guard.verdict(spawn(&["any"], "models", &[])), "allow");
        for (call, rule, named) in [
            (
                spawn(&["worker"], "overrides", &["thinking"]),
                "spawn-override",
                "`thinking`",
            ),
            (
                spawn(&["worker"], "unguarded_routes", &["gate"]),
                "spawn-unguarded",
                "`gate`",
            ),
            (unfenced.clone(), "spawn-unfenced", "would not load"),
            (polling.clone(), "polling-wait", "`bg_wait`"),
        ] {
            let decision = if (role, rule) == ("root", "spawn-override") {
                "ask"
            } else {
                "deny"
            };
            assert_eq!(guard.verdict(call.clone()), format!("{decision} {rule}"));
            assert!(guard.reason(call).contains(named), "{rule}");
        }
    }
}

#[test]
fn allow_lists_admit_only_their_agents_and_models_and_say_which() {
    let home = configured(
        r#"[loop-guard.spawn-allow-list]
        agents = ["worker", "review-*"]
        models = ["mock/*"]"#,
    );
    let mut guard = Guard::open(&home, "root");
    let admitted = spawn(&["worker", "review-api"], "models", &["mock/main"]);
    assert_eq!(guard.verdict(admitted), "allow");
    let reason = guard.reason(spawn(&["worker", "oracle"], "models", &[]));
    assert!(
        reason.contains("`oracle`") && reason.contains("`worker`, `review-*`"),
        "{reason}"
    );
    let other_model = spawn(&["worker"], "models", &["other/main"]);
    assert_eq!(guard.verdict(other_model), "deny spawn-allow-list");
}
