//! `highkey-dynahash` as released.

use std::borrow::Borrow;
use std::fmt::Debug;
use std::hash::{BuildHasher, Hash};
use std::iter::FusedIterator;
use std::ops::Index;
use highkey_dynahash::*;

mod the_drain {
    use super::*;
    fn traits<'a, K, V>(it: Drain<'a, K, V>) -> impl Send where K: Send, V: Send { it }
    fn traits_2<'a, K, V>(it: Drain<'a, K, V>) -> impl Sync where K: Sync, V: Sync { it }
    fn traits_3<K, V>(it: Drain<'_, K, V>) -> impl Iterator<Item = (K, V)> + ExactSizeIterator + FusedIterator { it }
}

mod the_dyna_hash {
    use super::*;
    fn new<K, V>() -> DynaHash<K, V> { DynaHash::<K, V>::new() }
    fn with_capacity<K, V>(entries: usize) -> DynaHash<K, V> { DynaHash::<K, V>::with_capacity(entries) }
    const fn with_hasher<K, V, S>(hasher: S) -> DynaHash<K, V, S> { DynaHash::<K, V, S>::with_hasher(hasher) }
    fn len<K, V, S>(it: &DynaHash<K, V, S>) -> usize { it.len() }
    fn is_empty<K, V, S>(it: &DynaHash<K, V, S>) -> bool { it.is_empty() }
    fn capacity<K, V, S>(it: &DynaHash<K, V, S>) -> usize { it.capacity() }
    fn allocated_bytes<K, V, S>(it: &DynaHash<K, V, S>) -> usize { it.allocated_bytes() }
    fn reserve<K, V, S>(it: &mut DynaHash<K, V, S>, additional: usize) { it.reserve(additional) }
    fn shrink_to_fit<K, V, S>(it: &mut DynaHash<K, V, S>) { it.shrink_to_fit() }
    fn scan<K, V, S>(it: &mut DynaHash<K, V, S>) -> Scan<'_, K, V> { it.scan() }
    fn iter<K, V, S>(it: &DynaHash<K, V, S>) -> Iter<'_, K, V> { it.iter() }
    fn iter_mut<K, V, S>(it: &mut DynaHash<K, V, S>) -> IterMut<'_, K, V> { it.iter_mut() }
    fn keys<K, V, S>(it: &DynaHash<K, V, S>) -> impl ExactSizeIterator<Item = &K> { it.keys() }
    fn values<K, V, S>(it: &DynaHash<K, V, S>) -> impl ExactSizeIterator<Item = &V> { it.values() }
    fn values_mut<K, V, S>(it: &mut DynaHash<K, V, S>) -> impl ExactSizeIterator<Item = &mut V> { it.values_mut() }
    fn retain<K, V, S>(it: &mut DynaHash<K, V, S>, keep: impl FnMut(&K, &mut V) -> bool) { it.retain(keep) }
    fn drain<K, V, S>(it: &mut DynaHash<K, V, S>) -> Drain<'_, K, V> { it.drain() }
    fn clear<K, V, S>(it: &mut DynaHash<K, V, S>) { it.clear() }
    fn insert<K: Hash + Eq, V, S: BuildHasher>(it: &mut DynaHash<K, V, S>, key: K, value: V) -> Option<V> { it.insert(key, value) }
    fn entry<K: Hash + Eq, V, S: BuildHasher>(it: &mut DynaHash<K, V, S>, key: K) -> Entry<'_, K, V> { it.entry(key) }
    fn get<'s, K: Hash + Eq, V, S: BuildHasher, Q: Hash + Eq + ?Sized>(it: &'s DynaHash<K, V, S>, key: &Q) -> Option<&'s V> where K: Borrow<Q> { it.get::<Q>(key) }
    fn get_key_value<'s, K: Hash + Eq, V, S: BuildHasher, Q: Hash + Eq + ?Sized>(it: &'s DynaHash<K, V, S>, key: &Q) -> Option<(&'s K, &'s V)> where K: Borrow<Q> { it.get_key_value::<Q>(key) }
    fn get_mut<'s, K: Hash + Eq, V, S: BuildHasher, Q: Hash + Eq + ?Sized>(it: &'s mut DynaHash<K, V, S>, key: &Q) -> Option<&'s mut V> where K: Borrow<Q> { it.get_mut::<Q>(key) }
    fn contains_key<K: Hash + Eq, V, S: BuildHasher, Q: Hash + Eq + ?Sized>(it: &DynaHash<K, V, S>, key: &Q) -> bool where K: Borrow<Q> { it.contains_key::<Q>(key) }
    fn remove<K: Hash + Eq, V, S: BuildHasher, Q: Hash + Eq + ?Sized>(it: &mut DynaHash<K, V, S>, key: &Q) -> Option<V> where K: Borrow<Q> { it.remove::<Q>(key) }
    fn remove_entry<K: Hash + Eq, V, S: BuildHasher, Q: Hash + Eq + ?Sized>(it: &mut DynaHash<K, V, S>, key: &Q) -> Option<(K, V)> where K: Borrow<Q> { it.remove_entry::<Q>(key) }
    fn traits<K, V, S>(it: DynaHash<K, V, S>) -> impl Send where S: Send, K: Send, V: Send { it }
    fn traits_2<K, V, S>(it: DynaHash<K, V, S>) -> impl Sync where S: Sync, K: Sync, V: Sync { it }
    fn traits_3<K: Clone, V: Clone, S: Clone>(it: DynaHash<K, V, S>) -> impl Clone { it }
    fn traits_4<K, V, S: Default>(it: DynaHash<K, V, S>) -> impl Default { it }
    fn traits_5<K: Debug, V: Debug, S>(it: DynaHash<K, V, S>) -> impl Debug { it }
    fn traits_6<K: Hash + Eq, V: PartialEq, S: BuildHasher>(it: DynaHash<K, V, S>) -> impl PartialEq { it }
    fn traits_7<K: Hash + Eq, V: Eq, S: BuildHasher>(it: DynaHash<K, V, S>) -> impl Eq { it }
    fn traits_8<K, V, S, Q>(it: DynaHash<K, V, S>) -> impl Index<&'static Q, Output = V> where K: Hash + Eq + Borrow<Q>, S: BuildHasher, Q: Hash + Eq + ?Sized + 'static { it }
    fn traits_9<K: Hash + Eq, V, S: BuildHasher>(it: DynaHash<K, V, S>) -> impl Extend<(K, V)> { it }
    fn traits_10<K: Hash + Eq, V, S: BuildHasher + Default>(it: DynaHash<K, V, S>) -> impl FromIterator<(K, V)> { it }
    fn traits_11<K, V, S>(it: DynaHash<K, V, S>) -> impl IntoIterator<Item = (K, V)> { it }
    fn traits_12<'a, K, V, S>(it: &'a DynaHash<K, V, S>) -> impl IntoIterator<Item = (&'a K, &'a V)> { it }
    fn traits_13<'a, K, V, S>(it: &'a mut DynaHash<K, V, S>) -> impl IntoIterator<Item = (&'a K, &'a mut V)> { it }
}

