//! Chains under deletes, with no vacuum: their size, the pages that a delete reads, and that merging
//! and sorting them loses nothing.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use highkey_core::*;
use highkey_hash::{HashIndex, HashOptions};
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;

use crate::rig::*;

/// A store that counts the latches taken on its pages, the metapage aside.
#[derive(Default)]
struct Visited {
    store: MemoryStore,
    visits: AtomicU64,
}

impl Visited {
    fn visit(&self, id: PageId) -> &MemoryStore {
        self.visits.fetch_add((id != PageId::META).into(), SeqCst);
        &self.store
    }
}

impl PageStore for Visited {
    type Read<'a> = <MemoryStore as PageStore>::Read<'a>;
    type Write<'a> = <MemoryStore as PageStore>::Write<'a>;

    fn file(&self) -> FileId {
        self.store.file()
    }

    fn path(&self) -> &Path {
        self.store.path()
    }

    fn page_count(&self) -> u32 {
        self.store.page_count()
    }

    fn set_format(&mut self, format: Arc<dyn PageFormat>) {
        self.store.set_format(format);
    }

    fn read(&self, id: PageId, access: Access) -> Result<Self::Read<'_>> {
        self.visit(id).read(id, access)
    }

    fn write(&self, id: PageId) -> Result<Self::Write<'_>> {
        self.visit(id).write(id)
    }

    fn try_write(&self, id: PageId) -> Result<Option<Self::Write<'_>>> {
        self.visit(id).try_write(id)
    }

    fn overwrite(&self, id: PageId) -> Result<Self::Write<'_>> {
        self.visit(id).overwrite(id)
    }

    fn snapshot<'a>(&'a self, id: PageId, epoch: &'a Epoch) -> Option<&'a Page> {
        self.store.snapshot(id, epoch)
    }
}

fn counting(options: HashOptions) -> HashIndex<Visited, CountingLog> {
    HashIndex::create(schema(), Visited::default(), CountingLog::new(), options).unwrap()
}

/// The order in which row ids come, or go.
#[derive(Clone, Copy, Debug)]
enum Order {
    Ascending,
    Descending,
    Random,
}

const ORDERS: [Order; 3] = [Order::Ascending, Order::Descending, Order::Random];

impl Order {
    /// They all have one width, so that only holes can make an index grow.
    fn row(self, number: u64) -> Tid {
        const SPAN: u64 = 1 << 26;
        Tid(SPAN
            + match self {
                Order::Ascending => number,
                Order::Descending => SPAN - 1 - number,
                Order::Random => number.wrapping_mul(0x9E37_79B9) % SPAN,
            })
    }

    fn arrange(self, rows: &mut [Tid], random: &mut Pcg64) {
        match self {
            Order::Ascending => rows.sort_unstable(),
            Order::Descending => rows.sort_unstable_by(|a, b| b.cmp(a)),
            Order::Random => rows.shuffle(random),
        }
    }
}

/// Replaces each entry `turnovers` times on average. Returns the file's pages before and after.
fn churn(
    live: u64,
    keys: u64,
    width: usize,
    order: Order,
    queue: bool,
    turnovers: u64,
) -> [u32; 2] {
    let (index, random, mut held) = (counting(options()), &mut random(), VecDeque::new());
    let mut first = 0;
    for number in 0..live * (1 + turnovers) {
        if number == live {
            first = index.store().page_count();
        }
        if number >= live {
            let place = if queue { 0 } else { random.random_range(0..held.len()) };
            let (n, tid) = held.swap_remove_front(place).unwrap();
            assert!(index.delete(&key(n, width), tid).unwrap());
        }
        let (n, tid) = (1 << 40 | random.random_range(0..keys), order.row(number));
        index.insert(&key(n, width), tid).unwrap();
        held.push_back((n, tid));
    }
    let report = index.check().unwrap();
    assert!(report.is_sound() && report.entries == live, "{report}");
    [first, index.store().page_count()]
}

fn churn_every_way(scale: u64, turnovers: u64) {
    for (live, keys, width) in
        [(6000, 3, 0), (1500, 1, 200), (6000, 1 << 30, 0), (600, 1 << 30, 600)]
    {
        let (live, keys) = (live * scale, if keys == 1 { 1 } else { keys * scale });
        for (order, queue) in ORDERS.into_iter().flat_map(|order| [(order, true), (order, false)]) {
            let [first, last] = churn(live, keys, width, order, queue, turnovers);
            let case = format!("{live} over {keys} keys of {width}, {order:?}, queue {queue}");
            println!("{case}: {first} to {last} pages");
            assert!(last * 2 <= first * 3, "{case}: {first} to {last} pages");
        }
    }
}

