#![doc = include_str!("../README.md")]
//!
//! Latches are taken in this order: a bucket page, its overflow pages, the same two
//! for the bucket that it is splitting into, the metapage, and last a directory page or a free one.
//! The repository's `docs/hash.md` has the format and the reasons.

mod address;
mod bucket;
mod bulk;
mod check;
mod copy;
mod count;
mod delete;
mod draft;
mod format;
mod index;
mod insert;
mod lookup;
mod mapping;
mod merge;
mod options;
mod outline;
mod page;
mod past;
mod patch;
mod session;
mod sort;
mod split;
mod stats;
mod sweep;
mod vacuum;

pub use bulk::{BuildPlan, BulkLoader};
pub use check::CheckReport;
pub use copy::BucketCopy;
pub use count::{CountRule, MAX_PENDING};
pub use format::{HashFormat, describe_record, record_name};
pub use highkey_core::Fault;
pub use index::HashIndex;
pub use options::HashOptions;
pub use page::chain::MAX_KEY_SIZE;
#[doc(hidden)]
pub use page::meta::pages_claimed;
pub use past::PastIndex;
pub use session::{IndexHandle, Session};
pub use stats::{HashStats, Shape};
pub use vacuum::VacuumReport;
