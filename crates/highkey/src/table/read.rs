//! Reads a table's rows as bytes.

use std::borrow::Cow;
use std::sync::Arc;

use highkey_core::Result;
use highkey_key::Key;
use highkey_nbtree::KeyRange;
use highkey_page::{Entries, Entry};

use super::scope::Access;
use super::values::{ValueReader, Values};
use super::work::Mark;
use crate::changes::Op;
use crate::commit::writes::WriteSet;
use crate::lookup::with_spare;
use crate::table_format::{self, LARGE};
use crate::{Index, Scan, View};

/// The rows that a scan copies first. They are much wider than an index's entries.
const FIRST_ROWS: usize = 12;

impl Access<'_> {
    /// Runs `read` in the scope's view, or else in a snapshot of its own.
    #[inline]
    pub(super) fn in_view<T>(self, read: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        let own;
        read(match self.view {
            Some(view) => view,
            None => {
                own = self.table.rows.db.snapshot()?;
                &own
            }
        })
    }

    #[inline]
    pub(super) fn values(self, view: &View) -> Values {
        Values { table: self.state().clone(), instant: view.instant.clone() }
    }

    #[inline]
    fn find(self, key: &[u8], found: &mut Entries) -> Result<()> {
        match self.view {
            Some(view) => view.find_row(&self.table.rows, key, found),
            None => self.state().rows.pin()?.structure.first_entry(key, found).map(drop),
        }
    }

    pub(super) fn contains(self, key: &[u8]) -> Result<bool> {
        match self.view {
            Some(view) => Ok(view.row_id(&self.table.rows, key)?.is_some()),
            None => Ok(self.state().rows.pin()?.structure.first(key)?.is_some()),
        }
    }

    /// Lends `read` a copy of the value, so that no page is held while it runs.
    #[inline]
    pub(super) fn with_value<T>(
        self,
        key: &[u8],
        read: impl FnOnce(Cow<'_, [u8]>) -> Result<T>,
    ) -> Result<Option<T>> {
        with_spare(|found| {
            self.find(key, found)?;
            let value = match found.get(0) {
                Some(row) if row.tid == LARGE => self.load_large(row)?.map(Cow::Owned),
                row => row.map(|row| Cow::Borrowed(row.included)),
            };
            value.map(read).transpose()
        })
    }

    /// Outside a view, the value that `row` names may be gone by now, so the row is read again.
    #[inline(never)]
    fn load_large(self, row: Entry<'_>) -> Result<Option<Vec<u8>>> {
        match self.view {
            Some(view) => self.values(view).load(row).map(|bytes| Some(bytes.into_owned())),
            None => self.with_row(row.key, |values, row| values.load(row).map(Cow::into_owned)),
        }
    }

    pub(super) fn reader(self, key: &[u8]) -> Result<Option<ValueReader>> {
        self.with_row(key, |values, row| values.into_reader(row))
    }

    fn with_row<T>(
        self,
        key: &[u8],
        read: impl FnOnce(Values, Entry<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.in_view(|view| {
            with_spare(|found| {
                view.find_row(&self.table.rows, key, found)?;
                found.get(0).map(|row| read(self.values(view), row)).transpose()
            })
        })
    }

    #[inline]
    pub(super) fn scan_in(self, view: &View, range: KeyRange) -> Result<Scan> {
        let mut scan = view.scan_encoded(&self.table.rows, range)?;
        scan.suggest_first_chunk(FIRST_ROWS);
        Ok(scan)
    }

    /// Sums the ledger's counts. A transaction has thereby read them, and conflicts if they change.
    pub(super) fn len(self) -> Result<u64> {
        self.in_view(|view| {
            let (state, mut total) = (self.state(), self.added_by(view)?);
            let ledger = Index::new(&self.table.rows.db, state.ledger.clone());
            // A table's ledger is made before its rows, and so says nothing of when the table began.
            view.file_of(&self.table.rows)?;
            let mut counts =
                view.scan_encoded(&ledger, KeyRange::prefix(&table_format::counts()))?;
            while let Some(count) = counts.next_row()? {
                let count = i64::decode_key(&mut count.encoded().included);
                total = total.wrapping_add(count.ok_or_else(|| state.bad_ledger())?);
            }
            total.try_into().map_err(|_| state.bad_ledger())
        })
    }

    /// How many rows a transaction's writes add. Each write is looked at once, unless it rolls back.
    fn added_by(self, view: &View) -> Result<i64> {
        let Some(pending) = view.pending_if_any() else { return Ok(0) };
        let (work, rows) = (pending.tables.lock(), &self.table.rows);
        let now = self.mark(&mut pending.writes.lock());
        let known = work.borrow().counted.get(&now.table).copied();
        let known = known.filter(|(then, _)| then.rollbacks == now.rollbacks);
        let (first, mut added) = known.map_or((0, 0), |(then, added)| (then.changes, added));
        for place in first..now.changes {
            let mut writes = pending.writes.lock();
            let list = writes.list_of(&rows.state).expect("it has changes");
            let (op, key, previous) = list.with_previous(place);
            let was_there = match previous {
                Some(previous) => previous != Op::Delete,
                None => view.committed_row_id(rows, key)?.is_some(),
            };
            added += i64::from(op != Op::Delete) - i64::from(was_there);
        }
        work.borrow_mut().counted.insert(now.table, (now, added));
        Ok(added)
    }

    pub(super) fn mark(self, writes: &mut WriteSet) -> Mark {
        let list = writes.list_of(&self.state().rows);
        let (rollbacks, changes) = list.map_or((0, 0), |list| (list.rollbacks(), list.len()));
        Mark { table: Arc::as_ptr(self.state()).addr(), rollbacks, changes }
    }
}
