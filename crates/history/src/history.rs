//! The chains of all pages, and keeping them within their budget.
//!
//! Invariant: for every open reader, each later change to a page can be undone from the moment that
//! the page's latch is released. Keeping that never fails a writer: a reader is given up instead.
//!
//! Locks: `tidying`, then one shard, then the readers' list or the spill file's space.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use highkey_core::{
    Disk, Edit, Error, FileId, Lsn, Page, PageChange, PageFormat, PageId, PageVersions, Result,
};
use parking_lot::Mutex;

use crate::chain::{self, Chain, Stored};
use crate::readers::Readers;
use crate::spill::Spill;

const SHARDS: usize = 64;
/// A shard smaller than this is not worth trimming.
const IDLE_SHARD_BYTES: usize = 16 << 10;

/// How much a [`History`] may keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Memory. Each thread may exceed it by the change in hand, until it has made room.
    pub memory_bytes: usize,
    /// The length of the file to which versions go beyond that. With 0 no file is made.
    pub spill_bytes: u64,
}

impl Limits {
    /// Limits on memory and on the file.
    pub fn new(memory_bytes: usize, spill_bytes: u64) -> Limits {
        Limits { memory_bytes, spill_bytes }
    }
}

/// What a [`History`] keeps now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Memory, with its tables and an estimate of the allocator's share.
    pub memory_bytes: usize,
    /// The length of the file.
    pub spill_bytes: u64,
}

/// Earlier versions of the pages of any number of files that share one log.
#[derive(Debug)]
pub struct History {
    readers: Readers,
    shards: Box<[Padded<Mutex<Shard>>; SHARDS]>,
    /// The sum of the shards' `counted_bytes`.
    memory_bytes: Padded<AtomicUsize>,
    /// The use past which `is_nearly_full` is set.
    nearly_full_bytes: AtomicUsize,
    is_nearly_full: AtomicBool,
    budget_bytes: usize,
    spill: Spill,
    /// Held to make room. It holds the shard whose turn is next.
    tidying: Mutex<usize>,
}

#[derive(Debug, Default)]
#[repr(align(128))]
struct Padded<T>(T);

#[derive(Debug, Default)]
struct Shard {
    chains: HashMap<PageKey, Chain, BuildHasherDefault<Spread>>,
    /// The sum of the chains' heap bytes.
    chain_bytes: usize,
    counted_bytes: usize,
    /// Its size when it was last trimmed. Trimming at twice that costs a constant for each change.
    trimmed_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct PageKey(u64);

impl PageKey {
    fn new(file: FileId, id: PageId) -> PageKey {
        PageKey(u64::from(file.0) << 32 | u64::from(id.0))
    }
}

/// Page numbers are the engine's own, so one multiplication is hash enough.
#[derive(Default)]
struct Spread(u64);

impl Hasher for Spread {
    fn write(&mut self, _bytes: &[u8]) {
        unreachable!("a key is one number")
    }

