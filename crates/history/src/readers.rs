//! The log positions at which readers are open.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use highkey_core::{Error, Lsn};
use parking_lot::Mutex;

/// On cache lines of its own, since every writer reads it.
#[derive(Debug)]
#[repr(align(128))]
pub(crate) struct Readers {
    /// The lowest and the highest of `open`, set under its lock. With none, the lowest is the maximum.
    oldest: AtomicU64,
    newest: AtomicU64,
    /// Readers below this position have been given up.
    expired_below: AtomicU64,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// Ascending, each with its number of readers.
    open: VecDeque<(Lsn, usize)>,
    /// Why a reader was last given up.
    cause: String,
}

impl Readers {
    pub(crate) fn new() -> Readers {
        Readers {
            oldest: AtomicU64::new(u64::MAX),
            newest: AtomicU64::new(0),
            expired_below: AtomicU64::new(0),
            state: Mutex::default(),
        }
    }

    /// No open reader is older. The caller's own ordering with [`open`](Self::open) makes this true.
    #[inline(always)]
    pub(crate) fn oldest(&self) -> Lsn {
        Lsn(self.oldest.load(Relaxed))
    }

    /// No open reader is newer.
    pub(crate) fn newest(&self) -> Lsn {
        Lsn(self.newest.load(Relaxed))
    }

    pub(crate) fn open(&self, position: Lsn) {
        let open = &mut self.state.lock().open;
        match open.back_mut() {
            Some((newest, count)) if *newest == position => *count += 1,
            newest => {
                assert!(newest.is_none_or(|it| it.0 < position), "readers open in the log's order");
                open.push_back((position, 1));
                self.publish(open);
            }
        }
    }

    /// Returns whether no reader is left.
    pub(crate) fn close(&self, position: Lsn) -> bool {
        let open = &mut self.state.lock().open;
        // One that has expired is no longer listed.
        if let Ok(place) = open.binary_search_by_key(&position, |&(at, _)| at) {
            open[place].1 -= 1;
            if open[place].1 == 0 {
                open.remove(place);
                self.publish(open);
            }
        }
        open.is_empty()
    }

    pub(crate) fn oldest_in(&self, positions: Range<Lsn>) -> Option<Lsn> {
        let open = &self.state.lock().open;
        let (first, _) = open.get(open.partition_point(|&(at, _)| at < positions.start))?;
        positions.contains(first).then_some(*first)
    }

    pub(crate) fn positions(&self) -> Vec<Lsn> {
        self.state.lock().open.iter().map(|&(position, _)| position).collect()
    }

    /// Gives up the readers at the oldest position, if that is before `end`. No later reader can
    /// open there, since the log has reached `end`.
    pub(crate) fn expire_oldest(&self, end: Lsn, cause: String) -> bool {
        let mut state = self.state.lock();
        let Some((position, _)) = state.open.pop_front_if(|(oldest, _)| *oldest < end) else {
            return false;
        };
        state.cause = cause;
        self.expired_below.store(position.0 + 1, Release);
        self.publish(&state.open);
        true
    }

    #[inline]
    pub(crate) fn check(&self, position: Lsn) -> Result<(), Error> {
        match position.0 < self.expired_below.load(Acquire) {
            true => Err(Error::SnapshotTooOld { cause: self.state.lock().cause.clone() }),
            false => Ok(()),
        }
    }

    fn publish(&self, open: &VecDeque<(Lsn, usize)>) {
        self.oldest.store(open.front().map_or(u64::MAX, |(at, _)| at.0), Relaxed);
        self.newest.store(open.back().map_or(0, |(at, _)| at.0), Relaxed);
    }
}
