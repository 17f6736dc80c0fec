//! One module per command.

pub mod audit;
pub mod builds;
pub mod check;
pub mod completions;
pub mod dist;
pub mod doctor;
pub mod extension;
pub mod hook;
pub mod install;
pub mod log;
pub mod mcp;
pub mod pin;
pub mod prune;
pub mod report;
pub mod rollback;
pub mod rule;
pub mod run;
pub mod serve;
pub mod smoke;
pub mod start_loop;
pub mod status;
pub mod steer;
pub mod stop;
pub mod supervise;
pub mod trust;
pub mod uninstall;
