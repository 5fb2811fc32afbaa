//! The pool: its budget, its open files and its statistics.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use highkey_core::{Counter, DiskFile, Error, FileId, Log, Result, SnapshotBudget};
use parking_lot::RwLock;

use crate::PoolFile;
use crate::arena::{Arena, FRAME_BYTES};
use crate::backing::{Backing, count_pages};
use crate::evict::Seekers;
use crate::protocol::{FileKey, FrameId, MOST_FRAMES};
use crate::replacement::Replacement;

const MIN_FRAMES: usize = 16;
/// The most frames by which a pool outgrows its budget to end deadlocks.
const EXTRA_FRAMES: u32 = 2048;
/// One part in this many is for snapshots. Each takes as much memory as a frame.
const SNAPSHOT_SHARE: usize = 32;

/// A fixed amount of memory that caches the pages of any number of files. Clones share it.
#[derive(Clone)]
pub struct BufferPool(Arc<Pool>);

/// What a pool has done, and how it stands. Hits are not counted, since that would slow them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// Attempts to read a page from disk.
    pub misses: u64,
    /// Pages put out of memory to make room.
    pub evictions: u64,
    /// Pages written, by evictions and flushes.
    pub writes: u64,
    /// Times that a caller found a page's latch taken and waited for it.
    pub latch_waits: u64,
    /// How many pages the pool can hold.
    pub frames: usize,
    /// Frames that are latched or pinned now.
    pub frames_in_use: usize,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) misses: Counter,
    pub(crate) evictions: Counter,
    pub(crate) writes: Counter,
    pub(crate) latch_waits: Counter,
}

pub(crate) struct Pool {
    pub(crate) frames: Arena,
    pub(crate) replacement: Replacement,
    pub(crate) snapshots: SnapshotBudget,
    pub(crate) log: Arc<dyn Log>,
    pub(crate) counts: Counts,
    pub(crate) seekers: Seekers,
    files: Files,
    stopped_by: OnceLock<String>,
}

/// Aligned away from what hits read.
#[derive(Default)]
#[repr(align(128))]
struct Files(RwLock<OpenFiles>);

#[derive(Default)]
struct OpenFiles {
    /// Each at its key less one.
    by_key: Vec<Option<Arc<Backing>>>,
    by_id: BTreeMap<FileId, Arc<Backing>>,
    /// The keys of the gaps in `by_key`.
    free_keys: Vec<FileKey>,
}

fn place(key: FileKey) -> usize {
    usize::from(key.get()) - 1
}

impl BufferPool {
    /// The smallest budget: sixteen frames and one snapshot.
    pub const MIN_BYTES: usize = (MIN_FRAMES + 1) * FRAME_BYTES;

    /// A pool whose frames and snapshots take at most `bytes`, and which writes no page before
    /// `log` has made its last change durable. Memory is taken from the system as it is first used.
    ///
    /// Outside the budget are a few bytes for each frame and the page tables, at 16 to 32 bytes for
    /// each page of an open file. If threads hold every frame between them and all need more, the
    /// pool grows by just enough for them to go on, up to 16 MiB.
    pub fn new(bytes: usize, log: Arc<dyn Log>) -> Result<BufferPool> {
        let refuse = |why| Error::InvalidInput(format!("a cache of {bytes} bytes {why}"));
        if bytes < Self::MIN_BYTES {
            return Err(refuse(format!("is too small; give it at least {}", Self::MIN_BYTES)));
        }
        let too_large = |cause: &dyn fmt::Display| {
            refuse(format!("cannot be reserved ({cause}); choose a smaller one"))
        };
        let pages = bytes / FRAME_BYTES;
        let snapshots = (pages / SNAPSHOT_SHARE).max(1);
        let frames =
            u32::try_from(pages - snapshots).ok().filter(|&it| it < MOST_FRAMES - EXTRA_FRAMES);
        let frames = frames.ok_or_else(|| too_large(&"too many pages"))?;
        Ok(BufferPool(Arc::new(Pool {
            frames: Arena::new(frames + EXTRA_FRAMES, frames).map_err(|cause| too_large(&cause))?,
            replacement: Replacement::new(frames),
            snapshots: SnapshotBudget::new(snapshots),
            log,
            counts: Counts::default(),
            seekers: Seekers::default(),
            files: Files::default(),
            stopped_by: OnceLock::new(),
        })))
    }

