//! Scans beside changes to the pages around them, with each interleaving forced.

use std::rc::Rc;
use std::sync::Arc;

use highkey_core::{Tid, inject};
use highkey_nbtree::{Cursor, KeyRange};
use highkey_page::Entry;

use crate::support::*;

on_each_layout!(
    a_backward_scan_survives_whatever_happens_to_its_left,
    a_parked_scan_never_trusts_a_reused_page,
    a_descent_never_trusts_a_reused_page,
    deleting_each_entry_as_it_is_yielded_skips_none,
    first_and_last_look_past_empty_leaves,
    a_scan_can_be_resumed_after_an_error,
    an_owning_cursor_moves_between_threads,
    ascending_inserts_visit_only_the_rightmost_leaf,
);

/// The entries that every scenario starts with: multiples of 100.
fn hundreds() -> impl DoubleEndedIterator<Item = u64> + Clone {
    (1..=60).map(|n| n * 100)
}

fn a_backward_scan_survives_whatever_happens_to_its_left<L: Layout>() {
    /// Given the last entry returned, changes the tree and returns the entries that it removed.
    type Change<L> = fn(&MemoryTree<L>, u64) -> Vec<u64>;
    fn remove<L: Layout>(tree: &MemoryTree<L>, from: u64, to: u64) -> Vec<u64> {
        let doomed: Vec<u64> = hundreds().filter(|n| (from..to).contains(n)).collect();
        drain(tree, wide, doomed.clone());
        tree.vacuum().unwrap();
        assert!(tree.stats().pages_freed > 0);
        doomed
    }
    let split_once: Change<L> = |tree, at| {
        fill(tree, wide, at - 104..at - 100);
        Vec::new()
    };
    let split_often: Change<L> = |tree, at| {
        fill(tree, wide, at - 199..at - 100);
        Vec::new()
    };
    let delete_left: Change<L> = |tree, at| remove(tree, at - 1500, at);
    let delete_own: Change<L> = |tree, at| remove(tree, at, at + 1500);
    let delete_both_and_reuse: Change<L> = |tree, at| {
        let removed = remove(tree, at - 1500, at + 1500);
        fill(tree, wide, 10_001..10_090);
        removed
    };
    for change in [split_once, split_often, delete_left, delete_own, delete_both_and_reuse] {
        let tree = Rc::new(tree::<L>(WIDE));
        fill(&tree, wide, hundreds());
        let (returned, removed) =
            (Rc::new(std::cell::RefCell::new(Vec::new())), Rc::<std::cell::OnceCell<_>>::default());
        let (shared, seen, gone) = (tree.clone(), returned.clone(), removed.clone());
        let hook = inject::on("nbtree.before-left-sibling", move |hit| {
            if hit == 3 {
                gone.set(change(&shared, *seen.borrow().last().unwrap())).unwrap();
            }
            Ok(())
        });
        let mut cursor = tree.scan(KeyRange::all());
        while let Some(entry) = cursor.next_back().unwrap() {
            returned.borrow_mut().push(entry.tid.0);
        }
        let untouched = |n: &u64| n.is_multiple_of(100) && !removed.get().unwrap().contains(n);
        assert!(hook.hits() > 3 && returned.borrow().is_sorted_by(|a, b| a > b));
        assert!(
            returned.take().into_iter().filter(untouched).eq(hundreds().rev().filter(untouched))
        );
        assert_sound(&tree);
    }
}

fn a_parked_scan_never_trusts_a_reused_page<L: Layout>() {
    for reused_for in [0..90, 10_001..10_090] {
        let tree = tree::<L>(WIDE);
        fill(&tree, wide, hundreds());
        let (start, end) = (wide(100), wide(6000));
        let range =
            KeyRange::new(std::ops::Bound::Included(&start), std::ops::Bound::Included(&end));
        let mut cursor = tree.scan(range);
        assert_eq!(cursor.next().unwrap().unwrap().tid, Tid(100));

        drain(&tree, wide, hundreds().filter(|n| (200..4000).contains(n)));
        assert!(tree.stats().pages_freed >= 4);
        fill(&tree, wide, reused_for);
        assert_eq!(tree.shape().unwrap().free_pages, 0);

        let rest: Vec<u64> =
            std::iter::from_fn(|| cursor.next().unwrap().map(|e| e.tid.0)).collect();
        assert!(rest.is_sorted_by(|a, b| a < b));
        assert!(rest.into_iter().filter(|&n| n >= 4000).eq(hundreds().filter(|&n| n >= 4000)));
    }
}

