//! Entries copied out of a leaf, so that they can be used after its latch is gone.

use highkey_core::Tid;

use crate::Entry;

/// A reusable list of owned entries. Those of one posting list share their key's bytes.
#[derive(Clone, Debug, Default)]
pub struct Entries {
    pub(crate) bytes: Vec<u8>,
    pub(crate) rows: Vec<Row>,
}

/// An entry whose key starts at `at`, followed by its included columns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub(crate) tid: Tid,
    pub(crate) at: u32,
    pub(crate) key_len: u16,
    pub(crate) included_len: u16,
}

impl Row {
    #[inline(always)]
    pub(crate) fn entry(self, bytes: &[u8]) -> Entry<'_> {
        let (at, key_len) = (self.at as usize, usize::from(self.key_len));
        let (key, included) =
            bytes[at..at + key_len + usize::from(self.included_len)].split_at(key_len);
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
        self.bytes.clear();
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
        self.rows.iter().map(|row| row.entry(&self.bytes))
    }

    /// Adds a copy of an entry that some layout [accepts](crate::NodeLayout::accept).
    pub fn push(&mut self, entry: Entry<'_>) {
        let at = self.bytes.len() as u32;
        self.bytes.extend_from_slice(entry.key);
        self.bytes.extend_from_slice(entry.included);
        let (key_len, included_len) = (entry.key.len() as u16, entry.included.len() as u16);
        self.rows.push(Row { tid: entry.tid, at, key_len, included_len });
    }

    /// Adds more entries with the last one's key and included columns.
    ///
    /// # Panics
    /// If the list is empty.
    #[inline]
    pub fn repeat_key(&mut self, tids: impl Iterator<Item = Tid>) {
        let last = *self.rows.last().expect("there is a key to repeat");
        self.rows.extend(tids.map(|tid| Row { tid, ..last }));
    }
}
