//! Every call of a table against a `BTreeMap`: alone, in transactions and through snapshots.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::{Bound, RangeBounds};

use highkey::SecondaryIndex;
use highkey::table::{Scope, WriteScope};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

type Model = BTreeMap<Vec<u8>, Vec<u8>>;
type Bytes<S> = Table<Vec<u8>, Vec<u8>, S>;

/// Short, with the bytes that must be escaped, so that many keys start with one another.
fn key(random: &mut Pcg64) -> Vec<u8> {
    (0..random.random_range(0..5))
        .map(|_| *[0, 1, b'a', 0xFE, 0xFF].choose(random).unwrap())
        .collect()
}

fn value(random: &mut Pcg64) -> Vec<u8> {
    let len = match random.random_range(0..400) {
        0 => random.random_range(1 << 20..4 << 20),
        1..20 => random.random_range(2600..2700),
        20..30 => 2656 * random.random_range(1..30) + random.random_range(0..3) - 1,
        30..60 => 0,
        _ => random.random_range(0..300),
    };
    match random.random_ratio(1, 5) {
        true => vec![0; len],
        false => pattern(len, random.random()),
    }
}

fn bounds(random: &mut Pcg64) -> (Bound<Vec<u8>>, Bound<Vec<u8>>) {
    let mut bound = || match random.random_range(0..5) {
        0 => Unbounded,
        1 | 2 => Included(key(random)),
        _ => Excluded(key(random)),
    };
    (bound(), bound())
}

/// Takes from both ends at random.
fn expect_same<T: PartialEq>(
    random: &mut Pcg64,
    mut found: impl DoubleEndedIterator<Item = Result<T>>,
    mut expected: impl DoubleEndedIterator<Item = T>,
) {
    for _ in 0..*[1, 20, usize::MAX].choose(random).unwrap() {
        let (found, expected) = match random.random() {
            true => (found.next(), expected.next()),
            false => (found.next_back(), expected.next_back()),
        };
        assert!(found.transpose().unwrap() == expected);
        if expected.is_none() {
            break;
        }
    }
}

fn owned((key, value): (&Vec<u8>, &Vec<u8>)) -> (Vec<u8>, Vec<u8>) {
    (key.clone(), value.clone())
}

fn read(random: &mut Pcg64, table: &Bytes<impl Scope>, model: &Model) -> Result<()> {
    let (key, bounds) = (key(random), bounds(random));
    let within = model.iter().filter(|(key, _)| bounds.contains(*key));
    match random.random_range(0..10) {
        0 => assert!(table.get(&key)?.as_ref() == model.get(&key)),
        1 => assert!(table.get_with(&key, <[u8]>::to_vec)?.as_ref() == model.get(&key)),
        2 => assert_eq!(table.contains_key(&key)?, model.contains_key(&key)),
        3 => assert_eq!((table.len()?, table.is_empty()?), (model.len() as u64, model.is_empty())),
        4 => {
            assert!(table.first()? == model.first_key_value().map(owned));
            assert!(table.last()? == model.last_key_value().map(owned));
        }
        5 => expect_same(random, table.range(bounds.clone())?, within.map(owned)),
        6 => expect_same(random, table.iter()?.keys(), model.keys().cloned()),
        7 => {
            let starting = model.iter().filter(|(other, _)| other.starts_with(&key));
            expect_same(random, table.prefix(&key)?, starting.map(owned));
        }
        8 => {
            let mut rows = table.range(bounds.clone())?;
            for (key, value) in within.clone().rev().take(3).take(within.count()) {
                assert!(rows.next_back_ref()? == Some((key, &value[..])));
            }
            let left = model.iter().filter(|(key, _)| bounds.contains(*key)).rev().skip(3).last();
            assert!(rows.next_ref()? == left.map(|(key, value)| (key, &value[..])));
        }
        _ => match (table.reader(&key)?, model.get(&key)) {
            (Some(mut reader), Some(value)) => {
                assert_eq!(reader.len(), value.len() as u64);
                for _ in 0..3 {
                    let (start, mut part) = (random.random_range(0..value.len() + 2), Vec::new());
                    reader.seek(SeekFrom::Start(start as u64)).unwrap();
                    reader.by_ref().take(6000).read_to_end(&mut part).unwrap();
                    assert!(part.iter().eq(value.iter().skip(start).take(6000)));
                }
            }
            (reader, value) => assert!(reader.is_none() && value.is_none()),
        },
    }
    Ok(())
}

