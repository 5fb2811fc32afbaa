//! What a transaction keeps for its tables, besides its writes.

use std::collections::BTreeMap;
use std::sync::Arc;

use highkey_nbtree::Direction;

use super::large::Staged;
use super::values::Values;
use crate::Scan;

#[derive(Default)]
pub(crate) struct TableWork {
    /// The large values that its writes name, or once named.
    pub(super) staged: Vec<Arc<Staged>>,
    /// The scan from which the last row was popped. A queue is drained without a search for each.
    pub(super) popping: Option<Box<Popping>>,
    /// For each table that has been counted: when, and what its writes had added by then.
    pub(super) counted: BTreeMap<usize, (Mark, i64)>,
}

pub(super) struct Popping {
    /// The scan is good only while the writes are still here.
    pub(super) mark: Mark,
    pub(super) direction: Direction,
    pub(super) scan: Scan,
    pub(super) values: Values,
}

/// How far a transaction's writes to one table had come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mark {
    /// The address of the table's state, which the transaction's writes keep alive.
    pub(super) table: usize,
    pub(super) rollbacks: u64,
    pub(super) changes: usize,
}

impl TableWork {
    /// A scan that is open at the commit would count as having read more than it has shown.
    pub(crate) fn end_scans(&mut self) {
        self.popping = None;
    }
}
