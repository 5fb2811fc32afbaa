//! The log as its one writing process sees it.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{
    AtomicBool, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};
use std::sync::{Arc, OnceLock};

use highkey_core::{Disk, Error, FileLock, LockMode, Log, Lsn, OpenMode, Record, Result};
use parking_lot::Mutex;

use crate::commit::Committer;
use crate::folder::{Folder, RETENTION_LOCK, WRITER_LOCK};
use crate::format::{LogId, Point, Stamp};
use crate::mark::Mark;
use crate::record::{Framing, SHORT_BYTES, ShortRecord};
use crate::recover::recover;
use crate::spares::Spares;
use crate::writer::Writer;
use crate::{MAX_RECORD_BYTES, Options, RecordType, Retention};

/// Room in the files that only small records may take.
const LAST_ROOM_BYTES: u64 = 4096;
const SMALL_RECORD_BYTES: usize = 64;
/// More than the numbers that frame a record.
const FRAMING_BYTES: usize = 32;
/// Most page records are no longer than this, and are copied as this many bytes.
const USUAL_BYTES: usize = 32;

/// A log that is open for writing, by any number of threads. It locks its folder against other
/// writers. [`Log::append`] adds a page record, and [`Log::flush`] commits.
pub struct Wal {
    committer: Committer,
    id: LogId,
    pub(crate) folder: Folder,
    spares: Arc<Spares>,
    mark: Arc<Mark>,
    outer_mark: OnceLock<SyncedMark>,
    last_room_bytes: usize,
    /// Whether releasing a segment stopped before its folder was synced.
    release_unfinished: AtomicBool,
    logs_images: bool,
    lock: Mutex<Option<Box<dyn FileLock>>>,
}

struct SyncedMark {
    mark: Arc<Mark>,
    /// The position that the mark durably has. Raised under `syncing`.
    durable: AtomicU64,
    syncing: Mutex<()>,
}

impl Wal {
    /// Creates an empty log in `dir`, and `dir` itself if it is missing. Fails if it holds a log.
    pub fn create(disk: Arc<dyn Disk>, dir: impl AsRef<Path>, options: Options) -> Result<Wal> {
        Wal::create_at(Folder::new(disk, dir), options, new_stamp(), None)
    }

    /// Makes a new log in a folder that holds none. Its files get the permissions of any `model`.
    pub(crate) fn create_at(
        folder: Folder,
        options: Options,
        stamp: Stamp,
        model: Option<&Path>,
    ) -> Result<Wal> {
        options.check()?;
        folder.create()?;
        if let Some(model) = model {
            for lock in [WRITER_LOCK, RETENTION_LOCK] {
                folder.disk.open_like(&folder.dir.join(lock), OpenMode::Create, model)?;
            }
        }
        Wal::start(folder, options, |folder| {
            if !folder.segments()?.is_empty() {
                let dir = folder.dir.display();
                let complaint = format!("{dir} already holds a log; choose another folder");
                return Err(Error::InvalidInput(complaint));
            }
            Writer::create(folder, &options, stamp, model)
        })
    }

    /// Opens the log in `dir`, cuts off a torn tail and makes the rest durable.
    ///
    /// `synced` is a position through which the caller knows the log to have been flushed, or 0. The
    /// log is verified from there on; if it ends before that, or before any sync that it recorded
    /// itself, the error is [`Error::CorruptFile`] and no segment is changed.
    pub fn open(
        disk: Arc<dyn Disk>,
        dir: impl AsRef<Path>,
        options: Options,
        synced: Lsn,
    ) -> Result<Wal> {
        options.check()?;
        Wal::start(Folder::new(disk, dir), options, |folder| recover(folder, &options, synced))
    }

    /// Opens the log in `dir`, or creates one if there is none, as after a crash during creation.
    pub fn open_or_create(
        disk: Arc<dyn Disk>,
        dir: impl AsRef<Path>,
        options: Options,
    ) -> Result<Wal> {
        options.check()?;
        let folder = Folder::new(disk, dir);
        folder.create()?;
        Wal::start(folder, options, |folder| {
            if folder.segments()?.is_empty() {
                Writer::create(folder, &options, new_stamp(), None)
            } else {
                recover(folder, &options, Lsn(0))
            }
        })
    }

