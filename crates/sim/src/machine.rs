//! The state behind a disk and its clones, and the one function through which every call passes.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::RangeBounds;
use std::path::Path;
use std::sync::Arc;

use highkey_core::LockMode;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use crate::tree::{Node, Tree};

/// What goes wrong at a chosen call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The machine halts: that call fails midway, and later ones fail without any effect, until
    /// [`SimDisk::restart`](crate::SimDisk::restart) settles what survived.
    PowerCut,
    /// The same, but the restart keeps the cache.
    Kill,
    /// That call fails, and later ones work.
    FailOnce,
    /// That call and all later ones fail.
    FailAlways,
    /// From that call on, whatever may need space fails: creating, renaming, writing, resizing
    /// and syncing. Reading and removing work.
    DiskFull,
    /// From that call on, the next few that need a descriptor find none.
    NoDescriptors,
    /// That call and the next few find the system out of memory, unless they are syncs.
    NoMemory,
}

impl Fault {
    /// Every fault that may harm what is being written, for sweeps.
    pub const ALL: [Fault; 5] =
        [Fault::PowerCut, Fault::Kill, Fault::FailOnce, Fault::FailAlways, Fault::DiskFull];

    /// The shortages that pass by themselves, and that do no harm.
    pub const PASSING: [Fault; 2] = [Fault::NoDescriptors, Fault::NoMemory];
}

/// How many calls a disk and its files have had, failed ones included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Calls {
    /// Calls of every kind.
    pub total: u64,
    /// Reads of a file's bytes.
    pub reads: u64,
    /// Writes of a file's bytes.
    pub writes: u64,
    /// Syncs of a file.
    pub syncs: u64,
    /// Syncs of a folder.
    pub dir_syncs: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    Read,
    Write,
    Sync,
    SyncDir,
    Create,
    /// Any other call that may need space.
    Grow,
    /// Any other call that needs a descriptor.
    Open,
    Other,
}

impl Call {
    fn needs_descriptor(self) -> bool {
        matches!(self, Call::Create | Call::Open | Call::SyncDir)
    }
}

/// How many calls a passing shortage fails.
const SHORTAGE_CALLS: u32 = 5;
/// The system's code for having too many files open.
const EMFILE: i32 = if cfg!(windows) { 4 } else { 24 };

pub(crate) enum Refusal {
    /// The call fails, perhaps after doing part of its work.
    Midway(io::Error),
    /// The call never reaches the disk.
    Outright(io::Error),
}

impl From<Refusal> for io::Error {
    fn from((Refusal::Midway(cause) | Refusal::Outright(cause)): Refusal) -> io::Error {
        cause
    }
}

pub(crate) type PathFilter = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

pub(crate) struct Machine {
    pub(crate) tree: Tree,
    pub(crate) rng: Pcg64Mcg,
    pub(crate) calls: Calls,
    /// The fault, and the value of `calls.total` at which it starts.
    pub(crate) fault: Option<(Fault, u64)>,
    /// How many calls it has failed.
    pub(crate) fired: u32,
    pub(crate) capacity: Option<u64>,
    pub(crate) most_handles: Option<usize>,
    /// Calls that have failed at one of those two limits.
    pub(crate) limits_met: u64,
    pub(crate) skips_dir_syncs: bool,
    pub(crate) skips_syncs_of: Option<PathFilter>,
    pub(crate) recording: Option<Vec<Tree>>,
    /// The open files and held locks of the living process, by a number that is never reused.
    pub(crate) handles: BTreeMap<u64, (Node, Option<LockMode>)>,
    last_handle: u64,
}

impl Machine {
    pub(crate) fn new(mut tree: Tree, seed: u64) -> Machine {
        tree.finish_deletions(|_| false);
        Machine {
            tree,
            rng: Pcg64Mcg::seed_from_u64(seed),
            calls: Calls::default(),
            fault: None,
            fired: 0,
            capacity: None,
            most_handles: None,
            limits_met: 0,
            skips_dir_syncs: false,
            skips_syncs_of: None,
            recording: None,
            handles: BTreeMap::new(),
            last_handle: 0,
        }
    }

