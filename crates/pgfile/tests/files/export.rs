//! What we write is what a server would have written, and reads back the same.

use highkey_core::{CountingLog, MemoryStore, OsDisk, PageId, Tid, inject};
use highkey_nbtree::{CheckDepth, Tree, TreeOptions};
use highkey_page::{Entry, Flags, Postgres};
use highkey_pgfile::export;

use crate::support::*;

type Memory = Tree<Postgres, MemoryStore, CountingLog>;

fn filled(layout: Postgres, rows: usize) -> Memory {
    let tree = Tree::create(layout, MemoryStore::new(), CountingLog::new(), TreeOptions::new());
    let tree = tree.unwrap();
    (0..rows).for_each(|n| assert!(tree.insert(Entry::new(&row(n).1, Tid(n as u64))).unwrap()));
    tree
}

/// Exports, and returns how much unfinished work the file shows.
#[track_caller]
fn round_trip(tree: &Memory, scratch: &Scratch, rows: impl Iterator<Item = usize>) -> u64 {
    export(tree, &OsDisk, &scratch.path).unwrap();
    let file = scratch.open_sound();
    let expected = rows.map(|n| (Tid(n as u64), row(n).1));
    assert!(scratch.entries(&file).unwrap().into_iter().eq(expected));
    assert_eq!(file.summary().checksummed_pages, tree.shape().unwrap().pages);
    assert!(scratch.pages().iter().all(|page| page.lsn().0 == 0 && page.u32_at(20) == 0));
    file.tree().check(CheckDepth::Parents).unwrap().unfinished
}

#[test]
fn both_versions_read_back() {
    for (layout, rows) in [Postgres::new, Postgres::version3].into_iter().zip([ROWS, 1000]) {
        for rows in [0, 1, rows] {
            assert_eq!(round_trip(&filled(layout(schema()), rows), &Scratch::new(), 0..rows), 0);
        }
    }
}

#[test]
fn a_servers_live_pages_and_metapage_come_out_as_they_went_in() {
    let (theirs, ours) = (Scratch::of("split-root"), Scratch::new());
    export(theirs.open_sound().tree(), &OsDisk, &ours.path).unwrap();
    assert_eq!(theirs.pages().len(), ours.pages().len());
    for (number, (theirs, ours)) in theirs.pages().iter().zip(ours.pages()).enumerate() {
        // Only the log position differs, and so the checksum.
        assert!(theirs.bytes()[10..] == ours.bytes()[10..], "page {number}");
    }
}

#[test]
fn an_interrupted_page_deletion_is_finished_in_the_copy() {
    let (tree, scratch) = (filled(Postgres::new(schema()), ROWS), Scratch::new());
    tree.set_upkeep(false);
    let doomed = |n: usize| row(n).0.is_some_and(|a| a < 300);
    (0..ROWS).filter(|&n| doomed(n)).for_each(|n| {
        assert!(tree.delete(&row(n).1, Tid(n as u64)).unwrap());
    });
    let _hook = inject::fail("nbtree.vacuum.before-unlink", |hit| hit == 20);
    tree.vacuum().unwrap_err();
    assert!(tree.check(CheckDepth::Parents).unwrap().unfinished > 0);
    assert_eq!(round_trip(&tree, &scratch, (0..ROWS).filter(|&n| !doomed(n))), 0);
    let deleted_pages = scratch.open_sound().summary().deleted_pages;
    assert!(deleted_pages > 20);
    assert_eq!(scratch.pages()[0].u32_at(48), deleted_pages, "what makes VACUUM look for them");
}

#[test]
fn a_root_that_has_split_loses_its_flag() {
    let (tree, scratch) = (filled(Postgres::new(schema()), 0), Scratch::new());
    let (hook, mut rows) = (inject::fail("nbtree.before-downlink", |_| true), 0);
    while hook.hits() == 0 {
        tree.insert(Entry::new(&row(rows).1, Tid(rows as u64))).unwrap();
        rows += 1;
    }
    assert_eq!(round_trip(&tree, &scratch, 0..rows), 1);
    assert_eq!(pages_on_level(&scratch.open_sound(), 0)[0], PageId(1));
    assert_eq!(links(&scratch.pages()[1]).flags, Flags::LEAF | Flags::INCOMPLETE_SPLIT);
}
