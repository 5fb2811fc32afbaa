//! The tree in PostgreSQL's layouts, and the faults that its checker must catch in every layout.

use highkey_core::*;
use highkey_key::{KeyBuf, Schema};
use highkey_nbtree::{CheckDepth, KeyRange, Tree, TreeOptions, Uniqueness};
use highkey_page::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

type Memory<L> = Tree<L, MemoryStore, CountingLog>;
type Row = (Vec<u8>, Tid);

fn schema() -> Schema {
    "group:int4,name:text".parse().unwrap()
}

fn key(group: i32, name: &str) -> Vec<u8> {
    let mut key = KeyBuf::new();
    schema().encode_key((group, name), &mut key).unwrap();
    key.to_vec()
}

fn filled<L: NodeLayout>(layout: L, rows: &[Row]) -> Memory<L> {
    let tree = Tree::create(layout, MemoryStore::new(), CountingLog::new(), TreeOptions::new());
    let tree = tree.unwrap();
    rows.iter().for_each(|(key, tid)| assert!(tree.insert(Entry::new(key, *tid)).unwrap()));
    tree
}

/// Keys so long that duplicates of one span several inner pages.
fn long_duplicates() -> Vec<Row> {
    let mut rng = Pcg64::seed_from_u64(test_seed());
    let mut key = || key(rng.random_range(0..4), &"x".repeat(rng.random_range(1..4) * 400));
    (0..4000).map(|tid| (key(), Tid(tid * 7919 % 4001))).collect()
}

#[track_caller]
fn check_holds(tree: &Memory<Postgres>, rows: &[Row]) {
    assert_eq!(tree.check(CheckDepth::Entries).unwrap().faults, []);
    let (mut found, mut expected, mut cursor) =
        (Vec::new(), rows.to_vec(), tree.scan(KeyRange::all()));
    while let Some(entry) = cursor.next().unwrap() {
        found.push((entry.key.to_vec(), entry.tid));
    }
    assert!(found.is_sorted_by_key(|(key, _)| key));
    if !tree.layout().orders_by_tid() {
        found.sort();
    }
    expected.sort();
    assert!(found == expected);

    let (mut cursor, mut matches) = (tree.scan(KeyRange::prefix(&rows[0].0)), 0);
    while cursor.next().unwrap().is_some() {
        matches += 1;
    }
    assert_eq!(matches, rows.iter().filter(|(key, _)| *key == rows[0].0).count());
}

#[test]
fn duplicates_that_span_inner_pages_are_all_kept() {
    let (rows, v4) = (long_duplicates(), Postgres::new(schema()));
    for layout in [v4.clone(), v4.with_deduplication(false), Postgres::version3(schema())] {
        let tree = filled(layout, &rows);
        assert!(tree.levels() >= 3);
        check_holds(&tree, &rows);
    }
}

#[test]
fn version_3_finishes_the_splits_that_an_error_left() {
    let (rows, tree) = (long_duplicates(), filled(Postgres::version3(schema()), &[]));
    // Irregular, since finishing one split may first need one finished on every level above it.
    let hook = inject::fail("nbtree.before-downlink", |hit| matches!(hit % 16, 0 | 2 | 5 | 6));
    for (key, tid) in &rows {
        while let Err(error) = tree.insert(Entry::new(key, *tid)) {
            assert!(matches!(error, Error::Io { .. }) && hook.hits() < 10_000, "{error}");
        }
    }
    assert!(hook.hits() > 100);
    check_holds(&tree, &rows);
}

#[test]
fn version_3_looks_right_for_room_and_sometimes_splits_instead() {
    let rows: Vec<Row> = (0..30_000).map(|tid| (key(7, ""), Tid(tid))).collect();
    let leaves = || {
        let (tree, mut counts) = (filled(Postgres::version3(schema()), &rows), Vec::new());
        tree.walk_level(0, |id, leaf| counts.push((id, tree.layout().item_count(leaf)))).unwrap();
        counts
    };
    let first = leaves();
    assert_eq!(first, leaves(), "the same rows make the same tree");
    // Always splitting the first leaf would leave the others half full, and never tiring, all full.
    let fill = rows.len() as f64 / (first.len() * 406) as f64;
    assert!((0.6..0.9).contains(&fill), "{fill}");
}

