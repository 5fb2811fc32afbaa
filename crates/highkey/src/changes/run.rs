//! Changes to one index that are sorted and will not be added to, and laying them over its entries.

use std::cmp::Ordering::{Greater, Less};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use highkey_conflict::SortedKeys;
use highkey_core::Tid;
use highkey_nbtree::{Change, Direction, KeyRange};
use highkey_page::{Entries, Entry};

use super::{Item, Op};

/// A chunk takes in at least this many changes, and more only if it came with more entries.
const CHUNK_CHANGES: usize = 64;

/// What may be made of several changes to one entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A tree's own changes, of which a delete makes the earlier ones pointless.
    Set,
    /// All are kept: a hash index counts them, and a commit's may be partly done.
    Sequence,
}

pub(crate) struct Run {
    bytes: Vec<u8>,
    /// Inserts and deletes, by key, row id and number.
    items: Vec<Item>,
    /// By key: those that lose all their entries before the items take effect.
    cleared: Vec<Item>,
}

impl Run {
    /// `items` are inserts and deletes, and in a run's order.
    pub(crate) fn of_steps(bytes: Vec<u8>, items: Vec<Item>) -> Run {
        Run { bytes, items, cleared: Vec::new() }
    }

    /// `sorted` are by key and then number.
    pub(super) fn of_changes(bytes: Vec<u8>, mut sorted: Vec<Item>, kind: Kind) -> Run {
        let (mut items, mut cleared) = (Vec::with_capacity(sorted.len()), Vec::new());
        for mut of_key in sorted.chunk_by_mut(|a, b| a.key(&bytes) == b.key(&bytes)) {
            if let Some(put) = of_key.iter().rposition(|item| item.op == Op::Put) {
                of_key = &mut of_key[put..];
                of_key[0].op = Op::Insert;
                cleared.push(of_key[0]);
            }
            of_key.sort_by_key(|item| item.tid);
            for of_entry in of_key.chunk_by(|a, b| a.tid == b.tid) {
                let delete = of_entry.iter().rposition(|item| item.op == Op::Delete);
                items.extend_from_slice(
                    &of_entry[delete.filter(|_| kind == Kind::Set).unwrap_or(0)..],
                );
            }
        }
        Run { bytes, items, cleared }
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    /// Its inserts and deletes.
    #[inline]
    pub(crate) fn changes(&self) -> impl Iterator<Item = Change<'_>> + Clone {
        self.items.iter().map(
            #[inline(always)]
            |item| match item.op {
                Op::Delete => Change::Delete(item.key(&self.bytes), item.tid),
                _ => Change::Insert(item.entry(&self.bytes)),
            },
        )
    }

    /// The length of its keys and included columns.
    pub(crate) fn entry_bytes(&self) -> usize {
        self.bytes.len()
    }

    fn items_from(&self, key: &[u8]) -> &[Item] {
        &self.items[self.items.partition_point(|item| item.key(&self.bytes) < key)..]
    }

    fn clears(&self, key: &[u8]) -> bool {
        self.cleared.binary_search_by(|item| item.key(&self.bytes).cmp(key)).is_ok()
    }
}

impl SortedKeys for Run {
    fn first_from(&self, start: &[u8]) -> Option<&[u8]> {
        self.items_from(start).first().map(|item| item.key(&self.bytes))
    }

    fn bytes(&self) -> usize {
        size_of::<Run>() + self.bytes.capacity() + self.items.capacity() * size_of::<Item>()
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("len", &self.len()).finish_non_exhaustive()
    }
}

/// The part of a run that a reader's pages lack.
#[derive(Clone)]
pub(crate) struct Layer {
    pub(crate) run: Arc<Run>,
    /// The changes with lower numbers are on the pages.
    pub(crate) done: u32,
}

impl Layer {
    /// Whether it may change any key that starts with these bytes.
    pub(crate) fn touches(&self, leading: &[u8]) -> bool {
        self.run.first_from(leading).is_some_and(|key| key.starts_with(leading))
    }

    /// The keys that it changes, in order, with repeats.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.run.items.iter().map(|item| item.key(&self.run.bytes))
    }

    /// What it makes of a key that has at most one entry, if it changes that key.
    pub(crate) fn row(&self, key: &[u8]) -> Option<Option<Entry<'_>>> {
        let bytes = &self.run.bytes[..];
        let of_key = self.run.items_from(key).iter().take_while(|item| item.key(bytes) == key);
        let mut left = of_key.filter(|item| item.number >= self.done).peekable();
        left.peek()?;
        Some(left.find(|item| item.op != Op::Delete).map(|item| item.entry(bytes)))
    }

    /// Changes the ascending row ids that a hash index has for a key.
    pub(crate) fn amend_rows(&self, key: &[u8], rows: &mut Vec<Tid>) {
        let of_key =
            self.run.items_from(key).iter().take_while(|it| it.key(&self.run.bytes) == key);
        let mut counts = BTreeMap::<Tid, usize>::new();
        rows.drain(..).for_each(|row| *counts.entry(row).or_default() += 1);
        for item in of_key.filter(|item| item.number >= self.done) {
            let count = counts.entry(item.tid).or_default();
            *count = if item.op == Op::Delete { count.saturating_sub(1) } else { *count + 1 };
        }
        rows.extend(counts.into_iter().flat_map(|(row, count)| std::iter::repeat_n(row, count)));
    }

    /// Changes a chunk that holds a tree's entries in `range`. If the range has many changes, it is
    /// narrowed, so that a scan that stops early does not pay for them all.
    pub(crate) fn amend_chunk(
        &self,
        direction: Direction,
        range: &mut KeyRange,
        chunk: &mut Entries,
    ) {
        let (run, bytes) = (&*self.run, &self.run.bytes[..]);
        let within = |range: &KeyRange| {
            let rest =
                &run.items[run.items.partition_point(|it| range.locate(it.entry(bytes)) == Less)..];
            &rest[..rest.partition_point(|it| range.locate(it.entry(bytes)) != Greater)]
        };
        let (mut items, most) = (within(range), CHUNK_CHANGES.max(chunk.len()));
        let is_narrowed = items.len() > most;
        if is_narrowed {
            let last = if direction == Direction::Forwards { most - 1 } else { items.len() - most };
            range.stop_at(direction, items[last].entry(bytes));
            items = within(range);
        }
        if items.is_empty() && run.cleared.is_empty() {
            return;
        }
        let old = std::mem::take(chunk);
        let stays =
            |entry: &Entry<'_>| (!is_narrowed || range.contains(*entry)) && !run.clears(entry.key);
        let mut old = old.iter().filter(stays).peekable();
        for of_entry in items.chunk_by(|a, b| a.tid == b.tid && a.key(bytes) == b.key(bytes)) {
            let place = (of_entry[0].key(bytes), of_entry[0].tid);
            while let Some(entry) = old.next_if(|entry| (entry.key, entry.tid) < place) {
                chunk.push(entry);
            }
            let mut entry = old.next_if(|entry| (entry.key, entry.tid) == place);
            for item in of_entry.iter().filter(|item| item.number >= self.done) {
                entry = (item.op != Op::Delete).then(|| entry.unwrap_or(item.entry(bytes)));
            }
            entry.inspect(|&entry| chunk.push(entry));
        }
        old.for_each(|entry| chunk.push(entry));
    }
}
