//! Making, changing and dropping indexes.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use highkey::policy::{Answer, Definition, Plugin, SettingError, Settings, SplitPolicy, SplitView};
use highkey::raw::PageId;
use highkey::{Error, Registry, Tid, Uniqueness};
use highkey_core::inject;

use super::*;

#[test]
fn settings_are_remembered_and_wrong_ones_refused() {
    let bench = Bench::new(Layout::Postgres);
    let db = bench.open();
    let options = bench.define("a:int4,b:text:desc;c:bool").unique().with_fill_factor(70);
    db.create_index("x", options.with_policy("single-value:fill=99").with_deduplication(false))
        .unwrap();
    expect_error(db.create_index("x", "a:int4"), "already an index named \"x\"");
    expect_error(db.ensure_index("x", "a:int4"), "is unique `a:int4,b:text:desc;c:bool`");
    expect_error(db.create_index("", "a:int4"), "cannot name an index");
    expect_error(db.create_index("y", "a"), "needs a type");
    expect_error(db.create_index("y", bench.define("a:int4").with_fill_factor(5)), "10 to 100");
    expect_error(db.create_index("y", bench.define("a:int4").with_policy("defalt")), "`default`");
    assert_eq!(bench.files(FOLDER, ".index").len(), 1);
    bench.cut_power(db);

    let db = bench.open();
    assert_eq!(db.index_names(), ["x"]);
    let index = db.index("x").unwrap();
    let options = index.options();
    assert_eq!(index.schema().to_string(), "a:int4,b:text:desc;c:bool");
    assert_eq!((options.layout(), options.fill_factor()), (Layout::Postgres, 70));
    assert_eq!((options.uniqueness(), options.deduplication()), (Uniqueness::NullsDistinct, false));
    assert_eq!((index.policy(), index.policy_warning()), ("single-value:fill=99".into(), None));
    expect_error(index.insert_with(("one", "b"), 1, true), "column \"a\" is int4");
    expect_error(index.insert((1, "b"), 1), "expected 1 value(s)");
}

struct Thirds;

impl SplitPolicy for Thirds {
    fn choose(&self, _view: &SplitView<'_>, _aim: f64) -> Answer {
        Answer::Aim(0.33)
    }
}

impl Plugin for Thirds {
    const NAME: &'static str = "thirds";
    const DESCRIPTION: &'static str = "Leaves a third on the left";

    fn new(_settings: &Settings<'_>) -> Result<Thirds, SettingError> {
        Ok(Thirds)
    }
}

#[test]
fn a_swapped_policy_decides_and_a_missing_one_is_reported() {
    let bench = Bench::new(Layout::Postgres);
    let registry = Registry::builtin();
    registry.register(Definition::of::<Thirds>()).unwrap();
    let db = bench.options.clone().with_registry(registry).open(FOLDER).unwrap();
    let index = bench.wide(&db, 0..20);
    assert!(!index.stats().unwrap().aims.contains_key("thirds"));
    index.set_policy("thirds").unwrap();
    bench.wide(&db, 20..40);
    assert!(index.stats().unwrap().aims["thirds"] > 0);
    bench.cut_power((db, index));

    let db = bench.open();
    let index = bench.wide(&db, 40..60);
    assert_eq!((index.policy(), index.options().policy()), ("postgres".into(), Some("thirds")));
    assert!(index.policy_warning().unwrap().contains("stands in for the split policy `thirds`"));
    expect_wide(&db, 0..60);
}

#[test]
fn a_library_named_by_a_data_file_is_never_loaded() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    db.create_index("x", bench.define("a:int4").with_policy("single-value")).unwrap();
    db.close().unwrap();
    crate::damage::edit_control(&bench, |bytes| {
        let at = bytes.windows(12).position(|window| window == b"single-value").unwrap();
        bytes[at..at + 12].copy_from_slice(b"./libnone.so");
    });

    // An attempt to load it would fail, since there is no such file.
    let db = bench.open();
    let index = db.index("x").unwrap();
    index.reindex(index.options()).unwrap();
    let copy = db.create_index("y", index.options()).unwrap();
    let refusal = Registry::builtin().chain_without_loading("./libnone.so").unwrap_err();
    for index in [&index, &copy] {
        assert!(index.policy_warning().unwrap().ends_with(&refusal.to_string()));
    }
    assert!(index.set_policy("./libnone.so").is_err());
}

