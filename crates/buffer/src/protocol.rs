//! How a thread comes to hold the page it asked for, while others move pages in and out of frames.
//!
//! A page's [`Link`] names its frame, and the frame's [`Tag`] names its page. A link may be stale
//! by the time it is followed; the tag decides. A *pin* says "I am about to wait for this frame, or
//! am writing a copy of it". Tag and pins share a word, so a pin is only ever added to the tag that
//! its owner expects.
//!
//! Invariants:
//! 1. A tag, and the link to its frame, change only under the frame's exclusive latch. The tag is
//!    set before the link and cleared after it, so a thread that meets the wrong tag has a stale
//!    link, and reading it again makes progress.
//! 2. A frame takes a new tag only while it has no pins.
//! 3. A frame is claimed for eviction only if it is neither latched nor pinned, without waiting.
//! 4. A changed page is flagged dirty until it is written, except while [`write_back`] pins it.
//!
//! **The right page.** Every path checks the tag once it has the latch; by 1 it then stays.
//!
//! **No new deadlock.** The only waits are for a pinned frame. By 2 that frame holds the page asked
//! for or none, so the waiter is queued behind holders of that page, which the callers' latch order
//! covers, or behind threads that release it without waiting for any other latch: evictors, and
//! followers of stale links. Without the pin, the frame could become *any* page, including one
//! whose holder is waiting for us.
//!
//! **No lost write.** An evictor writes under the exclusive latch and clears the flag afterwards, so
//! a checkpoint either sees the flag and waits, or comes after the write. A checkpoint writes a copy
//! after releasing the latch; by 3 its pin keeps a newer version from being written first, and the
//! page from being dropped and read back before the copy lands.
//!
//! **No older page passes for the evicted one.** A disk may drop a write before any sync says so, and
//! then serve the older page, whose checksum is sound. So an evicted page leaves a [`Stamp`] in its
//! link. Whoever binds the page next receives it, and puts it back if the frame is not filled.
//!
//! `tests/schedules` runs this file under a schedule explorer, and shows that each [`Rule`] is needed.

use std::num::NonZeroU16;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use highkey_core::PageId;

use crate::latch::{EXCLUSIVE, Guard, Latch, Mode, SHARED};
use crate::rule::Rule;
use crate::sync::{AtomicBool, AtomicU32, AtomicU64, enforced};

pub(crate) type Frame<T> = Latch<Header, T>;
pub(crate) type Held<'a, T, const M: Mode> = Guard<'a, Header, T, M>;

/// A frame's place in the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameId(pub(crate) u32);

/// An open file's place in the pool. It is reused only after all the file's frames are unbound.
pub(crate) type FileKey = NonZeroU16;

/// Names a page: 16 bits of file, 32 of page, and 16 left clear for the pins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tag(u64);

const PINS: u64 = 0xffff;

impl Tag {
    #[inline]
    pub(crate) fn new(file: FileKey, page: PageId) -> Tag {
        Tag(u64::from(file.get()) << 48 | u64::from(page.0) << 16)
    }
}

/// Frames are numbered below this, which leaves the top bit of a link to mark a stamp.
pub(crate) const MOST_FRAMES: u32 = STAMPED - 1;
const STAMPED: u32 = 1 << 31;

/// The low 31 bits of the version that a page had when it was evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp(u32);

impl Stamp {
    /// That of a page which has never been evicted.
    pub(crate) const NONE: Stamp = Stamp(0);

    pub(crate) fn of(version: u64) -> Stamp {
        Stamp(version as u32 | STAMPED)
    }

    /// Whether a page of this version can be the one that was evicted.
    pub(crate) fn admits(self, version: u64) -> bool {
        self == Stamp::NONE || self == Stamp::of(version)
    }
}

/// One more than the number of a page's frame, or else its [`Stamp`].
#[derive(Debug, Default)]
pub(crate) struct Link(AtomicU32);

impl Link {
    #[inline]
    pub(crate) fn get(&self) -> Option<FrameId> {
        frame_in(self.0.load(Acquire))
    }
}

#[inline]
fn frame_in(link: u32) -> Option<FrameId> {
    Some(FrameId(link.wrapping_sub(1))).filter(|frame| frame.0 < MOST_FRAMES)
}

/// What can be known of a frame without its latch. All zeros is a frame with no page.
#[derive(Debug, Default)]
pub(crate) struct Header {
    tag_and_pins: AtomicU64,
    dirty: AtomicBool,
    /// A hint for the replacement policy, on which nothing here depends.
    pub(crate) uses: AtomicU8,
}

impl Header {
    #[inline]
    pub(crate) fn holds(&self, tag: Tag) -> bool {
        self.tag_and_pins.load(Acquire) & !PINS == tag.0
    }

    /// The page in this frame.
    #[inline]
    pub(crate) fn page(&self) -> Option<(FileKey, PageId)> {
        let word = self.tag_and_pins.load(Acquire);
        Some((FileKey::new((word >> 48) as u16)?, PageId((word >> 16) as u32)))
    }

    pub(crate) fn is_dirty(&self) -> bool {
        self.dirty.load(Acquire)
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.tag_and_pins.load(Acquire) & PINS != 0
    }

