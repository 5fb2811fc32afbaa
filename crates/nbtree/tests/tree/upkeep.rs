//! How full trees stay as they grow, shrink and churn, with no vacuum or with one.
//!
//! The targets of upkeep give the bounds: a queue stays within three times its first size, and is held
//! to less here; a thinned tree's leaves stay 40% full; and a vacuum leaves 1.5 times a rebuild's leaves.

use highkey_core::{CountingLog, MemoryStore, PageStore, Tid};
use highkey_key::KeyBuf;
use highkey_nbtree::{Change, KeyRange, Tree, TreeOptions};
use highkey_page::Entry;
use rand::prelude::*;

use crate::support::*;

on_each_layout!(
    a_queue_keeps_its_size_and_its_cost,
    a_thinned_tree_keeps_its_leaves_two_fifths_full,
    a_vacuum_comes_within_half_of_a_rebuild,
    an_emptied_tree_gives_back_its_pages_in_any_order,
    one_boundary_is_not_split_and_merged_over_and_over,
    dense_fills_leaves_with_random_keys,
    without_upkeep_deletes_free_nothing,
    a_queue_of_keys_with_a_long_prefix_keeps_its_size,
    dense_fills_leaves_with_groups_of_every_size,
);

/// The schema of [`medium`] keys.
const MEDIUM: &str = "id:int8,padding:text";

/// A key that sorts by `n`, of which a leaf holds about seventy. Neighbours share no padding.
fn medium(n: u64) -> KeyBuf {
    thread_local!(static SCHEMA: highkey_key::Schema = MEDIUM.parse().unwrap());
    let padding = format!("{:09}", n * 7919 % 1_000_003).repeat(10);
    SCHEMA.with(|schema| key(schema, (n, padding.as_str())))
}

fn automatic<L: Layout>(schema: &str) -> MemoryTree<L> {
    let tree = tree::<L>(schema);
    tree.set_policy(chain("auto"));
    tree
}

fn shuffled(count: u64) -> Vec<u64> {
    let mut numbers: Vec<u64> = (0..count).collect();
    numbers.shuffle(&mut rng());
    numbers
}

fn a_queue_keeps_its_size_and_its_cost<L: Layout>() {
    for (length, laps) in [(100, 1000), (700, 100)] {
        let tree = automatic::<L>(MEDIUM);
        fill(&tree, medium, 0..length);
        let (first_size, mut visits) = (tree.store().page_count(), Vec::new());
        for n in length..(laps + 1) * length {
            fill(&tree, medium, [n]);
            assert_eq!(tree.first(&[]).unwrap(), Some(Tid(n - length)));
            drain(&tree, medium, [n - length]);
            visits.extend((n % (laps / 4 * length) == length).then(|| tree.pages_visited()));
        }
        let size = tree.store().page_count();
        assert!(2 * size <= 3 * first_size, "{first_size} pages at first, {size} at the end");
        // The third quarter of the laps visits at most a tenth more pages than the first.
        assert!(10 * (visits[3] - visits[2]) < 11 * (visits[1] - visits[0]), "{visits:?}");
        assert_eq!(assert_sound(&tree), 0);
    }
}

fn a_thinned_tree_keeps_its_leaves_two_fifths_full<L: Layout>() {
    const ROWS: u64 = 12_000;
    let random: Vec<u64> = shuffled(ROWS).split_off(ROWS as usize / 10);
    let mut ascending = random.clone();
    ascending.sort_unstable();
    let lone = |tree: &MemoryTree<L>, doomed: &[u64]| drain(tree, medium, doomed.iter().copied());
    type Way<'a, L> = &'a dyn Fn(&MemoryTree<L>);
    let ways: [Way<'_, L>; 5] = [
        &|tree| lone(tree, &random),
        &|tree| lone(tree, &ascending),
        &|tree| drain(tree, medium, ascending.iter().rev().copied()),
        &|tree| {
            let keys: Vec<_> = ascending.iter().map(|&n| (medium(n), Tid(n))).collect();
            let mut rest = &keys[..];
            while !rest.is_empty() {
                let changes = rest.iter().map(|(key, tid)| Change::Delete(key, *tid));
                rest = &rest[tree.apply(changes, |_| []).unwrap()..];
            }
        },
        &|tree| {
            let doomed = |entry: Entry<'_>| ascending.binary_search(&entry.tid.0).is_ok();
            tree.delete_where(&KeyRange::all(), doomed).unwrap();
        },
    ];
    for (number, thin) in ways.into_iter().enumerate() {
        let tree = automatic::<L>(MEDIUM);
        fill(&tree, medium, 0..ROWS);
        thin(&tree);
        let shape = tree.shape().unwrap();
        assert!(shape.leaf_density >= 40.0 && shape.rows == ROWS / 10, "way {number}: {shape:?}");
        assert_eq!(assert_sound(&tree), 0);
    }
}

fn a_vacuum_comes_within_half_of_a_rebuild<L: Layout>() {
    let cases = [(2, 3), (3, 5), (1, 2), (2, 5), (1, 8)].map(|kept| (MEDIUM, 6000, kept));
    // In the last, each parent is left with less than a leaf's worth.
    for (schema, rows, (kept, of)) in cases.into_iter().chain([(DEEP, 900, (1, 30))]) {
        let (tree, make) = (automatic::<L>(schema), if schema == DEEP { deep } else { medium });
        tree.set_upkeep(false);
        fill(&tree, make, 0..rows);
        drain(&tree, make, (0..rows).filter(|n| n % of >= kept));
        tree.set_upkeep(true);
        tree.vacuum().unwrap();
        assert_eq!(assert_sound(&tree), 0);

        let (store, log) = (MemoryStore::new(), CountingLog::new());
        let mut loader = Tree::bulk_load(L::parse(schema), store, log, TreeOptions::new()).unwrap();
        tids(&tree)
            .into_iter()
            .for_each(|n| _ = loader.push(Entry::new(&make(n), Tid(n))).unwrap());
        let [ours, rebuilt] = [tree, loader.finish().unwrap()].map(|it| it.shape().unwrap());
        assert_eq!(ours.rows, rows * kept / of);
        assert!(
            2 * ours.leaf_pages <= 3 * rebuilt.leaf_pages,
            "{kept} of {of}: {ours:?}, {rebuilt:?}"
        );
    }
}

