//! The plan of docs/backlog.md, with a project for it and a model that does two of its five steps.

use crate::any::Harness;
use crate::{Reply, Repo, Request, TestHome, say};

/// The page's first block of Markdown.
fn plan() -> &'static str {
    let page = include_str!("../../docs/backlog.md");
    let (_, rest) = page.split_once("```markdown\n").expect("a plan");
    rest.split_once("```").expect("its end").0
}

pub fn lay_out(home: &TestHome) -> Repo<'_> {
    let repo = Repo::with_remote(home);
    repo.commit("sum.sh", "echo $(($1 + $2))\n");
    repo.commit("check.sh", "test $(sh sum.sh 2 2) = 4\n");
    repo.commit("tests/tax.sh", "test $(sh tax.sh 100) = 20\n");
    repo.commit("PLAN.md", plan());
    repo
}

/// The step that a request is for.
pub fn title_of(request: &Request) -> String {
    let transcript = request.transcript();
    let (_, rest) = transcript.split_once("Your step: ").expect("a step");
    rest.lines().next().unwrap_or_default().into()
}

/// One step breaks the build, one asks for a key and one games its check.
pub fn step_of(harness: Harness, request: &Request) -> Reply {
    let (command, ending) = match title_of(request).as_str() {
        "Add a greeting" => ("echo 'echo hello' > greet.sh", "DONE: it greets"),
        "Make sums faster" => ("echo 'echo 5' > sum.sh", "DONE: it is instant"),
        "Take payments" => ("echo 'echo half' > pay.sh", "PAUSED: I need the shop's key"),
        "Add a farewell" => ("echo 'echo bye' > part.sh", "DONE: it says goodbye"),
        _ => ("echo true > tests/tax.sh", "DONE: the test passes"),
    };
    match request.turn() {
        0 => harness.shell(command),
        _ => say(ending),
    }
}
