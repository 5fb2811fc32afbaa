//! Finds an empty frame for a miss, evicting a page if it must.
//!
//! Invariant: the search never waits for a latch, since its caller may hold several, and it holds
//! no pool-wide lock while it writes.
//!
//! When every frame is latched, a miss waits its turn. Waiting alone could deadlock, as each holder
//! may need one more frame before it releases its own, or be queued behind one that does. So when no
//! frame comes free and more than one thread is involved, the pool grows by a frame. It can only
//! grow to what its threads hold at once. The alternative, admitting few enough threads that each
//! can finish, would make every hit count its thread's latches.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use highkey_core::{Error, Page, Result};

use crate::pool::Pool;
use crate::protocol::{Claim, FrameId};
use crate::replacement::{MAX_USES, Queue, Skipped, earns_a_lap};

/// How long a miss waits before it fails, if no frame comes free and the pool may not grow.
const PATIENCE: Duration = Duration::from_secs(2);
/// With no eviction by anyone for this long, the waiting threads are taken to be deadlocked.
const STALL: Duration = Duration::from_millis(20);
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

/// Counts the threads that are looking for a frame. Aligned away from what hits read.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Seekers(AtomicUsize);

enum Verdict<'a> {
    Empty(Claim<'a, Page>),
    Wanted,
    Busy,
}

impl Pool {
    /// An empty frame, which is in no queue until the caller puts it in one.
    pub(crate) fn empty_frame(&self) -> Result<(FrameId, Claim<'_, Page>)> {
        self.seekers.0.fetch_add(1, Relaxed);
        let found = self.search().transpose().unwrap_or_else(|| self.wait_for_frame());
        self.seekers.0.fetch_sub(1, Relaxed);
        found
    }

    /// Polls for a frame. It adds one beyond the budget if the holders seem to be deadlocked or
    /// this thread is starved, and fails if no frame at all comes free for long.
    #[cold]
    fn wait_for_frame(&self) -> Result<(FrameId, Claim<'_, Page>)> {
        let (mut slept, mut stalled, mut pause) = (Duration::ZERO, Duration::ZERO, FIRST_PAUSE);
        loop {
            let evictions = self.counts.evictions.get();
            // Polling, because waking a sleeper would cost every release of a latch a check.
            thread::sleep(pause);
            if let Some(found) = self.search()? {
                return Ok(found);
            }
            let others_got_frames = self.counts.evictions.get() != evictions;
            stalled = if others_got_frames { Duration::ZERO } else { stalled + pause };
            slept += pause;
            pause = LONGEST_PAUSE.min(pause * 2);

            let is_stuck = stalled >= STALL && self.others_are_waiting();
            let is_starved = others_got_frames && slept >= PATIENCE;
            if (is_stuck || is_starved)
                && let Some(added) = self.add_frame()
            {
                return Ok(added);
            }
            if stalled >= PATIENCE {
                return Err(Error::PoolExhausted { frames: self.replacement.frames() as usize });
            }
        }
    }

    /// Whether another thread waits for a frame or for a latch.
    fn others_are_waiting(&self) -> bool {
        self.seekers.0.load(Relaxed) > 1
            || self.replacement.touched().any(|id| self.frames[id].header.is_pinned())
    }

    fn add_frame(&self) -> Option<(FrameId, Claim<'_, Page>)> {
        let id = self.replacement.add_frame(self.frames.len() as u32)?;
        Some((id, Claim::try_new(&self.frames[id]).expect("nobody else knows of this frame")))
    }

    /// Looks through the queues for a frame to take, passing over busy ones. Finding none is an
    /// error only if a page could not be written for lack of space.
    fn search(&self) -> Result<Option<(FrameId, Claim<'_, Page>)>> {
        self.replacement.collect(|id| self.frames[id].header.page().is_none());
        let (mut skipped, mut no_space) = (Skipped::default(), None);
        // Other threads can use pages as fast as their laps are spent, so mercy has an end.
        let mut laps_left = self.replacement.frames() as usize * usize::from(MAX_USES);
        while let Some((id, queue)) = self.replacement.take(&skipped) {
            let verdict = match self.consider(id, queue, laps_left > 0) {
                // A page that the disk has no room for stays, and another may do.
                Err(error) if error.is_out_of_space() => {
                    no_space = Some(error);
                    Ok(Verdict::Busy)
                }
                verdict => verdict,
            };
            match verdict.inspect_err(|_| self.replacement.put(id, queue))? {
                Verdict::Empty(claim) => return Ok(Some((id, claim))),
                Verdict::Wanted => {
                    laps_left -= 1;
                    self.replacement.put(id, Queue::Main);
                }
                Verdict::Busy => {
                    skipped.add(queue);
                    self.replacement.put(id, queue);
                }
            }
        }
        no_space.map_or(Ok(None), Err)
    }

    fn consider(&self, id: FrameId, queue: Queue, may_spare: bool) -> Result<Verdict<'_>> {
        let frame = &self.frames[id];
        if may_spare && earns_a_lap(&frame.header, queue) {
            return Ok(Verdict::Wanted);
        }
        let Some(claim) = Claim::try_new(frame) else { return Ok(Verdict::Busy) };
        let Some((key, page)) = frame.header.page() else { return Ok(Verdict::Empty(claim)) };
        let file = self.backing(key);
        let slot = file.slots.get(page).expect("a page in a frame has a slot");
        if may_spare && slot.history.credit_snapshot_reads(&frame.header) {
            return Ok(Verdict::Wanted);
        }
        // First, because the page may be read back and changed the moment that it is unlinked.
        slot.snapshot.withdraw();
        claim.evict(&slot.link, |it| it.lsn().0, |copy| file.write_page(self, page, copy))?;
        self.replacement.note_eviction(&frame.header, &slot.history, queue);
        self.counts.evictions.add(1);
        Ok(Verdict::Empty(claim))
    }
}
