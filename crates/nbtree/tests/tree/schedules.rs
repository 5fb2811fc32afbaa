//! The real tree under shuttle, which chooses who runs at every latch and snapshot, and reports a
//! deadlock or a failed assertion with the schedule that replays it.

use std::cell::Cell;
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use highkey_core::*;
use highkey_nbtree::{KeyRange, Tree, TreeOptions, Uniqueness};
use highkey_page::{Entry, Packed};
use highkey_plugin_fixtures::Erratic;
use highkey_policy::{Chain, Fault, Problem};
use shuttle::rand::RngCore;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::support::*;

/// A store whose latches shuttle controls. Its snapshots are the real ones.
struct Explored {
    slots: Vec<(RwLock<Box<Page>>, SnapshotCell)>,
    page_count: AtomicU32,
    budget: SnapshotBudget,
}

struct Shared<'a>(RwLockReadGuard<'a, Box<Page>>);
struct Exclusive<'a>(RwLockWriteGuard<'a, Box<Page>>, PageId, &'a Explored);

impl Explored {
    fn copy_of(store: &MemoryStore) -> Explored {
        let count = store.page_count();
        let page = |id| if id < count { page_of(store, PageId(id)) } else { Page::boxed() };
        let slots = (0..count + 80).map(|id| (RwLock::new(page(id)), SnapshotCell::default()));
        let budget = SnapshotBudget::new(usize::MAX);
        Explored { slots: slots.collect(), page_count: AtomicU32::new(count), budget }
    }
}

impl PageStore for Explored {
    type Read<'a> = Shared<'a>;
    type Write<'a> = Exclusive<'a>;

    fn file(&self) -> FileId {
        FileId(0)
    }

    fn path(&self) -> &Path {
        Path::new("(explored)")
    }

    fn page_count(&self) -> u32 {
        self.page_count.load(Relaxed)
    }

    fn set_format(&mut self, _format: Arc<dyn PageFormat>) {}

    fn read(&self, id: PageId, access: Access) -> Result<Shared<'_>> {
        let (latch, snapshot) = &self.slots[id.0 as usize];
        let page = latch.read().unwrap();
        if access == Access::Snapshot {
            snapshot.publish(&page, &self.budget);
        }
        Ok(Shared(page))
    }

    fn write(&self, id: PageId) -> Result<Exclusive<'_>> {
        Ok(Exclusive(self.slots[id.0 as usize].0.write().unwrap(), id, self))
    }

    fn try_write(&self, id: PageId) -> Result<Option<Exclusive<'_>>> {
        Ok(self.slots[id.0 as usize].0.try_write().ok().map(|page| Exclusive(page, id, self)))
    }

    fn overwrite(&self, id: PageId) -> Result<Exclusive<'_>> {
        self.write(id)
    }

    fn snapshot<'a>(&'a self, id: PageId, epoch: &'a Epoch) -> Option<&'a Page> {
        shuttle::thread::sleep(std::time::Duration::ZERO);
        let snapshot = self.slots[id.0 as usize].1.get(epoch)?;
        // Others may now withdraw it, and must not free or change it.
        let lsn = snapshot.lsn();
        shuttle::thread::sleep(std::time::Duration::ZERO);
        assert_eq!(snapshot.lsn(), lsn);
        Some(snapshot)
    }
}

impl Deref for Shared<'_> {
    type Target = Page;

    fn deref(&self) -> &Page {
        &self.0
    }
}

impl Deref for Exclusive<'_> {
    type Target = Page;

    fn deref(&self) -> &Page {
        &self.0
    }
}

impl WriteGuard for Exclusive<'_> {
    fn id(&self) -> PageId {
        self.1
    }

    fn mark_dirty(&mut self) {}

    fn page_mut(&mut self, _proof: &Logged) -> &mut Page {
        self.2.slots[self.1.0 as usize].1.withdraw();
        self.2.page_count.fetch_max(self.1.0 + 1, Relaxed);
        &mut self.0
    }
}

thread_local! {
    /// The spreads, merges of leaves and merges of inner pages in all of a test's schedules.
    static MOVES: Cell<[u64; 3]> = const { Cell::new([0; 3]) };
}

type ExploredTree = Tree<Packed, Explored, Tape>;

/// Runs `threads` together on copies of `start`, under many schedules, then `verify` on each.
fn explore(
    start: MemoryTree<Packed, Tape>,
    threads: &'static [fn(&ExploredTree)],
    verify: fn(&ExploredTree),
) {
    explore_under(Chain::new, [200, 600], start, threads, verify);
}

/// Like [`explore`], under a policy that answers at random, and otherwise in each schedule.
fn explore_moves(
    start: MemoryTree<Packed, Tape>,
    threads: &'static [fn(&ExploredTree)],
    verify: fn(&ExploredTree),
) {
    let erratic = || Erratic::chain(shuttle::rand::thread_rng().next_u64());
    explore_under(erratic, [100, 300], start, threads, verify);
}

