//! Finds an empty frame for a miss, evicting a page if it must.
//!
//! Invariant: the search never waits for a latch, since its caller may hold several, and it holds
//! no pool-wide lock while it writes.

use std::thread;
use std::time::Duration;

use highkey_core::{Error, Page, Result};

use crate::pool::Pool;
use crate::protocol::{Claim, FrameId};
use crate::replacement::{MAX_USES, Queue, Skipped, earns_a_lap};

/// How long a miss sleeps, in all, for a frame to be released.
const PATIENCE: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

enum Verdict<'a> {
    Empty(Claim<'a, Page>),
    Wanted,
    Busy,
}

impl Pool {
    /// An empty frame, which is in no queue until the caller puts it in one.
    pub(crate) fn empty_frame(&self) -> Result<(FrameId, Claim<'_, Page>)> {
        let (mut slept, mut pause) = (Duration::ZERO, FIRST_PAUSE);
        loop {
            if let Some(found) = self.search()? {
                return Ok(found);
            }
            if slept >= PATIENCE {
                return Err(Error::PoolExhausted { frames: self.frames.len() });
            }
            // Polling, because waking a sleeper would cost every release of a latch a check.
            thread::sleep(pause);
            slept += pause;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn search(&self) -> Result<Option<(FrameId, Claim<'_, Page>)>> {
        let mut skipped = Skipped::default();
        // Other threads can use pages as fast as their laps are spent, so mercy has an end.
        let mut laps_left = self.frames.len() * usize::from(MAX_USES);
        while let Some((id, queue)) = self.replacement.take(&skipped) {
            let verdict = self.consider(id, queue, laps_left > 0);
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
        Ok(None)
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
        claim.evict(&slot.link, |copy| file.write_page(self, page, copy))?;
        self.replacement.note_eviction(&frame.header, &slot.history, queue);
        self.counts.evictions.add(1);
        Ok(Verdict::Empty(claim))
    }
}
