//! What a batch or a transaction means to write.

use std::collections::BTreeMap;
use std::sync::Arc;

use highkey_core::{Error, Result, Tid};
use highkey_nbtree::Uniqueness;
use highkey_page::Entry;
use smallvec::SmallVec;

use super::plan::Part;
use super::rows::{self, TableWrite};
use crate::changes::Op;
use crate::changes::list::ChangeList;
use crate::changes::run::{Kind, Layer};
use crate::changes::skips::Progress;
use crate::invalid;
use crate::open_index::state::IndexState;
use crate::open_table::TableState;

/// What a change's place in its list can address.
const MAX_BYTES: usize = u32::MAX as usize;

pub(crate) struct WriteSet {
    /// In the order of first use.
    lists: SmallVec<[Listed; 1]>,
    /// The places in `lists`, by [`order`], once there are too many to search.
    places: BTreeMap<usize, usize>,
    /// Never given out twice, so that a savepoint keeps its meaning after a rollback.
    next_number: u32,
    bytes: usize,
    limit_bytes: usize,
}

/// The changes to one index.
struct Listed {
    index: Arc<IndexState>,
    list: ChangeList,
    /// If the index holds a table's rows.
    table: Option<TableWrite>,
}

/// The order in which every commit takes its indexes' locks.
fn order(index: &Arc<IndexState>) -> usize {
    Arc::as_ptr(index).addr()
}

impl WriteSet {
    const FEW_INDEXES: usize = 8;

    pub(crate) fn new(limit_bytes: usize) -> WriteSet {
        let (lists, places) = Default::default();
        WriteSet {
            lists,
            places,
            next_number: 0,
            bytes: 0,
            limit_bytes: limit_bytes.min(MAX_BYTES),
        }
    }

    /// After an error the set is as it was.
    #[inline]
    pub(crate) fn add(&mut self, index: &Arc<IndexState>, op: Op, entry: Entry<'_>) -> Result<()> {
        index.expect_no_table()?;
        if op == Op::Put {
            expect_unique(index)?;
        }
        self.push(index, op, entry).map(drop)
    }

    /// Puts or deletes a row, for a caller that keeps the secondary indexes of this `version`.
    #[inline]
    pub(crate) fn add_row(
        &mut self,
        table: &Arc<TableState>,
        version: u64,
        op: Op,
        entry: Entry<'_>,
    ) -> Result<()> {
        let listed = self.push(&table.rows, op, entry)?;
        match &mut listed.table {
            // Threads that share a transaction may arrive out of order, and the oldest must conflict.
            Some(write) if listed.list.len() > 1 => write.version = write.version.min(version),
            first => *first = Some(TableWrite { table: table.clone(), version }),
        }
        Ok(())
    }

    pub(crate) fn add_secondary(
        &mut self,
        index: &Arc<IndexState>,
        op: Op,
        key: &[u8],
    ) -> Result<()> {
        self.push(index, op, Entry::new(key, Tid(0))).map(drop)
    }

    #[inline(always)]
    fn push(&mut self, index: &Arc<IndexState>, op: Op, entry: Entry<'_>) -> Result<&mut Listed> {
        let bytes = self.bytes + ChangeList::bytes_for(entry);
        if bytes > self.limit_bytes || self.next_number == u32::MAX {
            return Err(Error::TransactionTooLarge { limit: self.limit_bytes });
        }
        let place = self.place_of(index).unwrap_or_else(|| self.add_list(index));
        self.lists[place].list.push(op, entry, self.next_number);
        (self.bytes, self.next_number) = (bytes, self.next_number + 1);
        Ok(&mut self.lists[place])
    }

    pub(crate) fn list_of(&mut self, index: &Arc<IndexState>) -> Option<&mut ChangeList> {
        self.place_of(index).map(|place| &mut self.lists[place].list)
    }

    /// The last change to this key of an index.
    #[inline]
    pub(crate) fn latest(
        &mut self,
        index: &Arc<IndexState>,
        key: &[u8],
    ) -> Option<(Op, Entry<'_>)> {
        self.list_of(index)?.latest(key)
    }

