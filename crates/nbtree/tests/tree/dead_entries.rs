//! Entries of rows that the caller's table has given up.

use std::sync::Arc;

use highkey_core::Tid;
use highkey_nbtree::KeyRange;

use crate::support::*;

on_each_layout!(
    a_full_leaf_drops_dead_entries_instead_of_splitting,
    vacuum_removes_dead_rows,
    a_scan_removes_what_it_reports_dead_from_either_end,
    a_report_is_ignored_once_the_leaf_has_changed,
    reporting_an_entry_twice_hides_no_other,
);

fn a_full_leaf_drops_dead_entries_instead_of_splitting<L: Layout>() {
    let mut tree = tree::<L>(WIDE);
    tree.set_visibility(Arc::new(|tid: Tid| !tid.0.is_multiple_of(100)));
    fill(&tree, wide, 1..=300);
    assert_eq!(tree.levels(), 1);
    assert!([100, 200, 300].iter().all(|live| tids(&tree).contains(live)));
}

fn vacuum_removes_dead_rows<L: Layout>() {
    let mut tree = tree::<L>(WIDE);
    fill(&tree, wide, 0..100);
    assert_eq!(tree.vacuum().unwrap().entries_removed, 0);
    tree.set_visibility(Arc::new(|tid: Tid| tid.0 < 60));
    assert_eq!(tree.vacuum().unwrap().entries_removed, 60);
    assert_eq!(tids(&tree), (60..100).collect::<Vec<_>>());
}

fn a_scan_removes_what_it_reports_dead_from_either_end<L: Layout>() {
    for backwards in [false, true] {
        let tree = tree::<L>("id:int4");
        fill(&tree, |n| key(&"id:int4".parse().unwrap(), n / 5), 0..5000);
        let mut cursor = tree.scan(KeyRange::all());
        while let Some(entry) = if backwards { cursor.next_back() } else { cursor.next() }.unwrap()
        {
            if entry.tid.0 % 3 != 0 {
                cursor.report_dead();
            }
        }
        drop(cursor);
        assert_eq!(tids(&tree), (0..5000).step_by(3).collect::<Vec<_>>());
        assert_sound(&tree);
    }
}

fn a_report_is_ignored_once_the_leaf_has_changed<L: Layout>() {
    let tree = tree::<L>(WIDE);
    fill(&tree, wide, 0..3);
    let mut cursor = tree.scan(KeyRange::all());
    cursor.next().unwrap();
    cursor.report_dead();
    // The row id is given to a new, live row with the same key.
    drain(&tree, wide, [0]);
    fill(&tree, wide, [0]);
    assert_eq!(cursor.remove_dead().unwrap(), 0);
    assert_eq!(tids(&tree), [0, 1, 2]);
}

fn reporting_an_entry_twice_hides_no_other<L: Layout>() {
    let tree = tree::<L>(WIDE);
    fill(&tree, wide, 0..4);
    let mut cursor = tree.scan(KeyRange::all());
    cursor.next().unwrap();
    for reports in [1, 2] {
        cursor.seek(&wide(1)).unwrap();
        for _ in 0..reports {
            cursor.next().unwrap();
            cursor.report_dead();
        }
    }
    drop(cursor);
    assert_eq!(tids(&tree), [0, 3]);
}