    /// The caller holds the exclusive latch.
    #[inline]
    pub(crate) fn mark_dirty(&self) {
        self.dirty.store(true, Release);
    }

    /// Takes the page out of its frame, unwritten. The caller holds the exclusive latch.
    pub(crate) fn unbind(&self, link: &Link, stamp: Stamp) {
        self.dirty.store(false, Release);
        link.0.store(stamp.0, Release);
        self.tag_and_pins.fetch_and(PINS, AcqRel);
    }

    fn pin(&self, tag: Tag) -> Option<Pin<'_>> {
        let add = |word: u64| {
            assert!(word & PINS < PINS, "more than {PINS} threads are waiting for one page");
            (word & !PINS == tag.0 || !enforced(Rule::VerifyBeforeWaiting)).then_some(word + 1)
        };
        self.tag_and_pins.fetch_update(AcqRel, Acquire, add).ok().map(|_| Pin(self))
    }
}

struct Pin<'a>(&'a Header);

impl Drop for Pin<'_> {
    fn drop(&mut self) {
        self.0.tag_and_pins.fetch_sub(1, AcqRel);
    }
}

/// Latches the page if it is in this frame and nobody is in the way.
#[inline]
pub(crate) fn try_latch<T, const M: Mode>(frame: &Frame<T>, tag: Tag) -> Option<Held<'_, T, M>> {
    let held = frame.try_lock()?;
    (frame.header.holds(tag) || !enforced(Rule::VerifyAfterTrying)).then_some(held)
}

/// Waits for the page's latch. `None` means that the page has left this frame.
pub(crate) fn wait<T, const M: Mode>(frame: &Frame<T>, tag: Tag) -> Option<Held<'_, T, M>> {
    pin_and_wait(frame, tag).map(|(_pin, held)| held)
}

fn pin_and_wait<T, const M: Mode>(frame: &Frame<T>, tag: Tag) -> Option<(Pin<'_>, Held<'_, T, M>)> {
    let pin = frame.header.pin(tag)?;
    let held = frame.lock();
    (frame.header.holds(tag) || !enforced(Rule::VerifyAfterWaiting)).then_some((pin, held))
}

/// Writes the page if it is dirty, holding its latch only to copy it. After an error it is still
/// dirty. Calls for the same page must not overlap.
pub(crate) fn write_back<T: Clone, E>(
    frame: &Frame<T>,
    tag: Tag,
    write: impl FnOnce(&mut T) -> Result<(), E>,
) -> Result<(), E> {
    let dirty = &frame.header.dirty;
    if !dirty.load(Acquire) {
        return Ok(());
    }
    let Some((_pin, held)) = pin_and_wait::<T, SHARED>(frame, tag) else { return Ok(()) };
    if !dirty.swap(false, AcqRel) {
        return Ok(());
    }
    let mut copy = T::clone(&held);
    drop(held);
    write(&mut copy).inspect_err(|_| dirty.store(true, Release))
}

/// A frame that nobody was using. Dropping the claim leaves its page in place.
pub(crate) struct Claim<'a, T>(Held<'a, T, EXCLUSIVE>);

impl<'a, T: Clone> Claim<'a, T> {
    pub(crate) fn try_new(frame: &'a Frame<T>) -> Option<Claim<'a, T>> {
        let held = frame.try_lock()?;
        (!frame.header.is_pinned() || !enforced(Rule::ClaimOnlyUnpinned)).then_some(Claim(held))
    }

    /// Writes the page if it is dirty, then takes it out. After an error nothing has changed.
    pub(crate) fn evict<E>(
        &self,
        link: &Link,
        version: impl FnOnce(&T) -> u64,
        write: impl FnOnce(&mut T) -> Result<(), E>,
    ) -> Result<(), E> {
        let header = self.0.header();
        if header.dirty.load(Acquire) {
            if !enforced(Rule::DirtyUntilWritten) {
                header.dirty.store(false, Release);
            }
            write(&mut T::clone(&self.0))?;
        }
        header.unbind(link, Stamp::of(version(&self.0)));
        Ok(())
    }

    /// Gives this empty frame, number `id`, to a page; the caller must fill it or unbind it. Fails,
    /// leaving it empty, if the page has a frame by now or the last page's waiters have yet to leave.
    pub(crate) fn bind(
        self,
        id: FrameId,
        tag: Tag,
        link: &Link,
    ) -> Option<(Held<'a, T, EXCLUSIVE>, Stamp)> {
        let word = &self.0.header().tag_and_pins;
        let pins = word.load(Acquire);
        assert!(pins <= PINS, "a frame that still holds a page cannot take another");
        // An empty frame gains no pins, so none can slip in after this check.
        if pins != 0 && enforced(Rule::ReuseOnlyUnpinned) {
            return None;
        }
        word.fetch_or(tag.0, AcqRel);
        let take = |link: u32| frame_in(link).is_none().then_some(id.0 + 1);
        let Ok(stamp) = link.0.fetch_update(AcqRel, Acquire, take) else {
            word.fetch_and(PINS, AcqRel);
            return None;
        };
        Some((self.0, Stamp(stamp)))
    }
}
