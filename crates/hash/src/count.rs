//! The count of entries, which decides when the index grows.
//!
//! Invariant: the metapage's count plus the sessions' pending counts of the current *era* is the
//! number of entries, less whatever a crash lost since the last recount.
//!
//! A recount reads the buckets in order beside live writers, and ends by setting the count and
//! starting a new era. While it runs nobody defers. So a change is either in a bucket that the
//! recount has still to read, or it holds the metapage and can tell the recount that it came late.
//! The counts that were pending at the start are of the first sort, which is why they are cancelled.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU32, AtomicU64};

use highkey_core::{Access, Edit, Label, Log, Now, Page, PageId, PageStore, Result, inject};

use crate::HashIndex;
use crate::format::Kind;
use crate::page::{chain, meta};
use crate::patch::{Op, Patch};

/// The most by which one session lets an index's count lag.
pub const MAX_PENDING: u32 = 32;

/// The low bit of [`Tally::state`]; the era is above it.
const RECOUNTING: u64 = 1;

/// When a session counts an entry on the metapage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CountRule {
    /// At once, waiting for the metapage if that is taken.
    Locked,
    /// At once if the metapage is free. Otherwise later, unless [`MAX_PENDING`] are pending or it
    /// adds an overflow page.
    #[default]
    Deferred,
    /// Later, with the same exceptions, even if the metapage is free. So most writes leave that page
    /// alone, and its memory does not move from core to core. It is for several busy writers.
    Batched,
}

impl CountRule {
    /// The default is first, as it is what a new [`Tally`] has.
    const ALL: [CountRule; 3] = [CountRule::Deferred, CountRule::Batched, CountRule::Locked];
}

/// What one session has done to one index and not yet counted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pending {
    pub(crate) rows: i64,
    era: u64,
    may_defer: bool,
}

impl Pending {
    pub(crate) fn none() -> Pending {
        Pending { rows: 0, era: 0, may_defer: true }
    }

    /// For a write outside any session, which nothing would count later.
    pub(crate) fn never() -> Pending {
        Pending { may_defer: false, ..Pending::none() }
    }

    fn in_era(&self, era: u64) -> i64 {
        if self.era == era { self.rows } else { 0 }
    }
}

/// The insert or delete of one entry.
#[derive(Clone, Copy)]
pub(crate) struct Write<'a> {
    pub(crate) label: Label<'a>,
    pub(crate) op: Op<'a>,
    pub(crate) bucket: u32,
    pub(crate) rows: i64,
}

/// Whether a writer saw the count above the threshold, and must split once it holds no latch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Growth {
    Due,
    NotDue,
}

impl Growth {
    #[inline]
    pub(crate) fn of(metapage: &Page) -> Growth {
        if meta::is_overfull(metapage) { Growth::Due } else { Growth::NotDue }
    }
}

/// What the count needs besides the metapage.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Tally {
    /// A place in [`CountRule::ALL`].
    rule: AtomicU8,
    /// The era changes only under the metapage's latch.
    state: AtomicU64,
    /// Buckets that the recount has read; raised under the latch of each.
    recounted: AtomicU32,
    /// Changes to those buckets since. Guarded by the metapage's latch.
    late: AtomicI64,
}

impl Tally {
    /// How much of `pending` no recount has cancelled.
    #[inline]
    pub(crate) fn still_pending(&self, pending: &Pending) -> i64 {
        pending.in_era(self.state.load(Acquire) >> 1)
    }

    /// Notes that a write, and all that was pending, is on the metapage. The caller still holds
    /// that page and the write's bucket.
    #[inline]
    pub(crate) fn settle(&self, pending: &mut Pending, write: &Write<'_>) {
        pending.rows = 0;
        if self.state.load(Acquire) & RECOUNTING != 0 && write.bucket < self.recounted.load(Relaxed)
        {
            self.late.fetch_add(write.rows, Relaxed);
        }
    }

    /// The era in which this session may defer one more count, if it may.
    #[inline]
    fn era_to_defer_in(&self, rule: CountRule, pending: &Pending) -> Option<u64> {
        let state = self.state.load(Acquire);
        let allowed = pending.may_defer
            && rule != CountRule::Locked
            && state & RECOUNTING == 0
            && pending.in_era(state >> 1).unsigned_abs() < u64::from(MAX_PENDING);
        allowed.then_some(state >> 1)
    }
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Sets the rule by which sessions count from now on. It is not stored in the file.
    pub fn set_count_rule(&self, rule: CountRule) {
        let place = CountRule::ALL.iter().position(|&it| it == rule).expect("all are listed");
        self.tally.rule.store(place as u8, Relaxed);
    }

