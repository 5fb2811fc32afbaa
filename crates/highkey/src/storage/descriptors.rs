//! Keeps a bounded number of index files open, and closes some when the process runs out.
//!
//! Invariant: a file is synced before it is closed. The system may forget a failed write to a file
//! that nobody has open, and a later sync would then pass for a success.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

use highkey_core::{
    Disk, DiskFile, Error, FileLock, LockMode, OpenMode, Result, wait_out_shortage,
};
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

/// A disk whose calls get a descriptor from the [`CachedFile`]s if there is no other.
#[derive(Debug)]
pub(crate) struct Descriptors {
    disk: Arc<dyn Disk>,
    /// Held to open or close a cached file, and taken before that file's own lock.
    cache: Mutex<Cache>,
    /// How many cached files are open.
    open: AtomicUsize,
    /// How many of them have lost their names, and so cannot be closed.
    pinned: AtomicUsize,
    most: usize,
    /// The file whose permissions new ones get, unless their maker names another.
    model: OnceLock<PathBuf>,
    /// Whether the folder has been unlocked, so that its names may be somebody else's.
    released: AtomicBool,
}

#[derive(Debug)]
struct Cache {
    /// The files that are open and may be closed, in the order of a clock's hand.
    clock: VecDeque<Weak<CachedFile>>,
    /// Below `most` after the process has run out, which leaves the rest of it some.
    limit: usize,
}

/// A file that is open only while it is in use, or has been of late.
#[derive(Debug)]
pub(crate) struct CachedFile {
    owner: Arc<Descriptors>,
    path: PathBuf,
    mode: OpenMode,
    /// Shared for each call on the file, which takes no other lock meanwhile.
    file: RwLock<Option<Box<dyn DiskFile>>>,
    used: AtomicBool,
    unsynced: AtomicBool,
    failed_sync: OnceLock<String>,
    removal: OnceLock<Removal>,
}

#[derive(Debug, PartialEq, Eq)]
enum Removal {
    /// The name is gone, and the file stays open.
    Done,
    /// The name goes with the file's last user.
    Deferred,
}

impl Descriptors {
    pub(crate) fn new(disk: Arc<dyn Disk>, most: usize) -> Descriptors {
        Descriptors {
            disk,
            cache: Mutex::new(Cache { clock: VecDeque::new(), limit: most }),
            open: AtomicUsize::new(0),
            pinned: AtomicUsize::new(0),
            most,
            model: OnceLock::new(),
            released: AtomicBool::new(false),
        }
    }

    pub(crate) fn create_files_like(&self, model: PathBuf) {
        _ = self.model.set(model);
    }

    /// The file at `path`, which is not opened yet.
    pub(crate) fn file(self: &Arc<Self>, path: PathBuf, mode: OpenMode) -> Arc<CachedFile> {
        Arc::new(CachedFile {
            owner: self.clone(),
            path,
            mode,
            file: RwLock::new(None),
            used: AtomicBool::new(false),
            unsynced: AtomicBool::new(false),
            failed_sync: OnceLock::new(),
            removal: OnceLock::new(),
        })
    }

    /// Whether there is a descriptor that could be given up for another use.
    pub(crate) fn has_one_to_spare(&self) -> bool {
        self.open.load(Relaxed) > self.pinned.load(Relaxed)
    }

    /// Lets the cache grow again after a shortage.
    pub(crate) fn restore_limit(&self) {
        self.cache.lock().limit = self.most;
    }

    /// Closes every file that can be, as the folder is about to be unlocked.
    pub(crate) fn release(&self) {
        let files = std::mem::take(&mut self.cache.lock().clock);
        files.iter().filter_map(Weak::upgrade).for_each(|file| file.take_descriptor());
        self.released.store(true, Release);
    }

    fn call<T>(&self, call: impl Fn() -> Result<T>) -> Result<T> {
        match call() {
            Err(error) if error.is_out_of_descriptors() => self.cache.lock().insist(call),
            outcome => outcome,
        }
    }
}

impl Cache {
    /// Makes `call`, and closes half of the files each time that it finds no descriptor.
    fn insist<T>(&mut self, call: impl Fn() -> Result<T>) -> Result<T> {
        loop {
            match call() {
                Err(error) if error.is_out_of_descriptors() && !self.clock.is_empty() => {
                    self.limit = self.clock.len() / 2;
                    self.close_down_to(self.limit);
                }
                outcome => return outcome,
            }
        }
    }

    fn close_down_to(&mut self, count: usize) {
        self.clock.retain(|file| file.strong_count() > 0);
        let mut second_chances = self.clock.len();
        while self.clock.len() > count {
            let Some(file) = self.clock.pop_front().and_then(|it| it.upgrade()) else { continue };
            // Closing one that has been written costs a sync.
            let is_wanted = file.used.swap(false, Relaxed) || file.unsynced.load(Relaxed);
            if is_wanted && second_chances > 0 {
                second_chances -= 1;
                self.clock.push_back(Arc::downgrade(&file));
            } else {
                file.close();
            }
        }
    }
}