fn a_descent_never_trusts_a_reused_page<L: Layout>() {
    for point in ["nbtree.before-leaf", "nbtree.before-write"] {
        let tree = Rc::new(tree::<L>(WIDE));
        fill(&tree, wide, hundreds());
        let shared = tree.clone();
        // Between the parent and the leaf, the leaf is freed and then reused far to the right.
        let hook = inject::on(point, move |hit| {
            if hit == 0 {
                drain(&shared, wide, hundreds().filter(|n| (1000..3000).contains(n)));
                assert!(shared.stats().pages_freed > 0);
                fill(&shared, wide, (10_001..10_090).chain([2000]));
            }
            Ok(())
        });
        match point {
            "nbtree.before-leaf" => assert_eq!(tree.first(&wide(2000)).unwrap(), Some(Tid(2000))),
            _ => assert!(!tree.insert(Entry::new(&wide(2000), Tid(2000))).unwrap()),
        }
        assert_eq!(hook.hits(), 2, "the descent starts again");
        assert_sound(&tree);
    }
}

fn deleting_each_entry_as_it_is_yielded_skips_none<L: Layout>() {
    for backwards in [false, true] {
        let tree = tree::<L>("id:int4");
        let id = |n: u64| key(tree.layout().schema(), n / 50);
        (0..12_000).for_each(|n| assert!(tree.insert(Entry::new(&id(n), Tid(n))).unwrap()));
        let mut cursor = tree.scan(KeyRange::all());
        for step in 0..12_000 {
            let entry =
                if backwards { cursor.next_back() } else { cursor.next() }.unwrap().unwrap();
            assert_eq!(entry.tid.0, if backwards { 11_999 - step } else { step });
            assert!(tree.delete(entry.key, entry.tid).unwrap());
            if step % 1000 == 0 {
                tree.vacuum().unwrap();
            }
        }
        assert_eq!(cursor.next().unwrap(), None);
        assert_eq!(tids(&tree), []);
        assert_sound(&tree);
    }
}

fn first_and_last_look_past_empty_leaves<L: Layout>() {
    let tree = tree::<L>(WIDE);
    tree.set_upkeep(false);
    let same = wide(7);
    (0..30_000).for_each(|row| assert!(tree.insert(Entry::new(&same, Tid(row))).unwrap()));
    (0..14_000)
        .chain(16_000..30_000)
        .for_each(|row| assert!(tree.delete(&same, Tid(row)).unwrap()));
    assert!(tree.shape().unwrap().leaf_pages > 6);
    assert_eq!(tree.first(&same).unwrap(), Some(Tid(14_000)));
    assert_eq!(tree.first(&[]).unwrap(), Some(Tid(14_000)));
    assert_eq!(tree.scan(KeyRange::all()).next_back().unwrap().unwrap().tid, Tid(15_999));
}

fn a_scan_can_be_resumed_after_an_error<L: Layout>() {
    let tree = tree::<L>(WIDE);
    fill(&tree, wide, hundreds());
    let hooks = ["nbtree.before-leaf", "nbtree.before-left-sibling"]
        .map(|at| inject::fail(at, |hit| hit % 2 == 0));
    let (mut cursor, mut seen) = (tree.scan(KeyRange::all()), Vec::new());
    for step in 0.. {
        match if step % 2 == 0 { cursor.next() } else { cursor.next_back() } {
            Ok(Some(entry)) => seen.push(entry.tid.0),
            Ok(None) => break,
            Err(_) => {}
        }
    }
    seen.sort_unstable();
    assert!(hooks.iter().all(|hook| hook.hits() > 2));
    assert!(seen.into_iter().eq(hundreds()));
}

fn an_owning_cursor_moves_between_threads<L: Layout>() {
    let tree = Arc::new(tree::<L>(WIDE));
    fill(&tree, wide, hundreds());
    let mut cursor = Cursor::new(tree, KeyRange::all());
    cursor.next().unwrap();
    let second = std::thread::spawn(move || cursor.next().unwrap().unwrap().tid);
    assert_eq!(second.join().unwrap(), Tid(200));
}

fn ascending_inserts_visit_only_the_rightmost_leaf<L: Layout>() {
    let tree = tree::<L>("id:int8");
    let insert =
        |n: u64| assert!(tree.insert(Entry::new(&key(tree.layout().schema(), n), Tid(n))).unwrap());
    (0..5000).for_each(insert);
    let before = tree.stats().pages_visited;
    (5000..25_000).for_each(insert);
    // Each of the few dozen splits costs one more descent, and a visit to the parent.
    let visited = tree.stats().pages_visited - before;
    assert!((20_000..20_300).contains(&visited), "{visited}");
}
