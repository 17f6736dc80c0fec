//! Loads loop-pack's components into a harness. The shim is mechanism only: what to block, when to
//! wake and whether to continue are decided by the components.

mod command_line;
mod config;
mod conversation;
mod doorbell;
mod home;
mod incident;
mod machine;
pub mod manifest;
pub mod ownership;
mod pack;
mod probe;
mod project;
mod runtime;
pub mod serve;
mod session;
pub mod store;
mod supervisor;
mod wit;

pub use command_line::{read_as_command, usual_shell};
pub use config::{Config, PROJECTS};
pub use conversation::{Conversation, Directive, Identity};
pub use doorbell::{Doorbell, make_fifo};
pub use home::{Home, create_private_dir};
pub use machine::{Machine, detach, now_ms, spawn_detached};
pub use manifest::{ComponentEntry, ComponentKind, Manifest};
pub use pack::Pack;
pub use project::{Project, Standing};
pub use runtime::{Needs, rule_name};
pub use session::{Amendments, Delivery, Session, Usage, fit};
pub use store::Store;
pub use supervisor::supervise;
pub use wit::{
    alarms, commands, context, gate, observer, pending, probes, processes, shell, shell_observer,
    tools, turns, types,
};
