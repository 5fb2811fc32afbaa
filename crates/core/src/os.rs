//! The operating system's files.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{
    DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown,
};
use std::path::{Path, PathBuf};

use crate::{Disk, DiskFile, Error, FileLock, LockMode, OpenMode, Result};

/// The most permissions that anything new gets, before the process's mask narrows them.
const FILE_BITS: u32 = 0o666;
const FOLDER_BITS: u32 = 0o777;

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
        Ok(Box::new(open(path, mode, FILE_BITS)?))
    }

    fn open_like(&self, path: &Path, mode: OpenMode, model: &Path) -> Result<Box<dyn DiskFile>> {
        let model = Access::of(model, 0o600)?;
        let opened = open(path, mode, model.bits & FILE_BITS)?;
        model.impose(&opened.file, path)?;
        Ok(Box::new(opened))
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        create_dir(path, FOLDER_BITS)
    }

    fn create_dir_like(&self, path: &Path, model: &Path) -> Result<()> {
        let model = Access::of(model, 0o700)?;
        create_dir(path, model.bits)?;
        model.impose(&at("open", path, File::open(path))?, path)
    }

    fn free_bytes(&self, dir: &Path) -> Option<u64> {
        // Some file systems report no size at all.
        let space = rustix::fs::statvfs(dir).ok().filter(|space| space.f_blocks > 0)?;
        Some(space.f_bavail.saturating_mul(space.f_frsize))
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        at("remove the folder", path, fs::remove_dir(path))
    }

    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        let names = fs::read_dir(dir).and_then(|entries| entries.map(|e| e.map(name)).collect());
        let mut names: Vec<String> = at("list", dir, names)?;
        names.sort();
        Ok(names)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        at("rename", from, fs::rename(from, to))
    }

    fn remove(&self, path: &Path) -> Result<()> {
        at("remove", path, fs::remove_file(path))
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        at("sync the folder", dir, File::open(dir).and_then(|folder| folder.sync_all()))
    }

    fn lock(&self, path: &Path, mode: LockMode) -> Result<Box<dyn FileLock>> {
        let exclusive = mode == LockMode::Exclusive;
        let mut options = OpenOptions::new();
        let file =
            at("open", path, options.read(true).write(exclusive).create(exclusive).open(path))?;
        match if exclusive { file.try_lock() } else { file.try_lock_shared() } {
            Ok(()) => Ok(Box::new(OsLock(file))),
            Err(TryLockError::WouldBlock) => Err(Error::Locked { path: path.to_owned() }),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", path, cause)),
        }
    }
}

fn open(path: &Path, mode: OpenMode, bits: u32) -> Result<OsFile> {
    let create = mode == OpenMode::Create;
    let mut options = OpenOptions::new();
    options.read(true).write(mode != OpenMode::Read).create(create).truncate(create).mode(bits);
    let file = at(if create { "create" } else { "open" }, path, options.open(path))?;
    Ok(OsFile { file, path: path.to_owned() })
}

fn create_dir(path: &Path, bits: u32) -> Result<()> {
    match DirBuilder::new().mode(bits).create(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && path.is_dir() => Ok(()),
        result => at("create the folder", path, result),
    }
}

/// Who may use a file or folder.
struct Access {
    bits: u32,
    /// The user and the group.
    owner: Option<(u32, u32)>,
}

impl Access {
    /// That of `model`, with the bits that its owner needs: a copy of a read-only file is written.
    fn of(model: &Path, needed: u32) -> Result<Access> {
        let found = match fs::metadata(model) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            found => Some(at("examine", model, found)?),
        };
        let bits = found.as_ref().map_or(0, |found| found.mode() & FOLDER_BITS) | needed;
        Ok(Access { bits, owner: found.map(|found| (found.uid(), found.gid())) })
    }

    /// Gives `file` this owner where the process may, and takes away any further permissions.
    fn impose(&self, file: &File, path: &Path) -> Result<()> {
        let found = at("examine", path, file.metadata())?;
        let mut allowed = self.bits;
        if let Some((user, group)) = self.owner {
            if found.gid() != group && fchown(file, None, Some(group)).is_err() {
                // Its group's members are strangers to the model.
                allowed &= 0o707 | (allowed & 0o007) << 3;
            }
            if found.uid() != user {
                // Only root may, and would otherwise lock the owner out of their own database.
                let _ = fchown(file, Some(user), None);
            }
        }
        let excess = found.mode() & FOLDER_BITS & !allowed;
        if excess == 0 {
            return Ok(());
        }
        match file.set_permissions(Permissions::from_mode(found.mode() & !excess)) {
            // It is somebody else's, or on a file system with fixed permissions.
            Err(cause)
                if matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) =>
            {
                Ok(())
            }
            result => at("set the permissions of", path, result),
        }
    }
}

#[derive(Debug)]
struct OsFile {
    file: File,
    path: PathBuf,
}

impl DiskFile for OsFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.file.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(Error::io("read", &self.path, cause)),
            }
        }
        Ok(filled)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        at("write", &self.path, self.file.write_all_at(bytes, offset))
    }

    fn size(&self) -> Result<u64> {
        at("measure", &self.path, self.file.metadata().map(|metadata| metadata.len()))
    }

    fn set_size(&self, bytes: u64) -> Result<()> {
        at("resize", &self.path, self.file.set_len(bytes))
    }

    #[cfg(target_os = "linux")]
    fn reserve(&self, bytes: std::ops::Range<u64>) -> Result<()> {
        use rustix::fs::{FallocateFlags, fallocate};
        use rustix::io::{Errno, retry_on_intr};
        use rustix::process::{Resource, getrlimit};

        // Writing past this limit would end the process with a signal.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| bytes.end > limit) {
            return Err(Error::io("make room in", &self.path, Errno::FBIG.into()));
        }
        let len = bytes.end.saturating_sub(bytes.start);
        let reserve = || fallocate(&self.file, FallocateFlags::KEEP_SIZE, bytes.start, len);
        match retry_on_intr(reserve) {
            // The file system cannot, or the range is empty.
            Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL) => Ok(()),
            result => at("make room in", &self.path, result.map_err(io::Error::from)),
        }
    }

    fn sync(&self) -> Result<()> {
        at("sync", &self.path, self.file.sync_data())
    }
}

#[derive(Debug)]
struct OsLock(File);

impl FileLock for OsLock {}

impl Drop for OsLock {
    /// Closing is not enough: a child that another thread has forked, and that has yet to `exec`,
    /// shares the descriptor and would keep the lock.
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
