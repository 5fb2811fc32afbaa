//! Holds an index's entries against its table's rows, as a query shows them.
//!
//! A sound index differs from those in two ways. After a HOT update its entry still names the row's
//! first version, which is in the same block and has the same key. And the entries of deleted rows
//! stay until `VACUUM`. Only a row without any entry is certainly a fault.

use highkey_core::{Result, Tid};
use highkey_nbtree::Sorter;
use highkey_page::{Entry, NodeLayout};

use crate::IndexFile;

const ROWS_PER_BLOCK: u64 = 291;
const BLOCK_BYTES: usize = 8;
/// The most rows and entries that are described, of each kind.
const MOST_EXAMPLES: usize = 1000;

/// Takes a table's rows in any order, and compares them with a file's entries.
#[derive(Debug)]
pub struct RowComparison<'a> {
    file: &'a IndexFile,
    sorter: Sorter,
    are_ctids: bool,
}

/// Rows or entries that have no counterpart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unmatched {
    /// How many there are.
    pub count: u64,
    /// The key and row id of the first thousand.
    pub examples: Vec<String>,
}

/// How a file's entries differ from a table's rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowDifferences {
    /// The rows that were compared.
    pub rows: u64,
    /// Those whose entry names another row of their block, as after a HOT update.
    pub updated_in_place: u64,
    /// Rows without an entry, or whose entry includes other values.
    pub missing: Unmatched,
    /// Entries without a row.
    pub left_over: Unmatched,
}

/// The rows and entries of one block that have the same values.
#[derive(Default)]
struct Group {
    /// The block, the key and the included values.
    values: Vec<u8>,
    key_len: usize,
    rows: Vec<Tid>,
    entries: Vec<Tid>,
}

impl IndexFile {
    /// Starts a comparison with the table. HOT updates are allowed for if the row ids `are_ctids`.
    pub fn compare_rows(&self, sorter: Sorter, are_ctids: bool) -> RowComparison<'_> {
        RowComparison { file: self, sorter, are_ctids }
    }
}

impl RowComparison<'_> {
    /// Takes one of the table's rows.
    pub fn push(&mut self, row: Entry<'_>) -> Result<()> {
        self.add(row, true)
    }

    /// Reads the file's entries, and compares. A damaged index is an error.
    pub fn finish(mut self) -> Result<RowDifferences> {
        let file = self.file;
        file.live_entries(|entry| self.add(entry, false))?;
        let (mut found, mut group) = (RowDifferences::default(), Group::default());
        self.sorter.finish(|sorted| {
            let [is_row, low, high] =
                sorted.included.try_into().expect("it was made of three bytes");
            if sorted.key != group.values {
                group.settle(file, &mut found);
                sorted.key.clone_into(&mut group.values);
                group.key_len = u16::from_le_bytes([low, high]).into();
            }
            if is_row == 1 { &mut group.rows } else { &mut group.entries }.push(sorted.tid);
            Ok(())
        })?;
        group.settle(file, &mut found);
        Ok(found)
    }

    fn add(&mut self, entry: Entry<'_>, is_row: bool) -> Result<()> {
        let block = if self.are_ctids { entry.tid.0 / ROWS_PER_BLOCK } else { entry.tid.0 };
        let key = [&block.to_be_bytes(), entry.key, entry.included].concat();
        let [low, high] = (entry.key.len() as u16).to_le_bytes();
        self.sorter.push(Entry { key: &key, tid: entry.tid, included: &[is_row.into(), low, high] })
    }
}

impl Group {
    /// Pairs rows with their own entries, and then with any that are left. Both are in order.
    fn settle(&mut self, file: &IndexFile, found: &mut RowDifferences) {
        found.rows += self.rows.len() as u64;
        self.rows.dedup();
        let absent = |from: &[Tid], other: &[Tid]| -> Vec<Tid> {
            from.iter().copied().filter(|tid| other.binary_search(tid).is_err()).collect()
        };
        let (rows, entries) =
            (absent(&self.rows, &self.entries), absent(&self.entries, &self.rows));
        let paired = rows.len().min(entries.len());
        found.updated_in_place += paired as u64;
        for (tids, unmatched) in [(rows, &mut found.missing), (entries, &mut found.left_over)] {
            for tid in &tids[paired..] {
                unmatched.count += 1;
                if unmatched.examples.len() < MOST_EXAMPLES {
                    let key = &self.values[BLOCK_BYTES..][..self.key_len];
                    let key = file.tree().layout().schema().display_key(key);
                    unmatched.examples.push(format!("{key} row {tid}"));
                }
            }
        }
        self.rows.clear();
        self.entries.clear();
    }
}
