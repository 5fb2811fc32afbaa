//! Runs a transaction again until it commits.
//!
//! At first that is left to luck. Then each index on which it loses is reserved, so that it can lose
//! there only to writes that were already under way, or to its own thread's.

use std::sync::Arc;

use highkey_core::{Error, Result};

use crate::open_index::reservation::Reservation;
use crate::open_index::state::IndexState;
use crate::{Database, Transaction};

/// The conflicts after which indexes are reserved.
const FREE_TRIES: u32 = 3;
/// The conflicts that reserving cannot prevent, after which the last is returned.
const HOPELESS_TRIES: u32 = 16;

impl Database {
    /// Runs `work` in a transaction and commits it, as many times as it takes to avoid a conflict.
    /// If `work` fails, nothing is written and its error is returned.
    ///
    /// After three conflicts, other threads' writes to the indexes concerned wait until it is
    /// through, so it always finishes. `work` must therefore not wait for such a write, nor for a
    /// lock that such a writer holds, and should have no effects that cannot be repeated.
    ///
    /// The conflict is returned if `work` keeps causing it, by changing *outside* the transaction
    /// what it has read or by reading an index that it has just created. So it is if this call keeps
    /// losing within the `work` of another.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let db = highkey::Database::open(&folder)?;
    /// # let hits = db.create_index("hits", highkey::IndexOptions::new("page:text;count:int8").unique())?;
    /// db.transact(|tx| {
    ///     let count: i64 = tx.value(&hits, "home")?.unwrap_or(0);
    ///     tx.put(&hits, "home", 0, count + 1)
    /// })?;
    /// # Ok::<(), highkey::Error>(())
    /// ```
    pub fn transact<T>(&self, work: impl FnMut(&mut Transaction) -> Result<T>) -> Result<T> {
        self.try_transact(work)
    }

    /// As [`transact`](Self::transact), for work that fails with an error type of the caller's.
    pub fn try_transact<T, E: From<Error>>(
        &self,
        mut work: impl FnMut(&mut Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut retries = Retries::new(self);
        loop {
            let mut transaction = self.begin()?;
            let outcome = work(&mut transaction);
            retries.note_own_writes();
            if let Some(conflict) = transaction.missed_index() {
                retries.count_hopeless(conflict)?;
                continue;
            }
            let value = outcome?;
            if let Some(index) = retries.blocked_by(&transaction) {
                drop(transaction);
                retries.reserve(index);
                continue;
            }
            match transaction.apply() {
                Ok(unsynced) => {
                    // Others go on while this waits for the disk.
                    drop(retries);
                    self.make_durable(unsynced)?;
                    return Ok(value);
                }
                Err(error) => retries.prepare_after(error)?,
            }
        }
    }
}

struct Retries<'a> {
    db: &'a Database,
    /// By address, each with whether the last attempt has changed it outside its transaction.
    reserved: Vec<(Arc<IndexState>, bool)>,
    /// Within a call that has reserved some, waiting for more could deadlock.
    may_reserve: bool,
    conflicts: u32,
    hopeless: u32,
}

impl<'a> Retries<'a> {
    fn new(db: &'a Database) -> Retries<'a> {
        let may_reserve = !Reservation::is_any_held_here();
        Retries { db, reserved: Vec::new(), may_reserve, conflicts: 0, hopeless: 0 }
    }

    fn note_own_writes(&mut self) {
        for (index, has_own_writes) in &mut self.reserved {
            *has_own_writes = index.reservation.take_own_writes() > 0;
        }
    }

    /// An index that the transaction writes and another has reserved. A holder does not wait at its
    /// commit, so it must take its place in the queue for that index too.
    fn blocked_by(&self, transaction: &Transaction) -> Option<Arc<IndexState>> {
        let is_taken = |index: &IndexState| index.reservation.is_held_elsewhere();
        (!self.reserved.is_empty()).then(|| transaction.find_written(is_taken)).flatten()
    }

    /// Passes on any error but a conflict that is worth another try.
    fn prepare_after(&mut self, error: Error) -> Result<()> {
        let Error::Conflict { index: name, key } = &error else { return Err(error) };
        // The commit's own admission is no write outside it.
        self.reserved.iter().for_each(|(index, _)| _ = index.reservation.take_own_writes());
        self.conflicts += 1;
        if self.conflicts < FREE_TRIES {
            // The winner may still be applying its commit, and need this core.
            std::thread::yield_now();
            return Ok(());
        }
        let Ok(index) = self.db.engine().catalog.index(name) else {
            return self.count_hopeless(error);
        };
        match self.reserved.iter().find(|(known, _)| Arc::ptr_eq(known, &index)) {
            // Without a key it was no rival's write: the list of writes has overflowed, or an index changed.
            Some((_, false)) if key.is_some() => Ok(()),
            None if self.may_reserve => {
                self.reserve(index);
                Ok(())
            }
            _ => self.count_hopeless(error),
        }
    }

    fn count_hopeless(&mut self, conflict: Error) -> Result<()> {
        self.hopeless += 1;
        if self.hopeless < HOPELESS_TRIES { Ok(()) } else { Err(conflict) }
    }

    /// Gives up those that come after it, so that all are taken in order.
    fn reserve(&mut self, index: Arc<IndexState>) {
        let place =
            self.reserved.partition_point(|(known, _)| Arc::as_ptr(known) < Arc::as_ptr(&index));
        self.reserved[place..].iter().for_each(|(index, _)| index.reservation.release());
        self.reserved.insert(place, (index, false));
        self.reserved[place..].iter().for_each(|(index, _)| index.reservation.take());
    }
}

impl Drop for Retries<'_> {
    fn drop(&mut self) {
        for (index, _) in &self.reserved {
            index.reservation.take_own_writes();
            index.reservation.release();
        }
    }
}