mod the_entry {
    use super::*;
    fn variants<'a, K, V>(it: &Entry<'a, K, V>) {
        match it {
            Entry::Occupied(f0) => { let _: &OccupiedEntry<'a, K, V> = f0; }
            Entry::Vacant(f0) => { let _: &VacantEntry<'a, K, V> = f0; }
        }
    }
    fn or_insert<'a, K, V>(it: Entry<'a, K, V>, value: V) -> &'a mut V { it.or_insert(value) }
    fn or_insert_with<'a, K, V>(it: Entry<'a, K, V>, make: impl FnOnce() -> V) -> &'a mut V { it.or_insert_with(make) }
    fn or_default<'a, K, V>(it: Entry<'a, K, V>) -> &'a mut V where V: Default { it.or_default() }
    fn and_modify<'a, K, V>(it: Entry<'a, K, V>, change: impl FnOnce(&mut V)) -> Entry<'a, K, V> { it.and_modify(change) }
    fn traits<'a, K, V>(it: Entry<'a, K, V>) -> impl Send where K: Send, V: Send { it }
    fn traits_2<'a, K, V>(it: Entry<'a, K, V>) -> impl Sync where K: Sync, V: Sync { it }
}

mod the_into_iter {
    use super::*;
    fn traits<K, V>(it: IntoIter<K, V>) -> impl Send where K: Send, V: Send { it }
    fn traits_2<K, V>(it: IntoIter<K, V>) -> impl Sync where K: Sync, V: Sync { it }
    fn traits_3<K, V>(it: IntoIter<K, V>) -> impl Iterator<Item = (K, V)> + ExactSizeIterator + FusedIterator { it }
}

