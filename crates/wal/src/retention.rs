//! Named markers by which any process keeps a writer from recycling log.
//!
//! Invariant: one lock covers both "check that the log is there, then set a marker" and "read the
//! markers, then recycle", so a marker that was set always protects its log.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use highkey_core::{Disk, DiskFile, Error, FileLock, LockMode, Lsn, OpenMode, Result};

use crate::folder::{Folder, RETENTION_LOCK, if_found, read_stamp};
use crate::format::{Kind, Point, Stamp};

const MARKER: &str = ".keep";
const LOCK_PAUSE: Duration = Duration::from_millis(2);
const LOCK_ATTEMPTS: usize = 15_000;

/// The retention markers of a log. A marker is durable, and stays until it is removed: a forgotten
/// one makes the log grow without bound.
///
/// A name is 1 to 64 ASCII letters, digits, `-` and `_`. Changing a marker waits while segments are
/// being recycled, and gives [`Error::Locked`] after about 30 seconds.
#[derive(Clone, Debug)]
pub struct Retention(Folder);

impl Retention {
    /// The markers of the log in `dir`. This does not need the writer's lock.
    pub fn new(disk: Arc<dyn Disk>, dir: impl AsRef<Path>) -> Retention {
        Retention(Folder::new(disk, dir))
    }

    /// Sets or moves the marker `name` to keep the log from `from` on. If that log is already gone,
    /// fails with an [`Error::Io`] of kind `NotFound` and leaves the marker as it was.
    pub fn hold(&self, name: &str, from: Lsn) -> Result<()> {
        self.set(name, Some(from))
    }

    /// Sets or moves the marker `name` to keep all the log that is still there.
    pub fn hold_all(&self, name: &str) -> Result<()> {
        self.set(name, None)
    }

    fn set(&self, name: &str, from: Option<Lsn>) -> Result<()> {
        let (folder, path) = (&self.0, self.path(name)?);
        let _lock = self.lock()?;
        let start = folder.locate(&folder.segments()?, from)?;
        let id = folder.open_segment(start, OpenMode::Read)?.stamp.id;
        let stamp = Stamp { id, point: Point { lsn: from.unwrap_or(start), digest: 0 } };

        let draft = path.with_extension("draft");
        let file = folder.disk.open_like(&draft, OpenMode::Create, &folder.segment_path(start))?;
        file.write_at(0, &stamp.encode(Kind::Marker))?;
        file.sync()?;
        folder.disk.rename(&draft, &path)?;
        folder.sync()
    }

    /// Removes the marker `name`, and says whether it existed.
    pub fn remove(&self, name: &str) -> Result<bool> {
        let existed = if_found(self.0.disk.remove(&self.path(name)?))?.is_some();
        self.0.sync()?;
        Ok(existed)
    }

    /// Each marker's name, and the position from which it keeps the log.
    pub fn list(&self) -> Result<Vec<(String, Lsn)>> {
        let Folder { disk, dir } = &self.0;
        let mut markers = Vec::new();
        for file_name in disk.list(dir)? {
            if let Some(name) = file_name.strip_suffix(MARKER)
                && let Some(file) = if_found(disk.open(&dir.join(&file_name), OpenMode::Read))?
            {
                markers.push((name.to_owned(), read_marker(&*file)?));
            }
        }
        Ok(markers)
    }

    fn path(&self, name: &str) -> Result<PathBuf> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if !(1..=64).contains(&name.len()) || !name.bytes().all(allowed) {
            return Err(Error::InvalidInput(format!(
                "{name:?} cannot name a retention marker; use 1 to 64 letters, digits, - and _"
            )));
        }
        Ok(self.0.dir.join(format!("{name}{MARKER}")))
    }

    fn lock(&self) -> Result<Box<dyn FileLock>> {
        for _ in 0..LOCK_ATTEMPTS {
            if let Some(lock) = self.try_lock()? {
                return Ok(lock);
            }
            std::thread::sleep(LOCK_PAUSE);
        }
        Err(Error::Locked { path: self.lock_path() })
    }

    pub(crate) fn try_lock(&self) -> Result<Option<Box<dyn FileLock>>> {
        match self.0.disk.lock(&self.lock_path(), LockMode::Exclusive) {
            Err(Error::Locked { .. }) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn lock_path(&self) -> PathBuf {
        self.0.dir.join(RETENTION_LOCK)
    }
}

/// A damaged marker costs no data, so its error does not send the user to a backup.
fn read_marker(file: &dyn DiskFile) -> Result<Lsn> {
    match read_stamp(Kind::Marker, file) {
        Err(Error::CorruptFile { damage, .. }) => {
            let why = format!("{damage}; release the marker, or remove its file");
            Err(Error::io("read", file.path(), io::Error::new(ErrorKind::InvalidData, why)))
        }
        outcome => outcome.map(|stamp| stamp.point.lsn),
    }
}
