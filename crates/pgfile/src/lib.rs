#![doc = include_str!("../README.md")]

mod census;
mod checksum;
mod export;
mod import;
mod meta;
mod order;
mod rebuilt;
mod rows;
mod segments;
mod store;

pub use census::Summary;
pub use checksum::{Checksums, set_checksum};
pub use export::{export, export_with};
pub use import::IndexFile;
pub use meta::is_postgres_index;
pub use rows::{RowComparison, RowDifferences, Unmatched};
pub use store::FileStore;