mod the_iter {
    use super::*;
    fn traits<'a, K, V>(it: Iter<'a, K, V>) -> impl Send + Sync where K: Sync, V: Sync { it }
    fn traits_2<'a, K, V>(it: Iter<'a, K, V>) -> impl Iterator<Item = (&'a K, &'a V)> { it }
    fn traits_3<K, V>(it: Iter<'_, K, V>) -> impl ExactSizeIterator + FusedIterator { it }
}

mod the_iter_mut {
    use super::*;
    fn traits<'a, K, V>(it: IterMut<'a, K, V>) -> impl Send where K: Send, V: Send { it }
    fn traits_2<'a, K, V>(it: IterMut<'a, K, V>) -> impl Sync where K: Sync, V: Sync { it }
    fn traits_3<'a, K, V>(it: IterMut<'a, K, V>) -> impl Iterator<Item = (&'a K, &'a mut V)> { it }
    fn traits_4<K, V>(it: IterMut<'_, K, V>) -> impl ExactSizeIterator + FusedIterator { it }
}

mod the_occupied_entry {
    use super::*;
    fn key<'s, 'a, K, V>(it: &'s OccupiedEntry<'a, K, V>) -> &'s K { it.key() }
    fn get<'s, 'a, K, V>(it: &'s OccupiedEntry<'a, K, V>) -> &'s V { it.get() }
    fn get_mut<'s, 'a, K, V>(it: &'s mut OccupiedEntry<'a, K, V>) -> &'s mut V { it.get_mut() }
    fn into_mut<'a, K, V>(it: OccupiedEntry<'a, K, V>) -> &'a mut V { it.into_mut() }
    fn insert<'a, K, V>(it: &mut OccupiedEntry<'a, K, V>, value: V) -> V { it.insert(value) }
    fn remove<'a, K, V>(it: OccupiedEntry<'a, K, V>) -> V { it.remove() }
    fn remove_entry<'a, K, V>(it: OccupiedEntry<'a, K, V>) -> (K, V) { it.remove_entry() }
    fn traits<'a, K, V>(it: OccupiedEntry<'a, K, V>) -> impl Send where K: Send, V: Send { it }
    fn traits_2<'a, K, V>(it: OccupiedEntry<'a, K, V>) -> impl Sync where K: Sync, V: Sync { it }
}

mod the_scan {
    use super::*;
    fn advance<'s, 'a, K, V>(it: &'s mut Scan<'a, K, V>) -> Option<OccupiedEntry<'s, K, V>> { it.advance() }
    fn traits<'a, K, V>(it: Scan<'a, K, V>) -> impl Send where K: Send, V: Send { it }
    fn traits_2<'a, K, V>(it: Scan<'a, K, V>) -> impl Sync where K: Sync, V: Sync { it }
}

mod the_vacant_entry {
    use super::*;
    fn key<'s, 'a, K, V>(it: &'s VacantEntry<'a, K, V>) -> &'s K { it.key() }
    fn insert<'a, K, V>(it: VacantEntry<'a, K, V>, value: V) -> &'a mut V { it.insert(value) }
    fn traits<'a, K, V>(it: VacantEntry<'a, K, V>) -> impl Send where K: Send, V: Send { it }
    fn traits_2<'a, K, V>(it: VacantEntry<'a, K, V>) -> impl Sync where K: Sync, V: Sync { it }
}
