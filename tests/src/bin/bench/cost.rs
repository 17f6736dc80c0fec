//! What a wait costs in dollars, on virtual time, for each habit, length, context and cache.

use host_shim::context::Compaction;
use loop_pack_tests::sim::costs::{Habit, Wait};
use loop_pack_tests::sim::{MINUTE, Provider};

const MINUTES: [u64; 6] = [1, 4, 20, 45, 120, 480];
const CONTEXTS: [u64; 3] = [20_000, 150_000, 400_000];
const CACHE_MINUTES: [u64; 3] = [5, 30, 60];
const USUAL_CONTEXT: u64 = 150_000;
const REQUESTS_AFTER: usize = 10;

pub fn by_habit() {
    println!(
        "| The model | 20 min, bare | with the pack | 8 h, bare | with the pack |\n|---|---|---|---|---|"
    );
    for (habit, name) in Habit::ALL {
        let cells = [20, 480].into_iter().flat_map(|minutes| {
            let wait = in_a_loop(habit, minutes, USUAL_CONTEXT, 5);
            [wait.without_the_pack(), wait.with_the_pack("")]
        });
        let cells = cells.map(|spent| format!("${:.2}, {}", spent.meter.usd, spent.requests));
        println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
    }
    println!(
        "\n| The model | Beside bare, in a chat | in a loop | with an uncached summary | Beside the best | Tokens on a subscription |\n|---|---|---|---|---|---|"
    );
    for (habit, name) in Habit::ALL {
        println!("| {name} | {} |", worst_ratios(habit).join(" | "));
    }
    println!();
}

fn in_a_loop(habit: Habit, minutes: u64, context_tokens: u64, cache_minutes: u64) -> Wait {
    Wait {
        habit,
        length_ms: minutes * MINUTE,
        context_tokens,
        provider: Provider::with_cache_of(cache_minutes),
        is_in_a_loop: true,
    }
}

/// The highest of each ratio, with the cell that has it.
fn worst_ratios(habit: Habit) -> [String; 5] {
    let mut worst: [(f64, String); 5] = Default::default();
    for minutes in MINUTES {
        for context in CONTEXTS {
            for cache in CACHE_MINUTES {
                let ratios = ratios(in_a_loop(habit, minutes, context, cache));
                for (worst, ratio) in worst.iter_mut().zip(ratios) {
                    if let Some(ratio) = ratio.filter(|ratio| *ratio > worst.0) {
                        *worst = (ratio, format!("{minutes}, {}k, {cache}", context / 1000));
                    }
                }
            }
        }
    }
    worst.map(|(ratio, cell)| format!("{ratio:.2} ({cell})"))
}

/// The last three are taken only at the usual context.
fn ratios(wait: Wait) -> [Option<f64>; 5] {
    let usd = |wait: Wait| wait.with_the_pack("").meter.usd;
    let bare_usd = wait.without_the_pack().meter.usd;
    let loop_usd = usd(wait);
    let mut in_a_chat = wait;
    in_a_chat.is_in_a_loop = false;
    let mut uncached = wait;
    uncached.provider.compaction = Some(Compaction::Uncached);
    let is_usual = wait.context_tokens == USUAL_CONTEXT;
    [
        Some(usd(in_a_chat) / bare_usd),
        Some(loop_usd / bare_usd),
        is_usual.then(|| usd(uncached) / bare_usd),
        is_usual.then(|| loop_usd / wait.least_usd()),
        is_usual.then(|| tokens_beside_no_compaction(wait)),
    ]
}

fn tokens_beside_no_compaction(mut wait: Wait) -> f64 {
    wait.provider.is_metered = false;
    let [with, without] = ["", "[loop-wait.cache]\ncompact_above = 0"].map(|config| {
        let mut meter = wait.with_the_pack(config).meter;
        (0..REQUESTS_AFTER).for_each(|_| drop(meter.request(wait.length_ms)));
        meter.tokens as f64
    });
    with / without
}
