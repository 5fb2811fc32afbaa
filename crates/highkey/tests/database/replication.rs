//! Backups and standbys.

use highkey::{Error, Lsn, Source, Tid};
use highkey_core::{PAGE_SIZE, inject};
use highkey_sim::Fault;

use super::*;

const STANDBY: &str = "/standby";

/// All the committed log, for the standby `s`.
pub(crate) fn stream(db: &Database, from: Option<Lsn>) -> Vec<u8> {
    let mut bytes = Vec::new();
    db.source().ship("s", from, &mut bytes).unwrap().catch_up().unwrap();
    bytes
}

#[test]
fn a_backup_survives_torn_pages_checkpoints_and_drops_in_its_midst() {
    on_both_layouts(|bench| {
        let db = bench.open();
        db.create_index("old", "n:int4").unwrap().insert(1, 1).unwrap();
        let (index, inner, disk) = (bench.wide(&db, 0..40), db.clone(), bench.disk.clone());
        db.checkpoint().unwrap();
        let hook = inject::on("db.backup.before-file", move |file| {
            if file == 0 {
                inner.drop_index("old")?;
                (40..80).try_for_each(|n| index.insert(key(n), u64::from(n)).map(drop))?;
                inner.create_index("new", "n:int4")?.insert(3, 3)?;
                inner.checkpoint()?;
                // What a read that overlaps a write of the metapage would see.
                disk.damage(index.path()?, |bytes| bytes[..PAGE_SIZE / 2].fill(7))?;
            }
            Ok(())
        });
        assert_eq!(db.source().backup("/backup").unwrap(), db.position());
        assert_eq!((hook.hits(), db.source().markers().unwrap()), (2, vec![]));
        expect_error(db.source().backup("/backup"), "is not empty");
        bench.cut_power((hook, db));

        let copy = bench.options.open("/backup").unwrap();
        assert_eq!(copy.index_names(), ["new", "wide"]);
        expect_wide(&copy, 0..80);
    });
}

#[test]
fn a_backup_of_a_crashed_database_holds_every_commit() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    bench.wide(&db, []);
    db.checkpoint().unwrap();
    (0..30).for_each(|n| _ = bench.wide(&db, [n]));
    bench.disk.inject(Fault::Kill, 0);
    drop(db);
    for seed in 0..20 {
        let bench = bench.fork(seed);
        bench.disk.power_cut();
        Source::on_disk(bench.disk.shared(), FOLDER).backup("/backup").unwrap();
        expect_wide(&bench.options.open("/backup").unwrap(), 0..30);
    }
}

#[test]
fn a_backup_refuses_a_file_that_has_lost_its_end_unless_the_log_restores_it() {
    let tree = IndexOptions::new("key:text");
    for options in [tree.clone(), tree.hashed()] {
        let bench = Bench::new(Layout::Packed);
        let db = bench.open();
        let index = db.create_index("wide", options).unwrap();
        let insert = |n: u32| assert!(index.insert(key(n), u64::from(n)).unwrap());
        let path = index.path().unwrap();
        (0..20).for_each(insert);
        db.checkpoint().unwrap();
        let kept = bench.disk.read_file(&path).unwrap().len();
        (20..200).for_each(insert);
        db.commit().unwrap();
        // Writes every page, and fails before the control file says so.
        let hook = inject::fail("db.checkpoint.flushed", |_| true);
        expect_error(db.checkpoint(), "injected");
        bench.cut_power((hook, index, db));
        assert!(bench.disk.read_file(&path).unwrap().len() > kept);

        let back_up = |bench: &Bench, len: usize| {
            bench.disk.damage(&path, |bytes| bytes.truncate(len)).unwrap();
            Source::on_disk(bench.disk.shared(), FOLDER).backup("/backup")
        };
        let restored = bench.fork(0);
        back_up(&restored, kept).unwrap();
        let copy = restored.options.open("/backup").unwrap().index("wide").unwrap();
        assert!(copy.check(CheckDepth::Entries).unwrap().is_sound());
        (0..200).for_each(|n| assert_eq!(copy.get(key(n)).unwrap(), Some(Tid(n.into()))));

        bench.open().close().unwrap();
        let whole = bench.disk.read_file(&path).unwrap().len();
        for len in [0, 100, PAGE_SIZE, whole - PAGE_SIZE, whole - 1] {
            let error = back_up(&bench.fork(0), len).unwrap_err().to_string();
            let place = format!("page {}", len / PAGE_SIZE);
            assert!(error.contains(&place) && error.contains("cut short"), "{len}: {error}");
        }
    }
}

