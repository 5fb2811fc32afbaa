//! A page, and the 24-byte header that every kind of page shares with PostgreSQL's.
//!
//! | Bytes | Field |
//! |---|---|
//! | 0..8 | log position of the last change |
//! | 8..12 | zero (PostgreSQL's checksum and flags) |
//! | 12..14, 14..16 | `lower` and `upper`: the bounds of the hole |
//! | 16..18 | `special`: where the page kind's trailer starts |
//! | 18..20 | the page kind's own tag |
//! | 20..24 | on disk, CRC32C of the page's number and its other bytes; zero in memory |
//!
//! Invariant: the hole is all zeros, so an image that leaves it out restores the page exactly.

use std::fmt;
use std::ops::Range;

use crate::checksum::{crc32c, crc32c_append};
use crate::{Damage, Lsn, PageId};

/// Bytes in a page.
pub const PAGE_SIZE: usize = 8192;
/// Bytes in the header that starts every page.
pub const PAGE_HEADER_SIZE: usize = 24;

const LOWER_AT: usize = 12;
const UPPER_AT: usize = 14;
const SPECIAL_AT: usize = 16;
const TAG_AT: usize = 18;
const CHECKSUM_AT: usize = 20;

/// The bytes of one page. Numbers in it are little-endian; an offset outside it panics.
#[derive(Clone, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Page([u8; PAGE_SIZE]);

macro_rules! field {
    ($int:ty, $get:ident, $set:ident) => {
        #[doc = concat!("The `", stringify!($int), "` at byte `at`.")]
        #[inline(always)]
        pub fn $get(&self, at: usize) -> $int {
            // Spelled so that it takes one comparison.
            assert!(at <= PAGE_SIZE - size_of::<$int>(), "a field lies outside its page");
            let bytes = &self.0[at..at + size_of::<$int>()];
            <$int>::from_le_bytes(bytes.try_into().expect("the slice has the integer's size"))
        }

        #[doc = concat!("Stores a `", stringify!($int), "` at byte `at`.")]
        #[inline(always)]
        pub fn $set(&mut self, at: usize, value: $int) {
            self.put(at, &value.to_le_bytes());
        }
    };
}

impl Page {
    /// A page of zeros.
    pub const ZERO: Page = Page([0; PAGE_SIZE]);

    /// A page of zeros on the heap.
    pub fn boxed() -> Box<Page> {
        Box::new(Page::ZERO)
    }

    /// All of the page.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8; PAGE_SIZE] {
        &self.0
    }

    /// All of the page, to change.
    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8; PAGE_SIZE] {
        &mut self.0
    }

    /// Copies `bytes` to offset `at`.
    #[inline(always)]
    pub fn put(&mut self, at: usize, bytes: &[u8]) {
        self.0[at..at + bytes.len()].copy_from_slice(bytes);
    }

    field!(u16, u16_at, set_u16);
    field!(u32, u32_at, set_u32);
    field!(u64, u64_at, set_u64);

    /// The position of the last log record that changed this page.
    #[inline]
    pub fn lsn(&self) -> Lsn {
        Lsn(self.u64_at(0))
    }

    /// Stamps the page with a log position.
    #[inline]
    pub fn set_lsn(&mut self, lsn: Lsn) {
        self.set_u64(0, lsn.0);
    }

    /// The unused middle of the page, as the header gives it.
    #[inline]
    pub fn hole(&self) -> Range<usize> {
        usize::from(self.u16_at(LOWER_AT))..usize::from(self.u16_at(UPPER_AT))
    }

    /// Declares a range unused. The caller keeps it zero.
    #[inline]
    pub fn set_hole(&mut self, hole: Range<usize>) {
        debug_assert!(hole.start <= hole.end && hole.end <= PAGE_SIZE);
        self.set_u16(LOWER_AT, hole.start as u16);
        self.set_u16(UPPER_AT, hole.end as u16);
    }

    /// Whether the hole lies after the header and within the page.
    #[inline]
    pub fn has_sound_hole(&self) -> bool {
        let hole = self.hole();
        PAGE_HEADER_SIZE <= hole.start && hole.start <= hole.end && hole.end <= PAGE_SIZE
    }

    /// Where the page kind's trailer starts.
    #[inline]
    pub fn special(&self) -> usize {
        self.u16_at(SPECIAL_AT).into()
    }

    /// Sets where the trailer starts.
    #[inline]
    pub fn set_special(&mut self, at: usize) {
        debug_assert!(at <= PAGE_SIZE);
        self.set_u16(SPECIAL_AT, at as u16);
    }

    /// The number by which a page kind recognises its own pages.
    #[inline]
    pub fn tag(&self) -> u16 {
        self.u16_at(TAG_AT)
    }

    /// Sets the page kind's tag.
    #[inline]
    pub fn set_tag(&mut self, tag: u16) {
        self.set_u16(TAG_AT, tag);
    }

    /// Stores the checksum, in a copy that is about to be written as page `id`.
    pub fn seal(&mut self, id: PageId) {
        self.set_u32(CHECKSUM_AT, self.checksum(id));
    }

    /// Verifies the checksum of bytes just read as page `id`, and clears it.
    pub fn unseal(&mut self, id: PageId) -> Result<(), Damage> {
        if self.u32_at(CHECKSUM_AT) != self.checksum(id) {
            let zeroed = *self == Page::ZERO;
            return Err(if zeroed { "is all zeros" } else { "fails its checksum" }.into());
        }
        self.set_u32(CHECKSUM_AT, 0);
        Ok(())
    }

    /// Covers the page's number too, which catches a write that landed in the wrong place.
    fn checksum(&self, id: PageId) -> u32 {
        let crc = crc32c(&id.0.to_le_bytes());
        let crc = crc32c_append(crc, &self.0[..CHECKSUM_AT]);
        crc32c_append(crc, &self.0[PAGE_HEADER_SIZE..])
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut page = f.debug_struct("Page");
        page.field("lsn", &self.lsn()).field("hole", &self.hole()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealed() -> Box<Page> {
        let mut page = Page::boxed();
        page.put(100, b"some contents");
        page.seal(PageId(7));
        page
    }

    #[test]
    fn a_flip_in_any_byte_fails_the_checksum() {
        assert_eq!(sealed().unseal(PageId(7)), Ok(()));
        for at in 0..PAGE_SIZE {
            let mut page = sealed();
            page.bytes_mut()[at] ^= 1 << (at % 8);
            assert_eq!(page.unseal(PageId(7)), Err("fails its checksum".into()), "byte {at}");
        }
    }

    #[test]
    fn a_misplaced_or_zeroed_page_is_refused() {
        assert_eq!(sealed().unseal(PageId(8)), Err("fails its checksum".into()));
        assert_eq!(Page::boxed().unseal(PageId(0)), Err("is all zeros".into()));
    }
}