    /// The tables that it changes.
    pub(crate) fn tables(&self) -> impl Iterator<Item = &Arc<TableState>> {
        self.lists.iter().filter_map(|it| it.table.as_ref()).map(|it| &it.table)
    }

    pub(crate) fn len(&self) -> usize {
        self.lists.iter().map(|it| it.list.len()).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    pub(crate) fn next_number(&self) -> u32 {
        self.next_number
    }

    pub(crate) fn progress(&self, index: &Arc<IndexState>) -> Progress {
        let rollbacks = self.place_of(index).map_or(0, |place| self.lists[place].list.rollbacks());
        Progress { rollbacks, next_number: self.next_number }
    }

    /// The indexes that it changes.
    pub(crate) fn indexes(&self) -> impl Iterator<Item = &Arc<IndexState>> {
        let changed = self.lists.iter().filter(|it| it.list.len() > 0).map(|it| &it.index);
        changed.chain(self.tables().map(|table| &table.ledger))
    }

    /// The entries that the changes to an index insert, from this number on.
    pub(crate) fn inserted_from(
        &self,
        index: &Arc<IndexState>,
        from: u32,
    ) -> impl Iterator<Item = Entry<'_>> {
        let list = self.place_of(index).map(|place| &self.lists[place].list);
        list.into_iter().flat_map(move |list| list.inserted_from(from))
    }

    /// Forgets the changes from this number on.
    pub(crate) fn truncate(&mut self, number: u32) {
        self.lists.iter_mut().for_each(|it| it.list.truncate(number));
        self.bytes = self.lists.iter().map(|it| it.list.bytes()).sum();
    }

    /// The changes to one index, to be laid over its entries in this order.
    pub(crate) fn layers(&mut self, index: &Arc<IndexState>) -> impl Iterator<Item = Layer> {
        let kind = if index.is_hash { Kind::Sequence } else { Kind::Set };
        let runs = self.place_of(index).map(|place| self.lists[place].list.runs(kind));
        runs.into_iter().flatten().map(|run| Layer { run: run.clone(), done: 0 })
    }

    /// The changes to each index, sorted, in the order in which the indexes must be locked. A table's
    /// ledger follows its rows, and so far names only the key to lock.
    pub(super) fn into_parts(mut self) -> SmallVec<[Part; 2]> {
        self.lists.sort_unstable_by_key(|it| order(&it.index));
        let mut parts = SmallVec::new();
        for Listed { index, list, table } in self.lists.into_iter().filter(|it| it.list.len() > 0) {
            let ledger = table
                .as_ref()
                .map(|it| Part::new(it.table.ledger.clone(), rows::count_to_lock(), None));
            parts.push(Part::new(index, list, table));
            parts.extend(ledger);
        }
        parts
    }

    #[inline(always)]
    fn place_of(&self, index: &Arc<IndexState>) -> Option<usize> {
        match self.lists.len() {
            ..=WriteSet::FEW_INDEXES => {
                self.lists.iter().position(|it| Arc::ptr_eq(&it.index, index))
            }
            _ => self.places.get(&order(index)).copied(),
        }
    }

    fn add_list(&mut self, index: &Arc<IndexState>) -> usize {
        self.lists.push(Listed { index: index.clone(), list: ChangeList::default(), table: None });
        if self.lists.len() > WriteSet::FEW_INDEXES {
            let unlisted = self.lists.iter().enumerate().skip(self.places.len());
            self.places.extend(unlisted.map(|(place, it)| (order(&it.index), place)));
        }
        self.lists.len() - 1
    }
}

pub(crate) fn expect_unique(index: &IndexState) -> Result<()> {
    match index.uniqueness {
        Uniqueness::None => {
            Err(invalid(format_args!("`put` needs a unique index, and {:?} is not", index.name)))
        }
        _ => Ok(()),
    }
}