#[test]
fn version_3_refuses_what_needs_row_id_order() {
    let (layout, row) = (Postgres::version3(schema()), (key(1, "a"), Tid(1)));
    let error =
        filled(layout.clone(), std::slice::from_ref(&row)).delete(&row.0, row.1).unwrap_err();
    assert!(error.to_string().contains("postgres11 layout does not support"), "{error}");
    let unique = TreeOptions::new().with_uniqueness(Uniqueness::NullsDistinct);
    let tree = Tree::create(layout, MemoryStore::new(), CountingLog::new(), unique);
    assert!(tree.and_then(|tree| tree.insert(Entry::new(&row.0, row.1))).is_err());
}

/// A tree of two levels, in which page `damage` returns has been replaced, and its faults.
fn faults_after<L: NodeLayout>(
    layout: L,
    damage: impl Fn(&L, &[(PageId, Page)]) -> (PageId, Box<Page>),
) -> String {
    let rows: Vec<Row> = (0..6000).map(|n| (key(200 + n, "a"), Tid(n as u64))).collect();
    let (tree, mut pages) = (filled(layout, &rows), Vec::new());
    assert!(tree.levels() == 2 && tree.check(CheckDepth::Entries).unwrap().is_sound());
    for level in [1, 0] {
        tree.walk_level(level, |id, page| pages.push((id, page.clone()))).unwrap();
    }
    let (id, mut image) = damage(tree.layout(), &pages);
    if tree.layout().links(&image).flags == Flags::NONE {
        let old = tree.layout().links(&tree.store().read(id, Access::Normal).unwrap());
        tree.layout().set_links(&mut image, old);
    }
    let label = Label::new(RecordKind(1), tree.store().file());
    let mut page = tree.store().write(id).unwrap();
    change_pages(tree.log(), label, &WholePages, &mut [(&mut page, Edit::Replace(&image))])
        .unwrap();
    drop(page);
    tree.check(CheckDepth::Entries).unwrap().to_string()
}

fn entries_of(layout: &impl NodeLayout, leaf: &Page) -> Entries {
    let mut entries = Entries::default();
    layout.read(leaf, Position::START..Position::before(layout.item_count(leaf)), &mut entries);
    entries
}

fn build<'a>(
    layout: &impl NodeLayout,
    level: BuildLevel,
    items: impl Iterator<Item = NewItem<'a>>,
) -> Box<Page> {
    let (mut builder, mut pages) = (layout.builder(level, 100), Vec::new());
    items.for_each(|item| builder.push(item, &mut pages));
    builder.finish(&mut pages);
    let [page] = pages.try_into().unwrap();
    page
}

fn check_is_not_fooled<L: NodeLayout>(layout: L) {
    let misrouted = faults_after(layout.clone(), |layout, pages| {
        let ((root_id, root), leaf) = (&pages[0], entries_of(layout, &pages[1].1));
        let mut pivots: Vec<_> =
            (1..pages.len() - 1).filter_map(|n| layout.pivot(root, n)).collect();
        // Between the first leaf's last two entries.
        let group = 200 + leaf.len() as i32 - 1;
        pivots[0] = Pivot { key: key(group, ""), tid: None };
        let links =
            pivots.iter().zip(&pages[2..]).map(|(pivot, (id, _))| NewItem::Downlink(pivot, *id));
        (*root_id, build(layout, BuildLevel::Inner { first_child: pages[1].0 }, links))
    });
    assert!(misrouted.contains("that a search from the root misses"), "{misrouted}");
    assert!(!misrouted.contains(" more "), "only one entry is lost: {misrouted}");

    let swapped = faults_after(layout.clone(), |layout, pages| {
        let (id, leaf) = pages.last().unwrap();
        let entries = entries_of(layout, leaf);
        let mut items: Vec<_> = entries.iter().map(NewItem::Entry).collect();
        items.swap(3, 4);
        (*id, build(layout, BuildLevel::Leaves, items.into_iter()))
    });
    assert!(swapped.contains(" after ("), "{swapped}");

    let skipped = faults_after(layout.clone(), |layout, pages| {
        let mut leaf = Box::new(pages[1].1.clone());
        let links = Links { right: Some(pages[3].0), ..layout.links(&leaf) };
        layout.set_links(&mut leaf, links);
        (pages[1].0, leaf)
    });
    assert!(skipped.contains("the right links of its level miss it"), "{skipped}");

    let lost = faults_after(layout, |layout, pages| {
        let mut root = Page::boxed();
        layout.remove_downlink(&pages[0].1, 1, &mut root);
        (pages[0].0, root)
    });
    assert!(lost.contains("has no downlink"), "{lost}");
}

#[test]
fn the_checker_catches_each_kind_of_fault_in_every_layout() {
    check_is_not_fooled(Postgres::new(schema()));
    check_is_not_fooled(Postgres::version3(schema()));
    check_is_not_fooled(Packed::new(schema()));
}
