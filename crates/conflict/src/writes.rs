//! What has been written since the oldest watcher began.
//!
//! Invariant: for each watcher and space, either every later write is listed, or
//! [`RecentWrites::is_complete`] says that some are not.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Debug;
use std::sync::Arc;

use crate::span::Key;

/// The keys of a commit, in order.
pub trait SortedKeys: Debug + Send + Sync {
    /// The lowest key that is not below `start`.
    fn first_from(&self, start: &[u8]) -> Option<&[u8]>;

    /// The memory that is kept for as long as these keys are.
    fn bytes(&self) -> usize;
}

/// The keys that one write changed.
#[derive(Clone, Debug)]
pub struct Keys(pub(crate) Form);

#[derive(Clone, Debug)]
pub(crate) enum Form {
    One(Key),
    Range(Box<(Vec<u8>, Vec<u8>)>),
    Sorted(Arc<dyn SortedKeys>),
}

impl Keys {
    /// One key.
    pub fn one(key: &[u8]) -> Keys {
        Keys(Form::One(Key::from_slice(key)))
    }

    /// Any keys from `first` to `last`, and those that start with `last`. If both are empty, that is
    /// every key.
    pub fn range(first: &[u8], last: &[u8]) -> Keys {
        match first == last && !first.is_empty() {
            true => Keys::one(first),
            false => Keys(Form::Range(Box::new((first.to_vec(), last.to_vec())))),
        }
    }

    /// Exactly these keys, which are not copied.
    pub fn sorted(keys: Arc<dyn SortedKeys>) -> Keys {
        Keys(Form::Sorted(keys))
    }

    /// The ends of the range, if the keys are known only to lie in one.
    pub fn as_range(&self) -> Option<(&[u8], &[u8])> {
        match &self.0 {
            Form::Range(ends) => Some((&ends.0, &ends.1)),
            Form::One(_) | Form::Sorted(_) => None,
        }
    }

    /// The keys that are known one by one, in order. A range has none.
    pub fn each(&self) -> impl Iterator<Item = &[u8]> {
        let (first, sorted) = match &self.0 {
            Form::One(key) => (Some(&key[..]), None),
            Form::Range(_) => (None, None),
            Form::Sorted(keys) => (keys.first_from(&[]), Some(keys)),
        };
        std::iter::successors(first, move |key| sorted?.first_from(&[key, &[0][..]].concat()))
    }
}

/// A change to some keys of one space.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Write<S> {
    /// The space.
    pub space: S,
    /// The keys.
    pub keys: Keys,
}

impl<S> Write<S> {
    /// About how much memory it keeps, which is also a measure of the time to check it.
    pub fn bytes(&self) -> usize {
        // The list has up to twice the room that it uses.
        2 * size_of::<Self>()
            + match &self.keys.0 {
                Form::One(key) => usize::from(key.spilled()) * key.len(),
                Form::Range(ends) => size_of_val(&**ends) + ends.0.len() + ends.1.len(),
                Form::Sorted(keys) => keys.bytes(),
            }
    }
}

/// A place in the order of writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

impl Mark {
    /// The place `writes` further on.
    #[must_use]
    pub fn after(self, writes: usize) -> Mark {
        Mark(self.0 + writes as u64)
    }
}

/// The writes that open transactions must still be checked against, in their order.
#[derive(Debug)]
pub struct RecentWrites<S> {
    writes: VecDeque<Write<S>>,
    /// The place before the first of them.
    start: Mark,
    /// Ascending.
    watchers: VecDeque<Mark>,
    /// For each space, the place after the last write that was dropped for want of room.
    forgotten: BTreeMap<S, Mark>,
    renames: Vec<Rename<S>>,
    bytes: usize,
    budget_bytes: usize,
}

/// A space that watchers from up to `at` may know by a former name.
#[derive(Debug)]
struct Rename<S> {
    former: S,
    current: S,
    at: Mark,
}

impl<S: Copy + Ord> RecentWrites<S> {
    /// An empty list, which forgets its oldest writes rather than keep more than `budget_bytes`.
    pub fn new(budget_bytes: usize) -> RecentWrites<S> {
        RecentWrites {
            writes: VecDeque::new(),
            start: Mark(0),
            watchers: VecDeque::new(),
            forgotten: BTreeMap::new(),
            renames: Vec::new(),
            bytes: 0,
            budget_bytes,
        }
    }

    /// Has writes kept from now until [`unwatch`](Self::unwatch).
    pub fn watch(&mut self) -> Mark {
        self.watchers.push_back(self.end());
        self.end()
    }

    /// Ends one [`watch`](Self::watch), and drops the writes that no other needs.
    pub fn unwatch(&mut self, mark: Mark) {
        if let Ok(place) = self.watchers.binary_search(&mark) {
            self.watchers.remove(place);
        }
        let oldest = self.watchers.front().copied().unwrap_or(self.end());
        while self.start < oldest {
            self.pop();
        }
        self.renames.retain(|rename| rename.at >= oldest);
        if self.watchers.is_empty() {
            self.renames.clear();
            self.forgotten.clear();
            self.writes.shrink_to(1024);
        }
    }

    /// Whether anyone needs to be told of writes.
    pub fn is_watched(&self) -> bool {
        !self.watchers.is_empty()
    }

    /// Adds a write, if anyone is watching.
    pub fn push(&mut self, space: S, keys: Keys) {
        if !self.is_watched() {
            return;
        }
        for number in 0..self.renames.len() {
            let Rename { former, current, .. } = self.renames[number];
            if current == space {
                self.add(Write { space: former, keys: keys.clone() });
            }
        }
        self.add(Write { space, keys });
    }

    /// Notes that the keys of `former` are now those of `current`. For as long as anyone who is
    /// watching now still does, writes to it are listed under both.
    pub fn rename(&mut self, former: S, current: S) {
        if !self.is_watched() {
            return;
        }
        let earlier = self.renames.iter_mut().filter(|rename| rename.current == former);
        earlier.for_each(|rename| rename.current = current);
        self.renames.push(Rename { former, current, at: self.end() });
    }

    fn add(&mut self, write: Write<S>) {
        self.bytes += write.bytes();
        self.writes.push_back(write);
        while self.bytes > self.budget_bytes {
            let space = self.pop();
            self.forgotten.insert(space, self.start);
        }
    }

    /// The place before the oldest write that is listed.
    pub fn start(&self) -> Mark {
        self.start
    }

    /// The place after the newest.
    pub fn end(&self) -> Mark {
        self.start.after(self.writes.len())
    }

    /// The listed writes after `mark`, oldest first.
    pub fn since(&self, mark: Mark) -> impl ExactSizeIterator<Item = &Write<S>> {
        self.writes.range(mark.0.saturating_sub(self.start.0) as usize..)
    }

    /// Whether [`since`](Self::since) has every write to this space after a watched `mark`.
    pub fn is_complete(&self, space: S, mark: Mark) -> bool {
        mark >= self.start || self.forgotten.get(&space).is_none_or(|&through| through <= mark)
    }

    fn pop(&mut self) -> S {
        let write = self.writes.pop_front().expect("there is a write to drop");
        (self.start, self.bytes) = (self.start.after(1), self.bytes - write.bytes());
        write.space
    }
}