    fn start(
        folder: Folder,
        options: Options,
        writer: impl FnOnce(&Folder) -> Result<Writer>,
    ) -> Result<Wal> {
        let lock = folder.disk.lock(&folder.dir.join(WRITER_LOCK), LockMode::Exclusive)?;
        let writer = writer(&folder)?;
        Ok(Wal {
            id: writer.stamp().id,
            folder,
            spares: writer.spares.clone(),
            mark: writer.mark.clone(),
            committer: Committer::new(writer, options.buffer_bytes),
            outer_mark: OnceLock::new(),
            last_room_bytes: LAST_ROOM_BYTES.min(options.segment_bytes / 4) as usize,
            release_unfinished: AtomicBool::new(false),
            // A test gives up the protection against torn pages, to show that it is needed.
            logs_images: highkey_core::inject!("wal.page-images").is_ok(),
            lock: Mutex::new(Some(lock)),
        })
    }

    /// The log's identity.
    pub fn id(&self) -> LogId {
        self.id
    }

    /// The end of the last record appended. One atomic load.
    #[inline]
    pub fn end(&self) -> Lsn {
        self.committer.end()
    }

    /// The position through which the log is durable. One atomic load.
    #[inline]
    pub fn synced(&self) -> Lsn {
        self.committer.synced()
    }

    /// How many bytes have been appended after `position`. One atomic load.
    #[inline]
    pub fn bytes_since(&self, position: Lsn) -> u64 {
        self.end().0.saturating_sub(position.0)
    }

    /// Fails with [`Error::Stopped`] if a write or sync has failed.
    #[inline]
    pub fn check_running(&self) -> Result<()> {
        self.committer.check_running()
    }

    /// Stops the log as a failure of its own would, for one of the caller's.
    pub fn stop(&self, cause: &dyn fmt::Display) {
        self.committer.stop(cause.to_string());
    }

    /// Stops the log, waits for a write that is under way, and unlocks the folder, as dropping it
    /// would. It flushes nothing. No other thread may be releasing or preparing segments.
    pub fn close(&self) {
        self.stop(&"the log was closed");
        self.committer.wait_until_idle();
        *self.lock.lock() = None;
    }

    /// Adds a record of the caller's own, of up to [`MAX_RECORD_BYTES`], and returns its end.
    #[inline]
    pub fn append_bytes(&self, record_type: RecordType, payload: &[u8]) -> Result<Lsn> {
        self.append_bytes_if(record_type, payload, || true)
    }

    /// As [`append_bytes`](Self::append_bytes), if `admit` agrees, and returns the log's end either
    /// way. It is asked once nothing else can fail, and no other record can come between its answer
    /// and this one. Every writer waits for it, so it must be quick, and must not use the log.
    #[inline]
    pub fn append_bytes_if(
        &self,
        record_type: RecordType,
        payload: &[u8],
        admit: impl FnOnce() -> bool,
    ) -> Result<Lsn> {
        if record_type == RecordType::PAGES {
            return Err(Error::InvalidInput("log record type 0 is for pages; use another".into()));
        }
        check_size(payload)?;
        let kept = if payload.len() > SMALL_RECORD_BYTES { self.last_room_bytes } else { 0 };
        let most = payload.len() + FRAMING_BYTES + kept;
        let (framing, mut gap) = (Framing::new(record_type, payload.len()), None);
        let end = self.committer.append(most, |pending| {
            if admit() {
                pending.bytes.push_start_of(framing.bytes(), framing.bytes().len());
                match payload.len() {
                    len @ ..=SHORT_BYTES => pending.bytes.push_start_of(payload, len),
                    len => gap = Some(pending.bytes.open_gap(len)),
                }
            }
        })?;
        if let Some(mut gap) = gap {
            gap.bytes().copy_from_slice(payload);
        }
        Ok(end)
    }

    /// As [`Log::append`], and runs `then` before any other record can follow. Every writer waits
    /// for it, so it must be quick, and must not use the log.
    #[inline(always)]
    pub fn append_then(&self, record: &Record<'_>, then: impl FnOnce()) -> Result<Lsn> {
        let (mut short, mut then) = (ShortRecord::new(), Some(then));
        loop {
            // It decides which pages are logged whole, so if a checkpoint moves it, we start again.
            let redo = self.committer.redo();
            let images_from = self.logs_images.then_some(redo);
            let mut admit =
                || self.committer.redo() == redo && then.take().map(|then| then()).is_some();
            let end = match short.encode(record, images_from) {
                Ok((bytes, len)) => self.append_short(bytes, len, admit)?,
                Err(len) => self.append_long(record, images_from, len, &mut admit)?,
            };
            if then.is_none() {
                return Ok(end);
            }
        }
    }