#[test]
fn steady_churn_stays_within_one_and_a_half_times_the_first_size() {
    churn_every_way(1, 3);
}

#[test]
#[ignore = "takes minutes; docs/hash.md has its figures"]
fn steady_churn_at_full_length() {
    churn_every_way(10, 30);
}

/// Deletes all entries of one key. Returns the pages visited and the bytes logged for each.
fn delete_duplicates(rows: u64, width: usize, inserted: Order, deleted: Order) -> [f64; 2] {
    let (index, key) = (counting(options()), key(7, width));
    let mut tids: Vec<Tid> = (0..rows).map(|number| inserted.row(number)).collect();
    tids.iter().for_each(|&tid| index.insert(&key, tid).unwrap());
    deleted.arrange(&mut tids, &mut random());
    let work = || [index.store().visits.load(SeqCst), index.log().bytes()];
    let before = work();
    tids.iter().for_each(|&tid| assert!(index.delete(&key, tid).unwrap()));
    let (after, shape) = (work(), index.shape().unwrap());
    assert_eq!((shape.rows, shape.overflow_pages), (0, 0), "{inserted:?}, {deleted:?}");
    [0, 1].map(|n| (after[n] - before[n]) as f64 / rows as f64)
}

fn delete_duplicates_every_way(rows: u64, width: usize) {
    for (inserted, deleted) in ORDERS.into_iter().flat_map(|a| ORDERS.map(|b| (a, b))) {
        let [few, many] = [1, 10].map(|n| delete_duplicates(n * rows, width, inserted, deleted));
        let case = format!("in {inserted:?}, out {deleted:?}: {few:.1?}, then {many:.1?}");
        println!("{case}");
        // A walk of the longer chain would take at least 30 pages on average.
        assert!(many[0] < 9.0, "{case}");
    }
}

#[test]
fn a_delete_among_duplicates_visits_a_few_pages_however_many_there_are() {
    delete_duplicates_every_way(1000, 40);
}

#[test]
#[ignore = "takes minutes; docs/hash.md has its figures"]
fn deletes_among_a_million_duplicates() {
    delete_duplicates_every_way(100_000, 0);
}

#[test]
fn twins_and_absent_rows_are_as_cheap_to_delete() {
    let (index, key) = (counting(options()), key(7, 40));
    (0..12_000).for_each(|number| index.insert(&key, Tid(number % 3 * 2)).unwrap());
    let before = index.store().visits.load(SeqCst);
    for number in (0..12_000).rev() {
        assert!(!index.delete(&key, Tid(number % 3 * 2 + 1)).unwrap());
        assert!(index.delete(&key, Tid(number / 4000 * 2)).unwrap());
    }
    let visits = index.store().visits.load(SeqCst) - before;
    assert!(visits < 24_000 * 5, "{visits}");
    assert_eq!(index.shape().unwrap().overflow_pages, 0);
}

#[test]
fn inserting_and_deleting_at_a_full_page_does_not_take_and_free_one_each_time() {
    for rows in 1..200 {
        let (index, key) = (with_buckets_of(10_000), key(7, 300));
        (0..rows).for_each(|row| index.insert(&key, Tid(row)).unwrap());
        let start = index.log().len();
        for _ in 0..20 {
            index.insert(&key, Tid(rows)).unwrap();
            assert!(index.delete(&key, Tid(rows)).unwrap());
        }
        let records = index.log().dump(start);
        let taken = records.iter().filter(|line| line.starts_with("hash/overflow")).count();
        assert!(taken <= 2, "{rows} rows: {records:?}");
    }
}

/// One chain of three keys with twins, which grows, churns and drains. `after` sees each write.
fn work_on_one_chain(index: &Index, steps: usize, mut after: impl FnMut(&Model)) {
    let (random, mut model, mut held) = (&mut random(), Model::default(), Vec::new());
    for step in 0..steps {
        let inserts = [1.0, 0.5, 0.5, 0.0][step * 4 / steps];
        if held.is_empty() || random.random_bool(inserts) {
            let n = random.random_range(0..3);
            let key = key(n, [300, 900, 2600][n as usize]);
            let tid = Tid(random.random_range(0..steps as u64 / 8));
            index.insert(&key, tid).unwrap();
            model.insert(&key, tid);
            held.push((key, tid));
        } else {
            let (key, tid) = held.swap_remove(random.random_range(0..held.len()));
            assert!(index.delete(&key, tid).unwrap() && model.delete(&key, tid));
        }
        after(&model);
    }
}

