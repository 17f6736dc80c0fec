//! End-to-end tests, in one binary to save link time. Each topic is a module.

mod activity;
mod bare_harnesses;
mod containment;
mod pi_guard;
mod pi_lanes;
mod pi_restarts;
mod pi_waiting;
mod protocol;
mod install;
mod hooked;
mod report;
mod rig;
mod supervisor;
mod wait_tools;
mod pi_ceiling;
mod pi_loops;
mod sim;
