//! What a scan reads from: an index as it is now, or as a snapshot or a transaction sees it.

use std::ops::Bound::{Included, Unbounded};
use std::ops::Deref;
use std::sync::Arc;

use highkey_conflict::Span;
use highkey_core::Result;
use highkey_key::Schema;
use highkey_nbtree::{Direction, KeyRange, Leaves, ScanEnd, ScanState};
use highkey_page::{Entries, Entry};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::instant::Instant;
use crate::changes::run::Layer;
use crate::changes::skips::Asked;
use crate::commit::reads::Reads;
use crate::commit::tidy;
use crate::open_index::file::{Pinned, with_tree};

/// Changes that the pages lack, oldest first.
pub(crate) type Layers = SmallVec<[Layer; 2]>;

pub(crate) struct Reader {
    file: Pinned,
    past: Option<Box<Past>>,
}

struct Past {
    instant: Arc<Instant>,
    layers: Layers,
    tracker: Option<Tracker>,
}

/// Tells a transaction what one of its scans has read.
struct Tracker {
    reads: Arc<Mutex<Reads>>,
    scan: u64,
    /// Until the scan has read or moved, if it is of one range.
    asked: Mutex<Option<Asked>>,
}

impl Reader {
    #[inline(always)]
    pub(crate) fn of_present(file: Pinned) -> Reader {
        Reader { file, past: None }
    }

    pub(crate) fn of_past(
        file: Pinned,
        instant: Arc<Instant>,
        layers: Layers,
        reads: Option<Arc<Mutex<Reads>>>,
        asked: Option<Asked>,
    ) -> Reader {
        let tracker = reads.map(|reads| {
            let scan = reads.lock().new_scan();
            Tracker { reads, scan, asked: Mutex::new(asked) }
        });
        Reader { file, past: Some(Box::new(Past { instant, layers, tracker })) }
    }

    #[inline]
    pub(crate) fn is_of_transaction(&self) -> bool {
        self.past.as_ref().is_some_and(|past| past.tracker.is_some())
    }

    /// Counts what the scan has copied as read, apart from what lies beyond where it has stopped.
    #[inline(always)]
    pub(crate) fn settle_reads<'e>(
        &self,
        stopped_at: impl FnOnce() -> Option<(Direction, Entry<'e>)>,
    ) {
        if let Some(Past { tracker: Some(tracker), .. }) = self.past.as_deref() {
            tracker.settle(stopped_at());
        }
    }

    /// Fills a scan from the pages as they were, with the layers of changes laid over them. A
    /// transaction also records the range as read.
    fn fill_past(&self, past: &Past, direction: Direction, scan: &mut ScanState) -> Result<()> {
        let moment = past.instant.pages()?;
        if past.layers.is_empty() && past.tracker.is_none() {
            return with_tree!(&self.file.structure, tree => match direction {
                Direction::Forwards => tree.as_of(moment).fill_front(scan),
                Direction::Backwards => tree.as_of(moment).fill_back(scan),
            });
        }
        past.tracker.iter().try_for_each(|tracker| tracker.reads.lock().check_size())?;
        let mut has_passed_empty_chunk = false;
        let amend = |range: &mut KeyRange, chunk: &mut Entries| {
            past.layers.iter().for_each(|layer| layer.amend_chunk(direction, range, chunk));
            let first = if direction == Direction::Forwards {
                chunk.get(0)
            } else {
                chunk.iter().next_back()
            };
            has_passed_empty_chunk |= first.is_none();
            if let (Some(first), Some(tracker)) = (first, &past.tracker) {
                let asked = tracker.asked.lock().take().filter(|_| has_passed_empty_chunk);
                asked
                    .into_iter()
                    .for_each(|asked| tracker.reads.lock().skips.note(asked, direction, first));
            }
        };
        // Also after an error, since what was passed over before it will not be read again.
        let (read, outcome) = with_tree!(&self.file.structure, tree => {
            scan.fill_amended(direction, &tree.as_of(moment), amend)
        });
        if let Some(Tracker { reads, scan, .. }) = &past.tracker {
            let ((start, end), is_back) = (read.key_bounds(), direction == Direction::Backwards);
            reads.lock().add_chunk((*scan, is_back), self.file.id(), Span::new(start, end));
        }
        outcome
    }
}

impl Tracker {
    fn settle(&self, stopped_at: Option<(Direction, Entry<'_>)>) {
        let (front, back) = match stopped_at {
            Some((Direction::Forwards, last)) => {
                (Some(Span::new(Unbounded, Included(last.key))), None)
            }
            Some((Direction::Backwards, last)) => {
                (None, Some(Span::new(Included(last.key), Unbounded)))
            }
            None => (None, None),
        };
        *self.asked.lock() = None;
        let mut reads = self.reads.lock();
        reads.settle((self.scan, false), front);
        reads.settle((self.scan, true), back);
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        self.settle(None);
    }
}

impl Leaves for Reader {
    #[inline]
    fn schema(&self) -> &Schema {
        self.file.structure.schema()
    }

    #[inline]
    fn fill_front(&self, scan: &mut ScanState) -> Result<()> {
        match &self.past {
            None => self.file.fill_front(scan),
            Some(past) => self.fill_past(past, Direction::Forwards, scan),
        }
    }

    #[inline]
    fn fill_back(&self, scan: &mut ScanState) -> Result<()> {
        match &self.past {
            None => self.file.fill_back(scan),
            Some(past) => self.fill_past(past, Direction::Backwards, scan),
        }
    }

    /// Removing dead entries is optional, so a scan never waits to do it. Nor does a scan of the
    /// past do it: the row id may have been given out again since.
    #[inline]
    fn remove_dead(&self, end: &mut ScanEnd) -> Result<usize> {
        if !end.has_dead() {
            return Ok(0);
        }
        let remove = || with_tree!(&self.file.structure, tree => tree.remove_dead(end));
        let removed = if self.past.is_none() { tidy(&self.file, false, remove)? } else { None };
        end.forget_dead();
        Ok(removed.unwrap_or(0))
    }
}

/// A cursor takes a pointer to what it reads. This is one that owns it, without a box.
pub(crate) struct Owned(pub(crate) Reader);

impl Deref for Owned {
    type Target = Reader;

    #[inline(always)]
    fn deref(&self) -> &Reader {
        &self.0
    }
}
