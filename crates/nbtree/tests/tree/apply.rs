//! Lists of changes, replacing an entry, and taking patches back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use highkey_core::*;
use highkey_nbtree::{Change, CheckDepth, KeyRange, TreeFormat, TreeOptions, Uniqueness};
use highkey_page::{Entries, Entry, NodeLayout, Position};
use rand::prelude::*;

use crate::support::*;

on_each_layout!(
    lists_of_changes_agree_with_a_map_and_every_patch_can_be_taken_back,
    sorted_changes_take_a_record_for_each_leaf,
    whole_leaves_are_appended_only_at_the_end,
    nothing_is_appended_to_a_leaf_that_is_past_its_fill_factor,
    no_record_ends_between_the_halves_of_a_replacement,
    a_scan_meets_a_replaced_key_once,
);

/// A log that shows `inspect` each record.
struct Watched<F>(CountingLog, F);

impl<F: Fn(&Record<'_>) + Send + Sync> Log for Watched<F> {
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        self.1(record);
        self.0.append(record)
    }

    fn flush(&self, _through: Lsn) -> Result<()> {
        Ok(())
    }
}

type Owned = (Vec<u8>, Tid, Vec<u8>);

fn owned(entry: Entry<'_>) -> Owned {
    (entry.key.to_vec(), entry.tid, entry.included.to_vec())
}

fn entries_on<L: NodeLayout>(layout: &L, id: PageId, page: &Page) -> Vec<Owned> {
    let mut entries = Entries::default();
    let links = layout.links(page);
    if id != PageId::META && page.lsn() > Lsn(0) && links.level == 0 && !links.is_dead() {
        layout.read(page, Position::START..Position::before(layout.item_count(page)), &mut entries);
    }
    entries.iter().map(owned).collect()
}

fn after<L: NodeLayout>(format: &TreeFormat<L>, change: &PageChange<'_>) -> Page {
    let mut page = change.before.clone();
    match change.edit {
        Edit::Replace(image) => page.clone_from(image),
        Edit::Patch(patch) => format.patch(change.id, &mut page, patch).unwrap(),
    }
    page.set_lsn(Lsn(1));
    page
}

fn lists_of_changes_agree_with_a_map_and_every_patch_can_be_taken_back<L: Layout>() {
    for schema in ["n:int4,pad:text", "n:int4,pad:text;value:text"] {
        let (layout, inverted) = (L::parse(schema), Arc::new(AtomicUsize::new(0)));
        let (format, seen, reader) =
            (TreeFormat::new(layout.clone()), inverted.clone(), layout.clone());
        let log = Watched(CountingLog::new(), move |record: &Record<'_>| {
            for change in record.changes() {
                let (Edit::Patch(patch), mut undo) = (change.edit, Vec::new()) else { continue };
                if format.invert(change.id, change.before, patch, &mut undo) {
                    let mut page = after(&format, change);
                    format.revert(change.id, &mut page, &undo).unwrap();
                    format.validate(change.id, &page).unwrap();
                    assert_eq!(page.hole(), change.before.hole());
                    let read = |page| entries_on(&reader, change.id, page);
                    assert_eq!(read(&page), read(change.before));
                    seen.fetch_add(1, Relaxed);
                }
            }
        });
        let tree = tree_with::<L, _>(schema, TreeOptions::new(), log);
        let (mut random, mut model) = (rng(), BTreeMap::new());
        for round in 0..300 {
            let mut list: Vec<(bool, Owned)> = Vec::new();
            for _ in 0..1 << random.random_range(0..9) {
                let n: i32 = random.random_range(0..1500);
                let key =
                    key(layout.schema(), (n, "p".repeat(n as usize % 7 * 30).as_str())).to_vec();
                // A far row id widens all those of a packed page.
                let far = if random.random_ratio(1, 300) { L::MAX_TID - 3 } else { 0 };
                let (tid, mut included) =
                    (Tid(far + random.random_range(0..3)), Default::default());
                if schema.contains(';') {
                    // A value that is as long as the one that it replaces takes its very bytes.
                    let len = if n % 2 == 0 { 40 } else { random.random_range(0..200) };
                    let value = ["v", "w"].choose(&mut random).unwrap().repeat(len);
                    layout.schema().encode_included(value.as_str(), &mut included).unwrap();
                }
                if random.random_ratio(1, 3) {
                    list.push((false, (key.clone(), Tid(random.random_range(0..3)), Vec::new())));
                }
                list.push((random.random_ratio(3, 4), (key, tid, included.to_vec())));
            }
            if round % 4 > 0 {
                list.sort_by_key(|(_, (key, tid, _))| (key.clone(), *tid));
            }
            let mut changes = Vec::new();
            for (is_insert, (key, tid, included)) in &list {
                if *is_insert {
                    model.entry((key.clone(), *tid)).or_insert(included.clone());
                    changes.push(Change::Insert(Entry { key, tid: *tid, included }));
                } else {
                    model.remove(&(key.clone(), *tid));
                    changes.push(Change::Delete(key, *tid));
                }
            }
            let mut rest = &changes[..];
            while !rest.is_empty() {
                rest = &rest[tree.apply(rest.iter().copied(), |_| []).unwrap()..];
            }
        }
        let (mut cursor, mut found) = (tree.scan(KeyRange::all()), BTreeMap::new());
        while let Some((key, tid, included)) = cursor.next().unwrap().map(owned) {
            found.insert((key, tid), included);
        }
        assert!(found == model && tree.check(CheckDepth::Entries).unwrap().is_sound());
        assert!(inverted.load(Relaxed) > 1000);

        let first_of = |key: &[u8]| {
            model.range((key.to_vec(), Tid(0))..).next().filter(|((found, _), _)| found == key)
        };
        for step in [1, 3, 100] {
            let key_of =
                |n: i32| key(layout.schema(), (n, "p".repeat(n as usize % 7 * 30).as_str()));
            let keys: Vec<_> = (0..1600).step_by(step).map(key_of).collect();
            let (keys, mut rows) = (Vec::from_iter(keys.iter().map(|key| &key[..])), Vec::new());
            tree.first_of_ascending(&keys, &mut rows).unwrap();
            assert!(rows.into_iter().eq(keys.iter().map(|key| first_of(key).map(|it| it.0.1))));
            for run in keys.chunks(40) {
                let mut values = Vec::new();
                let count = tree.read_run(run.iter(), |value| values.push(value.to_vec())).unwrap();
                assert!(values.iter().eq(run.iter().map_while(|key| first_of(key)).map(|it| it.1)));
                assert_eq!(count, values.len());
            }
        }
    }
}

