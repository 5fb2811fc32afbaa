//! Splits: awkward keys, awkward policies, and failures between the two steps.

use highkey_core::{CountingLog, Error, MemoryStore, PageStore, Tid, inject};
use highkey_nbtree::{Shape, Tree, TreeOptions, TreeStats};
use highkey_page::{Entry, NodeLayout, Packed};
use highkey_policy::{Answer, Chain, SplitPolicy, SplitView};
use rand::prelude::*;

use crate::support::*;

on_each_layout!(
    descending_keys_beside_duplicates_leave_leaves_half_full,
    tiny_and_largest_keys_mix_and_one_byte_more_is_refused,
    appended_rows_keep_posting_lists_packed,
    zeros_and_nans_are_one_key_each,
    a_later_writer_finishes_a_failed_split_on_any_level,
    a_crash_after_any_record_loses_no_key,
    a_failure_at_the_right_sibling_leaves_no_stray_page,
    a_bad_policy_is_reported_and_passed_over,
);

fn descending_keys_beside_duplicates_leave_leaves_half_full<L: Layout>() {
    let check = |deduplicate: bool, enough: &dyn Fn(Shape) -> bool| {
        let (layout, store) = (L::of("id:int8".parse().unwrap(), deduplicate), MemoryStore::new());
        let tree = Tree::create(layout, store, CountingLog::new(), TreeOptions::new()).unwrap();
        tree.set_policy(chain("postgres"));
        let mut rows = 0..;
        let mut insert = |id: i64| {
            let entry = key(tree.layout().schema(), id);
            tree.insert(Entry::new(&entry, Tid(rows.next().unwrap()))).unwrap();
        };
        while !enough(tree.shape().unwrap()) {
            (0..10).for_each(|_| insert(0));
        }
        assert_eq!(tree.levels(), 1);
        (1..=10_000).rev().for_each(insert);
        let shape = tree.shape().unwrap();
        assert!(shape.leaf_density >= 45.0, "deduplicate {deduplicate}: {shape:?}");
        assert_sound(&tree);
    };
    // Duplicates that fill more or less of the leaf as they come, or fill it as a posting list.
    for deduplicate in [false, true] {
        for fill in [10.0, 25.0, 50.0, 70.0, 90.0] {
            check(deduplicate, &|shape| shape.leaf_density >= fill);
        }
    }
    check(true, &|shape| shape.leaf_density >= 90.0 && shape.rows > L::POSTING_ROWS * 9 / 10);
}

fn tiny_and_largest_keys_mix_and_one_byte_more_is_refused<L: Layout>() {
    let (rng, tree) = (&mut rng(), tree::<L>("name:text"));
    let name = |len: usize, rng: &mut rand_pcg::Pcg64| {
        let (stem, ending) = (rng.random_range('a'..='h').to_string(), rng.random_range('a'..='z'));
        key(tree.layout().schema(), format!("{}{ending}", stem.repeat(len - 1)).as_str())
    };
    for row in 0..3000 {
        let len = *[1, 2, L::LONGEST_TEXT].choose(rng).unwrap();
        let tid = Tid(if rng.random() { row } else { L::MAX_TID - row });
        assert!(tree.insert(Entry::new(&name(len, rng), tid)).unwrap());
    }
    let refused = tree.insert(Entry::new(&name(L::LONGEST_TEXT + 1, rng), Tid(0))).unwrap_err();
    let Error::KeyTooLarge { size, limit } = refused else { panic!("{refused}") };
    assert!(size > limit && refused.to_string().contains(&format!("limit of {limit}")));
    assert_eq!(tids(&tree).len(), 3000);
    assert!(tree.levels() <= 12, "{} levels", tree.levels());
    assert_sound(&tree);
}

fn appended_rows_keep_posting_lists_packed<L: Layout>() {
    let tree = tree::<L>("status:int4");
    for row in 0..150_000 {
        tree.insert(Entry::new(&key(tree.layout().schema(), row % 3), Tid(row))).unwrap();
    }
    let expected: Vec<u64> = (0..3).flat_map(|status| (status..150_000).step_by(3)).collect();
    assert_eq!(tids(&tree), expected);
    let shape = tree.shape().unwrap();
    // A row id takes at most six bytes, and a key of its own would at least double that.
    assert!(shape.leaf_density > 85.0 && shape.leaf_pages * 8192 < 7 * 150_000, "{shape:?}");
    assert_sound(&tree);
}

fn zeros_and_nans_are_one_key_each<L: Layout>() {
    let tree = tree::<L>("x:float8");
    let other_nan = f64::from_bits(f64::NAN.to_bits() ^ (1 << 63) | 7);
    let values = [f64::NAN, 0.0, f64::INFINITY, -0.0, other_nan, -1.0];
    let key_of = |value: f64| key(tree.layout().schema(), value);
    for (value, row) in values.into_iter().zip(0..) {
        assert!(tree.insert(Entry::new(&key_of(value), Tid(row))).unwrap());
    }
    assert_eq!(tids(&tree), [5, 1, 3, 2, 0, 4]);
    assert!(!tree.insert(Entry::new(&key_of(-0.0), Tid(1))).unwrap());
    assert!(tree.delete(&key_of(other_nan), Tid(0)).unwrap());
    assert_eq!(tree.first(&key_of(f64::NAN)).unwrap(), Some(Tid(4)));
}

