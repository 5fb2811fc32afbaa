//! Every way to read, with typed keys.

use std::ops::Bound::{Excluded, Included};

use highkey::{Tid, Value};

use super::*;

/// Keys `(a, b)` for `a` below 5 and `b` below 1000, in row `1000 * a + b`.
fn grid(bench: &Bench) -> Index {
    let mut builder = bench.open().build_index("grid", bench.define("a:int4,b:int8")).unwrap();
    (0..5000_u64).for_each(|n| builder.push((n / 1000, n % 1000), n).unwrap());
    builder.finish().unwrap()
}

#[test]
fn ranges_take_every_kind_of_bound_from_either_end() {
    on_both_layouts(|bench| {
        let index = grid(&bench);
        let (one, late) = ([Value::Int4(1)], [Value::Int4(2), Value::Int4(5)]);
        for (scan, expected) in [
            (index.prefix(2), 2000..3000),
            (index.prefix((2, 7)), 2007..2008),
            (index.range(1..3), 1000..3000),
            (index.range(1..=3), 1000..4000),
            (index.range(..(0, 3)), 0..3),
            (index.range((4, 998)..), 4998..5000),
            (index.range::<&[Value]>((Excluded(&one[..]), Included(&late[..]))), 2000..2006),
            (index.range::<i32>((Excluded(3), Excluded(1))), 0..0),
        ] {
            let mut scan = scan.unwrap().tids();
            let last = scan.next_back();
            assert_eq!(ids(scan.chain(last)), Vec::from_iter(expected));
        }
        assert_eq!(index.first().unwrap(), Some(((0, 0), Tid(0))));
        assert_eq!(index.last().unwrap(), Some(((4, 999), Tid(4999))));
        assert_eq!((index.get(3).unwrap(), index.get(5).unwrap()), (Some(Tid(3000)), None));
        assert!(index.contains((1, 1), 1001).unwrap() && !index.contains((1, 1), 1002).unwrap());
    });
}

#[test]
fn scans_seek_skip_and_take_lists() {
    on_both_layouts(|bench| {
        let index = grid(&bench);
        let mut scan = index.range(1..).unwrap();
        for (target, row) in [((3, 500), 3500), ((0, 0), 1000)] {
            scan.seek(target).unwrap();
            assert_eq!(scan.next_row().unwrap().unwrap().tid(), Tid(row));
        }
        let moved = std::thread::spawn(move || scan.tids().count());
        assert_eq!(moved.join().unwrap(), 3999);

        assert_eq!(ids(index.any_of([(4, 1), (0, 2), (4, 1), (9, 9)]).unwrap().tids()), [2, 4001]);
        assert_eq!(ids(index.skip_scan(1, 7..=7).unwrap().tids()), [7, 1007, 2007, 3007, 4007]);
        expect_error(index.skip_scan(2, 7..=7), "cannot skip 2 of 2");
        assert_eq!(index.scan().unwrap().keys::<String>().count(), 1, "an error ends it");
    });
}

#[test]
fn a_range_delete_frees_pages_for_later_inserts() {
    on_both_layouts(|bench| {
        let db = bench.open();
        let index = bench.wide(&db, 0..200);
        let pages = index.shape().unwrap().pages;
        let report = index.delete_range(..key(180)).unwrap();
        assert!(report.entries_removed == 180 && report.pages_freed > 0);
        bench.wide(&db, 200..350);
        assert_eq!(index.shape().unwrap().pages, pages);
        expect_wide(&db, 180..350);
    });
}

#[test]
fn get_each_answers_as_get_does() {
    on_both_layouts(|bench| {
        let index = grid(&bench);
        for count in [0, 1, 16, 32, 701] {
            let keys = (0..count).map(|n: u64| (n % 7, n * 37 % 1100));
            let rows = keys.clone().map(|(a, b)| (a < 5 && b < 1000).then_some(Tid(1000 * a + b)));
            assert_eq!(index.get_each(keys).unwrap(), Vec::from_iter(rows));
        }
        assert_eq!(index.get_each([4, 9]).unwrap(), [Some(Tid(4000)), None]);
        expect_error(index.get_each(["text"]), "int4");
    });
    let db = Bench::new(Layout::Packed).open();
    let hashed = db.create_index("hashed", IndexOptions::new("n:int8").hashed()).unwrap();
    hashed.insert(7, 70).unwrap();
    assert_eq!(hashed.get_each([8, 7]).unwrap(), [None, Some(Tid(70))]);
}

