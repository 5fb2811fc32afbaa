//! What stands for an entry while it is sorted: one 128-bit number.
//!
//! ```text
//! digit (88 bits) | its length (4) | is whole (4) | row id, or the entry's place in the buffer (32)
//! ```
//!
//! A digit is eleven bytes of the key, padded with zeros. An entry with a key of one digit, a small
//! row id and nothing included is whole in its handle, and needs neither room in the buffer nor a
//! cache miss to fetch it back.

use highkey_core::Tid;
use highkey_page::Entry;

use super::runs::{pack, unpack};

const DIGIT: usize = 11;
const LENGTH_SHIFT: u32 = 36;
const WHOLE: u128 = 1 << 32;

#[derive(Clone, Copy)]
pub(super) struct Handle(u128);

impl Handle {
    /// A handle with the key's first digit. An entry that does not fit in it is added to `packed`.
    #[inline]
    pub(super) fn new(entry: Entry<'_>, packed: &mut Vec<u8>) -> Handle {
        if let Ok(tid) = u32::try_from(entry.tid.0)
            && entry.key.len() <= DIGIT
            && entry.included.is_empty()
        {
            return Handle(digit(entry.key) | WHOLE | u128::from(tid));
        }
        let at = packed.len() as u32;
        pack(entry, packed);
        Handle(digit(entry.key) | u128::from(at))
    }

    /// Orders keys by the digit in hand.
    #[inline(always)]
    pub(super) fn rank(&self) -> u128 {
        self.0 & u128::MAX << LENGTH_SHIFT
    }

    #[inline]
    pub(super) fn key_goes_on(self) -> bool {
        self.length() > DIGIT
    }

    /// Takes the key's `nth` digit in hand, which a whole entry has already.
    #[inline]
    pub(super) fn load_digit(&mut self, packed: &[u8], nth: usize) {
        if let Some(entry) = self.packed_entry(packed) {
            self.0 = digit(&entry.key[nth * DIGIT..]) | u128::from(self.low_word());
        }
    }

    /// Gives up the digit, if need be, to have the row id at hand.
    #[inline]
    pub(super) fn load_tid(&mut self, packed: &[u8]) {
        if let Some(entry) = self.packed_entry(packed) {
            self.0 = u128::from(entry.tid.0) << 64 | u128::from(self.low_word());
        }
    }

    #[inline]
    pub(super) fn loaded_tid(&self) -> u64 {
        if self.0 & WHOLE == 0 { (self.0 >> 64) as u64 } else { self.low_word().into() }
    }

    /// The entry. A whole one's key is put in `room`.
    #[inline]
    pub(super) fn entry<'a>(self, packed: &'a [u8], room: &'a mut [u8; 16]) -> Entry<'a> {
        self.packed_entry(packed).unwrap_or_else(|| {
            *room = self.0.to_be_bytes();
            Entry::new(&room[..self.length()], Tid(self.low_word().into()))
        })
    }

    /// The entry, unless it is whole in the handle.
    #[inline]
    pub(super) fn packed_entry(self, packed: &[u8]) -> Option<Entry<'_>> {
        (self.0 & WHOLE == 0).then(|| {
            unpack(&packed[self.low_word() as usize..]).expect("a handle points to an entry").0
        })
    }

    /// How many of the digit's bytes are the key's own, or one more than all if the key goes on.
    #[inline]
    fn length(self) -> usize {
        (self.0 >> LENGTH_SHIFT) as usize & 0xF
    }

    #[inline]
    fn low_word(self) -> u32 {
        self.0 as u32
    }
}

/// The digit that `rest` of a key begins with, and its length, in their places.
#[inline]
fn digit(rest: &[u8]) -> u128 {
    let place = |bytes: &[u8], first: usize| {
        let word = bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        u128::from(word).unbounded_shl(8 * (16 - first - bytes.len()) as u32)
    };
    let bytes = match rest[..rest.len().min(DIGIT)].split_first_chunk() {
        Some((first, more)) => u128::from(u64::from_be_bytes(*first)) << 64 | place(more, 8),
        None => place(rest, 0),
    };
    bytes | (rest.len().min(DIGIT + 1) as u128) << LENGTH_SHIFT
}