    /// Caches `disk`, which log records know as `id`. No other open file may have that id, and nothing
    /// else may write to this one while it is open.
    ///
    /// A partial page at the file's end, as a crash may leave, is not counted.
    pub fn open(&self, id: FileId, disk: Box<dyn DiskFile>) -> Result<PoolFile> {
        let pages = count_pages(&*disk)?;
        let refuse =
            |why| Error::InvalidInput(format!("cannot open {}: {why}", disk.path().display()));
        let mut files = self.0.files.0.write();
        if let Some(other) = files.by_id.get(&id) {
            let other = other.disk.path().display();
            return Err(refuse(format!("file id {id} is in use by {other}; close that first")));
        }
        let unused = u16::try_from(files.by_key.len() + 1).ok().and_then(FileKey::new);
        let Some(key) = files.free_keys.pop().or(unused) else {
            return Err(refuse(format!("the cache serves at most {} files at once", u16::MAX)));
        };
        let backing = Arc::new(Backing::new(id, key, disk, pages));
        if Some(key) == unused {
            files.by_key.push(None);
        }
        files.by_key[place(key)] = Some(backing.clone());
        files.by_id.insert(id, backing.clone());
        Ok(PoolFile::new(self.0.clone(), backing))
    }

    /// Does what [`PoolFile::flush`] does for every open file, writing all before syncing any.
    pub fn flush(&self) -> Result<()> {
        let pool = &*self.0;
        let files: Vec<_> = pool.files.0.read().by_key.iter().flatten().cloned().collect();
        files.iter().try_for_each(|file| file.write_dirty_pages(pool))?;
        files.iter().try_for_each(|file| file.sync(pool))?;
        pool.check_running()
    }

    /// Has the system supply the memory of the next few frames to be used, within the budget. A
    /// background thread that calls this as the pool grows spares the writers those page faults.
    #[doc(hidden)]
    pub fn claim_memory_ahead(&self) {
        const MOST_FRAMES: u32 = 2048;
        let Pool { frames, replacement, .. } = &*self.0;
        for id in replacement.next_untouched(MOST_FRAMES) {
            // A write that changes nothing, even if the frame has come into use meanwhile.
            let _ = frames[FrameId(id)].header.uses.compare_exchange(0, 0, Relaxed, Relaxed);
        }
    }

    /// The size of the pages that a flush would write. This looks at every frame that has been used.
    pub fn dirty_bytes(&self) -> u64 {
        let Pool { frames, replacement, .. } = &*self.0;
        let dirty = replacement.touched().filter(|&id| frames[id].header.is_dirty());
        (dirty.count() * highkey_core::PAGE_SIZE) as u64
    }

    /// The statistics so far. This looks at every frame that has been used.
    pub fn stats(&self) -> PoolStats {
        let Pool { frames, replacement, counts, .. } = &*self.0;
        let in_use = |&id: &_| frames[id].is_locked() || frames[id].header.is_pinned();
        PoolStats {
            misses: counts.misses.get(),
            evictions: counts.evictions.get(),
            writes: counts.writes.get(),
            latch_waits: counts.latch_waits.get(),
            frames: replacement.frames() as usize,
            frames_in_use: replacement.touched().filter(in_use).count(),
        }
    }
}

impl fmt::Debug for BufferPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferPool")
            .field("frames", &self.0.replacement.frames())
            .finish_non_exhaustive()
    }
}

impl Pool {
    /// The file of a page whose frame the caller has latched.
    pub(crate) fn backing(&self, key: FileKey) -> Arc<Backing> {
        let file = self.files.0.read().by_key[place(key)].clone();
        file.expect("a file stays listed until its frames are empty")
    }

    pub(crate) fn close(&self, file: &Backing) {
        file.discard(self);
        let files = &mut *self.files.0.write();
        files.by_key[place(file.key)] = None;
        files.by_id.remove(&file.id);
        files.free_keys.push(file.key);
        self.replacement.note_emptied_frames();
    }

    /// Fails every later flush. The system may have thrown unsynced pages away, and could still report
    /// the next sync a success.
    pub(crate) fn stop(&self, cause: &dyn fmt::Display) {
        self.stopped_by.get_or_init(|| cause.to_string());
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        self.stopped_by.get().map_or(Ok(()), |cause| Err(Error::Stopped { cause: cause.clone() }))
    }
}