#[test]
fn a_bound_may_lie_beyond_what_its_column_holds() {
    let db = Database::in_memory().unwrap();
    let index = db.create_index("x", "a:int2,b:int4:desc").unwrap();
    let keys = [(i16::MIN, 0), (0, i32::MAX), (0, i32::MIN), (i16::MAX, 0)];
    keys.into_iter().zip(0..).for_each(|(key, row)| assert!(index.insert(key, row).unwrap()));
    let rows = |scan: highkey::Result<highkey::Scan>| {
        scan.unwrap().tids().map(|row| row.unwrap().0).collect::<Vec<_>>()
    };
    assert_eq!(rows(index.range(-40_000..40_000)), [0, 1, 2, 3]);
    assert_eq!(rows(index.range(0..=u128::MAX)), [1, 2, 3]);
    assert_eq!(rows(index.range(40_000..)), [0; 0]);
    assert_eq!(rows(index.range(..=i128::MIN)), [0; 0]);
    assert_eq!(rows(index.range((0, i64::MAX)..(0, i64::MIN))), [1, 2]);
    assert_eq!(rows(index.range((0, i64::MIN)..)), [3]);
    for (place, expected) in
        [((0, i64::MIN), &[3][..]), ((-40_000, 0), &[1, 2, 3]), ((40_000, 0), &[])]
    {
        let mut scan = index.range(0..).unwrap();
        assert_eq!(rows(scan.seek(place).map(|()| scan)), expected);
    }
    assert!(index.range("a"..).is_err() && index.insert((40_000, 0), 9).is_err());
}

#[test]
fn a_scan_that_has_begun_can_be_narrowed_from_either_end() {
    let db = Database::in_memory().unwrap();
    let index = db.create_index("x", "a:int4").unwrap();
    (0..3000_u64).for_each(|row| assert!(index.insert(row / 1000, row).unwrap()));
    for (low, high) in [(0, 2999), (5, 2990), (5, 10), (1500, 1501), (2990, 2995), (2000, 1000)] {
        let mut scan = index.scan().unwrap();
        for _ in 0..3 {
            assert!(scan.next_row().unwrap().is_some() && scan.next_row_back().unwrap().is_some());
        }
        let scan = scan.after(low / 1000, low).unwrap().before(high / 1000, high).unwrap();
        let rows = scan.tids().map(|row| row.unwrap().0);
        assert!(rows.eq((low + 1).max(3)..high.min(2997)), "between {low} and {high}");
    }
}

#[test]
fn scans_that_keep_stopping_at_one_length_take_one_visit_and_others_still_read_on() {
    let db = Database::in_memory().unwrap();
    let index = db.create_index("n", IndexOptions::new("n:int8").unique()).unwrap();
    (0..500).for_each(|n| _ = index.insert(n, n).unwrap());
    let visits_to_read = |rows: u64| {
        let before = index.stats().unwrap().pages_visited;
        let read = index.range(7..).unwrap().tids().take(rows as usize).map(|tid| tid.unwrap().0);
        assert!(read.eq(7..7 + rows));
        index.stats().unwrap().pages_visited - before
    };
    // The tree is one leaf. Chunks of 32 and then 96 hold 100 entries.
    assert_eq!([100; 5].map(visits_to_read), [2, 2, 2, 1, 1]);
    assert_eq!([450, 100].map(visits_to_read), [3, 2]);
}

#[test]
fn the_length_of_earlier_scans_does_not_widen_what_a_transaction_has_read() -> highkey::Result<()> {
    let db = Database::in_memory()?;
    let index = db.create_index("n", "n:int8")?;
    (0..500).try_for_each(|n| index.insert(n, n).map(drop))?;
    (0..4).for_each(|_| assert_eq!(index.scan().unwrap().tids().take(300).count(), 300));
    let mut tx = db.begin()?;
    let mut still_open = tx.scan(&index)?;
    assert!(still_open.next_row()?.is_some());
    tx.insert(&index, 1000, 1000)?;
    index.delete(200, 200)?;
    tx.commit()
}
