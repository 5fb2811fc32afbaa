//! Logs a commit's steps, and passes its commit point.
//!
//! Copying a large record under the append lock would stall every writer. So all but the last of the
//! steps go first, in records of their own, which mean nothing until the intent follows.

use highkey_core::{Result, inject};

use super::reads::Validator;
use crate::storage::journal::Journal;
use crate::storage::record::{self, BatchId, OwnRecord, Step};
use crate::storage::timeline::Steps;

/// About what a page record of a split takes, a few times over.
const CHUNK_BYTES: usize = 64 << 10;

/// After an error the commit has not happened.
pub(super) fn log(
    journal: &Journal,
    batch: BatchId,
    steps: &Steps,
    validator: Option<Validator<'_>>,
) -> Result<()> {
    let mut has_chunks = false;
    let outcome = log_all_but_last(journal, batch, steps, &mut has_chunks).and_then(|last| {
        inject!("db.commit.before-intent")?;
        let intent = OwnRecord::Intent(batch, record::Steps(&last));
        pass_commit_point(journal, &intent, batch, steps, validator)
    });
    if outcome.is_err() && has_chunks {
        // A standby would keep them, and join them to the next commit with this number. If they cannot
        // be voided now, no checkpoint may pass them, so that recovery finds them and does it.
        let _ = journal.stop_on_error(journal.append(&OwnRecord::Done(batch)));
    }
    outcome
}

/// Returns the last chunk.
fn log_all_but_last(
    journal: &Journal,
    batch: BatchId,
    steps: &Steps,
    has_chunks: &mut bool,
) -> Result<Vec<u8>> {
    let mut chunk = Vec::with_capacity(256);
    for (file, run) in steps.iter() {
        for change in run.changes() {
            if chunk.len() >= CHUNK_BYTES {
                inject!("db.commit.before-chunk")?;
                journal.append(&OwnRecord::Steps(batch, record::Steps(&chunk)))?;
                *has_chunks = true;
                chunk.clear();
            }
            Step { file: *file, change }.encode(&mut chunk);
        }
    }
    Ok(chunk)
}

/// The last check of the reads, the append and the publishing are one step under the append lock.
fn pass_commit_point(
    journal: &Journal,
    intent: &OwnRecord<'_>,
    batch: BatchId,
    steps: &Steps,
    mut validator: Option<Validator<'_>>,
) -> Result<()> {
    loop {
        let mut verdict = Ok(true);
        journal.append_if(intent, || {
            let mut state = journal.timeline.lock();
            if let Some(validator) = &mut validator {
                verdict = validator.finish(&mut state);
            }
            let passes = matches!(verdict, Ok(true));
            if passes {
                state.publish(batch, steps.clone());
            }
            passes
        })?;
        match (verdict?, &mut validator) {
            (false, Some(validator)) => validator.catch_up()?,
            _ => return Ok(()),
        }
    }
}
