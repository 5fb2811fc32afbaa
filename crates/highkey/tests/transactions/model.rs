//! Every kind of read, of snapshots and inside transactions, against sorted maps.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use highkey::{HashOptions, Layout, Row, Snapshot, Transaction};
use rand::prelude::*;
use rand_pcg::Pcg64;

use super::*;

const GROUPS: i32 = 6;
const NUMBERS: i32 = 60;

/// A key's two columns and a row id, with the included value; in a hash index, how often it is there.
type Entries = BTreeMap<(i32, i32, u64), i32>;
type Model = [Entries; 4];

const PLAIN: usize = 0;
const UNIQUE: usize = 1;
const HASH: usize = 2;
const LOSSY: usize = 3;

fn create(db: &Database, layout: Layout) -> [Index; 4] {
    let tree = IndexOptions::new("group:int4,n:int4;value:int4,padding:text").with_layout(layout);
    let hash = |lossy| {
        let settings = HashOptions::new().with_entries_per_bucket(10).with_lossy(lossy);
        IndexOptions::new("group:int4,n:int4").with_hash(settings)
    };
    let all = [
        ("plain", tree.clone()),
        ("unique", tree.unique().with_policy("dense")),
        ("hash", hash(false)),
        ("lossy", hash(true)),
    ];
    all.map(|(name, options)| db.create_index(name, options).unwrap())
}

fn any_key(random: &mut Pcg64) -> (i32, i32) {
    (random.random_range(0..GROUPS), random.random_range(0..NUMBERS))
}

/// Makes one random write, in the transaction or else alone.
fn write(
    indexes: &[Index; 4],
    model: &mut Model,
    tx: Option<&mut Transaction>,
    random: &mut Pcg64,
) {
    let which = random.random_range(0..4);
    let (index, entries, key) = (&indexes[which], &mut model[which], any_key(random));
    let (row, value) = (random.random_range(0..3_u64), random.random::<i32>());
    let (place, included) = ((key.0, key.1, row), (value, "x".repeat(value as usize % 400)));
    if random.random_ratio(2, 5) {
        tx.map_or_else(|| index.delete(key, row).map(drop), |tx| tx.delete(index, key, row))
            .unwrap();
        match entries.get_mut(&place) {
            Some(count @ 2..) if which >= HASH => *count -= 1,
            _ => _ = entries.remove(&place),
        }
        return;
    }
    match (which, tx) {
        (PLAIN, Some(tx)) => tx.insert_with(index, key, row, included),
        (PLAIN, None) => index.insert_with(key, row, included).map(drop),
        (UNIQUE, Some(tx)) => tx.put(index, key, row, included),
        (UNIQUE, None) => index.put(key, row, included),
        (_, Some(tx)) => tx.insert(index, key, row),
        (_, None) => index.insert(key, row).map(drop),
    }
    .unwrap();
    entries.retain(|&(group, n, _), _| which != UNIQUE || (group, n) != key);
    match which {
        PLAIN | UNIQUE => _ = entries.entry(place).or_insert(value),
        _ => *entries.entry(place).or_default() += 1,
    }
}

type Read = ((i32, i32, u64), i32);

fn decode(row: Row<'_>) -> Result<Read> {
    let ((group, n), (value, _)) = (row.key::<(i32, i32)>()?, row.included::<(i32, String)>()?);
    Ok(((group, n, row.tid().0), value))
}

fn compare(view: &View, indexes: &[Index; 4], model: &Model, random: &mut Pcg64) {
    for which in [PLAIN, UNIQUE] {
        compare_tree(view, &indexes[which], &model[which], random).unwrap();
    }
    for which in [HASH, LOSSY] {
        compare_hash(view, &indexes[which], &model[which], random).unwrap();
    }
}

