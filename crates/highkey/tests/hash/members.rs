//! What every index of a database can do, and what a hash index refuses.

use std::thread;

use highkey::{Error, HashOptions, IndexOptions, Layout, Result, Tid};
use highkey_deadline::Deadline;

use crate::{buckets_of, checked, hashed, new_database, options};

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, reason: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(reason), "{error}");
}

#[test]
fn entries_and_settings_survive_a_reopening() {
    let (disk, db) = new_database();
    let index = db.create_index("pairs", hashed("a:int4,b:text", 7)).unwrap();
    (0..500_u64).for_each(|row| assert!(index.insert((row % 100, "x"), row).unwrap()));
    assert!(index.delete((3, "x"), 203).unwrap() && !index.delete((3, "x"), 203).unwrap());
    db.close().unwrap();

    let index = options(&disk).open_read_only("/db").unwrap().index("pairs").unwrap();
    assert_eq!(index.options().hash(), Some(buckets_of(7)));
    assert_eq!(index.get_all((3, "x")).unwrap(), [3, 103, 303, 403].map(Tid));
    assert_eq!(index.get((3, "y")).unwrap(), None);
    assert!(index.contains((4, "x"), 204).unwrap() && !index.contains((3, "x"), 203).unwrap());
    assert_eq!((checked(&index), index.highest_tid().unwrap()), (499, Some(Tid(499))));
}

#[test]
fn what_needs_a_tree_is_refused_with_the_reason() {
    let (_, db) = new_database();
    let plain = || IndexOptions::new("a:int4,b:int4").hashed();
    for (options, reason) in [
        (plain().unique(), "no uniqueness"),
        (plain().with_layout(Layout::Postgres), "no choice of layout"),
        (plain().with_policy("default"), "no split policy"),
        (IndexOptions::new("a:int4;b:int4").hashed(), "no included columns"),
        (hashed("a:int4", 0), "at least one entry"),
    ] {
        assert_refused(db.create_index("h", options.clone()), reason);
        assert_refused(db.build_index("h", options), reason);
    }
    let index = db.create_index("h", plain()).unwrap();
    index.insert((1, 2), 0).unwrap();
    assert_refused(index.get(1), "all 2 columns");
    assert_refused(index.get_all(1), "all 2 columns");
    assert_refused(index.scan(), "no order");
    assert_refused(index.delete_range((1,)..), "no order");
    assert_refused(index.set_policy("default"), "no split policy");
    assert_refused(
        index.reindex(IndexOptions::new("a:int4,b:int4")),
        "is a hash index, not a B-tree",
    );
    assert_refused(db.ensure_index("h", "a:int4,b:int4"), "is a hash index, not a B-tree");
    assert_refused(db.create_index("t", "a:int4").unwrap().hash_shape(), "is a B-tree");
}

#[test]
fn a_call_for_the_other_kind_of_index_has_an_error_of_its_own() {
    use highkey::{Error, IndexKind};
    let (_, db) = new_database();
    let hash = db.create_index("h", hashed("a:int4", 10)).unwrap();
    let (tree, snapshot) = (db.create_index("t", "a:int4").unwrap(), db.snapshot().unwrap());
    let refusal = |error: Option<Error>| match error {
        Some(Error::WrongKind { index, needed }) => (index, needed),
        other => panic!("{other:?}"),
    };
    let in_snapshot = snapshot.scan(&hash).err();
    for error in [hash.scan().err(), hash.delete_range(1..).err(), hash.shape().err(), in_snapshot]
    {
        assert_eq!(refusal(error), ("h".into(), IndexKind::Tree));
    }
    assert_eq!(refusal(tree.hash_stats().err()), ("t".into(), IndexKind::Hash));
}

#[test]
fn a_refused_batch_leaves_both_kinds_unchanged() {
    let (_, db) = new_database();
    let (hash, tree) = (hashed("word:text", 5), IndexOptions::new("n:int4").unique());
    let (hash, tree) = (db.create_index("h", hash).unwrap(), db.create_index("t", tree).unwrap());
    let write = |word: &str, n: i32, row: u64| {
        let mut batch = db.batch();
        batch.insert(&hash, word, row)?.insert(&tree, n, row)?;
        batch.commit()
    };
    write("one", 1, 1).unwrap();
    assert!(matches!(write("two", 1, 2), Err(Error::DuplicateKey { .. })));
    assert!(matches!(write(&"x".repeat(3000), 3, 3), Err(Error::KeyTooLarge { .. })));
    assert_eq!((checked(&hash), checked(&tree), hash.get("one").unwrap()), (1, 1, Some(Tid(1))));
}

