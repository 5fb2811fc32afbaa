//! The benchmark matrix: a [`Plan`] of cells, which [`run`] turns into [`Results`].
//!
//! The plan's `compare` axes divide the cells into *cases*. The cells of one case are its *arms*:
//! they are timed in turns, on one machine, and each is compared with the first.
//!
//! ```
//! use highkey_bench_harness::matrix::{Plan, Policies, Shard, run};
//!
//! let plan: Plan = toml::from_str(r#"
//!     workloads = ["stock"]
//!     policies = ["default", "postgres"]
//!     bindings = ["linked"]
//!     rows = 50_000
//!     rounds = 0
//! "#)?;
//! let results = run(&plan, &Policies::for_plan(&plan, &[])?, Shard::ALL, &mut |_| ())?;
//! assert!(results.results[1].outcome.pages < results.results[0].outcome.pages);
//! # Ok::<(), anyhow::Error>(())
//! ```

mod baseline;
mod cell;
mod filter;
mod html;
mod measure;
mod plan;
mod policies;
mod results;
mod source;
mod spreadsheet;
mod text;

pub use baseline::Drift;
pub use cell::{Axis, Binding, Cache, Cell};
pub use filter::Filter;
pub use measure::{Event, run};
pub use plan::Plan;
pub use policies::Policies;
pub use results::{Comparison, Measurement, Results, Shard};
pub use source::TableSource;
pub(crate) use text::{change, summary_line};
