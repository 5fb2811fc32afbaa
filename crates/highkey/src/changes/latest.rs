//! Finds the latest change to a key in a list, without sorting the list.
//!
//! It takes in the changes only when it is asked, so writing without reading pays nothing.

use std::hash::BuildHasher;

use foldhash::HashMap;

use super::Item;

#[derive(Default)]
pub(super) struct Latest {
    /// For each hash of a key, the place of the last change with it.
    last: HashMap<u32, u32>,
    /// For each change that has been taken in, the place of the one before it with the same hash.
    earlier: Vec<Option<u32>>,
}

impl Latest {
    pub(super) fn catch_up(&mut self, items: &[Item], bytes: &[u8]) {
        let known = self.earlier.len();
        for (item, place) in items[known..].iter().zip(known as u32..) {
            let hash = self.hash(item.key(bytes));
            self.earlier.push(self.last.insert(hash, place));
        }
    }

    /// Forgets all but the first `kept` changes, while the list still has them.
    pub(super) fn truncate(&mut self, kept: usize, items: &[Item], bytes: &[u8]) {
        while self.earlier.len() > kept {
            let hash = self.hash(items[self.earlier.len() - 1].key(bytes));
            match self.earlier.pop().flatten() {
                Some(place) => self.last.insert(hash, place),
                None => self.last.remove(&hash),
            };
        }
    }

    pub(super) fn of_key(&self, key: &[u8], items: &[Item], bytes: &[u8]) -> Option<Item> {
        let last = self.last.get(&self.hash(key)).copied();
        self.search(last, key, items, bytes)
    }

    /// The change to the same key that comes last before this one.
    pub(super) fn before(&self, place: usize, items: &[Item], bytes: &[u8]) -> Option<Item> {
        self.search(self.earlier[place], items[place].key(bytes), items, bytes)
    }

    /// Short, since the table's size is what a large transaction waits for.
    fn hash(&self, key: &[u8]) -> u32 {
        self.last.hasher().hash_one(key) as u32
    }

    fn search(&self, from: Option<u32>, key: &[u8], items: &[Item], bytes: &[u8]) -> Option<Item> {
        let places = std::iter::successors(from, |&place| self.earlier[place as usize]);
        places.map(|place| items[place as usize]).find(|item| item.key(bytes) == key)
    }
}
