//! The index's state, and making, opening and following one.

use std::fmt;
use std::sync::Arc;

use highkey_core::{
    Access, Damage, Edit, Error, Label, Log, LoggedRecord, Lsn, PageId, PageStore, Result,
    Visibility, change_pages,
};
use highkey_key::Schema;
use parking_lot::Mutex;

use crate::address::Hashing;
use crate::count::Tally;
use crate::format::Kind;
use crate::mapping::Mapping;
use crate::outline::Outlines;
use crate::page::OVERFLOW;
use crate::page::chain::Links;
use crate::page::meta::{self, Space};
use crate::stats::Counters;
use crate::{BuildPlan, HashFormat, HashOptions};

/// A hash index that any number of threads may read and write at once.
///
/// It holds a bag of entries: an insert does not look for a twin, so a key and row id that are
/// inserted twice are found twice. Each operation is atomic. After an error the index is sound and
/// the operation has not happened; a vacuum keeps what it had done by then.
pub struct HashIndex<S, G> {
    pub(crate) store: S,
    pub(crate) log: G,
    schema: Schema,
    options: HashOptions,
    pub(crate) mapping: Mapping,
    pub(crate) tally: Tally,
    pub(crate) visibility: Option<Arc<dyn Visibility>>,
    pub(crate) reshaping: Reshaping,
    pub(crate) outlines: Outlines,
    pub(crate) counters: Counters,
}

/// Held, before any latch, to split, vacuum or recount. Aligned away from the fields that lookups
/// read.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Reshaping(pub(crate) Mutex<()>);

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Makes an empty index in an empty store.
    pub fn create(schema: Schema, store: S, log: G, options: HashOptions) -> Result<Self> {
        Self::bulk_load(schema, store, log, BuildPlan::new(options))?.finish()
    }

    /// Opens the index in `store`, to which all of its log must have been replayed.
    pub fn open(schema: Schema, mut store: S, log: G) -> Result<Self> {
        store.set_format(Arc::new(HashFormat));
        let options = meta::options(&*store.read(PageId::META, Access::Normal)?, store.path())?;
        let index = HashIndex {
            store,
            log,
            schema,
            options,
            mapping: Mapping::default(),
            tally: Tally::default(),
            visibility: None,
            reshaping: Reshaping::default(),
            outlines: Outlines::default(),
            counters: Counters::default(),
        };
        index.refresh_mapping()?;
        Ok(index)
    }

    /// Lets a vacuum ask which rows are dead.
    pub fn set_visibility(&mut self, visibility: Arc<dyn Visibility>) {
        self.visibility = Some(visibility);
    }

    /// The columns of the key.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The store that keeps the pages.
    pub fn store(&self) -> &S {
        &self.store
    }

    /// The log that records their changes.
    pub fn log(&self) -> &G {
        &self.log
    }

    /// The settings that the index was made with.
    pub fn options(&self) -> HashOptions {
        self.options
    }

    /// Applies a record that another index wrote, while readers use this one: a standby's step.
    /// Records must come in order, from one thread, and nothing else may write meanwhile.
    pub fn replay(&self, record: &LoggedRecord<'_>, lsn: Lsn) -> Result<()> {
        let _no_readers = self.bucket_behind(record)?;
        highkey_core::replay(&self.store, &HashFormat, record, lsn)?;
        if record.label().kind == Kind::SplitFinish.into() {
            self.refresh_mapping()?;
        }
        Ok(())
    }

    /// Latches the bucket of a delete from an overflow page, which the writer held but did not log.
    /// A reader that had passed that page could otherwise meet the entry again at the tail.
    fn bucket_behind(&self, record: &LoggedRecord<'_>) -> Result<Option<S::Write<'_>>> {
        if record.label().kind != Kind::Delete.into() {
            return Ok(None);
        }
        let page = self.store.read(record.changes()[0].id, Access::Normal)?;
        if page.tag() != OVERFLOW {
            return Ok(None);
        }
        // As an address, a new bucket's number leads to the old bucket, which is what readers hold.
        let address = Links::of(&page).bucket;
        drop(page);
        let bucket = self.write_bucket(address)?;
        let is_named = record.changes().iter().any(|change| change.id == bucket.id);
        Ok((!is_named).then_some(bucket.page))
    }

    #[inline(always)]
    pub(crate) fn hashing(&self) -> Hashing {
        self.options.hashing()
    }

    #[inline(always)]
    pub(crate) fn label(&self, kind: Kind) -> Label<'static> {
        Label::new(kind.into(), self.store.file())
    }

    /// Logs one record and applies it.
    #[inline]
    pub(crate) fn change<'a>(
        &'a self,
        label: Label<'_>,
        edits: &mut [(&mut S::Write<'a>, Edit<'_>)],
    ) -> Result<Lsn> {
        change_pages(&self.log, label, &HashFormat, edits)
    }

    /// Refuses a count of pages that leaves some out, since the next new page would replace one.
    pub(crate) fn expect_whole_file(&self, space: Space) -> Result<()> {
        let (counted, pages) = (space.page_count, self.store.page_count());
        if counted >= pages {
            return Ok(());
        }
        Err(self.corrupt(PageId::META, format!("counts {counted} pages, but the file has {pages}")))
    }

    #[cold]
    pub(crate) fn corrupt(&self, page: PageId, damage: impl Into<Damage>) -> Error {
        Error::corrupt(self.store.path(), page, damage)
    }
}

impl<S: PageStore, G> fmt::Debug for HashIndex<S, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut index = f.debug_struct("HashIndex");
        index.field("file", &self.store.path()).field("options", &self.options);
        index.finish_non_exhaustive()
    }
}
