//! The one way in which entries change.
//!
//! | Stage | A commit: a transaction or a batch | A lone write, or a leaf of a sweep |
//! |---|---|---|
//! | **lock** | takes its indexes' file locks, shared, then locks its keys | the same, but the key only once the index has had a commit |
//! | **validate** | checks its reads against the recent writes, and its keys for uniqueness | under the leaf's latch |
//! | **log** | appends its steps as an *intent* | appends its one page record |
//! | **publish** | with that append, becomes visible to snapshots and known to transactions | likewise |
//! | **apply** | changes a leaf at a time, and logs that it is done | changes the leaf |
//!
//! Invariants:
//! 1. The append is the commit point, so the order of the log is the serial order.
//! 2. A step cannot be refused. So nothing is ever undone: recovery finishes what was logged.
//! 3. Key locks are held until the last step is applied, or writes are stopped. So no later write
//!    to one of those keys reaches a page first, and whoever holds a key's lock finds it up to date.
//!
//! Pages never hold an entry that is not committed. The price is that keys are logged twice; the
//! alternative, writing in place with undo records, would change every page format.
//! `docs/transactions.md` argues why this is serializable.

mod intent;
pub(crate) mod logged;
mod plan;
pub(crate) mod reads;
pub(crate) mod rows;
mod steps;
pub(crate) mod writes;

use std::sync::Arc;

use highkey_core::{FileId, Lsn, PageStore, Result, Tid};
use highkey_nbtree::Change;
use smallvec::SmallVec;

use self::reads::Validator;
use self::writes::WriteSet;
use crate::checkpoint::Checkpointer;
use crate::open_index::file::{IndexFile, with_tree};
use crate::open_index::state::IndexState;
use crate::storage::journal::Journal;
use crate::storage::record::{BatchId, Step};
use crate::storage::reserve::Demand;
use crate::storage::timeline::Steps;
use crate::table_format::Role;

/// Files do not shrink, so a large value that fills the disk must leave this much for later commits.
const PAGES_FOR_COMMITS: usize = 64;

pub(crate) struct Pipeline {
    journal: Arc<Journal>,
    checkpointer: Arc<Checkpointer>,
}

pub(crate) struct Committed {
    /// A position past all of its records.
    pub(crate) end: Lsn,
    /// To tables, less those removed.
    pub(crate) rows_added: i64,
}

impl Pipeline {
    pub(crate) fn new(journal: &Arc<Journal>, checkpointer: &Arc<Checkpointer>) -> Pipeline {
        let (journal, checkpointer) = (journal.clone(), checkpointer.clone());
        Pipeline { journal, checkpointer }
    }

    /// Runs `change`, which writes at most one record that alters entries, all with this key. It
    /// may insert one with the row id `added`.
    #[inline(always)]
    pub(crate) fn write<T>(
        &self,
        index: &IndexState,
        key: &[u8],
        added: Option<Tid>,
        change: impl FnOnce(&Arc<IndexFile>) -> Result<T>,
    ) -> Result<T> {
        self.admit(index)?;
        let shared = index.file_lock.read();
        let file = index.locked_file(&shared)?;
        if let Some(tid) = added.filter(|_| index.arrivals.is_watched()) {
            index.arrivals.note(&file.structure.fingerprint(key), tid);
        }
        let _key = index.has_commits().then(|| index.key_locks.lock(key));
        change(file)
    }

    /// As [`write`](Self::write), for keys that no transaction reads and no commit is writing: a
    /// large value's. It waits for no reservation and locks no key.
    pub(crate) fn write_unread<T>(
        &self,
        index: &IndexState,
        change: impl FnOnce(&IndexFile) -> Result<T>,
    ) -> Result<T> {
        self.checkpointer.admit_writer()?;
        index.journal.make_room_for_history();
        let shared = index.file_lock.read();
        let file = index.locked_file(&shared)?;
        match index.role == Some(Role::Values)
            && with_tree!(&file.structure, tree => tree.free_pages()?) == 0
        {
            true => self
                .checkpointer
                .keeping_back(Demand::new(0, PAGES_FOR_COMMITS, true), || change(file)),
            false => change(file),
        }
    }

    /// Runs `remove`, which takes out entries with these keys, or with any if there is no list.
    pub(crate) fn sweep<T>(
        &self,
        index: &IndexState,
        keys: Option<&[&[u8]]>,
        remove: impl FnOnce(&Arc<IndexFile>) -> Result<T>,
    ) -> Result<T> {
        self.admit(index)?;
        // The structure lets in one sweep at a time, and no key must be held while waiting for that.
        let _alone = index.sweeping.lock();
        let shared = index.file_lock.read();
        let file = index.locked_file(&shared)?;
        let _keys = index.has_commits().then(|| match keys {
            Some(keys) => index.key_locks.lock_each(keys.iter().copied()),
            None => index.key_locks.lock_all(),
        });
        remove(file)
    }

    /// Runs `work`, which may be long, and removes no entry but of a dead row. It locks no key:
    /// whether such an entry goes before or after a commit changes nothing.
    pub(crate) fn vacuum<T>(
        &self,
        index: &IndexState,
        work: impl FnOnce(&IndexFile) -> Result<T>,
    ) -> Result<T> {
        self.admit(index)?;
        let _alone = index.sweeping.lock();
        work(index.locked_file(&index.file_lock.read_for_long())?)
    }