    pub(crate) fn new_handle(&mut self, node: Node, lock: Option<LockMode>) -> u64 {
        self.last_handle += 1;
        self.handles.insert(self.last_handle, (node, lock));
        self.last_handle
    }

    pub(crate) fn is_open(&self, file: Node) -> bool {
        self.handles.values().any(|(node, _)| *node == file)
    }

    /// Closes the handles that `chosen` picks by their numbers.
    pub(crate) fn close(&mut self, chosen: impl RangeBounds<u64>) {
        self.handles.extract_if(chosen, |_, _| true).for_each(drop);
        self.tree.finish_deletions(|file| self.handles.values().any(|(node, _)| *node == file));
    }

    /// Counts a call and decides whether it works.
    pub(crate) fn admit(&mut self, call: Call) -> Result<(), Refusal> {
        let number = self.count(call);
        if let Some(recording) = &mut self.recording {
            recording.push(self.tree.clone());
        }
        if call.needs_descriptor() && self.most_handles.is_some_and(|it| self.handles.len() >= it) {
            self.limits_met += 1;
            return Err(Refusal::Outright(io::Error::from_raw_os_error(EMFILE)));
        }
        let Some((fault, first)) = self.fault.filter(|&(_, first)| number >= first) else {
            return Ok(());
        };
        let refusal = match fault {
            Fault::FailOnce if number > first => return Ok(()),
            Fault::DiskFull if matches!(call, Call::Read | Call::Open | Call::Other) => {
                return Ok(());
            }
            Fault::NoDescriptors | Fault::NoMemory if self.fired >= SHORTAGE_CALLS => return Ok(()),
            Fault::NoDescriptors if !call.needs_descriptor() => return Ok(()),
            Fault::NoDescriptors => Refusal::Outright(io::Error::from_raw_os_error(EMFILE)),
            Fault::NoMemory if matches!(call, Call::Sync | Call::SyncDir) => return Ok(()),
            Fault::NoMemory => Refusal::Outright(ErrorKind::OutOfMemory.into()),
            Fault::DiskFull => Refusal::Midway(ErrorKind::StorageFull.into()),
            Fault::FailOnce | Fault::FailAlways => {
                Refusal::Midway(io::Error::other("simulated failure"))
            }
            Fault::PowerCut | Fault::Kill => {
                let cause = io::Error::other("simulated crash");
                // An interrupted sync, unlike a failed one, leaves its sectors dirty.
                let partial = number == first && call == Call::Write;
                if partial { Refusal::Midway(cause) } else { Refusal::Outright(cause) }
            }
        };
        self.fired += 1;
        Err(refusal)
    }

    pub(crate) fn used_bytes(&self) -> u64 {
        self.tree.used_bytes(self.handles.values().map(|(node, _)| *node))
    }

    /// How far towards `end` a file can grow before the disk is full.
    pub(crate) fn reach(&mut self, file: Node, end: u64) -> u64 {
        let has = self.tree.file(file).used_bytes();
        let Some(capacity) = self.capacity.filter(|_| end > has) else { return end };
        let reach = end.min(has + capacity.saturating_sub(self.used_bytes()));
        self.limits_met += u64::from(reach < end);
        reach
    }

    fn count(&mut self, call: Call) -> u64 {
        match call {
            Call::Read => self.calls.reads += 1,
            Call::Write => self.calls.writes += 1,
            Call::Sync => self.calls.syncs += 1,
            Call::SyncDir => self.calls.dir_syncs += 1,
            Call::Create | Call::Grow | Call::Open | Call::Other => {}
        }
        self.calls.total += 1;
        self.calls.total - 1
    }
}