    fn write_u64(&mut self, key: u64) {
        let product = u128::from(key) * 0x9E37_79B9_7F4A_7C15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl Shard {
    fn bytes(&self) -> usize {
        // The table has an eighth more slots than its capacity, and a byte for each.
        self.chain_bytes + self.chains.capacity() * (size_of::<(PageKey, Chain)>() + 1) * 8 / 7
    }

    fn trim(&mut self, readers: &[Lsn]) {
        self.chains.retain(|_, chain| {
            chain.trim(readers);
            !chain.is_empty()
        });
        if self.chains.len() < self.chains.capacity() / 4 && self.bytes() > IDLE_SHARD_BYTES {
            self.chains.shrink_to_fit();
        }
        self.remeasure();
    }

    fn remeasure(&mut self) {
        self.chain_bytes = self.chains.values().map(Chain::heap_bytes).sum();
        self.trimmed_bytes = self.bytes();
    }
}

impl History {
    /// A history with no readers. If it has to spill, it makes a file at `spill_path` and removes
    /// the name at once.
    pub fn new(limits: Limits, disk: Arc<dyn Disk>, spill_path: PathBuf) -> History {
        History {
            readers: Readers::new(),
            shards: Box::new(std::array::from_fn(|_| Padded::default())),
            memory_bytes: Padded::default(),
            nearly_full_bytes: AtomicUsize::new(limits.memory_bytes / 8 * 7),
            is_nearly_full: AtomicBool::new(false),
            budget_bytes: limits.memory_bytes,
            spill: Spill::new(disk, spill_path, limits.spill_bytes),
            tidying: Mutex::new(0),
        }
    }

    /// Adds a reader at the log's end. The caller keeps records from being appended meanwhile, with
    /// the lock that every writer takes before it calls [`record`](Self::record).
    pub fn open(&self, position: Lsn) {
        self.readers.open(position);
    }

    /// Removes a reader that was opened at `position`.
    pub fn close(&self, position: Lsn) {
        // Writers trim as they go, but there may be no more of them.
        let was_last = self.readers.close(position);
        let idle_bytes = (SHARDS * IDLE_SHARD_BYTES * 2).min(self.budget_bytes / 4);
        if was_last && self.memory_bytes.0.load(Relaxed) > idle_bytes {
            self.trim_all();
        }
    }

    /// Fails with [`Error::SnapshotTooOld`] if the readers at `position` have been given up.
    #[inline]
    pub fn check(&self, position: Lsn) -> Result<()> {
        self.readers.check(position)
    }

    /// Whether any reader is older than the record at `lsn`. One atomic load.
    #[inline(always)]
    pub fn is_needed(&self, lsn: Lsn) -> bool {
        self.readers.oldest() < lsn
    }

    /// Keeps what readers need of one page's part in the record at `lsn`. Call it before any reader
    /// can see the change, and for one page in the order of its changes. If memory is full, it writes
    /// to the file.
    pub fn record(&self, file: FileId, format: &dyn PageFormat, change: PageChange<'_>, lsn: Lsn) {
        let readers = (self.readers.oldest(), self.readers.newest());
        // A page that has never been written is one that no reader can reach.
        if readers.0 >= lsn || change.before.lsn() == Lsn(0) {
            return;
        }
        let invert = |undo: &mut Vec<u8>| match change.edit {
            Edit::Patch(patch) => format.invert(change.id, change.before, patch, undo),
            Edit::Replace(_) => false,
        };
        let key = PageKey::new(file, change.id);
        let mut shard = self.shard(key).lock();
        let chain = shard.chains.entry(key).or_default();
        let before = chain.heap_bytes();
        chain.push(readers, change.before, lsn, invert);
        let after = chain.heap_bytes();
        shard.chain_bytes = shard.chain_bytes + after - before;
        if shard.bytes() > IDLE_SHARD_BYTES.max(2 * shard.trimmed_bytes) {
            self.trim(&mut shard);
        }
        self.count(&mut shard);
        drop(shard);
        let used = self.memory_bytes.0.load(Relaxed);
        if used > self.budget_bytes {
            self.make_room(lsn);
        } else if used > self.nearly_full_bytes.load(Relaxed) && !self.is_nearly_full() {
            self.is_nearly_full.store(true, Relaxed);
        }
    }

    /// Whether any reader is at this position or after it.
    #[inline]
    pub fn has_reader_from(&self, position: Lsn) -> bool {
        self.readers.newest() >= position
    }

    /// The position of the oldest reader that is open within this part of the log.
    pub fn oldest_reader_in(&self, positions: std::ops::Range<Lsn>) -> Option<Lsn> {
        self.readers.oldest_in(positions)
    }

    /// Whether memory is nearly used up, so that a writer who holds no page should call
    /// [`spill_ahead`](Self::spill_ahead). One atomic load.
    #[inline(always)]
    pub fn is_nearly_full(&self) -> bool {
        self.is_nearly_full.load(Relaxed)
    }

    /// Moves a small share of the versions to the file, unless another thread is at it. That spares
    /// [`record`](Self::record) doing so under a latch. It gives up no reader.
    #[cold]
    pub fn spill_ahead(&self) {
        let Some(mut next) = self.tidying.try_lock() else { return };
        *next = (*next + 1) % SHARDS;
        // If the file takes no more, that is found again when memory is full.
        let _ = self.spill_shard(*next, false);
        // Not again before more has come, since what is left may be nothing that can be spilled.
        let mark = self.memory_bytes.0.load(Relaxed) + self.budget_bytes / (8 * SHARDS);
        self.nearly_full_bytes.store(mark.max(self.budget_bytes / 8 * 7), Relaxed);
        self.is_nearly_full.store(false, Relaxed);
    }

    /// Gives up readers before `end`, oldest first, until the file is gone: for when the disk is full.
    #[cold]
    pub fn release_disk(&self, end: Lsn) {
        let _turn = self.tidying.lock();
        let cause =
            || "the disk filled up, and the old pages that it needs took space there".into();
        while self.spill.bytes() > 0 && self.readers.expire_oldest(end, cause()) {
            self.trim_all();
        }
    }

    /// What is kept now.
    pub fn usage(&self) -> Usage {
        Usage { memory_bytes: self.memory_bytes.0.load(Relaxed), spill_bytes: self.spill.bytes() }
    }

    fn shard(&self, key: PageKey) -> &Mutex<Shard> {
        &self.shards[(key.0 ^ key.0 >> 32) as usize % SHARDS].0
    }

    /// The readers are listed under the shard's lock, so one that opens later is newer than all
    /// that the shard holds.
    fn trim(&self, shard: &mut Shard) {
        shard.trim(&self.readers.positions());
        self.count(shard);
    }

    fn trim_all(&self) {
        self.shards.iter().for_each(|shard| self.trim(&mut shard.0.lock()));
        self.nearly_full_bytes.store(self.budget_bytes / 8 * 7, Relaxed);
    }

    fn count(&self, shard: &mut Shard) {
        let bytes = shard.bytes();
        if bytes != shard.counted_bytes {
            self.memory_bytes.0.fetch_add(bytes.wrapping_sub(shard.counted_bytes), Relaxed);
            shard.counted_bytes = bytes;
        }
    }

    /// Trims and spills shards in turn until the rest fit. What is left of a spilled shard is the
    /// list of where things are, and if that is too much, or the file takes no more, the oldest
    /// reader has to go.
    #[cold]
    fn make_room(&self, end: Lsn) {
        let mut next = self.tidying.lock();
        loop {
            let cause = match self.go_round(&mut next, false) {
                Ok(true) => return,
                Ok(false) => format!(
                    "the list of the old pages that it needs is over the budget of {} bytes",
                    self.budget_bytes
                ),
                Err(cause) => cause,
            };
            if !self.readers.expire_oldest(end, cause) || self.go_round(&mut next, true) == Ok(true)
            {
                return;
            }
        }
    }

    /// Visits each shard at most once, and says whether that made room. It goes by what each visit
    /// left, because a writer that has added to a shard since then makes its own room.
    fn go_round(&self, next: &mut usize, only_trim: bool) -> Result<bool, String> {
        let mut left_bytes = 0;
        for _ in 0..SHARDS {
            if self.memory_bytes.0.load(Relaxed) <= self.budget_bytes {
                return Ok(true);
            }
            *next = (*next + 1) % SHARDS;
            left_bytes += self.spill_shard(*next, only_trim)?;
        }
        Ok(left_bytes <= self.budget_bytes)
    }

    /// Returns the memory that the shard still takes.
    fn spill_shard(&self, number: usize, only_trim: bool) -> Result<usize, String> {
        let mut shard = self.shards[number].0.lock();
        let before = shard.bytes();
        shard.trim(&self.readers.positions());
        shard.chains.shrink_to_fit();
        let mut outcome = Ok(());
        if !only_trim && shard.bytes() > before / 2 {
            let spill = |chain: &mut Chain| chain.spill(|run| self.spill.write(run));
            outcome = shard.chains.values_mut().try_for_each(spill);
        }
        shard.remeasure();
        self.count(&mut shard);
        outcome.map(|()| shard.bytes())
    }

    /// The runs of a page that a reader at `position` needs, joined.
    fn runs_after(&self, key: PageKey, position: Lsn) -> Result<Vec<u8>> {
        let runs = self.shard(key).lock().chains.get(&key).map(|it| it.runs_after(position));
        // After taking them: they are trimmed only once the reader has been given up.
        self.check(position)?;
        let mut joined = Vec::new();
        for run in runs.into_iter().flatten() {
            match run {
                Stored::InMemory(bytes) if joined.is_empty() => joined = bytes,
                Stored::InMemory(bytes) => joined.extend_from_slice(&bytes),
                Stored::Spilled(extent) => extent.append_to(&mut joined)?,
            }
        }
        Ok(joined)
    }

    /// Only while there is room, so that readers never cause a spill.
    fn cache(&self, key: PageKey, page: &Arc<Page>, until: Lsn) {
        if self.memory_bytes.0.load(Relaxed) + 2 * size_of::<Page>() > self.budget_bytes {
            return;
        }
        let mut shard = self.shard(key).lock();
        let Some(chain) = shard.chains.get_mut(&key) else { return };
        let before = chain.heap_bytes();
        chain.cache(page.clone(), until);
        let added = chain.heap_bytes() - before;
        shard.chain_bytes += added;
        self.count(&mut shard);
    }
}

impl PageVersions for History {
    fn cached(&self, file: FileId, id: PageId, position: Lsn) -> Option<Arc<Page>> {
        let key = PageKey::new(file, id);
        self.shard(key).lock().chains.get(&key)?.cached(position)
    }

    fn roll_back(
        &self,
        file: FileId,
        id: PageId,
        position: Lsn,
        format: &dyn PageFormat,
        mut page: Arc<Page>,
    ) -> Result<Arc<Page>> {
        let key = PageKey::new(file, id);
        let runs = self.runs_after(key, position)?;
        let until = chain::roll_back(&runs, position, format, id, Arc::make_mut(&mut page))
            .map_err(|damage| Error::SnapshotTooOld {
                cause: format!("the history of page {id} of file {file} {damage}"),
            })?;
        self.cache(key, &page, until);
        Ok(page)
    }
}
