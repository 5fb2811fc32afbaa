//! What a test can do to a disk from outside. None of it counts as a call, and no fault affects it.

use std::cell::Cell;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use highkey_core::{Disk, Error, Result};
use parking_lot::Mutex;

use crate::machine::{Calls, Fault, Machine};
use crate::tree::Tree;

thread_local!(static IS_WINDOWS: Cell<bool> = const { Cell::new(false) });

/// Runs `work`. The disks that this thread makes meanwhile, and their forks, have the strictest rules
/// that Windows documents:
///
/// - A deleted file keeps its name until it is closed. The name cannot be opened or reused, and its
///   folder cannot be removed.
/// - A rename cannot replace a file that is open.
/// - A locked file cannot be written through another handle, nor read if the lock is exclusive.
/// - A folder cannot be synced. Syncing a file makes its name durable.
///
/// One more rule is how NTFS's journal works, and not a promise of Windows: once a name is durable,
/// so is every earlier change to a name.
pub fn as_on_windows<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_WINDOWS.set(self.0);
        }
    }
    let _restore = Restore(IS_WINDOWS.replace(true));
    work()
}

/// A simulated file system. Clones are the same disk; see [`SimDisk::fork`] for a copy.
#[derive(Clone)]
pub struct SimDisk(pub(crate) Arc<Mutex<Machine>>);

impl SimDisk {
    /// An empty disk.
    pub fn new(seed: u64) -> SimDisk {
        SimDisk::holding(Tree::new(IS_WINDOWS.get()), seed)
    }

    fn holding(tree: Tree, seed: u64) -> SimDisk {
        SimDisk(Arc::new(Mutex::new(Machine::new(tree, seed))))
    }

    /// The same disk, as the storage crates take it.
    pub fn shared(&self) -> Arc<dyn Disk> {
        Arc::new(self.clone())
    }

    /// An independent disk with the same cache, platter and skipped syncs, but no handles, fault,
    /// limits or calls so far. It shares sectors with this one, so it costs little.
    pub fn fork(&self, seed: u64) -> SimDisk {
        let machine = self.0.lock();
        let mut fork = Machine::new(machine.tree.clone(), seed);
        fork.skips_dir_syncs = machine.skips_dir_syncs;
        fork.skips_syncs_of = machine.skips_syncs_of.clone();
        SimDisk(Arc::new(Mutex::new(fork)))
    }

    /// Runs `work`, and also returns a copy of the disk as it was before each call meanwhile.
    pub fn record<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<SimDisk>) {
        self.0.lock().recording = Some(Vec::new());
        let outcome = work();
        let mut machine = self.0.lock();
        let trees = machine.recording.take().unwrap_or_default();
        let copy = |tree| SimDisk::holding(tree, rand::RngExt::random(&mut machine.rng));
        (outcome, trees.into_iter().map(copy).collect())
    }

    /// The calls so far.
    pub fn calls(&self) -> Calls {
        self.0.lock().calls
    }

    /// Lets `calls` more calls pass and then starts `fault`, in place of any earlier one.
    pub fn inject(&self, fault: Fault, calls: u64) {
        let mut machine = self.0.lock();
        machine.fault = Some((fault, machine.calls.total.saturating_add(calls)));
        machine.fired = 0;
    }

    /// Whether the fault last injected has failed a call.
    pub fn fault_fired(&self) -> bool {
        self.0.lock().fired > 0
    }

    /// Limits the space that all files take together. A file takes its length, or what is reserved.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.0.lock().capacity = bytes;
    }

    /// The space that they take now.
    pub fn used_bytes(&self) -> u64 {
        self.0.lock().used_bytes()
    }

    /// Limits the open files and held locks. Listing or syncing a folder needs one more for a moment.
    pub fn limit_descriptors(&self, most: Option<usize>) {
        self.0.lock().most_handles = most;
    }

    /// How many files are open and locks held now.
    pub fn descriptors(&self) -> usize {
        self.0.lock().handles.len()
    }

    /// How many calls have failed for the capacity or for the limit on descriptors.
    pub fn limits_met(&self) -> u64 {
        self.0.lock().limits_met
    }

    /// Durably makes a file, or a folder and all in it, what it is on `older`, an earlier
    /// [fork](SimDisk::fork). A file that `older` lacks is removed.
    pub fn put_back(&self, older: &SimDisk, path: impl AsRef<Path>) -> Result<()> {
        let (path, older) = (path.as_ref(), older.0.lock().tree.clone());
        self.0
            .lock()
            .tree
            .copy_from(&older, path)
            .map_err(|cause| Error::io("put back", path, cause))
    }

    /// Ends the fault, as when space is freed. Handles keep working.
    pub fn heal(&self) {
        self.0.lock().fault = None;
    }

    /// Ends the process and the fault. Open files and locks die; the cache stays as it is.
    pub fn kill(&self) {
        let mut machine = self.0.lock();
        machine.fault = None;
        machine.close(..);
    }

    /// Ends the process and the fault, and loses any part of what was not synced.
    pub fn power_cut(&self) {
        let machine = &mut *self.0.lock();
        machine.fault = None;
        machine.close(..);
        machine.tree.power_cut(&mut machine.rng);
    }

    /// A [power cut](SimDisk::power_cut) if that is the injected fault, otherwise a
    /// [kill](SimDisk::kill).
    pub fn restart(&self) {
        let fault = self.0.lock().fault;
        if matches!(fault, Some((Fault::PowerCut, _))) { self.power_cut() } else { self.kill() }
    }

    /// Makes syncs of folders succeed without doing anything, to show that a test would notice.
    pub fn skip_dir_syncs(&self, skip: bool) {
        self.0.lock().skips_dir_syncs = skip;
    }

    /// Does the same for the files that `chosen` picks, by the path that they were opened with.
    pub fn skip_file_syncs(&self, chosen: impl Fn(&Path) -> bool + Send + Sync + 'static) {
        self.0.lock().skips_syncs_of = Some(Arc::new(chosen));
    }

    /// The names in a folder, with the scratch files that [`Disk::list`] leaves out on Windows.
    pub fn all_names(&self, dir: impl AsRef<Path>) -> Result<Vec<String>> {
        let (dir, tree) = (dir.as_ref(), &self.0.lock().tree);
        Ok(tree.list(tree.find_dir(dir).map_err(|cause| Error::io("list", dir, cause))?))
    }

    /// A file's bytes, as a read would see them.
    pub fn read_file(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let (path, tree) = (path.as_ref(), &self.0.lock().tree);
        let file = tree.file(tree.find_file(path).map_err(|cause| Error::io("read", path, cause))?);
        let mut bytes = vec![0; file.len()];
        file.read(0, &mut bytes);
        Ok(bytes)
    }

    /// Changes an existing file in the cache and on the platter alike, as decay would.
    pub fn damage(&self, path: impl AsRef<Path>, edit: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let path = path.as_ref();
        let mut bytes = self.read_file(path)?;
        edit(&mut bytes);
        let tree = &mut self.0.lock().tree;
        let node = tree.find_file(path).map_err(|cause| Error::io("write", path, cause))?;
        let file = tree.file_mut(node);
        file.set_len(bytes.len());
        file.write(0, &bytes);
        file.sync();
        Ok(())
    }
}

impl fmt::Debug for SimDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimDisk").finish_non_exhaustive()
    }
}
