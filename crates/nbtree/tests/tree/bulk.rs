//! Bulk builds, from unsorted input.

use std::sync::Arc;

use highkey_core::{CountingLog, Error, MemoryStore, OsDisk, Tid};
use highkey_nbtree::{KeyRange, Sorter, Tree, TreeOptions, Uniqueness};
use highkey_page::Entry;
use rand::prelude::*;

use crate::support::*;

on_each_layout!(
    a_build_holds_its_input_sorted_with_or_without_spilling,
    a_build_follows_the_fill_factor,
    the_largest_keys_build_a_sound_tree_of_any_size,
    disorder_and_duplicate_keys_are_refused,
);

fn load<L: Layout>(
    schema: &str,
    options: TreeOptions,
) -> highkey_nbtree::BulkLoader<L, MemoryStore, CountingLog> {
    Tree::bulk_load(L::parse(schema), MemoryStore::new(), CountingLog::new(), options).unwrap()
}

fn a_build_holds_its_input_sorted_with_or_without_spilling<L: Layout>() {
    let (rng, folder, schema) =
        (&mut rng(), tempfile::tempdir().unwrap(), "a:text,b:int8".parse().unwrap());
    let mut row = || {
        let text =
            "shared prefix/".repeat(rng.random_range(0..3)) + &"z".repeat(rng.random_range(0..9));
        (
            key(&schema, (text.as_str(), rng.random_range(0..300))).to_vec(),
            Tid(rng.random_range(0..50)),
        )
    };
    let rows: Vec<_> = (0..40_000).map(|_| row()).collect();
    let expected: std::collections::BTreeSet<_> = rows.iter().cloned().collect();
    let mut by_tid = rows.clone();
    by_tid.sort_by_key(|row| row.1);
    for (rows, memory, spills) in
        [(&rows, 1 << 30, false), (&rows, 100_000, true), (&by_tid, 100_000, true)]
    {
        let mut sorter = Sorter::new(memory, Arc::new(OsDisk), folder.path().join("runs"));
        rows.iter().for_each(|(key, tid)| sorter.push(Entry::new(key, *tid)).unwrap());
        assert_eq!(sorter.spilled_runs() > 10, spills);
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
        let mut loader = load::<L>("a:text,b:int8", TreeOptions::new());
        sorter.finish(|entry| loader.push(entry).map(drop)).unwrap();

        let tree = loader.finish().unwrap();
        assert_sound(&tree);
        let mut cursor = tree.scan(KeyRange::all());
        let found = std::iter::from_fn(|| {
            cursor.next().unwrap().map(|entry| (entry.key.to_vec(), entry.tid))
        });
        assert!(found.eq(expected.iter().cloned()));
    }
}

fn a_build_follows_the_fill_factor<L: Layout>() {
    for fill_factor in [10, 50, 90, 100] {
        let mut loader = load::<L>("id:int8", TreeOptions::new().with_fill_factor(fill_factor));
        let schema = "id:int8".parse().unwrap();
        (0..100_000)
            .for_each(|n| assert!(loader.push(Entry::new(&key(&schema, n), Tid(n))).unwrap()));
        let shape = loader.finish().unwrap().shape().unwrap();
        assert!((shape.leaf_density - f64::from(fill_factor)).abs() < 2.0, "{shape:?}");
    }
}

fn the_largest_keys_build_a_sound_tree_of_any_size<L: Layout>() {
    let schema = "name:text".parse().unwrap();
    let largest = |n: u64| {
        key(&schema, format!("{:03}{}{}", n / 3, "x".repeat(L::LONGEST_TEXT - 4), n % 2).as_str())
    };
    for (count, fill_factor) in (0..30).chain([700]).flat_map(|count| [(count, 10), (count, 100)]) {
        let mut rows: Vec<_> =
            (0..count).map(|n| (largest(n).to_vec(), Tid(L::MAX_TID >> (n % 40)))).collect();
        rows.sort();
        let mut loader = load::<L>("name:text", TreeOptions::new().with_fill_factor(fill_factor));
        rows.iter().for_each(|(key, tid)| assert!(loader.push(Entry::new(key, *tid)).unwrap()));
        let tree = loader.finish().unwrap();
        assert_sound(&tree);
        assert_eq!(tids(&tree).len() as u64, count);
    }
}

fn disorder_and_duplicate_keys_are_refused<L: Layout>() {
    let mut loader = load::<L>(WIDE, TreeOptions::new().with_uniqueness(Uniqueness::NullsDistinct));
    let mut push = |n, tid| loader.push(Entry::new(&wide(n), Tid(tid)));
    assert!(push(5, 1).unwrap() && !push(5, 1).unwrap());
    assert!(matches!(push(5, 2), Err(Error::DuplicateKey { holder: Tid(1), .. })));
    assert!(push(4, 3).unwrap_err().to_string().starts_with("a bulk load needs sorted entries"));
    assert!(push(6, 4).unwrap());
    assert_eq!(tids(&loader.finish().unwrap()), [1, 4]);
}

#[test]
fn a_disk_that_fails_at_any_call_of_a_sort_gives_an_error() {
    let sort = |disk: &highkey_sim::SimDisk| {
        let (mut sorter, mut count) = (Sorter::new(80_000, disk.shared(), "runs"), 0);
        (0..240).try_for_each(|n| sorter.push(Entry::new(&wide(n * 7 % 240), Tid(n))))?;
        let take = |_: Entry<'_>| {
            count += 1;
            Ok(())
        };
        sorter.finish(take).map(|()| count)
    };
    for calls in 0.. {
        let disk = highkey_sim::SimDisk::new(calls);
        disk.inject(highkey_sim::Fault::FailOnce, calls);
        let outcome = sort(&disk);
        if !disk.fault_fired() {
            assert!(outcome.unwrap() == 240 && calls > 30, "{calls} calls");
            break;
        }
        assert!(matches!(outcome, Err(Error::Io { .. })), "{outcome:?}");
    }
}

#[test]
fn entries_that_fit_their_sort_handle_mix_with_those_that_do_not() {
    let (rng, folder) = (&mut rng(), tempfile::tempdir().unwrap());
    let mut rows = Vec::from_iter((0..20_000).map(|n| {
        let mut key = vec![0; rng.random_range(0..25)];
        key.last_mut().into_iter().for_each(|last| *last = *[0, 1, 255].choose(rng).unwrap());
        (key, Tid(n << (rng.random_range(0..2) * 32) | n), vec![7; rng.random_range(0..4) / 3])
    }));
    let mut expected = rows.clone();
    expected.sort();
    for (memory, tids_rise) in [(1 << 30, false), (50_000, false), (1 << 30, true)] {
        if tids_rise {
            rows.sort_by_key(|row| row.1);
        }
        let mut sorter = Sorter::new(memory, Arc::new(OsDisk), folder.path().join("runs"));
        for (key, tid, included) in &rows {
            sorter.push(Entry { key, tid: *tid, included }).unwrap();
        }
        let mut found = Vec::new();
        let take = |it: Entry<'_>| {
            found.push((it.key.to_vec(), it.tid, it.included.to_vec()));
            Ok(())
        };
        sorter.finish(take).unwrap();
        assert!(found == expected, "with {memory} bytes; row ids rise: {tids_rise}");
    }
}
