//! What `cargo xtask bench` runs: generated workloads, and the means to measure them.
//!
//! It uses highkey's crates only through their public interfaces, and none of them depends on it.
//!
//! ```
//! use highkey_bench_harness::workloads::Workload;
//!
//! let workload = Workload::named("order-line")?.with_rows(1000).with_seed(7);
//! assert_eq!(workload.schema().key_columns().len(), 4);
//! assert_eq!(workload.keys().count(), 1000);
//! # Ok::<(), anyhow::Error>(())
//! ```

pub mod calibration;
mod effort;
pub mod matrix;
pub mod peers;
mod provenance;
#[cfg(unix)]
pub mod server;
pub mod workloads;

pub use effort::Effort;
pub use provenance::Provenance;
