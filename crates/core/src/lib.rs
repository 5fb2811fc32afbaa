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

pub use change::{change_pages, replay};
pub use disk::{Disk, DiskFile, FileLock, LockMode, OpenMode};
pub use error::{Damage, Error, IndexKind, Result};
pub use fault::Fault;
pub use ids::{FileId, Lsn, PageId, Tid};
pub use log::{CountingLog, Log};
pub use memory::MemoryStore;
pub use moment::{AsOf, Moment, Now, PageAsOf, PageVersions};
pub use os::OsDisk;
pub use page::{PAGE_HEADER_SIZE, PAGE_SIZE, Page};
pub use record::{
    Edit, KeySpan, Label, LoggedChange, LoggedRecord, MAX_RECORD_PAGES, PageChange, PageImage,
    Record, RecordKind,
};
pub use snapshot::Epoch;
pub use store::{Access, Logged, PageFormat, PageStore, WholePages, WriteGuard};
pub use visibility::Visibility;

// Shared by the other parts of highkey, and no promise to anyone else.
#[doc(hidden)]
pub use {
    change::replay_patches,
    counter::Counter,
    disk::sync_name_of_dir,
    os::windows_names,
    seed::test_seed,
    shortage::{CommittedWork, wait_out_shortage},
    snapshot::{SnapshotBudget, SnapshotCell},
    table::PageTable,
    version::Format,
};
