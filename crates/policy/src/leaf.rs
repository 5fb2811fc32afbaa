//! What a policy sees of a leaf and its right siblings, when it may spread or merge the leaf.

use std::fmt;

/// The most right siblings that a view shows, and so that one spread or merge changes.
pub const MOST_SIBLINGS: usize = 4;

/// A leaf, in outline.
///
/// The fields are frozen, so that it crosses the C interface as it is.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leaf {
    /// Its page's number, which it keeps until it is freed. A split leaves it to the left half.
    pub id: u32,
    /// The bytes that its items and high key take.
    pub used: u32,
}

/// What holds for the leaf that a decision is about. Start from `default()` and assign the fields.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LeafFacts {
    /// The leaf. A full one is shown without the item that it has no room for.
    pub leaf: Leaf,
    /// The bytes a page has for items and high key.
    pub capacity: u32,
    /// The index's fill factor as a fraction, such as 0.9.
    pub fill_factor: f64,
    /// Whether a vacuum is asking, and not a writer who is kept waiting meanwhile.
    pub in_vacuum: bool,
}

/// A leaf's right siblings, on demand: each costs a latch, and perhaps a read from disk.
pub trait Siblings {
    /// The sibling with `n` others between the leaf and it, if entries can be moved that far.
    fn sibling(&self, n: usize) -> Option<Leaf>;
}

impl Siblings for Vec<Leaf> {
    fn sibling(&self, n: usize) -> Option<Leaf> {
        self.get(n).copied()
    }
}

/// A read-only description of a leaf that is full or sparse, and is not the last of its tree.
#[derive(Clone, Copy)]
pub struct LeafView<'a> {
    facts: LeafFacts,
    high_key: &'a [u8],
    siblings: &'a dyn Siblings,
}

impl<'a> LeafView<'a> {
    /// Describes a leaf.
    pub fn new(facts: LeafFacts, high_key: &'a [u8], siblings: &'a dyn Siblings) -> Self {
        Self { facts, high_key, siblings }
    }

    /// What holds for the leaf.
    pub fn facts(&self) -> &LeafFacts {
        &self.facts
    }

    /// The leaf's upper bound, as bytes that compare in key order. It may end inside a column.
    pub fn high_key(&self) -> &'a [u8] {
        self.high_key
    }

    /// A right sibling, counted from 0. Only those that can take entries are shown, so there are
    /// none past the last child of the leaf's parent. One that has been shown does not change.
    pub fn sibling(&self, n: usize) -> Option<Leaf> {
        (n < MOST_SIBLINGS).then(|| self.siblings.sibling(n)).flatten()
    }

    /// The share of a page that a leaf uses, from 0 to 1.
    pub fn fill(&self, leaf: Leaf) -> f64 {
        f64::from(leaf.used) / f64::from(self.facts.capacity)
    }

    /// For one sibling, two and so on: their number, and the pages' worth of bytes that they and
    /// the leaf hold together. Each is read only when the iterator reaches it.
    pub fn totals(&self) -> impl Iterator<Item = (usize, f64)> + use<'a> {
        let (view, mut total) = (*self, self.fill(self.facts.leaf));
        (0..MOST_SIBLINGS).map_while(move |n| {
            total += view.fill(view.sibling(n)?);
            Some((n + 1, total))
        })
    }
}

impl fmt::Debug for LeafView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut view = f.debug_struct("LeafView");
        view.field("facts", &self.facts).field("high_key", &self.high_key).finish_non_exhaustive()
    }
}
