//! The storage traits, as the code under test sees them.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};

use highkey_core::windows_names;
use highkey_core::{Disk, DiskFile, Error, FileLock, LockMode, OpenMode, Result};
use rand::RngExt;

use crate::SimDisk;
use crate::machine::{Call, Machine, Refusal};
use crate::odds::Odds;
use crate::tree::Node;
use crate::windows::Windows;

/// Files are held in memory, so a wild offset must fail as it would on a real file system.
const MAX_FILE_BYTES: u64 = 1 << 34;

impl SimDisk {
    pub(crate) fn call<T>(
        &self,
        call: Call,
        action: &'static str,
        path: &Path,
        work: impl FnOnce(&mut Machine) -> io::Result<T>,
    ) -> Result<T> {
        let machine = &mut *self.0.lock();
        let outcome = machine.admit(call).map_err(io::Error::from).and_then(|()| work(machine));
        outcome.map_err(|cause| Error::io(action, path, cause))
    }

    /// The system's own calls, if it is Windows.
    fn windows(&self) -> Option<Windows<'_>> {
        self.0.lock().tree.is_windows.then_some(Windows(self))
    }

    fn handle(&self, id: u64, path: &Path, writable: bool) -> Box<Handle> {
        Box::new(Handle { disk: self.clone(), id, path: path.to_owned(), writable })
    }
}

impl Disk for SimDisk {
    fn open(&self, path: &Path, mode: OpenMode) -> Result<Box<dyn DiskFile>> {
        let id = if mode == OpenMode::Create {
            self.call(Call::Create, "create", path, |machine| {
                let node = machine.tree.find_or_create_file(path)?;
                machine.tree.file_mut(node).set_len(0);
                Ok(machine.new_handle(node, None))
            })
        } else {
            self.call(Call::Open, "open", path, |machine| {
                Ok(machine.new_handle(machine.tree.find_file(path)?, None))
            })
        }?;
        Ok(self.handle(id, path, mode != OpenMode::Read))
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        self.call(Call::Grow, "create the folder", path, |machine| machine.tree.create_dir(path))
    }

    fn free_bytes(&self, _dir: &Path) -> Option<u64> {
        let machine = self.0.lock();
        Some(machine.capacity?.saturating_sub(machine.used_bytes()))
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        if let Some(windows) = self.windows() {
            windows_names::remove_scratch(&windows, path);
        }
        self.call(Call::Other, "remove the folder", path, |machine| machine.tree.remove_dir(path))
    }

    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        if let Some(windows) = self.windows() {
            return windows_names::list(&windows, dir);
        }
        self.call(Call::Open, "list", dir, |machine| {
            Ok(machine.tree.list(machine.tree.find_dir(dir)?))
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        if let Some(windows) = self.windows() {
            return windows_names::rename(&windows, from, to);
        }
        self.call(Call::Grow, "rename", from, |machine| machine.tree.rename(from, to))
    }

    fn remove(&self, path: &Path) -> Result<()> {
        if let Some(windows) = self.windows() {
            return windows_names::remove(&windows, path);
        }
        self.call(Call::Other, "remove", path, |machine| machine.tree.remove(path))
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        if let Some(windows) = self.windows().filter(|_| !self.0.lock().skips_dir_syncs) {
            return windows_names::sync_dir(&windows, dir);
        }
        self.call(Call::SyncDir, "sync the folder", dir, |machine| {
            // The operating system takes "" as a file's folder, but cannot open it.
            if dir.as_os_str().is_empty() {
                return Err(ErrorKind::NotFound.into());
            }
            let dir = machine.tree.find_dir(dir)?;
            if !machine.skips_dir_syncs {
                machine.tree.sync_dir(dir);
                machine.tree.collect(machine.handles.values().map(|(node, _)| *node));
            }
            Ok(())
        })
    }

    fn lock(&self, path: &Path, mode: LockMode) -> Result<Box<dyn FileLock>> {
        let id = self.call(Call::Open, "lock", path, |machine| {
            let node = match mode {
                LockMode::Exclusive => machine.tree.find_or_create_file(path)?,
                LockMode::Shared => machine.tree.find_file(path)?,
            };
            let mut held = machine.handles.values().filter_map(|h| h.1.filter(|_| h.0 == node));
            let free = held.all(|held| (held, mode) == (LockMode::Shared, LockMode::Shared));
            Ok(free.then(|| machine.new_handle(node, Some(mode))))
        })?;
        let id = id.ok_or_else(|| Error::Locked { path: path.to_owned() })?;
        let tidies = mode == LockMode::Exclusive && windows_names::is_time_to_remove_scratch(path);
        if let Some(windows) = self.windows().filter(|_| tidies) {
            windows_names::remove_scratch(&windows, windows_names::folder_of(path));
        }
        Ok(self.handle(id, path, false))
    }
}

/// An open file or a held lock.
#[derive(Debug)]
struct Handle {
    disk: SimDisk,
    id: u64,
    path: PathBuf,
    writable: bool,
}

impl Handle {
    /// Runs `work` unless the call is refused outright; it is told whether it is failing midway.
    fn call<T>(
        &self,
        call: Call,
        action: &'static str,
        work: impl FnOnce(&mut Machine, Node, bool) -> io::Result<T>,
    ) -> Result<T> {
        let machine = &mut *self.disk.0.lock();
        let outcome = match machine.handles.get(&self.id) {
            None => Err(io::Error::other("the process that opened it has ended")),
            Some(&(node, _)) if machine.tree.is_windows && is_locked_out(machine, node, call) => {
                Err(io::Error::other("another handle has locked the file"))
            }
            Some(&(node, _)) => match machine.admit(call) {
                Ok(()) => work(machine, node, false),
                Err(Refusal::Midway(cause)) => work(machine, node, true).and(Err(cause)),
                Err(Refusal::Outright(cause)) => Err(cause),
            },
        };
        outcome.map_err(|cause| Error::io(action, &self.path, cause))
    }