fn compare_tree(view: &View, index: &Index, entries: &Entries, random: &mut Pcg64) -> Result<()> {
    let those = |pick: &dyn Fn((i32, i32)) -> bool| -> Vec<Read> {
        entries
            .iter()
            .filter(|((group, n, _), _)| pick((*group, *n)))
            .map(|(a, b)| (*a, *b))
            .collect()
    };
    let (key, other) = (any_key(random), any_key(random));
    let (of_key, of_group) = (those(&|it| it == key), those(&|it| it.0 == key.0));
    let row_of = |read: &Read| Tid(read.0.2);
    assert_eq!(view.get(index, key)?, of_key.first().map(row_of));
    assert_eq!(view.get_each(index, [key.0])?, [of_group.first().map(row_of)]);
    assert_eq!(view.get_all(index, key.0)?, Vec::from_iter(of_group.iter().map(row_of)));
    assert_eq!(
        view.value::<(i32, String)>(index, key)?.map(|it| it.0),
        of_key.first().map(|it| it.1)
    );
    assert_eq!(view.contains(index, key, 1)?, entries.contains_key(&(key.0, key.1, 1)));
    let end = |(&(group, n, row), _): (&(i32, i32, u64), &i32)| ((group, n), Tid(row));
    assert_eq!(view.first(index)?, entries.first_key_value().map(end));
    assert_eq!(view.last(index)?, entries.last_key_value().map(end));

    let found: Result<Vec<_>> = view.any_of(index, [other, key])?.map_rows(decode).collect();
    assert_eq!(found?, those(&|it| it == key || it == other));
    let found: Result<Vec<_>> =
        view.skip_scan(index, 1, key.1..key.1 + 9)?.map_rows(decode).collect();
    assert_eq!(found?, those(&|it| (key.1..key.1 + 9).contains(&it.1)));

    // From both ends in a random order, with a seek on the way.
    let (low, high) = (key.min(other), key.max(other));
    let (mut scan, all) = (view.range(index, low..high)?, those(&|it| (low..high).contains(&it)));
    let (mut front, mut back, forwards) = (0, all.len(), random.random_range(0..=4));
    loop {
        if random.random_ratio(1, 150) {
            let to = any_key(random);
            scan.seek(to)?;
            front = all.partition_point(|((group, n, _), _)| (*group, *n) < to);
        }
        let (row, expected) = match random.random_ratio(forwards, 4) {
            _ if front >= back => (scan.next_row()?, None),
            true => {
                front += 1;
                (scan.next_row()?, Some(all[front - 1]))
            }
            false => {
                back -= 1;
                (scan.next_row_back()?, Some(all[back]))
            }
        };
        assert_eq!(row.map(decode).transpose()?, expected);
        if expected.is_none() {
            return Ok(());
        }
    }
}

fn compare_hash(view: &View, index: &Index, entries: &Entries, random: &mut Pcg64) -> Result<()> {
    let each =
        || entries.iter().flat_map(|(&place, &count)| std::iter::repeat_n(place, count as usize));
    let key = any_key(random);
    let rows: Vec<Tid> = each().filter(|it| (it.0, it.1) == key).map(|it| Tid(it.2)).collect();
    assert_eq!(view.get_all(index, key)?, rows);
    assert!(view.get(index, key)?.map_or(rows.is_empty(), |row| rows.contains(&row)));
    assert_eq!(view.contains(index, key, 1)?, rows.contains(&Tid(1)));
    assert!(view.get(index, key.0).is_err() && view.scan(index).is_err());

    let (is_lossy, mut found) = (index.name() == "lossy", Vec::new());
    view.for_each(index, |row| {
        found.push((if is_lossy { (0, 0) } else { row.key()? }, row.tid().0));
        Ok(())
    })?;
    let mut expected: Vec<_> =
        each().map(|it| (if is_lossy { (0, 0) } else { (it.0, it.1) }, it.2)).collect();
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
    Ok(())
}

