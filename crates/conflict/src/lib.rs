#![doc = include_str!("../README.md")]

mod reads;
mod span;
mod writes;

pub use reads::{Conflict, ReadSet};
pub use span::Span;
pub use writes::{Keys, Mark, RecentWrites, SortedKeys, Write};
