//! The map: hashing, and the methods and traits that a standard map has.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::ops::Index;

use crate::table::{Link, Table};
use crate::{Drain, Entry, IntoIter, Iter, IterMut, OccupiedEntry, Scan, VacantEntry};

/// A hash map that is scanned and cleared in time proportional to its length, whatever its
/// capacity. The order of its entries is unspecified, and it holds at most 2^31 of them.
#[derive(Clone)]
pub struct DynaHash<K, V, S = RandomState> {
    table: Table<K, V>,
    hasher: S,
}

impl<K, V> DynaHash<K, V> {
    /// An empty map, which allocates nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty map with room for `entries`.
    pub fn with_capacity(entries: usize) -> Self {
        let mut map = Self::new();
        map.reserve(entries);
        map
    }
}

impl<K, V, S> DynaHash<K, V, S> {
    /// An empty map that hashes with `hasher`.
    pub const fn with_hasher(hasher: S) -> Self {
        DynaHash { table: Table::new(), hasher }
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.table.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many entries it can hold without allocating.
    pub fn capacity(&self) -> usize {
        self.table.capacity()
    }

    /// The heap memory that the map itself takes.
    pub fn allocated_bytes(&self) -> usize {
        self.table.allocated_bytes()
    }

    /// Makes room for `additional` more entries.
    pub fn reserve(&mut self, additional: usize) {
        self.table.reserve(additional);
    }

    /// Gives back memory. Scans are no faster for it.
    pub fn shrink_to_fit(&mut self) {
        self.table.shrink_to_fit();
    }

    /// Starts a scan that may remove the entry it stands on.
    pub fn scan(&mut self) -> Scan<'_, K, V> {
        Scan::new(&mut self.table)
    }

    /// Every key and value.
    pub fn iter(&self) -> Iter<'_, K, V> {
        Iter::new(&self.table)
    }

    /// Every key, and its value to change. This allocates and sorts a list of the entries, which
    /// [`scan`](Self::scan) and [`retain`](Self::retain) do not.
    pub fn iter_mut(&mut self) -> IterMut<'_, K, V> {
        IterMut::new(&mut self.table)
    }

    /// Every key.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    /// Every value.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    /// Every value, to change, at the cost of [`iter_mut`](Self::iter_mut).
    pub fn values_mut(&mut self) -> impl ExactSizeIterator<Item = &mut V> {
        self.iter_mut().map(|(_, value)| value)
    }

    /// Removes the entries for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &mut V) -> bool) {
        let mut scan = self.scan();
        while let Some(entry) = scan.advance() {
            let (key, value) = entry.table.pair_mut(entry.link);
            if !keep(key, value) {
                entry.remove();
            }
        }
    }

    /// Takes out every entry, and keeps the memory.
    pub fn drain(&mut self) -> Drain<'_, K, V> {
        Drain(&mut self.table)
    }

    /// Removes every entry, and keeps the memory.
    pub fn clear(&mut self) {
        self.drain();
    }
}

impl<K: Hash + Eq, V, S: BuildHasher> DynaHash<K, V, S> {
    /// Sets a key's value, and returns the one it had.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self.entry(key) {
            Entry::Occupied(mut entry) => Some(entry.insert(value)),
            Entry::Vacant(entry) => {
                entry.insert(value);
                None
            }
        }
    }

    /// A key's place, to read, fill or empty.
    pub fn entry(&mut self, key: K) -> Entry<'_, K, V> {
        let (hash, table) = (self.hasher.hash_one(&key) as u32, &mut self.table);
        match table.find(hash, |held| *held == key) {
            Some(link) => Entry::Occupied(OccupiedEntry { table, link }),
            None => Entry::Vacant(VacantEntry { table, hash, key }),
        }
    }

    /// A key's value.
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.get_key_value(key).map(|(_, value)| value)
    }

    /// The stored key that equals `key`, and its value.
    pub fn get_key_value<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<(&K, &V)>
    where
        K: Borrow<Q>,
    {
        self.find(key).map(|link| self.table.pair(link))
    }

    /// A key's value, to change.
    pub fn get_mut<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        self.find(key).map(|link| self.table.pair_mut(link).1)
    }

    /// Whether the map has this key.
    pub fn contains_key<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.find(key).is_some()
    }

    /// Removes a key, and returns its value.
    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.remove_entry(key).map(|(_, value)| value)
    }

    /// Removes a key, and returns the stored key and its value.
    pub fn remove_entry<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> Option<(K, V)>
    where
        K: Borrow<Q>,
    {
        self.find(key).map(|link| self.table.remove(link))
    }

    #[inline]
    fn find<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<Link>
    where
        K: Borrow<Q>,
    {
        if self.is_empty() {
            return None;
        }
        self.table.find(self.hasher.hash_one(key) as u32, |held| held.borrow() == key)
    }
}

impl<K, V, S: Default> Default for DynaHash<K, V, S> {
    fn default() -> Self {
        Self::with_hasher(S::default())
    }
}

impl<K: fmt::Debug, V: fmt::Debug, S> fmt::Debug for DynaHash<K, V, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<K: Hash + Eq, V: PartialEq, S: BuildHasher> PartialEq for DynaHash<K, V, S> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl<K: Hash + Eq, V: Eq, S: BuildHasher> Eq for DynaHash<K, V, S> {}

impl<K, V, S, Q> Index<&Q> for DynaHash<K, V, S>
where
    K: Hash + Eq + Borrow<Q>,
    S: BuildHasher,
    Q: Hash + Eq + ?Sized,
{
    type Output = V;

    /// # Panics
    /// If the key is absent.
    fn index(&self, key: &Q) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K: Hash + Eq, V, S: BuildHasher> Extend<(K, V)> for DynaHash<K, V, S> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        for (key, value) in pairs {
            self.insert(key, value);
        }
    }
}

impl<K: Hash + Eq, V, S: BuildHasher + Default> FromIterator<(K, V)> for DynaHash<K, V, S> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut map = Self::default();
        map.extend(pairs);
        map
    }
}

impl<K, V, S> IntoIterator for DynaHash<K, V, S> {
    type Item = (K, V);
    type IntoIter = IntoIter<K, V>;

    fn into_iter(self) -> Self::IntoIter {
        IntoIter(self.table)
    }
}

impl<'a, K, V, S> IntoIterator for &'a DynaHash<K, V, S> {
    type Item = (&'a K, &'a V);
    type IntoIter = Iter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, K, V, S> IntoIterator for &'a mut DynaHash<K, V, S> {
    type Item = (&'a K, &'a mut V);
    type IntoIter = IterMut<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
