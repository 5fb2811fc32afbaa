//! The least pool that can be built on the protocol: two frames, three pages, no replacement policy.
//! Its own bookkeeping is invisible to the explorer, which switches threads only inside the protocol
//! and before disk calls.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use highkey_core::PageId;

use crate::latch::{EXCLUSIVE, Mode, SHARED};
use crate::protocol::{self, Claim, FileKey, Frame, FrameId, Held, Link, Stamp, Tag};
use crate::sync::interleave;

const PAGES: usize = 3;

#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    page: usize,
    version: u32,
}

#[derive(Default)]
pub(crate) struct World {
    frames: [Frame<Contents>; 2],
    links: [Link; PAGES],
    newest: [AtomicU32; PAGES],
    on_disk: [AtomicU32; PAGES],
    pub(crate) fail_next_read: AtomicBool,
    pub(crate) fail_next_write: AtomicBool,
}

enum Found<'a, const M: Mode> {
    Cached(Held<'a, Contents, M>),
    Loaded(Held<'a, Contents, EXCLUSIVE>),
}

fn tag(page: usize) -> Tag {
    Tag::new(FileKey::MIN, PageId(page as u32))
}

impl World {
    /// Puts pages 1 and 2 in the frames, dirty, with page 2 in the one that misses try first.
    pub(crate) fn fill(&self) {
        for (frame, page) in [(0, 1), (1, 2)] {
            self.load(page, self.bind(FrameId(frame), page).unwrap());
            self.write(&[page]);
        }
    }

    /// `None` if the read failed or no frame could be had.
    fn find<const M: Mode>(&self, page: usize) -> Option<Found<'_, M>> {
        let mut victims = (0..self.frames.len() as u32).rev().map(FrameId);
        loop {
            if let Some(id) = self.links[page].get() {
                let frame = &self.frames[id.0 as usize];
                let wait = || protocol::wait(frame, tag(page));
                if let Some(held) = protocol::try_latch(frame, tag(page)).or_else(wait) {
                    return Some(Found::Cached(held));
                }
            } else if let Some(bound) = self.bind(victims.next()?, page) {
                return self.load(page, bound).map(Found::Loaded);
            }
        }
    }

    fn bind(&self, id: FrameId, page: usize) -> Option<(Held<'_, Contents, EXCLUSIVE>, Stamp)> {
        let frame = &self.frames[id.0 as usize];
        let claim = Claim::try_new(frame)?;
        if let Some((_, old)) = frame.header.page() {
            let version = |contents: &Contents| contents.version.into();
            claim.evict(&self.links[old.0 as usize], version, |copy| self.store(copy)).ok()?;
        }
        claim.bind(id, tag(page), &self.links[page])
    }

    fn load<'a>(
        &self,
        page: usize,
        (mut held, stamp): (Held<'a, Contents, EXCLUSIVE>, Stamp),
    ) -> Option<Held<'a, Contents, EXCLUSIVE>> {
        interleave();
        if self.fail_next_read.swap(false, SeqCst) {
            held.header().unbind(&self.links[page], stamp);
            return None;
        }
        *held = Contents { page, version: self.on_disk[page].load(SeqCst) };
        assert!(stamp.admits(held.version.into()), "lost a change: not the page that was evicted");
        Some(held)
    }

    fn store(&self, copy: &Contents) -> Result<(), ()> {
        interleave();
        if self.fail_next_write.swap(false, SeqCst) {
            return Err(());
        }
        let before = self.on_disk[copy.page].swap(copy.version, SeqCst);
        assert!(before <= copy.version, "lost a change: an old copy was written over it");
        Ok(())
    }

    fn verify<const M: Mode>(&self, page: usize, held: &Held<'_, Contents, M>) {
        assert!(held.page == page && held.header().holds(tag(page)), "latched the wrong page");
        assert!(held.version == self.newest[page].load(SeqCst), "lost a change: read an old page");
    }

    pub(crate) fn read(&self, page: usize) {
        match self.find::<SHARED>(page) {
            Some(Found::Cached(held)) => self.verify(page, &held),
            Some(Found::Loaded(held)) => self.verify(page, &held.downgrade()),
            None => {}
        }
    }

    /// Changes each page and holds them all. Callers give them in ascending order.
    pub(crate) fn write(&self, pages: &[usize]) {
        let [page, rest @ ..] = pages else { return };
        let Some(Found::Cached(mut held) | Found::Loaded(mut held)) = self.find(*page) else {
            return;
        };
        self.verify(*page, &held);
        held.header().mark_dirty();
        held.version = self.newest[*page].fetch_add(1, SeqCst) + 1;
        self.write(rest);
    }

    pub(crate) fn checkpoint(&self) {
        let promised = self.newest.each_ref().map(|version| version.load(SeqCst));
        for (page, promised) in promised.into_iter().enumerate() {
            let written = self.links[page].get().map_or(Ok(()), |id| {
                protocol::write_back(&self.frames[id.0 as usize], tag(page), |copy| {
                    self.store(copy)
                })
            });
            let kept = self.on_disk[page].load(SeqCst) >= promised;
            assert!(kept || written.is_err(), "a checkpoint missed a page");
        }
    }

    /// With every thread finished: nothing is held, and every change can still be found.
    pub(crate) fn verify_at_rest(&self) {
        self.fail_next_read.store(false, SeqCst);
        self.fail_next_write.store(false, SeqCst);
        assert!(self.frames.iter().all(|frame| !frame.is_locked() && !frame.header.is_pinned()));
        self.checkpoint();
        (0..PAGES).for_each(|page| self.read(page));
    }
}
