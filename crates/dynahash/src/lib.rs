#![doc = include_str!("../README.md")]

mod entry;
mod iter;
mod map;
mod table;

pub use entry::{Entry, OccupiedEntry, VacantEntry};
pub use iter::{Drain, IntoIter, Iter, IterMut, Scan};
pub use map::DynaHash;
