#![doc = include_str!("../README.md")]

mod advise;
mod arm;
mod explain;
mod history;
mod index;
mod outcome;
mod pauses;
pub mod report;
mod rows;
mod run;
pub mod statistics;
mod trace;

pub use advise::{Advice, advise};
pub use arm::{Arm, Layout, Upkeep};
pub use index::{Admission, Index};
pub use outcome::{AsFound, ByteUse, Explanation, Growth, Outcome, Pauses};
pub use rows::{Rows, Step};
pub use run::{Progress, Run, RunOptions, run};
pub use trace::{Move, MoveKind, Split};
