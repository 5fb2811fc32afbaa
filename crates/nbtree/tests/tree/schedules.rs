//! The real tree under shuttle, which chooses who runs at every latch and snapshot, and reports a
//! deadlock or a failed assertion with the schedule that replays it.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use highkey_core::*;
use highkey_nbtree::{KeyRange, Tree, TreeOptions, Uniqueness};
use highkey_page::{Entry, Packed};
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
        let slots = (0..count + 24).map(|id| (RwLock::new(page(id)), SnapshotCell::default()));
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

type ExploredTree = Tree<Packed, Explored, Tape>;

/// Runs `threads` together on copies of `start`, under many schedules, then `verify` on each.
fn explore(
    start: MemoryTree<Packed, Tape>,
    threads: &'static [fn(&ExploredTree)],
    verify: fn(&ExploredTree),
) {
    let (seed, start) = (test_seed(), Arc::new(start));
    let run = move || {
        let log = Tape(parking_lot::Mutex::new(vec![Vec::new(); start.log().len()]));
        let tree = Arc::new(
            Tree::open(start.layout().clone(), Explored::copy_of(start.store()), log).unwrap(),
        );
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
        assert_eq!(assert_sound(&tree), 0);
        verify(&tree);
    };
    let mut config = shuttle::Config::new();
    config.stack_size = 1 << 20;
    shuttle::Runner::new(RandomScheduler::new_from_seed(seed, 200), config.clone())
        .run(run.clone());
    shuttle::Runner::new(PctScheduler::new_from_seed(seed, 4, 600), config).run(run);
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
