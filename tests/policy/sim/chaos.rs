//! Seeded runs that mix crashes, interrupts, compactions, clock jumps and a badly behaved model.
//!
//! `SIM_SEEDS=0..5000` runs more of them, and `SIM_SEEDS=17` replays one.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use fastrand::Rng;
use host_shim::observer::Event;
use loop_pack_tests::TestHome;
use loop_pack_tests::sim::{HOUR, MINUTE, SECOND, Sim};

use super::ledger::Ledger;
use super::moods::{Mood, MoodyModel};

const QUICK_SEEDS: &str = "0..12";
const MISHAPS_PER_RUN: usize = 40;
/// A spin may make this many requests while the brake takes hold, and then one in `SPIN_GAP_MS`.
const SPIN_ALLOWANCE: u64 = 36;
/// Half the longest delay, since a request that arms a wait is followed by one that ends the turn.
const SPIN_GAP_MS: u64 = 19 * MINUTE / 2;

struct Trial {
    sim: Sim,
    model: Rc<RefCell<MoodyModel>>,
    ledger: Ledger,
    random: Rng,
    /// How many of the simulation's calls, deliveries, notices and requests have been checked.
    checked: [usize; 4],
    /// When something last happened that excuses more requests, and how many there were since.
    spin: (u64, u64),
    may_hold: bool,
}

