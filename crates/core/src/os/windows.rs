//! Windows' side of [`OsDisk`](super::OsDisk). [`windows_names`] has what differs most.
//!
//! The standard library opens every file so that others may read, write, rename and remove it. A
//! new file gets the access list of its folder, whatever its model.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{
    ERROR_TOO_MANY_OPEN_FILES, GENERIC_WRITE, INVALID_HANDLE_VALUE,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, GetDiskFreeSpaceExW, ReOpenFile,
};

use super::windows_names::{self, Calls};
use super::{at, open_options, open_with};
use crate::{OpenMode, Result};

struct System;

impl Calls for System {
    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        super::list(dir)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        super::rename(from, to)
    }

    fn delete(&self, path: &Path) -> Result<()> {
        super::remove(path)
    }

    fn create_synced(&self, path: &Path) -> Result<()> {
        at("sync", path, at("create", path, File::create(path))?.sync_all())
    }
}

pub(super) fn open_like(path: &Path, mode: OpenMode, _model: &Path) -> Result<File> {
    open_with(&open_options(mode), path, mode)
}

pub(super) fn create_dir_like(path: &Path, _model: &Path) -> Result<()> {
    super::create_dir_with(&fs::DirBuilder::new(), path)
}

pub(super) fn free_bytes(dir: &Path) -> Option<u64> {
    // The folder of a network share must end with a separator, which joining nothing adds.
    let name: Vec<u16> = dir.join("").as_os_str().encode_wide().chain([0]).collect();
    let mut free = 0;
    // SAFETY: `name` ends with a zero, `free` outlives the call, and the other two may be null.
    let found = unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut free, null_mut(), null_mut()) };
    (found != 0).then_some(free)
}

pub(super) fn list(dir: &Path) -> Result<Vec<String>> {
    windows_names::list(&System, dir)
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    windows_names::rename(&System, from, to)
}

pub(super) fn remove(path: &Path) -> Result<()> {
    windows_names::remove(&System, path)
}

pub(super) fn sync_dir(dir: &Path) -> Result<()> {
    windows_names::sync_dir(&System, dir)
}

pub(super) fn remove_scratch(dir: &Path) {
    windows_names::remove_scratch(&System, dir);
}

/// Each call carries its offset. It also moves the handle's position, which nothing here uses.
pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub(super) fn write_all_at(file: &File, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.seek_write(bytes, offset)? {
            0 => return Err(ErrorKind::WriteZero.into()),
            count => (bytes, offset) = (&bytes[count..], offset + count as u64),
        }
    }
    Ok(())
}

/// Only a handle that may write can sync, and readers of the log sync what they are about to ship.
pub(super) fn sync(file: &File, mode: OpenMode) -> io::Result<()> {
    if mode != OpenMode::Read {
        return file.sync_data();
    }
    let shared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: `file` keeps its handle open for the call.
    let handle = unsafe { ReOpenFile(file.as_raw_handle(), GENERIC_WRITE, shared, 0) };
    if handle != INVALID_HANDLE_VALUE {
        // SAFETY: the handle is open, and nothing else owns it.
        return unsafe { File::from_raw_handle(handle) }.sync_data();
    }
    match io::Error::last_os_error() {
        // Nothing on such a volume can be waiting to be written.
        cause if cause.kind() == ErrorKind::ReadOnlyFilesystem => Ok(()),
        cause => Err(cause),
    }
}

pub(crate) fn is_out_of_descriptors(cause: &io::Error) -> bool {
    cause.raw_os_error() == Some(ERROR_TOO_MANY_OPEN_FILES as i32)
}
