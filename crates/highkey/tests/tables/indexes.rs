//! Secondary indexes.

use highkey_deadline::Deadline;

use super::*;

type People = Table<u32, (Option<String>, u8)>;

fn person(email: Option<&str>, age: u8) -> (Option<String>, u8) {
    (email.map(str::to_owned), age)
}

#[test]
fn a_unique_index_refuses_a_second_row_but_for_none() -> Result<()> {
    let db = open();
    let people: People = db.table("people")?;
    people.insert(&1, &person(Some("a@x"), 30)).and(people.insert(&2, &person(None, 30)))?;
    expect_error(
        people.unique_index("age", |it| it.1),
        "\"people/age\" has the key (30) for another row",
    );
    assert_eq!(people.index_names(), [""; 0]);

    let by_age = people.index("age", |it| it.1)?;
    let by_email = people.unique_index("email", |it| it.0.clone())?;
    people.insert(&3, &person(None, 9)).and(people.insert(&1, &person(Some("a@x"), 31)))?;
    let tx = db.begin()?;
    expect_error(tx.table(&people).insert(&2, &person(Some("a@x"), 77)), "has the key (\"a@x\")");
    tx.table(&people).remove(&1)?;
    tx.table(&people).insert(&3, &person(Some("a@x"), 9))?;
    tx.commit()?;
    assert_eq!(by_email.get(&Some("a@x"))?, Some((3, person(Some("a@x"), 9))));
    assert_eq!(all(by_age.iter().map(|it| it.keys())), [(9, 3), (30, 2)]);

    let [first, second] = [(); 2].map(|()| db.begin().unwrap());
    first.table(&people).insert(&10, &person(Some("b@x"), 1))?;
    second.table(&people).insert(&11, &person(Some("b@x"), 2))?;
    first.commit()?;
    assert!(matches!(second.commit(), Err(Error::Conflict { .. })));
    assert_eq!(expect_sound(&db, "people").indexes_compared, 2);
    Ok(())
}

#[test]
fn a_table_refuses_writes_until_its_indexes_are_attached_or_dropped() -> Result<()> {
    let disk = SimDisk::new(test_seed());
    let db = options(&disk).open(FOLDER)?;
    let people: People = db.table("people")?;
    people.index("age", |it| it.1).and(people.index("email", |it| it.0.clone()))?;
    people.insert(&1, &person(None, 30))?;
    db.close()?;

    let db = options(&disk).open(FOLDER)?;
    let people: People = db.table("people")?;
    assert_eq!(people.get(&1)?, Some(person(None, 30)));
    expect_error(people.remove(&1), "has the index \"age\", which is not attached");
    expect_error(db.begin()?.table(&people).insert(&2, &person(None, 1)), "not attached");
    expect_error(
        people.index("age", |it| u64::from(it.1)),
        "is an index by u8, not an index by u64",
    );
    expect_error(people.unique_index("age", |it| it.1), "not a unique index by u8");
    let by_age = people.index("age", |it| it.1)?;
    expect_error(people.pop_last(), "has the index \"email\"");
    assert_eq!(expect_sound(&db, "people").indexes_unattached, 1);
    people.drop_index("email")?;
    expect_error(people.drop_index("email"), "no index named \"people/email\"");
    db.table::<u32, (Option<String>, u8)>("people")?.insert(&2, &person(None, 30))?;
    assert_eq!(all(by_age.get_all(&30)).len(), 2);
    Ok(())
}

#[test]
fn a_promoted_standby_knows_the_indexes_that_came_after_its_table_was_opened() -> Result<()> {
    let disk = SimDisk::new(test_seed());
    let db = options(&disk).open(FOLDER)?;
    let people: People = db.table("people")?;
    db.source().backup_for_standby("/standby", "standby")?;
    let mut standby = options(&disk).open_standby("/standby")?;
    let copy: People = standby.database().table("people")?;
    expect_error(copy.index("age", |it| it.1), "no index named");
    people.index("age", |it| it.1)?;
    let mut stream = Vec::new();
    db.source().ship("standby", Some(standby.position()), &mut stream)?.catch_up()?;
    standby.follow(&stream[..])?;
    let _promoted = standby.promote()?;
    expect_error(copy.insert(&1, &person(None, 1)), "not attached");
    Ok(())
}

