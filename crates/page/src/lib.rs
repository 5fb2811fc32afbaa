#![doc = include_str!("../README.md")]

mod bytes;
mod cpu;
mod entries;
mod lanes;
mod layout;
mod links;
mod packed;
mod postgres;
mod redistribute;
mod terms;

pub use cpu::{Cpu, Portable, Vectorised};
pub use entries::Entries;
pub use layout::{BuildLevel, NodeLayout, PageBuilder, Payload, SplitPlan};
pub use links::{Flags, Links};
pub use packed::Packed;
#[doc(hidden)]
pub use postgres::RawTuple;
pub use postgres::{PageProblem, Postgres};
#[doc(hidden)]
pub use redistribute::{PageSize, Redistribution};
pub use terms::{Downlink, Entry, Found, NewItem, Patch, Pivot, Position, Target};

mod sealed {
    pub trait Sealed {}

    impl Sealed for crate::Packed {}
    impl Sealed for crate::Postgres {}
    impl Sealed for crate::Portable {}
    impl Sealed for crate::Vectorised {}
}
