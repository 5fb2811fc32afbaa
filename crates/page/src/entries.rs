//! Entries copied out of a leaf, so that they can be used after its latch is gone.

use std::ops::Range;

use highkey_core::Tid;

use crate::Entry;
use crate::bytes::copy_short;

/// Spare bytes after the last entry, so that short pieces can be copied in fixed-size moves.
pub(crate) const SLACK: usize = 64;

/// A reusable list of owned entries. Those of one posting list share their key's bytes.
#[derive(Clone, Debug, Default)]
pub struct Entries {
    /// In use up to `used`. It never shrinks, so refilling it costs no zeroing.
    pub(crate) bytes: Vec<u8>,
    pub(crate) used: usize,
    pub(crate) rows: Vec<Row>,
}

/// An entry whose key, followed by its included columns, is among a list's bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub(crate) tid: Tid,
    /// From the low end: where the key starts (32 bits), its length, and the included length (16
    /// each). One word takes one store, and adding to it moves the start.
    pub(crate) place: u64,
}

impl Row {
    #[inline(always)]
    pub(crate) fn new(tid: Tid, at: usize, key_len: usize, included_len: usize) -> Row {
        Row { tid, place: at as u64 | (key_len as u64) << 32 | (included_len as u64) << 48 }
    }

    #[inline(always)]
    pub(crate) fn entry(self, bytes: &[u8]) -> Entry<'_> {
        let (at, key_len) = (self.place as u32 as usize, usize::from((self.place >> 32) as u16));
        let (key, included) =
            bytes[at..at + key_len + (self.place >> 48) as usize].split_at(key_len);
        Entry { key, tid: self.tid, included }
    }
}

impl Entries {
    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Forgets the entries and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.used = 0;
        self.rows.clear();
    }

    /// The entry at `index`, if there is one.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Entry<'_>> {
        self.rows.get(index).map(|row| row.entry(&self.bytes))
    }

    /// The entries, in the order they were added.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Entry<'_>> + ExactSizeIterator {
        self.range(0..self.len())
    }

    /// Some of the entries.
    ///
    /// # Panics
    /// If there are not that many.
    #[inline]
    pub fn range(
        &self,
        indexes: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Entry<'_>> + ExactSizeIterator {
        let bytes = &self.bytes[..];
        self.rows[indexes].iter().map(move |row| row.entry(bytes))
    }

    /// Adds a copy of an entry that some layout [accepts](crate::NodeLayout::accept).
    #[inline]
    pub fn push(&mut self, entry: Entry<'_>) {
        let at = self.claim(entry.key.len() + entry.included.len());
        let (key, included) = self.bytes[at..self.used].split_at_mut(entry.key.len());
        copy_short(entry.key, key);
        if !included.is_empty() {
            included.copy_from_slice(entry.included);
        }
        self.rows.push(Row::new(entry.tid, at, entry.key.len(), entry.included.len()));
    }

    /// Takes `len` more bytes, and returns where they start. [`SLACK`] more may be written over.
    #[inline]
    pub(crate) fn claim(&mut self, len: usize) -> usize {
        let at = self.used;
        self.used += len;
        Entries::reserve(&mut self.bytes, self.used);
        at
    }

    /// Makes a list's bytes long enough for `used` of them, and the slack.
    #[inline]
    pub(crate) fn reserve(bytes: &mut Vec<u8>, used: usize) {
        #[cold]
        fn grow(bytes: &mut Vec<u8>, len: usize) {
            bytes.resize(len.max(2 * bytes.len()), 0);
        }
        if bytes.len() < used + SLACK {
            grow(bytes, used + SLACK);
        }
    }

    /// The bytes of memory that the list holds on to.
    #[inline]
    #[doc(hidden)]
    pub fn capacity_bytes(&self) -> usize {
        self.bytes.capacity() + self.rows.capacity() * size_of::<Row>()
    }

    /// Adds more entries with the last one's key and included columns.
    ///
    /// # Panics
    /// If the list is empty.
    #[inline]
    pub(crate) fn repeat_key(&mut self, tids: impl Iterator<Item = Tid>) {
        let last = *self.rows.last().expect("there is a key to repeat");
        self.rows.extend(tids.map(|tid| Row { tid, ..last }));
    }
}
