#![doc = include_str!("../README.md")]

mod change;
#[doc(hidden)]
pub mod checksum;
mod counter;
mod disk;
mod error;
mod fault;
mod ids;
#[doc(hidden)]
pub mod inject;
mod log;
mod memory;
mod moment;
mod os;
mod page;
mod record;
mod seed;
mod shortage;
mod snapshot;
mod store;
mod table;
#[doc(hidden)]
pub mod varint;
mod version;
mod visibility;

#[doc(hidden)]
pub use change::replay_patches;
pub use change::{change_pages, replay};
#[doc(hidden)]
pub use counter::Counter;
#[doc(hidden)]
pub use disk::sync_name_of_dir;
pub use disk::{Disk, DiskFile, FileLock, LockMode, OpenMode};
pub use error::{Damage, Error, IndexKind, Result};
pub use fault::Fault;
pub use ids::{FileId, Lsn, PageId, Tid};
pub use log::{CountingLog, Log};
pub use memory::MemoryStore;
pub use moment::{AsOf, Moment, Now, PageAsOf, PageVersions};
pub use os::OsDisk;
#[doc(hidden)]
pub use os::windows_names;
pub use page::{PAGE_HEADER_SIZE, PAGE_SIZE, Page};
pub use record::{
    Edit, KeySpan, Label, LoggedChange, LoggedRecord, MAX_RECORD_PAGES, PageChange, PageImage,
    Record, RecordKind,
};
#[doc(hidden)]
pub use seed::test_seed;
#[doc(hidden)]
pub use shortage::{CommittedWork, wait_out_shortage};
pub use snapshot::Epoch;
#[doc(hidden)]
pub use snapshot::{SnapshotBudget, SnapshotCell};
pub use store::{Access, Logged, PageFormat, PageStore, WholePages, WriteGuard};
#[doc(hidden)]
pub use table::PageTable;
#[doc(hidden)]
pub use version::Format;
pub use visibility::Visibility;
