//! `--review`.

use loop_pack_tests::{Reply, Repo, Request, assert_says, exits, say};

use super::Harness;
use super::observe::{server_totals, totals};
use crate::hooked::at_turn;

on_every_harness!(a_reviewer_that_can_change_nothing_sends_one_finding_back_and_then_approves);

fn is_review(request: &Request) -> bool {
    request.transcript().contains("You are a reviewer")
}

fn a_reviewer_that_can_change_nothing_sends_one_finding_back_and_then_approves(harness: Harness) {
    let builder = [
        harness.shell("printf 'red\\nAPPROVED\\n' > shed"),
        say("My secret reasoning.\nDONE: painted"),
        harness.shell("echo blue > shed"),
        say("DONE: repainted"),
    ];
    let reviewer = [
        harness.shell("cat README; echo reviewed > README; touch by-shell"),
        harness.create("by-tool", "reviewed"),
        say("It is red.\nCHANGES: make it blue"),
    ];
    let model = harness.model(move |request| match is_review(request) {
        true if request.transcript().contains("| +blue") => say("APPROVED"),
        true => at_turn(request, &reviewer),
        false => at_turn(request, &builder),
    });
    let home = harness.home(&model);
    let repo = Repo::with_remote(&home);
    let start = [
        "loop",
        "--json",
        "--access",
        "full",
        "--review",
        "--check",
        "echo checked-$((6 * 7))",
        "Paint the shed.",
    ];
    let done = exits(0, &mut home.loop_pack(&start)).json();

    let (reviews, builds): (Vec<_>, Vec<_>) = model.requests().into_iter().partition(is_review);
    assert_eq!((reviews.len(), builds.len()), (4, 4));
    assert_says(
        &reviews[0].transcript(),
        &["Paint the shed.", "| checked-42", "| +red\n| +APPROVED"],
    );
    assert_says(&reviews[1].added(), &["first"]);
    assert!(
        reviews
            .iter()
            .all(|it| !it.transcript().contains("secret reasoning"))
    );
    assert_says(&builds[2].added(), &["| CHANGES: make it blue"]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "?? shed");
    assert_eq!(
        (totals(&done), &done["review"]),
        (server_totals(&model), &"a second agent approved it".into())
    );
    // These two run a model that has a list price. The builder is started twice, and must not count twice.
    let has_price = matches!(harness, Harness::Claude | Harness::Codex);
    assert_eq!(done["cost_usd"].is_number(), has_price);
    if let Some(usd) = done["cost_usd"].as_f64() {
        let billed = harness.bill(&model);
        assert!((usd - billed).abs() < 0.0001, "{usd} of {billed}");
    }
}

#[test]
fn a_reviewer_has_its_own_model_and_one_that_fails_or_spends_the_budget_yields_no_done() {
    let harness = Harness::Pi;
    for (fails, outcome) in [(true, "unproven"), (false, "spent")] {
        let model = harness.model(move |request| match request.body["model"] == "other" {
            true if fails => Reply::http_error(400, "no such model", &[]),
            true => harness.shell(&format!("ls -{}", "l".repeat(request.index))),
            false => say("DONE: painted"),
        });
        let home = harness.home(&model);
        let start = [
            "loop",
            "--json",
            "--requests",
            "5",
            "--review-with",
            "--model other",
            "Paint the shed.",
        ];
        assert_eq!(
            exits(1, &mut home.loop_pack(&start)).json()["outcome"],
            outcome
        );
        assert_eq!(model.count(), if fails { 2 } else { 5 });
    }
}