#[test]
fn no_wake_is_lost_or_doubled_every_wait_ends_and_requests_stay_bounded() {
    let seeds = std::env::var("SIM_SEEDS").unwrap_or(QUICK_SEEDS.into());
    let number = |text: &str| text.parse::<u64>().expect("SIM_SEEDS is N or FROM..TO");
    let seeds = match seeds.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(&seeds)..number(&seeds) + 1,
    };
    let mut hours = 0;
    let mut requests = 0;
    let mut wakes = 0;
    for seed in seeds {
        let Ok(trial) = catch_unwind(AssertUnwindSafe(|| Trial::new(seed).run())) else {
            panic!("seed {seed} failed; replay it with SIM_SEEDS={seed}");
        };
        hours += trial.sim.elapsed_ms() / HOUR;
        requests += trial.sim.requests.len();
        wakes += trial.ledger.delivered;
    }
    println!("{hours} hours, {requests} requests, {wakes} timers and watchers delivered");
    assert!(wakes > 0);
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let model = MoodyModel {
            mood: Mood::Works,
            random: random.fork(),
            armed: Vec::new(),
        };
        let model = Rc::new(RefCell::new(model));
        let home = TestHome::with_components();
        let configs = [
            "",
            "check.command = 'sleep 100; exit 1'",
            "check.command = 'sleep 100'",
            "budget = { requests = 60, time = '3h' }",
        ];
        home.configure(&format!(
            "[loop-continuation]\n{}",
            configs[random.usize(..configs.len())]
        ));
        let script = model.clone();
        Self {
            sim: Sim::in_home(Rc::new(home), "root", move |asked| {
                script.borrow_mut().reply(asked)
            }),
            model,
            ledger: Ledger::default(),
            random,
            checked: [0; 4],
            spin: (0, 0),
            may_hold: false,
        }
    }

    fn run(mut self) -> Self {
        self.send("/loop work");
        for _ in 0..MISHAPS_PER_RUN {
            let span_ms = self.span_ms();
            self.run_for(span_ms);
            self.mishap();
        }

        // Left in peace, everything must drain. A person's word lifts whatever holds wakes.
        self.set_mood(Mood::OnlyStops);
        for _ in 0..3 {
            self.run_for(8 * HOUR);
            self.send("carry on");
        }
        self.run_for(2 * HOUR);
        assert!(self.ledger.is_clear(), "a wake was lost");
        assert!(
            self.sim.is_idle() && !self.sim.is_waiting(),
            "a wait never ends"
        );
        let faults = self
            .sim
            .incidents()
            .into_iter()
            .filter(|entry| entry.kind.contains("fault"));
        assert_eq!(
            faults.map(|entry| entry.summary).collect::<Vec<_>>(),
            [""; 0]
        );
        self
    }

    fn span_ms(&mut self) -> u64 {
        let longest_ms = [SECOND, MINUTE, 10 * MINUTE, 2 * HOUR][self.random.usize(..4)];
        self.random.u64(..longest_ms)
    }

    fn mishap(&mut self) {
        match self.random.u8(..20) {
            0..3 => {
                self.sim.crash();
                let down_ms = self.span_ms();
                self.sim.run_for(down_ms);
                self.sim.restart();
                // The pack hears only now of what ended meanwhile.
                self.excuse();
            }
            3..5 => {
                self.sim.interrupt();
                self.may_hold = true;
                self.excuse();
            }
            5..7 => self.sim.observe(Event::Compacted),
            7..9 => {
                let by_ms = self.span_ms() as i64;
                self.sim
                    .move_clock(if self.random.bool() { by_ms } else { -by_ms });
                self.excuse();
            }
            9..12 => self.send("carry on"),
            12..14 => self.send("/loop work some more"),
            _ => {
                let mood = Mood::random(&mut self.random);
                self.set_mood(mood);
            }
        }
    }

    fn send(&mut self, text: &str) {
        self.sim.send(text);
        self.excuse();
    }

    fn set_mood(&mut self, mood: Mood) {
        self.model.borrow_mut().mood = mood;
        self.excuse();
    }

    fn excuse(&mut self) {
        self.spin = (self.sim.elapsed_ms(), 0);
    }

    fn run_for(&mut self, span_ms: u64) {
        let end_ms = self.sim.elapsed_ms() + span_ms;
        loop {
            let lanes = self.sim.live_lanes();
            if self.ledger.note_time(&self.sim) {
                self.excuse();
            }
            let acted = self.sim.act();
            if self.sim.live_lanes() < lanes {
                self.excuse();
            }
            self.check_news();
            if !acted && self.sim.is_idle() {
                self.check_rest();
            }
            if !acted && !self.sim.pass_time(end_ms) {
                return;
            }
        }
    }

    fn check_news(&mut self) {
        let Sim {
            calls,
            deliveries,
            notices,
            requests,
            ..
        } = &self.sim;
        let lengths = [calls.len(), deliveries.len(), notices.len(), requests.len()];
        let [call, delivery, notice, request] = std::mem::replace(&mut self.checked, lengths);
        let mut model = self.model.borrow_mut();
        for finished in &calls[call..] {
            model
                .armed
                .extend(self.ledger.note_call(&self.sim, finished));
        }
        deliveries[delivery..]
            .iter()
            .for_each(|text| self.ledger.note_delivery(text));
        for text in &notices[notice..] {
            if text.starts_with("Loop done") {
                self.ledger.cancel_all();
            }
            self.may_hold |= text.starts_with("Loop paused");
        }
        for asked in &requests[request..] {
            if model.mood == Mood::Works || asked.pause_ms >= MINUTE {
                self.spin = (asked.at_ms, 0);
            }
            self.spin.1 += 1;
            let allowed = SPIN_ALLOWANCE + (asked.at_ms - self.spin.0) / SPIN_GAP_MS;
            assert!(self.spin.1 <= allowed, "an unbraked spin: {:?}", model.mood);
        }
    }

    /// The agent is idle, and time is about to pass.
    fn check_rest(&mut self) {
        if self.sim.session().are_wakes_deferred().unwrap() {
            assert!(self.may_hold, "wakes are held for no reason");
            return;
        }
        self.may_hold = false;
        assert_eq!(
            self.ledger.overdue(&self.sim),
            None,
            "an idle agent is owed a wake"
        );
        let status = self.sim.status();
        let is_live = ["working", "waiting", "checking"]
            .iter()
            .any(|phase| status.contains(&format!("loop {phase}")));
        assert!(
            !is_live || self.sim.is_waiting(),
            "the loop died in silence: {status}"
        );
    }
}
