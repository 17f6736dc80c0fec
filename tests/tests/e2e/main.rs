//! End-to-end tests, in one binary to save link time. Each topic is a module.

mod bare_harnesses;
mod rig;
