//! Finds one row of a table, as a view sees it.
//!
//! A table has one entry for each key. So the newest change to a key that the pages lack settles the
//! lookup, and no scan is needed to lay the changes over them.

use std::sync::Arc;

use highkey_core::Result;
use highkey_page::Entries;
use parking_lot::Mutex;

use super::instant::Instant;
use super::reader::Layers;
use super::view::View;
use crate::Index;
use crate::changes::Op;
use crate::changes::run::Layer;
use crate::commit::reads::Reads;
use crate::index::file::{IndexFile, Pinned, with_tree};

impl View {
    /// Appends the row with this key to `out`, if there is one.
    #[inline]
    pub(crate) fn find_row(&self, rows: &Index, key: &[u8], out: &mut Entries) -> Result<()> {
        if let Some(pending) = &self.pending
            && let Some((op, entry)) = pending.writes.lock().latest(&rows.state, key)
        {
            (op != Op::Delete).then(|| out.push(entry));
            return Ok(());
        }
        self.find_committed_row(rows, key, out)
    }

    /// The same, without a transaction's own writes.
    #[inline]
    pub(crate) fn find_committed_row(
        &self,
        rows: &Index,
        key: &[u8],
        out: &mut Entries,
    ) -> Result<()> {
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
        find(&self.file, &self.instant, self.layers.iter().cloned(), key, out)
    }
}

/// `layers` are oldest first.
#[inline(always)]
fn find(
    file: &IndexFile,
    instant: &Instant,
    layers: impl DoubleEndedIterator<Item = Layer>,
    key: &[u8],
    out: &mut Entries,
) -> Result<()> {
    let moment = instant.pages()?;
    for layer in layers.rev() {
        if let Some(row) = layer.row(key) {
            row.inspect(|&entry| out.push(entry));
            return Ok(());
        }
    }
    with_tree!(&file.structure, tree => tree.as_of(moment).first_entry(key, out).map(drop))
}
