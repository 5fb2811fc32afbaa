//! What a snapshot consists of, and what its scans share with it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use highkey_core::{AsOf, FileId, Lsn, Result};
use smallvec::SmallVec;

use crate::catalog::Catalog;
use crate::catalog::versions::Version;
use crate::changes::run::Layer;
use crate::storage::journal::Journal;
use crate::storage::timeline::OpenCommit;
use crate::storage::watch::Watch;

/// One moment of a database. The pages' history is kept for it until it is dropped.
pub(crate) struct Instant {
    journal: Arc<Journal>,
    pub(crate) position: Lsn,
    pub(crate) catalog: Arc<Version>,
    commits: SmallVec<[OpenCommit; 1]>,
    /// Whether history is kept of the trees of large values too. If not, it reads those as they are
    /// now: a value never changes, and a primary frees none that an open snapshot can see.
    pub(crate) reads_old_values: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Snapshot,
    /// The writes from exactly then on are listed too.
    Transaction,
    /// Every page must be as it was.
    Check,
}

impl Instant {
    /// The present.
    pub(crate) fn now(
        journal: &Arc<Journal>,
        catalog: &Catalog,
        purpose: Purpose,
    ) -> Result<(Instant, Option<Watch>)> {
        journal.check_open()?;
        let own = journal.clone();
        let watcher = (purpose == Purpose::Transaction).then(|| journal.clone());
        Ok(journal.at_present(|position| {
            journal.timeline.history.open(position);
            // Before the catalog is read, so that the watch is told if a file is replaced after it.
            let watch = watcher.map(Watch::under_append_lock);
            let commits = journal.timeline.lock().open_commits();
            let reads_old_values = purpose == Purpose::Check || journal.timeline.is_replaying();
            if reads_old_values {
                journal.timeline.readers_of_old_values.fetch_add(1, Relaxed);
            }
            let catalog = catalog.version();
            (Instant { journal: own, position, catalog, commits, reads_old_values }, watch)
        }))
    }

    /// Fails if the database is closed, or the history has been given up.
    #[inline(always)]
    pub(crate) fn pages(&self) -> Result<AsOf<'_>> {
        let history = &self.journal.timeline.history;
        self.journal.check_open()?;
        history.check(self.position)?;
        Ok(AsOf::new(self.position, history))
    }

    /// Whether everything that had been committed was on the pages.
    #[inline(always)]
    pub(crate) fn is_settled(&self) -> bool {
        self.commits.is_empty()
    }

    /// What the commits that were under way had still to do to a file.
    pub(crate) fn layers(&self, file: FileId) -> impl DoubleEndedIterator<Item = Layer> {
        self.commits.iter().filter_map(move |commit| commit.layer(file))
    }
}

impl Drop for Instant {
    fn drop(&mut self) {
        self.journal.timeline.history.close(self.position);
        if self.reads_old_values {
            self.journal.timeline.readers_of_old_values.fetch_sub(1, Relaxed);
        }
    }
}
