//! Reads one index tuple.
//!
//! | Bytes | Plain | Posting | Pivot |
//! |---|---|---|---|
//! | 0..4 | the row's block | where the list starts | the child |
//! | 4..6 | the row's offset | [`POSTING`], the list's length | [`PIVOT_HAS_TID`], columns kept |
//! | 6..8 | length and flags | the same, with [`SPECIAL`] | the same, with [`SPECIAL`] |
//!
//! With a NULL, eight bytes for a bitmap follow. Then come the values, padded to a multiple of
//! eight, and last a posting list's addresses or a pivot's one.

use highkey_core::{PageId, Tid};

use super::datum::{Attribute, Datum};

pub(super) const HEADER: usize = 8;
pub(super) const HEADER_WITH_BITMAP: usize = 16;
/// The bytes of a row's address: block (high half, low half) and offset.
pub(super) const ADDRESS: usize = 6;
/// What a row id adds to a pivot.
pub(super) const PIVOT_TID: usize = 8;
/// The bytes of a line pointer.
pub(super) const POINTER: usize = 4;

pub(super) const LENGTH_MASK: u16 = 0x1FFF;
/// The address field holds no address.
pub(super) const SPECIAL: u16 = 0x2000;
pub(super) const HAS_VARYING: u16 = 0x4000;
pub(super) const HAS_NULL: u16 = 0x8000;

const COUNT_MASK: u16 = 0x0FFF;
pub(super) const PIVOT_HAS_TID: u16 = 0x1000;
pub(super) const POSTING: u16 = 0x2000;

/// The most rows that a table's block holds.
pub(super) const ROWS_PER_BLOCK: u64 = 291;

pub(super) type Address = [u8; ADDRESS];

pub(super) fn address_field(block: u32, offset: u16) -> Address {
    let halves = [(block >> 16) as u16, block as u16, offset].map(u16::to_le_bytes);
    halves.as_flattened().try_into().expect("three halves are an address")
}

pub(super) fn address_of(tid: Tid) -> Address {
    address_field((tid.0 / ROWS_PER_BLOCK) as u32, (tid.0 % ROWS_PER_BLOCK) as u16 + 1)
}

#[inline]
pub(super) fn block_and_offset(address: &Address) -> (u32, u16) {
    let half = |n: usize| u16::from_le_bytes(address.as_chunks().0[n]);
    (u32::from(half(0)) << 16 | u32::from(half(1)), half(2))
}

#[inline]
pub(super) fn tid_of(address: &Address) -> Tid {
    let (block, offset) = block_and_offset(address);
    Tid(u64::from(block) * ROWS_PER_BLOCK + u64::from(offset) - 1)
}

/// Exactly the bytes of one tuple.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tuple<'a>(pub(super) &'a [u8]);

impl<'a> Tuple<'a> {
    /// The room that it takes on a page, with its line pointer.
    #[inline]
    pub(super) fn size(self) -> usize {
        self.0.len() + POINTER
    }

