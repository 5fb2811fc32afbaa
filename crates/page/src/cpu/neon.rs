//! The vector code for aarch64, on which every system that has a standard library has NEON.
//!
//! A vector has 16 bytes, so each step on 32 takes two. No instruction gathers a bit from each lane,
//! so lanes are given weights and summed.

use std::arch::aarch64::*;
use std::arch::asm;
use std::mem::transmute;

use super::{Cpu, Page, Portable};
use crate::lanes::{self, Bytes, Lanes};

const WORDS: usize = 4;

const PLACES: Bytes = {
    let (mut places, mut lane) = ([0; lanes::LANES], 0);
    while lane < lanes::LANES {
        places[lane] = lane as u8;
        lane += 1;
    }
    places
};

/// NEON.
#[derive(Clone, Copy, Debug)]
pub struct Vectorised(());

impl Vectorised {
    /// Always `Some`.
    #[inline]
    pub fn detect() -> Option<Vectorised> {
        Some(Vectorised(()))
    }

    /// Runs `operation`. The instructions need no enabling.
    #[inline]
    pub fn run<T>(self, operation: impl FnOnce() -> T) -> T {
        operation()
    }
}

#[inline(always)]
fn halves(bytes: Bytes) -> [uint8x16_t; 2] {
    // SAFETY: both are 32 bytes, of any value.
    unsafe { transmute(bytes) }
}

#[inline(always)]
fn words(words: [u32; WORDS]) -> uint32x4_t {
    // SAFETY: both are four words, of any value.
    unsafe { transmute(words) }
}

/// A bit for each of 32 lanes, which are all ones or all zeros.
#[inline]
#[target_feature(enable = "neon")]
fn byte_bits(low: uint8x16_t, high: uint8x16_t) -> u32 {
    let weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
    let twos = vpaddq_u8(vandq_u8(low, weights), vandq_u8(high, weights));
    let fours = vpaddq_u8(twos, twos);
    vgetq_lane_u32::<0>(vreinterpretq_u32_u8(vpaddq_u8(fours, fours)))
}

/// The same for eight lanes.
#[inline]
#[target_feature(enable = "neon")]
fn word_bits(low: uint32x4_t, high: uint32x4_t) -> u32 {
    let low = vandq_u32(low, words([1, 2, 4, 8]));
    vaddvq_u32(vorrq_u32(low, vandq_u32(high, words([16, 32, 64, 128]))))
}

/// Counts among the first `count` words of `vectors`.
#[inline]
#[target_feature(enable = "neon")]
fn count_below(vectors: &[[u8; 4 * WORDS]], count: usize, limit: u32) -> usize {
    let (limit, count) = (vdupq_n_u32(limit), vdupq_n_u32(count as u32));
    let (mut places, mut below) = (words([0, 1, 2, 3]), vdupq_n_u32(0));
    for bytes in vectors {
        // SAFETY: the load needs no alignment, and reads exactly the 16 bytes of `bytes`.
        let loaded = vreinterpretq_u32_u8(unsafe { vld1q_u8(bytes.as_ptr()) });
        // A lane that is true is minus one.
        below = vsubq_u32(below, vandq_u32(vcltq_u32(loaded, limit), vcltq_u32(places, count)));
        places = vaddq_u32(places, vdupq_n_u32(WORDS as u32));
    }
    vaddvq_u32(below) as usize
}

impl Cpu for Vectorised {
    #[inline(always)]
    fn count_below(self, page: &Page, at: usize, count: usize, limit: u32) -> usize {
        // The last vector may reach past the words, but not past the page.
        match page.bytes().get(at..at + 4 * count.next_multiple_of(WORDS)) {
            // SAFETY: this module is compiled only for processors with NEON.
            Some(bytes) => unsafe { count_below(bytes.as_chunks().0, count, limit) },
            None => Portable.count_below(page, at, count, limit),
        }
    }

    #[inline(always)]
    fn prefetch(self, page: &Page, at: usize) {
        let address = page.bytes().as_ptr().wrapping_add(at);
        // SAFETY: a prefetch neither faults nor changes anything, whatever the address.
        unsafe {
            asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
        }
    }
}

impl Lanes for Vectorised {
    #[inline(always)]
    fn at_least(self, bytes: &Bytes, limit: u8) -> u32 {
        let [low, high] = halves(*bytes);
        // SAFETY: this module is compiled only for processors with NEON.
        unsafe { byte_bits(vcgeq_u8(low, vdupq_n_u8(limit)), vcgeq_u8(high, vdupq_n_u8(limit))) }
    }

    #[inline(always)]
    fn rank(self, words: &Bytes, limit: u32) -> (u32, u32) {
        let [low, high] = halves(*words);
        // SAFETY: this module is compiled only for processors with NEON.
        unsafe {
            let (low, high) = (vreinterpretq_u32_u8(low), vreinterpretq_u32_u8(high));
            let limit = vdupq_n_u32(limit);
            let below = word_bits(vcltq_u32(low, limit), vcltq_u32(high, limit));
            (below, word_bits(vceqq_u32(low, limit), vceqq_u32(high, limit)))
        }
    }

    #[inline(always)]
    fn common_len(self, a: &Bytes, b: &Bytes) -> usize {
        let (a, b) = (halves(*a), halves(*b));
        // SAFETY: this module is compiled only for processors with NEON.
        unsafe { byte_bits(vceqq_u8(a[0], b[0]), vceqq_u8(a[1], b[1])) }.trailing_ones() as usize
    }

    #[inline(always)]
    fn distance(self, a: &Bytes, b: &Bytes, count: usize) -> usize {
        let (a, b, places) = (halves(*a), halves(*b), halves(PLACES));
        // SAFETY: this module is compiled only for processors with NEON.
        let gaps = |half: usize| unsafe {
            let wanted = vcltq_u8(places[half], vdupq_n_u8(count as u8));
            vpaddlq_u8(vandq_u8(vabdq_u8(a[half], b[half]), wanted))
        };
        // SAFETY: as above.
        usize::from(unsafe { vaddvq_u16(vaddq_u16(gaps(0), gaps(1))) })
    }

    #[inline(always)]
    fn splice(self, first: i8, old: Bytes, at: i8, byte: u8, new: &Bytes) -> Bytes {
        let (old, new, places) = (halves(old), halves(*new), halves(PLACES));
        // SAFETY: this module is compiled only for processors with NEON.
        let spliced = |half: usize| unsafe {
            let places = vaddq_s8(vreinterpretq_s8_u8(places[half]), vdupq_n_s8(first));
            let at = vdupq_n_s8(at);
            let later = vbslq_u8(vceqq_s8(places, at), vdupq_n_u8(byte), new[half]);
            vbslq_u8(vcltq_s8(places, at), old[half], later)
        };
        // SAFETY: both are 32 bytes, of any value.
        unsafe { transmute([spliced(0), spliced(1)]) }
    }
}