fn sorted_changes_take_a_record_for_each_leaf<L: Layout>() {
    let records = Arc::new(AtomicUsize::new(0));
    let (count, log) = (records.clone(), CountingLog::new());
    let log = Watched(log, move |_: &Record<'_>| _ = count.fetch_add(1, Relaxed));
    let tree = tree_with::<L, _>("n:int8", TreeOptions::new(), log);
    let keys: Vec<_> = (0..20_000_i64).map(|n| key(tree.layout().schema(), n)).collect();
    let changes: Vec<_> = keys.iter().map(|key| Change::Insert(Entry::new(key, Tid(1)))).collect();
    let mut rest = &changes[..];
    while !rest.is_empty() {
        rest = &rest[tree.apply(rest.iter().copied(), |_| []).unwrap()..];
    }
    // A split and its downlink for each page, and now and then a page written afresh.
    let report = tree.check(CheckDepth::Entries).unwrap();
    assert!(report.entries == 20_000 && records.load(Relaxed) <= 4 * report.pages as usize + 8);
}

fn whole_leaves_are_appended_only_at_the_end<L: Layout>() {
    let tree = tree_with::<L, _>(WIDE, TreeOptions::new(), Tape::default());
    let keys: Vec<_> = (0..300).map(wide).collect();
    let entries = |rows: std::ops::Range<usize>| rows.map(|n| Entry::new(&keys[n], Tid(n as u64)));
    assert_eq!(tree.append_leaf(entries(0..1)).unwrap(), 0, "one entry fills no leaf");
    assert_eq!(tree.append_leaf(entries(0..100).rev()).unwrap(), 0, "these descend");
    tree.insert(Entry::new(&keys[0], Tid(0))).unwrap();
    assert_eq!(tree.append_leaf(entries(0..100)).unwrap(), 0, "the first is there already");

    let (mut next, mut ends) = (1, Vec::new());
    while let count @ 1.. = tree.append_leaf(entries(next..300)).unwrap() {
        next += count;
        ends.push((tree.log().len(), next));
    }
    assert!(next > 280, "only {next} were taken");
    assert_eq!(tree.append_leaf(entries(100..300)).unwrap(), 0, "these are not at the end");
    assert_eq!(tids(&tree), Vec::from_iter(0..next as u64));
    // The last leaf is empty, and a backward scan steps over it.
    assert_eq!(tree.scan(KeyRange::all()).next_back().unwrap().unwrap().tid, Tid(next as u64 - 1));
    for (records, rows) in ends {
        assert_eq!(assert_sound(&tree.log().reopen(tree.layout(), records)), 0);
        // Without its downlink too, the leaf is whole.
        let cut_short = tree.log().reopen(tree.layout(), records - 1);
        assert_eq!(tids(&cut_short), Vec::from_iter(0..rows as u64));
    }
}

fn nothing_is_appended_to_a_leaf_that_is_past_its_fill_factor<L: Layout>() {
    let tree = tree_with::<L, _>(WIDE, TreeOptions::new().with_fill_factor(10), CountingLog::new());
    fill(&tree, wide, 0..6);
    let keys: Vec<_> = (6..100).map(wide).collect();
    assert_eq!(tree.append_leaf(keys.iter().map(|key| Entry::new(key, Tid(6)))).unwrap(), 0);
    assert_eq!((tids(&tree), assert_sound(&tree)), (Vec::from_iter(0..6), 0));
}

fn no_record_ends_between_the_halves_of_a_replacement<L: Layout>() {
    let schema = "n:int4;value:text";
    let (layout, format) = (L::parse(schema), TreeFormat::new(L::parse(schema)));
    let log = Watched(CountingLog::new(), move |record: &Record<'_>| {
        let keys = |page: &dyn Fn(&PageChange<'_>) -> Page| {
            let pages =
                record.changes().iter().flat_map(|it| entries_on(&layout, it.id, &page(it)));
            let mut keys: Vec<_> = pages.map(|(key, ..)| key).collect();
            keys.sort();
            keys
        };
        let (before, after) = (keys(&|it| it.before.clone()), keys(&|it| after(&format, it)));
        assert!(before.iter().all(|key| after.binary_search(key).is_ok()), "a key has gone");
        assert!(after.windows(2).all(|pair| pair[0] != pair[1]), "a key is there twice");
    });
    let options = TreeOptions::new().with_uniqueness(Uniqueness::NullsDistinct);
    let (tree, mut random) = (tree_with::<L, _>(schema, options, log), rng());
    let mut rows = BTreeMap::new();
    for step in 0..3000 {
        if step == 1500 {
            tree.set_policy(chain("dense"));
        }
        let (key, mut included) =
            (key(tree.layout().schema(), random.random_range(0..400)), Default::default());
        let value = "v".repeat(1 << random.random_range(0..11));
        tree.layout().schema().encode_included(value.as_str(), &mut included).unwrap();
        let tid = Tid(L::MAX_TID >> random.random_range(0..40));
        let (entry, old) =
            (Entry { key: &key, tid, included: &included }, rows.insert(key.to_vec(), tid));
        if random.random() || !tree.replace(entry).unwrap() {
            let changes =
                old.map(|old| Change::Delete(&key, old)).into_iter().chain([Change::Insert(entry)]);
            assert_eq!(tree.apply(changes.clone(), |_| []).unwrap(), changes.count());
        }
        assert_eq!(tree.first(&key).unwrap(), Some(tid));
    }
    assert_eq!(tree.check(CheckDepth::Entries).unwrap().entries, rows.len() as u64);
    assert!(spreads(&tree) > 0 && merges(&tree) > 0);
}

fn a_scan_meets_a_replaced_key_once<L: Layout>() {
    let options = TreeOptions::new().with_uniqueness(Uniqueness::NullsDistinct);
    for backwards in [false, true] {
        let tree = tree_with::<L, _>("n:int4", options, CountingLog::new());
        let keys: Vec<_> = (0..2000).map(|n| key(tree.layout().schema(), n)).collect();
        keys.iter().for_each(|key| _ = tree.insert(Entry::new(key, Tid(5))).unwrap());
        let (mut cursor, mut seen) = (tree.scan(KeyRange::all()), 0);
        while let Some(entry) = if backwards { cursor.next_back() } else { cursor.next() }.unwrap()
        {
            // The new row lies where the scan has still to go.
            let new = Entry::new(entry.key, Tid(if backwards { 1 } else { 9 }));
            let changes = [Change::Delete(entry.key, Tid(5)), Change::Insert(new)];
            tree.apply(changes.into_iter(), |_| []).unwrap();
            seen += 1;
        }
        assert_eq!(seen, keys.len());
    }
}
