//! End-to-end tests, in one binary to save link time. Each topic is a module.

mod activity;
mod bare_harnesses;
mod claude;
mod codex;
mod compatibility;
mod conformance;
mod containment;
mod demo;
mod fences;
mod guard;
mod hooked;
mod install;
mod landing;
mod opencode;
mod pi;
mod projects;
mod protocol;
mod recorded_interface;
mod recorded_work;
mod report;
mod rig;
mod rules;
mod store_faults;
mod supervisor;
mod undo;
mod wait_tools;
