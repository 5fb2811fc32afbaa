//! What a transaction has read, and checking that against what has been written since it began.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use highkey_conflict::{Mark, ReadSet, RecentWrites, Span, Write};
use highkey_core::{Error, FileId, Result, inject};

use crate::changes::skips::Skips;
use crate::open_index::state::IndexState;
use crate::storage::journal::Journal;
use crate::storage::timeline::State;
use crate::storage::watch::Watch;

/// The most that is checked under the append lock, as [`Write::bytes`] measures it: some 200 keys.
const LAST_CHECK_BYTES: usize = 16 << 10;
/// After this many tries, whatever is left is checked under the lock, so that a commit ends.
const CATCH_UPS: u32 = 4;

/// One end of one scan.
pub(crate) type ScanEnd = (u64, bool);

pub(crate) struct Reads {
    set: ReadSet<FileId>,
    lookups: Lookups,
    indexes: BTreeMap<FileId, Arc<IndexState>>,
    /// The last chunk that each end of an open scan has copied. It may stop before the chunk's end.
    tentative: BTreeMap<ScanEnd, (FileId, Span)>,
    scans: u64,
    pub(crate) skips: Skips,
    limit_bytes: usize,
}

/// The keys that have been looked up, and are not in the set yet. Sorting them into it takes as long as
/// the lookups did, and is needed only if somebody else writes.
#[derive(Default)]
struct Lookups {
    bytes: Vec<u8>,
    keys: Vec<(FileId, Range<usize>)>,
}

impl Lookups {
    /// Past this, repeats of a key are worth merging.
    const MOST_BYTES: usize = 64 << 20;

    fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.keys[..])
    }
}

impl Reads {
    pub(crate) fn new(limit_bytes: usize) -> Reads {
        let (indexes, tentative, skips) = Default::default();
        Reads {
            set: ReadSet::new(),
            lookups: Lookups::default(),
            indexes,
            tentative,
            scans: 0,
            skips,
            limit_bytes,
        }
    }

    /// Call it before each read.
    pub(crate) fn admit(&mut self, index: &Arc<IndexState>, file: FileId) -> Result<()> {
        self.indexes.entry(file).or_insert_with(|| index.clone());
        self.check_size()
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        match self.set.bytes() + self.lookups.size() > self.limit_bytes {
            true => Err(Error::TransactionTooLarge { limit: self.limit_bytes }),
            false => Ok(()),
        }
    }

    pub(crate) fn add(&mut self, file: FileId, span: Span) {
        self.set.add(file, span);
    }

    /// Notes that the keys with these leading bytes are read.
    #[inline]
    pub(crate) fn add_lookup(&mut self, file: FileId, leading: &[u8]) {
        let Lookups { bytes, keys } = &mut self.lookups;
        keys.push((file, bytes.len()..bytes.len() + leading.len()));
        bytes.extend_from_slice(leading);
        if self.lookups.size() > Lookups::MOST_BYTES.min(self.limit_bytes / 16) {
            self.sort_lookups();
        }
    }

    fn sort_lookups(&mut self) {
        let Lookups { bytes, keys } = std::mem::take(&mut self.lookups);
        keys.into_iter().for_each(|(file, key)| self.add(file, Span::prefix(&bytes[key])));
    }

    pub(crate) fn new_scan(&mut self) -> u64 {
        self.scans += 1;
        self.scans
    }

    /// Notes a scan's new chunk. All of the one before it has been read.
    pub(crate) fn add_chunk(&mut self, end: ScanEnd, file: FileId, span: Span) {
        if let Some((file, span)) = self.tentative.insert(end, (file, span)) {
            self.add(file, span);
        }
    }

    /// Counts a scan's last chunk as read: all of it, or only what lies in `seen`.
    pub(crate) fn settle(&mut self, end: ScanEnd, seen: Option<Span>) {
        if let Some((file, span)) = self.tentative.remove(&end) {
            self.add(file, seen.into_iter().fold(span, Span::intersection));
        }
    }

    fn conflict(&self, file: FileId, key: Option<&[u8]>) -> Error {
        let index = &self.indexes[&file];
        let key = key.map(|key| index.schema.display_key(key).to_string());
        Error::Conflict { index: index.name.clone(), key }
    }
}

/// Checks one transaction's reads, against each later write once.
pub(crate) struct Validator<'a> {
    journal: &'a Journal,
    reads: &'a mut Reads,
    /// `None` once the transaction has passed.
    watch: Option<Watch>,
    /// The writes before this are known to be harmless.
    checked: Mark,
    catch_ups: u32,
}

impl<'a> Validator<'a> {
    /// `None` if nothing was read. The chunks of scans that are still open count in full.
    pub(crate) fn new(journal: &'a Journal, reads: &'a mut Reads, watch: Watch) -> Option<Self> {
        while let Some((_, (file, span))) = reads.tentative.pop_first() {
            reads.add(file, span);
        }
        // A test switches validation off by failing this point, to show that it is needed.
        let is_needed = !reads.indexes.is_empty() && inject!("db.commit.validate").is_ok();
        let checked = watch.mark();
        is_needed.then_some(Validator { journal, reads, checked, watch: Some(watch), catch_ups: 0 })
    }

    /// Checks the writes so far, without keeping other writers waiting.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        self.catch_ups += 1;
        let timeline = &self.journal.timeline;
        if timeline.lock().recent.end() == self.checked {
            return Ok(());
        }
        self.reads.sort_lookups();
        let is_complete = |recent: &RecentWrites<FileId>, from| self.expect_complete(recent, from);
        self.checked =
            timeline.read_recent(self.checked, is_complete, |group| self.check(group.iter()))?;
        Ok(())
    }

    /// Checks the rest, under the append lock. Returns false if there is too much: catch up first.
    pub(super) fn finish(&mut self, state: &mut State) -> Result<bool> {
        if state.recent.end() != self.checked {
            if self.reads.lookups.size() > LAST_CHECK_BYTES / 16 {
                return Ok(false);
            }
            self.reads.sort_lookups();
        }
        self.expect_complete(&state.recent, self.checked)?;
        let fits = |left: usize, write: &Write<FileId>| left.checked_sub(write.bytes());
        let is_short = state.recent.since(self.checked).try_fold(LAST_CHECK_BYTES, fits).is_some();
        if !is_short && self.catch_ups < CATCH_UPS {
            return Ok(false);
        }
        self.check(state.recent.since(self.checked))?;
        // Now, so that the commit's own keys are listed only if someone else is watching.
        self.watch.take().expect("a transaction passes once").end_in(state);
        Ok(true)
    }

    fn expect_complete(&self, recent: &RecentWrites<FileId>, from: Mark) -> Result<()> {
        if from >= recent.start() {
            return Ok(());
        }
        let lost = self.reads.set.spaces().find(|&file| !recent.is_complete(file, from));
        lost.map_or(Ok(()), |file| Err(self.reads.conflict(file, None)))
    }

    fn check<'w>(&self, mut writes: impl Iterator<Item = &'w Write<FileId>>) -> Result<()> {
        let conflict = writes.find_map(|write| self.reads.set.conflict(write));
        conflict.map_or(Ok(()), |it| Err(self.reads.conflict(it.space, it.key.as_deref())))
    }
}
