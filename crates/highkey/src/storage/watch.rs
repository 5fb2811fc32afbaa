//! Keeps the list of recent writes from one moment on, for a transaction or a rebuild.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use highkey_conflict::{Keys, Mark, RecentWrites};
use highkey_core::FileId;

use super::journal::Journal;
use super::timeline::State;

pub(crate) struct Watch {
    journal: Arc<Journal>,
    /// `None` once it has ended.
    mark: Option<Mark>,
    is_of_rebuild: bool,
}

impl Watch {
    /// For a rebuild, which must learn of every key that is written.
    pub(crate) fn start(journal: &Arc<Journal>) -> Watch {
        let mut watch = journal.at_present(|_| Watch::under_append_lock(journal.clone()));
        journal.timeline.rebuilds.fetch_add(1, Relaxed);
        watch.is_of_rebuild = true;
        watch
    }

    pub(crate) fn under_append_lock(journal: Arc<Journal>) -> Watch {
        Watch { mark: Some(journal.timeline.watch()), journal, is_of_rebuild: false }
    }

    pub(crate) fn mark(&self) -> Mark {
        self.mark.expect("the watch has not ended")
    }

    /// Ends it, for a caller that holds the lock which dropping it would take.
    pub(crate) fn end_in(mut self, state: &mut State) {
        self.journal.timeline.unwatch(state, self.mark());
        self.mark = None;
    }

    /// Returns the writes to one file so far, unless some are forgotten, and watches on from now.
    pub(crate) fn take_writes(&mut self, file: FileId) -> Option<Vec<Keys>> {
        // First, so that no write falls between the two. A few may be returned twice.
        let new = Watch::start(&self.journal);
        let old = std::mem::replace(self, new);
        let is_complete = |recent: &RecentWrites<FileId>, from| {
            recent.is_complete(file, from).then_some(()).ok_or(())
        };
        let mut writes = Vec::new();
        let read = self.journal.timeline.read_recent(old.mark(), is_complete, |group| {
            writes.extend(group.iter().filter(|it| it.space == file).map(|it| it.keys.clone()));
            Ok(())
        });
        read.ok().map(|_| writes)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let timeline = &self.journal.timeline;
        if self.is_of_rebuild {
            timeline.rebuilds.fetch_sub(1, Relaxed);
        }
        self.mark.into_iter().for_each(|mark| timeline.unwatch(&mut timeline.lock(), mark));
    }
}
