//! One key's place in a table, found once and then read, filled or emptied.

use crate::table::{Link, Table};

/// A key's place, from [`DynaHash::entry`](crate::DynaHash::entry).
pub enum Entry<'a, K, V> {
    /// The table has the key.
    Occupied(OccupiedEntry<'a, K, V>),
    /// The table lacks it.
    Vacant(VacantEntry<'a, K, V>),
}

/// An entry that exists.
pub struct OccupiedEntry<'a, K, V> {
    pub(crate) table: &'a mut Table<K, V>,
    pub(crate) link: Link,
}

/// The place for a key that is absent.
pub struct VacantEntry<'a, K, V> {
    pub(crate) table: &'a mut Table<K, V>,
    pub(crate) hash: u32,
    pub(crate) key: K,
}

impl<'a, K, V> Entry<'a, K, V> {
    /// The value, which is `value` if there was none.
    pub fn or_insert(self, value: V) -> &'a mut V {
        self.or_insert_with(|| value)
    }

    /// The value, which `make` gives if there was none.
    pub fn or_insert_with(self, make: impl FnOnce() -> V) -> &'a mut V {
        match self {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(make()),
        }
    }

    /// The value, which is the default if there was none.
    pub fn or_default(self) -> &'a mut V
    where
        V: Default,
    {
        self.or_insert_with(V::default)
    }

    /// Changes the value, if there is one.
    #[must_use]
    pub fn and_modify(mut self, change: impl FnOnce(&mut V)) -> Self {
        if let Entry::Occupied(entry) = &mut self {
            change(entry.get_mut());
        }
        self
    }
}

impl<'a, K, V> OccupiedEntry<'a, K, V> {
    /// The key.
    pub fn key(&self) -> &K {
        self.table.pair(self.link).0
    }

    /// The value.
    pub fn get(&self) -> &V {
        self.table.pair(self.link).1
    }

    /// The value, to change.
    pub fn get_mut(&mut self) -> &mut V {
        self.table.pair_mut(self.link).1
    }

    /// The value, for as long as the table is borrowed.
    pub fn into_mut(self) -> &'a mut V {
        self.table.pair_mut(self.link).1
    }

    /// Replaces the value, and returns the old one.
    pub fn insert(&mut self, value: V) -> V {
        std::mem::replace(self.get_mut(), value)
    }

    /// Removes the entry, and returns its value.
    pub fn remove(self) -> V {
        self.remove_entry().1
    }

    /// Removes the entry, and returns its key and value.
    pub fn remove_entry(self) -> (K, V) {
        self.table.remove(self.link)
    }
}

impl<'a, K, V> VacantEntry<'a, K, V> {
    /// The key that was asked for.
    pub fn key(&self) -> &K {
        &self.key
    }

    /// Adds the entry.
    pub fn insert(self, value: V) -> &'a mut V {
        let link = self.table.insert(self.hash, self.key, value);
        self.table.pair_mut(link).1
    }
}
