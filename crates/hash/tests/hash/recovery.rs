//! Crashes and a full disk, at every record.

use std::sync::atomic::Ordering::SeqCst;

use highkey_core::*;
use rand::RngExt;

use crate::rig::*;

#[test]
fn every_prefix_of_the_log_is_a_sound_index_that_goes_on() {
    let (random, index, mut model) = (&mut random(), with_buckets_of(12), Model::default());
    // The model as of each record. A write's own record comes before any split that it causes.
    let (start, mut models) = (index.log().len(), vec![model.clone()]);
    for row in 0..260 {
        let key = mixed_key(random, 30);
        match model.0.get(&key).and_then(|tids| tids.first().copied()) {
            _ if row % 130 == 129 => _ = index.vacuum().unwrap(),
            Some(tid) if random.random_bool(0.3) => {
                assert!(index.delete(&key, tid).unwrap() && model.delete(&key, tid));
            }
            _ => {
                index.insert(&key, Tid(row)).unwrap();
                model.insert(&key, Tid(row));
            }
        }
        models.resize(index.log().len() + 1 - start, model.clone());
    }

    let (records, mut unfinished) = (index.log().records(), 0);
    for (end, mut model) in (start..).zip(models) {
        let index = recover(&records[..end]);
        model.verify(&index);
        assert_eq!(index.counted_rows().unwrap(), model.rows() as i64);
        unfinished += index.check().unwrap().unfinished;
        if end % 2 == 0 {
            index.vacuum().unwrap();
        } else {
            index.insert(&key(99, 0), Tid(0)).unwrap();
            model.insert(&key(99, 0), Tid(0));
        }
        model.verify(&index);
        assert_eq!(index.check().unwrap().unfinished, 0);
    }
    assert!(unfinished > 10);
}

#[test]
fn a_disk_that_fills_at_any_step_of_a_split_loses_nothing_and_the_split_resumes() {
    for steps in 0.. {
        let (index, mut model) = (with_buckets_of(60), Model::default());
        let mut insert = |row| {
            index.insert(&key(row, 900), Tid(row))?;
            model.insert(&key(row, 900), Tid(row));
            Ok::<_, Error>(model.clone())
        };
        (0..60).for_each(|row| drop(insert(row).unwrap()));
        index.log().room.store(index.log().len() + 1 + steps, SeqCst);
        let so_far = insert(60).expect("the entry is in, though its split is not");
        so_far.verify(&index);
        if index.stats().splits_interrupted == 0 {
            assert!(steps >= 8, "the split had a chain to move");
            break;
        }
        assert_eq!(insert(61).err().unwrap().io_kind(), Some(std::io::ErrorKind::StorageFull));
        assert!(index.vacuum().is_err());
        so_far.verify(&index);

        index.log().room.store(usize::MAX, SeqCst);
        insert(61).unwrap().verify(&index);
        assert_eq!((index.shape().unwrap().buckets, index.check().unwrap().unfinished), (2, 0));
    }
}

#[test]
fn a_split_that_stays_open_serves_inserts_and_deletes_on_both_sides() {
    for pages_moved in 0..6 {
        let (index, mut model) = (with_buckets_of(60), Model::default());
        let stuck = inject::fail("hash.sweep.next-page", move |hit| hit >= pages_moved);
        for row in 0..150 {
            index.insert(&key(row, 900), Tid(row)).unwrap();
            model.insert(&key(row, 900), Tid(row));
        }
        for row in (0..150).step_by(3) {
            assert!(index.delete(&key(row, 900), Tid(row)).unwrap());
            model.delete(&key(row, 900), Tid(row));
        }
        model.verify(&index);
        assert_eq!(index.check().unwrap().unfinished, 1);
        drop(stuck);
        assert_eq!(index.vacuum().unwrap().rows, 100);
        model.verify(&index);
        assert_eq!(index.check().unwrap().unfinished, 0);
    }
}

#[test]
fn a_chain_that_is_freed_after_a_crash_gives_its_pages_to_the_next() {
    let index = with_buckets_of(1000);
    let start = index.log().len();
    (0..40).for_each(|row| index.insert(&key(1, 2000), Tid(row)).unwrap());
    let records = index.log().records();
    for (rows, end) in (0..).zip(start..=records.len()) {
        let index = recover(&records[..end]);
        let before = index.shape().unwrap();
        assert_eq!(index.delete_where(|_, _| true).unwrap().pages_freed, before.overflow_pages);

        let index = recover(&index.log().records());
        assert_eq!(index.shape().unwrap().free_pages, before.overflow_pages);
        assert!(index.check().unwrap().is_sound());
        (0..rows).for_each(|row| index.insert(&key(2, 2000), Tid(row)).unwrap());
        assert_eq!(index.shape().unwrap(), before);
    }
}
