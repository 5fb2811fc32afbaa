//! Atomic batches, with no undo.
//!
//! A batch locks its keys, turns its changes into steps that cannot be refused, and logs them as one
//! intent record: its commit point. Each step's page record names it, so recovery carries out only
//! the rest.
//!
//! Invariant: the locks are held until the batch is logged as done, or writes are stopped.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use highkey_core::{Error, FileId, PageStore, Result, Tid, inject, wait_out_shortage};
use highkey_key::{KeyBuf, ToValues};
use highkey_nbtree::{Cursor, KeyRange, Uniqueness};
use highkey_page::Entry;

use crate::engine::Engine;
use crate::index::file::IndexFile;
use crate::index::state::IndexState;
use crate::storage::journal::Journal;
use crate::storage::record::{Action, BatchId, Note, OwnRecord, Step, Steps};
use crate::storage::reserve::Demand;
use crate::{Database, Index, invalid};

/// Changes to any of a database's indexes that happen entirely or not at all, across errors and
/// crashes. They take effect as if made in the order given. Dropping the batch forgets them.
///
/// A batch is atomic but not isolated: while it is being applied, readers may see part of it.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let db = highkey::Database::open(&folder)?;
/// let by_email = db.create_index("by_email", highkey::IndexOptions::new("email:text").unique())?;
/// let by_age = db.create_index("by_age", "age:int2")?;
/// by_email.insert("a@example.com", 1)?;
///
/// let mut batch = db.batch();
/// batch.insert(&by_age, 36, 2)?.insert(&by_email, "a@example.com", 2)?;
/// assert!(matches!(batch.commit(), Err(highkey::Error::DuplicateKey { .. })));
/// assert_eq!(by_age.get(36)?, None);
/// # Ok::<(), highkey::Error>(())
/// ```
#[must_use = "a batch does nothing until it is applied or committed"]
pub struct Batch<'a> {
    db: &'a Database,
    indexes: Vec<Arc<IndexState>>,
    changes: Vec<Change>,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Request {
    Insert,
    Delete,
    Put,
}

