//! Ids, errors, pages and the storage traits through which the parts of highkey meet.
//!
//! An index sees its pages through a [`PageStore`] and records its changes in a [`Log`]; a store
//! and a log see their files through a [`Disk`]. This crate defines those seams and the plainest
//! implementation of each. It knows nothing of keys, trees or caching.
//!
//! A page changes in one way only: [`change_pages`] logs a record and then applies it, with the
//! code that [`replay`] runs after a crash.
//!
//! ```
//! use highkey_core::*;
//!
//! let (store, log) = (MemoryStore::new(), CountingLog::new());
//! let mut image = Page::boxed();
//! image.put(PAGE_HEADER_SIZE, b"hello");
//!
//! let mut page = store.overwrite(PageId(0))?;
//! let label = Label::new(RecordKind(1), store.file());
//! let lsn = change_pages(&log, label, &WholePages, &mut [(&mut page, Edit::Replace(&image))])?;
//! drop(page);
//!
//! assert_eq!(store.read(PageId(0), Access::Normal)?.lsn(), lsn);
//! # Ok::<(), Error>(())
//! ```

mod change;
mod counter;
mod disk;
mod error;
mod ids;
#[doc(hidden)]
pub mod inject;
mod log;
mod memory;
mod os;
mod page;
mod record;
mod seed;
mod snapshot;
mod store;
mod table;
pub mod varint;
mod visibility;

pub use change::{Logged, change_pages, replay};
pub use counter::Counter;
pub use disk::{Disk, DiskFile, FileLock, LockMode, OpenMode};
pub use error::{Damage, Error, Result};
pub use ids::{FileId, Lsn, PageId, Tid};
pub use log::{CountingLog, Log};
pub use memory::MemoryStore;
pub use os::OsDisk;
pub use page::{PAGE_HEADER_SIZE, PAGE_SIZE, Page};
pub use record::{
    Edit, Label, LoggedChange, LoggedRecord, PageChange, PageImage, Record, RecordKind,
};
#[doc(hidden)]
pub use seed::test_seed;
pub use snapshot::{Epoch, SnapshotBudget, SnapshotCell};
pub use store::{Access, MAX_RECORD_PAGES, PageFormat, PageStore, WholePages, WriteGuard};
pub use table::PageTable;
pub use visibility::Visibility;
