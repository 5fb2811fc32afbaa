//! The checker finds planted faults, each at the depth that promises to.

use highkey_core::{Page, PageId, Tid};
use highkey_key::KeyBuf;
use highkey_nbtree::CheckDepth;
use highkey_page::{BuildLevel, Entries, Entry, Links, NewItem, PageBuilder, Pivot, Position};

use crate::support::*;

on_each_layout!(
    a_sound_tree_says_what_was_verified,
    a_root_key_that_misroutes_one_entry_is_caught,
    swapped_items_are_caught,
    wrong_sibling_links_are_caught,
    a_lost_downlink_is_caught,
    one_fault_hides_no_other,
    rows_without_entries_and_entries_without_rows_are_caught,
);

fn id(n: u64) -> KeyBuf {
    key(&"id:int4".parse().unwrap(), n)
}

/// A root over several leaves.
fn sample<L: Layout>() -> MemoryTree<L> {
    let tree = tree::<L>("id:int4");
    fill(&tree, id, 0..8000);
    assert_eq!(tree.levels(), 2);
    tree
}

fn faults<L: Layout>(tree: &MemoryTree<L>, depth: CheckDepth) -> Vec<String> {
    tree.check(depth).unwrap().faults.iter().map(ToString::to_string).collect()
}

fn build<L: Layout>(
    tree: &MemoryTree<L>,
    level: BuildLevel,
    items: &[NewItem<'_>],
    page: &mut Page,
) {
    let (mut builder, mut pages) = (tree.layout().builder(level, 100), Vec::new());
    items.iter().for_each(|&item| builder.push(item, &mut pages));
    builder.finish(&mut pages);
    tree.layout().set_links(&mut pages[0], tree.layout().links(page));
    page.clone_from(&pages[0]);
}

fn edit_root<L: Layout>(
    tree: &MemoryTree<L>,
    edit: impl FnOnce(&mut Vec<(Pivot, PageId)>),
) -> PageId {
    let (root, layout) = (level(tree, 1)[0], tree.layout());
    tamper(tree.store(), root, |page| {
        let downlink = |slot| (layout.pivot(page, slot).unwrap(), layout.child(page, slot));
        let mut downlinks: Vec<_> = (1..layout.item_count(page)).map(downlink).collect();
        edit(&mut downlinks);
        let items: Vec<_> =
            downlinks.iter().map(|(pivot, child)| NewItem::Downlink(pivot, *child)).collect();
        build(tree, BuildLevel::Inner { first_child: layout.child(page, 0) }, &items, page);
    });
    root
}

fn a_sound_tree_says_what_was_verified<L: Layout>() {
    let tree = sample::<L>();
    let pages = tree.shape().unwrap().pages - 1;
    let said =
        format!("{pages} pages and 8000 entries are sound: order within pages and along siblings");
    assert_eq!(tree.check(CheckDepth::Siblings).unwrap().to_string(), said);
}

fn a_root_key_that_misroutes_one_entry_is_caught<L: Layout>() {
    let (tree, mut last_left) = (sample::<L>(), 0);
    let root = edit_root(&tree, |downlinks| {
        last_left = (0..8000).rfind(|&n| id(n)[..] < downlinks[1].0.key[..]).unwrap();
        downlinks[1].0 = Pivot { key: id(last_left).to_vec(), tid: None };
    });
    assert_eq!(tree.first(&id(last_left)).unwrap(), None);
    assert!(faults(&tree, CheckDepth::Siblings).is_empty());
    assert!(
        faults(&tree, CheckDepth::Parents)[0].starts_with(&format!("page {root} says that page"))
    );
    let missed = format!("has ({last_left}) row {last_left} that a search from the root misses");
    assert!(faults(&tree, CheckDepth::Entries).iter().any(|fault| fault.ends_with(&missed)));
}

fn swap_last_two<L: Layout>(tree: &MemoryTree<L>) -> PageId {
    let (leaf, layout, mut entries) =
        (*level(tree, 0).last().unwrap(), tree.layout(), Entries::default());
    tamper(tree.store(), leaf, |page| {
        layout.read(page, Position::START..Position::before(layout.item_count(page)), &mut entries);
        let mut items: Vec<_> = entries.iter().map(NewItem::Entry).collect();
        items.swap(entries.len() - 2, entries.len() - 1);
        build(tree, BuildLevel::Leaves, &items, page);
    });
    leaf
}

fn swapped_items_are_caught<L: Layout>() {
    let tree = sample::<L>();
    let leaf = swap_last_two(&tree);
    assert_eq!(
        faults(&tree, CheckDepth::Siblings),
        [format!("page {leaf} has (7998) row 7998 after (7999) row 7999")]
    );
}

fn wrong_sibling_links_are_caught<L: Layout>() {
    let changes: [fn(Links, &[PageId]) -> Links; 3] = [
        |links, leaves| Links { left: Some(leaves[0]), ..links },
        |links, leaves| Links { right: Some(leaves[4]), ..links },
        |links, leaves| Links { right: Some(leaves[1]), ..links },
    ];
    let expected =
        ["has a left link to page", "the right links of its level miss it", "as another page does"];
    for (change, expected) in changes.into_iter().zip(expected) {
        let tree = sample::<L>();
        let (leaves, layout) = (level(&tree, 0), tree.layout());
        tamper(tree.store(), leaves[2], |page| {
            layout.set_links(page, change(layout.links(page), &leaves))
        });
        let faults = faults(&tree, CheckDepth::Siblings);
        assert!(faults.iter().any(|fault| fault.contains(expected)), "{faults:?}");
    }
}

fn a_lost_downlink_is_caught<L: Layout>() {
    let (tree, mut orphan) = (sample::<L>(), PageId::META);
    edit_root(&tree, |downlinks| orphan = downlinks.remove(1).1);
    assert_eq!(faults(&tree, CheckDepth::Entries), [format!("page {orphan} has no downlink")]);
}

fn one_fault_hides_no_other<L: Layout>() {
    let tree = sample::<L>();
    let (swapped, zeroed) = (swap_last_two(&tree), level(&tree, 0)[1]);
    tamper(tree.store(), zeroed, |page| *page = Page::ZERO);
    let report = tree.check(CheckDepth::Parents).unwrap();
    let names = |page| report.faults.iter().any(|fault| fault.page == page);
    assert!(names(zeroed) && names(swapped), "{report}");
}

fn rows_without_entries_and_entries_without_rows_are_caught<L: Layout>() {
    let tree = tree::<L>("id:int4");
    fill(&tree, |n| id(n / 4), 0..8000);
    let mut check = tree.check_rows();
    for n in (0..8001).filter(|&n| n != 4001) {
        check.expect(Entry::new(&id(n / 4), Tid(n))).unwrap();
    }
    let problems: Vec<String> =
        check.finish().unwrap().into_iter().map(|fault| fault.problem).collect();
    let lacks = "lacks (2000) row 8000, or includes other values with it";
    assert_eq!(problems, [lacks, "has (1000) row 4001, which no row has"]);
}
