//! A buffer pool: a [`PageStore`](highkey_core::PageStore) over files, in a fixed amount of memory.
//!
//! One [`BufferPool`] serves many files, each through a [`PoolFile`]. It verifies every page that it
//! reads, never writes a page before the log that covers it, and keeps the pages that are used
//! repeatedly through a scan of any length. It knows nothing of what a page holds past the common
//! header, or of how the log and the disk do their work.
//!
//! A thousand pages of your own, through a pool that holds sixteen:
//!
//! ```
//! use std::sync::Arc;
//!
//! use highkey_buffer::BufferPool;
//! use highkey_core::*;
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("squares");
//! let log = Arc::new(CountingLog::new());
//! let pool = BufferPool::new(BufferPool::MIN_BYTES, log.clone())?;
//! let file = pool.open(FileId(1), OsDisk.open(&path, OpenMode::Create)?)?;
//!
//! let label = Label::new(RecordKind(1), file.file());
//! let mut image = Page::boxed();
//! for n in 0..1000 {
//!     image.set_u32(PAGE_HEADER_SIZE, n * n);
//!     let mut page = file.overwrite(PageId(n))?;
//!     change_pages(&log, label, &WholePages, &mut [(&mut page, Edit::Replace(&image))])?;
//! }
//! file.flush()?;
//!
//! assert_eq!(file.read(PageId(12), Access::Normal)?.u32_at(PAGE_HEADER_SIZE), 144);
//! assert_eq!(pool.stats().writes, 1000);
//! # Ok::<(), Error>(())
//! ```

mod arena;
mod backing;
mod evict;
mod file;
mod guard;
mod latch;
mod pool;
mod protocol;
mod replacement;
mod sync;

pub use file::PoolFile;
pub use guard::{PoolReadGuard, PoolWriteGuard};
pub use pool::{BufferPool, PoolStats};
