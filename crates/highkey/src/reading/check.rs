//! Checks an index as of one moment, so that its writers need not wait.
//!
//! After any prefix of the log an index is sound. So the checkers are given a store that shows the
//! pages of that moment, and see nothing of what writers do meanwhile.

use std::path::Path;
use std::sync::Arc;

use highkey_buffer::{PoolFile, PoolReadGuard, PoolWriteGuard};
use highkey_core::{
    Access, AsOf, CountingLog, Epoch, Error, FileId, Moment, Page, PageAsOf, PageFormat, PageId,
    PageStore, Result,
};
use highkey_hash::{HashFormat, HashIndex};
use highkey_nbtree::{CheckDepth, Tree, TreeFormat};

use super::instant::{Instant, Purpose};
use crate::catalog::Catalog;
use crate::open_index::file::with_tree;
use crate::open_index::report::CheckReport;
use crate::open_index::state::IndexState;

pub(crate) fn check(
    catalog: &Catalog,
    index: &Arc<IndexState>,
    depth: CheckDepth,
) -> Result<CheckReport> {
    let earlier = index.pin().map(|file| (file.id(), file.structure.store().page_count()))?;
    let (instant, _) = Instant::now(&index.journal, catalog, Purpose::Check)?;
    let file = instant.catalog.file_of(index)?.expect("the index is older than the snapshot");
    let (file_now, moment) = (file.structure.store(), instant.pages()?);
    let pages_before = if earlier.0 == file.id() { earlier.1 } else { 0 };
    with_tree!(&file.structure, tree => {
        let (layout, claimed) = (tree.layout().clone(), highkey_nbtree::pages_claimed);
        let store = PastFile::new(file_now, TreeFormat::new(layout.clone()), moment, pages_before, claimed)?;
        Ok(Tree::open(layout, store, CountingLog::new())?.check(depth)?.into())
    }, hash => {
        let store = PastFile::new(file_now, HashFormat, moment, pages_before, highkey_hash::pages_claimed)?;
        Ok(HashIndex::open(hash.schema().clone(), store, CountingLog::new())?.check()?.into())
    })
}

/// A file as it was at one moment.
struct PastFile<'a, F> {
    file: &'a PoolFile,
    format: F,
    moment: AsOf<'a>,
    page_count: u32,
}

impl<'a, F: PageFormat> PastFile<'a, F> {
    /// The file's length at that moment was not noted. It was at least `pages_before`, and unless
    /// the file is damaged, it was what the metapage then claimed.
    fn new(
        file: &'a PoolFile,
        format: F,
        moment: AsOf<'a>,
        pages_before: u32,
        claimed: fn(&Page) -> Option<u32>,
    ) -> Result<Self> {
        let claimed = claimed(&*moment.read(file, &format, PageId::META, Access::Normal)?);
        let page_count = claimed.unwrap_or(0).min(file.page_count()).max(pages_before);
        Ok(PastFile { file, format, moment, page_count })
    }

    fn refuse<T>(&self) -> Result<T> {
        Err(Error::ReadOnly { path: self.file.path().to_owned() })
    }
}

impl<F: PageFormat> PageStore for PastFile<'_, F> {
    type Read<'a>
        = PageAsOf<PoolReadGuard<'a>>
    where
        Self: 'a;
    type Write<'a>
        = PoolWriteGuard<'a>
    where
        Self: 'a;

    fn file(&self) -> FileId {
        self.file.file()
    }

    fn path(&self) -> &Path {
        self.file.path()
    }

    fn page_count(&self) -> u32 {
        self.page_count
    }

    /// The file has it already.
    fn set_format(&mut self, _format: Arc<dyn PageFormat>) {}

    fn read(&self, id: PageId, access: Access) -> Result<Self::Read<'_>> {
        self.moment.read(self.file, &self.format, id, access)
    }

    fn write(&self, _id: PageId) -> Result<Self::Write<'_>> {
        self.refuse()
    }

    fn try_write(&self, _id: PageId) -> Result<Option<Self::Write<'_>>> {
        self.refuse()
    }

    fn overwrite(&self, _id: PageId) -> Result<Self::Write<'_>> {
        self.refuse()
    }

    fn snapshot<'a>(&'a self, id: PageId, epoch: &'a Epoch) -> Option<&'a Page> {
        self.file.snapshot(id, epoch).filter(|copy| self.moment.includes(copy.lsn()))
    }
}
