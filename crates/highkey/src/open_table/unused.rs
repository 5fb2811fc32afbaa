//! The large values that no row has, and which of them can be freed.
//!
//! The ledger lists the same values on disk. This adds what need not survive a crash: who may still
//! store or read them. A value is kept only for the snapshots that can see it, so one old snapshot
//! does not keep all that comes and goes after it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use highkey_core::Lsn;
use highkey_history::History;
use parking_lot::Mutex;

use crate::table_format::{Reference, ValueId};

#[derive(Default)]
pub(crate) struct Unused {
    /// Held to choose an id and log its first record, which makes the next one higher.
    pub(crate) beginning: Mutex<()>,
    /// Whether `state.dead` has any, for writers to read without the lock.
    has_dead: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those that are being written, or wait for their commit.
    staged: BTreeSet<ValueId>,
    /// The others, under the position of a snapshot that was found to see them.
    dead: BTreeMap<Option<Lsn>, Vec<Dead>>,
}

/// A value, and the positions of the snapshots that can see it.
pub(crate) type Dead = (ValueId, Range<Lsn>);

impl Unused {
    pub(crate) fn stage(&self, id: ValueId) {
        self.state.lock().staged.insert(id);
    }

    /// Gives up a value, unless a commit has stored it.
    pub(crate) fn unstage(&self, value: Reference, now: Lsn) {
        if self.state.lock().staged.remove(&value.id) {
            self.add([(value.id, value.since..now)]);
        }
    }

    pub(crate) fn note_commit(&self, stored: &[ValueId], replaced: &[Reference], end: Lsn) {
        let mut state = self.state.lock();
        stored.iter().for_each(|id| _ = state.staged.remove(id));
        drop(state);
        self.add(replaced.iter().map(|value| (value.id, value.since..end)));
    }

    pub(crate) fn add(&self, values: impl IntoIterator<Item = Dead>) {
        let dead = &mut self.state.lock().dead;
        values.into_iter().for_each(|value| dead.entry(None).or_default().push(value));
        self.has_dead.store(!dead.is_empty(), Relaxed);
    }

    #[inline]
    pub(crate) fn has_dead(&self) -> bool {
        self.has_dead.load(Relaxed)
    }

    /// Takes those that no open snapshot can see. Later snapshots are past them all.
    pub(crate) fn take_unseen(&self, history: &History) -> Vec<Dead> {
        let (dead, mut unseen) = (&mut self.state.lock().dead, Vec::new());
        let is_open = |reader: Lsn| history.oldest_reader_in(reader..Lsn(reader.0 + 1)).is_some();
        let released = dead.extract_if(.., |reader, _| !reader.is_some_and(is_open));
        for value in released.flat_map(|(_, values)| values).collect::<Vec<_>>() {
            match history.oldest_reader_in(value.1.clone()) {
                None => unseen.push(value),
                reader => dead.entry(reader).or_default().push(value),
            }
        }
        self.has_dead.store(!dead.is_empty(), Relaxed);
        unseen
    }
}
