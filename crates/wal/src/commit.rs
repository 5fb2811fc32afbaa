//! Concurrent appends and group commit.
//!
//! Appends fill one buffer while the holder of the writer lock writes the other. Those who need a
//! flush meanwhile wait, and the first to wake serves them all with one sync. Records are encoded
//! outside the append lock: a short one before it is taken, and a long one after, into a gap.
//!
//! Invariants: no I/O happens under the append lock; a failure is recorded before the writer lock is
//! released, so no later sync can be taken for a success; and the files have room for every record that
//! has a position, so a full disk fails an append and never a flush.

use std::io::ErrorKind;
use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use highkey_core::{CommittedWork, Error, Lsn, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::buffer::Buffer;
use crate::format::{BlockHeader, Point};
use crate::writer::Writer;

/// Room for the record that takes a buffer over its limit.
const SLACK_BYTES: usize = 160 << 10;

/// So much is worth writing ahead, however large the buffer, since a commit then waits for no more.
const EARLY_BYTES: usize = 256 << 10;

/// Records that have their positions but have not been written.
#[derive(Debug)]
pub(crate) struct Pending {
    pub(crate) bytes: Buffer,
    start: Lsn,
    /// The files hold at least this many bytes from `start`. Raised only by the holder of the writer lock.
    room: u64,
}

impl Pending {
    #[inline]
    pub(crate) fn end(&self) -> Lsn {
        Lsn(self.start.0 + self.bytes.len() as u64)
    }
}

/// All that an append writes besides its record, on a cache line of its own.
#[derive(Debug)]
#[repr(C, align(128))]
struct Hot {
    pending: Mutex<Pending>,
    end: AtomicU64,
}

#[derive(Debug)]
struct Output {
    writer: Writer,
    batch: Buffer,
}

#[derive(Debug)]
pub(crate) struct Committer {
    hot: Hot,
    buffer_bytes: usize,
    /// Where the newest checkpoint began. It changes under the append lock.
    redo: AtomicU64,
    synced: AtomicU64,
    failure: OnceLock<String>,
    /// Only committed work may add a record that takes more room than this.
    most_record_bytes: AtomicUsize,
    /// Empty while some thread holds the writer lock.
    output: Mutex<Option<Box<Output>>>,
    writer_released: Condvar,
}

impl Committer {
    pub(crate) fn new(writer: Writer, buffer_bytes: usize) -> Committer {
        let end = writer.stamp().point.lsn;
        let buffer = || Buffer::new(buffer_bytes + SLACK_BYTES);
        let pending = Mutex::new(Pending { bytes: buffer(), start: end, room: writer.room() });
        Committer {
            hot: Hot { pending, end: AtomicU64::new(end.0) },
            buffer_bytes,
            redo: AtomicU64::new(end.0),
            synced: AtomicU64::new(end.0),
            failure: OnceLock::new(),
            most_record_bytes: AtomicUsize::new(usize::MAX),
            output: Mutex::new(Some(Box::new(Output { writer, batch: buffer() }))),
            writer_released: Condvar::new(),
        }
    }

    #[inline]
    pub(crate) fn end(&self) -> Lsn {
        Lsn(self.hot.end.load(Relaxed))
    }

    #[inline]
    pub(crate) fn synced(&self) -> Lsn {
        Lsn(self.synced.load(Acquire))
    }

    /// Outside the append lock this is a guess, to be checked under it.
    #[inline]
    pub(crate) fn redo(&self) -> Lsn {
        Lsn(self.redo.load(Relaxed))
    }

    /// Has the next record for each page carry its image.
    pub(crate) fn start_images_afresh(&self, pending: &mut Pending) {
        self.redo.store(pending.end().0, Relaxed);
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.hot.pending.is_locked()
    }

    /// Runs `read` under the append lock.
    #[inline]
    pub(crate) fn at_end<T>(&self, read: impl FnOnce(Lsn) -> T) -> T {
        let pending = self.hot.pending.lock();
        read(pending.end())
    }

    /// Runs `put` under the append lock, once the buffer and the files have room for `most` bytes,
    /// and returns the new end.
    #[inline(always)]
    pub(crate) fn append(&self, most: usize, put: impl FnOnce(&mut Pending)) -> Result<Lsn> {
        self.check_running()?;
        let mut pending = self.hot.pending.lock();
        if !self.has_room(&pending, most) {
            drop(pending);
            pending = self.make_room(most)?;
        }
        if most > pending.bytes.free_bytes() && pending.bytes.grow(most).is_err() {
            return Err(cannot_add(ErrorKind::OutOfMemory));
        }
        put(&mut pending);
        let end = pending.end();
        self.hot.end.store(end.0, Relaxed);
        Ok(end)
    }

    #[inline(always)]
    fn has_room(&self, pending: &Pending, most: usize) -> bool {
        pending.bytes.len() < self.buffer_bytes
            && (pending.bytes.len() + most) as u64 <= pending.room
            && self.is_allowed(most)
    }

    #[inline(always)]
    fn is_allowed(&self, most: usize) -> bool {
        most <= self.most_record_bytes.load(Relaxed) || CommittedWork::is_under_way()
    }

    pub(crate) fn limit_record_bytes(&self, bytes: Option<usize>) {
        self.most_record_bytes.store(bytes.unwrap_or(usize::MAX), Relaxed);
    }

    #[cold]
    fn make_room(&self, most: usize) -> Result<MutexGuard<'_, Pending>> {
        loop {
            let has_room = || self.has_room(&self.hot.pending.lock(), most);
            if let Some(mut guard) = self.lock_writer_unless(has_room)? {
                if !self.is_allowed(most) {
                    return Err(cannot_add(ErrorKind::StorageFull));
                }
                if self.hot.pending.lock().bytes.len() >= self.buffer_bytes {
                    self.write_pending(&mut guard)?;
                }
                let needed = self.hot.pending.lock().bytes.len() + most;
                self.stop_unless_shortage(guard.writer.make_room(needed as u64))?;
                self.hot.pending.lock().room = guard.writer.room();
            }
            let pending = self.hot.pending.lock();
            if self.has_room(&pending, most) {
                return Ok(pending);
            }
        }
    }

    /// Writes what is pending if that is much, unless another thread has just done so.
    pub(crate) fn write_early(&self) -> Result<()> {
        let is_little =
            || self.hot.pending.lock().bytes.len() < (self.buffer_bytes / 4).min(EARLY_BYTES);
        let Some(mut guard) = self.lock_writer_unless(is_little)? else { return Ok(()) };
        // So that no append has to wait for this lock only to learn of new spares.
        let room = guard.writer.room();
        self.hot.pending.lock().room = room;
        self.write_pending(&mut guard)
    }

    #[inline]
    pub(crate) fn flush(&self, through: Lsn) -> Result<()> {
        if self.synced() < through {
            self.flush_slowly(through)?;
        }
        self.check_running()
    }

    fn flush_slowly(&self, through: Lsn) -> Result<()> {
        if let Some(mut guard) = self.lock_writer_unless(|| self.synced() >= through)? {
            let end = self.commit(&mut guard)?.lsn;
            if end < through {
                let complaint = format!("cannot flush through {through}: the log ends at {end}");
                return Err(Error::InvalidInput(complaint));
            }
        }
        Ok(())
    }

    /// Flushes everything and returns the point reached.
    pub(crate) fn flush_to_end(&self) -> Result<Point> {
        self.commit(&mut *self.lock_writer()?)
    }

    pub(crate) fn next_segment_bytes(&self) -> Result<u64> {
        Ok(self.lock_writer()?.writer.next_segment_bytes())
    }

    /// Runs `work` on the writer, once it has synced all that it has written.
    pub(crate) fn with_writer<T>(&self, work: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let mut guard = self.lock_writer()?;
        self.commit(&mut guard)?;
        self.stop_unless_shortage(work(&mut guard.writer))
    }

    /// Gives back the spares' space, but for the records that wait and `kept` bytes more.
    pub(crate) fn release_spares(&self, kept: usize) -> Result<()> {
        let guard = self.lock_writer()?;
        let mut pending = self.hot.pending.lock();
        let needed = (pending.bytes.len() + kept) as u64;
        pending.room = pending.room.min(needed);
        drop(pending);
        self.stop_unless_shortage(guard.writer.release_spares(needed))
    }

    pub(crate) fn leave_large_segment(&self) -> Result<bool> {
        let mut guard = self.lock_writer()?;
        // Records that wait in memory may be about to start a large one.
        if self.synced() == self.end() && !guard.writer.is_in_large_segment() {
            return Ok(false);
        }
        // The room that appends count on is about to go, so they wait for this lock.
        self.hot.pending.lock().room = 0;
        self.commit(&mut guard)?;
        if !guard.writer.is_in_large_segment() {
            return Ok(false);
        }
        self.stop_unless_shortage(guard.writer.spares.ready_a_small_one())?;
        let size = guard.writer.spares.small_bytes;
        self.stop_on_error(guard.writer.roll_over(size)).map(|()| true)
    }

    fn commit(&self, output: &mut Output) -> Result<Point> {
        self.write_pending(output)?;
        self.synced.store(self.stop_on_error(output.writer.sync())?.0, Release);
        Ok(output.writer.stamp().point)
    }

    fn write_pending(&self, output: &mut Output) -> Result<()> {
        {
            let mut pending = self.hot.pending.lock();
            pending.start = pending.end();
            let taken = pending.bytes.len() + BlockHeader::SIZE;
            pending.room = pending.room.saturating_sub(taken as u64);
            std::mem::swap(&mut pending.bytes, &mut output.batch);
        }
        let Output { writer, batch } = output;
        self.stop_on_error(batch.drain(self.buffer_bytes + SLACK_BYTES, |it| writer.write(it)))
    }

    fn lock_writer(&self) -> Result<WriterGuard<'_>> {
        Ok(self.lock_writer_unless(|| false)?.expect("nothing makes it needless"))
    }

    /// Waits for the writer lock, or until another holder has made it `needless`.
    fn lock_writer_unless(&self, needless: impl Fn() -> bool) -> Result<Option<WriterGuard<'_>>> {
        let mut output = self.output.lock();
        loop {
            self.check_running()?;
            if needless() {
                return Ok(None);
            }
            if output.is_some() {
                return Ok(Some(WriterGuard { committer: self, output: output.take() }));
            }
            self.writer_released.wait(&mut output);
        }
    }

    #[inline]
    pub(crate) fn check_running(&self) -> Result<()> {
        match self.failure.get() {
            None => Ok(()),
            Some(cause) => Err(Error::Stopped { cause: cause.clone() }),
        }
    }

    pub(crate) fn stop(&self, cause: String) {
        _ = self.failure.set(cause);
    }

    pub(crate) fn wait_until_idle(&self) {
        self.writer_released.wait_while(&mut self.output.lock(), |output| output.is_none());
    }

    pub(crate) fn stop_on_error<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| _ = self.failure.set(error.to_string()))
    }

    /// For work that a shortage leaves undone and unharmed.
    pub(crate) fn stop_unless_shortage<T>(&self, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(Error::is_shortage) {
            outcome
        } else {
            self.stop_on_error(outcome)
        }
    }
}

#[cold]
fn cannot_add(cause: ErrorKind) -> Error {
    Error::io("add a record to", Path::new("the log"), cause.into())
}

/// The sole right to write to the segments.
struct WriterGuard<'a> {
    committer: &'a Committer,
    output: Option<Box<Output>>,
}

impl Deref for WriterGuard<'_> {
    type Target = Output;

    fn deref(&self) -> &Output {
        self.output.as_ref().expect("held until the guard is dropped")
    }
}

impl DerefMut for WriterGuard<'_> {
    fn deref_mut(&mut self) -> &mut Output {
        self.output.as_mut().expect("held until the guard is dropped")
    }
}

impl Drop for WriterGuard<'_> {
    fn drop(&mut self) {
        // Only a panic in the middle of a write leaves a batch behind.
        if self.batch.len() > 0 {
            _ = self.committer.failure.set("a thread panicked while writing the log".into());
        }
        *self.committer.output.lock() = self.output.take();
        self.committer.writer_released.notify_all();
    }
}
