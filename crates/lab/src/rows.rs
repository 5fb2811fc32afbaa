//! The work of an experiment: entries in arrival order, held compactly.

use std::sync::OnceLock;

use highkey_core::Tid;
use highkey_key::{KeyBuf, KeyError, Schema, ToValues};
use highkey_page::Entry;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// Entries in the order in which they arrive, with any deletions among them.
///
/// Each takes its encoded bytes and 17 more, and another 8 once it has been run.
#[derive(Clone, Debug)]
pub struct Rows {
    schema: Schema,
    keys: Strings,
    /// Empty unless the schema has included columns.
    included: Strings,
    tids: Vec<Tid>,
    is_delete: Vec<bool>,
    /// In a history, the number of steps before each vacuum.
    vacuums: Option<Vec<usize>>,
    /// The steps whose entries are present at the end, in index order.
    live: OnceLock<Vec<usize>>,
}

/// One change to an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    /// The entry is added.
    Insert(Entry<'a>),
    /// The entry is removed.
    Delete(Entry<'a>),
}

impl Rows {
    /// No rows yet, for an index of these columns.
    pub fn new(schema: Schema) -> Rows {
        Rows {
            schema,
            keys: Strings::default(),
            included: Strings::default(),
            tids: Vec::new(),
            is_delete: Vec::new(),
            vacuums: None,
            live: OnceLock::new(),
        }
    }

    /// No rows yet, for a history: it is vacuumed only where [`push_vacuum`](Self::push_vacuum)
    /// says. In PostgreSQL's layouts a deleted entry then keeps its room until the next vacuum.
    pub fn history(schema: Schema) -> Rows {
        Rows { vacuums: Some(Vec::new()), ..Rows::new(schema) }
    }

    /// Adds a vacuum, which is no step, and makes the rows a [history](Self::history).
    pub fn push_vacuum(&mut self) {
        let steps = self.len();
        self.vacuums.get_or_insert_default().push(steps);
    }

    /// The steps that change nothing: inserts of an entry that is present, and deletes of one that
    /// is not. Only `highkey compare` needs them, for its notes.
    #[doc(hidden)]
    pub fn idle_steps(&self) -> (usize, usize) {
        if !self.has_deletes() {
            return (self.len() - self.live().len(), 0);
        }
        let (mut inserts, mut deletes) = (0, 0);
        for history in self.by_entry().chunk_by(|&a, &b| self.identity(a) == self.identity(b)) {
            let mut is_absent = true;
            for is_delete in history.iter().map(|&index| self.is_delete[index]) {
                inserts += usize::from(!is_delete && !is_absent);
                deletes += usize::from(is_delete && is_absent);
                is_absent = is_delete;
            }
        }
        (inserts, deletes)
    }

    /// The columns of the index.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of steps: inserts and deletes.
    pub fn len(&self) -> usize {
        self.tids.len()
    }

    /// Whether there is no step.
    pub fn is_empty(&self) -> bool {
        self.tids.is_empty()
    }

    /// Adds an insert.
    pub fn push(&mut self, entry: Entry<'_>) {
        self.push_step(Step::Insert(entry));
    }

    /// Adds an insert of these key values, with the step's number as its row id.
    pub fn push_values(&mut self, values: impl ToValues) -> Result<(), KeyError> {
        let mut key = KeyBuf::new();
        self.schema.encode_key(values, &mut key)?;
        self.push(Entry::new(&key, Tid(self.len() as u64)));
        Ok(())
    }

    /// Adds an insert or a delete.
    pub fn push_step(&mut self, step: Step<'_>) {
        let (Step::Insert(entry) | Step::Delete(entry)) = step;
        self.keys.push(entry.key);
        if !self.schema.included_columns().is_empty() {
            self.included.push(entry.included);
        }
        self.tids.push(entry.tid);
        self.is_delete.push(matches!(step, Step::Delete(_)));
        self.live.take();
    }

    /// The step at `index`. Panics if there is none.
    #[inline]
    pub fn step(&self, index: usize) -> Step<'_> {
        let entry = self.entry(index);
        if self.is_delete[index] { Step::Delete(entry) } else { Step::Insert(entry) }
    }

    /// The entry of the step at `index`. Panics if there is none.
    #[inline]
    pub fn entry(&self, index: usize) -> Entry<'_> {
        let included = if self.included.ends.is_empty() { &[] } else { self.included.get(index) };
        Entry { key: self.keys.get(index), tid: self.tids[index], included }
    }

    /// The steps, in arrival order.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = Step<'_>> {
        (0..self.len()).map(|index| self.step(index))
    }

    /// The entries that an index holds after every step, by key and then by row id.
    pub fn sorted(&self) -> impl ExactSizeIterator<Item = Entry<'_>> {
        self.live().iter().map(|&index| self.entry(index))
    }

    /// The keys of `count` rows drawn at random from those present at the end, each with the row
    /// id of its first match. Empty if no row is present.
    pub fn sample(&self, count: usize, seed: u64) -> Rows {
        let (live, mut sample) = (self.live(), Rows::new(self.schema.clone()));
        let mut firsts = Vec::with_capacity(live.len());
        for group in live.chunk_by(|&a, &b| self.keys.get(a) == self.keys.get(b)) {
            firsts.extend(std::iter::repeat_n(group[0], group.len()));
        }
        let mut random = Pcg64::seed_from_u64(seed);
        for _ in 0..if live.is_empty() { 0 } else { count } {
            sample.push(self.entry(firsts[random.random_range(0..firsts.len())]));
        }
        sample
    }

    /// The same steps with the key's columns in another order, given by their present positions.
    pub(crate) fn reordered(&self, order: &[usize]) -> Result<Rows, KeyError> {
        let columns = self.schema.key_columns();
        let schema = Schema::new(order.iter().map(|&at| columns[at].clone()))?
            .with_included(self.schema.included_columns().iter().cloned())?;
        let (mut keys, mut codes) = (Strings::default(), Vec::new());
        for index in 0..self.len() {
            let mut rest = self.keys.get(index);
            codes.clear();
            for column in columns {
                let start = rest;
                column.decode(&mut rest)?;
                codes.push(&start[..start.len() - rest.len()]);
            }
            order.iter().for_each(|&at| keys.bytes.extend_from_slice(codes[at]));
            keys.ends.push(keys.bytes.len());
        }
        let (included, tids) = (self.included.clone(), self.tids.clone());
        let (is_delete, vacuums) = (self.is_delete.clone(), self.vacuums.clone());
        Ok(Rows { keys, included, tids, is_delete, vacuums, ..Rows::new(schema) })
    }

    /// Whether this entry is present at the end.
    pub(crate) fn contains(&self, key: &[u8], tid: Tid) -> bool {
        self.live().binary_search_by_key(&(key, tid), |&index| self.identity(index)).is_ok()
    }

    pub(crate) fn vacuums(&self) -> Option<&[usize]> {
        self.vacuums.as_deref()
    }

    pub(crate) fn has_deletes(&self) -> bool {
        self.is_delete.contains(&true)
    }

    #[inline]
    fn identity(&self, index: usize) -> (&[u8], Tid) {
        (self.keys.get(index), self.tids[index])
    }

    /// The steps in index order. The sort is stable, so each entry's own stay in theirs.
    fn by_entry(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by_key(|&index| self.identity(index));
        order
    }

    fn live(&self) -> &[usize] {
        self.live.get_or_init(|| {
            let order = self.by_entry();
            let histories = order.chunk_by(|&a, &b| self.identity(a) == self.identity(b));
            let last_steps = histories.map(|history| history[history.len() - 1]);
            last_steps.filter(|&index| !self.is_delete[index]).collect()
        })
    }
}

/// Byte strings, end to end.
#[derive(Clone, Debug, Default)]
struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.ends.push(self.bytes.len());
    }

    #[inline]
    fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }
}
