//! The frames' memory: one anonymous mapping, which the system supplies as frames are first used.
//!
//! A frame is one cache line of latch and header, then its page. The odd stride also spreads the
//! pages' first lines, which every lookup reads, over all the cache's sets.

#![allow(unsafe_code)]

use std::io;
use std::ops::{Index, Range};

use highkey_core::{PAGE_SIZE, Page};
use memmap2::{MmapMut, MmapRaw};
use parking_lot::lock_api::RawRwLock;

use crate::protocol::{Frame, FrameId};
use crate::sync::RawLatch;

const CACHE_LINE: usize = 64;
pub(crate) const FRAME_BYTES: usize = size_of::<Frame<Page>>();

const _: () = assert!(FRAME_BYTES == CACHE_LINE + PAGE_SIZE);
// SAFETY: evaluated by the compiler, which refuses it unless the latch is one initialised word.
const _: () = assert!(unsafe { std::mem::transmute::<RawLatch, usize>(RawLatch::INIT) } == 0);

pub(crate) struct Arena {
    map: MmapRaw,
    len: u32,
}

impl Arena {
    /// `len` frames, of which the first `budget` are likely to be used.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(crate) fn new(len: u32, budget: u32) -> io::Result<Arena> {
        let map = MmapMut::map_anon(len as usize * FRAME_BYTES)?;
        // Only a hint: a kernel without huge pages refuses it and the pool works the same.
        #[cfg(target_os = "linux")]
        let _ = map.advise_range(memmap2::Advice::HugePage, 0, budget as usize * FRAME_BYTES);
        Ok(Arena { map: map.into(), len })
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len as usize
    }
}

impl Index<FrameId> for Arena {
    type Output = Frame<Page>;

    #[inline]
    fn index(&self, id: FrameId) -> &Frame<Page> {
        // SAFETY: the mapping is aligned to a system page, holds `len` frames and lives as long as
        // `self`. It starts as zeros, which are a free latch (asserted above), a header of atomic
        // integers and a page. All of a frame is interior-mutable, and is reached only from here.
        let frames =
            unsafe { std::slice::from_raw_parts(self.map.as_mut_ptr().cast(), self.len()) };
        &frames[id.0 as usize]
    }
}

/// Starts fetching the latch and some bytes of the page, so that their misses overlap.
#[inline(always)]
pub(crate) fn prefetch(frame: &Frame<Page>, bytes: Range<usize>) {
    let latch = std::ptr::from_ref(frame).cast::<i8>();
    prefetch_line(latch);
    for line in bytes.start / CACHE_LINE..bytes.end.min(PAGE_SIZE).div_ceil(CACHE_LINE) {
        prefetch_line(latch.wrapping_add((1 + line) * CACHE_LINE));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch_line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither faults nor reads a value.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn prefetch_line(address: *const i8) {
    use std::arch::asm;
    // SAFETY: a prefetch neither faults nor changes anything, whatever the address.
    unsafe { asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack)) }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
#[inline(always)]
fn prefetch_line(_address: *const i8) {}
