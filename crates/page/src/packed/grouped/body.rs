//! Puts a group together from many short pieces, for which calls to `memcpy` would cost the most.

use std::ops::Range;

use highkey_core::{PAGE_SIZE, Page};

use super::window;
use crate::bytes::copy_short;
use crate::lanes::LANES;

/// Holds most groups, and takes little time to clear.
const USUAL: usize = 640;

/// The bytes of a group that is being made. Each piece overwrites the excess of the one before.
pub(super) struct Body<'a> {
    bytes: &'a mut [u8],
    len: usize,
}

impl Body<'_> {
    /// Lends a body with room for `most` bytes, which fit on a page.
    #[inline(always)]
    pub(super) fn with_room<T>(most: usize, fill: impl FnOnce(&mut Body<'_>) -> T) -> T {
        let (mut small, mut large);
        let bytes: &mut [u8] = if most <= USUAL {
            small = [0; USUAL + LANES];
            &mut small
        } else {
            large = [0; PAGE_SIZE + LANES];
            &mut large
        };
        fill(&mut Body { bytes, len: 0 })
    }

    #[inline(always)]
    pub(super) fn bytes(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    /// Appends the lowest `len` bytes of a number.
    #[inline(always)]
    pub(super) fn put(&mut self, number: u64, len: usize) {
        self.bytes[self.len..][..8].copy_from_slice(&number.to_le_bytes());
        self.len += len;
    }

    #[inline(always)]
    pub(super) fn push(&mut self, byte: u8) {
        self.bytes[self.len] = byte;
        self.len += 1;
    }

    #[inline(always)]
    pub(super) fn extend(&mut self, bytes: &[u8]) {
        copy_short(bytes, &mut self.bytes[self.len..][..bytes.len()]);
        self.len += bytes.len();
    }

    /// Appends a part of a group that is on a page.
    #[inline(always)]
    pub(super) fn copy(&mut self, page: &Page, from: Range<usize>) {
        let mut done = 0;
        loop {
            self.bytes[self.len + done..][..LANES].copy_from_slice(window(page, from.start + done));
            done += LANES;
            if from.start + done >= from.end {
                break;
            }
        }
        self.len += from.end - from.start;
    }
}
