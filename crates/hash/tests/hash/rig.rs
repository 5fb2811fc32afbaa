//! An index over a log that keeps its records and can fail, and a model to compare it with.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use highkey_core::*;
use highkey_hash::{HashFormat, HashIndex, HashOptions, describe_record, record_name};
use highkey_key::{KeyBuf, Schema};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

pub(crate) type Index = HashIndex<MemoryStore, Arc<Tape>>;

/// Record `n`, counted from 0, ends at position `n + 1`.
pub(crate) struct Tape {
    records: Mutex<Vec<Vec<u8>>>,
    /// How many records the disk has room for.
    pub(crate) room: AtomicUsize,
}

impl Tape {
    pub(crate) fn new() -> Arc<Tape> {
        Arc::new(Tape { records: Mutex::default(), room: usize::MAX.into() })
    }

    pub(crate) fn records(&self) -> Vec<Vec<u8>> {
        self.records.lock().unwrap().clone()
    }

    pub(crate) fn len(&self) -> usize {
        self.records.lock().unwrap().len()
    }

    /// The records from `start` on, as a dump shows them.
    pub(crate) fn dump(&self, start: usize) -> Vec<String> {
        let show = |bytes: &Vec<u8>| {
            let record = LoggedRecord::decode(bytes).unwrap();
            let name = record_name(record.label().kind).unwrap();
            describe_record(&record).map_or(name.to_owned(), |count| format!("{name} {count}"))
        };
        self.records.lock().unwrap()[start..].iter().map(show).collect()
    }
}

impl Log for Tape {
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        let (mut records, mut bytes) = (self.records.lock().unwrap(), Vec::new());
        if records.len() >= self.room.load(SeqCst) {
            let full = std::io::ErrorKind::StorageFull.into();
            return Err(Error::io("write", Path::new("tape"), full));
        }
        record.encode(None, &mut bytes);
        records.push(bytes);
        Ok(Lsn(records.len() as u64))
    }

    fn flush(&self, _through: Lsn) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn random() -> Pcg64 {
    Pcg64::seed_from_u64(test_seed())
}

pub(crate) fn schema() -> Schema {
    "n:int8,padding:text".parse().unwrap()
}

pub(crate) fn options() -> HashOptions {
    HashOptions::new().with_seed(test_seed())
}

pub(crate) fn create(options: HashOptions) -> Index {
    HashIndex::create(schema(), MemoryStore::new(), Tape::new(), options).unwrap()
}

pub(crate) fn with_buckets_of(entries: u32) -> Index {
    create(options().with_entries_per_bucket(entries))
}

/// Key number `n`, about `width` bytes long.
pub(crate) fn key(n: u64, width: usize) -> Vec<u8> {
    thread_local!(static SCHEMA: Schema = schema());
    let mut key = KeyBuf::new();
    SCHEMA.with(|schema| schema.encode_key((n as i64, "x".repeat(width)), &mut key)).unwrap();
    key.to_vec()
}

/// Keys of all widths, one of which is very common.
pub(crate) fn mixed_key(random: &mut Pcg64, distinct: u64) -> Vec<u8> {
    let n = if random.random_bool(0.2) { 3 } else { random.random_range(0..distinct) };
    key(n, [0, 10, 130, 700, 2600][n as usize % 5])
}

/// The index that recovery would make of these records, with a log that continues them.
pub(crate) fn recover(records: &[Vec<u8>]) -> Index {
    let (store, tape) = (MemoryStore::new(), Tape::new());
    for (lsn, bytes) in (1..).zip(records) {
        replay(&store, &HashFormat, &LoggedRecord::decode(bytes).unwrap(), Lsn(lsn)).unwrap();
    }
    *tape.records.lock().unwrap() = records.to_vec();
    HashIndex::open(schema(), store, tape).unwrap()
}

pub(crate) fn pages(store: &impl PageStore) -> Vec<Page> {
    (0..store.page_count())
        .map(|id| store.read(PageId(id), Access::Scan).unwrap().clone())
        .collect()
}

/// The row ids of every key that was ever inserted, in order.
#[derive(Clone, Default)]
pub(crate) struct Model(pub(crate) BTreeMap<Vec<u8>, Vec<Tid>>);

impl Model {
    pub(crate) fn insert(&mut self, key: &[u8], tid: Tid) {
        let tids = self.0.entry(key.to_vec()).or_default();
        tids.insert(tids.partition_point(|&held| held < tid), tid);
    }

    pub(crate) fn delete(&mut self, key: &[u8], tid: Tid) -> bool {
        let Some(tids) = self.0.get_mut(key) else { return false };
        tids.binary_search(&tid).map(|place| tids.remove(place)).is_ok()
    }

    pub(crate) fn rows(&self) -> u64 {
        self.0.values().map(|tids| tids.len() as u64).sum()
    }

    #[track_caller]
    pub(crate) fn verify(&self, index: &HashIndex<impl PageStore, impl Log>) {
        let report = index.check().unwrap();
        assert!(report.is_sound(), "{report}");
        assert_eq!((report.entries, index.shape().unwrap().rows), (self.rows(), self.rows()));
        for (key, tids) in &self.0 {
            assert_eq!(&index.get(key).unwrap(), tids);
            let first = index.first(key).unwrap();
            assert!(first.map_or(tids.is_empty(), |tid| tids.contains(&tid)));
        }
    }
}
