//! Disk space that is kept in a file, and given up when the disk is full.
//!
//! Freeing space takes some: a delete is logged, and the checkpoint that releases the log writes a
//! control file. A batch that has passed its commit point must finish too. The reserve pays for
//! these, from the top down:
//!
//! | Part | Is for |
//! |---|---|
//! | what is not promised | the log, and new pages while a checkpoint could free as much log |
//! | what is promised | the batches under way |
//! | the floor | the control file |
//!
//! Space that has been given up is anybody's. So once batches draw on what they were promised, space
//! is *restricted* until they are done: nothing else may take any.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use highkey_core::{Error, Lsn, OpenMode, PAGE_SIZE, Result};
use highkey_wal::Wal;
use parking_lot::{Condvar, Mutex};

use super::descriptors::CachedFile;
use super::folder::{Folder, if_found};

/// Room for a few of the log's smallest segments.
const BASE_BYTES: u64 = 192 << 10;
/// The part of that which no batch that adds entries may count on.
const FOR_DELETES_BYTES: u64 = 128 << 10;
const LEAST_FLOOR_BYTES: u64 = 16 << 10;
const FLOOR_BYTES_FOR_EACH_INDEX: u64 = 256;

pub(crate) struct Reserve {
    folder: Folder,
    /// Held to change the file's size, and with it `held`, `floor` and `is_restricted`.
    file: Mutex<Arc<CachedFile>>,
    held: AtomicU64,
    floor: AtomicU64,
    /// What the batches under way may need.
    promised: AtomicU64,
    /// The log's end when a checkpoint last made the reserve whole.
    repaid_at: AtomicU64,
    is_restricted: AtomicBool,
    restriction_ended: Condvar,
}

/// How much of the reserve to give up.
#[derive(Clone, Copy)]
pub(crate) enum Spend<'a> {
    Unpromised,
    /// The promised part too, which restricts this log.
    Promised(&'a Wal),
    Everything,
}

/// A generous guess at the disk space that a batch will take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    bytes: u64,
    adds_entries: bool,
}

impl Demand {
    /// For steps that encode to `step_bytes`, and change at most this many pages that exist.
    pub(crate) fn new(step_bytes: usize, pages: usize, adds_entries: bool) -> Demand {
        // An entry is logged twice. Then it takes twice its size in half-full pages, which are
        // logged too. Each page may be logged whole, and any one may split.
        let bytes = 10 * step_bytes + (pages + 5) * PAGE_SIZE;
        Demand { bytes: bytes as u64, adds_entries }
    }
}