#[test]
fn writes_from_before_an_index_was_added_or_dropped_conflict() -> Result<()> {
    let db = open();
    let people: People = db.table("people")?;
    for change in [&(|| people.index("age", |it| it.1).map(drop)) as &dyn Fn() -> _, &|| {
        people.drop_index("age")
    }] {
        let tx = db.begin()?;
        tx.table(&people).insert(&1, &person(None, 30))?;
        change()?;
        tx.table(&people).insert(&2, &person(None, 30))?;
        assert!(matches!(tx.commit(), Err(Error::Conflict { .. })));
    }
    assert_eq!(people.len()?, 0);
    Ok(())
}

#[test]
fn the_check_finds_a_function_that_has_changed() -> Result<()> {
    let db = open();
    let people: People = db.table("people")?;
    people.index("age", |it| it.1)?;
    (0..3).try_for_each(|id| people.insert(&id, &person(None, id as u8)))?;
    let by_age = people.index("age", |it| it.1 * 2)?;
    let faults = db.check_table("people")?.faults;
    assert_eq!(faults.len(), 3, "{faults:?}");
    assert!(
        faults[0].contains("lacks the entry (2, 1)") && faults[2].contains("has 2 entries that")
    );
    people.remove(&1)?;
    expect_error(by_age.get(&1), "has no row for its entry (1, 1); if its function has changed");
    people.drop_index("age").and(people.index("age", |it| it.1 * 2))?;
    expect_sound(&db, "people");
    Ok(())
}

#[test]
fn a_page_deep_among_equal_keys_takes_one_search() -> Result<()> {
    let db = open();
    let (people, plain) =
        (db.table::<u32, bool>("people")?, db.create_index("plain", "flag:bool")?);
    let by_flag = people.index("flag", |flag| *flag)?;
    db.transact(|tx| {
        (0..60_000_u32).try_for_each(|id| {
            tx.table(&people).insert(&id, &true).and(tx.insert(&plain, true, u64::from(id)))
        })
    })?;
    let before = db.stats().pages_visited;
    assert_eq!(
        all(by_flag.get_all(&true)?.after(&true, &50_000).map(|it| it.take(2))),
        [(50_001, true), (50_002, true)]
    );
    assert_eq!(
        all(plain.prefix(true)?.after(true, 50_000).map(|it| it.tids().take(1))),
        [50_001.into()]
    );
    assert_eq!(all(plain.scan()?.before(true, 9).map(|it| it.tids().rev().take(1))), [8.into()]);
    assert!(db.stats().pages_visited - before <= 10, "five searches of two levels");
    Ok(())
}

#[test]
fn a_function_that_panics_leaves_the_transaction_as_it_was() -> Result<()> {
    let _deadline = Deadline::start();
    let db = open();
    let people: People = db.table("people")?;
    people.index("age", |it| it.1)?;
    people.index("inverse", |it| 100 / it.1)?;
    let tx = db.begin()?;
    tx.table(&people).insert(&1, &person(None, 1))?;
    let work = || tx.table(&people).insert(&1, &person(None, 0));
    assert!(std::thread::scope(|scope| scope.spawn(work).join()).is_err());
    tx.commit()?;
    assert_eq!(expect_sound(&db, "people").rows, 1);
    Ok(())
}

/// The hook stands for another thread of the transaction, which gets in first.
#[test]
fn a_removal_that_has_not_seen_a_new_index_conflicts_though_an_earlier_write_has() -> Result<()> {
    let db = open();
    let ages: Table<u32, u8> = db.table("ages")?;
    ages.insert(&1, &30).and(ages.insert(&2, &40))?;
    let tx = std::rc::Rc::new(db.begin()?);
    let (other, table) = (tx.clone(), ages.clone());
    let hook = highkey_core::inject::on("db.table.read-indexes", move |_| {
        table.index("age", |age| *age)?;
        other.table(&table).insert(&3, &50)
    });
    assert!(tx.table(&ages).remove(&2)?);
    drop(hook);
    let outcome = std::rc::Rc::into_inner(tx).expect("the hook is gone").commit();
    assert!(matches!(outcome, Err(Error::Conflict { .. })), "{outcome:?}");
    assert_eq!(expect_sound(&db, "ages").indexes_compared, 1);
    Ok(())
}
