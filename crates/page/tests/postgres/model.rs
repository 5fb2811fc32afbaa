//! Random levels against a sorted list.

use highkey_core::{Page, PageId, test_seed};
use highkey_page::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use crate::level::*;

fn for_each_level(mut check: impl FnMut(Level, Vec<Row>, &mut Pcg64)) {
    let mut rng = Pcg64::seed_from_u64(test_seed());
    for (schema, dedup) in SCHEMAS.into_iter().flat_map(|schema| [(schema, true), (schema, false)])
    {
        println!("{schema}, deduplication {dedup}");
        let layout = Postgres::new(schema.parse().unwrap()).with_deduplication(dedup);
        let (level, rows) = random_level(layout, 3000, &mut rng);
        check(level, rows, &mut rng);
    }
}

fn check_leaves(level: &Level) {
    let (layout, mut low) = (&level.layout, None);
    for leaf in &level.leaves {
        layout.validate(leaf).unwrap();
        assert!(leaf.bytes()[leaf.hole()].iter().all(|&byte| byte == 0));
        let high = layout.high_key(leaf);
        for row in rows_of(layout, leaf) {
            assert!(layout.admits(low.as_ref(), high.as_ref(), row.entry()));
            assert!(high.is_none() || !layout.admits(high.as_ref(), None, row.entry()));
        }
        low = high;
    }
}

#[test]
fn inserts_keep_the_order_and_the_bounds() {
    for_each_level(|level, rows, _| {
        check_leaves(&level);
        assert_eq!(level.rows(), rows);
    });
}

#[test]
fn every_target_is_found_from_the_leaves_and_from_their_parents() {
    for_each_level(|level, rows, rng| {
        let (layout, parents) = (&level.layout, level.parents());
        let counts: Vec<usize> = level.leaves.iter().map(|l| rows_of(layout, l).len()).collect();
        let check = |target: Target<'_>, rows_before: usize| {
            let (leaf, found) = level.seek(target);
            let on_leaf =
                rows_between(layout, &level.leaves[leaf], Position::START, found.position);
            assert_eq!(counts[..leaf].iter().sum::<usize>() + on_leaf.len(), rows_before);
            let probe = layout.probe(target).unwrap();
            let downlink = parents.iter().find_map(|page| layout.route(Portable, page, &probe));
            assert_eq!(downlink.unwrap().child, PageId(leaf as u32 + 1), "{target:?}");
            found.matched
        };
        for _ in 0..200 {
            let at = rng.random_range(0..rows.len());
            let Row { key, tid, .. } = &rows[at];
            assert_eq!(check(Target::Entry(key, *tid), at), Some(*tid));
            check(Target::AfterEntry(key, *tid), at + 1);

            let other = Row::random(layout.schema(), rng).key;
            let columns = layout.schema().key_columns();
            let leading = columns[..rng.random_range(0..=columns.len())].iter();
            let prefix =
                &other[..leading.fold(0, |at, c| at + c.encoded_len(&other[at..]).unwrap())];
            let first = rows.partition_point(|row| *row.key < *prefix);
            let matches =
                rows[first..].iter().take_while(|row| row.key.starts_with(prefix)).count();
            // Nothing was deleted, so the first match is on the first leaf that is visited.
            assert_eq!(
                check(Target::Before(prefix), first),
                (matches > 0).then(|| rows[first].tid)
            );
            check(Target::After(prefix), first + matches);
        }
        for (leaf, page) in level.leaves.iter().enumerate() {
            let Some(pivot) = layout.high_key(page) else { continue };
            check(Target::Pivot(&pivot), counts[..=leaf].iter().sum());
            assert_eq!(level.seek(Target::Pivot(&pivot)).0, leaf);
        }
    });
}

#[test]
fn removing_and_retaining_leave_the_other_rows() {
    for_each_level(|mut level, mut rows, rng| {
        let layout = level.layout.clone();
        for _ in 0..1500 {
            let row = rows.remove(rng.random_range(0..rows.len()));
            let (leaf, found) = level.seek(Target::Entry(&row.key, row.tid));
            let mut patch = Patch::new();
            layout.remove_patch(&level.leaves[leaf], found.position, &mut patch);
            layout.patch(&mut level.leaves[leaf], &patch).unwrap();
        }
        assert_eq!(level.rows(), rows);
        check_leaves(&level);
        for leaf in &mut level.leaves {
            let (expected, mut kept) = (rows_of(&layout, leaf), Page::boxed());
            layout.retain(leaf, |number| number % 3 == 0, &mut kept);
            assert!(rows_of(&layout, &kept).iter().eq(expected.iter().step_by(3)));
            *leaf = kept;
        }
        check_leaves(&level);
    });
}

#[test]
fn steps_count_rows() {
    for_each_level(|level, _, rng| {
        for leaf in &level.leaves {
            let (layout, rows) = (&level.layout, rows_of(&level.layout, leaf));
            let (ahead, back) = (rng.random_range(0..rows.len() + 9), rng.random_range(0..300));
            let to = layout.advance(leaf, Position::START, ahead);
            let (from, end) = (layout.retreat(leaf, to, back), ahead.min(rows.len()));
            assert_eq!(rows_between(layout, leaf, from, to), rows[end.saturating_sub(back)..end]);
            assert_eq!(rows_between(layout, leaf, to, from), []);
        }
    });
}

#[test]
fn a_build_holds_the_same_rows() {
    for_each_level(|mut level, rows, rng| {
        let mut builder = level.layout.builder(BuildLevel::Leaves, rng.random_range(10..=100));
        level.leaves.clear();
        rows.iter().for_each(|row| builder.push(NewItem::Entry(row.entry()), &mut level.leaves));
        builder.finish(&mut level.leaves);
        link(&level.layout, &mut level.leaves, 0);
        check_leaves(&level);
        assert_eq!(level.rows(), rows);
    });
}

#[test]
fn the_next_child_inherits_a_removed_downlink() {
    for_each_level(|level, _, _| {
        let (layout, parent) = (&level.layout, &level.parents()[0]);
        let count = layout.item_count(parent);
        for slot in 0..count - 1 {
            let mut out = Page::boxed();
            layout.remove_downlink(parent, slot, &mut out);
            layout.validate(&out).unwrap();
            assert_eq!(layout.item_count(&out), count - 1);
            assert_eq!(layout.child(&out, slot), layout.child(parent, slot + 1));
            assert_eq!(layout.pivot(&out, slot), layout.pivot(parent, slot));
            assert_eq!(layout.pivot(&out, slot + 1), layout.pivot(parent, slot + 2));
        }
    });
}

#[test]
fn version_3_orders_by_key_alone() {
    let mut rng = Pcg64::seed_from_u64(test_seed());
    for schema in SCHEMAS {
        let (level, rows) =
            random_level(Postgres::version3(schema.parse().unwrap()), 2000, &mut rng);
        let (layout, mut found) = (&level.layout, level.rows());
        for leaf in &level.leaves {
            layout.validate(leaf).unwrap();
            let Some(pivot) = layout.high_key(leaf) else { continue };
            let columns = layout.schema().whole_columns(&pivot.key);
            assert_eq!((columns, pivot.tid), (layout.schema().key_columns().len(), None));
        }
        assert!(found.is_sorted_by_key(|row| &row.key));
        found.sort();
        assert_eq!(found, rows);
    }
}