#[test]
fn a_backup_that_is_cut_short_never_opens_as_less_than_it_should() {
    let bench = Bench::new(Layout::Packed);
    drop(bench.wide(&bench.open(), 0..10));
    for call in 0.. {
        let bench = bench.fork(call);
        bench.disk.inject(Fault::PowerCut, call);
        let done = Source::on_disk(bench.disk.shared(), FOLDER).backup("/backup").is_ok();
        bench.disk.power_cut();
        match bench.options.clone().with_create(false).open("/backup") {
            Ok(copy) => expect_wide(&copy, 0..10),
            Err(error) => assert!(!done, "{error}"),
        }
        if done {
            break;
        }
    }
}

#[test]
fn creates_builds_rebuilds_policies_and_drops_reach_a_standby_under_its_handles() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let index = bench.wide(&db, 0..30);
        db.create_index("old", "n:int4").unwrap();
        db.source().backup_for_standby(STANDBY, "s").unwrap();
        let mut standby = bench.options.open_standby(STANDBY).unwrap();
        let copy = standby.database();
        let (wide, old) = (copy.index("wide").unwrap(), copy.index("old").unwrap());
        let scan = wide.scan().unwrap();

        index.reindex(index.options().with_layout(Layout::Packed).with_fill_factor(50)).unwrap();
        index.set_policy("single-value").unwrap();
        db.drop_index("old").unwrap();
        let mut builder = db.build_index("built", "n:int4").unwrap();
        builder.push(5, 5).unwrap();
        builder.finish().unwrap();
        bench.wide(&db, 30..40);
        assert_eq!(standby.follow(&stream(&db, None)[..]).unwrap(), db.position());

        assert_eq!(copy.index_names(), ["built", "wide"]);
        assert_eq!((rows(&wide), ids(scan.tids())), ((0..40).collect(), (0..30).collect()));
        assert_eq!((wide.options().fill_factor(), wide.policy()), (50, "single-value".into()));
        assert!(matches!(old.get(1), Err(Error::NoSuchIndex { .. })));
        assert_eq!(bench.files(STANDBY, ".index").len(), 2);
        assert!(matches!(wide.insert(key(40), 40), Err(Error::ReadOnly { .. })));
        standby.promote().unwrap();
        assert!(wide.insert(key(40), 40).unwrap());
    });
}

#[test]
fn parked_scans_stay_right_while_their_pages_are_freed_and_reused_by_replay() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let index = bench.wide(&db, 0..120);
        db.source().backup_for_standby(STANDBY, "s").unwrap();
        let mut standby = bench.options.open_standby(STANDBY).unwrap();
        let copy = standby.database().index("wide").unwrap();
        let (mut up, mut down) = (copy.scan().unwrap().tids(), copy.scan().unwrap().tids().rev());
        let (first, last) = (up.next(), down.next());

        let pages = index.shape().unwrap().pages;
        index.delete_range(key(1)..key(55)).unwrap();
        index.delete_range(key(65)..key(119)).unwrap();
        bench.wide(&db, 200..270);
        assert_eq!(index.shape().unwrap().pages, pages, "the new entries reuse pages");
        standby.follow(&stream(&db, None)[..]).unwrap();

        let mut down = ids(last.into_iter().chain(down));
        down.reverse();
        for found in [ids(first.into_iter().chain(up)), down] {
            assert!(found.is_sorted_by(|a, b| a < b));
            assert!((55..65).chain([0, 119]).all(|untouched| found.contains(&untouched)));
        }
    });
}

#[test]
fn a_stream_cut_anywhere_resumes_and_a_gap_or_lost_log_is_an_error() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    let index = bench.wide(&db, []);
    let start = db.source().backup_for_standby(STANDBY, "s").unwrap();
    // Its intent is longer than a segment.
    let mut batch = db.batch();
    (0..60).for_each(|n| _ = batch.insert(&index, key(n), u64::from(n)).unwrap());
    batch.commit().unwrap();
    db.checkpoint().unwrap();

    let mut standby = bench.options.open_standby(STANDBY).unwrap();
    let whole = stream(&db, None);
    for cut in [0, 10, 45, 70_000, whole.len() - 1] {
        assert_eq!(standby.follow(&whole[..cut]).unwrap(), start);
    }
    standby.follow(&whole[..]).unwrap();
    expect_wide(&standby.database(), 0..60);

    bench.wide(&db, 60..120);
    let skipped = db.position();
    bench.wide(&db, 120..180);
    expect_error(standby.follow(&stream(&db, Some(skipped))[..]), "leaves a gap");
    db.checkpoint().unwrap();
    let lost = db.source().ship("s", Some(standby.position()), Vec::new()).unwrap_err();
    assert_eq!(lost.io_kind(), Some(std::io::ErrorKind::NotFound), "{lost}");
    assert!(db.source().release("s").unwrap());
    expect_error(db.source().ship("s", None, Vec::new()), "there is no marker");
}