/// Shuttle does not control the lock for freeing pages. Deletes only try it, and a sweep is kept here
/// from waiting for it, which would stop every thread.
fn wait_for_upkeep_under_shuttle() -> [inject::Hook; 3] {
    thread_local!(static IS_HELD: Cell<bool> = const { Cell::new(false) });
    let set = |held| {
        move |_| {
            IS_HELD.set(held);
            Ok(())
        }
    };
    let wait = |_| {
        while IS_HELD.get() {
            shuttle::thread::yield_now();
        }
        Ok(())
    };
    [
        inject::on("nbtree.upkeep.begin", set(true)),
        inject::on("nbtree.upkeep.end", set(false)),
        inject::on("nbtree.vacuum.before-lock", wait),
    ]
}

fn explore_under(
    policy: fn() -> Chain,
    [random, prioritised]: [usize; 2],
    start: MemoryTree<Packed, Tape>,
    threads: &'static [fn(&ExploredTree)],
    verify: fn(&ExploredTree),
) {
    let _hooks = wait_for_upkeep_under_shuttle();
    let (seed, start) = (test_seed(), Arc::new(start));
    let run = move || {
        let log = Tape(parking_lot::Mutex::new(vec![Vec::new(); start.log().len()]));
        let tree = Arc::new(
            Tree::open(start.layout().clone(), Explored::copy_of(start.store()), log).unwrap(),
        );
        tree.set_policy(policy());
        let spawn = |&work: &fn(&ExploredTree)| {
            let tree = tree.clone();
            shuttle::thread::spawn(move || work(&tree))
        };
        threads
            .iter()
            .map(spawn)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert_eq!((assert_sound(&tree), tree.stats().upkeep_errors), (0, 0));
        let stats = tree.stats();
        let is_host_bug = |fault: &Fault| matches!(fault.problem, Problem::Panicked(_));
        assert!(!stats.first_policy_faults.iter().any(is_host_bug));
        MOVES.set([
            MOVES.get()[0] + spreads(&tree),
            MOVES.get()[1] + merges(&tree),
            MOVES.get()[2] + stats.inner_merges,
        ]);
        verify(&tree);
    };
    let mut config = shuttle::Config::new();
    config.stack_size = 1 << 20;
    shuttle::Runner::new(RandomScheduler::new_from_seed(seed, random), config.clone())
        .run(run.clone());
    shuttle::Runner::new(PctScheduler::new_from_seed(seed, 4, prioritised), config).run(run);
}

fn scan(tree: &ExploredTree, backwards: bool) -> Vec<u64> {
    let mut cursor = tree.scan(KeyRange::all());
    let mut next =
        || if backwards { cursor.next_back() } else { cursor.next() }.unwrap().map(|e| e.tid.0);
    let mut seen: Vec<u64> = std::iter::from_fn(&mut next).collect();
    if backwards {
        seen.reverse();
    }
    assert!(seen.is_sorted_by(|a, b| a < b), "{seen:?}");
    seen
}

#[test]
fn splits_on_two_levels_race_with_each_other_and_with_readers() {
    let start = tree_with::<Packed, _>(DEEP, TreeOptions::new(), Tape::default());
    fill(&start, deep, (0..16).map(|n| n * 3));
    assert_eq!(start.levels(), 2);
    fn finds_the_old(tree: &ExploredTree, backwards: bool) {
        assert!(scan(tree, backwards).into_iter().filter(|n| n % 3 == 0).eq((0..48).step_by(3)));
    }
    let threads: &[fn(&ExploredTree)] = &[
        |tree| fill(tree, deep, (0..16).map(|n| n * 3 + 1)),
        |tree| fill(tree, deep, (0..16).map(|n| n * 3 + 2)),
        |tree| finds_the_old(tree, false),
        |tree| finds_the_old(tree, true),
    ];
    explore(start, threads, |tree| {
        assert!(tree.levels() > 2);
        assert!(tids(tree).into_iter().eq(0..48));
    });
}

#[test]
fn pages_are_freed_and_reused_under_readers_and_writers() {
    let start = tree_with::<Packed, _>(DEEP, TreeOptions::new(), Tape::default());
    start.set_upkeep(false);
    fill(&start, deep, 0..48);
    drain(&start, deep, 4..40);
    assert!(start.levels() > 2);
    fn finds_the_old(tree: &ExploredTree, backwards: bool) {
        let old = scan(tree, backwards).into_iter().filter(|n| !(4..40).contains(n) && *n < 48);
        assert!(old.eq((0..4).chain(40..48)));
    }
    let threads: &[fn(&ExploredTree)] = &[
        |tree| {
            assert!(tree.vacuum().unwrap().pages_freed > 0);
            fill(tree, deep, 100..120);
        },
        |tree| fill(tree, deep, [20, 9, 33]),
        |tree| finds_the_old(tree, false),
        |tree| finds_the_old(tree, true),
    ];
    explore(start, threads, |tree| {
        assert!(tids(tree).into_iter().eq((0..4).chain([9, 20, 33]).chain(40..48).chain(100..120)));
    });
}

