#![doc = include_str!("../README.md")]

mod allocate;
mod append;
mod apply;
mod bulk;
mod check;
mod cursor;
mod delete;
mod descent;
mod draft;
mod family;
mod format;
mod insert;
mod lookup;
mod merge;
mod meta;
mod options;
mod past;
mod scratch;
mod shape;
mod split;
mod spread;
mod stats;
mod tree;
mod unique;
mod unlink;
mod upkeep;
mod vacuum;
mod version3;

pub use apply::Change;
pub use bulk::{BulkLoader, Sorter};
pub use check::{CheckDepth, CheckReport, RowCheck};
pub use cursor::{Cursor, Direction, KeyRange, Leaves, MultiCursor};
pub use format::{TreeFormat, record_name};
pub use highkey_core::Fault;
pub use options::{TreeOptions, Uniqueness};
pub use past::PastTree;
pub use shape::Shape;
pub use stats::{MoveEvent, MoveKind, MovedPage, SplitEvent, TreeStats};
pub use tree::Tree;
pub use vacuum::VacuumReport;

// Shared by the other parts of highkey, and no promise to anyone else.
#[doc(hidden)]
pub use {
    cursor::{End as ScanEnd, Scan as ScanState},
    meta::pages_claimed,
};