    /// Makes all of `writes` or none. With a `validator`, none if a write since the transaction
    /// began has changed what it read.
    pub(crate) fn commit(
        &self,
        writes: WriteSet,
        mut validator: Option<Validator<'_>>,
    ) -> Result<Committed> {
        let mut parts = writes.into_parts();
        let indexes: SmallVec<[Arc<IndexState>; 2]> =
            parts.iter().map(|it| it.index.clone()).collect();
        self.checkpointer.admit_writer()?;
        for index in &indexes {
            self.admit(index)?;
            index.expect_commits();
        }

        // Lock.
        let file_locks: SmallVec<[_; 2]> =
            indexes.iter().map(|index| index.file_lock.read()).collect();
        let files = parts.iter().zip(&file_locks).map(|(part, shared)| part.locked_file(shared));
        let mut files: SmallVec<[&Arc<IndexFile>; 2]> = files.collect::<Result<_>>()?;
        let keys =
            indexes.iter().zip(&parts).map(|(index, part)| index.key_locks.lock_each(part.keys()));
        let _keys: SmallVec<[_; 2]> = keys.collect();

        // Validate. The reads come first: if a key was read as free and has been taken since, that
        // is a conflict to retry, and not a duplicate.
        validator.as_mut().map(Validator::catch_up).transpose()?;
        let tables = plan::tables(&mut parts, &files)?;
        let rows_added = tables.iter().map(|table| table.rows_added).sum();
        let steps = plan::steps(parts, &files)?;
        if steps.is_empty() {
            return Ok(Committed { end: self.journal.end(), rows_added });
        }

        // Log and publish, then apply.
        files.sort_unstable_by_key(|file| file.id());
        let batch = self.checkpointer.begin_batch(demand(&steps, &files))?;
        intent::log(&self.journal, batch.id, &steps, validator)?;
        let end = self.apply(batch.id, &steps, &files)?;
        tables.into_iter().for_each(|table| table.settle(end));
        Ok(Committed { end, rows_added })
    }

    /// After a failure the commit stays published, so that snapshots still see all of it.
    fn apply(&self, batch: BatchId, steps: &Steps, files: &[&Arc<IndexFile>]) -> Result<Lsn> {
        let unwinding = StopOnPanic(&self.journal);
        let mut first = 0;
        let applied = steps.iter().try_for_each(|(id, run)| {
            steps::apply(find(files, *id), batch, first, run.changes())?;
            first += run.len();
            Ok(())
        });
        std::mem::forget(unwinding);
        self.journal.stop_on_error(applied.and_then(|()| steps::finish(&self.journal, batch)))
    }

    /// Waits for an overdue checkpoint, and for a transaction that has reserved the index. Then does
    /// what is better done with no page held.
    #[inline(always)]
    fn admit(&self, index: &IndexState) -> Result<()> {
        let journal = &*index.journal;
        if !journal.is_writable() || journal.pacer.is_overdue() {
            self.checkpointer.admit_writer()?;
        }
        index.reservation.wait();
        journal.make_room_for_history();
        Ok(())
    }
}

/// `files` are in the order of their ids.
fn find<'a>(files: &[&'a Arc<IndexFile>], id: FileId) -> &'a IndexFile {
    let place = files.binary_search_by_key(&id, |file| file.id());
    files[place.expect("the steps were planned on these files")]
}

/// The disk space that must be set aside, since steps cannot be refused.
fn demand(steps: &Steps, files: &[&Arc<IndexFile>]) -> Demand {
    let (mut bytes, mut pages, mut adds_entries) = (0, 0, false);
    for (id, run) in steps.iter() {
        bytes += run.entry_bytes() + run.len() * Step::USUAL_FRAMING_BYTES;
        pages += run.len().min(find(files, *id).structure.store().page_count() as usize);
        // Removing a table's rows inserts its new count.
        adds_entries |= find(files, *id).role() != Some(Role::Ledger)
            && run.changes().any(|change| matches!(change, Change::Insert(_)));
    }
    Demand::new(bytes, pages, adds_entries)
}

/// Runs `change` if `file` is still its index's, for writes that nothing depends on: removing dead
/// entries, and handing in a count. Without `wait`, it is also skipped if that would mean waiting.
pub(crate) fn tidy<T>(
    file: &IndexFile,
    wait: bool,
    change: impl FnOnce() -> Result<T>,
) -> Result<Option<T>> {
    let (journal, index) = (file.journal(), file.index.upgrade());
    let shared = index.as_ref().and_then(|index| match wait {
        true => Some(index.file_lock.read()),
        false if index.reservation.is_held() || index.role.is_some() => None,
        false => index
            .file_lock
            .try_read()
            .filter(|_| journal.is_writable() && journal.check_running().is_ok()),
    });
    if wait {
        journal.check_open()?;
    }
    let is_current =
        |shared: &Option<Arc<_>>| shared.as_deref().is_some_and(|it| std::ptr::eq(it, file));
    shared.as_deref().is_some_and(is_current).then(change).transpose()
}

/// The caller's `Visibility` runs within a step, and may panic. Forgotten once the steps have run,
/// since `thread::panicking` would also be true for a sound commit in a destructor.
struct StopOnPanic<'a>(&'a Journal);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        self.0.stop(&"a thread panicked within a batch");
    }
}