fn churn(layout: Layout) {
    let options = options().with_cache_bytes(200 << 10).with_snapshot_bytes(256 << 10);
    let (db, mut random) = (options.open("/db").unwrap(), Pcg64::seed_from_u64(test_seed()));
    let (indexes, mut model) = (create(&db, layout), Model::default());
    db.source().backup_for_standby("/standby", "s").unwrap();
    let mut standby = options.open_standby("/standby").unwrap();
    let (mut held, mut spilled) = (Vec::<(Snapshot, Model)>::new(), false);
    for round in 0..150 {
        (0..20).for_each(|_| write(&indexes, &mut model, None, &mut random));
        held.push((db.snapshot().unwrap(), model.clone()));

        let (mut tx, mut own) = (db.begin().unwrap(), model.clone());
        let mut savepoints = vec![(tx.savepoint(), own.clone())];
        for _ in 0..random.random_range(1..6) {
            for _ in 0..1 << random.random_range(0..10) {
                write(&indexes, &mut own, Some(&mut tx), &mut random);
            }
            compare(&tx, &indexes, &own, &mut random);
            savepoints.push((tx.savepoint(), own.clone()));
            if random.random_ratio(1, 3) {
                savepoints.truncate(random.random_range(1..=savepoints.len()));
                let (savepoint, then) = savepoints.last().unwrap().clone();
                tx.rollback_to(savepoint).unwrap();
                own = then;
                compare(&tx, &indexes, &own, &mut random);
            }
        }
        // Snapshots from the middle of the commit, here and on the standby.
        let (midway, inner) = (Rc::new(RefCell::new(Vec::new())), db.clone());
        let (taken, from, stride) =
            (midway.clone(), standby.position(), random.random_range(1..100));
        let hook = inject::on("db.batch.before-step", move |record| {
            if record % stride == 0 && taken.borrow().len() < 2 {
                let mut stream = Vec::new();
                inner.sync()?;
                inner.source().ship("s", Some(from), &mut stream)?.catch_up()?;
                taken.borrow_mut().push((inner.snapshot()?, stream));
            }
            Ok(())
        });
        tx.commit().unwrap();
        drop(hook);
        model = own;
        for (snapshot, stream) in midway.take() {
            standby.follow(&stream[..]).unwrap();
            held.push((snapshot, model.clone()));
            held.push((standby.database().snapshot().unwrap(), model.clone()));
        }

        let index = &indexes[random.random_range(0..4)];
        match round % 10 {
            0 => index.reindex(index.options()).unwrap(),
            5 => {
                let group = random.random_range(0..GROUPS);
                indexes[PLAIN].delete_range(group..group + 3).unwrap();
                model[PLAIN].retain(|place, _| !(group..group + 3).contains(&place.0));
            }
            _ => _ = index.vacuum().unwrap(),
        }
        spilled |= db.stats().snapshot_spill_bytes > 0;
        while held.len() > 12 {
            let (snapshot, then) = held.swap_remove(random.random_range(0..held.len()));
            compare_by_name(&snapshot, &then, &mut random);
        }
    }
    indexes.iter().for_each(|index| db.drop_index(index.name()).unwrap());
    let mut stream = Vec::new();
    db.source().ship("s", Some(standby.position()), &mut stream).unwrap().catch_up().unwrap();
    standby.follow(&stream[..]).unwrap();
    held.iter().for_each(|(snapshot, then)| compare_by_name(snapshot, then, &mut random));
    assert!(spilled && standby.database().index_names().is_empty());
}

fn compare_by_name(snapshot: &Snapshot, model: &Model, random: &mut Pcg64) {
    let indexes = ["plain", "unique", "hash", "lossy"].map(|name| snapshot.index(name).unwrap());
    compare(snapshot, &indexes, model, random);
}

#[test]
fn packed_views_agree_with_the_model() {
    churn(Layout::Packed);
}

#[test]
fn postgres_views_agree_with_the_model() {
    churn(Layout::Postgres);
}
