//! What real servers wrote is read, or named as unsupported.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use highkey_core::{CountingLog, Error, MemoryStore, OsDisk, PAGE_SIZE, Page, PageId};
use highkey_nbtree::{CheckDepth, TreeOptions};
use highkey_page::Postgres;
use highkey_pgfile::{IndexFile, export, set_checksum};

use crate::support::*;

/// The file is sound, and holds the rows whose `a` is picked, in their order of arrival.
#[track_caller]
fn check(scratch: &Scratch, rows: usize, picked: impl Fn(Option<i32>) -> bool) -> IndexFile {
    let file = scratch.open_sound();
    let expected = (0..rows).map(row).filter(|(a, _)| picked(*a)).map(|(_, key)| key);
    assert!(scratch.entries(&file).unwrap().into_iter().map(|(_, key)| key).eq(expected));
    file
}

fn survives(a: Option<i32>) -> bool {
    !matches!(a, Some(0..10 | 40..300))
}

#[test]
fn files_with_deleted_pages_and_dead_entries_are_read() {
    for (name, version) in [("version3", 3), ("version4", 4)] {
        let file = check(&Scratch::of(name), ROWS, survives);
        let summary = file.summary();
        // fixtures/make.sh kills the rows with `a < 10`, and each value has 9 of the 3,600 rows.
        assert_eq!((summary.version, summary.dead_entries), (version, 90));
        assert_eq!(summary.checksummed_pages, if version == 4 { summary.pages } else { 0 });
        assert!(summary.deleted_pages > 50 && file.tree().levels() >= 3);
    }
}

#[test]
fn an_empty_index_and_a_fast_root_are_read() {
    assert_eq!(check(&Scratch::of("empty"), 0, |_| true).summary().pages, 1);
    let scratch = Scratch::of("fast-root");
    let meta = &scratch.pages()[0];
    assert_ne!(meta.u32_at(32), meta.u32_at(40));
    check(&scratch, ROWS, |a| a.is_some_and(|a| a >= 395));
}

#[test]
fn work_that_a_crash_interrupted_is_no_fault() {
    let unfinished = |file: &IndexFile| file.tree().check(CheckDepth::Parents).unwrap().unfinished;
    let file = Scratch::of("half-dead").open_sound();
    assert_eq!(
        (file.summary().half_dead_pages, unfinished(&file)),
        (1, 2),
        "a leaf and its parent"
    );
    let file = Scratch::of("split-root").open_sound();
    assert_eq!((pages_on_level(&file, file.tree().levels() - 1).len(), unfinished(&file)), (2, 1));
}

#[test]
fn a_page_in_a_second_segment_is_found_past_never_used_ones() {
    const FAR: PageId = PageId((1 << 30) / PAGE_SIZE as u32);
    let scratch = Scratch::of("version4");
    let root = scratch.pages()[0].u32_at(32) as usize;
    scratch.alter(PageId::META, |meta| [32, 40].into_iter().for_each(|at| meta.set_u32(at, FAR.0)));
    let mut moved = scratch.pages()[root].clone();
    set_checksum(&mut moved, FAR);
    let first = File::options().write(true).open(&scratch.path).unwrap();
    first.write_all_at(Page::ZERO.bytes(), (root * PAGE_SIZE) as u64).unwrap();
    first.set_len(1 << 30).unwrap();
    fs::write(scratch.path.with_extension("1"), moved.bytes()).unwrap();

    let file = scratch.open_sound();
    // A segment has 131,072 pages, and the fixture takes about a hundred.
    assert!(file.summary().never_used_pages > 130_000 && file.summary().pages == FAR.0 + 1);
    fs::remove_file(scratch.path.with_extension("1")).unwrap();
    let error = scratch.open_as(KEY).unwrap_err().to_string();
    assert!(error.contains("16384.1 left behind"), "{error}");
}

