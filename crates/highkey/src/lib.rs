#![doc = include_str!("../README.md")]
//!
//! | To | Use |
//! |---|---|
//! | keep values by key, as a `BTreeMap` would | [`Database::table`], [`Table`] |
//! | find them by something else too | [`Table::index`] |
//! | read and write as if nothing else ran | [`Database::transact`], [`Database::begin`] |
//! | read several things as of one moment | [`Database::snapshot`] |
//! | change several entries, all or none | [`Database::batch`] |
//! | index rows that you keep yourself | [`Database::create_index`], [`Index`] |
//! | find whole keys only, but faster | [`IndexOptions::hashed`], [`Session`] |
//! | load many unsorted entries | [`Database::build_index`] |
//! | give space back | [`Database::compact`] |
//! | back up or replicate | [`Source`], [`Standby`] |
//!
//! The repository's `docs/library.md` is a guide. `docs/durability.md` states what survives a
//! crash, and `docs/transactions.md` what concurrent readers and writers can see.

mod agreement;
mod batch;
mod bulk;
mod catalog;
mod changes;
mod checkpoint;
mod chunk_policy;
mod commit;
mod compact;
mod counts;
mod database;
mod definition;
mod engine;
mod highest_row;
mod index;
mod lifecycle;
mod locks;
mod lookup;
mod open;
mod open_index;
mod open_table;
mod options;
mod reading;
mod replay;
mod retry;
mod salvage;
mod scan;
mod session;
mod snapshot;
mod source;
mod standby;
mod storage;
pub mod table;
mod table_format;
mod transaction;
mod wire;

pub use batch::Batch;
pub use bulk::IndexBuilder;
pub use compact::CompactReport;
pub use database::{Database, Stats};
pub use definition::{IndexOptions, Layout};
pub use highkey_core::{Error, Fault, IndexKind, Lsn, Result, Tid, Visibility};
pub use highkey_hash::{CountRule, HashOptions, HashStats, Shape as HashShape};
pub use highkey_key::{
    Column, ColumnType, FromValue, FromValues, KeyError, Schema, ToValue, ToValues, Value,
};
pub use highkey_nbtree::{CheckDepth, Shape, TreeStats, Uniqueness, VacuumReport};
pub use highkey_plugin::Registry;
/// For writing a split policy to put in a [`Registry`].
pub use highkey_policy as policy;
pub use index::Index;
pub use open_index::report::CheckReport;
pub use options::Options;
pub use scan::{MultiScan, Row, Scan};
pub use session::Session;
pub use snapshot::Snapshot;
pub use snapshot::view::View;
pub use source::{Shipper, Source};
pub use standby::Standby;
#[cfg(feature = "serde")]
pub use table::Json;
pub use table::{SecondaryIndex, Table};
pub use transaction::{Savepoint, Transaction};

/// For tools: keys that are already encoded, pages, log records and other file systems.
pub mod raw {
    pub use highkey_core::{Disk, FileId, PageId};
    pub use highkey_key::KeyBuf;
    pub use highkey_nbtree::KeyRange;
    pub use highkey_page::Entry;

    pub use crate::index::inspect::{PageContents, PageSummary};
    pub use crate::source::dump::{LogRecord, LogRecords, RecordTotals};
}

/// A wrong key, schema or policy is the caller's mistake, and its message says which.
#[cold]
fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::InvalidInput(problem.to_string())
}
