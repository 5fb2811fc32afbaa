//! The seam behind which earlier versions of pages are kept, and reading a store through it.
//!
//! A page's log position says when it last changed. So a page whose position is not past the
//! reader's is already the right version, and costs one comparison.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::{Access, FileId, Lsn, Page, PageFormat, PageId, PageStore, Result};

/// Knows what pages held before their latest changes.
pub trait PageVersions: Send + Sync {
    /// The page as it was at `position`, if that is at hand. The caller holds the page's latch, so
    /// this must be quick.
    fn cached(&self, file: FileId, id: PageId, position: Lsn) -> Option<Arc<Page>>;

    /// The page as it was at `position`, given a copy that is newer. The caller has let go of the
    /// latch, so the page may have changed again.
    fn roll_back(
        &self,
        file: FileId,
        id: PageId,
        position: Lsn,
        format: &dyn PageFormat,
        newer: Arc<Page>,
    ) -> Result<Arc<Page>>;
}

/// The time at which a reader sees a store: [`Now`], or [`AsOf`] a log position. Code that is
/// generic over this is compiled for each, so reading the present pays nothing for the past.
pub trait Moment: Copy {
    /// A page of that time.
    type Page<'a, S: PageStore + 'a>: Deref<Target = Page>;

    /// The log position, unless this is the present.
    fn position(self) -> Option<Lsn>;

    /// Reads a page as it was at this moment.
    fn read<'a, S: PageStore>(
        self,
        store: &'a S,
        format: &impl PageFormat,
        id: PageId,
        access: Access,
    ) -> Result<Self::Page<'a, S>>;

    /// Whether a change that was logged at `lsn` had been made by this moment.
    #[inline(always)]
    fn includes(self, lsn: Lsn) -> bool {
        self.position().is_none_or(|position| lsn <= position)
    }
}

/// The present: each page as it is when it is latched.
#[derive(Clone, Copy, Debug)]
pub struct Now;

impl Moment for Now {
    type Page<'a, S: PageStore + 'a> = S::Read<'a>;

    #[inline(always)]
    fn position(self) -> Option<Lsn> {
        None
    }

    #[inline(always)]
    fn read<'a, S: PageStore>(
        self,
        store: &'a S,
        _format: &impl PageFormat,
        id: PageId,
        access: Access,
    ) -> Result<S::Read<'a>> {
        store.read(id, access)
    }
}

/// A log position: each page with the records up to there, and none after.
#[derive(Clone, Copy)]
pub struct AsOf<'v> {
    position: Lsn,
    versions: &'v dyn PageVersions,
}

impl<'v> AsOf<'v> {
    /// The moment at `position`, every change since which `versions` can undo.
    #[inline]
    pub fn new(position: Lsn, versions: &'v dyn PageVersions) -> AsOf<'v> {
        AsOf { position, versions }
    }

    #[cold]
    #[inline(never)]
    fn earlier(
        self,
        file: FileId,
        id: PageId,
        format: &dyn PageFormat,
        latched: impl Deref<Target = Page>,
    ) -> Result<Arc<Page>> {
        if let Some(page) = self.versions.cached(file, id, self.position) {
            return Ok(page);
        }
        let newer = Arc::new(latched.clone());
        drop(latched);
        self.versions.roll_back(file, id, self.position, format, newer)
    }
}

impl Moment for AsOf<'_> {
    type Page<'a, S: PageStore + 'a> = PageAsOf<S::Read<'a>>;

    #[inline(always)]
    fn position(self) -> Option<Lsn> {
        Some(self.position)
    }

    #[inline(always)]
    fn read<'a, S: PageStore>(
        self,
        store: &'a S,
        format: &impl PageFormat,
        id: PageId,
        access: Access,
    ) -> Result<PageAsOf<S::Read<'a>>> {
        let page = store.read(id, access)?;
        if page.lsn() <= self.position {
            return Ok(PageAsOf(Version::Latched(page)));
        }
        Ok(PageAsOf(Version::Earlier(self.earlier(store.file(), id, format, page)?)))
    }
}

impl fmt::Debug for AsOf<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AsOf").field(&self.position).finish()
    }
}

/// What [`AsOf`] reads: the latched page if it is old enough, and otherwise an earlier version.
#[derive(Debug)]
pub struct PageAsOf<G>(Version<G>);

#[derive(Debug)]
enum Version<G> {
    Latched(G),
    Earlier(Arc<Page>),
}

impl<G: Deref<Target = Page>> Deref for PageAsOf<G> {
    type Target = Page;

    #[inline(always)]
    fn deref(&self) -> &Page {
        match &self.0 {
            Version::Latched(page) => page,
            Version::Earlier(page) => page,
        }
    }
}