    /// Adds the first `len` of `bytes`, if `admit` agrees.
    #[inline(always)]
    fn append_short(&self, bytes: &[u8], len: usize, admit: impl FnOnce() -> bool) -> Result<Lsn> {
        self.committer.append(
            len + USUAL_BYTES + self.last_room_bytes,
            #[inline(always)]
            |pending| match admit() {
                true if len <= USUAL_BYTES => {
                    pending.bytes.push_start_of(&bytes[..USUAL_BYTES], len)
                }
                true => pending.bytes.push_start_of(&bytes[..len], len),
                false => {}
            },
        )
    }

    /// Adds a record whose payload has `len` bytes, if `admit` agrees.
    #[inline(never)]
    fn append_long(
        &self,
        record: &Record<'_>,
        images_from: Option<Lsn>,
        len: usize,
        admit: &mut dyn FnMut() -> bool,
    ) -> Result<Lsn> {
        check_size(record.label().note)?;
        let (framing, mut gap) = (Framing::new(RecordType::PAGES, len), None);
        let end = self.committer.append(FRAMING_BYTES + len + self.last_room_bytes, |pending| {
            gap = admit().then(|| pending.bytes.open_gap(framing.bytes().len() + len));
        })?;
        if let Some(mut gap) = gap {
            let (front, payload) = gap.bytes().split_at_mut(framing.bytes().len());
            front.copy_from_slice(framing.bytes());
            assert_eq!(record.encode_into(images_from, payload), len);
        }
        Ok(end)
    }

    /// Shows `read` the log's end, while no record can be added. It waits for no I/O, and works on a
    /// log that has stopped. `read` must be quick, and must not use the log.
    #[inline]
    pub fn at_end<T>(&self, read: impl FnOnce(Lsn) -> T) -> T {
        self.committer.at_end(read)
    }

    /// Whether some thread holds the append lock just now. It is for sampling.
    #[doc(hidden)]
    pub fn is_locked(&self) -> bool {
        self.committer.is_locked()
    }

    /// Adds whole records from another copy of this log, in which they start at `start`.
    pub(crate) fn extend(&self, start: Lsn, records: &[u8]) -> Result<()> {
        let mut found = start;
        self.committer.append(records.len(), |pending| {
            found = pending.end();
            if found == start {
                pending.bytes.push_start_of(records, records.len());
                // They may hold the start of a checkpoint, which a promoted copy must honour.
                self.committer.start_images_afresh(pending);
            }
        })?;
        if found == start { Ok(()) } else { Err(self.diverged(start)) }
    }

    pub(crate) fn flush_to_end(&self) -> Result<Point> {
        self.committer.flush_to_end()
    }

    /// Flushes every record, and durably notes that it did, so that any later damage to them is
    /// reported. For closing; a commit needs only [`Log::flush`]. Returns the position reached.
    pub fn flush_all(&self) -> Result<Lsn> {
        let end = self.flush_to_end()?.lsn;
        self.committer.stop_on_error(self.mark.sync())?;
        Ok(end)
    }

    /// Returns the log's end as the position from which a new checkpoint's recovery will start. The
    /// next record for each page carries its whole image. Opening the log has that effect too.
    pub fn begin_checkpoint(&self) -> Result<Lsn> {
        self.committer.append(0, |pending| self.committer.start_images_afresh(pending))
    }

    /// Recycles the segments that hold only synced log before `position` and before every
    /// [`Retention`] marker, and returns how many. While a marker is being set it recycles none; a
    /// later call catches up.
    pub fn release_before(&self, position: Lsn) -> Result<usize> {
        self.check_running()?;
        let retention = self.retention();
        let Some(_lock) = retention.try_lock()? else { return Ok(0) };
        let held = retention.list()?.into_iter().map(|(_, from)| from);
        let bound = held.fold(position.min(self.synced()), Lsn::min);
        let segments = self.folder.segments()?;
        let count = segments.iter().skip(1).take_while(|&&next| next <= bound).count();
        if count > 0 {
            // What remains may start inside a record, so it must never pass for a torn tail.
            self.committer.stop_on_error(self.mark.sync())?;
        }
        for &start in &segments[..count] {
            self.committer.stop_unless_shortage(self.retire(start))?;
        }
        Ok(count)
    }