impl Reserve {
    /// It counts as empty until it is [filled](Self::fill).
    pub(crate) fn new(folder: &Folder) -> Reserve {
        Reserve {
            folder: folder.clone(),
            file: Mutex::new(folder.descriptors.file(folder.reserve(), OpenMode::Write)),
            held: AtomicU64::new(0),
            floor: AtomicU64::new(LEAST_FLOOR_BYTES),
            promised: AtomicU64::new(0),
            repaid_at: AtomicU64::new(0),
            is_restricted: AtomicBool::new(false),
            restriction_ended: Condvar::new(),
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.held.load(Relaxed) >= self.floor.load(Relaxed) + BASE_BYTES
    }

    /// Whether a checkpoint is likely to free as much log as the reserve could lend now.
    pub(crate) fn can_be_repaid(&self, log_end: Lsn) -> bool {
        self.is_whole() && log_end.0 >= self.repaid_at.load(Relaxed) + BASE_BYTES
    }

    /// Brings the reserve to its usual size, or as near as the disk allows.
    pub(crate) fn fill(&self, indexes: usize, log_end: Lsn) -> Result<()> {
        let file = self.file.lock();
        let floor = LEAST_FLOOR_BYTES + FLOOR_BYTES_FOR_EACH_INDEX * indexes as u64;
        self.floor.store(floor, Relaxed);
        let promised = self.promised.load(Relaxed) + FOR_DELETES_BYTES;
        self.resize(&file, floor + BASE_BYTES.max(promised))?;
        self.repaid_at.store(log_end.0, Relaxed);
        Ok(())
    }

    pub(crate) fn spend(&self, spend: Spend<'_>) -> Result<()> {
        let file = self.file.lock();
        // Lowered first, so that a promise that is made meanwhile is either seen or waits for the lock.
        let (held, floor) = (self.held.swap(0, SeqCst), self.floor.load(Relaxed));
        let promised = self.promised.load(SeqCst);
        let kept = match spend {
            Spend::Unpromised => floor + promised,
            Spend::Promised(wal) => {
                self.is_restricted.store(promised > 0, SeqCst);
                wal.restrict_appends(promised > 0);
                floor
            }
            Spend::Everything => promised,
        };
        self.held.store(kept.min(held), SeqCst);
        // Whatever `held` says, the last process may have left more.
        if_found(file.with(|file| file.set_size(kept.min(file.size()?)))).map(drop)
    }

    pub(crate) fn check_not_restricted(&self) -> Result<()> {
        let full = || Error::io("make room in", &self.folder.path, ErrorKind::StorageFull.into());
        if self.is_restricted.load(Relaxed) { Err(full()) } else { Ok(()) }
    }

    /// The caller must hold nothing that a batch past its commit point could wait for.
    pub(crate) fn wait_while_restricted(&self) {
        if self.is_restricted.load(Relaxed) {
            self.restriction_ended
                .wait_while(&mut self.file.lock(), |_| self.is_restricted.load(Relaxed));
        }
    }

    /// Makes sure of space, and of a descriptor, for a batch until it is [done](Self::forget).
    pub(crate) fn promise(&self, demand: Demand, wal: &Wal) -> Result<()> {
        let promised = self.promised.fetch_add(demand.bytes, SeqCst) + demand.bytes;
        let apart = if demand.adds_entries { FOR_DELETES_BYTES } else { 0 };
        let needed = self.floor.load(Relaxed) + apart + promised;
        if needed <= self.held.load(SeqCst) && self.folder.descriptors.has_one_to_spare() {
            return Ok(());
        }
        let file = self.file.lock();
        let before = self.held.load(Relaxed);
        let grown = self.resize(&file, needed.max(before)).and_then(|()| file.with(|_| Ok(())));
        if grown.is_err() {
            // The first error is the one to report, and the next checkpoint sets the size again.
            let _ = self.resize(&file, before.min(self.held.load(Relaxed)));
            drop(file);
            self.forget(demand, wal);
        }
        grown
    }

    pub(crate) fn forget(&self, demand: Demand, wal: &Wal) {
        let was_last = self.promised.fetch_sub(demand.bytes, SeqCst) == demand.bytes;
        if !was_last || !self.is_restricted.load(SeqCst) {
            return;
        }
        let _file = self.file.lock();
        if self.promised.load(SeqCst) == 0 {
            self.is_restricted.store(false, SeqCst);
            wal.restrict_appends(false);
            self.restriction_ended.notify_all();
        }
    }

    /// If the disk is too full, this takes what there is and fails.
    fn resize(&self, file: &Arc<CachedFile>, wanted: u64) -> Result<()> {
        self.check_not_restricted()?;
        let mut held = self.held.load(Relaxed);
        if wanted <= held {
            self.held.store(wanted, Relaxed);
            return if wanted < held { file.with(|file| file.set_size(wanted)) } else { Ok(()) };
        }
        if if_found(file.with(|_| Ok(())))?.is_none() {
            self.folder.disk.open_like(file.path(), OpenMode::Create, &self.folder.control())?;
        }
        let mut step = wanted - held;
        while held < wanted {
            let end = wanted.min(held + step);
            match file.with(|file| file.reserve(held..end).and_then(|()| file.set_size(end))) {
                Ok(()) => held = end,
                Err(error) => {
                    file.with(|file| file.set_size(held))?;
                    step /= 2;
                    if !error.is_out_of_space() || step < PAGE_SIZE as u64 {
                        return Err(error);
                    }
                }
            }
            self.held.store(held, Relaxed);
        }
        Ok(())
    }
}