#[test]
fn a_standby_that_loses_power_at_any_call_resumes_and_keeps_what_it_had() {
    on_both_layouts(|bench| {
        let db = bench.open();
        bench.wide(&db, 0..20);
        db.checkpoint().unwrap();
        db.source().backup_for_standby(STANDBY, "s").unwrap();
        let mut bytes = Vec::new();
        let mut shipper = db.source().ship("s", None, &mut bytes).unwrap();
        for round in 1..4 {
            let index = bench.wide(&db, round * 20..round * 20 + 20);
            if round == 2 { index.reindex(index.options()) } else { db.checkpoint() }.unwrap();
            shipper.catch_up().unwrap();
        }
        for call in 0.. {
            let (bench, mut reached) = (bench.fork(call), Lsn(0));
            bench.disk.inject(Fault::PowerCut, call);
            let outcome = bench.options.open_standby(STANDBY).and_then(|mut standby| {
                standby.follow_with(&bytes[..], |at| std::mem::replace(&mut reached, at) <= at)
            });
            bench.disk.power_cut();
            let mut standby = bench.options.open_standby(STANDBY).unwrap();
            assert!(standby.position() >= reached);
            standby.follow(&bytes[..]).unwrap();
            expect_wide(&standby.database(), 0..80);
            assert_eq!(bench.files(STANDBY, ".index").len(), 1);
            if outcome.is_ok() {
                break;
            }
        }
    });
}

#[test]
fn a_crash_during_or_just_after_promotion_keeps_all_the_received_log() {
    on_both_layouts(|bench| {
        let db = bench.open();
        db.source().backup_for_standby(STANDBY, "s").unwrap();
        bench.wide(&db, 0..25);
        let bytes = stream(&db, None);
        for call in 0.. {
            let bench = bench.fork(call);
            let mut standby = bench.options.open_standby(STANDBY).unwrap();
            standby.follow(&bytes[..]).unwrap();
            bench.disk.inject(Fault::PowerCut, call);
            let promoted = standby.promote();
            let done = promoted.is_ok();
            bench.cut_power(promoted);
            let db = bench.options.open(STANDBY).unwrap_or_else(|error| {
                assert!(!done && error.to_string().contains("is a standby"), "{error}");
                bench.options.open_standby(STANDBY).unwrap().promote().unwrap()
            });
            expect_wide(&db, 0..25);
            drop(db);
            if done {
                expect_error(bench.options.open_standby(STANDBY), "cannot follow");
                break;
            }
        }
    });
}

#[test]
fn a_standby_made_from_a_killed_primary_is_not_ahead_of_it_after_a_power_cut() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    let (index, committed) = (bench.wide(&db, []), db.position());
    // Enough to overflow the log's buffer, so that some is written but not synced.
    (0..30).for_each(|n| _ = index.insert(key(n), u64::from(n)).unwrap());
    bench.disk.inject(Fault::Kill, 0);
    drop((db, index));
    for seed in 0..20 {
        let bench = bench.fork(seed);
        let source = Source::on_disk(bench.disk.shared(), FOLDER);
        assert!(source.backup_for_standby(STANDBY, "s").unwrap() > committed);
        bench.disk.power_cut();
        let db = bench.open();
        let index = bench.wide(&db, 100..130);
        let mut standby = bench.options.open_standby(STANDBY).unwrap();
        standby.follow(&stream(&db, None)[..]).unwrap();
        expect_wide(&standby.database(), rows(&index));
    }
}

#[test]
fn a_backup_that_fails_leaves_the_markers_as_they_were() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    bench.wide(&db, 0..60);
    db.checkpoint().unwrap();
    let end = db.source().backup_for_standby(STANDBY, "s").unwrap();
    let _hook = inject::fail("db.backup.before-log", |_| true);
    expect_error(db.source().backup_for_standby("/second", "s"), "injected");
    expect_error(db.source().backup_for_standby("/third", "t"), "injected");
    assert_eq!(db.source().markers().unwrap(), [("s".to_owned(), end)]);
}

#[test]
fn the_log_that_a_marker_kept_goes_at_the_next_checkpoint_though_nothing_was_written() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    db.source().backup_for_standby(STANDBY, "s").unwrap();
    bench.wide(&db, 0..180);
    db.checkpoint().unwrap();
    assert!(bench.segments().len() > 4);
    db.source().release("s").unwrap();
    db.checkpoint().unwrap();
    assert!(bench.segments().len() <= 2, "{:?}", bench.segments());
}