    /// The caller holds the retention lock.
    fn retire(&self, segment: Lsn) -> Result<()> {
        if self.release_unfinished.swap(true, Relaxed) {
            self.folder.sync()?;
        }
        self.spares.retire(segment)?;
        self.release_unfinished.store(false, Relaxed);
        Ok(())
    }

    /// Removes the files that wait to be written over, but for any room that appends rely on.
    pub fn release_spares(&self) -> Result<()> {
        self.committer.release_spares(self.last_room_bytes)
    }

    /// While this is on, the room in the log is for small records and for
    /// [committed work](highkey_core::CommittedWork). Other appends fail as on a full disk.
    #[doc(hidden)]
    pub fn restrict_appends(&self, on: bool) {
        self.committer.limit_record_bytes(on.then_some(SMALL_RECORD_BYTES + FRAMING_BYTES));
    }

    /// If the newest segment is large, flushes it and goes on in a small one, so that the next
    /// checkpoint can release nearly all of the log. Says whether it did. It is for closing, and
    /// for a full disk.
    pub fn leave_large_segment(&self) -> Result<bool> {
        self.committer.leave_large_segment()
    }

    /// From now on notes each sync in the file at `path` too: see [`OuterMark`](crate::OuterMark).
    /// A new file gets permissions like those of `model`, and the caller syncs its name.
    #[doc(hidden)]
    pub fn keep_outer_mark(&self, path: &Path, model: &Path) -> Result<()> {
        self.committer.with_writer(|writer| {
            let mark = Arc::new(Mark::establish(&self.folder, path, writer.stamp(), Some(model))?);
            let durable = AtomicU64::new(writer.stamp().point.lsn.0);
            writer.outer_mark = Some(mark.clone());
            _ = self.outer_mark.set(SyncedMark { mark, durable, syncing: Mutex::new(()) });
            Ok(())
        })
    }

    /// As [`Log::flush`], and makes the outer mark durable that far too. It is for before a page is
    /// written. One sync of the mark covers all the log so far, so most pages need none.
    #[doc(hidden)]
    pub fn flush_with_outer_mark(&self, through: Lsn) -> Result<()> {
        self.flush(through)?;
        let lags = |outer: &&SyncedMark| outer.durable.load(Acquire) < through.0;
        let Some(outer) = self.outer_mark.get().filter(lags) else { return Ok(()) };
        let _syncing = outer.syncing.lock();
        self.check_running()?;
        if lags(&outer) {
            let synced = self.synced();
            self.committer.stop_on_error(outer.mark.sync())?;
            outer.durable.store(synced.0, Release);
        }
        Ok(())
    }

    /// This log's retention markers.
    pub fn retention(&self) -> Retention {
        Retention::new(self.folder.disk.clone(), &self.folder.dir)
    }

    /// Does work that an append or a commit would otherwise come to: writes out the records that
    /// wait, if they fill a quarter of the buffer or 256 KiB, and makes the next segment's file unless a
    /// spare is waiting. It is for a background thread. Appends go on meanwhile.
    pub fn work_ahead(&self) -> Result<()> {
        self.committer.write_early()?;
        let size = self.committer.next_segment_bytes()?;
        self.committer.stop_unless_shortage(self.spares.prepare(size))
    }

    pub(crate) fn folder(&self) -> &Folder {
        &self.folder
    }

    pub(crate) fn diverged(&self, position: Lsn) -> Error {
        Error::InvalidInput(format!(
            "the log in {} has diverged from the stream by position {position}: one of them was \
             promoted, or restored and written to; start again from a new backup",
            self.folder.dir.display()
        ))
    }
}

impl Log for Wal {
    #[inline]
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        self.append_then(record, || ())
    }

    #[inline]
    fn flush(&self, through: Lsn) -> Result<()> {
        self.committer.flush(through)
    }
}

impl fmt::Debug for Wal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut wal = f.debug_struct("Wal");
        wal.field("dir", &self.folder.dir).field("end", &self.end()).finish_non_exhaustive()
    }
}

fn new_stamp() -> Stamp {
    Stamp { id: LogId::random(), point: Point::default() }
}

#[inline]
fn check_size(payload: &[u8]) -> Result<()> {
    match payload.len() {
        ..=MAX_RECORD_BYTES => Ok(()),
        len => Err(Error::InvalidInput(format!(
            "a log record of {len} bytes is over the limit of {MAX_RECORD_BYTES}; split it"
        ))),
    }
}
