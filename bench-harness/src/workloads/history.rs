//! Records the changes to a table as its index sees them.
//!
//! Invariant: row ids are never reused, and a row is deleted at most once, after its insert.

use super::Row;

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

/// A row of a [`History`]: its id.
pub(super) type Version = usize;

#[derive(Default)]
pub(super) struct History {
    rows: Vec<Row>,
    /// Each step's row, and whether it is deleted.
    steps: Vec<(Version, bool)>,
}

impl History {
    pub(super) fn insert(&mut self, row: Row) -> Version {
        self.steps.push((self.rows.len(), false));
        self.rows.push(row);
        self.rows.len() - 1
    }

    pub(super) fn delete(&mut self, version: Version) {
        self.steps.push((version, true));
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
            tid: version as u64,
            deletes,
        })
    }
}
