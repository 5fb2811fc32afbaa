//! Running out of descriptors, frames, threads, disk or memory fails one call at most.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use highkey::{Error, Result, Tid};
use highkey_core::inject;
use highkey_deadline::Deadline;
use highkey_sim::Fault;
use highkey_stress::{kill, run_short};

use super::*;

/// The default sizes, on the simulated disk.
fn usual(disk: &SimDisk) -> Options {
    Options::new().with_disk(disk.shared())
}

#[track_caller]
fn expect_full<T>(outcome: Result<T>) {
    let error = outcome.err().expect("it should have failed");
    assert_eq!(error.io_kind(), Some(std::io::ErrorKind::StorageFull), "{error}");
}

/// Adds rows until the disk is full, and returns how many.
fn fill(mut add: impl FnMut(u32) -> Result<()>) -> u32 {
    (0..).find(|&n| add(n).map_err(|error| expect_full::<()>(Err(error))).is_err()).unwrap()
}

#[test]
fn seeded_shortages_stop_nothing_and_lose_nothing() {
    let seed = test_seed();
    let tallies: Vec<_> = (seed..seed + 8).map(|seed| run_short(seed, 10).unwrap()).collect();
    assert!(tallies.iter().all(|tally| tally.crashes > 0), "{tallies:?}");
    assert!(tallies.iter().any(|tally| tally.refusals > 0), "{tallies:?}");
}

#[test]
fn many_indexes_are_written_checked_backed_up_and_reopened_with_few_descriptors() {
    let disk = SimDisk::new(test_seed());
    disk.limit_descriptors(Some(24));
    let options = usual(&disk).with_cache_bytes(1 << 20);
    let db = options.open(FOLDER).unwrap();
    let indexes =
        Vec::from_iter((0..200).map(|n| db.create_index(&n.to_string(), "n:int4").unwrap()));
    let mut batch = db.batch();
    (0..).zip(&indexes).for_each(|(n, index)| _ = batch.insert(index, 7, n).unwrap());
    batch.commit().unwrap();
    db.source().backup("/backup").unwrap();
    highkey_stress::cut_power(&disk, (db, indexes));

    for folder in [FOLDER, "/backup"] {
        for open in [Options::open_read_only, Options::open] {
            let db = open(&options, folder).unwrap();
            (0..200).for_each(|n| assert_eq!(rows(&db.index(&n.to_string()).unwrap()), [n]));
        }
    }
    assert!(disk.limits_met() > 0);
}

#[test]
fn no_more_index_files_are_open_than_the_options_allow() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.options.clone().with_open_files(4).open(FOLDER).unwrap();
    let before = bench.disk.descriptors();
    let scans = (0..20).map(|n| {
        let index = bench.wide(&db, n..n + 30);
        let scan = index.scan().unwrap();
        db.drop_index("wide").unwrap();
        assert!(bench.disk.descriptors() <= before + 3);
        scan
    });
    for (n, scan) in (0..).zip(scans.collect::<Vec<_>>()) {
        assert_eq!(ids(scan.tids()), Vec::from_iter(n..n + 30));
    }
    assert_eq!(bench.files(FOLDER, ".index"), [""; 0]);
}

#[test]
fn a_sync_that_fails_as_a_file_makes_way_is_not_forgotten() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.options.clone().with_open_files(1).open(FOLDER).unwrap();
    let other = db.create_index("other", "n:int4").unwrap();
    db.close().unwrap();
    drop(other);
    let db = bench.options.clone().with_open_files(1).open(FOLDER).unwrap();
    bench.wide(&db, 0..200);
    // The first call is the sync that closes the file of `wide`.
    let syncs = bench.disk.calls().syncs;
    bench.disk.inject(Fault::FailOnce, 0);
    let _ = db.index("other");
    assert!(bench.disk.fault_fired() && bench.disk.calls().syncs > syncs);
    expect_error(db.checkpoint(), "cannot sync /db/2.index");
    bench.cut_power(db);
    expect_wide(&bench.open(), 0..200);
}

