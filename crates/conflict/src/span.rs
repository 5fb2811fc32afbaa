//! A range of keys, in a form that compares as plain bytes.

use std::ops::Bound;

use smallvec::SmallVec;

/// Most keys are short, and then need no allocation.
pub(crate) type Key = SmallVec<[u8; 24]>;

/// The keys from a start, which is included, to an end, which is not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub(crate) start: Key,
    pub(crate) end: End,
}

/// Where a span ends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum End {
    Before(Key),
    Never,
}

impl End {
    /// The end of the keys that start with `prefix`.
    pub(crate) fn after(prefix: &[u8]) -> End {
        let Some(last) = prefix.iter().rposition(|&byte| byte != 0xFF) else { return End::Never };
        let mut next = Key::from_slice(&prefix[..=last]);
        next[last] += 1;
        End::Before(next)
    }

    pub(crate) fn is_after(&self, key: &[u8]) -> bool {
        match self {
            End::Before(end) => key < &end[..],
            End::Never => true,
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            End::Before(end) => end.len(),
            End::Never => 0,
        }
    }
}

impl Span {
    /// The keys between two bounds. A bound includes or excludes every key that starts with it.
    pub fn new(start: Bound<&[u8]>, end: Bound<&[u8]>) -> Span {
        let end = match end {
            Bound::Included(prefix) => End::after(prefix),
            Bound::Excluded(prefix) => End::Before(prefix.into()),
            Bound::Unbounded => End::Never,
        };
        match start {
            Bound::Included(prefix) => Span { start: prefix.into(), end },
            Bound::Unbounded => Span { start: Key::new(), end },
            Bound::Excluded(prefix) => match End::after(prefix) {
                End::Before(start) => Span { start, end },
                End::Never => Span { start: Key::new(), end: End::Before(Key::new()) },
            },
        }
    }

    /// The keys that start with these bytes. With none, every key.
    pub fn prefix(prefix: &[u8]) -> Span {
        Span { start: prefix.into(), end: End::after(prefix) }
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        !self.end.is_after(&self.start)
    }

    /// The keys that both hold.
    #[must_use]
    pub fn intersection(self, other: Span) -> Span {
        Span { start: self.start.max(other.start), end: self.end.min(other.end) }
    }
}
