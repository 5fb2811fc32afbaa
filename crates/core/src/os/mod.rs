//! The operating system's files: here what the standard library does alike everywhere, and the rest
//! in a module for each platform.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
pub mod windows_names;

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub(crate) use platform::is_out_of_descriptors;
#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use windows as platform;

use crate::{Disk, DiskFile, Error, FileLock, LockMode, OpenMode, Result};

/// The real file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsDisk;

fn at<T>(action: &'static str, path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|cause| Error::io(action, path, cause))
}

impl Disk for OsDisk {
    fn anchor(&self, path: &Path) -> PathBuf {
        // This fails for an empty path or a lost working directory, and then so does any use of it.
        std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
    }

    fn open(&self, path: &Path, mode: OpenMode) -> Result<Box<dyn DiskFile>> {
        let file = open_with(&open_options(mode), path, mode)?;
        Ok(Box::new(OsFile { file, path: path.to_owned(), mode }))
    }

    fn open_like(&self, path: &Path, mode: OpenMode, model: &Path) -> Result<Box<dyn DiskFile>> {
        let file = platform::open_like(path, mode, model)?;
        Ok(Box::new(OsFile { file, path: path.to_owned(), mode }))
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        create_dir_with(&DirBuilder::new(), path)
    }

    fn create_dir_like(&self, path: &Path, model: &Path) -> Result<()> {
        platform::create_dir_like(path, model)
    }

    fn free_bytes(&self, dir: &Path) -> Option<u64> {
        platform::free_bytes(dir)
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        platform::remove_scratch(path);
        at("remove the folder", path, fs::remove_dir(path))
    }

    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        platform::list(dir)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        platform::rename(from, to)
    }

    fn remove(&self, path: &Path) -> Result<()> {
        platform::remove(path)
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        platform::sync_dir(dir)
    }

    fn lock(&self, path: &Path, mode: LockMode) -> Result<Box<dyn FileLock>> {
        let exclusive = mode == LockMode::Exclusive;
        let mut options = OpenOptions::new();
        let file =
            at("open", path, options.read(true).write(exclusive).create(exclusive).open(path))?;
        match if exclusive { file.try_lock() } else { file.try_lock_shared() } {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Error::Locked { path: path.to_owned() }),
            Err(TryLockError::Error(cause)) => return Err(Error::io("lock", path, cause)),
        }
        if exclusive && windows_names::is_time_to_remove_scratch(path) {
            platform::remove_scratch(windows_names::folder_of(path));
        }
        Ok(Box::new(OsLock(file)))
    }
}

fn open_options(mode: OpenMode) -> OpenOptions {
    let (mut options, create) = (OpenOptions::new(), mode == OpenMode::Create);
    options.read(true).write(mode != OpenMode::Read).create(create).truncate(create);
    options
}

fn open_with(options: &OpenOptions, path: &Path, mode: OpenMode) -> Result<File> {
    at(if mode == OpenMode::Create { "create" } else { "open" }, path, options.open(path))
}

fn list(dir: &Path) -> Result<Vec<String>> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let names = fs::read_dir(dir).and_then(|entries| entries.map(|e| e.map(name)).collect());
    let mut names: Vec<String> = at("list", dir, names)?;
    names.sort();
    Ok(names)
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    at("rename", from, fs::rename(from, to))
}

fn remove(path: &Path) -> Result<()> {
    at("remove", path, fs::remove_file(path))
}

fn create_dir_with(builder: &DirBuilder, path: &Path) -> Result<()> {
    match builder.create(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && path.is_dir() => Ok(()),
        result => at("create the folder", path, result),
    }
}

#[derive(Debug)]
struct OsFile {
    file: File,
    path: PathBuf,
    mode: OpenMode,
}

impl DiskFile for OsFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match platform::read_at(&self.file, &mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(Error::io("read", &self.path, cause)),
            }
        }
        Ok(filled)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        at("write", &self.path, platform::write_all_at(&self.file, bytes, offset))
    }

    fn size(&self) -> Result<u64> {
        at("measure", &self.path, self.file.metadata().map(|metadata| metadata.len()))
    }

    fn set_size(&self, bytes: u64) -> Result<()> {
        at("resize", &self.path, self.file.set_len(bytes))
    }

    #[cfg(target_os = "linux")]
    fn reserve(&self, bytes: std::ops::Range<u64>) -> Result<()> {
        at("make room in", &self.path, platform::reserve(&self.file, bytes))
    }

    #[cfg(target_os = "linux")]
    fn release_cache(&self, bytes: std::ops::Range<u64>) {
        platform::release_cache(&self.file, bytes);
    }

    fn sync(&self) -> Result<()> {
        at("sync", &self.path, platform::sync(&self.file, self.mode))
    }
}

#[derive(Debug)]
struct OsLock(File);

impl FileLock for OsLock {}

impl Drop for OsLock {
    /// Closing is not enough: a child that another thread has forked, and that has yet to `exec`,
    /// shares the descriptor and would keep the lock. Windows may take its time after a close.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_are_short_only_at_the_end_and_errors_name_the_file() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("data");
        let missing = OsDisk.open(&path, OpenMode::Write).unwrap_err();
        assert_eq!(missing.io_kind(), Some(ErrorKind::NotFound));
        assert!(missing.to_string().starts_with(&format!("cannot open {}", path.display())));

        let file = OsDisk.open(&path, OpenMode::Create).unwrap();
        file.write_at(2, b"abc").unwrap();
        let mut buffer = [9; 8];
        assert_eq!(file.read_at(0, &mut buffer).unwrap(), 5);
        assert_eq!(&buffer[..5], b"\0\0abc");
        assert_eq!(OsDisk.list(dir.path()).unwrap(), ["data"]);
    }

    #[test]
    fn a_lock_keeps_others_out_until_it_is_dropped() {
        let dir = tempfile::tempdir().unwrap();
        let lock = |mode| OsDisk.lock(&dir.path().join("lock"), mode);
        let writer = lock(LockMode::Exclusive).unwrap();
        assert!(matches!(lock(LockMode::Shared), Err(Error::Locked { .. })));
        drop(writer);

        let _readers = [lock(LockMode::Shared).unwrap(), lock(LockMode::Shared).unwrap()];
        assert!(matches!(lock(LockMode::Exclusive), Err(Error::Locked { .. })));
    }
}