    #[inline]
    pub(super) fn address_field(self) -> &'a Address {
        self.0.first_chunk().expect("a tuple has a header")
    }

    #[inline]
    pub(super) fn info(self) -> u16 {
        u16::from_le_bytes([self.0[6], self.0[7]])
    }

    /// The offset field, if it holds flags and a count.
    #[inline]
    fn status(self) -> Option<u16> {
        (self.info() & SPECIAL != 0).then(|| block_and_offset(self.address_field()).1)
    }

    /// The length of the list, if this is a posting tuple.
    #[inline]
    pub(super) fn posting_len(self) -> Option<usize> {
        self.status().filter(|status| status & POSTING != 0).map(count)
    }

    /// The columns kept, if this is marked as a pivot. Version 3 pivots mostly are not.
    #[inline]
    pub(super) fn kept_columns(self) -> Option<usize> {
        self.status().filter(|status| status & POSTING == 0).map(count)
    }

    #[inline]
    pub(super) fn has_pivot_tid(self) -> bool {
        self.status().is_some_and(|status| status & (POSTING | PIVOT_HAS_TID) == PIVOT_HAS_TID)
    }

    #[inline]
    pub(super) fn pivot_address(self) -> Option<&'a Address> {
        self.0.last_chunk().filter(|_| self.has_pivot_tid())
    }

    #[inline]
    pub(super) fn pivot_tid(self) -> Option<Tid> {
        self.pivot_address().map(tid_of)
    }

    #[inline]
    pub(super) fn child(self) -> PageId {
        PageId(block_and_offset(self.address_field()).0)
    }

    /// A leaf tuple's length without its posting list.
    #[inline]
    pub(super) fn base_len(self) -> usize {
        match self.posting_len() {
            Some(_) => block_and_offset(self.address_field()).0 as usize,
            None => self.0.len(),
        }
    }

    /// The addresses of a leaf tuple's rows: at least one.
    #[inline]
    pub(super) fn rows(self) -> &'a [Address] {
        match self.posting_len() {
            Some(len) => &self.0[self.base_len()..].as_chunks().0[..len],
            None => std::slice::from_ref(self.address_field()),
        }
    }

    #[inline]
    pub(super) fn highest_tid(self) -> Tid {
        tid_of(self.rows().last().expect("a leaf tuple has a row"))
    }

    /// A bit for each column that is not NULL.
    #[inline]
    pub(super) fn bitmap(self) -> Option<u32> {
        let bytes = self.0[HEADER..].first_chunk().filter(|_| self.info() & HAS_NULL != 0);
        bytes.map(|bytes| u32::from_le_bytes(*bytes))
    }

    /// A reader of the values, from the first.
    #[inline]
    pub(super) fn reader(self) -> Reader<'a> {
        match self.bitmap() {
            Some(present) => Reader { bytes: self.0, at: HEADER_WITH_BITMAP, present },
            None => Reader { bytes: self.0, at: HEADER, present: u32::MAX },
        }
    }

    /// The values of as many of `attributes` as the tuple keeps.
    #[inline]
    pub(super) fn datums(
        self,
        attributes: &[Attribute],
    ) -> impl Iterator<Item = Datum<'a>> + Clone {
        let mut reader = self.reader();
        let kept = attributes.iter().take(self.kept_columns().unwrap_or(usize::MAX));
        kept.map(move |attribute| reader.next(attribute).expect("the tuple was validated"))
    }

    /// How many leading columns of `key` are equal in the two.
    #[inline]
    pub(super) fn shared_columns(self, other: Tuple<'_>, key: &[Attribute]) -> usize {
        let pairs = key.iter().zip(self.datums(key).zip(other.datums(key)));
        pairs.take_while(|(attribute, (a, b))| attribute.compare(*a, *b).is_eq()).count()
    }
}

#[inline]
fn count(status: u16) -> usize {
    (status & COUNT_MASK).into()
}

/// Why a value cannot be read.
#[derive(Clone, Copy, Debug)]
pub(super) enum Unreadable {
    Overrun,
    Compressed,
}

/// Walks a tuple's values.
#[derive(Clone, Debug)]
pub(super) struct Reader<'a> {
    bytes: &'a [u8],
    /// The end of the last value read.
    pub(super) at: usize,
    present: u32,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn next(&mut self, attribute: &Attribute) -> Result<Datum<'a>, Unreadable> {
        let is_null = self.present & 1 == 0;
        self.present >>= 1;
        if is_null {
            return Ok(None);
        }
        let (start, len) = match attribute.width {
            Some(width) => (align(self.at, attribute.alignment), width),
            None => self.varying()?,
        };
        self.at = start + len;
        self.bytes.get(start..self.at).map(Some).ok_or(Unreadable::Overrun)
    }

    /// The start and length of a value that carries its length. Padding is even, as it is zero.
    #[inline]
    fn varying(&self) -> Result<(usize, usize), Unreadable> {
        let first = *self.bytes.get(self.at).ok_or(Unreadable::Overrun)?;
        let (start, header, len) = if first & 1 == 1 {
            (self.at, 1, usize::from(first >> 1))
        } else {
            let start = align(self.at, 4);
            let word = self.bytes.get(start..).and_then(<[u8]>::first_chunk);
            let word = u32::from_le_bytes(*word.ok_or(Unreadable::Overrun)?) as usize;
            match (word & 3, word >> 2) {
                (0, len) => (start, 4, len),
                (2, len) if len > 8 && start + len <= self.bytes.len() => {
                    return Err(Unreadable::Compressed);
                }
                _ => return Err(Unreadable::Overrun),
            }
        };
        Ok((start + header, len.checked_sub(header).ok_or(Unreadable::Overrun)?))
    }
}

/// Rounds up to a multiple of a power of two.
#[inline(always)]
pub(super) fn align(at: usize, alignment: usize) -> usize {
    (at + alignment - 1) & !(alignment - 1)
}
