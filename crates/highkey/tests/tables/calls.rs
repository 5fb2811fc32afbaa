//! Opening, types, conflicts and refusals.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};
use std::thread;

use highkey::table::CustomKey;
use highkey::{CheckDepth, Json, Layout, Tid};
use highkey_deadline::Deadline;
use highkey_stress::cut_power;
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Mail {
    from: String,
    score: f64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct User {
    from: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Mail")]
struct LaterMail {
    from: String,
    subject: String,
}

#[test]
fn other_types_fail_on_opening_and_both_are_named() {
    let db = open();
    let mail = db.table::<u64, Json<Mail>>("mail").unwrap();
    let wrong_key = db.table::<(String, u32), Json<Mail>>("mail");
    expect_error(wrong_key, "is Table<u64, Json<Mail>>, not Table<(String, u32), Json<Mail>>");
    expect_error(db.table::<u64, Json<User>>("mail"), "Json<Mail>>, not Table<u64, Json<User>>");
    expect_error(db.table::<u64, String>("mail"), "not Table<u64, String>");

    db.table::<u8, Json<Vec<String>>>("lists").unwrap();
    expect_error(
        db.table::<u8, Json<u64>>("lists"),
        "Json<a list>>, not Table<u8, Json<a number>>",
    );
    db.table::<u64, Json<Option<Mail>>>("mail").unwrap();
    db.table::<u64, Json<std::collections::BTreeMap<String, String>>>("mail").unwrap();

    mail.insert(&7, &Mail { from: "ada".into(), score: 0.1 + 0.2 }).unwrap();
    assert_eq!(mail.get(&7).unwrap().unwrap().score, 0.1 + 0.2);
    let later = db.table::<u64, Json<LaterMail>>("mail").unwrap();
    expect_error(
        later.get(&7),
        "key (7) in table \"mail\" cannot be decoded: missing field `subject`",
    );
    let unreadable = mail.insert(&8, &Mail { from: "bo".into(), score: f64::NAN });
    expect_error(unreadable, "key (8) in table \"mail\" cannot be encoded");
    assert_eq!(mail.len().unwrap(), 1);
}

#[derive(Debug, PartialEq)]
struct Id(u128);

impl CustomKey for Id {
    const NAME: &str = "Id";
    type Stored = u128;

    fn to_stored(&self) -> u128 {
        self.0
    }

    fn from_stored(stored: u128) -> Option<Id> {
        Some(Id(stored))
    }
}

#[test]
fn keys_and_values_are_given_as_a_user_would_write_them() -> Result<()> {
    let db = open();
    let owners: Table<(String, Id), Option<f64>> = db.table("owners")?;
    owners.insert(&("ada", Id(u128::MAX)), &Some(-0.0))?;
    owners.insert(&("adam".to_owned(), &Id(0)), &None)?;
    assert_eq!(all(owners.prefix("ada")), [(("ada".into(), Id(u128::MAX)), Some(0.0))]);
    assert!(owners.first()?.unwrap().1.unwrap().is_sign_negative());
    assert_eq!(all(owners.range(("ada", Id(5))..("b", Id(0)))).len(), 2);

    let words: Table<String, ()> = db.table("words")?;
    ["", "ada", "adam", "adb"].iter().try_for_each(|word| words.insert(word, &()))?;
    assert_eq!(all(words.prefix("ada").map(|it| it.keys().rev())), ["adam", "ada"]);
    assert_eq!(all(words.range("a".."adb").map(|it| it.keys())), ["ada", "adam"]);
    let (ada, first) = (String::from("ada"), owners.first()?.unwrap().0);
    assert_eq!(words.range((Excluded(ada.as_str()), Unbounded))?.count(), 2);
    assert_eq!((words.range(&ada..)?.count(), words.range(..)?.count()), (3, 4));
    assert_eq!(owners.range((Excluded(&first), Unbounded))?.count(), 1);
    assert_eq!(db.table_names(), ["owners", "words"]);

    expect_error(words.insert(&"x".repeat(2640), &()), "2641 bytes is over the limit of 2640");
    assert!(!words.remove(&"x".repeat(100_000))?);
    let longest: Table<String, Vec<u8>> = db.table("longest")?;
    (0..40).try_for_each(|n| longest.insert(&format!("{n:2639}"), &pattern(n * 2, 0)))?;
    assert_eq!(expect_sound(&db, "longest").large_values, 23, "those over 32 bytes");
    Ok(())
}

#[test]
fn writers_do_not_conflict_over_the_count_but_one_who_has_read_it_does() -> Result<()> {
    let db = open();
    let table: Table<u32, u32> = db.table("t")?;
    let [first, second, counting] = [(); 3].map(|()| db.begin().unwrap());
    first.table(&table).insert(&1, &1)?;
    second.table(&table).insert(&2, &2)?;
    second.table(&table).insert(&1, &3)?;
    counting.table(&table).insert(&9, &(counting.table(&table).len()? as u32))?;
    first.commit().and(second.commit())?;
    assert!(matches!(counting.commit(), Err(Error::Conflict { .. })));
    assert_eq!((table.len()?, all(table.iter())), (2, vec![(1, 3), (2, 2)]));

    let counting = db.begin()?;
    counting.table(&table).insert(&9, &(counting.table(&table).len()? as u32))?;
    table.insert(&1, &4)?;
    counting.commit()
}

#[test]
fn a_pop_conflicts_with_another_but_not_with_a_later_push() -> Result<()> {
    let db = open();
    let queue: Table<u32, ()> = db.table("queue")?;
    (1..4).try_for_each(|job| queue.insert(&job, &()))?;
    let [first, second] = [(); 2].map(|()| db.begin().unwrap());
    assert_eq!(first.table(&queue).pop_first()?, second.table(&queue).pop_first()?);
    queue.insert(&4, &())?;
    first.commit()?;
    expect_error(second.commit(), "the key (1) of index \"queue\" changed");
    Ok(())
}

#[test]
fn lone_calls_from_many_threads_are_atomic() {
    let _deadline = Deadline::start();
    let db = open();
    let (queue, hits) =
        (db.table::<u32, ()>("queue").unwrap(), db.table::<u8, u32>("hits").unwrap());
    let work = |thread: u32| {
        let step = |turn: u32| {
            queue.insert(&(turn * 4 + thread), &())?;
            hits.update(&0, |count| Some(count.unwrap_or(0) + 1))?;
            let mut seen = None;
            while let Err(found) =
                hits.compare_and_swap(&1, seen.as_ref(), Some(&(seen.unwrap_or(0) + 1)))?
            {
                seen = found;
            }
            Ok(queue.pop_first()?.expect("this thread has added one").0)
        };
        (0..300).map(step).collect::<Result<Vec<_>>>().unwrap()
    };
    let popped: BTreeSet<u32> = thread::scope(|scope| {
        let threads = [0, 1, 2, 3].map(|number| scope.spawn(move || work(number)));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(popped.into_iter().eq(0..1200));
    assert_eq!((queue.len().unwrap(), all(hits.iter())), (0, vec![(0, 1200), (1, 1200)]));
}

#[test]
fn a_lone_scan_shows_one_moment_and_a_closure_may_use_the_table() -> Result<()> {
    let db = open();
    let table: Table<u32, Vec<u8>> = db.table("t")?;
    (0..500).try_for_each(|key| table.insert(&key, &[1; 100]))?;
    let mut rows = table.iter()?;
    rows.next();
    table.get_with(&0, |value| table.insert(&0, &[value, value].concat()))?.transpose()?;
    table.remove_range(100..)?;
    assert_eq!(rows.count(), 499);

    let tx = db.begin()?;
    let within = tx.table(&table);
    let removed = within.retain(|key, _| within.insert(&(key + 1), &pattern(5000, 1)).is_err())?;
    assert_eq!((removed, within.len()?), (100, 1));
    tx.commit()?;
    assert_eq!(expect_sound(&db, "t").large_values, 1);
    Ok(())
}

#[test]
fn a_call_that_fails_leaves_its_transaction_as_it_was() -> Result<()> {
    let db = Options::new().with_transaction_bytes(4000).open_in_memory()?;
    let table: Table<u32, u32> = db.table("t")?;
    (0..500).try_for_each(|key| table.insert(&key, &key))?;
    let tx = db.begin()?;
    tx.table(&table).remove(&0)?;
    expect_error(tx.table(&table).clear(), "limit of 4000 bytes");
    tx.commit()?;
    expect_error(table.clear(), "limit of 4000 bytes");
    assert_eq!(table.len()?, 499);
    expect_error(open().begin()?.table(&table).insert(&1, &1), "of another database");
    Ok(())
}

#[test]
fn its_trees_can_be_read_and_rebuilt_as_indexes_but_not_written() -> Result<()> {
    let db = open();
    let table: Table<u64, String> = db.table("t")?;
    table.insert(&u64::MAX, "small").and(table.insert(&1, &"large".repeat(1000)))?;
    let tree = db.index("t")?;
    assert_eq!(
        tree.value::<String>(
            highkey::Value::parse(highkey::ColumnType::Numeric, "18446744073709551615").unwrap()
        )?
        .unwrap(),
        "small"
    );
    expect_error(tree.value::<String>(1), "read it through its table");
    assert!(tree.scan()?.next_row()?.unwrap().to_string().ends_with("of 5000 bytes"));

    let refused = "is part of table \"t\"";
    expect_error(tree.put(2, 0, "x"), refused);
    expect_error(tree.delete(1, 1), refused);
    expect_error(tree.delete_where(|_| true), refused);
    expect_error(db.batch().delete(&tree, 1, 1), refused);
    expect_error(db.begin()?.insert_with(&tree, 2, 0, "x"), refused);
    expect_error(db.drop_index("t#values"), refused);
    expect_error(db.create_index("copy", tree.options()), "part of table \"t\"");
    expect_error(tree.reindex(tree.options().with_layout(Layout::Postgres)), "packed layout");
    let mut scan = tree.scan()?;
    assert_eq!(scan.next_row()?.map(|row| row.tid()), Some(Tid(1)));
    scan.report_dead();
    drop(scan);

    for name in db.index_names() {
        let tree = db.index(&name)?;
        tree.reindex(tree.options().with_policy("postgres"))?;
        assert!(tree.check(CheckDepth::Entries)?.is_sound());
    }
    assert_eq!((expect_sound(&db, "t").rows, table.get(&1)?.unwrap().len()), (2, 5000));
    db.create_index("plain", "n:int4")?;
    expect_error(db.table::<u8, u8>("plain"), "is an index, not a table");
    expect_error(db.table::<u8, u8>("t/x"), "without # or /");
    expect_error(db.table::<u8, u8>(""), "cannot name");
    Ok(())
}

#[test]
fn a_dropped_table_stays_in_older_snapshots_and_its_name_is_free() -> Result<()> {
    let db = open();
    let table: Table<u8, Vec<u8>> = db.table("t")?;
    let by_len = table.index("len", |value| value.len())?;
    table.insert(&1, &pattern(9000, 1))?;
    let before = db.snapshot()?;
    db.drop_table("t")?;
    assert_eq!(db.index_names(), [""; 0]);
    expect_error(table.insert(&2, &pattern(9000, 2)), "there is no table named \"t\"");
    expect_error(table.get(&1), "there is no table named \"t\"");
    expect_error(db.drop_table("t"), "there is no table named \"t\"");

    let again: Table<String, Vec<u8>> = db.table("t")?;
    again.insert("x", &pattern(9000, 3))?;
    expect_error(before.table(&again).len(), "there is no table named \"t\"");
    assert_eq!(before.secondary(&by_len).get(&9000)?, Some((1, pattern(9000, 1))));
    assert_eq!((before.table(&table).len()?, again.len()?), (1, 1));
    Ok(())
}

#[test]
fn creating_and_dropping_are_atomic_through_a_power_cut_at_any_call() {
    for call in 0.. {
        let disk = SimDisk::new(test_seed() ^ call);
        let db = options(&disk).open(FOLDER).unwrap();
        disk.inject(highkey_sim::Fault::PowerCut, call);
        let outcome = db.table::<u8, Vec<u8>>("t").and_then(|table| {
            table.index("len", |value| value.len())?;
            table.insert(&1, &pattern(9000, 1))?;
            db.drop_table("t")
        });
        cut_power(&disk, db);
        let db = options(&disk).open(FOLDER).unwrap();
        match db.table_names().len() {
            0 => assert_eq!(db.index_names(), [""; 0], "at call {call}"),
            _ => assert!(expect_sound(&db, "t").rows <= 1 && outcome.is_err()),
        }
        if outcome.is_ok() {
            return assert!(call > 20);
        }
    }
}

#[test]
fn a_table_whose_ledger_was_salvaged_away_is_counted_again() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let db = Database::open(&folder)?;
    db.table::<u32, ()>("t")?.insert(&0, &())?;
    db.checkpoint()?;
    db.transact(|tx| {
        (1..70).try_for_each(|key| tx.table(&db.table::<u32, ()>("t")?).insert(&key, &()))
    })?;
    let (copy, ledger) = (folder.path().join("copy"), db.index("t#ledger")?.path()?);
    db.source().backup(&copy)?;
    std::fs::remove_file(copy.join(ledger.file_name().unwrap())).unwrap();
    let (salvaged, lost) = Options::new().salvage(&copy)?;
    assert_eq!((lost, salvaged.table::<u32, ()>("t")?.len()?), (vec!["t#ledger".to_owned()], 70));
    Ok(())
}

#[test]
fn a_database_in_memory_is_its_own_and_can_be_backed_up_to_a_folder() -> Result<()> {
    let (db, folder) = (open(), tempfile::tempdir().unwrap());
    db.table::<u8, Vec<u8>>("t")?.insert(&1, &pattern(100_000, 1))?;
    assert_eq!(open().table_names(), [""; 0]);
    assert!(!db.path().exists());
    db.flush()?;
    db.source().backup(folder.path().join("copy"))?;
    let copy = Options::new().open_read_only(folder.path().join("copy"))?;
    let table = copy.table::<u8, Vec<u8>>("t")?;
    assert_eq!(table.get(&1)?, Some(pattern(100_000, 1)));
    expect_error(table.remove(&1), "read-only");
    expect_error(copy.table::<u8, u8>("other"), "there is no table named \"other\"");
    Ok(())
}

#[test]
fn rows_can_be_removed_on_a_disk_that_they_have_filled() -> Result<()> {
    let disk = SimDisk::new(test_seed());
    let db = options(&disk).open(FOLDER)?;
    let table: Table<u32, Vec<u8>> = db.table("t")?;
    disk.set_capacity(Some(4 << 20));
    let refusal = (0..).find_map(|key| table.insert(&key, &[1; 1000]).err()).unwrap();
    assert!(refusal.is_out_of_space() && table.len()? > 2000, "{refusal}");
    while table.pop_first()?.is_some() {}
    assert_eq!(expect_sound(&db, "t").rows, 0);
    Ok(())
}

#[test]
fn a_transaction_that_has_reserved_a_table_can_make_another_while_that_one_is_dropped() -> Result<()>
{
    let _deadline = Deadline::start();
    let db = open();
    let (table, mut tries, mut dropping) = (db.table::<u8, u8>("t")?, 0, None);
    db.transact(|tx| {
        tries += 1;
        tx.table(&table).get(&1)?;
        if tries <= 3 {
            return table.insert(&1, &tries).and(tx.table(&table).insert(&2, &0));
        }
        let other = db.clone();
        dropping = Some(thread::spawn(move || other.drop_table("t")));
        // Time for the drop to reach its wait. If it has not, the test shows less, and still passes.
        thread::sleep(std::time::Duration::from_millis(100));
        db.table::<u8, u8>("log").map(drop)
    })?;
    dropping.unwrap().join().unwrap()?;
    assert_eq!(db.table_names(), ["log"]);
    Ok(())
}

#[test]
fn failed_calls_and_pushes_to_the_front_do_not_make_a_transaction_quadratic() -> Result<()> {
    let visits = |rounds: u32| {
        let db = open();
        let (queue, users) = (db.table::<u32, Vec<u8>>("queue")?, db.table::<u32, u32>("users")?);
        users.unique_index("id", |id| *id)?;
        db.transact(|tx| {
            (0..rounds).try_for_each(|n| tx.table(&queue).insert(&(2 * n + 1), &[0; 1000]))
        })?;
        let (before, tx) = (db.stats().pages_visited, db.begin()?);
        for n in 0..rounds {
            tx.table(&users).insert(&n, &n)?;
            assert!(tx.table(&users).insert(&(n + 1), &n).is_err());
            assert_eq!(tx.table(&users).len()?, u64::from(n) + 1);
            tx.table(&queue).insert(&(2 * n), &[])?;
            assert!(tx.table(&queue).pop_first()?.and(tx.table(&queue).pop_first()?).is_some());
        }
        Ok::<_, Error>(db.stats().pages_visited - before)
    };
    let (few, many) = (visits(300)?, visits(3000)?);
    assert!(many < 15 * few, "{few} visits, and {many} for ten times the rounds");
    Ok(())
}

#[test]
fn the_last_row_of_a_scan_is_found_without_reading_the_others() -> Result<()> {
    let db = open();
    let squares = db.table::<u32, u32>("squares")?;
    let roots = squares.index("roots", |square| *square)?;
    (0..1000).try_for_each(|n| squares.insert(&n, &(n * n)))?;

    let tx = db.begin()?;
    let (table, index) = (tx.table(&squares), tx.secondary(&roots));
    assert_eq!(table.range(..900)?.last().transpose()?, Some((899, 899 * 899)));
    assert_eq!(table.iter()?.keys().last().transpose()?, Some(999));
    assert_eq!(index.iter()?.last().transpose()?, Some((999, 999 * 999)));
    assert_eq!(index.range(..250_000)?.keys().last().transpose()?, Some((499 * 499, 499)));
    table.insert(&1000, &1_000_000)?;
    // Had the transaction read the first row, this would make its commit conflict.
    assert!(squares.remove(&0)?);
    tx.commit().map(drop)
}
