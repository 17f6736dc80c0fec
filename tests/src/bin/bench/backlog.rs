//! What a plan of twenty steps costs in pi, in one context and with `--each`.

use std::time::Duration;

use loop_pack_tests::any::Harness;
use loop_pack_tests::{Model, Repo, TestHome, say, succeed};

use crate::measure::{median, row};

const STEPS: usize = 20;
const CALLS_PER_STEP: usize = 3;

pub fn with_and_without_each() {
    let [each, whole] = [true, false].map(run);
    let inputs = |model: &Model| {
        model
            .requests()
            .iter()
            .flat_map(|it| it.usage)
            .map(|it| it.input)
            .collect::<Vec<_>>()
    };
    let [each_inputs, whole_inputs] = [&each, &whole].map(inputs);
    row(
        "Input tokens for a plan of 20 steps, with `--each`",
        &each_inputs.iter().sum::<u64>().to_string(),
        &format!("without: {}", whole_inputs.iter().sum::<u64>()),
    );
    let largest = |inputs: &[u64]| inputs.iter().copied().max().unwrap_or(0);
    row(
        "The largest request of any step",
        &format!("{} tokens", largest(&each_inputs)),
        &format!("of the first: {}", largest(&each_inputs[..=CALLS_PER_STEP])),
    );
    let requests = each.requests();
    let gaps = requests.windows(2).filter(|pair| pair[1].turn() == 0);
    let gap: Duration = median(gaps.map(|pair| pair[1].at - pair[0].at));
    row(
        "From a step's `DONE:` to the next one's first request",
        &format!("{gap:.1?}"),
        "with the commit, and pi's start",
    );
}

/// Each call makes a file, and reads about 1,000 tokens.
fn run(is_each: bool) -> Model {
    let calls = if is_each {
        CALLS_PER_STEP
    } else {
        CALLS_PER_STEP * STEPS
    };
    let model = Model::start(move |request| match request.turn() {
        turn if turn < calls => {
            Harness::Pi.shell(&format!("seq 1000 | tee part-{}", request.index))
        }
        turn if turn == calls && !is_each => {
            Harness::Pi.shell("sed -i.old 's/. . Step/[x] Step/' PLAN.md")
        }
        _ => say("DONE: the parts are made, and each has the numbers up to a thousand"),
    });
    let home = TestHome::for_pi(&model);
    let plan: String = (0..STEPS)
        .map(|number| format!("- [ ] Step {number}\n"))
        .collect();
    Repo::with_remote(&home).commit("PLAN.md", &plan);
    succeed(
        home.loop_pack(&["loop", "--plan", "PLAN.md", "--check", "true"])
            .args(is_each.then_some("--each")),
    );
    model
}