struct Change {
    request: Request,
    /// A place in the batch's `indexes`.
    index: usize,
    tid: Tid,
    key: Range<usize>,
    included: Range<usize>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(db: &'a Database) -> Batch<'a> {
        Batch { db, indexes: Vec::new(), changes: Vec::new(), bytes: Vec::new() }
    }

    /// Adds an [`Index::insert`]. An error here leaves the batch as it was.
    pub fn insert(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
    ) -> Result<&mut Self> {
        self.insert_with(index, key, row, ())
    }

    /// Adds an [`Index::insert_with`].
    pub fn insert_with(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
        included: impl ToValues,
    ) -> Result<&mut Self> {
        index.with_entry(key, row.into(), included, |entry| self.add(Request::Insert, index, entry))
    }

    /// Adds an [`Index::put`].
    pub fn put(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
        included: impl ToValues,
    ) -> Result<&mut Self> {
        if index.state.uniqueness == Uniqueness::None {
            let name = index.name();
            return Err(invalid(format_args!("`put` needs a unique index, and {name:?} is not")));
        }
        index.with_entry(key, row.into(), included, |entry| self.add(Request::Put, index, entry))
    }

    /// Adds an [`Index::delete`].
    pub fn delete(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
    ) -> Result<&mut Self> {
        let mut encoded = KeyBuf::new();
        index.schema().encode_key(key, &mut encoded).map_err(invalid)?;
        self.delete_encoded(index, &encoded, row.into())
    }

    /// Adds an [`Index::insert_encoded`].
    pub fn insert_encoded(&mut self, index: &Index, entry: Entry<'_>) -> Result<&mut Self> {
        self.add(Request::Insert, index, entry)
    }

    /// Adds an [`Index::delete_encoded`].
    pub fn delete_encoded(&mut self, index: &Index, key: &[u8], row: Tid) -> Result<&mut Self> {
        self.add(Request::Delete, index, Entry::new(key, row))
    }

    /// The number of changes so far.
    pub fn len(&self) -> usize {
        self.changes.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Makes the changes. Like any others, they are durable after the next [`Database::commit`].
    ///
    /// If an entry is refused, nothing has changed. If the disk fails midway, writes stop; once the
    /// database is reopened it holds all of the batch or none.
    pub fn apply(mut self) -> Result<()> {
        let engine = self.db.engine();
        engine.checkpointer.admit_writer()?;
        self.indexes.iter().for_each(|index| index.make_writers_lock_keys());
        let (indexes, bytes) = (&self.indexes, &self.bytes);
        // Stable, so the changes to one key keep their order. Those to different keys commute.
        self.changes.sort_by_key(|change| (change.index, &bytes[change.key.clone()]));

        let mut order: Vec<usize> = (0..indexes.len()).collect();
        order.sort_by_key(|&index| (&indexes[index].name, Arc::as_ptr(&indexes[index])));
        let gates: BTreeMap<_, _> = order.iter().map(|&n| (n, indexes[n].gate.enter())).collect();
        let files = gates.iter().map(|(&n, inside)| Ok(&**indexes[n].file_behind(inside)?));
        let files = files.collect::<Result<Vec<&IndexFile>>>()?;
        let lock = |change: &Change| indexes[change.index].key_lock(self.entry(change).key);
        let _keys = engine.key_locks.lock_all(self.changes.iter().map(lock).collect());

        let mut steps = Vec::new();
        let same_key =
            |a: &Change, b: &Change| a.index == b.index && self.entry(a).key == self.entry(b).key;
        for changes in self.changes.chunk_by(same_key) {
            self.plan(files[changes[0].index], changes, &mut steps)?;
        }
        if steps.is_empty() { Ok(()) } else { run(engine, Steps(&steps), &files) }
    }

    /// [`apply`](Self::apply), then [`Database::commit`].
    pub fn commit(self) -> Result<()> {
        let db = self.db;
        self.apply().and_then(|()| db.commit())
    }

    fn add(&mut self, request: Request, index: &Index, entry: Entry<'_>) -> Result<&mut Self> {
        if !std::ptr::eq(index.db.engine(), self.db.engine()) {
            return Err(invalid(format_args!("index {:?} is of another database", index.name())));
        }
        let known = self.indexes.iter().position(|known| Arc::ptr_eq(known, &index.state));
        let index = known.unwrap_or_else(|| {
            self.indexes.push(index.state.clone());
            self.indexes.len() - 1
        });
        let [key, included] = [entry.key, entry.included].map(|part| {
            self.bytes.extend_from_slice(part);
            self.bytes.len() - part.len()..self.bytes.len()
        });
        self.changes.push(Change { request, index, tid: entry.tid, key, included });
        Ok(self)
    }

    fn entry(&self, change: &Change) -> Entry<'_> {
        let (key, included) =
            (&self.bytes[change.key.clone()], &self.bytes[change.included.clone()]);
        Entry { key, tid: change.tid, included }
    }

    /// Validates the changes to one key, and appends their steps.
    ///
    /// Dead rows that hold a unique key get steps of their own, since whoever recovers the batch
    /// may not know that they are dead.
    fn plan(&self, file: &IndexFile, changes: &[Change], steps: &mut Vec<u8>) -> Result<()> {
        let (index, key) = (&self.indexes[changes[0].index], self.entry(&changes[0]).key);
        let mut step = |action, entry| Step { action, file: file.id(), entry }.encode(steps);
        let unique = file.structure.must_be_unique(key);
        let replaces = changes.iter().any(|change| change.request == Request::Put);
        let mut holders = if unique || replaces { holders_of(file, key)? } else { Vec::new() };
        for change in changes {
            let entry = self.entry(change);
            if change.request == Request::Delete {
                file.structure.accept_key(entry)?;
                holders.retain(|&holder| holder != entry.tid);
                step(Action::Delete, entry);
                continue;
            }
            file.structure.accept(entry)?;
            if change.request == Request::Insert && unique {
                if holders.contains(&entry.tid) {
                    continue;
                }
                if let Some(&holder) = holders.iter().find(|&&holder| !index.is_dead(holder)) {
                    let key = index.schema.display_key(key).to_string();
                    return Err(Error::DuplicateKey { key, holder });
                }
            }
            if unique || change.request == Request::Put {
                holders.drain(..).for_each(|holder| step(Action::Delete, Entry::new(key, holder)));
            }
            if unique || replaces {
                holders.push(entry.tid);
            }
            step(Action::Insert, entry);
        }
        Ok(())
    }
}

fn holders_of(file: &IndexFile, key: &[u8]) -> Result<Vec<Tid>> {
    let (mut cursor, mut holders) = (Cursor::new(file, KeyRange::prefix(key)), Vec::new());
    while let Some(entry) = cursor.next()? {
        holders.push(entry.tid);
    }
    Ok(holders)
}

fn run(engine: &Engine, steps: Steps<'_>, files: &[&IndexFile]) -> Result<()> {
    let journal = &**engine.files.journal();
    let pages = files.iter().map(|file| file.structure.store().page_count() as usize).sum();
    let adds_entries = steps.clone().any(|step| step.action == Action::Insert);
    let demand = Demand::new(steps.0.len(), steps.clone().count().min(pages), adds_entries);
    let id = engine.checkpointer.begin_batch(demand)?;
    let outcome = journal.append(&OwnRecord::Intent(id, steps.clone())).and_then(|_| {
        let unwinding = StopOnPanic(journal);
        let find = |id| *files.iter().find(|file| file.id() == id).expect("planned on this file");
        let outcome = carry_out(journal, id, steps.enumerate(), find);
        std::mem::forget(unwinding);
        journal.stop_on_error(outcome)
    });
    engine.checkpointer.end_batch(id);
    outcome
}

/// Runs what is left of a logged batch's steps, each with its number, and logs that it is done.
pub(crate) fn carry_out<'s, 'f>(
    journal: &Journal,
    batch: BatchId,
    steps: impl Iterator<Item = (usize, Step<'s>)>,
    find: impl Fn(FileId) -> &'f IndexFile,
) -> Result<()> {
    for (number, Step { action, file, entry }) in steps {
        inject!("db.batch.before-step")?;
        let (structure, note) = (&find(file).structure, Note::of_step(batch, number));
        // A step that fails has not happened.
        wait_out_shortage(|| match action {
            Action::Insert => structure.insert(entry, &note),
            Action::Delete => structure.delete(entry.key, entry.tid, &note),
        })?;
    }
    journal.append(&OwnRecord::Done(batch)).map(drop)
}

/// The caller's `Visibility` runs within a step, and may panic. Forgotten once the steps have run,
/// since `thread::panicking` would also be true for a sound batch in a destructor.
struct StopOnPanic<'a>(&'a Journal);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        self.0.stop(&"a thread panicked within a batch");
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.len()).finish_non_exhaustive()
    }
}
