//! Readers beside writers, splits, compaction and replay.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use highkey_buffer::BufferPool;
use highkey_core::*;
use highkey_deadline::Deadline;
use highkey_hash::{HashIndex, Session};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::rig::*;

const KEYS: u64 = 150;
const WIDTH: usize = 400;
/// Rows below this are inserted first and never deleted.
const STABLE: u64 = 2 * KEYS;

fn insert_stable_rows(index: &HashIndex<impl PageStore, impl Log>) -> Model {
    let mut model = Model::default();
    for row in 0..STABLE {
        index.insert(&key(row % KEYS, WIDTH), Tid(row)).unwrap();
        model.insert(&key(row % KEYS, WIDTH), Tid(row));
    }
    model
}

fn assert_no_miss_or_repeat(index: &HashIndex<impl PageStore, impl Log>) {
    for n in 0..KEYS {
        let tids = index.get(&key(n, WIDTH)).unwrap();
        assert_eq!(tids.get(..2), Some(&[Tid(n), Tid(n + KEYS)][..]));
        assert!(tids.is_sorted_by(|a, b| a < b));
    }
    let mut stable = 0;
    index
        .for_each_entry(|_, tid| {
            stable += u64::from(tid.0 < STABLE);
            Ok(())
        })
        .unwrap();
    assert_eq!(stable, STABLE);
}

/// Runs `work` while other threads repeat each of `beside`.
fn while_repeating<T>(beside: &[&(dyn Fn() + Sync)], work: impl FnOnce() -> T) -> T {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let _deadline = Deadline::start();
    let done = &AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = Stop(done);
        for task in beside {
            scope.spawn(move || {
                while !done.load(SeqCst) {
                    task();
                    thread::yield_now();
                }
            });
        }
        work()
    })
}

/// Returns the entries that it leaves in the index.
fn write(index: &HashIndex<impl PageStore, impl Log>, writer: u64, steps: u64) -> Vec<(u64, Tid)> {
    let mut random = Pcg64::seed_from_u64(test_seed() + writer);
    let _taken = inject::fail("hash.count.try-metapage", move |hit| hit as u64 % 8 < writer);
    let (mut session, mut held) = (Session::new(), Vec::new());
    for step in 0..steps {
        if !held.is_empty() && random.random_bool(0.35) {
            let (n, tid) = held.swap_remove(random.random_range(0..held.len()));
            assert!(session.delete(&index, &key(n, WIDTH), tid).unwrap());
        } else {
            let (n, tid) = (random.random_range(0..KEYS), Tid(STABLE + writer * steps + step));
            session.insert(&index, &key(n, WIDTH), tid).unwrap();
            held.push((n, tid));
        }
    }
    held
}

fn hammer(index: &HashIndex<impl PageStore, impl Log>, writers: u64, steps: u64) -> Model {
    let _deadline = Deadline::start();
    let mut model = insert_stable_rows(index);
    let (read, vacuum) = (|| assert_no_miss_or_repeat(index), || _ = index.vacuum().unwrap());
    let held: Vec<_> = while_repeating(&[&read, &vacuum], || {
        thread::scope(|scope| {
            let writers: Vec<_> =
                (0..writers).map(|n| scope.spawn(move || write(index, n, steps))).collect();
            writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
        })
    });
    held.into_iter().for_each(|(n, tid)| model.insert(&key(n, WIDTH), tid));
    model.verify(index);
    assert_eq!(index.counted_rows().unwrap(), model.rows() as i64);
    assert_eq!(index.stats().splits_interrupted, 0);
    model
}

#[test]
fn lookups_neither_miss_nor_repeat_beside_writers_or_beside_their_replay() {
    hammer_and_replay(45, 6000);
}

#[test]
fn nor_do_they_while_long_chains_are_sorted_and_merged() {
    hammer_and_replay(700, 1000);
}

fn hammer_and_replay(entries_per_bucket: u32, steps: u64) {
    let primary = with_buckets_of(entries_per_bucket);
    let model = hammer(&primary, 8, steps);
    let records = primary.log().records();

    let prefix = with_buckets_of(entries_per_bucket);
    insert_stable_rows(&prefix);
    let standby = recover(&records[..prefix.log().len()]);
    let read = || assert_no_miss_or_repeat(&standby);
    while_repeating(&[&read, &read], || {
        for (lsn, bytes) in (1..).zip(&records).skip(prefix.log().len()) {
            standby.replay(&LoggedRecord::decode(bytes).unwrap(), Lsn(lsn)).unwrap();
        }
    });
    model.verify(&standby);
    assert_eq!(standby.shape().unwrap(), primary.shape().unwrap());
    assert!(pages(standby.store()) == pages(primary.store()));
}

