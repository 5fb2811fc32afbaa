//! Keeps the list of recent writes from one moment on, for a transaction or a rebuild.

use std::sync::Arc;

use highkey_conflict::{Keys, Mark, RecentWrites};
use highkey_core::FileId;

use super::journal::Journal;
use super::timeline::State;

pub(crate) struct Watch {
    journal: Arc<Journal>,
    /// `None` once it has ended.
    mark: Option<Mark>,
}

impl Watch {
    pub(crate) fn start(journal: &Arc<Journal>) -> Watch {
        journal.at_present(|_| Watch::under_append_lock(journal.clone()))
    }

    pub(crate) fn under_append_lock(journal: Arc<Journal>) -> Watch {
        Watch { mark: Some(journal.timeline.watch()), journal }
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
        self.mark.into_iter().for_each(|mark| timeline.unwatch(&mut timeline.lock(), mark));
    }
}