#[test]
fn a_batch_waits_out_a_shortage_that_starts_after_its_commit_point() {
    for fault in Fault::PASSING {
        let bench = Bench::new(Layout::Packed);
        let db = bench.options.clone().with_open_files(1).open(FOLDER).unwrap();
        let indexes = ["a", "b"].map(|name| db.create_index(name, "key:text").unwrap());
        let mut batch = db.batch();
        for (n, index) in (0..400).zip(indexes.iter().cycle()) {
            batch.insert(index, key(n), u64::from(n)).unwrap();
        }
        let disk = bench.disk.clone();
        let hook =
            inject::on("db.batch.before-step", move |_| Ok(()).inspect(|()| disk.inject(fault, 0)));
        let calls = bench.disk.calls().total;
        batch.commit().unwrap();
        assert!(hook.hits() > 0 && bench.disk.calls().total > calls + 50);
        bench.disk.heal();
        assert_eq!(indexes.map(|index| rows(&index).len()), [200, 200]);
    }
}

#[test]
fn forty_eight_threads_put_through_the_smallest_cache() {
    let _deadline = Deadline::start();
    let disk = SimDisk::new(test_seed());
    // Sixteen frames and one unlatched copy, each a page and 64 bytes.
    let db = usual(&disk).with_cache_bytes(17 * 8256).open(FOLDER).unwrap();
    let index = db.create_index("map", IndexOptions::new("key:text;n:int4").unique()).unwrap();
    let start = Barrier::new(48);
    thread::scope(|scope| {
        for thread in 0..48_u32 {
            let (index, start) = (&index, &start);
            scope.spawn(move || {
                start.wait();
                for n in (0..60).map(|n| n % 30 * 48 + thread) {
                    index.put(key(n), u64::from(n), n).unwrap();
                }
            });
        }
    });
    assert_eq!(rows(&index), Vec::from_iter(0..30 * 48));
    db.close().unwrap();
}

#[test]
fn a_database_works_without_the_threads_that_cannot_start_unless_commits_rely_on_one() {
    let bench = Bench::new(Layout::Packed);
    let options = Rig::SMALL.options(&bench.disk).with_background_threads(true);
    let hook = inject::fail("db.start-thread", |_| true);
    let db = options.open(FOLDER).unwrap();
    bench.wide(&db, 0..600);
    assert!(hook.hits() == 3 && db.stats().checkpoints > 1, "{:?}", db.stats());
    db.close().unwrap();
    expect_error(
        options.clone().with_commit_delay(Duration::from_millis(1)).open(FOLDER),
        "injected",
    );
    expect_wide(&options.open(FOLDER).unwrap(), 0..600);
}

#[test]
fn a_closed_database_of_ten_keys_takes_under_a_mebibyte_whatever_it_has_been_through() {
    for overwrites in [0, 3_000, 10_000, 30_010, 60_000, 80_000, 100_000] {
        let disk = SimDisk::new(test_seed());
        let options = usual(&disk).with_checkpoint_bytes(2 << 20);
        let db = options.open(FOLDER).unwrap();
        let index = db.create_index("ten", IndexOptions::new("key:int4;n:int8").unique()).unwrap();
        (0..10 + overwrites).for_each(|n| index.put(n % 10, 0, n).unwrap());
        if overwrites % 20 > 0 {
            db.checkpoint().unwrap();
        }
        db.close().unwrap();
        drop(index);
        assert!(disk.used_bytes() < 1 << 20, "{} after {overwrites}", disk.used_bytes());
        let index = options.open(FOLDER).unwrap().index("ten").unwrap();
        assert_eq!(index.value(9).unwrap(), Some(overwrites + 9));
    }
}

#[test]
fn a_disk_is_filled_with_entries_and_not_with_log_and_deleting_makes_room() {
    const CAPACITY: u64 = 6 << 20;
    for background in [false, true] {
        let disk = SimDisk::new(test_seed());
        disk.set_capacity(Some(CAPACITY));
        let db = usual(&disk).with_background_threads(background).open(FOLDER).unwrap();
        let index = db.create_index("wide", "key:text").unwrap();
        let count = fill(|n| index.insert(key(n), u64::from(n)).map(drop));
        db.checkpoint().unwrap();
        let size = disk.read_file(index.path().unwrap()).unwrap().len() as u64;
        assert!(size > CAPACITY * 3 / 4, "the index has only {size} bytes");

        (0..count / 2).for_each(|n| assert!(index.delete(key(n), u64::from(n)).unwrap()));
        index.vacuum().unwrap();
        assert!(index.shape().unwrap().free_pages > 100);
        let removed = index.delete_range(key(count / 2)..key(count - 10)).unwrap().entries_removed;
        assert_eq!(removed, u64::from(count - 10 - count / 2));
        (count..count + 500).for_each(|n| assert!(index.insert(key(n), u64::from(n)).unwrap()));
        assert_eq!(rows(&index), Vec::from_iter(u64::from(count) - 10..u64::from(count) + 500));
        db.close().unwrap();
    }
}

