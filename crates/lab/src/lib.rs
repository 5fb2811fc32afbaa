//! Runs split policy experiments on the real tree, explains them and reports them.
//!
//! [`Rows`] are the work, an [`Arm`] is one way to index them, and [`run`] gives its [`Outcome`].
//! A [`Report`](report::Report) sets outcomes side by side.
//! This crate knows nothing of where rows come from, and prints nothing.
//!
//! ```
//! use highkey_lab::{Arm, Layout, Rows, RunOptions, run};
//! use highkey_plugin::Registry;
//!
//! // Ten warehouses, each numbering its own orders.
//! let mut rows = Rows::new("warehouse:int4,order:int4".parse()?);
//! for n in 0..50_000 {
//!     rows.push_values((n % 10, n / 10))?;
//! }
//!
//! let mut pages = Vec::new();
//! for policy in ["default", "postgres"] {
//!     let arm = Arm::named(Layout::Postgres, policy, &Registry::builtin())?;
//!     pages.push(run(&rows, &arm, &RunOptions::default(), |_| ())?.outcome.pages);
//! }
//! assert!(pages[1] < pages[0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advise;
mod arm;
mod explain;
mod index;
mod outcome;
pub mod report;
mod rows;
mod run;
pub mod statistics;
mod trace;

pub use advise::{Advice, advise};
pub use arm::{Arm, Layout};
pub use index::{Admission, Index};
pub use outcome::{ByteUse, Explanation, Growth, Outcome};
pub use rows::{Rows, Step};
pub use run::{Progress, Run, RunOptions, run};
pub use trace::Split;
