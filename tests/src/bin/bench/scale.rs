//! What an event costs when much is pending.

use loop_pack_tests::serve::Client;
use loop_pack_tests::{TestHome, succeed};
use serde_json::json;

use crate::measure::{in_turns, row, time};

const ROUNDS: usize = 1_000;

type Event = fn(&mut Client);

const EVENTS: [(&str, Event); 3] = [
    ("A tool call", tool_call),
    ("The end of a turn", end_of_turn),
    ("A timer armed, fired and delivered", timer),
];

pub fn cost_per_event() {
    let homes = [TestHome::installed(), TestHome::installed()];
    let mut clients = [armed(&homes[0], 1_000, 200), armed(&homes[1], 1, 1)];
    for (name, event) in EVENTS {
        let [many, one] = in_turns(ROUNDS, || {
            clients.each_mut().map(|client| {
                time(|| {
                    event(client);
                    // The shim does some of an event's work after answering it.
                    client.ask(json!({"type": "ping"}))
                })
            })
        });
        let ratio = many.div_duration_f64(one);
        row(
            &format!("{name}, with 1,000 timers and 200 watchers"),
            &format!("{many:.1?}, {ratio:.1} times"),
            &format!("with one of each: {one:.1?}"),
        );
    }
    for home in &homes {
        succeed(&mut home.loop_pack(&["stop", "one"]));
    }
}

fn armed(home: &TestHome, timers: u32, watchers: u32) -> Client {
    let mut client = Client::open(home, json!([]));
    (0..timers).for_each(|number| client.arm(3_600 + number));
    for number in 0..watchers {
        let command = format!("sleep {}", 600 + number);
        client.run_tool("watch_start", json!({"command": command}));
    }
    client
}

fn tool_call(client: &mut Client) {
    let action = json!({"kind": "shell", "command": "git status --short"});
    let call = json!({"id": "call", "name": "bash", "action": action});
    client.ask(json!({"type": "tool_call", "call": call}));
    let event = json!({"kind": "tool_ended", "call": call, "text": "", "failed": false});
    client.ask(json!({"type": "observe", "event": event}));
}

fn end_of_turn(client: &mut Client) {
    client.ask(json!({"type": "before_settle", "ending": "completed", "text": "waiting"}));
    let event = json!({"kind": "settled", "ending": "completed"});
    client.ask(json!({"type": "observe", "event": event}));
}

fn timer(client: &mut Client) {
    client.arm(0);
    let wake = client.next_wake();
    client.ask(json!({"type": "acknowledge", "ids": wake["ids"]}));
}
