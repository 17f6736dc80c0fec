//! Loads loop-pack's components into a harness. The shim is mechanism only: what to block, when to
//! wake and whether to continue are decided by the components.

pub mod adapters;
mod command_line;
mod config;
mod doorbell;
mod home;
mod incident;
mod machine;
pub mod manifest;
mod pack;
mod probe;
mod runtime;
pub mod serve;
mod session;
pub mod store;
mod supervisor;
mod wit;

pub use doorbell::Doorbell;
pub use home::{Harness, Home};
pub use machine::{Machine, now_ms};
pub use manifest::{ComponentEntry, ComponentKind, Manifest};
pub use pack::Pack;
pub use runtime::rule_name;
pub use session::{Conversation, Delivery, Directive, Session};
pub use store::Store;
pub use supervisor::supervise;
pub use wit::{
    alarms, commands, gate, observer, pending, probes, processes, shell, shell_observer, tools,
    turns, types,
};
