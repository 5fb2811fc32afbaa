//! The log as its one writing process sees it.

mod append;
mod owner;

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use highkey_core::{Disk, Error, FileLock, LockMode, Lsn, OpenMode, Result};
use parking_lot::Mutex;

use self::owner::SyncedMark;
use crate::commit::Committer;
use crate::folder::{Folder, RETENTION_LOCK, WRITER_LOCK};
use crate::format::{LogId, Point, Stamp};
use crate::mark::Mark;
use crate::recover::recover;
use crate::spares::Spares;
use crate::writer::Writer;
use crate::{Options, Retention};

/// Room in the files that only small records may take.
const LAST_ROOM_BYTES: u64 = 4096;

/// A log that is open for writing, by any number of threads. It locks its folder against other
/// writers. As a [`Log`](highkey_core::Log), its `append` adds a page record and its `flush` commits.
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

    pub(crate) fn flush_to_end(&self) -> Result<Point> {
        self.committer.flush_to_end()
    }

    /// Flushes every record, and durably notes that it did, so that any later damage to them is
    /// reported. For closing; a commit needs only [`flush`](highkey_core::Log::flush). Returns the position reached.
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

impl fmt::Debug for Wal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut wal = f.debug_struct("Wal");
        wal.field("dir", &self.folder.dir).field("end", &self.end()).finish_non_exhaustive()
    }
}

fn new_stamp() -> Stamp {
    Stamp { id: LogId::random(), point: Point::default() }
}
