//! What a wait costs in model requests.

use std::time::Duration;

use loop_pack_tests::job::Job;

use crate::measure::row;

const BUILD: Duration = Duration::from_secs(20);

pub fn requests() {
    let pi = ("pi", Job::waiting_pi(BUILD));
    compare(pi, ("bare pi polling", Job::polling_pi(BUILD)));
    let codex = ("Codex", Job::waiting_codex(BUILD));
    compare(codex, ("a bare Codex goal", Job::spinning_codex(BUILD)));
}

fn compare((harness, job): (&str, Job), (peer_name, peer): (&str, Job)) {
    row(
        &format!("Requests in {harness}: during a wait of {BUILD:?}; for its end"),
        &format!("{}; {}", job.while_waiting, job.afterwards),
        &format!("{peer_name}: {} during the wait", peer.while_waiting),
    );
}
