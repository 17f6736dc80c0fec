//! What it costs to list loops when there are many.

use host_shim::Conversation;
use host_shim::observer::Event;
use loop_pack_tests::{Agent, TestHome, succeed};
use serde_json::json;

use crate::measure::{in_turns, row, time};

pub fn by_number_of_loops() {
    let homes = [3_000, 300].map(with_paused_loops);
    for command in ["loops", "status"] {
        let [many, few] = in_turns(5, || {
            homes
                .each_ref()
                .map(|home| time(|| succeed(&mut home.loop_pack(&[command]))))
        });
        let ratio = many.div_duration_f64(few);
        row(
            &format!("`{command}` with 3,000 paused loops"),
            &format!("{many:.2?}, {ratio:.1} times"),
            &format!("with 300: {few:.2?}"),
        );
    }
}

fn with_paused_loops(count: usize) -> TestHome {
    // It has no binary to make records with, which takes long and which neither command reads.
    let home = TestHome::installed();
    let binary = home.dir.join("loop-pack/current/bin/loop-pack");
    std::fs::remove_file(binary).expect("the build's binary");
    let mut session = Agent::open(&home, "first").session;
    for number in 0..count {
        let id = format!("loop-{number}");
        session.switch_to(Conversation {
            id,
            ..session.conversation().clone()
        });
        session
            .run_command("loop", "Make the tests pass.")
            .expect("a loop");
        session
            .observe(Event::RequestStarted)
            .expect("a usable store");
        for _ in 0..5 {
            session.record("request", "made").expect("a usable store");
        }
        let pause = json!({"control": "pause", "why": "it needs a key"});
        session
            .run_command("loop", &pause.to_string())
            .expect("a pause");
    }
    home
}
