//! Changes a table's rows as bytes, and its secondary indexes with them.
//!
//! Every change is part of a commit. A lone one that needs to read nothing is a commit of its own, and
//! any other runs in a transaction.

use std::sync::Arc;

use arc_swap::Guard;
use highkey_core::{Error, Result, inject};
use highkey_nbtree::{Direction, KeyRange};
use highkey_page::Entry;
use parking_lot::Mutex;

use super::entries::follow_row;
use super::large::{self, Staged};
use super::scope::Access;
use super::values::Values;
use super::work::Popping;
use crate::View;
use crate::changes::Op;
use crate::commit::writes::WriteSet;
use crate::lookup::with_spare;
use crate::open_table::Indexes;
use crate::table_format::{LARGE, MAX_KEY_BYTES, MAX_ROW_BYTES, MAX_VALUE_BYTES, SMALL};

/// Takes back a call's writes if it fails, or if a function of the caller's panics within it.
struct Undo<'a> {
    writes: &'a Mutex<WriteSet>,
    from: u32,
}

impl Drop for Undo<'_> {
    fn drop(&mut self) {
        self.writes.lock().truncate(self.from);
    }
}

impl<'a> Access<'a> {
    /// Runs `work` so that all of its writes happen or none: in a transaction of its own, again and
    /// again if need be, or in the scope's, which is then as it was after an error.
    #[inline]
    pub(super) fn atomically<T>(self, mut work: impl FnMut(&View) -> Result<T>) -> Result<T> {
        self.indexes_to_keep()?;
        let Some(view) = self.view else {
            let outcome = self.table.rows.db.transact(|tx| {
                tx.set_durable(false);
                work(tx)
            });
            large::reclaim(self.engine(), self.state());
            return outcome;
        };
        let (pending, _one_call) = (view.pending(), view.pending().tables.lock());
        let undo = Undo { writes: &pending.writes, from: pending.writes.lock().next_number() };
        work(view).inspect(|_| std::mem::forget(undo))
    }

    /// Refuses a write that cannot succeed, before any of its value is written.
    pub(super) fn admit_row(self, key: &[u8]) -> Result<()> {
        if key.len() > MAX_KEY_BYTES {
            return Err(Error::KeyTooLarge { size: key.len(), limit: MAX_KEY_BYTES });
        }
        self.indexes_to_keep().map(drop)
    }

    #[inline]
    fn indexes_to_keep(self) -> Result<Guard<Arc<Indexes>>> {
        self.view.iter().try_for_each(|view| self.table.rows.expect_of(view.database()))?;
        let indexes = self.state().indexes();
        match indexes.unattached.as_ref().is_some_and(Vec::is_empty) {
            true => Ok(indexes),
            false => {
                self.engine().prepare_for_writes(self.state()).map(|()| self.state().indexes())
            }
        }
    }

    #[inline]
    pub(super) fn put(self, key: &[u8], value: &[u8]) -> Result<()> {
        if key.len() <= MAX_KEY_BYTES && key.len() + value.len() <= MAX_ROW_BYTES {
            return self.put_row(Entry { key, tid: SMALL, included: value }, Some(value));
        }
        self.put_large(key, value)
    }

    fn put_large(self, key: &[u8], value: &[u8]) -> Result<()> {
        self.admit_row(key)?;
        if value.len() as u64 > MAX_VALUE_BYTES {
            return Err(Error::ValueTooLarge { limit: MAX_VALUE_BYTES });
        }
        let mut staged = self.begin_large()?;
        staged.append(self.engine(), value)?;
        self.put_staged(key, Arc::new(staged), Some(value))
    }

    pub(super) fn begin_large(self) -> Result<Staged> {
        Staged::begin(self.engine(), self.state(), self.view.map(View::position))
    }

    /// `value` spares reading the staged one back, if a secondary index needs it.
    pub(super) fn put_staged(
        self,
        key: &[u8],
        staged: Arc<Staged>,
        value: Option<&[u8]>,
    ) -> Result<()> {
        if let Some(view) = self.view {
            view.pending().tables.lock().borrow_mut().staged.push(staged.clone());
        }
        self.put_row(Entry { key, tid: LARGE, included: &staged.reference.encode() }, value)
    }

    #[inline]
    fn put_row(self, row: Entry<'_>, value: Option<&[u8]>) -> Result<()> {
        let indexes = self.indexes_to_keep()?;
        match self.view {
            Some(view) if indexes.attached.is_empty() => {
                let _one_call = view.pending().tables.lock();
                view.pending().writes.lock().add_row(self.state(), indexes.version, Op::Put, row)
            }
            None if self.commit_blindly(&indexes, Op::Put, row)?.is_some() => Ok(()),
            _ => self.put_and_index(row, value),
        }
    }

    #[inline(never)]
    fn put_and_index(self, row: Entry<'_>, value: Option<&[u8]>) -> Result<()> {
        self.atomically(|view| {
            with_spare(|old| {
                view.find_row(&self.table.rows, row.key, old)?;
                self.change(view, old.get(0), Some((row, value)))
            })
        })
    }

    /// The scope's transaction and the version of the table's secondary indexes, if there are none. A
    /// removal is then one write, so it needs neither the old value nor a way to take part of it back.
    #[inline]
    fn unindexed_transaction(self) -> Result<Option<(&'a View, u64)>> {
        let Some(view) = self.view else { return Ok(None) };
        let indexes = self.indexes_to_keep()?;
        inject!("db.table.read-indexes")?;
        Ok(indexes.attached.is_empty().then_some((view, indexes.version)))
    }