    fn may_write_to(&self, end: u64) -> io::Result<()> {
        match (self.writable, end <= MAX_FILE_BYTES) {
            (false, _) => Err(ErrorKind::PermissionDenied.into()),
            (_, false) => Err(ErrorKind::FileTooLarge.into()),
            _ => Ok(()),
        }
    }
}

/// Windows enforces its locks, where Unix only tells those who ask.
fn is_locked_out(machine: &Machine, file: Node, call: Call) -> bool {
    let mut locks = machine.handles.values().filter_map(|it| it.1.filter(|_| it.0 == file));
    locks.any(|lock| call == Call::Write || call == Call::Read && lock == LockMode::Exclusive)
}

impl DiskFile for Handle {
    fn path(&self) -> &Path {
        &self.path
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.call(Call::Read, "read", |machine, node, failing| {
            Ok(if failing { 0 } else { machine.tree.file(node).read(offset as usize, buffer) })
        })
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.call(Call::Write, "write", |machine, node, failing| {
            self.may_write_to(offset.saturating_add(bytes.len() as u64))?;
            let count =
                if failing { machine.rng.random_range(0..=bytes.len()) } else { bytes.len() };
            let fitting =
                machine.reach(node, offset + count as u64).saturating_sub(offset) as usize;
            machine.tree.file_mut(node).write(offset as usize, &bytes[..fitting]);
            if fitting < count { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
        })
    }

    fn size(&self) -> Result<u64> {
        self.call(Call::Other, "measure", |machine, node, _| {
            Ok(machine.tree.file(node).len() as u64)
        })
    }

    fn set_size(&self, bytes: u64) -> Result<()> {
        self.call(Call::Grow, "resize", |machine, node, failing| {
            self.may_write_to(bytes)?;
            if machine.reach(node, bytes) < bytes {
                return Err(ErrorKind::StorageFull.into());
            }
            if !failing {
                machine.tree.file_mut(node).set_len(bytes as usize);
            }
            Ok(())
        })
    }

    /// Like ext4, it keeps what it got before the disk was full.
    fn reserve(&self, bytes: Range<u64>) -> Result<()> {
        self.call(Call::Grow, "make room in", |machine, node, failing| {
            self.may_write_to(bytes.end)?;
            let reach = if failing { return Ok(()) } else { machine.reach(node, bytes.end) };
            let file = machine.tree.file_mut(node);
            file.reserved = file.reserved.max(reach);
            if reach < bytes.end { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
        })
    }

    fn sync(&self) -> Result<()> {
        self.call(Call::Sync, "sync", |machine, node, failing| {
            if failing {
                machine.tree.file_mut(node).fail_sync(&mut Odds::draw(&mut machine.rng));
            } else if !machine.skips_syncs_of.as_ref().is_some_and(|skips| skips(&self.path)) {
                machine.tree.file_mut(node).sync();
                if machine.tree.is_windows {
                    machine.tree.commit_journal_through(node);
                    machine.tree.collect(machine.handles.values().map(|(node, _)| *node));
                }
            }
            Ok(())
        })
    }
}

impl FileLock for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        self.disk.0.lock().close(self.id..=self.id);
    }
}
