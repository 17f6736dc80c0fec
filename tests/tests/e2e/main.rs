//! End-to-end tests, in one binary to save link time. Each topic is a module.

mod activity;
mod bare_harnesses;
mod compatibility;
mod containment;
mod demo;
mod guard;
mod holds;
mod hooked;
mod install;
mod pi_ceiling;
mod pi_guard;
mod pi_lanes;
mod pi_loops;
mod pi_restarts;
mod pi_waiting;
mod protocol;
mod report;
mod rig;
mod rules;
mod supervisor;
mod wait_tools;
