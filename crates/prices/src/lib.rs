//! What models charge for tokens: list prices, and those that the user adds.

mod entry;
mod names;
mod price;
mod table;

pub use price::{Price, Tokens};
pub use table::Table;
