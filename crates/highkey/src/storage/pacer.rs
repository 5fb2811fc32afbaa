//! Decides, from the log's growth, when the background threads have work and when writers must wait.
//!
//! An append only compares its position with one that rarely changes.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::Instant;

use highkey_core::Lsn;
use parking_lot::{Condvar, Mutex};

use crate::Options;

/// How many intervals of log writers may add before they wait for a background checkpoint.
const MOST_INTERVALS: u64 = 3;

/// A checkpoint writes each dirty page, and has it logged whole at its next change. That is worth doing
/// only once the log is this many times as large as those pages.
const LOG_FOR_EACH_DIRTY_BYTE: u64 = 6;
const USUAL_INTERVAL_BYTES: u64 = 256 << 20;
/// However large the cache is, the default keeps the log and its recovery this short.
const LONGEST_INTERVAL_BYTES: u64 = 1 << 30;

/// A little over the least that the log writes ahead.
const LONGEST_STRIDE_BYTES: u64 = 320 << 10;
/// The cache's memory is claimed ahead once for so much log.
const LOG_FOR_EACH_CLAIM_BYTES: u64 = 1 << 20;

/// The reasons for which a checkpoint is overdue, as bits.
const LOG_TOO_LONG: u8 = 1;
const LACK_OF_SPACE: u8 = 2;

#[derive(Debug)]
#[repr(align(128))]
pub(crate) struct Pacer {
    /// The position at which there is next something to decide.
    next: AtomicU64,
    overdue: AtomicU8,
    /// The least log between two checkpoints, and the most.
    interval_bytes: RangeInclusive<u64>,
    most_intervals: u64,
    /// How often the log's buffer is written out: before an append finds it full, and so that a commit
    /// has little of it to wait for.
    stride_bytes: u64,
    state: Mutex<State>,
    /// One for each job.
    changed: [Condvar; 3],
}

#[derive(Debug, Default)]
struct State {
    redo: Lsn,
    /// How much log after that starts the next checkpoint.
    interval_bytes: u64,
    /// The position at which memory is next claimed.
    next_claim: Lsn,
    wanted: [bool; 3],
    quit: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Job {
    Checkpoint,
    Log,
    Memory,
}

impl Pacer {
    pub(crate) fn new(options: &Options) -> Pacer {
        let least = options.checkpoint_bytes.unwrap_or(USUAL_INTERVAL_BYTES).max(1);
        let longest = (options.cache_bytes as u64).min(LONGEST_INTERVAL_BYTES);
        let most = options.checkpoint_bytes.unwrap_or(longest).max(least);
        Pacer {
            next: AtomicU64::new(u64::MAX),
            overdue: AtomicU8::new(0),
            interval_bytes: least..=most,
            most_intervals: if options.background { MOST_INTERVALS } else { 1 },
            stride_bytes: (options.log.buffer_bytes as u64 / 4).min(LONGEST_STRIDE_BYTES),
            state: Mutex::new(State { interval_bytes: least, ..State::default() }),
            changed: Default::default(),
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
        let limit_bytes = state.interval_bytes.saturating_mul(self.most_intervals);
        state.wanted[Job::Checkpoint as usize] = grown >= state.interval_bytes;
        state.wanted[Job::Log as usize] = true;
        if end >= state.next_claim {
            state.wanted[Job::Memory as usize] = true;
            state.next_claim = Lsn(end.0 + LOG_FOR_EACH_CLAIM_BYTES);
        }
        if grown >= limit_bytes {
            self.overdue.fetch_or(LOG_TOO_LONG, Relaxed);
        }
        let left = [state.interval_bytes, limit_bytes].map(|mark| mark.saturating_sub(grown));
        let step = left.into_iter().filter(|&left| left > 0).fold(self.stride_bytes, u64::min);
        self.next.store(end.0 + step, Relaxed);
        let wanted = self.changed.iter().zip(state.wanted).filter(|&(_, is_wanted)| is_wanted);
        wanted.for_each(|(changed, _)| _ = changed.notify_all());
    }

    /// Puts off the checkpoint that is wanted, and says so, if the log up to `end` is still short beside
    /// the pages that it would write.
    pub(crate) fn postpone(&self, end: Lsn, dirty_bytes: impl FnOnce() -> u64) -> bool {
        let (least, most) = self.interval_bytes.clone().into_inner();
        if least == most || self.is_overdue() {
            return false;
        }
        let interval_bytes = (LOG_FOR_EACH_DIRTY_BYTE * dirty_bytes()).clamp(least, most);
        let mut state = self.state.lock();
        // With a margin, so that the pages are not counted over and over as the log draws level.
        let is_early = end.0.saturating_sub(state.redo.0) + least / 4 < interval_bytes;
        if is_early {
            (state.interval_bytes, state.wanted[Job::Checkpoint as usize]) =
                (interval_bytes, false);
        }
        is_early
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
        state.interval_bytes = *self.interval_bytes.start();
        self.next.store(redo.0 + state.interval_bytes.min(self.stride_bytes), Relaxed);
    }

    /// Waits until the job is wanted or the deadline passes, and says which. `None` means quit.
    pub(crate) fn wait_for(&self, job: Job, deadline: Option<Instant>) -> Option<bool> {
        let mut state = self.state.lock();
        let idle = |state: &mut State| !state.quit && !state.wanted[job as usize];
        match deadline {
            Some(deadline) => {
                _ = self.changed[job as usize].wait_while_until(&mut state, idle, deadline)
            }
            None => self.changed[job as usize].wait_while(&mut state, idle),
        }
        (!state.quit).then(|| std::mem::take(&mut state.wanted[job as usize]))
    }

    pub(crate) fn quit(&self) {
        self.state.lock().quit = true;
        self.changed.iter().for_each(|changed| _ = changed.notify_all());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// The MiB of log at which the first checkpoint starts, while this many MiB of pages are dirty.
    fn first_checkpoint(options: Options, dirty: u64) -> u64 {
        let pacer = Pacer::new(&options);
        pacer.checkpointed(Lsn(0));
        let starts = |&log: &u64| {
            pacer.appended(Lsn(log * MIB));
            assert!(!pacer.is_overdue());
            pacer.wait_for(Job::Checkpoint, Some(Instant::now())) == Some(true)
                && !pacer.postpone(Lsn(log * MIB), || dirty * MIB)
        };
        (1..5000).find(starts).unwrap()
    }

    #[test]
    fn only_a_large_cache_with_many_dirty_pages_puts_checkpoints_off() {
        let large = || Options::new().with_cache_bytes(2048 << 20);
        assert_eq!(first_checkpoint(Options::new(), 250), 256);
        assert_eq!(first_checkpoint(large(), 10), 256);
        assert_eq!(first_checkpoint(large(), 100), 100 * LOG_FOR_EACH_DIRTY_BYTE);
        assert_eq!(first_checkpoint(large(), 1000), LONGEST_INTERVAL_BYTES / MIB);
        assert_eq!(first_checkpoint(large().with_checkpoint_bytes(300 * MIB), 1000), 300);
    }
}
