//! Giving pages back: beside splits and inserts, across crashes, and over a long life.

use std::ops::Bound;
use std::rc::Rc;

use highkey_core::{PageStore, Tid, inject};
use highkey_nbtree::{KeyRange, TreeOptions};
use highkey_page::Entry;

use crate::support::*;

on_each_layout!(
    emptying_a_tall_tree_frees_every_level_and_lowers_the_fast_root,
    page_deletion_finishes_or_backs_off_whatever_races_with_it,
    a_crash_anywhere_in_a_vacuum_is_no_fault_and_the_next_resumes,
    a_queue_levels_off_even_with_an_idle_cursor,
    space_freed_by_a_range_delete_is_used_again,
    the_halves_of_an_incomplete_split_are_freed,
    a_reader_that_reuse_keeps_restarting_reports_no_cycle,
);

fn emptying_a_tall_tree_frees_every_level_and_lowers_the_fast_root<L: Layout>() {
    let tree = tree::<L>(DEEP);
    fill(&tree, deep, 0..400);
    let (levels, pages) = (tree.levels(), tree.shape().unwrap().pages);
    assert!(levels >= 4);
    let report = tree.delete_range(&KeyRange::all()).unwrap();
    assert_eq!((report.entries_removed, report.pages_freed), (400, u64::from(pages - 1 - levels)));
    assert_eq!(assert_sound(&tree), 0);

    let visits = || {
        let before = tree.stats().pages_visited;
        tree.first(&deep(0)).unwrap();
        tree.stats().pages_visited - before
    };
    assert_eq!(visits(), 1);
    fill(&tree, deep, 0..9);
    assert_eq!((level(&tree, 0).len() > 1, visits()), (true, 2));
    fill(&tree, deep, 9..400);
    assert!(tree.shape().unwrap().pages <= pages + 2);
    assert_sound(&tree);
}

fn page_deletion_finishes_or_backs_off_whatever_races_with_it<L: Layout>() {
    let points = [
        "nbtree.vacuum.next-leaf",
        "nbtree.vacuum.before-half-dead",
        "nbtree.vacuum.before-unlink",
        "nbtree.vacuum.before-left-sibling",
    ];
    for (point, when) in points.into_iter().flat_map(|point| (0..12).map(move |when| (point, when)))
    {
        let tree = Rc::new(tree::<L>(DEEP));
        tree.set_upkeep(false);
        fill(&tree, deep, (0..100).map(|n| n * 2));
        drain(&tree, deep, (15..85).map(|n| n * 2));
        let shared = tree.clone();
        // Enough inserts, into the freed range and to its left, to split leaves and parents.
        let hook = inject::on(point, move |hit| {
            if hit == when {
                fill(&shared, deep, (0..60).map(|n| n * 2 + 1));
            }
            Ok(())
        });
        assert!(tree.vacuum().unwrap().pages_freed > 0);
        assert!(hook.hits() > when, "{point} was reached {} times", hook.hits());
        assert_eq!(assert_sound(&tree), 0);
        let kept = |n: &u64| if n % 2 == 1 { *n < 120 } else { !(30..170).contains(n) };
        assert_eq!(tids(&tree), (0..200).filter(kept).collect::<Vec<_>>());
    }
}

fn a_crash_anywhere_in_a_vacuum_is_no_fault_and_the_next_resumes<L: Layout>() {
    let tree = tree_with::<L, _>(DEEP, TreeOptions::new(), Tape::default());
    tree.set_upkeep(false);
    fill(&tree, deep, 0..120);
    drain(&tree, deep, (0..50).chain(60..100));
    let (before, expected) = (tree.log().len(), tids(&tree));
    tree.vacuum().unwrap();
    let mut most_unfinished = 0;
    for records in before..tree.log().len() {
        let recovered = tree.log().reopen(tree.layout(), records);
        recovered.set_upkeep(false);
        most_unfinished = most_unfinished.max(assert_sound(&recovered));
        let mut cursor = recovered.scan(KeyRange::all());
        let backwards = std::iter::from_fn(|| cursor.next_back().unwrap().map(|entry| entry.tid.0));
        assert!(backwards.eq(expected.iter().rev().copied()));

        recovered.vacuum().unwrap();
        assert_eq!(assert_sound(&recovered), 0);
        assert_eq!(recovered.shape().unwrap(), tree.shape().unwrap());
    }
    assert!(most_unfinished >= 2, "no branch of several levels was caught half dead");
}

