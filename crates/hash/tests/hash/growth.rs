//! How large an index gets, and how much work it takes to get there.

use highkey_core::*;
use highkey_deadline::Deadline;
use highkey_hash::{CountRule, HashIndex, HashOptions, Session};
use highkey_key::{KeyBuf, Schema};
use rand::RngExt;

use crate::rig::{key, options, random, schema};

/// The size of PostgreSQL's own hash index of two million distinct keys.
const POSTGRES_PAGES: u32 = 9369;

type Index = HashIndex<MemoryStore, CountingLog>;

fn create(options: HashOptions) -> Index {
    HashIndex::create(schema(), MemoryStore::new(), CountingLog::new(), options).unwrap()
}

/// Runs `work` under each rule, at PostgreSQL's 307 entries for each bucket.
fn under_each_rule(work: impl Fn(&Index) + Sync) {
    let _deadline = Deadline::start();
    std::thread::scope(|scope| {
        for rule in [CountRule::Locked, CountRule::Deferred, CountRule::Batched] {
            let (index, work) = (create(options().with_entries_per_bucket(307)), &work);
            index.set_count_rule(rule);
            scope.spawn(move || work(&index));
        }
    });
}

/// Returns the number of buckets afterwards. Under [`under_each_rule`] that should be the entries
/// divided by 307, rounded up.
fn load(index: &Index, rows: std::ops::Range<u64>, mut value: impl FnMut(u64) -> i64) -> u64 {
    let (mut session, mut key) = (Session::new(), KeyBuf::new());
    let schema: Schema = "n:int8".parse().unwrap();
    for row in rows {
        schema.encode_key(value(row), &mut key).unwrap();
        session.insert(&index, &key, Tid(row)).unwrap();
    }
    index.shape().unwrap().buckets
}

/// Keys of full width, which take the most room.
fn scattered(row: u64) -> i64 {
    row.wrapping_mul(0x9E37_79B9_7F4A_7C15) as i64
}

#[test]
fn the_default_settings_take_fewer_pages_than_postgres_too() {
    let index = create(options());
    load(&index, 0..2_000_000, scattered);
    assert!(index.store().page_count() < POSTGRES_PAGES, "{:?}", index.shape());
}

#[test]
fn distinct_keys_get_postgres_buckets_in_fewer_pages() {
    under_each_rule(|index| {
        assert_eq!(load(index, 0..200_000, scattered), 652);
        assert_eq!(load(index, 200_000..2_000_000, scattered), 6515);
        assert!(index.store().page_count() < POSTGRES_PAGES, "{:?}", index.shape());

        assert_eq!(index.delete_where(|_, tid| tid.0 % 10 != 0).unwrap().rows, 200_000);
        assert_eq!(load(index, 2_000_000..4_000_000, scattered), 7167);
    });
}

#[test]
fn repeated_keys_get_postgres_buckets() {
    under_each_rule(|index| assert_eq!(load(index, 0..500_000, |_| 7), 1629));
    under_each_rule(|index| assert_eq!(load(index, 0..2_000_000, |row| row as i64 % 50), 6515));
}

#[test]
fn a_million_of_one_key_take_linear_work() {
    let index = create(options());
    let steps = inject::on("hash.sweep.next-page", |_| Ok(()));
    for rows in [0..10_000, 10_000..100_000, 100_000..1_000_000] {
        let end = rows.end;
        load(&index, rows, |_| 7);
        // The splits so far have read each page about twice, and logged each entry as often.
        let shape = index.shape().unwrap();
        assert!(steps.hits() as u64 <= shape.buckets + 3 * shape.longest_chain, "{shape:?}");
        assert!(index.log().bytes() < 45 * end, "{} bytes for {end}", index.log().bytes());
        assert!(shape.free_pages <= 2, "a chain that moves reuses its own pages: {shape:?}");
    }
}

#[test]
fn an_insert_visits_only_the_ends_of_its_chain() {
    let index = create(options().with_entries_per_bucket(1000));
    (0..30).for_each(|row| index.insert(&key(0, 2600), Tid(row)).unwrap());
    // Pages 0 to 2 are the metapage, the bucket and the directory.
    let middle: Vec<_> = (3..11).map(|id| index.store().write(PageId(id)).unwrap()).collect();
    (30..60).for_each(|row| index.insert(&key(0, 2600), Tid(row)).unwrap());
    drop(middle);
    assert_eq!(index.shape().unwrap().longest_chain, 20);
}

#[test]
fn by_default_chains_stay_short_and_pages_full_at_any_key_width() {
    let mut random = random();
    for (width, rows) in [(0, 150_000), (60, 40_000), (300, 10_000), (1000, 3000)] {
        let index = create(options());
        (0..rows).for_each(|row| index.insert(&key(random.random(), width), Tid(row)).unwrap());
        let shape = index.shape().unwrap();
        assert!(shape.overflow_pages * 2 < shape.buckets, "width {width}: {shape:?}");
        assert!(shape.longest_chain <= 3 && shape.density > 40.0, "width {width}: {shape:?}");
    }
}
