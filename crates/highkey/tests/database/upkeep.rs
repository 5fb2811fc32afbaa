//! With default settings, indexes stay small without a vacuum, whichever calls change them.
//!
//! The ignored tests are the same at full length, and print their figures.

use highkey::{Result, Shape};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

fn open() -> Database {
    let options = Options::new().with_disk(SimDisk::new(test_seed()).shared());
    options.with_checkpoint_bytes(4 << 20).with_background_threads(false).open(FOLDER).unwrap()
}

fn text(number: u64) -> String {
    format!("{number:012}-{:032x}", u128::from(number).wrapping_mul(u128::MAX / 7919))
}

/// How a queue's jobs come and go.
#[derive(Clone, Copy, Debug)]
enum Calls {
    Lone,
    Transactions,
}

/// Adds a job, and takes the first.
fn turn(db: &Database, queue: &Index, calls: Calls, job: u64) -> Result<()> {
    if let Calls::Lone = calls {
        queue.insert(text(job), job)?;
        let (key, row) = queue.first::<String>()?.expect("there is a job");
        return queue.delete(key, row).map(|found| assert!(found));
    }
    let mut tx = db.begin()?;
    tx.set_durable(false);
    tx.insert(queue, text(job), job)?;
    let (key, row) = tx.first::<String>(queue)?.expect("there is a job");
    tx.delete(queue, key, row)?;
    tx.commit()
}

fn run_queues(length: u64, laps: u64) {
    for (&layout, calls) in
        Layout::ALL.iter().flat_map(|it| [(it, Calls::Lone), (it, Calls::Transactions)])
    {
        let db = open();
        let queue =
            db.create_index("queue", IndexOptions::new("job:text").with_layout(layout)).unwrap();
        (0..length).for_each(|job| assert!(queue.insert(text(job), job).unwrap()));
        let (first, tenth) = (queue.shape().unwrap().pages, length * laps / 10);
        let visits = Vec::from_iter((0..10).map(|part| {
            let (before, start) = (db.stats().pages_visited, length + part * tenth);
            (start..start + tenth).for_each(|job| turn(&db, &queue, calls, job).unwrap());
            (db.stats().pages_visited - before) as f64 / tenth as f64
        }));
        let last = queue.shape().unwrap().pages;
        let case =
            format!("{layout:?}, {calls:?}: {first} pages, then {last}; visits {visits:.2?}");
        println!("{case}");
        assert!(last <= 3 * first && visits[9] < 1.2 * visits[0], "{case}");
        assert_eq!(rows(&queue).len() as u64, length);
    }
}

#[test]
fn a_queue_keeps_its_size_and_its_cost() {
    run_queues(700, 20);
}

#[test]
#[ignore = "takes minutes"]
fn a_queue_keeps_them_for_a_thousand_times_its_length() {
    run_queues(700, 1000);
}

fn thin(count: u64) {
    for (&layout, batch_rows) in Layout::ALL.iter().flat_map(|it| [(it, 1), (it, 500)]) {
        let (db, random) = (open(), &mut Pcg64::seed_from_u64(test_seed()));
        let index =
            db.create_index("i", IndexOptions::new("key:text").with_layout(layout)).unwrap();
        let mut numbers = Vec::from_iter(0..count);
        numbers.shuffle(random);
        numbers.iter().for_each(|&n| assert!(index.insert(text(n), n).unwrap()));
        let loaded = index.shape().unwrap();
        numbers.shuffle(random);
        for doomed in numbers[count as usize / 10..].chunks(batch_rows) {
            if let [n] = *doomed {
                assert!(index.delete(text(n), n).unwrap());
                continue;
            }
            let mut batch = db.batch();
            doomed.iter().for_each(|&n| _ = batch.delete(&index, text(n), n).unwrap());
            batch.apply().unwrap();
        }
        let after = |work: Result<()>| work.and_then(|()| index.shape()).unwrap();
        let thinned = after(Ok(()));
        let vacuumed = after(index.vacuum().map(drop));
        let compacted = after(db.compact().map(drop));
        let rebuilt = after(index.reindex(index.options()));

        let show = |it: &Shape| {
            format!("{} leaves {:.0}% full in {} pages", it.leaf_pages, it.leaf_density, it.pages)
        };
        let shapes = [&loaded, &thinned, &vacuumed, &compacted, &rebuilt].map(show);
        let case = format!("{layout:?}, {batch_rows} at a time: {shapes:?}");
        println!("{case}");
        assert!(thinned.leaf_density >= 40.0, "{case}");
        assert!(vacuumed.leaf_pages * 2 <= rebuilt.leaf_pages * 3, "{case}");
        assert!(compacted.pages * 2 <= rebuilt.pages * 3, "{case}");
        assert_eq!(rows(&index).len() as u64, count / 10);
    }
}

#[test]
fn a_thinned_tree_stays_dense_and_a_vacuum_and_a_compaction_bring_it_near_a_rebuild() {
    thin(25_000);
}

#[test]
#[ignore = "takes minutes"]
fn so_does_one_of_a_million_entries() {
    thin(1_000_000);
}

fn churn_a_hash_index(live: u64, keys: u64, turnovers: u64) {
    let (db, random) = (open(), &mut Pcg64::seed_from_u64(test_seed()));
    let hash = highkey::HashOptions::new().with_seed(test_seed());
    let index = db.create_index("h", IndexOptions::new("n:int8").with_hash(hash)).unwrap();
    let insert = |row| assert!(index.insert((row % keys) as i64, row).unwrap());
    let mut held = Vec::from_iter(0..live);
    held.iter().copied().for_each(insert);
    let first = index.hash_shape().unwrap().pages;
    for row in live..live * (1 + turnovers) {
        let old = std::mem::replace(&mut held[random.random_range(0..live as usize)], row);
        assert!(index.delete((old % keys) as i64, old).unwrap());
        insert(row);
    }
    let last = index.hash_shape().unwrap();
    println!("hash: {first} pages, then {}", last.pages);
    assert!(last.pages * 2 <= first * 3 && last.rows == live, "{first} pages, then {last:?}");
}

#[test]
fn a_hash_index_keeps_its_size_under_churn() {
    churn_a_hash_index(20_000, 5, 4);
}

#[test]
#[ignore = "takes minutes"]
fn a_larger_one_keeps_it_for_long() {
    churn_a_hash_index(60_000, 30, 50);
}