    /// The rule by which sessions count.
    pub fn count_rule(&self) -> CountRule {
        CountRule::ALL[usize::from(self.tally.rule.load(Relaxed))]
    }

    /// Logs a write to `page`, and counts it in the same record or in `pending`.
    #[inline]
    pub(crate) fn change_counted<'a>(
        &'a self,
        page: &mut S::Write<'a>,
        write: Write<'_>,
        pending: &mut Pending,
    ) -> Result<Growth> {
        let mut patch = Patch::new();
        write.op.write(&mut patch);
        let rule = self.count_rule();
        let era = self.tally.era_to_defer_in(rule, pending);
        let puts_off = rule == CountRule::Batched && era.is_some();
        let mut metapage = match (if puts_off { None } else { self.try_metapage()? }, era) {
            (Some(metapage), _) => metapage,
            (None, None) => self.wait_for_metapage()?,
            (None, Some(era)) => {
                self.change(write.label, &mut [(page, Edit::Patch(&patch))])?;
                (pending.rows, pending.era) = (pending.in_era(era) + write.rows, era);
                self.counters.deferred.add(1);
                return Ok(Growth::NotDue);
            }
        };
        let mut count = Patch::new();
        Op::Count(write.rows + self.tally.still_pending(pending)).write(&mut count);
        let edits = &mut [(page, Edit::Patch(&patch)), (&mut metapage, Edit::Patch(&count))];
        self.change(write.label, edits)?;
        self.tally.settle(pending, &write);
        Ok(Growth::of(&metapage))
    }

    /// Counts what a session has pending, and splits if that is then due.
    pub(crate) fn hand_in(&self, pending: &Pending) -> Result<()> {
        let mut metapage = self.write_metapage()?;
        match self.tally.still_pending(pending) {
            0 => return Ok(()),
            rows => self.change_count(&mut metapage, Kind::Count, Op::Count(rows))?,
        }
        let growth = Growth::of(&metapage);
        drop(metapage);
        self.grow(growth);
        Ok(())
    }

    /// Makes the count exact, and returns it. The caller holds `reshaping`, with no split open.
    pub(crate) fn recount(&self) -> Result<i64> {
        let tally = &self.tally;
        let metapage = self.write_metapage()?;
        tally.recounted.store(0, Relaxed);
        tally.late.store(0, Relaxed);
        let before = tally.state.fetch_or(RECOUNTING, Release) & !RECOUNTING;
        drop(metapage);
        let outcome = self.count_buckets().and_then(|found| {
            let mut metapage = self.write_metapage()?;
            let count = found + tally.late.load(Relaxed);
            self.change_count(&mut metapage, Kind::Recount, Op::SetCount(count))?;
            tally.state.store(before + 2, Release);
            Ok(count)
        });
        outcome.inspect_err(|_| tally.state.store(before, Release))
    }

    fn count_buckets(&self) -> Result<i64> {
        let mut found = 0;
        for number in 0..self.mapping.buckets() {
            inject!("hash.recount.next-bucket")?;
            let id = self.mapping.page(number);
            let bucket = self.as_bucket(id, self.store.read(id, Access::Scan)?, number)?;
            found += chain::len(&bucket.page);
            self.read_rest(Now, &bucket, false, Access::Scan, |page| {
                found += chain::len(page);
                std::ops::ControlFlow::<()>::Continue(())
            })?;
            self.tally.recounted.store(number + 1, Relaxed);
        }
        Ok(found as i64)
    }

    fn change_count<'a>(
        &'a self,
        metapage: &mut S::Write<'a>,
        kind: Kind,
        op: Op<'_>,
    ) -> Result<()> {
        let mut patch = Patch::new();
        op.write(&mut patch);
        self.change(self.label(kind), &mut [(metapage, Edit::Patch(&patch))]).map(drop)
    }

    pub(crate) fn write_metapage(&self) -> Result<S::Write<'_>> {
        self.try_metapage()?.map_or_else(|| self.wait_for_metapage(), Ok)
    }

    #[inline]
    fn try_metapage(&self) -> Result<Option<S::Write<'_>>> {
        // A test makes the latch look taken by failing this point.
        match inject!("hash.count.try-metapage") {
            Ok(()) => self.store.try_write(PageId::META),
            Err(_) => Ok(None),
        }
    }

    #[cold]
    fn wait_for_metapage(&self) -> Result<S::Write<'_>> {
        self.counters.metapage_waits.add(1);
        self.store.write(PageId::META)
    }
}