#[test]
fn a_standby_does_not_show_an_entry_twice_that_was_deleted_and_inserted_again() {
    let _deadline = Deadline::start();
    // Three fit on a page, so row 3 is on the first overflow page, and comes back on the third.
    for (rows, is_splitting) in [(10, false), (11, true)] {
        let (primary, key) = (with_buckets_of(10), key(1, 2600));
        let _stuck = inject::fail("hash.split.moved", |_| true);
        (0..rows).for_each(|row| primary.insert(&key, Tid(row)).unwrap());
        assert_eq!(primary.check().unwrap().unfinished, u64::from(is_splitting));
        let (standby, start) = (recover(&primary.log().records()), primary.log().len());
        let mut order = Vec::new();
        primary.for_each_match(&key, |tid| order.push(tid)).unwrap();
        assert!(primary.delete(&key, order[3]).unwrap());
        primary.insert(&key, order[3]).unwrap();

        let (mut seen, (done, replayed)) = (Vec::new(), mpsc::channel());
        let replay = || {
            for (lsn, bytes) in (1..).zip(primary.log().records()).skip(start) {
                standby.replay(&LoggedRecord::decode(&bytes).unwrap(), Lsn(lsn)).unwrap();
            }
            done.send(()).unwrap();
        };
        thread::scope(|scope| {
            let visit = |tid| {
                seen.push(tid);
                if tid == order[6] {
                    scope.spawn(replay);
                    // The replay must wait for this lookup. The pause is its chance not to.
                    let _ = replayed.recv_timeout(Duration::from_millis(200));
                }
            };
            standby.for_each_match(&key, visit).unwrap();
        });
        assert_eq!(seen, order);
        assert!(pages(standby.store()) == pages(primary.store()));
    }
}

#[test]
fn writers_make_progress_in_a_tiny_pool_and_the_file_reopens() {
    let (folder, log) = (tempfile::tempdir().unwrap(), Arc::new(CountingLog::new()));
    let path = folder.path().join("index");
    let pool = BufferPool::new(BufferPool::MIN_BYTES * 3 / 2, log.clone()).unwrap();
    let open = |mode| pool.open(FileId(1), OsDisk.open(&path, mode).unwrap()).unwrap();

    let options = options().with_entries_per_bucket(45);
    let index = HashIndex::create(schema(), open(OpenMode::Create), log.clone(), options).unwrap();
    let model = hammer(&index, 4, 2500);
    assert!(pool.stats().evictions > 1000);
    index.store().flush().unwrap();
    drop(index);
    model.verify(&HashIndex::open(schema(), open(OpenMode::Read), log).unwrap());
}

#[test]
fn lookups_and_writes_run_between_the_steps_of_every_split_and_compaction() {
    let index = Arc::new(with_buckets_of(100));
    let mut model = insert_stable_rows(&*index);
    let beside = index.clone();
    let row = |hit: usize| (key(hit as u64 % KEYS, WIDTH), Tid((1 << 40) + hit as u64));
    let steps = inject::on("hash.sweep.next-page", move |hit| {
        assert_no_miss_or_repeat(&*beside);
        beside.insert(&row(hit).0, row(hit).1)
    });
    (STABLE..1500).for_each(|row| index.insert(&key(row % KEYS, WIDTH), Tid(row)).unwrap());
    let report = index.delete_where(|_, tid| (STABLE..1500).contains(&tid.0)).unwrap();
    assert!(report.pages_freed > 20 && steps.hits() > 100);
    (0..steps.hits()).map(row).for_each(|(key, tid)| model.insert(&key, tid));
    model.verify(&*index);
}

#[test]
fn a_reader_whose_mapping_is_stale_finds_the_new_buckets() {
    let primary = with_buckets_of(10);
    let start = primary.log().len();
    insert_stable_rows(&primary);
    let records = primary.log().records();
    let standby = recover(&records[..start]);
    // As a reader sees things between a record's replay and the update of the mapping.
    for (lsn, bytes) in (1..).zip(&records).skip(start) {
        let record = LoggedRecord::decode(bytes).unwrap();
        replay(standby.store(), &highkey_hash::HashFormat, &record, Lsn(lsn)).unwrap();
    }
    assert_no_miss_or_repeat(&standby);
}