#[test]
fn version_3_is_upgraded_by_a_rebuild() {
    let scratch = Scratch::of("version3");
    let (layout, store, log) = (Postgres::new(schema()), MemoryStore::new(), CountingLog::new());
    let old = scratch.open_sound();
    let tree = old.rebuild(scratch.sorter(), layout, store, log, TreeOptions::new()).unwrap();
    export(&tree, &OsDisk, &scratch.path).unwrap();
    let new = check(&scratch, ROWS, survives).summary();
    assert!(new.version == 4 && new.pages < old.summary().pages / 5);
}

#[test]
fn what_is_unsupported_is_named_and_not_called_corruption() {
    for (fixture, key, what) in [
        ("compressed", "b:text", "compressed value"),
        ("collated", "b:text", "collations other than C"),
        ("nulls_first", "n:int4", "NULLS FIRST"),
        ("decimal", "n:int8", "other types"),
        ("hash", "n:int4", "not a PostgreSQL B-tree"),
        ("table", "n:int4", "not a PostgreSQL B-tree"),
        ("version4", "a:int4", "do not hold the columns `a:int4`"),
        ("version4", "a:int8,b:text:desc", "do not hold the columns"),
        ("version4", "a:int4,b:text:desc,c:int8", "do not hold the columns"),
        ("version4", "a:int4,b:text", "not in the order"),
        ("version3", "a:int4:desc,b:text:desc", "not in the order"),
        ("version4", "a:float4,b:text:desc", "no float"),
        ("version4", "a:int4;b:text", "no float or included"),
    ] {
        let error = Scratch::of(fixture).open_as(key).unwrap_err();
        assert!(matches!(error, Error::Unsupported { .. }), "{fixture} as {key}: {error}");
        assert!(error.to_string().contains(what), "{fixture} as {key}: {error}");
    }
    let scratch = Scratch::new();
    for text in [String::new(), "a,b\n".to_owned(), "1,2\n".repeat(5000)] {
        fs::write(&scratch.path, text).unwrap();
        assert!(matches!(scratch.open_as(KEY), Err(Error::Unsupported { .. })));
    }
}

#[test]
fn the_structure_of_any_index_is_checked() {
    let plain =
        ["version3", "version4", "empty", "fast-root", "half-dead", "split-root", "decimal"];
    let keyed = [("compressed", "b:text"), ("collated", "b:text"), ("nulls_first", "n:int4")];
    let keyed = keyed.map(|(fixture, key)| (fixture, Some(key)));
    for (fixture, key) in plain.map(|fixture| (fixture, None)).into_iter().chain(keyed) {
        let scratch = Scratch::of(fixture);
        let file = scratch.open_any(key).unwrap();
        assert!(file.why_unordered().is_some(), "{fixture}");
        assert_eq!(file.check(CheckDepth::Entries).unwrap().faults, [], "{fixture}");
    }
}

#[test]
fn numerics_and_nulls_first_are_read_in_order() {
    for (fixture, key) in [("decimal", "n:numeric"), ("nulls_first", "n:int4:nulls first")] {
        let scratch = Scratch::of(fixture);
        let report = scratch.open_as(key).unwrap().check(CheckDepth::Entries).unwrap();
        // fixtures/make.sh gives their table 99 rows.
        assert_eq!((report.entries, report.faults), (99, Vec::new()));
    }
}

#[test]
fn a_rebuild_is_counted_as_it_would_be_made() {
    for (fixture, layout) in
        [("version4", Postgres::new(schema())), ("version3", Postgres::version3(schema()))]
    {
        let (scratch, options) = (Scratch::of(fixture), TreeOptions::new().with_fill_factor(60));
        let file = scratch.open_sound();
        let tree =
            file.rebuild(scratch.sorter(), layout, MemoryStore::new(), CountingLog::new(), options);
        assert_eq!(file.rebuilt_pages(60, true).unwrap(), tree.unwrap().shape().unwrap().pages);
    }
}
