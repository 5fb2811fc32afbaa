//! The seam behind which files live.
//!
//! Nothing is durable until it is synced: a file's bytes and length by [`DiskFile::sync`], and a
//! name that was created, renamed or removed by [`Disk::sync_dir`] on its folder.

use std::fmt::Debug;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::Result;

/// How to open a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// An existing file, to read.
    Read,
    /// An existing file, to read and write.
    Write,
    /// An empty file, to read and write. One that exists is emptied.
    Create,
}

/// Who else may hold a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    /// Other shared holders. The file must exist, and need not be writable.
    Shared,
    /// Nobody. The file is created if it is missing.
    Exclusive,
}

/// A file system. Failures are [`Error::Io`](crate::Error::Io), with the path. The action of a
/// failed sync starts with "sync", which tells it from a [shortage](crate::Error::is_shortage).
pub trait Disk: Debug + Send + Sync {
    /// A path that names the same place whatever the working directory becomes. Whoever keeps a
    /// folder's path for later keeps this one. The default suits a disk with no working directory.
    fn anchor(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    /// Opens a file.
    fn open(&self, path: &Path, mode: OpenMode) -> Result<Box<dyn DiskFile>>;

    /// As [`open`](Self::open), and sees that nobody may use the file who may not use `model`. If
    /// `model` is missing, only the owner may. The default suits a disk with no permissions.
    fn open_like(&self, path: &Path, mode: OpenMode, _model: &Path) -> Result<Box<dyn DiskFile>> {
        self.open(path, mode)
    }

    /// Creates a folder in one that exists, unless it is there already.
    fn create_dir(&self, path: &Path) -> Result<()>;

    /// As [`create_dir`](Self::create_dir), with a `model` as in [`open_like`](Self::open_like).
    fn create_dir_like(&self, path: &Path, _model: &Path) -> Result<()> {
        self.create_dir(path)
    }

    /// Removes an empty folder, to tidy up after a failure. The default leaves it.
    fn remove_dir(&self, _path: &Path) -> Result<()> {
        Ok(())
    }

    /// The names in a folder, sorted.
    fn list(&self, dir: &Path) -> Result<Vec<String>>;

    /// Renames a file atomically, replacing any at `to`.
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;

    /// Removes a file's name. Open handles keep working.
    fn remove(&self, path: &Path) -> Result<()>;

    /// Makes the names in a folder durable.
    fn sync_dir(&self, dir: &Path) -> Result<()>;

    /// How many more bytes files in this folder could take, if that is known.
    fn free_bytes(&self, _dir: &Path) -> Option<u64> {
        None
    }

    /// Locks a file against other handles and processes, or fails at once with
    /// [`Error::Locked`](crate::Error::Locked).
    fn lock(&self, path: &Path, mode: LockMode) -> Result<Box<dyn FileLock>>;
}

/// An open file, which many threads may use at once.
pub trait DiskFile: Debug + Send + Sync {
    /// The path that it was opened by.
    fn path(&self) -> &Path;

    /// Fills `buffer` from `offset` and returns the count, which is short only at the file's end.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize>;

    /// Writes all of `bytes` at `offset`. After an error any part of them may have been written.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()>;

    /// The file's length in bytes.
    fn size(&self) -> Result<u64>;

    /// Cuts the file, or extends it with zeros.
    fn set_size(&self, bytes: u64) -> Result<()>;

    /// Sets disk space aside for these bytes, so that writing them later does not run out of it. The
    /// file's length stays as it is. The default, for a disk that cannot, does nothing.
    fn reserve(&self, _bytes: Range<u64>) -> Result<()> {
        Ok(())
    }

    /// Hints that these bytes, which have been written, will not be read soon. The system may start to
    /// write them out, and may give up its copy. It makes nothing durable, and by default does nothing.
    fn release_cache(&self, _bytes: Range<u64>) {}

    /// Makes the file's bytes and length durable. After an error the unsynced bytes may be lost for
    /// good, even if a later call succeeds.
    fn sync(&self) -> Result<()>;
}

/// A held lock, released when dropped or when the process dies.
pub trait FileLock: Debug + Send + Sync {}

/// Makes the name of a new folder durable.
///
/// A parent that may be entered but not read cannot be synced. The folder itself is then, which on
/// a journalling file system commits its name too.
pub fn sync_name_of_dir(disk: &dyn Disk, dir: &Path) -> Result<()> {
    let parent = dir.parent().filter(|parent| !parent.as_os_str().is_empty());
    match disk.sync_dir(parent.unwrap_or(Path::new("."))) {
        Err(error) if error.io_kind() == Some(ErrorKind::PermissionDenied) => disk.sync_dir(dir),
        outcome => outcome,
    }
}