#[test]
fn a_build_that_spills_and_a_rebuild_count_exactly() {
    let (disk, db) = new_database();
    db.close().unwrap();
    let dead = |row: Tid| row.0 % 4 == 3;
    let db =
        options(&disk).with_cache_bytes(400_000).with_visibility("h", dead).open("/db").unwrap();
    for lossy in [false, true] {
        let definition =
            |hash: HashOptions| IndexOptions::new("n:int8").with_hash(hash.with_lossy(lossy));
        let mut builder = db.build_index("h", definition(buckets_of(100))).unwrap();
        (0..30_000_u64).for_each(|row| builder.push(row / 2, row).unwrap());
        let index = builder.finish().unwrap();
        let shape = index.hash_shape().unwrap();
        assert_eq!((checked(&index), shape.counted_rows, shape.buckets), (30_000, 30_000, 300));

        let reseeded = index.reindex(definition(buckets_of(100).with_seed(2)));
        assert_eq!(reseeded.is_err(), lossy);
        index.reindex(definition(buckets_of(500))).unwrap();
        let shape = index.hash_shape().unwrap();
        // The rebuild leaves out the dead quarter, and makes a bucket for each 500.
        assert_eq!((checked(&index), shape.counted_rows, shape.buckets), (22_500, 22_500, 45));
        for n in 0..15_000_u64 {
            let live = [Tid(2 * n), Tid(2 * n + 1)].into_iter().filter(|&row| !dead(row));
            assert!(index.get_all(n).unwrap().into_iter().eq(live));
        }
        db.drop_index("h").unwrap();
    }
}

#[test]
fn twins_and_the_longest_keys_pass_through_builds_batches_and_rebuilds() {
    for (lossy, length) in [(false, 2695), (true, 200_000)] {
        let ((disk, db), key) = (new_database(), "x".repeat(length));
        let definition = IndexOptions::new("word:text").with_hash(buckets_of(2).with_lossy(lossy));
        let mut builder = db.build_index("h", definition).unwrap();
        (0..2).for_each(|_| builder.push(&*key, 7).unwrap());
        let (index, mut batch) = (builder.finish().unwrap(), db.batch());
        batch.insert(&index, &*key, 7).unwrap().insert(&index, &*key, 7).unwrap();
        batch.delete(&index, &*key, 7).unwrap();
        batch.commit().unwrap();
        disk.power_cut();

        let index = options(&disk).open("/db").unwrap().index("h").unwrap();
        index.reindex(index.options()).unwrap();
        assert_eq!((checked(&index), index.get_all(&*key).unwrap()), (3, vec![Tid(7); 3]));
    }
}

#[test]
fn a_standby_of_eight_writers_has_the_same_rows_count_and_buckets() {
    const ROWS: u64 = 40_000;
    let _deadline = Deadline::start();
    let (disk, db) = new_database();
    db.close().unwrap();
    let checking = options(&disk).with_consistency_checks(true);
    let db = checking.open("/db").unwrap();
    let index = db.create_index("h", hashed("n:int8", 307)).unwrap();
    db.source().backup_for_standby("/standby", "spare").unwrap();
    // Half of the rows have one key, so there are long chains.
    let key = |row: u64| if row.is_multiple_of(2) { 0 } else { row };
    thread::scope(|scope| {
        for writer in 0..8 {
            let (mut session, index) = (db.session(), &index);
            scope.spawn(move || {
                let _taken =
                    highkey_core::inject::fail("hash.count.try-metapage", |hit| hit % 5 < 3);
                for row in (writer..ROWS).step_by(8) {
                    session.insert(index, key(row), row).unwrap();
                }
            });
        }
        db.checkpoint().unwrap();
        db.source().backup("/backup").unwrap();
    });
    checked(&checking.open("/backup").unwrap().index("h").unwrap());
    assert_eq!(index.hash_shape().unwrap().counted_rows, ROWS as i64);

    let mut standby = checking.open_standby("/standby").unwrap();
    let copy = standby.database().index("h").unwrap();
    let mut catch_up = || {
        let mut pipe = Vec::new();
        db.commit().unwrap();
        db.source().ship("spare", Some(standby.position()), &mut pipe).unwrap().catch_up().unwrap();
        standby.follow(&pipe[..]).unwrap();
        assert_eq!(copy.hash_shape().unwrap(), index.hash_shape().unwrap());
    };
    catch_up();
    (0..ROWS).step_by(3).for_each(|row| assert!(index.delete(key(row), row).unwrap()));
    assert!(index.vacuum().unwrap().pages_freed > 0);
    catch_up();

    assert_eq!(checked(&copy), ROWS * 2 / 3);
    (0..ROWS).for_each(|row| assert_eq!(copy.contains(key(row), row).unwrap(), row % 3 != 0));
    assert!(standby.database().stats().pages_compared > ROWS);
    assert!(matches!(
        standby.database().session().insert(&copy, 1, 1),
        Err(Error::ReadOnly { .. })
    ));
    standby.promote().unwrap();
    (ROWS..2 * ROWS).for_each(|row| assert!(copy.insert(row, row).unwrap()));
    assert_eq!(copy.hash_shape().unwrap().buckets, checked(&copy).div_ceil(307));
}
