//! A concurrent Lehman and Yao B-tree of `(key, row id)` entries.
//!
//! The [`Tree`] is generic over the layout of its pages, the store that keeps them and the log that
//! records their changes. It knows nothing of files, caches or commits, and holds no split strategy:
//! a chain of policies chooses every cut. Keys are bytes in `highkey-key`'s encoding.
//!
//! `docs/btree.md` argues why its latching, page deletion and recovery are right.
//!
//! ```
//! use highkey_core::{CountingLog, MemoryStore, Tid};
//! use highkey_key::{KeyBuf, Schema};
//! use highkey_nbtree::{KeyRange, Tree, TreeOptions};
//! use highkey_page::{Entry, Packed};
//!
//! let schema: Schema = "city:text,year:int4".parse()?;
//! let layout = Packed::new(schema.clone());
//! let tree = Tree::create(layout, MemoryStore::new(), CountingLog::new(), TreeOptions::new())?;
//! for (row, values) in (0..).zip([("Oslo", 2024), ("Lima", 2023), ("Oslo", 2021)]) {
//!     let mut key = KeyBuf::new();
//!     schema.encode_key(values, &mut key)?;
//!     tree.insert(Entry::new(&key, Tid(row)))?;
//! }
//!
//! let mut oslo = KeyBuf::new();
//! schema.encode_prefix("Oslo", &mut oslo)?;
//! assert_eq!(tree.first(&oslo)?, Some(Tid(2)));
//! let mut cursor = tree.scan(KeyRange::prefix(&oslo));
//! assert_eq!(cursor.next_back()?.map(|entry| entry.tid), Some(Tid(0)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod allocate;
mod bulk;
mod check;
mod cursor;
mod delete;
mod descent;
mod format;
mod insert;
mod lookup;
mod meta;
mod options;
mod shape;
mod split;
mod stats;
mod tree;
mod unique;
mod unlink;
mod vacuum;
mod version3;

pub use bulk::{BulkLoader, Sorter};
pub use check::{CheckDepth, CheckReport, Fault, RowCheck};
pub use cursor::{Cursor, KeyRange, Leaves, MultiCursor};
#[doc(hidden)]
pub use cursor::{End as ScanEnd, Scan as ScanState};
pub use format::{TreeFormat, record_name};
pub use options::{TreeOptions, Uniqueness};
pub use shape::Shape;
pub use stats::{SplitEvent, TreeStats};
pub use tree::Tree;
pub use vacuum::VacuumReport;
