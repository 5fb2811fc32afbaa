//! One thread's operations, beside a model.

use std::sync::Arc;

use highkey_core::*;
use highkey_hash::{BuildPlan, HashIndex, HashOptions, MAX_KEY_SIZE};
use highkey_key::{KeyBuf, Schema};
use rand::RngExt;

use crate::rig::*;

#[test]
fn random_operations_match_a_model_and_replay_to_the_same_pages() {
    let random = &mut random();
    let fixed = |entries| options().with_entries_per_bucket(entries);
    for options in [options(), fixed(1), fixed(40), fixed(900).with_lossy(true)] {
        let (index, mut model) = (create(options), Model::default());
        for step in 1..=9000 {
            let (key, tid) =
                (mixed_key(random, 400), Tid(random.random_range(0..12) << (step % 3 * 30)));
            if random.random_bool(0.6) {
                index.insert(&key, tid).unwrap();
                model.insert(&key, tid);
            } else {
                let held = index.contains(&key, tid).unwrap();
                assert_eq!(index.delete(&key, tid).unwrap(), held);
                assert_eq!(model.delete(&key, tid), held);
            }
            if step % 3000 == 0 {
                model.verify(&index);
                assert_eq!(index.counted_rows().unwrap(), model.rows() as i64);
                let (before, dead) = (model.rows(), |tid: Tid| tid.0 % 5 == step / 3000);
                let report = index.delete_where(|_, tid| dead(tid)).unwrap();
                model.0.values_mut().for_each(|tids| tids.retain(|&tid| !dead(tid)));
                assert_eq!(
                    (report.rows, report.entries_removed),
                    (model.rows(), before - model.rows())
                );
                model.verify(&index);
            }
        }
        let recovered = recover(&index.log().records());
        assert!(pages(recovered.store()) == pages(index.store()));
        model.verify(&recovered);
    }
}

#[test]
fn a_bulk_build_is_counted_exactly_and_goes_on_growing() {
    let random = &mut random();
    // 2,040 buckets fill a page of the directory.
    for (rows, each, lossy) in [(0, 5, false), (1, 1, false), (2040, 1, true), (5000, 70, false)] {
        let entries: Vec<_> = (0..rows).map(|row| (mixed_key(random, 900), Tid(row))).collect();
        let options = options().with_entries_per_bucket(each).with_lossy(lossy);
        let (store, log) = (MemoryStore::new(), Tape::new());
        let index = HashIndex::build(schema(), store, log, options, entries.clone()).unwrap();
        let mut model = Model::default();
        entries.iter().for_each(|(key, tid)| model.insert(key, *tid));
        model.verify(&index);
        let shape = index.shape().unwrap();
        assert_eq!(shape.counted_rows, rows as i64);
        assert_eq!(shape.buckets, rows.div_ceil(each.into()).max(1));

        for row in 0..300 {
            index.insert(&key(row, 5), Tid(row)).unwrap();
            model.insert(&key(row, 5), Tid(row));
        }
        model.verify(&recover(&index.log().records()));
        assert_eq!(index.shape().unwrap().buckets, (rows + 300).div_ceil(each.into()));
    }
}

#[test]
fn a_bulk_build_refuses_entries_out_of_order() {
    let mut plan = BuildPlan::new(options().with_entries_per_bucket(1));
    let mut planned: Vec<_> =
        (0..100).map(|n| plan.add(&key(n, 0), Tid(n)).unwrap().to_vec()).collect();
    planned.sort();
    let mut loader = HashIndex::bulk_load(schema(), MemoryStore::new(), Tape::new(), plan).unwrap();
    loader.push(&planned[99], Tid(0)).unwrap();
    assert!(matches!(loader.push(&planned[0], Tid(0)), Err(Error::InvalidInput(_))));
}

