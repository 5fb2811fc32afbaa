//! Numbers that are stored as distances from a base, in as many bits as the largest needs.
//!
//! They follow one another from the lowest bit of the first byte, and zeros fill the last byte. A
//! width is at most 56 bits or else 64, so that one load reads any number.

use highkey_core::Page;

use super::body::Body;
use super::word;

const WIDEST_UNALIGNED: usize = 56;

/// A number whose lowest `bits` bits are set, of up to 64.
#[inline(always)]
pub(super) fn ones(bits: usize) -> u64 {
    !u64::MAX.unbounded_shl(bits as u32)
}

/// The width for distances up to `span`.
#[inline(always)]
pub(super) fn bits_for(span: u64) -> usize {
    let bits = (u64::BITS - span.leading_zeros()) as usize;
    if bits > WIDEST_UNALIGNED { 64 } else { bits }
}

/// A run of numbers on a page.
#[derive(Clone, Copy)]
pub(super) struct Numbers {
    pub(super) at: usize,
    pub(super) base: u64,
    pub(super) bits: usize,
}

impl Numbers {
    /// The `count` numbers that end just below byte `top`.
    #[inline(always)]
    pub(super) fn below(top: usize, count: usize, base: u64, bits: u8) -> Numbers {
        let bits = usize::from(bits);
        Numbers { at: top.saturating_sub((count * bits).div_ceil(8)), base, bits }
    }

    /// Whether the width is a known one, and zeros follow `count` numbers.
    pub(super) fn are_sound(self, page: &Page, count: usize) -> bool {
        let end = count * self.bits;
        (self.bits <= WIDEST_UNALIGNED || self.bits == 64)
            && self.read(page, end, 8 * self.size(count) - end) == 0
    }

    /// The bytes of `count` numbers.
    #[inline(always)]
    pub(super) fn size(self, count: usize) -> usize {
        (count * self.bits).div_ceil(8)
    }

    #[inline(always)]
    pub(super) fn get(self, page: &Page, index: usize) -> u64 {
        self.base.wrapping_add(self.read(page, index * self.bits, self.bits))
    }

    /// Stores a [`distance`](Self::distance) in place of another. The page's margin follows the last.
    #[inline(always)]
    pub(super) fn set(self, page: &mut Page, index: usize, distance: u64) {
        let (at, shift) = (self.at + index * self.bits / 8, index * self.bits % 8);
        page.set_u64(at, page.u64_at(at) & !(ones(self.bits) << shift) | distance << shift);
    }

    /// Gives each of `targets` a number, from the one at `first` on.
    #[inline(always)]
    pub(super) fn each<T>(
        self,
        page: &Page,
        first: usize,
        targets: &mut [T],
        give: impl Fn(&mut T, u64),
    ) {
        let (mut bit, mask) = (8 * self.at + first * self.bits, ones(self.bits));
        let mut targets = targets;
        // Most are so narrow that one load reads two.
        if 2 * self.bits <= WIDEST_UNALIGNED {
            let pairs;
            (pairs, targets) = targets.as_chunks_mut();
            for [one, other] in pairs {
                let both = word(page, bit / 8) >> (bit % 8);
                give(one, self.base.wrapping_add(both & mask));
                give(other, self.base.wrapping_add(both >> self.bits & mask));
                bit += 2 * self.bits;
            }
        }
        for target in targets {
            give(target, self.base.wrapping_add(word(page, bit / 8) >> (bit % 8) & mask));
            bit += self.bits;
        }
    }

    #[inline(always)]
    fn read(self, page: &Page, bit: usize, bits: usize) -> u64 {
        word(page, self.at + bit / 8) >> (bit % 8) & ones(bits)
    }

    /// The stored form of a number, if the base and width reach it.
    #[inline(always)]
    pub(super) fn distance(self, number: u64) -> Option<u64> {
        Some(number.wrapping_sub(self.base)).filter(|&distance| distance <= ones(self.bits))
    }

    /// Appends the `count` numbers with `new` put in at `index`, or else without the one there.
    #[inline(always)]
    pub(super) fn copy_changed(
        self,
        page: &Page,
        count: usize,
        index: usize,
        new: Option<u64>,
        out: &mut Body<'_>,
    ) {
        let (whole, odd) = (index * self.bits / 8, index * self.bits % 8);
        out.copy(page, self.at..self.at + whole);
        let mut writer = Writer { out, pending: 0, bits: 0 };
        writer.push(self.read(page, 8 * whole, odd), odd);
        if let Some(distance) = new {
            writer.push(distance, self.bits);
        }
        let (mut bit, end) = ((index + usize::from(new.is_none())) * self.bits, count * self.bits);
        while bit < end {
            let bits = WIDEST_UNALIGNED.min(end - bit);
            writer.push(self.read(page, bit, bits), bits);
            bit += bits;
        }
        writer.finish();
    }
}

/// Appends distances of this width.
#[inline(always)]
pub(super) fn write(distances: impl Iterator<Item = u64>, bits: usize, out: &mut Body<'_>) {
    let mut writer = Writer { out, pending: 0, bits: 0 };
    distances.for_each(|distance| writer.push(distance, bits));
    writer.finish();
}

struct Writer<'a, 'b> {
    out: &'a mut Body<'b>,
    pending: u64,
    /// How many bits are pending: fewer than 8, and none before a number of 64.
    bits: usize,
}

impl Writer<'_, '_> {
    #[inline(always)]
    fn push(&mut self, value: u64, bits: usize) {
        let (word, bits) = (self.pending | value << self.bits, self.bits + bits);
        self.out.put(word, bits / 8);
        (self.pending, self.bits) = (word.unbounded_shr(bits as u32 & !7), bits % 8);
    }

    #[inline(always)]
    fn finish(self) {
        self.out.put(self.pending, self.bits.div_ceil(8));
    }
}
