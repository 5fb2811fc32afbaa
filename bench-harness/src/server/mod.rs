//! Experiments on a real server, with the patch and the extension of `postgres/`.
//!
//! A [`Plan`] names scripts and chains. Each chain runs each script on a throw-away [`Server`] of
//! its own, once in every round, and is compared with the first chain.

mod chains;
mod cluster;
mod measure;
mod plan;
mod report;

pub use cluster::{ROLE, Server};
pub use measure::{Comparison, IndexResult, Measurement, Results, run};
pub use plan::{Plan, Script};
