//! Concurrent appends and group commit.
//!
//! Appends fill one buffer while the thread whose turn it is writes the other. Those who need a
//! flush meanwhile wait, and the first to wake serves them all with one sync.
//!
//! Invariants: no I/O happens under the append lock; and a failure is recorded before the turn is
//! given up, so no later sync can be taken for a success.

use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use highkey_core::{Error, Lsn, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::format::Point;
use crate::writer::Writer;

/// Room for the record that takes a buffer over its limit.
const SLACK_BYTES: usize = 160 << 10;

/// Records that have their positions but have not been written.
#[derive(Debug)]
pub(crate) struct Pending {
    pub(crate) bytes: Vec<u8>,
    start: Lsn,
    /// Where the newest checkpoint began.
    pub(crate) redo: Lsn,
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
    batch: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct Committer {
    hot: Hot,
    buffer_bytes: usize,
    synced: AtomicU64,
    failure: OnceLock<String>,
    /// Empty while some thread has its turn.
    output: Mutex<Option<Box<Output>>>,
    turn_ended: Condvar,
}

impl Committer {
    pub(crate) fn new(writer: Writer, buffer_bytes: usize) -> Committer {
        let end = writer.stamp().point.lsn;
        let buffer = || Vec::with_capacity(buffer_bytes + SLACK_BYTES);
        let pending = Mutex::new(Pending { bytes: buffer(), start: end, redo: end });
        Committer {
            hot: Hot { pending, end: AtomicU64::new(end.0) },
            buffer_bytes,
            synced: AtomicU64::new(end.0),
            failure: OnceLock::new(),
            output: Mutex::new(Some(Box::new(Output { writer, batch: buffer() }))),
            turn_ended: Condvar::new(),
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

    /// Runs `put` under the append lock, once the buffer has room, and returns the new end.
    #[inline]
    pub(crate) fn append(&self, put: impl FnOnce(&mut Pending)) -> Result<Lsn> {
        self.check_running()?;
        let mut pending = self.hot.pending.lock();
        if pending.bytes.len() >= self.buffer_bytes {
            drop(pending);
            pending = self.make_room()?;
        }
        put(&mut pending);
        let end = pending.end();
        self.hot.end.store(end.0, Relaxed);
        Ok(end)
    }

    #[cold]
    fn make_room(&self) -> Result<MutexGuard<'_, Pending>> {
        loop {
            let has_room = || self.hot.pending.lock().bytes.len() < self.buffer_bytes;
            if let Some(mut turn) = self.take_turn_unless(has_room)? {
                self.write_pending(&mut turn)?;
            }
            let pending = self.hot.pending.lock();
            if pending.bytes.len() < self.buffer_bytes {
                return Ok(pending);
            }
        }
    }

    /// Writes what is pending if that is much, unless another thread has just done so.
    pub(crate) fn write_early(&self) -> Result<()> {
        let is_little = || self.hot.pending.lock().bytes.len() < self.buffer_bytes / 4;
        self.take_turn_unless(is_little)?.map_or(Ok(()), |mut turn| self.write_pending(&mut turn))
    }

    #[inline]
    pub(crate) fn flush(&self, through: Lsn) -> Result<()> {
        if self.synced() < through {
            self.flush_slowly(through)?;
        }
        self.check_running()
    }

    fn flush_slowly(&self, through: Lsn) -> Result<()> {
        if let Some(mut turn) = self.take_turn_unless(|| self.synced() >= through)? {
            let end = self.commit(&mut turn)?.lsn;
            if end < through {
                let complaint = format!("cannot flush through {through}: the log ends at {end}");
                return Err(Error::InvalidInput(complaint));
            }
        }
        Ok(())
    }

    /// Flushes everything and returns the point reached.
    pub(crate) fn flush_to_end(&self) -> Result<Point> {
        self.commit(&mut *self.take_turn()?)
    }

    pub(crate) fn next_segment_bytes(&self) -> Result<u64> {
        Ok(self.take_turn()?.writer.next_segment_bytes())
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
            std::mem::swap(&mut pending.bytes, &mut output.batch);
        }
        let written = output.writer.write(&output.batch);
        output.batch.clear();
        output.batch.shrink_to(self.buffer_bytes + SLACK_BYTES);
        self.stop_on_error(written)
    }

    fn take_turn(&self) -> Result<Turn<'_>> {
        Ok(self.take_turn_unless(|| false)?.expect("nothing makes this turn needless"))
    }

    /// Waits for the turn, or until another thread's turn has made it `needless`.
    fn take_turn_unless(&self, needless: impl Fn() -> bool) -> Result<Option<Turn<'_>>> {
        let mut output = self.output.lock();
        loop {
            self.check_running()?;
            if needless() {
                return Ok(None);
            }
            if output.is_some() {
                return Ok(Some(Turn { committer: self, output: output.take() }));
            }
            self.turn_ended.wait(&mut output);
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
        self.turn_ended.wait_while(&mut self.output.lock(), |output| output.is_none());
    }

    pub(crate) fn stop_on_error<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|error| _ = self.failure.set(error.to_string()))
    }
}

/// The sole right to write to the segments.
struct Turn<'a> {
    committer: &'a Committer,
    output: Option<Box<Output>>,
}

impl Deref for Turn<'_> {
    type Target = Output;

    fn deref(&self) -> &Output {
        self.output.as_ref().expect("held until the turn ends")
    }
}

impl DerefMut for Turn<'_> {
    fn deref_mut(&mut self) -> &mut Output {
        self.output.as_mut().expect("held until the turn ends")
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // Only a panic in the middle of a write leaves a batch behind.
        if !self.batch.is_empty() {
            _ = self.committer.failure.set("a thread panicked while writing the log".into());
        }
        *self.committer.output.lock() = self.output.take();
        self.committer.turn_ended.notify_all();
    }
}
