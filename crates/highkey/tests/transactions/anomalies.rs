//! The anomalies of Kleppmann's Hermitage, and the read-only one of Fekete, O'Neil and O'Neil.
//!
//! Each function plays its schedule on the rows 1 = 10 and 2 = 20, and says whether the anomaly
//! occurred.

use highkey::Transaction;

use super::*;

struct Table {
    db: Database,
    index: Index,
}

impl Table {
    fn new() -> Table {
        let db = open();
        Table { index: map(&db, "test", [(1, 10), (2, 20)]), db }
    }

    fn begin<const N: usize>(&self) -> [Transaction; N] {
        [(); N].map(|()| self.db.begin().unwrap())
    }

    fn get(&self, view: &View, key: i32) -> i32 {
        view.value(&self.index, key).unwrap().unwrap()
    }

    fn set(&self, tx: &mut Transaction, key: i32, value: i32) {
        tx.put(&self.index, key, 0, value).unwrap();
    }

    fn keys_where(&self, view: &View, test: impl Fn(i32) -> bool) -> Vec<i32> {
        pairs(view, &self.index).into_iter().filter(|it| test(it.1)).map(|it| it.0).collect()
    }

    fn now(&self) -> Vec<(i32, i32)> {
        pairs(&self.db.snapshot().unwrap(), &self.index)
    }
}

fn commits(tx: Transaction) -> bool {
    match tx.commit() {
        Err(Error::Conflict { .. }) => false,
        outcome => outcome.map(|()| true).unwrap(),
    }
}

/// Write cycles: the rows end with the values of different transactions.
fn g0(t: &Table) -> bool {
    let [mut a, mut b] = t.begin();
    t.set(&mut a, 1, 11);
    t.set(&mut b, 1, 12);
    t.set(&mut a, 2, 21);
    assert!(commits(a));
    t.set(&mut b, 2, 22);
    assert!(commits(b), "blind writes do not conflict");
    t.now() != [(1, 12), (2, 22)]
}

/// Aborted reads.
fn g1a(t: &Table) -> bool {
    let [mut a, b] = t.begin();
    t.set(&mut a, 1, 101);
    let during = [t.get(&b, 1), t.index.value(1).unwrap().unwrap()];
    a.rollback();
    during != [10, 10] || t.get(&b, 1) != 10 || t.now()[0] != (1, 10)
}

/// Intermediate reads.
fn g1b(t: &Table) -> bool {
    let [mut a, b] = t.begin();
    t.set(&mut a, 1, 101);
    let during = t.get(&b, 1);
    t.set(&mut a, 1, 11);
    assert!(commits(a));
    [during, t.get(&b, 1)] != [10, 10] || t.now()[0] != (1, 11)
}

/// Circular information flow: each reads what the other writes.
fn g1c(t: &Table) -> bool {
    let [mut a, mut b] = t.begin();
    t.set(&mut a, 1, 11);
    t.set(&mut b, 2, 22);
    let seen = [t.get(&a, 2), t.get(&b, 1)];
    assert!(commits(a));
    seen != [20, 10]
}

/// An observed transaction vanishes.
fn otv(t: &Table) -> bool {
    let [mut a, mut b] = t.begin();
    t.set(&mut a, 1, 11);
    t.set(&mut a, 2, 19);
    t.set(&mut b, 1, 12);
    assert!(commits(a));
    let [c] = t.begin();
    let first = t.get(&c, 1);
    t.set(&mut b, 2, 18);
    let second = t.get(&c, 2);
    assert!(commits(b));
    [first, second, t.get(&c, 2), t.get(&c, 1)] != [11, 19, 19, 11]
}

/// Predicate-many-preceders: a row appears between two reads.
fn pmp(t: &Table) -> bool {
    let [a, mut b] = t.begin();
    assert_eq!(t.keys_where(&a, |value| value == 30), [0; 0]);
    t.set(&mut b, 3, 30);
    assert!(commits(b));
    !t.keys_where(&a, |value| value % 3 == 0).is_empty()
}

