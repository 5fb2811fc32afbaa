//! Records the changes to a table as its index sees them.
//!
//! Invariant: a row is deleted at most once, after its insert, and its id is given out again only
//! after a vacuum.

use std::collections::BTreeSet;

use highkey_key::Value;

/// A value for each key column.
pub type Row = Vec<Value<'static>>;

/// One insert or delete.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The entry's key.
    pub row: Row,
    /// Its row id.
    pub tid: u64,
    /// Whether the entry goes, rather than comes.
    pub deletes: bool,
}

/// A row of a [`History`], by its place among the inserts.
pub(super) type Version = usize;

#[derive(Default)]
pub(super) struct History {
    rows: Vec<Row>,
    /// Each step's row, and whether it is deleted.
    steps: Vec<(Version, bool)>,
    /// Each row's id.
    tids: Vec<u64>,
    /// How many ids have ever been given out.
    extent: u64,
    /// The ids of deleted rows, which await a vacuum.
    dead: Vec<u64>,
    free: BTreeSet<u64>,
}

impl History {
    pub(super) fn insert(&mut self, row: Row) -> Version {
        self.steps.push((self.rows.len(), false));
        self.rows.push(row);
        // A heap fills its holes from its first block on, and grows only when it has none.
        let tid = self.free.pop_first().unwrap_or(self.extent);
        self.extent = self.extent.max(tid + 1);
        self.tids.push(tid);
        self.rows.len() - 1
    }

    pub(super) fn delete(&mut self, version: Version) {
        self.steps.push((version, true));
        self.dead.push(self.tids[version]);
    }

    /// Lets later rows take the places of those that have been deleted.
    pub(super) fn vacuum(&mut self) {
        self.free.extend(self.dead.drain(..));
    }

    /// Updates a row as a table of versions does: the new one comes before the old one goes.
    pub(super) fn replace(&mut self, version: &mut Version, row: Row) {
        let old = std::mem::replace(version, self.insert(row));
        self.delete(old);
    }

    /// Gives a row a new id and the same key.
    pub(super) fn relocate(&mut self, version: &mut Version) {
        self.replace(version, self.rows[*version].clone());
    }

    pub(super) fn into_steps(self) -> impl Iterator<Item = Step> {
        self.steps.into_iter().map(move |(version, deletes)| Step {
            row: self.rows[version].clone(),
            tid: self.tids[version],
            deletes,
        })
    }
}
