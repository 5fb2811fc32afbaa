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
pub use postgres::{PageProblem, Postgres};
pub use terms::{Downlink, Entry, Found, NewItem, Patch, Pivot, Position, Target};

// Shared by the other parts of highkey, and no promise to anyone else.
#[doc(hidden)]
pub use {
    postgres::RawTuple,
    redistribute::{PageSize, Redistribution},
};

mod sealed {
    pub trait Sealed {}

    impl Sealed for crate::Packed {}
    impl Sealed for crate::Postgres {}
    impl Sealed for crate::Portable {}
    impl Sealed for crate::Vectorised {}
}
