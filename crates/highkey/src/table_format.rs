//! What a table stores. This is a file format.
//!
//! A table is several B-trees in the packed layout. Keys are in `highkey-key`'s encoding.
//!
//! | Tree | Key | Row id | Included bytes |
//! |---|---|---|---|
//! | rows, `mail` | the row's | 0 | the value |
//! | | | 1 | a large value's id, its length, and its id less its `since`, as varints |
//! | ledger, `mail#ledger` | 0, and a number below 16 | 0 | a count; their sum is the number of rows |
//! | | 1, and a large value's id | 0 | 0: no row has that value, so it is to be freed |
//! | values, `mail#values` | a large value's id, and a chunk's number | 0 | the chunk |
//! | secondary, `mail/sender` | the index's key, then the row's | 0 | none |
//!
//! Invariant: each id in the tree of values is named by exactly one row or listed in the ledger, and
//! never both. So a crash at any moment leaks nothing.

use std::fmt;

use highkey_core::{Lsn, Tid};
use highkey_key::{Key, KeyBuf};
use highkey_page::{Entry, Packed};
use smallvec::SmallVec;

use crate::wire::{Put, Take};

/// The row id of a row that holds its value.
pub(crate) const SMALL: Tid = Tid(0);
/// The row id of a row that holds a [`Reference`].
pub(crate) const LARGE: Tid = Tid(1);

/// The most that a row's key and value may take for the value to be kept in the row.
pub(crate) const MAX_ROW_BYTES: usize = Packed::MAX_KEY_SIZE;
/// Leaves room for any reference.
pub(crate) const MAX_KEY_BYTES: usize = MAX_ROW_BYTES - 32;
pub(crate) const MAX_VALUE_BYTES: u64 = 4 << 30;
/// The length of all but a value's last chunk. Three, with their keys, fill a leaf.
pub(crate) const CHUNK_BYTES: usize = MAX_ROW_BYTES - 16;

pub(crate) const LEDGER_SCHEMA: &str = "kind:int2,number:u64;rows:int8";
pub(crate) const VALUES_SCHEMA: &str = "value:u64,chunk:int8;bytes:raw";

const COUNTS: usize = 16;
const KIND_COUNT: u8 = 0;
const KIND_UNUSED: u8 = 1;

/// What a tree does for its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Rows,
    Ledger,
    Values,
    Secondary,
    UniqueSecondary,
}

impl Role {
    /// In the order of their stored numbers.
    const ALL: [Role; 5] =
        [Role::Rows, Role::Ledger, Role::Values, Role::Secondary, Role::UniqueSecondary];

    pub(crate) fn is_secondary(self) -> bool {
        matches!(self, Role::Secondary | Role::UniqueSecondary)
    }
}

/// A tree's place in a table, as the catalog keeps it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part {
    pub(crate) table: String,
    pub(crate) role: Role,
    /// Of the rows, or of a secondary index. Otherwise empty.
    pub(crate) key_type: String,
    /// Of the rows. Otherwise empty.
    pub(crate) value_type: String,
}

impl Part {
    /// What follows the table's name in those of its other trees.
    pub(crate) const SEPARATORS: [char; 2] = ['#', '/'];

    pub(crate) fn new(table: &str, role: Role) -> Part {
        Part { table: table.to_owned(), role, key_type: String::new(), value_type: String::new() }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.push(Role::ALL.iter().position(|&it| it == self.role).expect("all are listed") as u8);
        for text in [&self.table, &self.key_type, &self.value_type] {
            out.put_bytes(text.as_bytes());
        }
    }

    pub(crate) fn decode(input: &mut &[u8]) -> Option<Part> {
        let role = *Role::ALL.get(usize::from(input.take_byte()?))?;
        let mut text = || input.take_text().map(str::to_owned);
        Some(Part { role, table: text()?, key_type: text()?, value_type: text()? })
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Part { key_type, value_type, .. } = self;
        match self.role {
            Role::Rows => write!(f, "Table<{key_type}, {value_type}>"),
            Role::Ledger => f.write_str("the number of rows, and the unused large values"),
            Role::Values => f.write_str("the chunks of large values"),
            Role::Secondary => write!(f, "an index by {key_type}"),
            Role::UniqueSecondary => write!(f, "a unique index by {key_type}"),
        }
    }
}

pub(crate) fn ledger_name(table: &str) -> String {
    format!("{table}#ledger")
}

pub(crate) fn values_name(table: &str) -> String {
    format!("{table}#values")
}

pub(crate) fn secondary_name(table: &str, index: &str) -> String {
    format!("{table}/{index}")
}

/// Names a large value. It is a position within the value's first log record, or just before that, so
/// none is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ValueId(pub(crate) u64);

/// What a row holds in place of a large value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    pub(crate) id: ValueId,
    pub(crate) len: u64,
    /// No snapshot from before here can read the value. The transaction that wrote it began here.
    pub(crate) since: Lsn,
}

impl Reference {
    pub(crate) fn encode(&self) -> SmallVec<[u8; 32]> {
        let mut out = SmallVec::new();
        for number in [self.id.0, self.len, self.id.0 - self.since.0] {
            out.put_number(number);
        }
        out
    }

    pub(crate) fn decode(mut input: &[u8]) -> Option<Reference> {
        let (id, len): (u64, u64) = (input.take_number()?, input.take_number()?);
        let since = Lsn(id.checked_sub(input.take_number()?)?);
        (input.is_empty() && len <= MAX_VALUE_BYTES).then_some(Reference {
            id: ValueId(id),
            len,
            since,
        })
    }
}

fn encoded<K: Key>(key: K) -> KeyBuf {
    let mut out = KeyBuf::new();
    key.encode_key(&mut out);
    out
}

/// What the keys of all the counts start with.
pub(crate) fn counts() -> KeyBuf {
    encoded(KIND_COUNT)
}

pub(crate) fn count_key(thread: usize) -> KeyBuf {
    encoded((KIND_COUNT, thread % COUNTS))
}

/// What the keys of all the unused values start with.
pub(crate) fn unused_values() -> KeyBuf {
    encoded(KIND_UNUSED)
}

pub(crate) fn unused_key(id: ValueId) -> KeyBuf {
    encoded((KIND_UNUSED, id.0))
}

pub(crate) fn unused_entry(key: &[u8]) -> Entry<'_> {
    const ZERO: &[u8] = &[0x38];
    Entry { key, tid: Tid(0), included: ZERO }
}

pub(crate) fn id_in_unused_key(mut key: &[u8]) -> Option<ValueId> {
    <(u8, u64)>::decode_key(&mut key).map(|(_, id)| ValueId(id))
}

/// What the keys of a value's chunks start with.
pub(crate) fn chunks_of(id: ValueId) -> KeyBuf {
    encoded(id.0)
}

pub(crate) fn chunk_key(id: ValueId, number: u32) -> KeyBuf {
    encoded((id.0, number))
}

pub(crate) fn place_in_chunk_key(mut key: &[u8]) -> Option<(ValueId, u32)> {
    <(u64, u32)>::decode_key(&mut key).map(|(id, number)| (ValueId(id), number))
}
