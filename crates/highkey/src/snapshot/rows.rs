//! Finds one row of a table, as a view sees it.
//!
//! A table has one entry for each key. So the newest change to a key that the pages lack settles the
//! lookup, and no scan is needed to lay the changes over them.

use std::sync::Arc;

use highkey_core::{Result, Tid};
use highkey_page::{Entries, Entry};
use parking_lot::Mutex;

use super::view::View;
use crate::Index;
use crate::changes::Op;
use crate::changes::run::Layer;
use crate::commit::reads::Reads;
use crate::open_index::file::{IndexFile, Pinned, with_tree};
use crate::reading::instant::Instant;
use crate::reading::reader::Layers;

impl View {
    /// Appends the row with this key to `out`, if there is one.
    #[inline]
    pub(crate) fn find_row(&self, rows: &Index, key: &[u8], out: &mut Entries) -> Result<()> {
        self.look_for_row(rows, key, Some(out)).map(drop)
    }

    /// The row id of that row, which tells a small value from a large one.
    #[inline]
    pub(crate) fn row_id(&self, rows: &Index, key: &[u8]) -> Result<Option<Tid>> {
        self.look_for_row(rows, key, None)
    }

    /// The same, without a transaction's own writes.
    pub(crate) fn committed_row_id(&self, rows: &Index, key: &[u8]) -> Result<Option<Tid>> {
        self.look_for_committed_row(rows, key, None)
    }

    #[inline(always)]
    fn look_for_row(
        &self,
        rows: &Index,
        key: &[u8],
        out: Option<&mut Entries>,
    ) -> Result<Option<Tid>> {
        if let Some(pending) = &self.pending
            && let Some((op, entry)) = pending.writes.lock().latest(&rows.state, key)
        {
            return Ok(hand_over((op != Op::Delete).then_some(entry), out));
        }
        self.look_for_committed_row(rows, key, out)
    }

    #[inline(always)]
    fn look_for_committed_row(
        &self,
        rows: &Index,
        key: &[u8],
        out: Option<&mut Entries>,
    ) -> Result<Option<Tid>> {
        let file = self.file_of(rows)?;
        if let Some(pending) = &self.pending {
            let mut reads = pending.reads.lock();
            reads.admit(&rows.state, file.id())?;
            reads.add_lookup(file.id(), key);
        }
        find(&file, &self.instant, self.instant.layers(file.id()), key, out)
    }

    pub(crate) fn row_finder(&self, rows: &Index) -> Result<RowFinder> {
        let file = self.file_of(rows)?;
        let reads = self.pending.as_ref().map(|pending| pending.reads.clone());
        reads.iter().try_for_each(|reads| reads.lock().admit(&rows.state, file.id()))?;
        Ok(RowFinder {
            layers: self.layers(rows, &file),
            file,
            instant: self.instant.clone(),
            reads,
        })
    }
}

/// Finds rows for a scan of a secondary index. Like the scan, it may outlive its view, and shows a
/// transaction's writes up to when it was made.
pub(crate) struct RowFinder {
    file: Pinned,
    instant: Arc<Instant>,
    layers: Layers,
    reads: Option<Arc<Mutex<Reads>>>,
}

impl RowFinder {
    pub(crate) fn find(&self, key: &[u8], out: &mut Entries) -> Result<()> {
        if let Some(mut reads) = self.reads.as_ref().map(|reads| reads.lock()) {
            reads.check_size()?;
            reads.add_lookup(self.file.id(), key);
        }
        find(&self.file, &self.instant, self.layers.iter().cloned(), key, Some(out)).map(drop)
    }
}

/// `layers` are oldest first.
#[inline(always)]
fn find(
    file: &IndexFile,
    instant: &Instant,
    layers: impl DoubleEndedIterator<Item = Layer>,
    key: &[u8],
    out: Option<&mut Entries>,
) -> Result<Option<Tid>> {
    let moment = instant.pages()?;
    for layer in layers.rev() {
        if let Some(row) = layer.row(key) {
            return Ok(hand_over(row, out));
        }
    }
    with_tree!(&file.structure, tree => match out {
        Some(out) => tree.as_of(moment).first_entry(key, out),
        None => tree.as_of(moment).first(key),
    })
}

#[inline(always)]
fn hand_over(row: Option<Entry<'_>>, out: Option<&mut Entries>) -> Option<Tid> {
    if let (Some(row), Some(out)) = (row, out) {
        out.push(row);
    }
    row.map(|row| row.tid)
}
