//! What snapshots and transactions must know of the log's recent past.
//!
//! Invariant: this changes under the log's append lock, together with the record that it reflects.
//! So whoever holds that lock sees it exactly as of the log's end, and the log's order is the serial
//! order. On a standby, the lock that replay holds around each record takes that lock's place.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use highkey_conflict::{Keys, Mark, RecentWrites, Write};
use highkey_core::{FileId, Lsn, Record};
use highkey_history::History;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::record::{BatchId, Note};
use crate::changes::run::{Layer, Run};

pub(crate) struct Timeline {
    pub(crate) history: History,
    /// Whether `state.recent` is watched, for writers to read without the lock.
    is_watched: AtomicBool,
    /// Whether `replayed` holds a position.
    is_replaying: AtomicBool,
    /// The watches of rebuilds. Each waits for the writers that may have missed it.
    pub(crate) rebuilds: AtomicUsize,
    /// The snapshots that need the history of the trees of large values.
    pub(crate) readers_of_old_values: AtomicUsize,
    /// Taken after the append lock, and held briefly.
    state: Padded<Mutex<State>>,
    /// How far the log has been replayed, until the database becomes a primary. Taken before any
    /// index's file lock.
    replayed: Padded<Mutex<Option<Lsn>>>,
}

/// Away from the flags that every writer reads.
#[repr(align(128))]
struct Padded<T>(T);

pub(crate) struct State {
    pub(crate) recent: RecentWrites<FileId>,
    /// In the order of their intents.
    commits: Vec<OpenCommit>,
}

/// A commit's steps: a run for each file, in the order of the files.
pub(crate) type Steps = Arc<[(FileId, Arc<Run>)]>;

/// A commit that has happened, and is not yet wholly on the pages.
#[derive(Clone)]
pub(crate) struct OpenCommit {
    batch: BatchId,
    steps: Steps,
    done: u32,
}

impl OpenCommit {
    /// What it has still to do to a file.
    pub(crate) fn layer(&self, file: FileId) -> Option<Layer> {
        let place = self.steps.binary_search_by_key(&file, |(file, _)| *file).ok()?;
        Some(Layer { run: self.steps[place].1.clone(), done: self.done })
    }
}

impl Timeline {
    pub(crate) fn new(history: History, recent_bytes: usize) -> Timeline {
        let state = State { recent: RecentWrites::new(recent_bytes), commits: Vec::new() };
        Timeline {
            history,
            is_watched: AtomicBool::new(false),
            is_replaying: AtomicBool::new(true),
            rebuilds: AtomicUsize::new(0),
            readers_of_old_values: AtomicUsize::new(0),
            state: Padded(Mutex::new(state)),
            replayed: Padded(Mutex::new(Some(Lsn(0)))),
        }
    }

    pub(crate) fn has_readers_of_old_values(&self) -> bool {
        self.readers_of_old_values.load(Relaxed) > 0
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.0.lock()
    }

    /// Takes note of a page record, under the append lock: a commit's step is done, and any other
    /// change to entries is a write that open transactions must be checked against.
    #[inline(always)]
    pub(crate) fn note_record(&self, record: &Record<'_>) {
        if !record.label().note.is_empty() || self.is_watched.load(Relaxed) {
            self.note_write(record);
        }
    }

    #[inline(never)]
    fn note_write(&self, record: &Record<'_>) {
        let label = record.label();
        match (Note::step_in(label.note), label.keys) {
            (Some((batch, step)), _) => self.lock().advance(batch, step),
            (None, Some(keys)) => {
                self.lock().recent.push(label.file, Keys::range(keys.first, keys.last));
            }
            (None, None) => {}
        }
    }

    /// Has writes listed from now on. The caller holds the append lock.
    pub(crate) fn watch(&self) -> Mark {
        let mut state = self.lock();
        self.set_watched(true);
        state.recent.watch()
    }

    /// Shows `read` the listed writes from `from` up to now, without holding the lock, and returns
    /// the place reached. `inspect` sees the list each time that some are copied from it.
    pub(crate) fn read_recent<E>(
        &self,
        mut from: Mark,
        inspect: impl Fn(&RecentWrites<FileId>, Mark) -> Result<(), E>,
        mut read: impl FnMut(&[Write<FileId>]) -> Result<(), E>,
    ) -> Result<Mark, E> {
        const GROUP: usize = 1024;
        let mut goal = None;
        while goal.is_none_or(|goal| from < goal) {
            let state = self.lock();
            inspect(&state.recent, from)?;
            let group: Vec<_> = state.recent.since(from).take(GROUP).cloned().collect();
            from = from.max(state.recent.start()).after(group.len());
            goal.get_or_insert(state.recent.end());
            drop(state);
            read(&group)?;
        }
        Ok(from)
    }

    pub(crate) fn unwatch(&self, state: &mut State, mark: Mark) {
        state.recent.unwatch(mark);
        self.set_watched(state.recent.is_watched());
    }

    /// A store that changes nothing would still take the line from the writers that read it.
    fn set_watched(&self, watched: bool) {
        if self.is_watched.load(Relaxed) != watched {
            self.is_watched.store(watched, Relaxed);
        }
    }

    /// Keeps snapshots from opening while a record is replayed. The holder moves the position.
    pub(crate) fn replayed(&self) -> MutexGuard<'_, Option<Lsn>> {
        self.replayed.0.lock()
    }

    #[inline(always)]
    pub(crate) fn is_replaying(&self) -> bool {
        self.is_replaying.load(Acquire)
    }

    /// From now on the present is the log's end.
    pub(crate) fn end_replay(&self) {
        *self.replayed() = None;
        self.is_replaying.store(false, Release);
    }
}

impl State {
    /// Makes a commit visible to the snapshots, and known to the transactions, that come after it.
    pub(crate) fn publish(&mut self, batch: BatchId, steps: Steps) {
        if self.recent.is_watched() {
            steps.iter().for_each(|(file, run)| self.recent.push(*file, Keys::sorted(run.clone())));
        }
        self.commits.push(OpenCommit { batch, steps, done: 0 });
    }

    /// Notes that a commit's steps up to this one are on the pages.
    pub(crate) fn advance(&mut self, batch: BatchId, step: usize) {
        if let Some(commit) = self.commits.iter_mut().find(|commit| commit.batch == batch) {
            commit.done = step as u32 + 1;
        }
    }

    /// Returns the commit, so that the caller can free it without the lock.
    pub(crate) fn finish(&mut self, batch: BatchId) -> Option<OpenCommit> {
        let place = self.commits.iter().position(|commit| commit.batch == batch)?;
        Some(self.commits.remove(place))
    }

    pub(crate) fn open_commits(&self) -> SmallVec<[OpenCommit; 1]> {
        self.commits.iter().cloned().collect()
    }
}