fn write(random: &mut Pcg64, table: &Bytes<impl WriteScope>, model: &mut Model) -> Result<()> {
    let (key, value, before) = (key(random), value(random), model.len());
    match random.random_range(0..600) {
        0..330 => table.insert(&key, &value).map(|()| _ = model.insert(key, value))?,
        330..380 => {
            let mut writer = table.writer(&key)?;
            let piece = random.random_range(1..100_000).max(value.len() / 50);
            value.chunks(piece).for_each(|piece| writer.write_all(piece).unwrap());
            if random.random_ratio(4, 5) {
                writer.finish().map(|()| model.insert(key, value))?;
            }
        }
        380..440 => assert_eq!(table.remove(&key)?, model.remove(&key).is_some()),
        440..480 => {
            let change = |old: Option<Vec<u8>>| match old {
                Some(old) if old.len() % 3 == 0 => None,
                old => Some([old.unwrap_or_default(), value.clone()].concat()),
            };
            let new = change(model.remove(&key));
            assert!(table.update(&key, change)? == new);
            model.extend(new.map(|new| (key, new)));
        }
        480..520 => {
            let old = model.get(&key).cloned();
            let expected = if random.random() { old.clone() } else { Some(vec![]) };
            let new = random.random_ratio(3, 4).then_some(value);
            let outcome = table.compare_and_swap(&key, expected.as_deref(), new.as_deref())?;
            assert!(outcome == if expected == old { Ok(()) } else { Err(old) });
            if outcome.is_ok() {
                model.remove(&key);
                model.extend(new.map(|new| (key, new)));
            }
        }
        520..595 => {
            let is_first = random.random();
            for _ in 0..random.random_range(1..4) {
                match is_first {
                    true => assert!(table.pop_first()? == model.pop_first()),
                    false => assert!(table.pop_last()? == model.pop_last()),
                }
            }
        }
        595..597 => {
            let keep = |key: &Vec<u8>, value: &[u8]| !(key.len() + value.len()).is_multiple_of(7);
            model.retain(|key, value| keep(key, value));
            assert_eq!(table.retain(keep)?, (before - model.len()) as u64);
        }
        597..599 => {
            let bounds = bounds(random);
            model.retain(|key, _| !bounds.contains(key));
            assert_eq!(table.remove_range(bounds)?, (before - model.len()) as u64);
        }
        _ => table.clear().map(|()| model.clear())?,
    }
    Ok(())
}

type ByStart<S> = SecondaryIndex<(u8, bool), Vec<u8>, Vec<u8>, S>;

/// None, one or two keys for a row, which may be the same.
fn starts(value: &[u8]) -> Vec<(u8, bool)> {
    value.iter().take(2).map(|byte| (byte % 5, value.len() % 2 == 1)).collect()
}

fn read_index(random: &mut Pcg64, index: &ByStart<impl Scope>, model: &Model) -> Result<()> {
    let entries = model
        .iter()
        .flat_map(|(key, value)| starts(value).into_iter().map(move |it| (it, key.clone())));
    let entries: std::collections::BTreeSet<_> = entries.collect();
    let place = ((random.random_range(0..5), random.random()), key(random));
    let (entries, row) =
        (entries.iter().cloned(), |(_, key): (_, Vec<u8>)| (key.clone(), model[&key].clone()));
    let (start, key) = &place;
    match random.random_range(0..5) {
        0 => assert!(index.get(start)? == entries.filter(|it| it.0 == *start).map(row).next()),
        1 => expect_same(
            random,
            index.prefix(&start.0)?,
            entries.filter(|it| it.0.0 == start.0).map(row),
        ),
        2 => expect_same(random, index.range(..*start)?.keys(), entries.filter(|it| it.0 < *start)),
        3 => {
            let later = entries.filter(|it| it.0 == *start && *it > place);
            expect_same(random, index.get_all(start)?.after(start, key)?, later.map(row));
        }
        _ => {
            let earlier = entries
                .filter(|it| *it < place)
                .map(|(start, key)| (start, key.clone(), model[&key].clone()));
            expect_same(random, index.iter()?.before(start, key)?.with_index_keys(), earlier);
        }
    }
    Ok(())
}

fn run(is_indexed: bool) -> Result<()> {
    let mut random = Pcg64::seed_from_u64(test_seed() + u64::from(is_indexed));
    let (random, db) = (&mut random, Options::new().with_cache_bytes(2 << 20).open_in_memory()?);
    let (table, mut model, mut held) = (db.table("bytes")?, Model::new(), Vec::new());
    let index = is_indexed.then(|| table.multi_index("start", starts)).transpose()?;
    for _ in 0..1500 {
        match random.random_range(0..20) {
            0..8 => write(random, &table, &mut model)?,
            8..14 => read(random, &table, &model)?,
            14 => index.iter().try_for_each(|index| read_index(random, index, &model))?,
            15 if held.len() < 3 => held.push((db.snapshot()?, model.clone())),
            15 => {
                let (snapshot, then) = held.swap_remove(random.random_range(0..3));
                (0..10).try_for_each(|_| read(random, &snapshot.table(&table), &then))?;
                index
                    .iter()
                    .try_for_each(|it| read_index(random, &snapshot.secondary(it), &then))?;
            }
            _ => {
                let (mut tx, mut own, mut saved) = (db.begin()?, model.clone(), None);
                for _ in 0..random.random_range(0..30) {
                    match random.random_range(0..20) {
                        0..11 => write(random, &tx.table(&table), &mut own)?,
                        11..17 => read(random, &tx.table(&table), &own)?,
                        17 => index
                            .iter()
                            .try_for_each(|it| read_index(random, &tx.secondary(it), &own))?,
                        _ => match saved.take() {
                            None => saved = Some((tx.savepoint(), own.clone())),
                            Some((savepoint, then)) => {
                                tx.rollback_to(savepoint).map(|()| own = then)?
                            }
                        },
                    }
                }
                if random.random_ratio(4, 5) {
                    tx.commit().map(|()| model = own)?;
                }
            }
        }
    }
    assert!(all(table.iter()).into_iter().eq(model.clone()));
    drop(held);
    table.insert(b"last", b"write")?;
    let report = expect_sound(&db, "bytes");
    assert_eq!((report.rows, report.unused_values), (model.len() as u64 + 1, 0));
    Ok(())
}

#[test]
fn a_table_is_a_btree_map() {
    run(false).unwrap();
}

#[test]
fn so_is_one_with_a_secondary_index() {
    run(true).unwrap();
}
