//! What a commit does for a table, besides changing its rows: it counts them, and notes which large
//! values come into use and which go out of it.
//!
//! Both are steps for the table's ledger, so they are as atomic as the rows. They are worked out under
//! the keys' locks, from the latest state, and so need no read that could conflict.

use std::sync::Arc;

use highkey_core::{Lsn, Result, Tid};
use highkey_key::{AsKey, Key, KeyBuf};
use highkey_page::{Entries, Entry};

use crate::changes::list::{ChangeList, Sorted};
use crate::changes::{Item, Op};
use crate::locks::thread_number;
use crate::open_index::file::{IndexFile, with_tree};
use crate::open_table::TableState;
use crate::table_format::{self, LARGE, Reference, ValueId};

/// A table that a commit writes, and the version of its secondary indexes that the writes keep.
pub(crate) struct TableWrite {
    pub(crate) table: Arc<TableState>,
    pub(crate) version: u64,
}

/// What a commit changes in one table.
pub(super) struct Outcome {
    table: Arc<TableState>,
    pub(super) rows_added: i64,
    stored: Vec<ValueId>,
    replaced: Vec<Reference>,
}

/// The part of the count that this thread changes, so that threads seldom wait for the same lock.
fn own_count() -> KeyBuf {
    table_format::count_key(thread_number())
}

pub(super) fn count_to_lock() -> ChangeList {
    let mut list = ChangeList::default();
    list.push(Op::Delete, Entry::new(&own_count(), Tid(0)), 0);
    list
}

/// Replaces changes to rows, which are by key, with the steps from the rows as they are now.
pub(super) fn plan(
    table: &Arc<TableState>,
    file: &IndexFile,
    Sorted { bytes, items, may_repeat }: &mut Sorted,
) -> Result<Outcome> {
    let (stored, replaced) = Default::default();
    let mut outcome = Outcome { table: table.clone(), rows_added: 0, stored, replaced };
    if *may_repeat {
        // Only the last change to each key counts.
        items.dedup_by(|later, earlier| {
            let is_same = later.key(bytes) == earlier.key(bytes);
            is_same.then(|| *earlier = *later).is_some()
        });
    }
    let (mut steps, mut found) = (Vec::with_capacity(items.len() + 1), Entries::default());
    for (last, old) in items.iter().copied().zip(first_holders(file, bytes, items)?) {
        let new = (last.op != Op::Delete).then(|| last.with_op(Op::Insert));
        if old == Some(LARGE) {
            found.clear();
            file.structure.first_entry(last.key(bytes), &mut found)?;
            outcome.replaced.push(table.reference_in(found.get(0).expect("its key is locked"))?);
        }
        if let Some(new) = new.filter(|new| new.tid == LARGE) {
            outcome.stored.push(table.reference_in(new.entry(bytes))?.id);
        }
        outcome.rows_added += i64::from(new.is_some()) - i64::from(old.is_some());
        // Steps are in the order of their row ids.
        match (old.map(|old| last.deleting(old)), new) {
            (Some(old), Some(new)) if new.tid < old.tid => steps.extend([new, old]),
            (old, new) => steps.extend(old.into_iter().chain(new)),
        }
    }
    *items = steps;
    Ok(outcome)
}

/// The lowest row id that each item's key has now, in a tree.
pub(super) fn first_holders(
    file: &IndexFile,
    bytes: &[u8],
    items: &[Item],
) -> Result<Vec<Option<Tid>>> {
    if let [only] = items {
        return Ok(vec![file.structure.first(only.key(bytes))?]);
    }
    let (mut holders, mut keys) = (Vec::with_capacity(items.len()), Vec::new());
    for group in items.chunks(1024) {
        keys.clear();
        keys.extend(group.iter().map(|item| item.key(bytes)));
        with_tree!(&file.structure, tree => tree.first_of_ascending(&keys, &mut holders)?);
    }
    Ok(holders)
}

impl Outcome {
    /// The steps for the ledger, which is in `file`. The caller has locked [`count_to_lock`].
    pub(super) fn ledger_steps(&self, file: &IndexFile) -> Result<ChangeList> {
        let mut list = ChangeList::default();
        if self.rows_added != 0 {
            let (key, mut found, mut count) = (own_count(), Entries::default(), KeyBuf::new());
            file.structure.first_entry(&key, &mut found)?;
            let old = found.get(0).map(|entry| i64::decode_key(&mut { entry.included }));
            let old = old.map(|count| count.ok_or_else(|| self.table.bad_ledger())).transpose()?;
            old.inspect(|_| list.push(Op::Delete, Entry::new(&key, Tid(0)), 0));
            old.unwrap_or(0).wrapping_add(self.rows_added).encode_key(&mut count);
            list.push(Op::Insert, Entry { key: &key, tid: Tid(0), included: &count }, 0);
        }
        for &id in &self.stored {
            list.push(Op::Delete, Entry::new(&table_format::unused_key(id), Tid(0)), 0);
        }
        for value in &self.replaced {
            list.push(
                Op::Insert,
                table_format::unused_entry(&table_format::unused_key(value.id)),
                0,
            );
        }
        Ok(list)
    }

    /// For once the commit has happened, at or before `end`.
    pub(super) fn settle(self, end: Lsn) {
        if !self.stored.is_empty() || !self.replaced.is_empty() {
            self.table.unused.note_commit(&self.stored, &self.replaced, end);
        }
    }
}
