//! Writes and frees large values.
//!
//! A value is written before the commit that stores it, in chunks that nothing yet refers to, so the
//! commit is small and no memory holds the value. Until then, and again once its row has gone, the
//! ledger lists it as unused. Listing comes before the first chunk and ends after the last.

use std::ops::Bound::Included;
use std::sync::Arc;

use highkey_core::{Error, Lsn, PAGE_SIZE, Result, Tid, inject};
use highkey_nbtree::{Change, KeyRange};
use highkey_page::{Entries, Entry};

use crate::IndexOptions;
use crate::checkpoint::despite_full_disk;
use crate::engine::Engine;
use crate::open_index::file::with_tree;
use crate::open_index::state::IndexState;
use crate::open_table::TableState;
use crate::table_format::{self, CHUNK_BYTES, MAX_VALUE_BYTES, Part, Reference, Role, ValueId};

/// The chunks whose keys are made at once, and that are freed between two chances for a checkpoint.
const CHUNKS_AT_ONCE: usize = 1024;
const CHUNKS_IN_A_LEAF: usize = PAGE_SIZE / CHUNK_BYTES;

/// A value that no commit has stored yet. Dropping it gives it up, unless one has.
pub(crate) struct Staged {
    table: Arc<TableState>,
    pub(super) reference: Reference,
}

impl Staged {
    /// Starts an empty value. `since` is the position of the transaction that will store it, if that
    /// has begun.
    pub(super) fn begin(
        engine: &Engine,
        table: &Arc<TableState>,
        since: Option<Lsn>,
    ) -> Result<Staged> {
        reclaim(engine, table);
        let turn = table.unused.beginning.lock();
        let id = ValueId(engine.files.journal().end().0 + 1);
        let key = table_format::unused_key(id);
        engine.pipeline.write_unread(&table.ledger, |file| {
            file.structure.insert(table_format::unused_entry(&key))
        })?;
        drop(turn);
        table.unused.stage(id);
        let reference = Reference { id, len: 0, since: since.unwrap_or(Lsn(id.0)) };
        Ok(Staged { table: table.clone(), reference })
    }

    /// Adds bytes, which are whole chunks unless they are the last. After an error, give the value up.
    pub(super) fn append(&mut self, engine: &Engine, bytes: &[u8]) -> Result<()> {
        if self.reference.len + bytes.len() as u64 > MAX_VALUE_BYTES {
            return Err(Error::ValueTooLarge { limit: MAX_VALUE_BYTES });
        }
        let values = ensure_values(engine, &self.table)?;
        for group in bytes.chunks(CHUNKS_AT_ONCE * CHUNK_BYTES) {
            let numbers = (self.reference.len / CHUNK_BYTES as u64) as u32..;
            let keyed =
                |(number, chunk)| (table_format::chunk_key(self.reference.id, number), chunk);
            let chunks: Vec<_> = numbers.zip(group.chunks(CHUNK_BYTES)).map(keyed).collect();
            let mut rest = &chunks[..];
            while !rest.is_empty() {
                inject!("db.value.before-chunk")?;
                let entries =
                    rest.iter().map(|(key, included)| Entry { key, tid: Tid(0), included });
                let done = engine.pipeline.write_unread(values, |file| {
                    let fills_leaf = rest.len() > CHUNKS_IN_A_LEAF;
                    match with_tree!(&file.structure, tree => if fills_leaf { tree.append_leaf(entries.clone())? } else { 0 }) {
                        0 => file.structure.apply(entries.map(Change::Insert), |_| []),
                        done => Ok(done),
                    }
                })?;
                rest = &rest[done..];
            }
            self.reference.len += group.len() as u64;
        }
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.table.unused.unstage(self.reference, self.table.rows.journal.end());
    }
}

fn ensure_values<'t>(engine: &Engine, table: &'t TableState) -> Result<&'t Arc<IndexState>> {
    if let Some(values) = table.values.get() {
        return Ok(values);
    }
    let _alone = table.unused.beginning.lock();
    let name = table_format::values_name(table.name());
    let values = match engine.catalog.index(&name) {
        Err(Error::NoSuchIndex { .. }) => {
            // Chunks come in order and never grow, so their leaves need no room to spare.
            let options = IndexOptions::new(table_format::VALUES_SCHEMA).with_fill_factor(100);
            engine.create_part(&name, options, Part::new(table.name(), Role::Values), None)?
        }
        found => expect_values(found?)?,
    };
    Ok(table.values.get_or_init(|| values))
}

/// Refuses an index or a table that has taken the name.
pub(super) fn expect_values(index: Arc<IndexState>) -> Result<Arc<IndexState>> {
    match index.role {
        Some(Role::Values) => Ok(index),
        _ => Err(Error::IndexExists { name: index.name.clone() }),
    }
}

/// Frees the values that nobody can read any more. It follows a write that has succeeded, so it
/// reports no failure: the values stay listed, and the next write tries again.
#[inline]
pub(crate) fn reclaim(engine: &Engine, table: &TableState) {
    if table.unused.has_dead() {
        let _ = try_reclaim(engine, table);
    }
}

#[cold]
pub(super) fn try_reclaim(engine: &Engine, table: &TableState) -> Result<()> {
    let mut unseen = table.unused.take_unseen(&engine.files.journal().timeline.history);
    // Neighbours in the tree are freed one after the other.
    unseen.sort_unstable_by_key(|(id, _)| std::cmp::Reverse(*id));
    while let Some((id, _)) = unseen.last() {
        if let Err(error) = free(engine, table, *id) {
            table.unused.add(unseen);
            return Err(error);
        }
        unseen.pop();
    }
    Ok(())
}

/// Deletes a listed value's chunks, some at a time, and its listing last, so that a crash leaks
/// nothing.
fn free(engine: &Engine, table: &TableState, id: ValueId) -> Result<()> {
    let (listing, ledger) = (table_format::unused_key(id), &table.ledger);
    if ledger.pin()?.structure.first(&listing)?.is_none() {
        return Ok(());
    }
    let (values, mut found) = (ensure_values(engine, table)?, Entries::default());
    let mut stuck_at = None;
    while values.pin()?.structure.first_entry(&table_format::chunks_of(id), &mut found)?.is_some() {
        inject!("db.value.before-freeing")?;
        let first = found.get(0).expect("it was found").key;
        let (_, number) = table_format::place_in_chunk_key(first)
            .ok_or_else(|| table.damaged("has a chunk whose key cannot be read"))?;
        let last = table_format::chunk_key(id, number.saturating_add(CHUNKS_AT_ONCE as u32 - 1));
        let range = KeyRange::new(Included(first), Included(&last));
        match engine.pipeline.sweep(
            values,
            Some(&[]),
            |file| with_tree!(&file.structure, tree => tree.delete_range(&range)),
        ) {
            // On a full disk the log must be given back as often as freeing fills it.
            Err(error) if error.is_out_of_space() && stuck_at.replace(number) != Some(number) => {
                despite_full_disk(engine.checkpointer.checkpoint_and_shrink())?;
            }
            outcome => outcome.map(drop)?,
        }
        found.clear();
    }
    engine.pipeline.write_unread(ledger, |file| file.structure.delete(&listing, Tid(0))).map(drop)
}