fn a_queue_levels_off_even_with_an_idle_cursor<L: Layout>() {
    const LENGTH: u64 = 30_000;
    let tree = tree::<L>("id:int8");
    tree.set_upkeep(false);
    let id = |n: u64| key(tree.layout().schema(), n);
    let push = |n: u64| assert!(tree.insert(Entry::new(&id(n), Tid(n))).unwrap());
    (0..LENGTH).for_each(push);
    let (first_size, mut idle) = (tree.store().page_count(), tree.scan(KeyRange::all()));
    idle.next().unwrap();
    for n in LENGTH..51 * LENGTH {
        push(n);
        assert!(tree.delete(&id(n - LENGTH), Tid(n - LENGTH)).unwrap());
        if n.is_multiple_of(LENGTH / 10) {
            tree.vacuum().unwrap();
        }
    }
    let size = tree.store().page_count();
    println!("{first_size} pages at first, {size} at the end");
    assert!(2 * size <= 3 * first_size);
    let rest = std::iter::from_fn(|| idle.next().unwrap().map(|entry| entry.tid.0));
    assert!(rest.skip_while(|&n| n < LENGTH).eq(50 * LENGTH..51 * LENGTH));
    assert_sound(&tree);
}

fn space_freed_by_a_range_delete_is_used_again<L: Layout>() {
    let tree = tree::<L>("id:int8");
    tree.set_upkeep(false);
    let id = |n: u64| key(tree.layout().schema(), n);
    let push = |n: u64| assert!(tree.insert(Entry::new(&id(n), Tid(n))).unwrap());
    (0..200_000).for_each(push);
    let first_size = tree.store().page_count();
    let range = KeyRange::new(Bound::Included(&id(10_000)), Bound::Excluded(&id(190_000)));
    assert_eq!(tree.delete_range(&range).unwrap().entries_removed, 180_000);
    tree.vacuum().unwrap();
    (200_000..380_000).for_each(push);
    let size = tree.store().page_count();
    println!("{first_size} pages at first, {size} at the end");
    assert!(5 * size < 6 * first_size);
    assert_sound(&tree);
}

fn the_halves_of_an_incomplete_split_are_freed<L: Layout>() {
    let tree = tree::<L>(WIDE);
    fill(&tree, wide, 100..140);
    let hook = inject::fail("nbtree.before-downlink", |_| true);
    fill(&tree, wide, (0..100).take_while(|_| hook.hits() == 0));
    drop(hook);
    assert_eq!(assert_sound(&tree), 1);
    tree.delete_range(&KeyRange::all()).unwrap();
    assert_eq!((assert_sound(&tree), tree.shape().unwrap().leaf_pages), (0, 1));
}

fn a_reader_that_reuse_keeps_restarting_reports_no_cycle<L: Layout>() {
    let tree = Rc::new(tree::<L>(WIDE));
    tree.set_upkeep(false);
    fill(&tree, wide, 0..3040);
    drain(&tree, wide, 0..3000);
    let shared = tree.clone();
    // Late in each walk over the empty leaves, a page beyond them is freed and reused.
    let hook = inject::on("nbtree.before-leaf", move |hit| {
        if hit % 300 == 299 && hit < 70_000 {
            let tail = KeyRange::new(Bound::Included(&wide(3010)), Bound::Unbounded);
            assert!(shared.delete_range(&tail)?.pages_freed > 0);
            fill(&shared, wide, 3010..3040);
        }
        Ok(())
    });
    assert_eq!(tree.scan(KeyRange::all()).next().unwrap().unwrap().tid, Tid(3000));
    assert!(hook.hits() > 70_000);
}
