//! The changes to one index, in the order in which they were made.
//!
//! Adding one only appends. They are sorted when something reads them, into runs of which each is
//! more than twice as long as the next. So there are few runs, and reading after every write costs
//! little more than sorting once.

use std::sync::Arc;

use highkey_page::Entry;

use super::latest::Latest;
use super::run::{Kind, Run};
use super::{Item, Op, sort};

#[derive(Default)]
pub(crate) struct ChangeList {
    bytes: Vec<u8>,
    items: Vec<Item>,
    /// Oldest first, each with the number of items up to its last.
    runs: Vec<(Arc<Run>, usize)>,
    /// Whether a run has been lost to a rollback since the last read.
    has_lost_run: bool,
    /// Those that have taken any of its changes.
    rollbacks: u64,
    latest: Option<Box<Latest>>,
}

impl ChangeList {
    /// The memory that a change takes.
    #[inline(always)]
    pub(crate) fn bytes_for(entry: Entry<'_>) -> usize {
        size_of::<Item>() + entry.key.len() + entry.included.len()
    }

    /// The caller keeps the list under 4 GiB, and gives rising numbers.
    #[inline(always)]
    pub(crate) fn push(&mut self, op: Op, entry: Entry<'_>, number: u32) {
        self.items.push(Item::store(op, entry, number, &mut self.bytes));
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    pub(crate) fn rollbacks(&self) -> u64 {
        self.rollbacks
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.items[..]) + self.bytes.len()
    }

    /// Forgets the changes from this number on.
    pub(crate) fn truncate(&mut self, number: u32) {
        let kept = self.items.partition_point(|item| item.number < number);
        if let Some(first) = self.items.get(kept) {
            self.latest.iter_mut().for_each(|it| it.truncate(kept, &self.items, &self.bytes));
            self.bytes.truncate(first.at as usize);
            self.items.truncate(kept);
            self.rollbacks += 1;
            self.has_lost_run |= self.runs.last().is_some_and(|&(_, end)| end > kept);
            self.runs.retain(|&(_, end)| end <= kept);
        }
    }

    /// The last change to this key.
    pub(crate) fn latest(&mut self, key: &[u8]) -> Option<(Op, Entry<'_>)> {
        let latest = self.latest.get_or_insert_default();
        latest.catch_up(&self.items, &self.bytes);
        latest.of_key(key, &self.items, &self.bytes).map(|item| (item.op, item.entry(&self.bytes)))
    }

    /// The change at this place, its key, and the last change to that key before it.
    pub(crate) fn with_previous(&mut self, place: usize) -> (Op, &[u8], Option<Op>) {
        let (latest, item) = (self.latest.get_or_insert_default(), self.items[place]);
        latest.catch_up(&self.items, &self.bytes);
        let previous = latest.before(place, &self.items, &self.bytes);
        (item.op, item.key(&self.bytes), previous.map(|item| item.op))
    }

    /// The entries that the changes from this number on add.
    pub(crate) fn inserted_from(&self, number: u32) -> impl Iterator<Item = Entry<'_>> {
        let later = &self.items[self.items.partition_point(|item| item.number < number)..];
        later.iter().filter(|item| item.op != Op::Delete).map(|item| item.entry(&self.bytes))
    }

    /// All the changes, as runs to be laid over the pages in this order.
    pub(crate) fn runs(&mut self, kind: Kind) -> impl Iterator<Item = &Arc<Run>> {
        let (len, end_of) = (self.items.len(), |run: Option<&(_, usize)>| run.map_or(0, |it| it.1));
        // More rollbacks may follow. Runs that get ever shorter leave each little to sort again.
        let is_unwinding = std::mem::take(&mut self.has_lost_run);
        while end_of(self.runs.last()) < len {
            while let Some(((_, end), earlier)) = self.runs.split_last()
                && !is_unwinding
                && end - end_of(earlier.last()) <= 2 * (len - end)
            {
                self.runs.pop();
            }
            let (start, mut part) = (end_of(self.runs.last()), ChangeList::default());
            let end = if is_unwinding { len - (len - start) / 4 } else { len };
            for item in &self.items[start..end] {
                part.push(item.op, item.entry(&self.bytes), item.number);
            }
            self.runs.push((Arc::new(part.into_run(kind)), end));
        }
        self.runs.iter().map(|(run, _)| run)
    }

    pub(crate) fn into_run(self, kind: Kind) -> Run {
        let Sorted { bytes, items, .. } = self.into_sorted();
        Run::of_changes(bytes, items, kind)
    }

    pub(crate) fn into_sorted(self) -> Sorted {
        let ChangeList { mut bytes, mut items, .. } = self;
        let may_repeat = sort::by_key(&mut items, &mut bytes);
        Sorted { bytes, items, may_repeat }
    }
}

/// Changes by key. Those of one key keep their order.
pub(crate) struct Sorted {
    pub(crate) bytes: Vec<u8>,
    pub(crate) items: Vec<Item>,
    /// If not, every change has a key of its own.
    pub(crate) may_repeat: bool,
}
