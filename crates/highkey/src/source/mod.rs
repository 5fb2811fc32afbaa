//! Reads a database's folder from outside, beside its writer: to back it up, ship its log or show it.

mod backup;
pub(crate) mod dump;

use std::fmt;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use highkey_core::{Disk, Error, Lsn, OsDisk, Result};
use highkey_wal::{Reader, Retention, Sender};

use self::backup::Target;
use self::dump::LogRecords;
use crate::invalid;
use crate::storage::control::Control;
use crate::storage::folder::Folder;

/// A database's folder, read without opening the database, so from any process and beside its
/// writer. It sees only what has been committed.
///
/// A *marker* keeps the writer from reusing log that a backup or a standby still needs. Its name is
/// 1 to 64 letters, digits, `-` and `_`. It stays until [released](Self::release), and the log grows
/// meanwhile.
#[derive(Clone, Debug)]
pub struct Source {
    folder: Folder,
}

impl Source {
    /// The database in `folder`.
    pub fn new(folder: impl AsRef<Path>) -> Source {
        Source::on_disk(Arc::new(OsDisk), folder)
    }

    /// The database in a folder of another file system, on which its backups are made too.
    pub fn on_disk(disk: Arc<dyn Disk>, folder: impl AsRef<Path>) -> Source {
        Source { folder: Folder::new(disk, folder.as_ref()) }
    }

    /// Copies the database into a new or empty folder, durably, and returns the log position that
    /// the copy reaches. It holds all that was committed before the call, and opens like any database.
    ///
    /// The copy has no wider permissions than the database, which may be on a read-only or full
    /// disk. A backup that fails removes what it made. One that is killed leaves a folder that
    /// refuses to open, and a marker named `backup-...`.
    pub fn backup(&self, to: impl AsRef<Path>) -> Result<Lsn> {
        static BACKUPS: AtomicU64 = AtomicU64::new(0);
        let marker = format!("backup-{}-{}", std::process::id(), BACKUPS.fetch_add(1, Relaxed));
        let mut is_marked = false;
        let copied = self.copy(to.as_ref(), || match self.retention().hold_all(&marker) {
            // The folder most likely has no writer. If one does release log, the copy fails.
            Err(error) if cannot_write(&error) => Ok(()),
            outcome => {
                is_marked = true;
                outcome
            }
        });
        let released = if is_marked { self.retention().remove(&marker) } else { Ok(false) };
        copied.and_then(|end| released.map(|_| end))
    }

    /// As [`backup`](Self::backup), and leaves the marker `standby` where the copy ends, so that the
    /// log can be [shipped](Self::ship) from there.
    pub fn backup_for_standby(&self, to: impl AsRef<Path>, standby: &str) -> Result<Lsn> {
        let before = self.marker(standby)?;
        let end =
            self.copy(to.as_ref(), || self.retention().hold_all(standby)).inspect_err(|_| {
                // The first error is the one to report, and `markers` shows what is left.
                let _ = match before {
                    Some(from) => self.retention().hold(standby, from),
                    None => self.retention().remove(standby).map(drop),
                };
            })?;
        self.retention().hold(standby, end).map(|()| end)
    }

    fn copy(&self, to: &Path, keep_log: impl FnOnce() -> Result<()>) -> Result<Lsn> {
        Control::read(&self.folder)?;
        let target = Target::prepare(&self.folder, Folder::new(self.folder.disk.clone(), to))?;
        // The first error is the one to report.
        keep_log().and_then(|()| target.fill(&self.folder)).inspect_err(|_| _ = target.remove())
    }

    /// Starts a stream of the log for a [`Standby`](crate::Standby), and moves the marker `standby`
    /// to its start. That is `from`, which is best the standby's
    /// [`position`](crate::Standby::position); with `None`, where the marker is already.
    pub fn ship<W: Write>(&self, standby: &str, from: Option<Lsn>, to: W) -> Result<Shipper<W>> {
        let from = from.or(self.marker(standby)?).ok_or_else(|| {
            invalid(format_args!("there is no marker {standby:?}; give a position to ship from"))
        })?;
        // Opened first, so that a position that is no good leaves the marker alone.
        let reader = self.tail(Some(from))?;
        self.retention().hold(standby, from)?;
        let sender = Sender::start(reader, to)?;
        Ok(Shipper { sender, retention: self.retention(), marker: standby.to_owned() })
    }

    /// Each marker's name, and the position from which it keeps the log.
    pub fn markers(&self) -> Result<Vec<(String, Lsn)>> {
        Control::read(&self.folder)?;
        self.retention().list()
    }

    /// Removes a marker, and says whether it existed.
    pub fn release(&self, marker: &str) -> Result<bool> {
        Control::read(&self.folder)?;
        self.retention().remove(marker)
    }

    /// Decodes the committed log after the position `from`, or all that is kept.
    pub fn records(&self, from: Option<Lsn>) -> Result<LogRecords> {
        Control::read(&self.folder)?;
        Ok(LogRecords::new(self.tail(from)?, self.folder.log()))
    }

    fn marker(&self, name: &str) -> Result<Option<Lsn>> {
        Ok(self.markers()?.into_iter().find(|(found, _)| found == name).map(|(_, from)| from))
    }

    fn tail(&self, from: Option<Lsn>) -> Result<Reader> {
        Reader::tail(self.folder.disk.clone(), self.folder.log(), from)
    }

    fn retention(&self) -> Retention {
        Retention::new(self.folder.disk.clone(), self.folder.log())
    }
}

fn cannot_write(error: &Error) -> bool {
    error.is_out_of_space()
        || matches!(
            error.io_kind(),
            Some(ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied)
        )
}

/// Writes a database's committed log to a byte stream. After an error, start another.
pub struct Shipper<W> {
    sender: Sender<W>,
    retention: Retention,
    marker: String,
}

impl<W: Write> Shipper<W> {
    /// Sends log until there is no more, and returns how many bytes of it. It never waits for more:
    /// call it again later.
    pub fn catch_up(&mut self) -> Result<u64> {
        let start = self.position();
        while self.send()? > 0 {}
        Ok(self.position().0 - start.0)
    }

    /// Sends about a megabyte of log at most, and returns how many bytes: 0 if there is none now.
    pub fn send(&mut self) -> Result<usize> {
        self.sender.send()
    }

    /// Sends nothing but a sign of life, so that an idle shipper learns of a closed stream.
    pub fn heartbeat(&mut self) -> Result<()> {
        self.sender.heartbeat()
    }

    /// How far the log has been sent.
    pub fn position(&self) -> Lsn {
        self.sender.position()
    }

    /// Moves the marker to a position that the standby has stored, so that older log can be reused.
    /// Nothing flows back along the stream, so only the caller can know one.
    pub fn acknowledge(&self, stored: Lsn) -> Result<()> {
        self.retention.hold(&self.marker, stored.min(self.position()))
    }
}

impl<W> fmt::Debug for Shipper<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shipper").field("marker", &self.marker).finish_non_exhaustive()
    }
}