/// The same, where the predicate picks what to delete.
fn pmp_on_writes(t: &Table) -> bool {
    let [mut a, mut b] = t.begin();
    pairs(&a, &t.index).into_iter().for_each(|(key, value)| t.set(&mut a, key, value + 10));
    t.keys_where(&b, |it| it == 20).into_iter().for_each(|key| b.delete(&t.index, key, 0).unwrap());
    assert!(commits(a));
    commits(b)
}

/// A lost update.
fn p4(t: &Table) -> bool {
    let mut both = t.begin::<2>();
    for tx in &mut both {
        let value = t.get(tx, 1);
        t.set(tx, 1, value + 1);
    }
    let committed = both.map(commits).into_iter().filter(|&it| it).count();
    t.now()[0].1 != 10 + committed as i32
}

/// Read skew.
fn g_single(t: &Table) -> bool {
    let [a, mut b] = t.begin();
    let first = t.get(&a, 1);
    t.set(&mut b, 1, 12);
    t.set(&mut b, 2, 18);
    assert!(commits(b));
    let total = first + t.get(&a, 2);
    assert!(commits(a), "it has only read");
    total != 30
}

/// The same, where the stale row is then deleted.
fn g_single_on_writes(t: &Table) -> bool {
    let [mut a, mut b] = t.begin();
    t.get(&a, 1);
    t.set(&mut b, 1, 12);
    t.set(&mut b, 2, 18);
    assert!(commits(b));
    t.keys_where(&a, |it| it == 20).into_iter().for_each(|key| a.delete(&t.index, key, 0).unwrap());
    commits(a)
}

/// Write skew.
fn g2_item(t: &Table) -> bool {
    let [mut a, mut b] = t.begin();
    assert_eq!([t.get(&a, 1) + t.get(&a, 2), t.get(&b, 1) + t.get(&b, 2)], [30, 30]);
    t.set(&mut a, 1, 11);
    t.set(&mut b, 2, 21);
    assert!(commits(a));
    commits(b)
}

/// Write skew over rows that were not there.
fn g2(t: &Table) -> bool {
    let [mut a, mut b] = t.begin();
    assert!([&a, &b].iter().all(|tx| t.keys_where(tx, |value| value % 3 == 0).is_empty()));
    t.set(&mut a, 3, 30);
    t.set(&mut b, 4, 42);
    assert!(commits(a));
    commits(b)
}

/// A reader sees the second writer and not the first, which did not see the second either.
fn read_only(t: &Table) -> bool {
    read_only_around(t, || t.db.transact(|tx| tx.put(&t.index, 2, 0, 25)).unwrap())
}

fn read_only_with_a_lone_write(t: &Table) -> bool {
    read_only_around(t, || t.index.put(2, 0, 25).unwrap())
}

fn read_only_around(t: &Table, second_writer: impl Fn()) -> bool {
    let [mut a] = t.begin();
    assert_eq!(pairs(&a, &t.index), [(1, 10), (2, 20)]);
    second_writer();
    assert_eq!(t.now(), [(1, 10), (2, 25)]);
    t.set(&mut a, 1, 0);
    commits(a)
}

/// A phantom in a range that was read before a rollback to a savepoint.
fn phantom_after_a_rollback(t: &Table) -> bool {
    let [mut a] = t.begin();
    let savepoint = a.savepoint();
    assert_eq!(a.range(&t.index, 5..9).unwrap().tids().count(), 0);
    a.rollback_to(savepoint).unwrap();
    t.set(&mut a, 1, 0);
    t.index.put(7, 0, 70).unwrap();
    commits(a)
}

/// Those that snapshots and buffered writes rule out, and those that it takes validation to.
macro_rules! prevented {
    ($($by_snapshots:ident)*; $($by_validation:ident)*) => {
        mod is_prevented {
            use super::*;
            $(#[test]
            fn $by_snapshots() {
                assert!(!super::$by_snapshots(&Table::new()));
            })*
            $(#[test]
            fn $by_validation() {
                assert!(!super::$by_validation(&Table::new()));
                let _off = inject::fail("db.commit.validate", |_| true);
                assert!(super::$by_validation(&Table::new()), "it cannot occur even unvalidated");
            })*
        }
    };
}

prevented!(
    g0 g1a g1b g1c otv pmp g_single;
    pmp_on_writes p4 g_single_on_writes g2_item g2 read_only read_only_with_a_lone_write
    phantom_after_a_rollback
);
