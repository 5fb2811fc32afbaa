//! Removes entries in bulk, compacts the chains and recounts, beside live traffic.
//!
//! Buckets are swept in ascending order, with the splits that fall due in between. A split moves entries
//! only to a new last bucket, so none escapes the sweep.

use highkey_core::{Access, Log, PageStore, Result, Tid};

use crate::HashIndex;
use crate::format::Kind;
use crate::page::chain::{self, Item};
use crate::patch::Op;

/// What a vacuum did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct VacuumReport {
    /// Entries removed.
    pub entries_removed: u64,
    /// Overflow pages put on the free list, from which later chains and buckets take them.
    pub pages_freed: u64,
    /// Entries that the recount found.
    pub rows: u64,
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Removes the entries of dead rows, compacts every chain and makes the count exact. It also
    /// finishes an interrupted split, and adds the buckets that the true count calls for.
    pub fn vacuum(&self) -> Result<VacuumReport> {
        self.vacuum_paced(&|| Ok(()))
    }

    /// A vacuum that calls `pace` before each bucket, with no latch held, so that it can checkpoint.
    #[doc(hidden)]
    pub fn vacuum_paced(&self, pace: &dyn Fn() -> Result<()>) -> Result<VacuumReport> {
        let rows = self.visibility.as_deref();
        self.compact_all(|_, tid| rows.is_some_and(|rows| rows.is_dead(tid)), pace)
    }

    /// A vacuum that removes the entries that `doomed` picks. In a lossy index it is shown part of
    /// a hash for a key.
    ///
    /// Each page changes atomically, but the whole does not; entries added meanwhile may be missed.
    /// `doomed` runs under a latch, must not use the index, and may be asked twice about an entry.
    pub fn delete_where(&self, doomed: impl FnMut(&[u8], Tid) -> bool) -> Result<VacuumReport> {
        self.compact_all(doomed, &|| Ok(()))
    }

    fn compact_all(
        &self,
        mut doomed: impl FnMut(&[u8], Tid) -> bool,
        pace: &dyn Fn() -> Result<()>,
    ) -> Result<VacuumReport> {
        let (mut report, mut bucket) = (VacuumReport::default(), 0);
        let _alone = self.reshaping.0.lock();
        self.resume_split()?;
        while bucket < self.mapping.buckets() {
            pace()?;
            self.compact(bucket, &mut |item| doomed(item.key, item.tid), &mut report)?;
            // Writers cannot split meanwhile. Half the sweep's pace lets the sweep end.
            self.split_while_due(bucket % 2)?;
            bucket += 1;
        }
        report.rows = self.recount()?.max(0).cast_unsigned();
        // No bucket is for less than one entry, so this stops even if writers never do.
        self.split_while_due(report.rows.try_into().unwrap_or(u32::MAX))?;
        Ok(report)
    }

    pub(crate) fn compact(
        &self,
        bucket: u32,
        doomed: &mut impl FnMut(Item<'_>) -> bool,
        report: &mut VacuumReport,
    ) -> Result<()> {
        // Brings the page in as a scan would, so that a vacuum does not flush the cache.
        drop(self.store.read(self.mapping.page(bucket), Access::Scan)?);
        report.pages_freed += self.sweep(bucket, Kind::Compact, |draft, _, page| {
            let dead = chain::mark(draft.page(page), &mut *doomed);
            let Some(marks) = dead else { return Ok(()) };
            let removed: u32 = marks.iter().map(|byte| byte.count_ones()).sum();
            draft.removes_entries = true;
            report.entries_removed += u64::from(removed);
            draft.apply(page, Op::RemoveMarked(&marks))?;
            let metapage = draft.metapage()?;
            draft.apply(metapage, Op::Count(-i64::from(removed)))
        })?;
        Ok(())
    }
}