#[test]
fn on_a_disk_that_it_has_filled_a_database_opens_and_drops_an_index() {
    for (is_killed, batch_rows) in [(false, 1), (true, 1), (false, 300), (true, 300)] {
        let disk = SimDisk::new(test_seed());
        disk.set_capacity(Some(8 << 20));
        let db = usual(&disk).open(FOLDER).unwrap();
        let indexes = ["a", "b"].map(|name| db.create_index(name, "key:text").unwrap());
        let batches = fill(|number| {
            let mut batch = db.batch();
            for n in number * batch_rows..(number + 1) * batch_rows {
                batch.insert(&indexes[0], key(n), u64::from(n))?.insert(&indexes[1], key(n), 0)?;
            }
            batch.commit()
        });
        db.commit().unwrap();
        if is_killed {
            kill(&disk, (db, indexes))
        } else {
            db.close().map(|()| drop(indexes)).unwrap()
        }
        // Somebody else takes whatever is left.
        disk.set_capacity(Some(disk.used_bytes()));

        let db = usual(&disk).open(FOLDER).unwrap();
        db.drop_index("b").unwrap();
        let (index, count) = (db.index("a").unwrap(), batches * batch_rows);
        let mut batch = db.batch();
        batch.insert(&index, key(count), u64::from(count)).unwrap();
        batch.commit().unwrap();
        assert_eq!(rows(&index), Vec::from_iter(0..=u64::from(count)));
        db.close().unwrap();
    }
}

#[test]
fn threads_that_fill_a_disk_together_stop_nothing() {
    let _deadline = Deadline::start();
    let disk = SimDisk::new(test_seed());
    disk.set_capacity(Some(6 << 20));
    let db = usual(&disk).with_cache_bytes(1 << 20).open(FOLDER).unwrap();
    let index = db.create_index("map", IndexOptions::new("key:text").unique()).unwrap();
    let add = |thread: u32, n: u32| match thread % 2 {
        0 => index.put(key(n * 16 + thread), 0, ()),
        _ => index.insert(key(n * 16 + thread), 0).map(drop),
    };
    let count: u32 = thread::scope(|scope| {
        let threads =
            Vec::from_iter((0..16).map(|thread| scope.spawn(move || fill(|n| add(thread, n)))));
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    disk.set_capacity(None);
    index.put("more", 1, ()).unwrap();
    db.commit().unwrap();
    highkey_stress::cut_power(&disk, (db, index));
    let index = usual(&disk).open(FOLDER).unwrap().index("map").unwrap();
    assert_eq!(
        (rows(&index).len(), index.get("more").unwrap()),
        (count as usize + 1, Some(Tid(1)))
    );
}

#[test]
fn whoever_races_with_closing_is_told_that_the_database_is_closed() {
    let _deadline = Deadline::start();
    for round in 0..60 {
        let bench = Bench::on(SimDisk::new(test_seed() + round), Layout::Packed);
        let db = bench.open();
        let index = db.create_index("map", IndexOptions::new("key:text").unique()).unwrap();
        let start = Barrier::new(8);
        let act = |thread: u32, n: u32| match thread {
            0 => index.insert(key(2 * n), 0).map(drop),
            1 => index.put(key(2 * n + 1), 0, ()),
            2 => db.commit(),
            3 => db.checkpoint(),
            4 => index.get(key(n % 100)).map(drop),
            5 => db.create_index("passing", "n:int4").and_then(|_| db.drop_index("passing")),
            _ => index.vacuum().map(drop),
        };
        thread::scope(|scope| {
            for thread in 0..7 {
                let (act, start) = (&act, &start);
                scope.spawn(move || {
                    start.wait();
                    let error = (0..).find_map(|n| act(thread, n).err()).unwrap();
                    assert!(matches!(error, Error::Closed), "thread {thread}: {error}");
                });
            }
            start.wait();
            thread::sleep(Duration::from_micros(round * 50));
            db.clone().close().unwrap();
        });
    }
}