#[test]
fn a_row_id_that_widens_all_others_splits_the_page_without_it() {
    let tree = tree::<Packed>("id:int4");
    let id = |n: u64| key(tree.layout().schema(), 1_000_000 + n);
    // 1,344 entries of six bytes fill a leaf. With eight-byte row ids only 672 fit.
    (0..1344).for_each(|n| assert!(tree.insert(Entry::new(&id(2 * n), Tid(n))).unwrap()));
    assert_eq!(tree.levels(), 1);
    tree.insert(Entry::new(&id(1343), Tid(u64::MAX))).unwrap();
    assert!(tree.stats().splits_without_item >= 1);
    assert_eq!(tids(&tree), (0..672).chain([u64::MAX]).chain(672..1344).collect::<Vec<_>>());
    assert_sound(&tree);
}

#[test]
fn a_key_that_ends_a_long_prefix_splits_the_page_without_it() {
    let tree = tree::<Packed>("name:text");
    let name = |text: String| key(tree.layout().schema(), text.as_str());
    let stem = "m".repeat(2600);
    (0..800).for_each(|n| {
        assert!(tree.insert(Entry::new(&name(format!("{stem}{n:03}")), Tid(n))).unwrap())
    });
    assert_eq!(tree.levels(), 1);
    // It lengthens every key beside it, and cut off alone it leaves the rest too long a high key.
    tree.insert(Entry::new(&name("m".repeat(1300) + "z"), Tid(800))).unwrap();
    assert!(tree.stats().splits_without_item >= 1);
    assert_eq!(tids(&tree), (0..=800).collect::<Vec<_>>());
    assert_sound(&tree);
}

fn shuffled(count: u64) -> Vec<u64> {
    let mut numbers: Vec<u64> = (0..count).collect();
    numbers.shuffle(&mut rng());
    numbers
}

fn a_later_writer_finishes_a_failed_split_on_any_level<L: Layout>() {
    let (tree, mut present) = (tree::<L>(DEEP), Vec::new());
    let mut seen_unfinished = std::collections::BTreeSet::new();
    let hook = inject::fail("nbtree.before-downlink", |hit| hit % 5 == 1 || hit % 7 == 0);
    for n in shuffled(600) {
        // An error means that the entry is not in, and success that it is.
        match tree.insert(Entry::new(&deep(n), Tid(n))) {
            Ok(added) => present.push(n * u64::from(added)),
            Err(error) => assert!(matches!(error, Error::Io { .. }), "{error}"),
        }
        for height in 0..tree.levels() {
            tree.walk_level(height, |_, page| {
                if tree.layout().links(page).flags.has(highkey_page::Flags::INCOMPLETE_SPLIT) {
                    seen_unfinished.insert(height);
                }
            })
            .unwrap();
        }
        if n % 50 == 0 {
            assert_sound(&tree);
        }
    }
    drop(hook);
    present.sort_unstable();
    assert_eq!(tids(&tree), present);
    assert!(seen_unfinished.len() >= 3, "only on levels {seen_unfinished:?}");
    assert!(tree.stats().splits_left_incomplete > 0);

    let before = assert_sound(&tree);
    present.iter().for_each(|&n| assert!(!tree.insert(Entry::new(&deep(n), Tid(n))).unwrap()));
    assert!(assert_sound(&tree) < before);
}

fn a_crash_after_any_record_loses_no_key<L: Layout>() {
    let tree = tree_with::<L, _>(DEEP, TreeOptions::new(), Tape::default());
    let (numbers, mut unfinished) = (shuffled(110), 0);
    for (done, &n) in numbers.iter().enumerate() {
        let before = tree.log().len();
        fill(&tree, deep, [n]);
        for records in before + 1..tree.log().len() {
            let recovered = tree.log().reopen(tree.layout(), records);
            unfinished += assert_sound(&recovered);
            let found = |&n: &u64| recovered.contains(&deep(n), Tid(n)).unwrap();
            assert!(numbers[..done].iter().all(found));
            fill(&recovered, deep, numbers[done + 1..].iter().copied());
            assert_sound(&recovered);
        }
    }
    assert!(tree.levels() >= 3 && unfinished > 10);
}

fn a_failure_at_the_right_sibling_leaves_no_stray_page<L: Layout>() {
    let tree = tree::<L>(WIDE);
    fill(&tree, wide, (100..140).chain([0]));
    let (pages, hook) = (tree.store().page_count(), inject::fail("nbtree.right-sibling", |_| true));
    let failed = (1..20).find(|&n| tree.insert(Entry::new(&wide(n), Tid(n))).is_err()).unwrap();
    assert_eq!((hook.hits(), tree.store().page_count()), (1, pages));
    assert_eq!(assert_sound(&tree), 0);
    assert!(!tree.contains(&wide(failed), Tid(failed)).unwrap());
    drop(hook);
    fill(&tree, wide, [failed]);
    assert_eq!(tree.store().page_count(), pages + 1);
}

struct Answering(fn() -> Answer);

impl SplitPolicy for Answering {
    fn choose(&self, _view: &SplitView<'_>, _aim: f64) -> Answer {
        self.0()
    }
}

fn a_bad_policy_is_reported_and_passed_over<L: Layout>() {
    let tree = tree::<L>(WIDE);
    let bad = Chain::new()
        .then("panics", Answering(|| panic!("on purpose")))
        .then("impossible", Answering(|| Answer::Split(0)));
    tree.set_policy(bad);
    fill(&tree, wide, 0..50);
    let stats = tree.stats();
    let splits = stats.splits[TreeStats::UNDECIDED];
    assert_eq!((stats.splits.len(), stats.policy_faults), (1, 2 * splits));
    assert_eq!(stats.first_policy_faults[0].to_string(), "policy `panics` panicked: on purpose");
    assert_eq!(tids(&tree), (0..50).collect::<Vec<_>>());
    assert_sound(&tree);
}
