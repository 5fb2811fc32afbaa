//! The ways to visit every entry. None of them looks at an empty bucket or a dead node.

use std::iter::FusedIterator;
use std::{slice, vec};

use crate::OccupiedEntry;
use crate::table::{Link, Node, Table};

/// A place on the list. It has read the next link before its holder sees a node, so that node
/// may be removed.
#[derive(Clone, Copy)]
struct Walk {
    next: Link,
    left: usize,
}

impl Walk {
    fn new<K, V>(table: &Table<K, V>) -> Walk {
        Walk { next: table.head(), left: table.len() }
    }

    #[inline]
    fn step<K, V>(&mut self, table: &Table<K, V>) -> Option<Link> {
        self.left = self.left.checked_sub(1)?;
        let link = self.next;
        self.next = table.next(link);
        Some(link)
    }
}

/// A scan that may change or remove the entry it stands on.
pub struct Scan<'a, K, V> {
    table: &'a mut Table<K, V>,
    walk: Walk,
}

impl<'a, K, V> Scan<'a, K, V> {
    pub(crate) fn new(table: &'a mut Table<K, V>) -> Self {
        Scan { walk: Walk::new(table), table }
    }

    /// Moves to the next entry.
    pub fn advance(&mut self) -> Option<OccupiedEntry<'_, K, V>> {
        let link = self.walk.step(self.table)?;
        Some(OccupiedEntry { table: self.table, link })
    }
}

/// The entries of a table.
pub struct Iter<'a, K, V> {
    table: &'a Table<K, V>,
    walk: Walk,
}

impl<'a, K, V> Iter<'a, K, V> {
    pub(crate) fn new(table: &'a Table<K, V>) -> Self {
        Iter { table, walk: Walk::new(table) }
    }
}

impl<'a, K, V> Iterator for Iter<'a, K, V> {
    type Item = (&'a K, &'a V);

    fn next(&mut self) -> Option<Self::Item> {
        self.walk.step(self.table).map(|link| self.table.pair(link))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.walk.left, Some(self.walk.left))
    }
}

/// The entries of a table, with values that can be changed.
pub struct IterMut<'a, K, V> {
    /// Ascending, since safe code can lend out the parts of a slice only from one end.
    links: vec::IntoIter<Link>,
    nodes: slice::IterMut<'a, Node<K, V>>,
    passed: Link,
}

impl<'a, K, V> IterMut<'a, K, V> {
    pub(crate) fn new(table: &'a mut Table<K, V>) -> Self {
        let mut walk = Walk::new(table);
        let mut links: Vec<Link> = std::iter::from_fn(|| walk.step(table)).collect();
        links.sort_unstable();
        IterMut { links: links.into_iter(), nodes: table.nodes.iter_mut(), passed: 0 }
    }
}

impl<'a, K, V> Iterator for IterMut<'a, K, V> {
    type Item = (&'a K, &'a mut V);

    fn next(&mut self) -> Option<Self::Item> {
        let link = self.links.next()?;
        let skipped = link - std::mem::replace(&mut self.passed, link + 1);
        let (key, value) = self.nodes.nth(skipped as usize)?.pair.as_mut()?;
        Some((key, value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.links.size_hint()
    }
}

/// Takes the entries out of a table. Dropping it removes those that are left.
pub struct Drain<'a, K, V>(pub(crate) &'a mut Table<K, V>);

impl<K, V> Iterator for Drain<'_, K, V> {
    type Item = (K, V);

    fn next(&mut self) -> Option<(K, V)> {
        self.0.pop()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len(), Some(self.0.len()))
    }
}

impl<K, V> Drop for Drain<'_, K, V> {
    fn drop(&mut self) {
        self.for_each(drop);
    }
}

/// The entries of a table that is used up.
pub struct IntoIter<K, V>(pub(crate) Table<K, V>);

impl<K, V> Iterator for IntoIter<K, V> {
    type Item = (K, V);

    fn next(&mut self) -> Option<(K, V)> {
        self.0.pop()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len(), Some(self.0.len()))
    }
}

macro_rules! exact_and_fused {
    ($($iterator:ty),*) => {$(
        impl<K, V> ExactSizeIterator for $iterator {}
        impl<K, V> FusedIterator for $iterator {}
    )*};
}

exact_and_fused!(Iter<'_, K, V>, IterMut<'_, K, V>, Drain<'_, K, V>, IntoIter<K, V>);