#[test]
fn every_prefix_of_the_merging_and_sorting_of_a_chain_is_a_sound_index_that_goes_on() {
    let index = with_buckets_of(10_000);
    let (start, mut models) = (index.log().len(), vec![Model::default()]);
    work_on_one_chain(&index, 360, |model| {
        models.resize(index.log().len() + 1 - start, model.clone());
    });
    let upkeep = index.log().dump(start).iter().filter(|line| *line == "hash/compact").count();
    assert!(upkeep > 30, "{upkeep}");
    let records = index.log().records();
    assert!(pages(recover(&records).store()) == pages(index.store()));
    for (end, mut model) in (start..).zip(models) {
        let index = recover(&records[..end]);
        model.verify(&index);
        for (key, tids) in model.clone().0 {
            for &tid in tids.iter().step_by(4) {
                assert!(index.delete(&key, tid).unwrap() && model.delete(&key, tid));
            }
        }
        model.verify(&index);
    }
}

#[test]
fn upkeep_that_fails_at_any_record_leaves_every_entry_to_be_found() {
    for allowed in 1..12 {
        let (index, key) = (with_buckets_of(10_000), key(7, 900));
        let mut tids: Vec<Tid> = (0..300).map(|number| Order::Random.row(number)).collect();
        tids.iter().for_each(|&tid| index.insert(&key, tid).unwrap());
        tids.shuffle(&mut random());
        while let Some(tid) = tids.pop() {
            index.log().room.store(index.log().len() + 1 + tids.len() % allowed, SeqCst);
            assert!(index.delete(&key, tid).unwrap());
        }
        let report = index.check().unwrap();
        assert!(report.is_sound() && report.entries == 0, "{report}");
    }
}

#[test]
fn a_chain_that_grew_without_upkeep_gives_its_pages_back() {
    for order in ORDERS {
        let (old, key) = (with_buckets_of(10_000), key(7, 900));
        (0..900).for_each(|number| old.insert(&key, order.row(number)).unwrap());
        // The log has room only for the deletes, which leaves the pages as release 0.1.0 would.
        for number in (0..800).filter(|number| number < &400 || number % 8 != 0) {
            old.log().room.store(old.log().len() + 1, SeqCst);
            assert!(old.delete(&key, order.row(number)).unwrap());
        }
        let (index, bloated) = (recover(&old.log().records()), old.shape().unwrap());
        assert!(bloated.density < 20.0 && bloated.free_pages == 0, "{bloated:?}");

        for number in (400..900).rev().filter(|&number| number >= 800 || number % 8 == 0) {
            assert!(index.delete(&key, order.row(number)).unwrap());
            index.insert(&key, order.row(1000 + number)).unwrap();
        }
        let shape = index.shape().unwrap();
        assert!(shape.density > 50.0 && shape.pages == bloated.pages, "{order:?}: {shape:?}");
        assert!(shape.rows == 150 && index.check().unwrap().is_sound());
    }
}

#[test]
fn deletes_between_the_steps_of_a_vacuum_leave_its_chain_alone() {
    let (index, key) = (Arc::new(with_buckets_of(10_000)), key(7, 900));
    (0..400).for_each(|row| index.insert(&key, Tid(row)).unwrap());
    assert!(index.delete(&key, Tid(399)).unwrap());
    let (beside, same_key) = (index.clone(), key.clone());
    // These empty the pages at and around the vacuum's place, and every tenth row is left to it.
    let steps = inject::on("hash.sweep.next-page", move |hit| {
        let mut rows = (hit as u64 * 10..).take(9).filter(|&row| row < 399);
        rows.try_for_each(|row| beside.delete(&same_key, Tid(row)).map(|found| assert!(found)))
    });
    assert_eq!(index.delete_where(|_, tid| tid.0 % 10 == 9).unwrap().rows, 0);
    assert!(steps.hits() >= 40 && index.check().unwrap().is_sound());
}

#[test]
fn a_chain_that_a_vacuum_or_a_split_has_moved_is_sorted_again() {
    let index = with_buckets_of(150);
    let mut step = 0;
    work_on_one_chain(&index, 6000, |model| {
        step += 1;
        if step % 500 == 0 {
            model.verify(&index);
            index.vacuum().unwrap();
        }
    });
}

#[test]
fn deletes_alone_finish_a_split_that_was_interrupted() {
    let index = with_buckets_of(60);
    let stuck = inject::fail("hash.split.moved", |_| true);
    (0..61).for_each(|row| index.insert(&key(row, 900), Tid(row)).unwrap());
    assert_eq!(index.check().unwrap().unfinished, 1);
    drop(stuck);
    assert!(index.delete(&key(0, 900), Tid(0)).unwrap());
    assert_eq!(index.check().unwrap().unfinished, 0);
}
