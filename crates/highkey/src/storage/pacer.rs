//! Decides, from the log's growth, when the background threads have work and when writers must wait.
//!
//! An append only compares its position with one that rarely changes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::Instant;

use highkey_core::Lsn;
use parking_lot::{Condvar, Mutex};

use crate::Options;

/// How many intervals of log writers may add before they wait for a background checkpoint.
const PATIENCE: u64 = 3;

/// The reasons for which a checkpoint is overdue, as bits.
const LOG_TOO_LONG: u8 = 1;
const LACK_OF_SPACE: u8 = 2;

#[derive(Debug)]
#[repr(align(128))]
pub(crate) struct Pacer {
    /// The position at which there is next something to decide.
    next: AtomicU64,
    overdue: AtomicU8,
    interval_bytes: u64,
    limit_bytes: u64,
    /// A quarter of the log's buffer, so that it is written out before an append finds it full.
    stride_bytes: u64,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    redo: Lsn,
    wanted: [bool; 2],
    quit: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Job {
    Checkpoint,
    Log,
}

impl Pacer {
    pub(crate) fn new(options: &Options) -> Pacer {
        let interval_bytes = options.checkpoint_bytes.max(1);
        let patience = if options.background { PATIENCE } else { 1 };
        Pacer {
            next: AtomicU64::new(u64::MAX),
            overdue: AtomicU8::new(0),
            interval_bytes,
            limit_bytes: interval_bytes.saturating_mul(patience),
            stride_bytes: options.log.buffer_bytes as u64 / 4,
            state: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn appended(&self, end: Lsn) {
        if end.0 >= self.next.load(Relaxed) {
            self.decide(end);
        }
    }

    #[cold]
    fn decide(&self, end: Lsn) {
        let mut state = self.state.lock();
        let grown = end.0.saturating_sub(state.redo.0);
        state.wanted = [grown >= self.interval_bytes, true];
        if grown >= self.limit_bytes {
            self.overdue.fetch_or(LOG_TOO_LONG, Relaxed);
        }
        let left = [self.interval_bytes, self.limit_bytes].map(|mark| mark.saturating_sub(grown));
        let step = left.into_iter().filter(|&left| left > 0).fold(self.stride_bytes, u64::min);
        self.next.store(end.0 + step, Relaxed);
        self.changed.notify_all();
    }

    /// Whether a writer must see a checkpoint through before it adds to the log.
    #[inline(always)]
    pub(crate) fn is_overdue(&self) -> bool {
        self.overdue.load(Relaxed) != 0
    }

    /// Has the next writer free what space the log can give.
    pub(crate) fn note_lack_of_space(&self) {
        self.overdue.fetch_or(LACK_OF_SPACE, Relaxed);
    }

    /// Whether space has run short since the last call.
    pub(crate) fn take_lack_of_space(&self) -> bool {
        self.overdue.fetch_and(!LACK_OF_SPACE, Relaxed) & LACK_OF_SPACE != 0
    }

    pub(crate) fn checkpointed(&self, redo: Lsn) {
        let mut state = self.state.lock();
        (state.redo, state.wanted[Job::Checkpoint as usize]) = (redo, false);
        self.overdue.fetch_and(!LOG_TOO_LONG, Relaxed);
        self.next.store(redo.0 + self.interval_bytes.min(self.stride_bytes), Relaxed);
    }

    /// Waits until the job is wanted or the deadline passes, and says which. `None` means quit.
    pub(crate) fn wait_for(&self, job: Job, deadline: Option<Instant>) -> Option<bool> {
        let mut state = self.state.lock();
        let idle = |state: &mut State| !state.quit && !state.wanted[job as usize];
        match deadline {
            Some(deadline) => _ = self.changed.wait_while_until(&mut state, idle, deadline),
            None => self.changed.wait_while(&mut state, idle),
        }
        (!state.quit).then(|| std::mem::take(&mut state.wanted[job as usize]))
    }

    pub(crate) fn quit(&self) {
        self.state.lock().quit = true;
        self.changed.notify_all();
    }
}
