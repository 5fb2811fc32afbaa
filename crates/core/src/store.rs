//! The seam behind which pages are kept and latched.

use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use crate::{Damage, Epoch, FileId, Page, PageId, Result};

/// Why a page is being read, which tells a cache what it is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// An ordinary visit.
    Normal,
    /// A visit by a scan, which is no sign that the page will be wanted again.
    Scan,
    /// A page that is read far more than written: the store should keep a
    /// [snapshot](PageStore::snapshot) of it.
    Snapshot,
}

/// The pages of one file, each behind a reader-writer latch.
///
/// A guard keeps its page latched and in memory. Latches are not re-entrant, and the order in which
/// they are taken is the caller's business. A page number at or past [`page_count`](Self::page_count)
/// is an [`Error::Corrupt`](crate::Error::Corrupt).
pub trait PageStore: Send + Sync {
    /// A shared latch.
    type Read<'a>: Deref<Target = Page>
    where
        Self: 'a;

    /// An exclusive latch.
    type Write<'a>: WriteGuard
    where
        Self: 'a;

    /// The file's name in log records.
    fn file(&self) -> FileId;

    /// The file's name in messages.
    fn path(&self) -> &Path;

    /// One more than the highest page that exists, on disk or only in memory.
    fn page_count(&self) -> u32;

    /// Has `format` validate every page that comes from disk from now on. Call it before reading.
    fn set_format(&mut self, format: Arc<dyn PageFormat>);

    /// Latches a page for reading.
    fn read(&self, id: PageId, access: Access) -> Result<Self::Read<'_>>;

    /// Latches a page for writing.
    fn write(&self, id: PageId) -> Result<Self::Write<'_>>;

    /// Latches a page for writing, unless that means waiting for another holder.
    fn try_write(&self, id: PageId) -> Result<Option<Self::Write<'_>>>;

    /// Latches a page in order to replace it, without reading it: the guard may show anything.
    ///
    /// The page may lie less than [`MAX_RECORD_PAGES`](crate::MAX_RECORD_PAGES) past the end, and the
    /// file grows when it is changed. A guard dropped without a change leaves no trace.
    fn overwrite(&self, id: PageId) -> Result<Self::Write<'_>>;

    /// Hints that the page will soon be latched, and these of its bytes read. Any numbers are
    /// allowed, and nothing is read from disk.
    #[inline]
    fn prefetch(&self, _id: PageId, _bytes: Range<usize>) {}

    /// An immutable copy of the page, if the store has one, found without writing to memory that
    /// other threads read. It shows the page as it was at some moment during this call.
    fn snapshot<'a>(&'a self, id: PageId, epoch: &'a Epoch) -> Option<&'a Page>;
}

/// An exclusively latched page. Only [`change_pages`](crate::change_pages) and
/// [`replay`](crate::replay) can change it, so every change is in the log.
pub trait WriteGuard: Deref<Target = Page> {
    /// The page's number.
    fn id(&self) -> PageId;

    /// Announces a change that is about to be logged, so that a checkpoint that starts from now on
    /// waits for the latch and writes the page. The change may still fail to happen.
    fn mark_dirty(&mut self);

    /// The page, to apply a change that has been logged. Withdraws its snapshot.
    fn page_mut(&mut self, proof: &Logged) -> &mut Page;
}

/// Proof that a change is in the log. Only this crate can make one.
#[derive(Debug)]
pub struct Logged(pub(crate) ());

/// What the bytes of one file's pages mean.
pub trait PageFormat: Send + Sync {
    /// Refuses a page that the format's readers could not walk safely. A checksum shows only that
    /// the bytes are the ones written; this stands between a bad writer and a panic.
    fn validate(&self, id: PageId, page: &Page) -> Result<(), Damage>;

    /// Applies an [`Edit::Patch`](crate::Edit::Patch) to a valid page, in the writer and in replay
    /// alike. It must not panic, whatever the bytes.
    fn patch(&self, id: PageId, page: &mut Page, patch: &[u8]) -> Result<(), Damage>;

    /// Appends to `undo` what [`revert`](Self::revert) needs to take `patch` back, given the page
    /// before it. Returns false if there is no short way; then whoever needs the page as it was
    /// keeps a copy, and ignores what was appended. It must not panic, whatever the bytes.
    fn invert(&self, _id: PageId, _page: &Page, _patch: &[u8], _undo: &mut Vec<u8>) -> bool {
        false
    }

    /// Takes a patch back. The page must then read as it did before, but its bytes may be arranged
    /// otherwise. By default `undo` is another patch.
    fn revert(&self, id: PageId, page: &mut Page, undo: &[u8]) -> Result<(), Damage> {
        self.patch(id, page, undo)
    }
}

/// The format of pages that may hold anything and are only ever replaced whole.
#[derive(Clone, Copy, Debug, Default)]
pub struct WholePages;

impl PageFormat for WholePages {
    fn validate(&self, _id: PageId, _page: &Page) -> Result<(), Damage> {
        Ok(())
    }

    fn patch(&self, _id: PageId, _page: &mut Page, _patch: &[u8]) -> Result<(), Damage> {
        Err("is of a kind that cannot be patched".into())
    }
}
