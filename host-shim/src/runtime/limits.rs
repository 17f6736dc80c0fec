//! The memory and the time that a component gets.

use wasmtime::{Store, StoreLimits, StoreLimitsBuilder};

const MEMORY_BYTES: usize = 256 << 20;
/// Fuel is about one unit an instruction, so this is about a second. Unlike a deadline, it does
/// not run out sooner on a busy machine.
const FUEL_PER_CALL: u64 = 2_000_000_000;
const FUEL_PER_INPUT_BYTE: u64 = 1_000;
/// A component's memory never shrinks, so an instance is not kept after more input than this.
pub const LARGE_INPUT_BYTES: usize = 256 << 10;

pub fn of_an_instance() -> StoreLimits {
    StoreLimitsBuilder::new()
        .memory_size(MEMORY_BYTES)
        .memories(1)
        .tables(8)
        .table_elements(100_000)
        .instances(64)
        .trap_on_grow_failure(true)
        .build()
}

pub fn refuel<T>(store: &mut Store<T>, input_bytes: usize) -> wasmtime::Result<()> {
    store.set_fuel(FUEL_PER_CALL + FUEL_PER_INPUT_BYTE * input_bytes as u64)
}