fn an_emptied_tree_gives_back_its_pages_in_any_order<L: Layout>() {
    for order in [(0..600).collect(), (0..600).rev().collect(), shuffled(600)] {
        let tree = automatic::<L>(DEEP);
        fill(&tree, deep, 0..600);
        assert!(tree.levels() >= 4);
        drain(&tree, deep, order);
        let shape = tree.shape().unwrap();
        assert!(shape.leaf_pages <= 4, "{shape:?}");
        assert_eq!(assert_sound(&tree), 0);
    }
}

fn one_boundary_is_not_split_and_merged_over_and_over<L: Layout>() {
    for (policy, fill_factor) in [("auto", 90), ("auto", 100), ("dense", 100), ("postgres", 100)] {
        // A run that ascends at the end, descends at the start, or does either between old entries.
        for (first, step) in [(2_000_000, 1), (999, -1), (500_001, 1), (500_999, -1)] {
            let options = TreeOptions::new().with_fill_factor(fill_factor);
            let tree = tree_with::<L, _>(MEDIUM, options, CountingLog::new());
            tree.set_policy(chain(policy));
            fill(&tree, medium, (1..1000).map(|n| n * 1000));
            let changes = || {
                tree.stats().splits.values().sum::<u64>()
                    + spreads(&tree)
                    + tree.stats().pages_freed
            };
            for (n, row) in (0..200).map(|n| (first + step * n) as u64).zip(3_000_000..) {
                let (key, before) = (medium(n), changes());
                for _ in 0..4 {
                    assert!(tree.insert(Entry::new(&key, Tid(row))).unwrap());
                    assert!(tree.delete(&key, Tid(row)).unwrap());
                }
                assert!(tree.insert(Entry::new(&key, Tid(row))).unwrap());
                // Five inserts and four deletes at one place would make nine changes if it thrashed.
                assert!(
                    changes() - before <= 2,
                    "{policy} at {fill_factor}, key {n}: {:?}",
                    tree.stats()
                );
            }
        }
    }
}

fn dense_fills_leaves_with_random_keys<L: Layout>() {
    let [auto, dense] = ["auto", "dense"].map(|policy| {
        let tree = tree::<L>(MEDIUM);
        tree.set_policy(chain(policy));
        for (n, row) in shuffled(12_000).into_iter().zip(0..) {
            tree.insert(Entry::new(&medium(n), Tid(row))).unwrap();
        }
        assert_eq!(assert_sound(&tree), 0);
        (tree.shape().unwrap().leaf_density, spreads(&tree))
    });
    // Splitting in halves leaves random keys at ln 2, or 69%. The target for `dense` is 78%.
    assert!(auto.0 < 75.0 && auto.1 == 0 && dense.0 >= 78.0, "{auto:?} against {dense:?}");
}

fn without_upkeep_deletes_free_nothing<L: Layout>() {
    let tree = tree::<L>(MEDIUM);
    tree.set_policy(chain("dense"));
    tree.set_upkeep(false);
    fill(&tree, medium, 0..3000);
    drain(&tree, medium, (0..3000).filter(|n| *n < 1000 || n % 10 > 0));
    assert_eq!(tree.stats().pages_freed, 0);
    assert!(tree.vacuum().unwrap().pages_freed > 0);
    assert_eq!(merges(&tree), 0);
}

/// Each group's rows arrive in order. A few groups fill many pages, and many share one.
fn dense_fills_leaves_with_groups_of_every_size<L: Layout>() {
    let [auto, dense] = ["auto", "dense"].map(|policy| {
        let (tree, rng) = (tree::<L>("tenant:int4,id:int8;note:text"), &mut rng());
        tree.set_policy(chain(policy));
        let mut included = KeyBuf::new();
        tree.layout().schema().encode_included("x".repeat(30).as_str(), &mut included).unwrap();
        for row in 0..40_000 {
            let tenant = 500_f64.powf(rng.random()) as i32;
            let key = key(tree.layout().schema(), (tenant, row));
            tree.insert(Entry { key: &key, tid: Tid(row), included: &included }).unwrap();
        }
        assert_eq!(assert_sound(&tree), 0);
        tree.shape().unwrap()
    });
    assert!(dense.leaf_density >= 78.0 && dense.pages < auto.pages, "{auto:?} against {dense:?}");
}

fn a_queue_of_keys_with_a_long_prefix_keeps_its_size<L: Layout>() {
    let (tree, prefix) = (automatic::<L>("a:text,id:int8"), "x".repeat(2600));
    let id = |n: u64| key(tree.layout().schema(), (prefix.as_str(), n));
    let push = |n: u64| assert!(tree.insert(Entry::new(&id(n), Tid(n))).unwrap());
    (0..600).for_each(push);
    let first_size = tree.store().page_count();
    for n in 600..6000 {
        push(n);
        assert!(tree.delete(&id(n - 600), Tid(n - 600)).unwrap());
    }
    assert!(tree.store().page_count() <= 2 * first_size, "{first_size}: {:?}", tree.shape());
}