    #[inline]
    fn delete_row(self, view: &View, version: u64, row: Entry<'_>) -> Result<()> {
        let row = Entry::new(row.key, row.tid);
        view.pending().writes.lock().add_row(self.state(), version, Op::Delete, row)
    }

    pub(super) fn remove(self, key: &[u8]) -> Result<bool> {
        if let Some((view, version)) = self.unindexed_transaction()? {
            let _one_call = view.pending().tables.lock();
            let Some(tid) = view.row_id(&self.table.rows, key)? else { return Ok(false) };
            return self.delete_row(view, version, Entry::new(key, tid)).map(|()| true);
        }
        if self.view.is_none()
            && let Some(added) =
                self.commit_blindly(&*self.indexes_to_keep()?, Op::Delete, Entry::new(key, SMALL))?
        {
            return Ok(added < 0);
        }
        self.atomically(|view| {
            with_spare(|old| {
                view.find_row(&self.table.rows, key, old)?;
                old.get(0)
                    .map_or(Ok(false), |old| self.change(view, Some(old), None).map(|()| true))
            })
        })
    }

    /// Commits one change without reading, and returns how many rows it added. It does nothing, and
    /// returns `None`, if the table has a secondary index by then.
    fn commit_blindly(self, indexes: &Indexes, op: Op, row: Entry<'_>) -> Result<Option<i64>> {
        if !indexes.attached.is_empty() {
            return Ok(None);
        }
        let mut writes = WriteSet::new(usize::MAX);
        writes.add_row(self.state(), indexes.version, op, row)?;
        match self.engine().pipeline.commit(writes, None) {
            Err(Error::Conflict { .. }) => Ok(None),
            outcome => {
                let added = outcome?.rows_added;
                large::reclaim(self.engine(), self.state());
                Ok(Some(added))
            }
        }
    }

    /// Within [`atomically`](Self::atomically): replaces the row that `view` has read, if there was
    /// one, with a new one or none.
    fn change(
        self,
        view: &View,
        old: Option<Entry<'_>>,
        new: Option<(Entry<'_>, Option<&[u8]>)>,
    ) -> Result<()> {
        let indexes = self.indexes_to_keep()?;
        let (op, row) = match (new, old) {
            (Some((new, _)), _) => (Op::Put, new),
            (None, Some(old)) => (Op::Delete, Entry::new(old.key, old.tid)),
            (None, None) => return Ok(()),
        };
        if !indexes.attached.is_empty() {
            let values = self.values(view);
            let old = old.map(|old| values.load(old)).transpose()?;
            let new =
                new.map(|(new, value)| value.map_or_else(|| values.load(new), |it| Ok(it.into())));
            let (old, new) = (old.as_deref(), new.transpose()?);
            follow_row(view, self.state(), &indexes, row.key, [old, new.as_deref()])?;
        }
        view.pending().writes.lock().add_row(self.state(), indexes.version, op, row)
    }

    /// Removes the rows in a range that `doomed` picks, and returns their number.
    pub(super) fn remove_where(
        self,
        range: &KeyRange,
        mut doomed: impl FnMut(&Values, Entry<'_>) -> Result<bool>,
    ) -> Result<u64> {
        self.atomically(|view| {
            let (mut scan, values, mut count) =
                (self.scan_in(view, range.clone())?, self.values(view), 0);
            let mark = || self.mark(&mut view.pending().writes.lock());
            let mut untouched = Some(mark());
            while let Some(row) = scan.next_entry(Direction::Forwards)? {
                if !doomed(&values, row)? {
                    continue;
                }
                // If `doomed` has written to the table, the row may no longer be what the scan shows.
                untouched = untouched.filter(|expected| *expected == mark());
                match &mut untouched {
                    Some(expected) => {
                        self.change(view, Some(row), None)?;
                        (expected.changes, count) = (expected.changes + 1, count + 1);
                    }
                    None => count += u64::from(self.within(view).remove(row.key)?),
                }
            }
            Ok(count)
        })
    }

    /// Removes the row at one end, and returns what `read` makes of it.
    pub(super) fn pop<T>(
        self,
        direction: Direction,
        read: impl Fn(&Values, Entry<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        if let Some((view, version)) = self.unindexed_transaction()? {
            return self.pop_in(view, direction, &read, |row| self.delete_row(view, version, row));
        }
        self.atomically(|view| {
            self.pop_in(view, direction, &read, |row| self.change(view, Some(row), None))
        })
    }

    /// Removes the row at one end. The scan is kept for the next pop, which uses it unless the
    /// transaction has changed the table in another way since.
    #[inline]
    fn pop_in<T>(
        self,
        view: &View,
        direction: Direction,
        read: &impl Fn(&Values, Entry<'_>) -> Result<T>,
        remove: impl FnOnce(Entry<'_>) -> Result<()>,
    ) -> Result<Option<T>> {
        let (pending, work) = (view.pending(), view.pending().tables.lock());
        let mark = self.mark(&mut pending.writes.lock());
        let kept = work.borrow_mut().popping.take();
        let mut popping = match kept.filter(|it| (it.mark, it.direction) == (mark, direction)) {
            Some(popping) => popping,
            None => {
                let (scan, values) = (self.scan_in(view, KeyRange::all())?, self.values(view));
                Box::new(Popping { mark, direction, scan, values })
            }
        };
        let Some(row) = popping.scan.next_entry(direction)? else { return Ok(None) };
        let popped = read(&popping.values, row)?;
        remove(row)?;
        popping.mark.changes += 1;
        work.borrow_mut().popping = Some(popping);
        Ok(Some(popped))
    }
}
