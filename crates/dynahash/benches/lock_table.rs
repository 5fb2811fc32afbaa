//! A lock table's cycle (take a few, scan, release) after peaks of several sizes, and the price of
//! making it cheap. Every table hashes with the standard library's default.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;

use criterion::{BenchmarkId, Criterion};
use highkey_dynahash::DynaHash;
use indexmap::IndexMap;

const PEAKS: [u64; 3] = [1, 128, 8192];
const LOCKS_TAKEN: u64 = 4;
const FULL: u64 = 8192;

trait Locks: Default {
    const NAME: &str;
    fn take(&mut self, lock: u64);
    fn find(&self, lock: u64) -> Option<u64>;
    /// Visits and removes every entry, and returns the sum of their values.
    fn release_all(&mut self) -> u64;
    /// Heap bytes, without the allocator's own; for others' tables, worked out from their capacity
    /// and documented layout.
    fn bytes(&self) -> usize;

    fn holding(locks: u64) -> Self {
        let mut table = Self::default();
        (0..locks).for_each(|lock| table.take(lock));
        table
    }
}

macro_rules! locks {
    ($map:ident, $name:literal, $bytes:expr) => {
        impl Locks for $map<u64, u64> {
            const NAME: &str = $name;

            fn take(&mut self, lock: u64) {
                self.insert(lock, lock);
            }

            fn find(&self, lock: u64) -> Option<u64> {
                self.get(&lock).copied()
            }

            fn release_all(&mut self) -> u64 {
                let mut sum = 0;
                self.retain(|_, value| {
                    sum += *value;
                    false
                });
                sum
            }

            fn bytes(&self) -> usize {
                $bytes(self)
            }
        }
    };
}

locks!(DynaHash, "dynahash", DynaHash::allocated_bytes);
locks!(HashMap, "HashMap", |map: &Self| map.capacity() * 8 / 7 * 17);
locks!(IndexMap, "indexmap", |map: &Self| map.capacity() * 8 / 7 * 9 + map.capacity() * 24);

struct Chained {
    lock: u64,
    value: u64,
    next: Option<Box<Chained>>,
}

/// A chained table that is scanned bucket by bucket.
#[derive(Default)]
struct BucketScan {
    buckets: Vec<Option<Box<Chained>>>,
    len: usize,
    hasher: RandomState,
}

impl BucketScan {
    fn bucket(&self, lock: u64) -> usize {
        self.hasher.hash_one(lock) as usize & self.buckets.len().wrapping_sub(1)
    }

    fn search(&self, bucket: usize, lock: u64) -> Option<u64> {
        let first = self.buckets.get(bucket)?.as_deref();
        let mut chain = std::iter::successors(first, |node| node.next.as_deref());
        chain.find(|node| node.lock == lock).map(|node| node.value)
    }

    fn grow(&mut self) {
        let larger = (0..(2 * self.len).max(8)).map(|_| None).collect();
        for mut chain in std::mem::replace(&mut self.buckets, larger) {
            while let Some(mut node) = chain {
                let bucket = self.bucket(node.lock);
                chain = std::mem::replace(&mut node.next, self.buckets[bucket].take());
                self.buckets[bucket] = Some(node);
            }
        }
    }
}

impl Locks for BucketScan {
    const NAME: &str = "bucket scan";

    fn take(&mut self, lock: u64) {
        if self.len == self.buckets.len() {
            self.grow();
        }
        let bucket = self.bucket(lock);
        if self.search(bucket, lock).is_none() {
            let next = self.buckets[bucket].take();
            self.buckets[bucket] = Some(Box::new(Chained { lock, value: lock, next }));
            self.len += 1;
        }
    }

    fn find(&self, lock: u64) -> Option<u64> {
        self.search(self.bucket(lock), lock)
    }

    fn release_all(&mut self) -> u64 {
        let mut sum = 0;
        for bucket in self.buckets.iter_mut().filter(|bucket| bucket.is_some()) {
            while let Some(node) = bucket.take() {
                (sum, *bucket) = (sum + node.value, node.next);
            }
        }
        self.len = 0;
        sum
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.buckets[..]) + self.len * size_of::<Chained>()
    }
}

/// Over one doubling, since at any one size some tables are full and others have just grown.
fn report_bytes<T: Locks>() {
    let mut table = T::holding(FULL / 2);
    let take = |lock| {
        table.take(lock);
        table.bytes() as f64 / (lock + 1) as f64
    };
    let mut bytes: Vec<f64> = (FULL / 2..FULL).map(take).collect();
    bytes.sort_by(f64::total_cmp);
    let (low, high) = (bytes[0], bytes[bytes.len() - 1]);
    let mean = bytes.iter().sum::<f64>() / bytes.len() as f64;
    println!("bytes/{}: {mean:.1} an entry ({low:.1}-{high:.1})", T::NAME);
}

fn measure<T: Locks>(criterion: &mut Criterion) {
    for peak in PEAKS {
        let mut table = T::holding(peak);
        table.release_all();
        criterion.bench_with_input(
            BenchmarkId::new(format!("cycle/{}", T::NAME), peak),
            &LOCKS_TAKEN,
            |bencher, &taken| {
                bencher.iter(|| {
                    (0..taken).for_each(|lock| table.take(black_box(lock)));
                    assert_eq!(table.release_all(), taken * (taken - 1) / 2);
                });
            },
        );
    }
    report_bytes::<T>();
    let (table, mut lock) = (T::holding(FULL), 0);
    criterion.bench_function(&format!("lookup/{}", T::NAME), |bencher| {
        bencher.iter(|| {
            lock = (lock + 4099) % FULL;
            assert_eq!(table.find(black_box(lock)), Some(lock));
        });
    });
    criterion.bench_function(&format!("insert {FULL}/{}", T::NAME), |bencher| {
        bencher.iter(|| T::holding(black_box(FULL)));
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    measure::<DynaHash<u64, u64>>(&mut criterion);
    measure::<BucketScan>(&mut criterion);
    measure::<HashMap<u64, u64>>(&mut criterion);
    measure::<IndexMap<u64, u64>>(&mut criterion);
    criterion.final_summary();
}