#[test]
fn one_of_three_rivals_wins_each_unique_key_while_leaves_split() {
    let options = TreeOptions::new().with_uniqueness(Uniqueness::NullsDistinct);
    fn claim(tree: &ExploredTree, row: u64) {
        for n in 0..14 {
            let outcome = tree.insert(Entry::new(&deep(n), Tid(row)));
            assert!(matches!(outcome, Ok(true) | Err(Error::DuplicateKey { .. })), "{outcome:?}");
        }
    }
    let threads: &[fn(&ExploredTree)] =
        &[|tree| claim(tree, 1), |tree| claim(tree, 2), |tree| claim(tree, 3)];
    explore(tree_with(DEEP, options, Tape::default()), threads, |tree| {
        assert_eq!(tids(tree).len(), 14)
    });
}

fn finds_every_third(tree: &ExploredTree, backwards: bool) {
    assert!(scan(tree, backwards).into_iter().filter(|n| n % 3 == 0).eq((0..36).step_by(3)));
}

/// A tree of the numbers below 36 that do not leave 2 when divided by 3.
fn two_in_three(options: TreeOptions) -> MemoryTree<Packed, Tape> {
    let start = tree_with::<Packed, _>(DEEP, options, Tape::default());
    fill(&start, deep, (0..36).filter(|n| n % 3 < 2));
    start
}

#[test]
fn spreads_and_merges_race_with_splits_scans_and_a_vacuum() {
    let threads: &[fn(&ExploredTree)] = &[
        |tree| fill(tree, deep, (2..36).step_by(3)),
        |tree| drain(tree, deep, (1..36).step_by(3)),
        |tree| _ = tree.vacuum().unwrap(),
        |tree| finds_every_third(tree, false),
        |tree| finds_every_third(tree, true),
    ];
    explore_moves(two_in_three(TreeOptions::new()), threads, |tree| {
        assert!(tids(tree).into_iter().eq((0..36).filter(|n| n % 3 != 1)));
    });
    assert!(MOVES.get().iter().all(|&count| count > 0), "{:?}", MOVES.get());
}

#[test]
fn one_of_two_rivals_wins_each_unique_key_while_leaves_spread_and_merge() {
    let options = TreeOptions::new().with_uniqueness(Uniqueness::NullsDistinct);
    fn claim(tree: &ExploredTree, row: u64) {
        for n in (0..36).filter(|n| n % 3 != 1) {
            let outcome = tree.insert(Entry::new(&deep(n), Tid(row)));
            assert!(matches!(outcome, Ok(true) | Err(Error::DuplicateKey { .. })), "{outcome:?}");
        }
    }
    let threads: &[fn(&ExploredTree)] = &[
        |tree| claim(tree, 50),
        |tree| claim(tree, 51),
        |tree| drain(tree, deep, (1..36).step_by(3)),
    ];
    explore_moves(two_in_three(options), threads, |tree| assert_eq!(tids(tree).len(), 24));
    assert!(MOVES.get()[..2].iter().all(|&count| count > 0), "{:?}", MOVES.get());
}

#[test]
fn a_standby_replays_spreads_and_merges_under_its_readers() {
    static RECORDS: OnceLock<Vec<Vec<u8>>> = OnceLock::new();
    let primary = two_in_three(TreeOptions::new());
    let standby = primary.log().reopen(primary.layout(), primary.log().len());
    primary.set_policy(Erratic::chain(test_seed()));
    for _ in 0..2 {
        fill(&primary, deep, (2..36).step_by(3));
        drain(&primary, deep, (0..36).filter(|n| n % 3 > 0));
        fill(&primary, deep, (1..36).step_by(3));
    }
    assert!(spreads(&primary) > 0 && merges(&primary) > 0);
    RECORDS.set(primary.log().0.lock().clone()).unwrap();
    let threads: &[fn(&ExploredTree)] = &[
        |tree| {
            for (record, lsn) in RECORDS.get().unwrap().iter().zip(1..).skip(tree.log().len()) {
                tree.replay(&LoggedRecord::decode(record).unwrap(), Lsn(lsn)).unwrap();
            }
        },
        |tree| (0..3).for_each(|_| finds_every_third(tree, false)),
        |tree| (0..3).for_each(|_| finds_every_third(tree, true)),
    ];
    explore_under(Chain::new, [50, 100], standby, threads, |tree| assert_eq!(tids(tree).len(), 24));
}
