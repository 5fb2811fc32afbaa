//! The commits that replay has met and that the log has not finished.
//!
//! A standby publishes them to its snapshots, as their writer did. Recovery and promotion carry out
//! the steps that the log lacks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use highkey_core::{FileId, Lsn, Result};
use highkey_nbtree::Change;
use highkey_page::Entry;

use super::steps;
use crate::catalog::Catalog;
use crate::changes::Op;
use crate::changes::list::ChangeList;
use crate::changes::run::Kind;
use crate::invalid;
use crate::storage::files::Files;
use crate::storage::record::{BatchId, Step, Steps};
use crate::storage::timeline::Timeline;

#[derive(Default)]
pub(crate) struct LoggedCommits {
    open: BTreeMap<BatchId, Logged>,
    /// Until recovery is over there are no snapshots.
    publishes: bool,
}

struct Logged {
    /// Where its first record starts.
    start: Lsn,
    steps: Vec<u8>,
    /// Whether its intent has come.
    is_committed: bool,
    done: usize,
}

impl LoggedCommits {
    pub(crate) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// The log must be kept from each of these.
    pub(crate) fn starts(&self) -> impl Iterator<Item = Lsn> {
        self.open.values().map(|commit| commit.start)
    }

    pub(crate) fn add(&mut self, batch: BatchId, start: Lsn, steps: Steps<'_>) {
        let new = || Logged { start, steps: Vec::new(), is_committed: false, done: 0 };
        self.open.entry(batch).or_insert_with(new).steps.extend_from_slice(steps.0);
    }

    pub(crate) fn commit(&mut self, timeline: &Timeline, batch: BatchId) {
        let commit = self.open.get_mut(&batch).expect("its steps were added");
        commit.is_committed = true;
        if self.publishes {
            commit.publish(timeline, batch);
        }
    }

    pub(crate) fn advance(&mut self, timeline: &Timeline, batch: BatchId, step: usize) {
        self.open.entry(batch).and_modify(|commit| commit.done = step + 1);
        if self.publishes {
            timeline.lock().advance(batch, step);
        }
    }

    pub(crate) fn remove(&mut self, timeline: &Timeline, batch: BatchId) {
        self.open.remove(&batch);
        if self.publishes {
            timeline.lock().finish(batch);
        }
    }

    pub(crate) fn publish_from_now(&mut self, timeline: &Timeline) {
        self.publishes = true;
        let committed = self.open.iter().filter(|(_, commit)| commit.is_committed);
        committed.for_each(|(&batch, commit)| commit.publish(timeline, batch));
    }

    /// Carries out what is left of each commit that has its intent. The others are logged as done
    /// too, or a standby would join their steps to those of the next commit with their number.
    pub(crate) fn finish(self, files: &Files, catalog: &Catalog) -> Result<()> {
        for (batch, commit) in self.open {
            if commit.is_committed {
                commit.carry_out(batch, files, catalog)?;
                files.counts().batches_finished.fetch_add(1, Relaxed);
            }
            steps::finish(files.journal(), batch)?;
        }
        Ok(())
    }
}

impl Logged {
    fn publish(&self, timeline: &Timeline, batch: BatchId) {
        let mut lists = BTreeMap::<FileId, ChangeList>::new();
        for (number, Step { file, change }) in (0..).zip(Steps(&self.steps)) {
            let (op, entry) = match change {
                Change::Insert(entry) => (Op::Insert, entry),
                Change::Delete(key, tid) => (Op::Delete, Entry::new(key, tid)),
            };
            lists.entry(file).or_default().push(op, entry, number);
        }
        let runs =
            lists.into_iter().map(|(file, list)| (file, Arc::new(list.into_run(Kind::Sequence))));
        let (runs, mut state) = (runs.collect(), timeline.lock());
        state.publish(batch, runs);
        self.done.checked_sub(1).inspect(|&step| state.advance(batch, step));
    }

    /// Applies the steps that are not yet done, a run for one file at a time.
    fn carry_out(&self, batch: BatchId, files: &Files, catalog: &Catalog) -> Result<()> {
        let (mut rest, mut first) = (Steps(&self.steps), self.done);
        rest.by_ref().take(self.done).for_each(drop);
        while let Some(Step { file, .. }) = rest.clone().next() {
            let of_file = rest.clone().take_while(move |step| step.file == file);
            // Only salvage drops an index under an open commit.
            if !catalog.lock().listings().is_gone(file) {
                let index = catalog.index_in(file)?.ok_or_else(|| {
                    let log = files.folder().log();
                    invalid(format_args!(
                        "{}: a batch names file {file}, which is no index",
                        log.display()
                    ))
                })?;
                steps::apply(
                    &*index.pin()?,
                    batch,
                    first,
                    of_file.clone().map(|step| step.change),
                )?;
            }
            let count = of_file.count();
            rest.nth(count - 1);
            first += count;
        }
        Ok(())
    }
}
