//! Recovery a page at a time, against recovery in the log's order.

use highkey_core::{OpenMode, PAGE_SIZE};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::*;

/// Loses power after random writes to two trees and a hash index, with checkpoints among them.
fn crashed(layout: Layout, seed: u64) -> SimDisk {
    let (disk, rng) = (SimDisk::new(seed), &mut Pcg64Mcg::seed_from_u64(seed));
    let options = Rig::SMALL.options(&disk).with_checkpoint_bytes(u64::MAX);
    let db = options.with_consistency_checks(false).open(FOLDER).unwrap();
    let tree = IndexOptions::new("key:text").with_layout(layout);
    let kinds = [tree.clone(), tree, IndexOptions::new("key:text").hashed()];
    let indexes: Vec<_> = ["a", "b", "c"]
        .into_iter()
        .zip(kinds)
        .map(|it| db.create_index(it.0, it.1).unwrap())
        .collect();
    let key = |number: u64| format!("{:x}", number.wrapping_mul(0x9E37_79B9_7F4A_7C15)).repeat(12);
    for step in 0..6000 {
        let (index, number) = (&indexes[rng.random_range(0..3)], rng.random_range(0..1500));
        match (step, rng.random_range(0..100)) {
            (1500, _) => db.checkpoint().unwrap(),
            (2500, _) => indexes[1].reindex(indexes[1].options()).map(drop).unwrap(),
            (4000 | 5000, _) => _ = indexes[0].delete_range(key(number)..).unwrap(),
            (4500, _) => indexes.iter().for_each(|index| _ = index.vacuum().unwrap()),
            (_, ..70) => _ = index.insert(key(number), number).unwrap(),
            (_, ..98) => _ = index.delete(key(number), number).unwrap(),
            _ => {
                let mut batch = db.batch();
                (number..number + 20).for_each(|it| _ = batch.insert(index, key(it), it).unwrap());
                batch.apply().unwrap();
            }
        }
    }
    db.commit().unwrap();
    highkey_stress::cut_power(&disk, (db, indexes));
    disk
}

/// The records that were replayed, the pages that were read, and the index files afterwards.
fn recover(disk: &SimDisk, in_order: bool, cache_pages: usize) -> (u64, u64, Vec<Vec<u8>>) {
    let bench = Bench::on(disk.fork(0), Layout::Packed);
    let options = bench.options.clone().with_cache_bytes(cache_pages * (PAGE_SIZE + 64));
    let db = options.with_consistency_checks(in_order).open(FOLDER).unwrap();
    let stats = db.stats();
    let read = |path: &String| {
        let file = bench.disk.open(path.as_ref(), OpenMode::Read).unwrap();
        let mut bytes = vec![0; file.size().unwrap() as usize];
        file.read_at(0, &mut bytes).map(|_| bytes).unwrap()
    };
    let files = bench.files(FOLDER, ".index").iter().map(read).collect();
    (stats.records_replayed, stats.cache_misses, files)
}

#[test]
fn both_orders_give_the_same_bytes_and_that_by_page_reads_less() {
    for (&layout, seed) in Layout::ALL.iter().zip(test_seed()..) {
        let disk = crashed(layout, seed);
        let (records, misses, files) = recover(&disk, true, 24);
        assert!(records > 3000 && files.len() == 3, "seed {seed}");
        // The backlog fills many times in the smaller, and never in the larger.
        for cache_pages in [24, 2000] {
            let by_page = recover(&disk, false, cache_pages);
            assert!(by_page.0 == records && by_page.2 == files, "seed {seed}, {cache_pages} pages");
            assert!(by_page.1 < misses / 2, "seed {seed}: {} misses against {misses}", by_page.1);
        }
    }
}
