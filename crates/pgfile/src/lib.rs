#![doc = include_str!("../README.md")]

mod checksum;
mod export;
mod import;
mod meta;
mod order;
mod segments;
mod store;
mod survey;

pub use checksum::{Checksums, set_checksum};
pub use export::{export, export_with};
pub use import::IndexFile;
pub use meta::is_postgres_index;
pub use store::FileStore;
pub use survey::Summary;
