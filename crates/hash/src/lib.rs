//! A concurrent linear hash index of `(key, row id)` entries.
//!
//! The [`HashIndex`] is generic over the store that keeps its pages and the log that records their
//! changes. It knows nothing of files, caches or commits. Keys are bytes in `highkey-key`'s
//! encoding, which it decodes only for messages.
//!
//! An index grows by its count of entries, which is on the metapage. Threads that write through a
//! [`Session`] do not queue there: they hand in their counts when the page is free.
//!
//! Latches are taken in this order: a bucket page, its overflow pages along the chain, the same two
//! for the bucket that it is splitting into, the metapage, and last a directory page or a free one.
//! `docs/hash.md` has the format and the reasons.
//!
//! ```
//! use highkey_core::{CountingLog, MemoryStore, Tid};
//! use highkey_hash::{HashIndex, HashOptions, Session};
//! use highkey_key::{KeyBuf, Schema};
//!
//! let schema: Schema = "city:text".parse()?;
//! let (store, log) = (MemoryStore::new(), CountingLog::new());
//! let index = &HashIndex::create(schema.clone(), store, log, HashOptions::new())?;
//!
//! let (mut session, mut key) = (Session::new(), KeyBuf::new());
//! for (row, city) in (0..).zip(["Oslo", "Lima", "Oslo"]) {
//!     schema.encode_key(city, &mut key)?;
//!     session.insert(&index, &key, Tid(row))?;
//! }
//! session.hand_in()?;
//!
//! assert_eq!(index.get(&key)?, [Tid(0), Tid(2)]);
//! assert_eq!(index.shape()?.counted_rows, 3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod bucket;
mod bulk;
mod check;
mod count;
mod draft;
mod format;
mod index;
mod lookup;
mod mapping;
mod options;
mod page;
mod patch;
mod session;
mod split;
mod stats;
mod sweep;
mod vacuum;
mod write;

pub use bulk::{BuildPlan, BulkLoader};
pub use check::{CheckReport, Fault};
pub use count::{CountRule, MAX_PENDING};
pub use format::{HashFormat, describe_record, record_name};
pub use index::HashIndex;
pub use options::HashOptions;
pub use page::chain::MAX_KEY_SIZE;
pub use session::{IndexHandle, Session};
pub use stats::{HashStats, Shape};
pub use vacuum::VacuumReport;