#[test]
fn a_dropped_index_is_gone_for_its_handles_and_its_file_id_is_not_reused() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let index = bench.wide(&db, 0..50);
        let (path, scan) = (index.path().unwrap(), index.scan().unwrap());
        db.drop_index("wide").unwrap();
        assert!(matches!(index.get(key(1)), Err(Error::NoSuchIndex { .. })));
        assert!(matches!(index.insert(key(1), 1), Err(Error::NoSuchIndex { .. })));
        assert!(matches!(db.drop_index("wide"), Err(Error::NoSuchIndex { .. })));
        assert_eq!(ids(scan.tids()), Vec::from_iter(0..50));
        assert_eq!(bench.files(FOLDER, ".index"), [""; 0]);
        drop(index);
        db.close().unwrap();
        assert_ne!(bench.wide(&bench.open(), []).path().unwrap(), path);
    });
}

#[test]
fn a_bulk_build_sorts_beyond_its_memory_and_a_refused_one_leaves_nothing() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let build = |name, options, count: u64| {
            let mut builder = db.build_index(name, options)?;
            (0..count).try_for_each(|n| {
                builder.push(n * 7919 % 20_000, n * 7919 % 20_000 + n / 20_000)
            })?;
            builder.finish()
        };
        let index = build("sorted", bench.define("n:int4"), 20_000).unwrap();
        assert_eq!(index.highest_tid().unwrap(), Some(Tid(19_999)));
        expect_error(build("twins", bench.define("n:int4").unique(), 20_001), "key (0)");
        assert_eq!(bench.files(FOLDER, ".index").len() + bench.files(FOLDER, ".spill").len(), 1);
        bench.cut_power((db, index));

        let db = bench.open();
        assert_eq!(db.index_names(), ["sorted"]);
        assert_eq!(rows(&db.index("sorted").unwrap()), Vec::from_iter(0..20_000));
    });
}

#[test]
fn a_failure_at_any_call_of_a_build_that_merges_runs_is_an_error() {
    let bench = Bench::new(Layout::Packed);
    for call in 0.. {
        let bench = bench.fork(call);
        let db = bench.options.clone().with_cache_bytes(170_000).open(FOLDER).unwrap();
        let mut builder = db.build_index("wide", "key:text").unwrap();
        (0..120).for_each(|n| builder.push(key(n * 7 % 120), u64::from(n * 7 % 120)).unwrap());
        bench.disk.inject(highkey_sim::Fault::FailOnce, call);
        match builder.finish() {
            Ok(_) if !bench.disk.fault_fired() => break,
            Ok(_) => expect_wide(&db, 0..120),
            Err(error) => assert!(matches!(error, Error::Io { .. }), "{error}"),
        }
    }
}

#[test]
fn reindex_changes_the_layout_and_returns_space_under_handles_and_scans() {
    let bench = Bench::new(Layout::Postgres);
    let db = bench.open();
    let index = bench.wide(&db, 0..200);
    assert_eq!(index.delete_where(|row| row.tid().0 % 4 != 0).unwrap().entries_removed, 150);
    let (before, mut scan) = (index.shape().unwrap(), index.scan().unwrap());
    assert_eq!(scan.next_row().unwrap().unwrap().tid(), Tid(0));

    let (reader, read) = (index.clone(), Rc::new(Cell::new(None)));
    let result = read.clone();
    let _hook =
        inject::on("db.build.before-publish", move |_| reader.get(key(8)).map(|it| result.set(it)));
    index.reindex(index.options().with_layout(Layout::Packed).with_fill_factor(100)).unwrap();
    assert_eq!(read.get(), Some(Tid(8)), "readers go on meanwhile");
    assert!(index.shape().unwrap().pages < before.pages / 3);
    assert_eq!(index.options().layout(), Layout::Packed);
    assert_eq!(bench.files(FOLDER, ".index"), [index.path().unwrap().to_str().unwrap()]);
    assert_eq!(ids(scan.tids()), Vec::from_iter((4..200).step_by(4)));
    assert!(index.insert(key(200), 200).unwrap());
    expect_wide(&db, (0..=200).step_by(4));
    expect_error(index.reindex(index.options().unique()), "make another index");
}