#[test]
fn only_a_lossy_index_takes_keys_over_the_limit() {
    let (exact, lossy) = (create(options()), create(options().with_lossy(true)));
    for row in 0..3 {
        exact.insert(&[7; MAX_KEY_SIZE], Tid(u64::MAX - row)).unwrap();
    }
    assert_eq!(exact.shape().unwrap().overflow_pages, 0);
    let refusal = exact.insert(&[7; MAX_KEY_SIZE + 1], Tid(0));
    assert!(matches!(refusal, Err(Error::KeyTooLarge { limit: MAX_KEY_SIZE, .. })));
    assert_eq!(exact.first(&[7; MAX_KEY_SIZE + 1]).unwrap(), None);

    lossy.insert(&key(1, 1 << 20), Tid(5)).unwrap();
    assert_eq!(lossy.get(&key(1, 1 << 20)).unwrap(), [Tid(5)]);
    assert_eq!(lossy.get(&key(2, 1 << 20)).unwrap(), []);
}

#[test]
fn both_zeros_are_one_key_and_so_are_all_nans() {
    let schema: Schema = "x:float8".parse().unwrap();
    let encode = |value: f64| {
        let mut key = KeyBuf::new();
        schema.encode_key(value, &mut key).unwrap();
        key
    };
    let values = [0.0, -0.0, f64::NAN, -f64::NAN, f64::from_bits(0x7FF0_0000_0000_0123)];
    for lossy in [false, true] {
        let options = options().with_lossy(lossy).with_entries_per_bucket(1);
        let index =
            HashIndex::create(schema.clone(), MemoryStore::new(), Tape::new(), options).unwrap();
        (0..).zip(values).for_each(|(row, value)| index.insert(&encode(value), Tid(row)).unwrap());
        for value in values {
            let expected = if value == 0.0 { 0..2 } else { 2..5 };
            assert!(index.get(&encode(value)).unwrap().into_iter().eq(expected.map(Tid)));
        }
    }
}

#[test]
fn a_note_is_in_the_one_record_that_does_the_work() {
    let index = with_buckets_of(5);
    let mut expected = Vec::new();
    for row in 0..40 {
        index.insert_noted(&key(row / 10, 2000), Tid(row), &[1, row as u8]).unwrap();
        expected.push(vec![1, row as u8]);
    }
    assert!(index.delete_noted(&key(0, 2000), Tid(9), b"gone").unwrap());
    assert!(!index.delete_noted(&key(0, 2000), Tid(9), b"absent").unwrap());
    expected.push(b"gone".to_vec());

    let records = index.log().records();
    let notes = records.iter().map(|bytes| LoggedRecord::decode(bytes).unwrap().label().note);
    assert_eq!(notes.filter(|note| !note.is_empty()).collect::<Vec<_>>(), expected);
    assert!(index.log().dump(0).iter().any(|line| line == "hash/overflow ntuples +1"));
}

#[test]
fn vacuum_removes_the_rows_that_the_table_calls_dead() {
    let mut index = with_buckets_of(50);
    (0..1000).for_each(|row| index.insert(&key(row % 7, 100), Tid(row)).unwrap());
    index.set_visibility(Arc::new(|tid: Tid| tid.0 >= 10));
    assert_eq!(index.vacuum().unwrap().entries_removed, 990);
    assert_eq!(index.get(&key(2, 100)).unwrap(), [Tid(2), Tid(9)]);
    assert_eq!(index.shape().unwrap().overflow_pages, 0);
}

#[test]
fn keys_that_collide_under_one_seed_are_candidates_only_in_a_lossy_index() {
    // With seed 1 they share the 48 bits that are stored, which also pins the hash function.
    let (a, b) = (10_456_u32.to_be_bytes(), 27_320_738_u32.to_be_bytes());
    for (seed, lossy, found) in [(1, true, 2), (2, true, 1), (1, false, 1)] {
        let index = create(options().with_seed(seed).with_lossy(lossy));
        index.insert(&a, Tid(0)).unwrap();
        index.insert(&b, Tid(1)).unwrap();
        let reopened = recover(&index.log().records());
        assert_eq!(reopened.get(&a).unwrap(), [Tid(0), Tid(1)][..found]);
    }
    assert_ne!(HashOptions::new().seed, HashOptions::new().seed);
}
