//! Changes to entries that are not on their pages yet: a transaction's own writes, and the steps of
//! a commit that is being applied. Readers lay both over the pages, with the same code.

mod latest;
pub(crate) mod list;
pub(crate) mod run;
pub(crate) mod skips;
mod sort;

use highkey_core::Tid;
use highkey_page::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    /// Adds the entry. In a tree, one with its key and row id that is there already stays as it is.
    Insert,
    Delete,
    /// Removes all entries with its key, and then adds the entry.
    Put,
}

/// One change. Its key, followed by its included columns, is among the bytes of its list or run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Item {
    pub(crate) op: Op,
    pub(crate) tid: Tid,
    /// Its place in the order in which the changes take effect.
    pub(crate) number: u32,
    at: u32,
    key_len: u32,
    included_len: u32,
}

impl Item {
    /// Adds the entry's bytes to `bytes`, which the caller keeps under 4 GiB.
    #[inline(always)]
    fn store(op: Op, entry: Entry<'_>, number: u32, bytes: &mut Vec<u8>) -> Item {
        let at = bytes.len() as u32;
        bytes.extend_from_slice(entry.key);
        if !entry.included.is_empty() {
            bytes.extend_from_slice(entry.included);
        }
        let (key_len, included_len) = (entry.key.len() as u32, entry.included.len() as u32);
        Item { op, tid: entry.tid, number, at, key_len, included_len }
    }

    #[inline(always)]
    pub(crate) fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.at as usize..][..self.key_len as usize]
    }

    #[inline(always)]
    pub(crate) fn entry<'a>(&self, bytes: &'a [u8]) -> Entry<'a> {
        let (key, rest) = bytes[self.at as usize..].split_at(self.key_len as usize);
        Entry { key, tid: self.tid, included: &rest[..self.included_len as usize] }
    }

    pub(crate) fn with_op(self, op: Op) -> Item {
        Item { op, ..self }
    }

    /// The deletion of the entry that has this one's key and another row id.
    pub(crate) fn deleting(self, tid: Tid) -> Item {
        Item { op: Op::Delete, tid, included_len: 0, ..self }
    }
}
