//! What one transaction has read.
//!
//! Invariant: the spans of a space neither overlap nor touch, so reading the same keys again takes
//! no more memory, and a scan is one span however many chunks it had.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use crate::span::{End, Key};
use crate::writes::Form;
use crate::{SortedKeys, Span, Write};

/// About what a span takes besides the bytes of long keys, in a tree node that is two thirds full.
const SPAN_BYTES: usize = size_of::<(Key, End)>() * 3 / 2;

/// The ranges of keys that a transaction has read, in spaces named by an `S`.
#[derive(Clone, Debug)]
pub struct ReadSet<S> {
    spaces: BTreeMap<S, Spans>,
    bytes: usize,
}

/// Each span's start and end.
#[derive(Clone, Debug, Default)]
struct Spans(BTreeMap<Key, End>);

/// A write that lies in what was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conflict<S> {
    /// The space of both.
    pub space: S,
    /// A key that was written and read. A write of a whole range may not know one.
    pub key: Option<Vec<u8>>,
}

impl<S: Copy + Ord> ReadSet<S> {
    /// Nothing has been read.
    pub fn new() -> ReadSet<S> {
        ReadSet { spaces: BTreeMap::new(), bytes: 0 }
    }

    /// Notes that these keys were read, whether or not any was there.
    pub fn add(&mut self, space: S, span: Span) {
        if span.is_empty() {
            return;
        }
        let (spans, Span { mut start, mut end }) =
            (&mut self.spaces.entry(space).or_default().0, span);
        loop {
            let reach = match &end {
                End::Before(key) => Included(&key[..]),
                End::Never => Unbounded,
            };
            let last = spans.range::<[u8], _>((Unbounded, reach)).next_back();
            let touches = |end: &End| !matches!(end, End::Before(key) if *key < start);
            let Some((from, to)) = last.filter(|(_, to)| touches(to)) else { break };
            if *from <= start && *to >= end {
                return;
            }
            let (from, to) = spans.remove_entry(&from.clone()).expect("just found");
            self.bytes -= SPAN_BYTES + from.len() + to.len();
            (start, end) = (start.min(from), end.max(to));
        }
        self.bytes += SPAN_BYTES + start.len() + end.len();
        spans.insert(start, end);
    }

    /// The spaces in which anything was read.
    pub fn spaces(&self) -> impl Iterator<Item = S> {
        self.spaces.keys().copied()
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How `write` spoils these reads, if it does.
    pub fn conflict(&self, write: &Write<S>) -> Option<Conflict<S>> {
        let spans = self.spaces.get(&write.space)?;
        let key = match &write.keys.0 {
            Form::One(key) => Some(spans.contains(key).then(|| key.to_vec())?),
            Form::Sorted(keys) => Some(spans.first_of(&**keys)?.to_vec()),
            Form::Range(ends) => {
                let (first, last) = (&ends.0[..], &ends.1[..]);
                let written = Span::new(Included(first), Included(last));
                spans.overlaps(&written).then_some(())?;
                [first, last]
                    .into_iter()
                    .find(|key| !key.is_empty() && spans.contains(key))
                    .map(Vec::from)
            }
        };
        Some(Conflict { space: write.space, key })
    }
}

impl<S: Copy + Ord> Default for ReadSet<S> {
    fn default() -> ReadSet<S> {
        ReadSet::new()
    }
}

impl Spans {
    fn contains(&self, key: &[u8]) -> bool {
        let last = self.0.range::<[u8], _>((Unbounded, Included(key))).next_back();
        last.is_some_and(|(_, end)| end.is_after(key))
    }

    fn next_start(&self, key: &[u8]) -> Option<&[u8]> {
        self.0.range::<[u8], _>((Excluded(key), Unbounded)).next().map(|(start, _)| &start[..])
    }

    fn overlaps(&self, span: &Span) -> bool {
        self.contains(&span.start)
            || self.next_start(&span.start).is_some_and(|start| span.end.is_after(start))
    }

    /// Each side skips ahead to the other, so the steps are no more than the smaller has items.
    fn first_of<'k>(&self, keys: &'k dyn SortedKeys) -> Option<&'k [u8]> {
        let mut key = keys.first_from(self.0.first_key_value()?.0)?;
        while !self.contains(key) {
            key = keys.first_from(self.next_start(key)?)?;
        }
        Some(key)
    }
}
