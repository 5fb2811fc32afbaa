//! Deletes merge and sort a long chain, under snapshots and on a full disk.

use highkey::Tid;

use crate::{checked, hashed, new_database};

const ROWS: u64 = 1500;

fn key() -> String {
    "x".repeat(200)
}

/// Two orders of the rows that have nothing to do with each other.
fn scattered(step: u64) -> impl Iterator<Item = u64> {
    (0..ROWS).map(move |n| n * step % ROWS)
}

#[test]
fn snapshots_keep_their_rows_while_pages_are_sorted_merged_and_reused() {
    let (_, db) = new_database();
    let index = db.create_index("h", hashed("word:text", 100_000)).unwrap();
    scattered(611).for_each(|row| assert!(index.insert(key(), row).unwrap()));
    let (mut snapshots, first) = (Vec::new(), index.hash_shape().unwrap().pages);
    for (step, row) in scattered(277).enumerate() {
        if step % 100 < 2 {
            snapshots.push((db.snapshot().unwrap(), index.get_all(key()).unwrap()));
        }
        assert!(index.delete(key(), row).unwrap() && index.insert(key(), ROWS + row).unwrap());
    }
    let last = index.hash_shape().unwrap().pages;
    assert!(last * 2 <= first * 3, "{first} pages, then {last}");
    assert_eq!(index.get_all(key()).unwrap(), Vec::from_iter((ROWS..2 * ROWS).map(Tid)));
    for (snapshot, rows) in snapshots {
        assert_eq!(snapshot.get_all(&index, key()).unwrap(), rows);
    }
    assert_eq!(checked(&index), ROWS);
}

#[test]
fn on_a_full_disk_upkeep_leaves_a_commit_the_space_that_it_was_promised() {
    let (disk, db) = new_database();
    let index = db.create_index("h", hashed("n:int4", 1_000_000)).unwrap();
    // Sorting any of the last pages would log an image of each of the hundred before them.
    let late = Vec::from_iter(scattered(611).map(|n| 1 + n * 120));
    let rows = (0..ROWS * 60).map(|n| 2 * n).chain(late.iter().copied());
    rows.for_each(|row| assert!(index.insert(7, row).unwrap()));
    db.close().unwrap();
    drop(index);
    disk.set_capacity(Some(disk.used_bytes()));

    let db = crate::options(&disk).open("/db").unwrap();
    let index = db.index("h").unwrap();
    for rows in late.rchunks(3).take(20) {
        let mut batch = db.batch();
        rows.iter().for_each(|&row| _ = batch.delete(&index, 7, row).unwrap());
        batch.commit().unwrap();
    }
    assert_eq!(checked(&index), ROWS * 61 - 60);
}
