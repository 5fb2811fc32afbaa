//! Sessions, and the counts that they hold.

use std::thread;

use highkey::{CountRule, Error, Index, Session, Tid};
use highkey_core::inject::{self, Hook};
use highkey_deadline::Deadline;

use crate::{checked, hashed, new_database, options};

fn metapage_looks_taken() -> Hook {
    inject::fail("hash.count.try-metapage", |_| true)
}

fn counted(index: &Index) -> i64 {
    index.hash_shape().unwrap().counted_rows
}

fn insert(session: &mut Session, index: &Index, rows: std::ops::Range<u64>) {
    rows.for_each(|row| assert!(session.insert(index, row, row).unwrap()));
}

#[test]
fn counts_are_kept_for_each_index_capped_and_shown_in_the_log() {
    let (_, db) = new_database();
    let [a, b] = ["a", "b"].map(|name| db.create_index(name, hashed("n:int8", 10)).unwrap());
    let (mut session, _taken) = (db.session(), metapage_looks_taken());
    insert(&mut session, &a, 0..32);
    insert(&mut session, &b, 0..40);
    // Up to 32 may be pending, and the 33rd insert counts them all. Each 10 get a bucket.
    assert_eq!((counted(&a), counted(&b), b.hash_shape().unwrap().buckets), (0, 33, 4));
    assert!(session.delete(&b, 5, 5).unwrap());
    session.end().unwrap();
    assert_eq!((counted(&a), counted(&b)), (32, 39));

    db.commit().unwrap();
    let records = db.source().records(None).unwrap().map(Result::unwrap);
    let mut counts: Vec<_> = records
        .filter_map(|it| Some(format!("{} {}", it.name, &it.detail[it.detail.find("ntuples")?..])))
        .collect();
    counts.sort();
    assert_eq!(
        counts,
        ["hash/count ntuples +32", "hash/count ntuples +6", "hash/insert ntuples +33"]
    );
}

#[test]
fn the_locked_rule_defers_nothing_and_trees_are_written_as_ever() {
    let (_, db) = new_database();
    let hash = db.create_index("h", hashed("n:int8", 100)).unwrap();
    let tree = db.create_index("t", "n:int8").unwrap();
    hash.set_count_rule(CountRule::Locked).unwrap();
    let (mut session, _taken) = (db.session(), metapage_looks_taken());
    insert(&mut session, &hash, 0..5);
    assert_eq!((counted(&hash), hash.hash_stats().unwrap().metapage_waits), (5, 5));

    insert(&mut session, &tree, 0..5);
    assert!(!session.insert(&tree, 1, 1).unwrap() && session.delete(&tree, 1, 1).unwrap());
    assert_eq!((tree.get(1).unwrap(), tree.get_all(2).unwrap()), (None, vec![Tid(2)]));
}

#[test]
fn sessions_of_one_insert_on_64_threads_lose_no_count() {
    let _deadline = Deadline::start();
    let (_, db) = new_database();
    let index = db.create_index("h", hashed("n:int8", 307)).unwrap();
    thread::scope(|scope| {
        for thread in 0..64 {
            let (db, index) = (&db, &index);
            scope.spawn(move || {
                let _taken = (thread % 2 == 0).then(metapage_looks_taken);
                let rows = thread * 500..(thread + 1) * 500;
                rows.for_each(|row| insert(&mut db.session(), index, row..row + 1));
            });
        }
    });
    assert!(index.hash_stats().unwrap().deferred > 15_000);
    assert_eq!((checked(&index), counted(&index)), (32_000, 32_000));
    assert!(index.hash_shape().unwrap().buckets > 1);
}

#[test]
fn a_vacuum_restores_the_count_that_a_crash_lost() {
    let (disk, db) = new_database();
    let index = db.create_index("h", hashed("n:int8", 10)).unwrap();
    let (mut session, _taken) = (db.session(), metapage_looks_taken());
    insert(&mut session, &index, 0..50);
    db.commit().unwrap();
    disk.power_cut();

    let index = options(&disk).open("/db").unwrap().index("h").unwrap();
    // The 33rd insert counted itself and the 32 that were pending. The last 17 were still pending.
    assert_eq!((checked(&index), counted(&index)), (50, 33));
    assert_eq!(index.vacuum().unwrap().entries_removed, 0);
    assert_eq!((counted(&index), index.hash_shape().unwrap().buckets), (50, 5));
}

#[test]
fn a_lasting_session_does_not_keep_the_files_of_rebuilt_indexes() {
    let (disk, db) = new_database();
    let (index, mut session) = (db.create_index("h", hashed("n:int8", 10)).unwrap(), db.session());
    let open_files = |row| {
        index.set_count_rule(highkey::CountRule::Batched).unwrap();
        insert(&mut session, &index, row..row + 1);
        index.reindex(index.options()).unwrap();
        disk.descriptors()
    };
    let counts: Vec<_> = (0..20).map(open_files).collect();
    assert_eq!(counts[19], counts[2], "{counts:?}");
}

#[test]
fn a_session_that_writes_elsewhere_lets_go_of_a_dropped_index() {
    let (disk, db) = new_database();
    let [a, b] = ["a", "b"].map(|name| db.create_index(name, hashed("n:int8", 1000)).unwrap());
    let mut session = db.session();
    for index in [&a, &b] {
        index.set_count_rule(highkey::CountRule::Batched).unwrap();
        insert(&mut session, index, 0..1);
    }
    db.drop_index("a").unwrap();
    let while_owed = disk.descriptors();
    insert(&mut session, &b, 1..100);
    assert_eq!(disk.descriptors(), while_owed - 1);
}

#[test]
fn by_default_a_lone_session_owes_nothing_when_the_database_closes() {
    let (_, db) = new_database();
    let (index, mut session) = (db.create_index("h", hashed("n:int8", 10)).unwrap(), db.session());
    insert(&mut session, &index, 0..20);
    assert_eq!(counted(&index), 20);
    db.close().unwrap();
    session.end().unwrap();
}

#[test]
fn nothing_is_handed_in_to_a_file_that_was_rebuilt_dropped_or_closed() {
    let (_, db) = new_database();
    let [a, b] = ["a", "b"].map(|name| db.create_index(name, hashed("n:int8", 10)).unwrap());
    let (mut session, _taken) = (db.session(), metapage_looks_taken());
    insert(&mut session, &a, 0..5);
    insert(&mut session, &b, 0..5);
    a.reindex(a.options()).unwrap();
    db.drop_index("b").unwrap();
    let end = db.position();
    session.end().unwrap();
    assert_eq!((counted(&a), db.position()), (5, end));

    let mut session = db.session();
    insert(&mut session, &a, 5..6);
    db.close().unwrap();
    assert!(matches!(session.end(), Err(Error::Closed)));
}