impl CachedFile {
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `call` on the file, which is opened if need be.
    pub(crate) fn with<T>(
        self: &Arc<Self>,
        call: impl FnOnce(&dyn DiskFile) -> Result<T>,
    ) -> Result<T> {
        let mut file = self.file.read();
        if file.is_none() {
            drop(file);
            file = RwLockWriteGuard::downgrade(self.open(&mut self.owner.cache.lock())?);
        }
        self.check_synced_well()?;
        self.used.store(true, Relaxed);
        call(file.as_deref().expect("it is open"))
    }

    /// As [`with`](Self::with), for a call that the next sync must cover.
    pub(crate) fn write(
        self: &Arc<Self>,
        call: impl FnOnce(&dyn DiskFile) -> Result<()>,
    ) -> Result<()> {
        self.with(|file| {
            let outcome = call(file);
            self.unsynced.store(true, Release);
            outcome
        })
    }

    /// It needs no descriptor, since a file that is closed has been synced.
    pub(crate) fn sync(&self) -> Result<()> {
        let file = self.file.read();
        self.check_synced_well()?;
        file.as_deref().map_or(Ok(()), |file| self.sync_open(file))
    }

    /// Removes the file's name. Its users carry on.
    pub(crate) fn remove(self: &Arc<Self>) -> Result<()> {
        let (owner, mut cache) = (&self.owner, self.owner.cache.lock());
        if owner.pinned.load(Relaxed) >= owner.most / 2 || self.open(&mut cache).is_err() {
            _ = self.removal.set(Removal::Deferred);
            return Ok(());
        }
        cache.clock.retain(|file| !std::ptr::eq(file.as_ptr(), &**self));
        if self.removal.set(Removal::Done).is_ok() {
            owner.pinned.fetch_add(1, Relaxed);
        }
        owner.remove(&self.path)
    }

    fn open(
        self: &Arc<Self>,
        cache: &mut Cache,
    ) -> Result<RwLockWriteGuard<'_, Option<Box<dyn DiskFile>>>> {
        let owner = &self.owner;
        if self.file.read().is_some() {
            return Ok(self.file.write());
        }
        if owner.released.load(Acquire) {
            return Err(Error::Closed);
        }
        cache.close_down_to(cache.limit.saturating_sub(owner.pinned.load(Relaxed) + 1));
        let opened = cache.insist(|| owner.disk.open(&self.path, self.mode))?;
        cache.clock.push_back(Arc::downgrade(self));
        owner.open.fetch_add(1, Relaxed);
        let mut file = self.file.write();
        *file = Some(opened);
        Ok(file)
    }

    fn close(&self) {
        let mut file = self.file.write();
        if let Some(file) = file.take() {
            // The next call on this file reports a failure, and so the next checkpoint does.
            let _ = self.sync_open(&*file);
            self.owner.open.fetch_sub(1, Relaxed);
        }
    }

    /// Closes the file without a sync, when nothing will rely on what was written to it.
    fn take_descriptor(&self) {
        if self.file.write().take().is_some() {
            self.owner.open.fetch_sub(1, Relaxed);
        }
    }

    fn sync_open(&self, file: &dyn DiskFile) -> Result<()> {
        if !self.unsynced.swap(false, AcqRel) {
            return Ok(());
        }
        file.sync().inspect_err(|cause| _ = self.failed_sync.set(cause.to_string()))
    }

    fn check_synced_well(&self) -> Result<()> {
        self.failed_sync.get().map_or(Ok(()), |cause| Err(Error::Stopped { cause: cause.clone() }))
    }
}

impl Drop for CachedFile {
    fn drop(&mut self) {
        self.take_descriptor();
        match self.removal.get() {
            Some(Removal::Done) => _ = self.owner.pinned.fetch_sub(1, Relaxed),
            // Otherwise, or if this fails, the next opening removes it.
            Some(Removal::Deferred) if !self.owner.released.load(Acquire) => {
                _ = self.owner.remove(&self.path);
            }
            _ => {}
        }
    }
}

impl Disk for Descriptors {
    fn anchor(&self, path: &Path) -> PathBuf {
        self.disk.anchor(path)
    }

    fn open(&self, path: &Path, mode: OpenMode) -> Result<Box<dyn DiskFile>> {
        match self.model.get() {
            Some(model) if mode == OpenMode::Create => self.open_like(path, mode, model),
            _ => self.call(|| self.disk.open(path, mode)),
        }
    }

    fn open_like(&self, path: &Path, mode: OpenMode, model: &Path) -> Result<Box<dyn DiskFile>> {
        self.call(|| self.disk.open_like(path, mode, model))
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        self.disk.create_dir(path)
    }

    fn create_dir_like(&self, path: &Path, model: &Path) -> Result<()> {
        self.call(|| self.disk.create_dir_like(path, model))
    }

    fn free_bytes(&self, dir: &Path) -> Option<u64> {
        self.disk.free_bytes(dir)
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        self.disk.remove_dir(path)
    }

    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        self.call(|| self.disk.list(dir))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.disk.rename(from, to)
    }

    fn remove(&self, path: &Path) -> Result<()> {
        // Or the file would keep its space until the next opening.
        wait_out_shortage(|| self.disk.remove(path))
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        self.call(|| self.disk.sync_dir(dir))
    }

    fn lock(&self, path: &Path, mode: LockMode) -> Result<Box<dyn FileLock>> {
        self.call(|| self.disk.lock(path, mode))
    }
}
