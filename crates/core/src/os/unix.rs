//! The Unix side of [`OsDisk`](super::OsDisk), for Linux and macOS.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{
    DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown,
};
use std::path::Path;

use rustix::io::Errno;

use super::{at, create_dir_with, open_options, open_with};
use crate::{OpenMode, Result};

/// The most permissions that anything new gets, before the process's mask narrows them.
const FILE_BITS: u32 = 0o666;
const FOLDER_BITS: u32 = 0o777;

pub(super) fn open_like(path: &Path, mode: OpenMode, model: &Path) -> Result<File> {
    let model = Access::of(model, 0o600)?;
    let file = open_with(open_options(mode).mode(model.bits & FILE_BITS), path, mode)?;
    model.impose(&file, path).map(|()| file)
}

pub(super) fn create_dir_like(path: &Path, model: &Path) -> Result<()> {
    let model = Access::of(model, 0o700)?;
    create_dir_with(DirBuilder::new().mode(model.bits), path)?;
    model.impose(&at("open", path, File::open(path))?, path)
}

pub(super) fn free_bytes(dir: &Path) -> Option<u64> {
    // Some file systems report no size at all.
    let space = rustix::fs::statvfs(dir).ok().filter(|space| space.f_blocks > 0)?;
    Some(space.f_bavail.saturating_mul(space.f_frsize))
}

pub(super) fn sync_dir(dir: &Path) -> Result<()> {
    at("sync the folder", dir, File::open(dir).and_then(|folder| folder.sync_all()))
}

pub(super) fn list(dir: &Path) -> Result<Vec<String>> {
    super::list(dir)
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    super::rename(from, to)
}

pub(super) fn remove(path: &Path) -> Result<()> {
    super::remove(path)
}

/// Only Windows has scratch files.
pub(super) fn remove_scratch(_dir: &Path) {}

pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub(super) fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

#[cfg(target_os = "linux")]
pub(super) fn reserve(file: &File, bytes: std::ops::Range<u64>) -> io::Result<()> {
    use rustix::fs::{FallocateFlags, fallocate};
    use rustix::process::{Resource, getrlimit};

    // Writing past this limit would end the process with a signal.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| bytes.end > limit) {
        return Err(Errno::FBIG.into());
    }
    let len = bytes.end.saturating_sub(bytes.start);
    let reserve = || fallocate(file, FallocateFlags::KEEP_SIZE, bytes.start, len);
    match rustix::io::retry_on_intr(reserve) {
        // The file system cannot, or the range is empty.
        Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL) => Ok(()),
        result => Ok(result?),
    }
}

/// If a write that this starts fails, the next sync reports it.
#[cfg(target_os = "linux")]
pub(super) fn release_cache(file: &File, bytes: std::ops::Range<u64>) {
    if let Some(len) = std::num::NonZero::new(bytes.end.saturating_sub(bytes.start)) {
        let _ = rustix::fs::fadvise(file, bytes.start, Some(len), rustix::fs::Advice::DontNeed);
    }
}

pub(super) fn sync(file: &File, _mode: OpenMode) -> io::Result<()> {
    file.sync_data()
}

pub(crate) fn is_out_of_descriptors(cause: &io::Error) -> bool {
    matches!(Errno::from_io_error(cause), Some(Errno::MFILE | Errno::NFILE))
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
