//! A disk that keeps one folder in memory, and passes every other path on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use highkey_core::{Disk, DiskFile, Error, FileLock, LockMode, OpenMode, Result};
use parking_lot::{Mutex, RwLock};

type Bytes = Arc<RwLock<Contents>>;

/// Space that is only set aside takes no memory: past `written`, a file is zeros up to `size`.
#[derive(Default)]
struct Contents {
    written: Vec<u8>,
    size: usize,
}

pub(crate) struct MemoryDisk {
    outside: Arc<dyn Disk>,
    files: Mutex<BTreeMap<PathBuf, Bytes>>,
    folders: Mutex<BTreeSet<PathBuf>>,
    /// For each file that is locked: how, and by how many.
    locks: Arc<Mutex<BTreeMap<PathBuf, (LockMode, usize)>>>,
}

impl MemoryDisk {
    const ROOT: &str = "<memory>";
    /// Where a database can be made. Its parent is in memory too, since a new folder's is synced.
    pub(crate) const FOLDER: &str = "<memory>/database";

    pub(crate) fn new(outside: Arc<dyn Disk>) -> MemoryDisk {
        let (files, folders, locks) = Default::default();
        MemoryDisk { outside, files, folders, locks }
    }

    /// The disk that has this path, unless it is this one.
    fn other(&self, path: &Path) -> Option<&dyn Disk> {
        (!path.starts_with(MemoryDisk::ROOT)).then_some(&*self.outside)
    }
}

fn missing(action: &'static str, path: &Path) -> Error {
    Error::io(action, path, NotFound.into())
}

impl Disk for MemoryDisk {
    fn anchor(&self, path: &Path) -> PathBuf {
        self.other(path).map_or_else(|| path.to_owned(), |disk| disk.anchor(path))
    }

    fn open(&self, path: &Path, mode: OpenMode) -> Result<Box<dyn DiskFile>> {
        if let Some(disk) = self.other(path) {
            return disk.open(path, mode);
        }
        let mut files = self.files.lock();
        if mode == OpenMode::Create {
            *files.entry(path.to_owned()).or_default().write() = Contents::default();
        }
        let bytes = files.get(path).ok_or_else(|| missing("open", path))?.clone();
        Ok(Box::new(MemoryFile { path: path.to_owned(), bytes }))
    }

    fn open_like(&self, path: &Path, mode: OpenMode, model: &Path) -> Result<Box<dyn DiskFile>> {
        self.other(path).map_or_else(|| self.open(path, mode), |it| it.open_like(path, mode, model))
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        if let Some(disk) = self.other(path) {
            return disk.create_dir(path);
        }
        self.folders.lock().insert(path.to_owned());
        Ok(())
    }

    fn create_dir_like(&self, path: &Path, model: &Path) -> Result<()> {
        self.other(path).map_or_else(|| self.create_dir(path), |it| it.create_dir_like(path, model))
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        self.other(path).map_or(Ok(()), |disk| disk.remove_dir(path))
    }

    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        if let Some(disk) = self.other(dir) {
            return disk.list(dir);
        }
        let (files, folders) = (self.files.lock(), self.folders.lock());
        folders.get(dir).ok_or_else(|| missing("list", dir))?;
        let inside = files.keys().chain(&*folders).filter(|path| path.parent() == Some(dir));
        let names: BTreeSet<_> = inside.filter_map(|path| path.file_name()?.to_str()).collect();
        Ok(names.into_iter().map(str::to_owned).collect())
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        if let Some(disk) = self.other(from) {
            return disk.rename(from, to);
        }
        let mut files = self.files.lock();
        let bytes = files.remove(from).ok_or_else(|| missing("rename", from))?;
        files.insert(to.to_owned(), bytes);
        Ok(())
    }

    fn remove(&self, path: &Path) -> Result<()> {
        match self.other(path) {
            Some(disk) => disk.remove(path),
            None => self.files.lock().remove(path).map(drop).ok_or_else(|| missing("remove", path)),
        }
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        self.other(dir).map_or(Ok(()), |disk| disk.sync_dir(dir))
    }

    fn lock(&self, path: &Path, mode: LockMode) -> Result<Box<dyn FileLock>> {
        if let Some(disk) = self.other(path) {
            return disk.lock(path, mode);
        }
        if mode == LockMode::Exclusive {
            self.files.lock().entry(path.to_owned()).or_default();
        }
        self.files.lock().get(path).ok_or_else(|| missing("lock", path))?;
        let mut locks = self.locks.lock();
        let (held_as, holders) = locks.entry(path.to_owned()).or_insert((mode, 0));
        if *holders > 0 && (*held_as, mode) != (LockMode::Shared, LockMode::Shared) {
            return Err(Error::Locked { path: path.to_owned() });
        }
        (*held_as, *holders) = (mode, *holders + 1);
        Ok(Box::new(MemoryLock { path: path.to_owned(), locks: self.locks.clone() }))
    }
}

struct MemoryFile {
    path: PathBuf,
    bytes: Bytes,
}

impl DiskFile for MemoryFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let (contents, offset) = (self.bytes.read(), offset as usize);
        let count = contents.size.saturating_sub(offset).min(buffer.len());
        let written = contents.written.get(offset..).unwrap_or_default();
        let (start, zeros) = buffer[..count].split_at_mut(count.min(written.len()));
        start.copy_from_slice(&written[..start.len()]);
        zeros.fill(0);
        Ok(count)
    }

    fn write_at(&self, offset: u64, new: &[u8]) -> Result<()> {
        let (Contents { written, size }, end) =
            (&mut *self.bytes.write(), offset as usize + new.len());
        written.resize(written.len().max(end), 0);
        written[offset as usize..end].copy_from_slice(new);
        *size = end.max(*size);
        Ok(())
    }

    fn size(&self) -> Result<u64> {
        Ok(self.bytes.read().size as u64)
    }

    fn set_size(&self, size: u64) -> Result<()> {
        let mut contents = self.bytes.write();
        contents.size = size as usize;
        contents.written.truncate(size as usize);
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Debug)]
struct MemoryLock {
    path: PathBuf,
    locks: Arc<Mutex<BTreeMap<PathBuf, (LockMode, usize)>>>,
}

impl FileLock for MemoryLock {}

impl Drop for MemoryLock {
    fn drop(&mut self) {
        self.locks.lock().entry(self.path.clone()).and_modify(|(_, holders)| *holders -= 1);
    }
}

impl fmt::Debug for MemoryDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryDisk").field("outside", &self.outside).finish_non_exhaustive()
    }
}

impl fmt::Debug for MemoryFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryFile").field("path", &self.path).finish_non_exhaustive()
    }
}
