//! Chooses which page to evict, after S3-FIFO.
//!
//! A new page waits in a *trial* queue, a tenth of the pool. One that is used again there moves to
//! the *main* queue, where each use buys one more lap. One that is not leaves a *ghost*, a stamp in
//! its slot, and goes straight to the main queue if it is wanted again soon. So pages that are read
//! once only push each other out. A visit by a scan is not a use at all.
//!
//! Invariant: a frame that has ever been used is in one queue, or in the hands of one thread that
//! will put it back. Everything else here is a hint, and a lost update costs at most a miss.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use highkey_core::Access;
use parking_lot::Mutex;

use crate::protocol::{FrameId, Header};

const USED_ONCE: u8 = 1;
pub(crate) const MAX_USES: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Queue {
    Free,
    Trial,
    Main,
}

/// How many frames of each queue one search has found busy.
#[derive(Default)]
pub(crate) struct Skipped([usize; 3]);

impl Skipped {
    pub(crate) fn add(&mut self, queue: Queue) {
        self.0[queue as usize] += 1;
    }
}

/// Counts a visit to a latched page. The latch has already made the line this core's.
#[inline]
pub(crate) fn visit(header: &Header, access: Access) {
    let uses = header.uses.load(Relaxed);
    if uses < MAX_USES && access != Access::Scan {
        header.uses.store(uses + 1, Relaxed);
    }
}

/// Spends what a page at the head of `queue` has earned. True if it goes to the main queue's tail.
pub(crate) fn earns_a_lap(header: &Header, queue: Queue) -> bool {
    let uses = header.uses.load(Relaxed);
    if uses <= USED_ONCE || header.page().is_none() {
        return false;
    }
    header.uses.store(if queue == Queue::Main { uses - 1 } else { USED_ONCE }, Relaxed);
    true
}

/// What a page's slot remembers: nothing (0), that its snapshot was read, or its ghost.
#[derive(Debug, Default)]
pub(crate) struct History(AtomicU32);

const SNAPSHOT_READ: u32 = 1;
/// Set in a ghost, whose other bits are the time of its eviction.
const GHOST: u32 = 1 << 31;

impl History {
    /// Writes only after the evictor has collected the last note, so readers go on sharing the cache line.
    #[inline]
    pub(crate) fn note_snapshot_read(&self) {
        if self.0.load(Relaxed) != SNAPSHOT_READ {
            self.0.store(SNAPSHOT_READ, Relaxed);
        }
    }

    /// Credits the page if its snapshot was read since the last call, and says whether it was. The
    /// one note may stand for any number of reads, so it earns every lap that a page can have.
    pub(crate) fn credit_snapshot_reads(&self, header: &Header) -> bool {
        let read = self.0.compare_exchange(SNAPSHOT_READ, 0, Relaxed, Relaxed).is_ok();
        if read {
            header.uses.store(MAX_USES, Relaxed);
        }
        read
    }
}

/// Aligned so that misses do not write to a cache line that hits read.
#[repr(align(128))]
pub(crate) struct Replacement {
    /// How many may be used. Raised under the queues' lock.
    frames: AtomicU32,
    queues: Mutex<[VecDeque<FrameId>; 3]>,
    /// Frames from here up have never been used. Raised under the queues' lock.
    touched: AtomicU32,
    /// Ghosts made so far: the clock by which they age.
    ghosts: AtomicU32,
    /// Whether a file has been closed since the last [`collect`](Self::collect).
    has_empties: AtomicBool,
}

impl Replacement {
    pub(crate) fn new(frames: u32) -> Replacement {
        Replacement {
            frames: frames.into(),
            queues: Mutex::default(),
            touched: 0.into(),
            ghosts: 0.into(),
            has_empties: false.into(),
        }
    }

    pub(crate) fn frames(&self) -> u32 {
        self.frames.load(Relaxed)
    }

    /// Adds a frame that has never been used, for the caller to queue, unless there are `most`.
    pub(crate) fn add_frame(&self, most: u32) -> Option<FrameId> {
        let _queues = self.queues.lock();
        let frames = self.frames();
        (frames < most && self.touched.load(Relaxed) == frames).then(|| {
            self.frames.store(frames + 1, Relaxed);
            FrameId(self.touched.fetch_add(1, Relaxed))
        })
    }

    /// The frames that have ever been used.
    pub(crate) fn touched(&self) -> impl Iterator<Item = FrameId> {
        (0..self.touched.load(Relaxed)).map(FrameId)
    }

    /// The frames that will be used next for the first time: a quarter as many as have been, up to `most`.
    pub(crate) fn next_untouched(&self, most: u32) -> Range<u32> {
        let touched = self.touched.load(Relaxed);
        touched..(touched + most.min(touched / 4)).min(self.frames())
    }

    /// The next frame to consider, unless the search has been round them all.
    pub(crate) fn take(&self, skipped: &Skipped) -> Option<(FrameId, Queue)> {
        let mut queues = self.queues.lock();
        let has_more = |queue: Queue| skipped.0[queue as usize] < queues[queue as usize].len();
        let touched = self.touched.load(Relaxed);
        if !has_more(Queue::Free) && touched < self.frames() {
            self.touched.store(touched + 1, Relaxed);
            return Some((FrameId(touched), Queue::Free));
        }
        let order = if queues[Queue::Trial as usize].len() > self.frames() as usize / 10 {
            [Queue::Free, Queue::Trial, Queue::Main]
        } else {
            [Queue::Free, Queue::Main, Queue::Trial]
        };
        let queue = order.into_iter().find(|&queue| has_more(queue))?;
        Some((queues[queue as usize].pop_front()?, queue))
    }

    pub(crate) fn put(&self, frame: FrameId, queue: Queue) {
        self.queues.lock()[queue as usize].push_back(frame);
    }

    /// Queues a frame that has just been filled.
    pub(crate) fn admit(&self, frame: FrameId, header: &Header, history: &History, access: Access) {
        header.uses.store(0, Relaxed);
        visit(header, access);
        let returning = access != Access::Scan && self.is_recent_ghost(history.0.swap(0, Relaxed));
        self.put(frame, if returning { Queue::Main } else { Queue::Trial });
    }

    fn is_recent_ghost(&self, stamp: u32) -> bool {
        let age = self.ghosts.load(Relaxed).wrapping_sub(stamp) & !GHOST;
        stamp & GHOST != 0 && age <= self.frames()
    }

    /// Leaves a ghost for a page that is evicted on trial, unless only scans saw it.
    pub(crate) fn note_eviction(&self, header: &Header, history: &History, queue: Queue) {
        if queue == Queue::Trial && header.uses.load(Relaxed) >= USED_ONCE {
            history.0.store(self.ghosts.fetch_add(1, Relaxed) | GHOST, Relaxed);
        }
    }

    pub(crate) fn note_emptied_frames(&self) {
        self.has_empties.store(true, Relaxed);
    }

    /// Moves emptied frames to the free queue, so that they are used before any page is evicted.
    /// It looks at every frame, so it is left to the next miss: closing many files then costs one look.
    pub(crate) fn collect(&self, is_empty: impl Fn(FrameId) -> bool) {
        if !self.has_empties.load(Relaxed) || !self.has_empties.swap(false, Relaxed) {
            return;
        }
        let [free, trial, main] = &mut *self.queues.lock();
        for queue in [trial, main] {
            queue.retain(|&frame| {
                let empty = is_empty(frame);
                free.extend(empty.then_some(frame));
                !empty
            });
        }
    }
}
