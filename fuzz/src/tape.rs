//! A log that keeps samples of the pages and patches that pass through it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use highkey_core::{CountingLog, Edit, Log, Lsn, Page, PageId, Record, RecordKind, Result};

/// A real page, and a patch that applies to it or is empty.
pub(crate) struct Sample {
    pub(crate) id: PageId,
    pub(crate) page: Page,
    pub(crate) patch: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Tape {
    log: CountingLog,
    counts: Mutex<BTreeMap<RecordKind, u32>>,
    samples: Mutex<Vec<Sample>>,
}

impl Tape {
    pub(crate) fn into_samples(self) -> Vec<Sample> {
        self.samples.into_inner().expect("no writer panicked")
    }
}

impl Log for Tape {
    /// Keeps ever fewer records of each kind, so that rare kinds and young pages are well covered.
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        let mut counts = self.counts.lock().expect("no writer panicked");
        let count = counts.entry(record.label().kind).or_default();
        *count += 1;
        if [1, 6, 40, 390, 2000].contains(count) {
            let samples = record.changes().iter().map(|change| match change.edit {
                Edit::Replace(page) => Sample { id: change.id, page: page.clone(), patch: vec![] },
                Edit::Patch(patch) => {
                    Sample { id: change.id, page: change.before.clone(), patch: patch.to_vec() }
                }
            });
            self.samples.lock().expect("no writer panicked").extend(samples);
        }
        self.log.append(record)
    }

    fn flush(&self, through: Lsn) -> Result<()> {
        self.log.flush(through)
    }
}
