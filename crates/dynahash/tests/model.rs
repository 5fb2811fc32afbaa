//! Random operations, beside a `BTreeMap`.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, DefaultHasher, Hasher};

use highkey_dynahash::DynaHash;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// Keeps only some bits of the hash, to make buckets long.
#[derive(Clone)]
struct Masked(u64, DefaultHasher);

impl BuildHasher for Masked {
    type Hasher = Masked;

    fn build_hasher(&self) -> Masked {
        self.clone()
    }
}

impl Hasher for Masked {
    fn write(&mut self, bytes: &[u8]) {
        self.1.write(bytes);
    }

    fn finish(&self) -> u64 {
        self.1.finish() & self.0
    }
}

type Map = DynaHash<u32, u32, Masked>;
type Model = BTreeMap<u32, u32>;

fn sorted(pairs: impl Iterator<Item = (u32, u32)>) -> Vec<(u32, u32)> {
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_unstable();
    pairs
}

fn sweep(map: &mut Map, model: &mut Model, random: &mut Pcg64) {
    let before: Vec<_> = model.clone().into_iter().collect();
    let mut seen = Vec::new();
    match random.random_range(0..8) {
        0 => seen.extend(map.drain().inspect(|(key, _)| assert!(model.remove(key).is_some()))),
        1 => {
            map.shrink_to_fit();
            assert!(map.capacity() <= (2 * map.len()).max(8));
            seen.extend(map.clone());
        }
        2 => {
            for (key, value) in &mut *map {
                seen.push((*key, *value));
                *value ^= 1;
            }
            model.values_mut().for_each(|value| *value ^= 1);
        }
        3 => {
            map.retain(|key, value| {
                seen.push((*key, *value));
                key % 3 != 0
            });
            model.retain(|key, _| key % 3 != 0);
        }
        _ => {
            let mut scan = map.scan();
            while let Some(entry) = scan.advance() {
                seen.push((*entry.key(), *entry.get()));
                if random.random_bool(0.3) {
                    assert_eq!(model.remove_entry(entry.key()), Some(entry.remove_entry()));
                }
            }
        }
    }
    assert_eq!(sorted(seen.into_iter()), before);
    assert!(sorted(map.iter().map(|(k, v)| (*k, *v))).into_iter().eq(model.clone()));
}

#[test]
fn matches_a_model_however_poor_the_hash() {
    let mut random = Pcg64::seed_from_u64(highkey_core::test_seed());
    for (mask, keys) in [(0, 20), (3, 4), (0x8000_0007, 100), (u64::MAX, 10), (u64::MAX, 1000)] {
        let (mut map, mut model) =
            (Map::with_hasher(Masked(mask, DefaultHasher::new())), Model::new());
        for _ in 0..40_000 {
            let (key, value) = (random.random_range(0..keys), random.random());
            match random.random_range(0..5) {
                0 | 1 => assert_eq!(map.insert(key, value), model.insert(key, value)),
                2 => assert_eq!(map.remove(&key), model.remove(&key)),
                3 => assert_eq!(
                    map.entry(key).and_modify(|held| *held /= 2).or_insert(value),
                    model.entry(key).and_modify(|held| *held /= 2).or_insert(value)
                ),
                _ => assert_eq!(map.get(&key), model.get(&key)),
            }
            if random.random_ratio(1, keys) {
                sweep(&mut map, &mut model, &mut random);
            }
            assert_eq!(map.len(), model.len());
        }
    }
}

#[test]
fn reuses_its_memory_after_a_peak() {
    let mut map: DynaHash<String, u32> = (0..1000).map(|n| (n.to_string(), n)).collect();
    let bytes = map.allocated_bytes();
    for round in 0..5 {
        map.clear();
        map.extend((0..1000).map(|n| (n.to_string(), n + round)));
        assert_eq!((map["7"], map.allocated_bytes()), (7 + round, bytes));
    }
}

#[test]
fn a_clone_has_the_room_that_it_claims() {
    let mut map = (0..600).map(|n| (n, n)).collect::<DynaHash<u32, u32>>().clone();
    let bytes = map.allocated_bytes();
    map.extend((0..map.capacity() as u32).map(|n| (n, n)));
    assert_eq!(map.allocated_bytes(), bytes);
}
