//! Where a transaction's scans can start, past the entries that it has deleted.
//!
//! Draining a queue scans one range again and again, and each scan would pass over all the deletes so
//! far. So a scan that has had far to go notes the first entry that it found. An insert before
//! that entry moves the note back to it, and a rollback ends it. What is skipped has been read already.

use std::cmp::Ordering::{Greater, Less};

use highkey_core::{FileId, Tid};
use highkey_nbtree::{Direction, KeyRange};
use highkey_page::Entry;

/// The ranges that are remembered, which is how many queues can be drained in turns.
const MOST: usize = 64;

/// How far a transaction's writes had come, and how often it had taken back some to one index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Progress {
    pub(crate) rollbacks: u64,
    pub(crate) next_number: u32,
}

/// A scan, as it was asked for.
#[derive(Clone)]
pub(crate) struct Asked {
    pub(crate) file: FileId,
    pub(crate) range: KeyRange,
    pub(crate) progress: Progress,
}

struct Skip {
    asked: Asked,
    direction: Direction,
    /// The range has nothing that a scan in that direction would meet before this entry.
    key: Vec<u8>,
    tid: Tid,
}

#[derive(Default)]
pub(crate) struct Skips(Vec<Skip>);

impl Skips {
    pub(crate) fn note(&mut self, asked: Asked, direction: Direction, first: Entry<'_>) {
        self.0.retain(|skip| !(skip.is_of(&asked) && skip.direction == direction));
        self.0.drain(..self.0.len().saturating_sub(MOST - 1));
        self.0.push(Skip { asked, direction, key: first.key.to_vec(), tid: first.tid });
    }

    /// The range that is worth scanning. `inserted_from` gives the entries that the changes from a
    /// number on insert.
    pub(crate) fn narrow<'e, I: Iterator<Item = Entry<'e>>>(
        &mut self,
        asked: &Asked,
        inserted_from: impl Fn(u32) -> I,
    ) -> KeyRange {
        let mut narrowed = asked.range.clone();
        self.0.retain_mut(|skip| {
            if !skip.is_of(asked) {
                return true;
            }
            let then = std::mem::replace(&mut skip.asked.progress, asked.progress);
            if then.rollbacks != asked.progress.rollbacks {
                return false;
            }
            let (earlier, opposite) = match skip.direction {
                Direction::Forwards => (Less, Direction::Backwards),
                Direction::Backwards => (Greater, Direction::Forwards),
            };
            for entry in inserted_from(then.next_number).filter(|&it| asked.range.contains(it)) {
                if (entry.key, entry.tid).cmp(&(&skip.key, skip.tid)) == earlier {
                    (skip.key, skip.tid) = (entry.key.to_vec(), entry.tid);
                }
            }
            narrowed.stop_at(opposite, Entry::new(&skip.key, skip.tid));
            true
        });
        narrowed
    }
}

impl Skip {
    fn is_of(&self, asked: &Asked) -> bool {
        self.asked.file == asked.file && self.asked.range == asked.range
    }
}
