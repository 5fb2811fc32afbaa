//! Lookups and skip scans visit no needless page, by the tree's own counter.

use std::collections::HashMap;

use highkey_bench_harness::workloads::Workload;
use highkey_core::{CountingLog, MemoryStore, Tid, test_seed};
use highkey_nbtree::{KeyRange, MultiCursor, Tree, TreeOptions};
use highkey_page::{Entries, Entry, NodeLayout, Packed, Position, Postgres};
use highkey_plugin::Registry;

type MemoryTree<L> = Tree<L, MemoryStore, CountingLog>;

fn load<L: NodeLayout>(layout: L, workload: &Workload, chain: &str) -> MemoryTree<L> {
    let tree =
        Tree::create(layout, MemoryStore::new(), CountingLog::new(), TreeOptions::new()).unwrap();
    tree.set_policy(Registry::builtin().chain(chain).unwrap());
    for (tid, key) in (0..).zip(workload.keys()) {
        tree.insert(Entry::new(&key, Tid(tid))).unwrap();
    }
    tree
}

fn visits<L: NodeLayout>(tree: &MemoryTree<L>, work: impl FnOnce()) -> u64 {
    let before = tree.pages_visited();
    work();
    tree.pages_visited() - before
}

fn check_lookups<L: NodeLayout>(tree: MemoryTree<L>) {
    // For each key: its number of rows, and of leaves.
    let (layout, mut keys) = (tree.layout(), HashMap::<Vec<u8>, (usize, usize)>::new());
    tree.walk_level(0, |_, leaf| {
        let mut entries = Entries::default();
        layout.read(leaf, Position::START..Position::before(layout.item_count(leaf)), &mut entries);
        for group in entries.iter().collect::<Vec<_>>().chunk_by(|a, b| a.key == b.key) {
            let (rows, leaves) = keys.entry(group[0].key.to_vec()).or_default();
            (*rows, *leaves) = (*rows + group.len(), *leaves + 1);
        }
    })
    .unwrap();
    let (levels, all) = (u64::from(tree.levels()), keys.len());
    keys.retain(|_, (_, leaves)| *leaves == 1);
    assert!(levels > 1 && keys.len() * 10 > all * 9);
    for (key, (rows, _)) in keys {
        assert_eq!(visits(&tree, || assert!(tree.first(&key).unwrap().is_some())), levels);
        let mut cursor = tree.scan(KeyRange::prefix(&key));
        let matches = std::iter::from_fn(|| cursor.next().unwrap().map(drop));
        assert_eq!(visits(&tree, || assert_eq!(matches.count(), rows)), levels);
    }
}

#[test]
fn a_lookup_on_one_leaf_visits_one_page_on_each_level() {
    for name in ["mid-cardinality", "order-line"] {
        let workload = Workload::named(name).unwrap().with_seed(test_seed());
        check_lookups(load(Packed::new(workload.schema()), &workload, "auto"));
        check_lookups(load(Postgres::new(workload.schema()), &workload, "postgres"));
    }
}

fn check_skip_scan<L: NodeLayout>(tree: MemoryTree<L>, workload: &Workload) {
    let key = workload.keys().nth(77_777).unwrap();
    let tick = &key[workload.schema().key_columns()[0].encoded_len(&key).unwrap()..];
    let mut cursor = MultiCursor::skipping(&tree, 1, KeyRange::prefix(tick)).unwrap();
    let found = std::iter::from_fn(|| cursor.next().unwrap().map(|entry| entry.tid));
    let visited = visits(&tree, || assert!(found.eq([Tid(77_777)])));
    let pages = tree.shape().unwrap().pages;
    println!("{}: {visited} visits in {pages} pages", tree.layout().name());
    assert!(4 * visited < pages.into());
}

#[test]
fn a_skip_scan_for_one_tick_visits_under_a_quarter_of_the_pages() {
    let workload = Workload::named("sensors").unwrap().with_seed(test_seed());
    check_skip_scan(load(Postgres::new(workload.schema()), &workload, "postgres"), &workload);
    // The cost is two searches for each device, whatever the size. A packed index needs several
    // times the rows to have as many pages.
    let workload = workload.with_rows(1_500_000);
    check_skip_scan(load(Packed::new(workload.schema()), &workload, "auto"), &workload);
}