#[test]
fn dead_rows_hold_no_key_and_go_when_reported_or_vacuumed() {
    on_both_layouts(|bench| {
        let horizon = Arc::new(AtomicU64::new(0));
        let dead_below = horizon.clone();
        let rows_of = move |tid: Tid| tid.0 < dead_below.load(Relaxed);
        let db = bench.options.clone().with_visibility("u", rows_of).open(FOLDER).unwrap();
        let index = db.create_index("u", bench.define("n:int4").unique()).unwrap();
        (0..5).for_each(|n| assert!(index.insert(n, n).unwrap()));
        expect_error(index.insert(0, 10), "held by row 0");
        horizon.store(1, Relaxed);
        assert!(index.insert(0, 10).unwrap());
        assert_eq!(index.vacuum().unwrap().entries_removed, 1);

        let mut scan = index.prefix(3).unwrap();
        scan.next_row().unwrap();
        scan.report_dead();
        drop(scan);
        assert_eq!(rows(&index), [10, 1, 2, 4]);
    });
}

#[test]
fn closing_ends_every_handle_and_leaves_nothing_to_replay() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    let index = bench.wide(&db, 0..10);
    index.insert(key(10), 10).unwrap();
    let mut scan = index.scan().unwrap();
    db.clone().close().unwrap();
    assert!(matches!(index.get(key(1)), Err(Error::Closed)));
    assert!(matches!(index.insert(key(11), 11), Err(Error::Closed)));
    assert!(matches!(scan.next_row(), Err(Error::Closed)));
    assert!(matches!(db.commit(), Err(Error::Closed)));

    bench.disk.power_cut();
    let db = bench.open();
    assert_eq!((db.stats().records_replayed, db.stats().log_bytes), (0, 0));
    expect_wide(&db, 0..11);
    db.index("wide").unwrap().insert(key(11), 11).unwrap();
    drop(db);
    bench.disk.power_cut();
    expect_wide(&bench.open(), 0..12);
}

#[test]
fn counters_pages_and_log_records_can_be_read() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let index = bench.wide(&db, 0..120);
        let (shape, before) = (index.shape().unwrap(), db.stats());
        index.get(key(1)).unwrap();
        assert_eq!(db.stats().pages_visited - before.pages_visited, u64::from(shape.levels));
        assert!(before.evictions > 0 && before.cache_hits > 0);

        let outline = index.outline().unwrap();
        assert_eq!(outline.len() as u32, shape.leaf_pages + shape.internal_pages);
        assert_eq!(outline[0].flags, ["root"]);
        assert!(index.inspect(outline[0].page).unwrap().lines[0].starts_with("minus infinity"));
        let last = index.inspect(outline.last().unwrap().page).unwrap();
        assert!(last.to_string().ends_with(" row 119"), "{last}");
        expect_error(index.inspect(PageId(shape.pages)), "has pages 1 to");

        let mut records = db.source().records(None).unwrap();
        let first = records.next().unwrap().unwrap().to_string();
        assert!(first.contains("catalog/begin") && first.contains("\"wide\""), "{first}");
        records.by_ref().for_each(|record| _ = record.unwrap());
        let totals = records.totals();
        assert_eq!(totals.values().map(|it| it.bytes).sum::<u64>(), db.stats().log_bytes);
        let splits = index.stats().unwrap().splits.values().sum::<u64>();
        assert_eq!(totals["btree/split"].records, splits);
    });
}

#[test]
fn the_highest_row_id_is_remembered_until_the_index_changes_in_any_way() {
    let bench = Bench::new(Layout::Packed);
    let db = bench.open();
    assert_eq!(bench.wide(&db, 0..100).highest_tid().unwrap(), Some(Tid(99)));
    db.close().unwrap();

    type Change = fn(&Index);
    let changes: [(Change, u64); 4] = [
        (|index| assert!(index.insert(key(7), 500).unwrap()), 500),
        (|index| assert!(index.delete(key(99), 99).unwrap()), 98),
        (|index| _ = index.delete_range(key(50)..).unwrap(), 49),
        (|index| index.reindex(index.options()).unwrap(), 99),
    ];
    for (change, highest) in changes {
        let bench = bench.fork(0);
        let db = bench.open();
        let (index, reads) = (db.index("wide").unwrap(), bench.disk.calls().reads);
        assert_eq!(
            (index.highest_tid().unwrap(), bench.disk.calls().reads),
            (Some(Tid(99)), reads)
        );
        change(&index);
        db.commit().unwrap();
        let crashed = bench.fork(0);
        assert_eq!(index.known_highest_tid().unwrap(), None);
        db.close().unwrap();
        for bench in [bench, crashed] {
            assert_eq!(
                bench.open().index("wide").unwrap().highest_tid().unwrap(),
                Some(Tid(highest))
            );
        }
    }
}
