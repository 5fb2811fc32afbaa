//! Many threads on one tree.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use highkey_core::*;
use highkey_deadline::Deadline;
use highkey_nbtree::{KeyRange, Tree, TreeOptions};
use highkey_page::Entry;
use rand::prelude::*;
use rand_pcg::Pcg64;

use crate::support::*;

on_each_layout!(
    writers_vacuum_and_scans_agree_in_memory,
    writers_vacuum_and_scans_agree_in_a_small_pool,
    the_smallest_pool_makes_progress_or_fails_cleanly,
    a_follower_serves_scans_while_splits_and_reuse_replay,
);

const WRITERS: u64 = 8;
/// Keys are `deep(n)` for `n` below this.
const KEYS: u64 = 1600;

/// These are there from the start and nobody touches them.
fn is_fixed(n: u64) -> bool {
    n.is_multiple_of(97)
}

/// Fills and empties stretches of the keys that are this writer's, and returns those left in.
fn churn<L: Layout, S: PageStore, G: Log>(
    tree: &Tree<L, S, G>,
    writer: u64,
    mut rng: Pcg64,
) -> Vec<u64> {
    let mut present = vec![false; KEYS as usize];
    for round in 0..24 {
        // Writers work on the same stretch at about the same time, so that whole leaves empty.
        let (start, adding) = (round / 2 * 400 % KEYS, round % 2 == 0 || round > 20);
        let mut own: Vec<u64> =
            (start..start + 400).filter(|&n| n % WRITERS == writer && !is_fixed(n)).collect();
        own.shuffle(&mut rng);
        for n in own {
            let was_present = std::mem::replace(&mut present[n as usize], adding);
            let changed = match adding {
                true => tree.insert(Entry::new(&deep(n), Tid(n))),
                false => tree.delete(&deep(n), Tid(n)),
            };
            assert_eq!(changed.unwrap(), was_present != adding);
            let mut found = vec![tree.first(&deep(n)).unwrap()];
            tree.first_of_each(&[deep(n), deep(n)], &mut found).unwrap();
            assert_eq!(found, [adding.then_some(Tid(n)); 3]);
        }
    }
    (0..KEYS).filter(|&n| present[n as usize]).collect()
}

/// Every fixed entry comes exactly once, and everything comes in order.
fn scan_once<L: Layout, S: PageStore, G: Log>(tree: &Tree<L, S, G>, backwards: bool) {
    let (mut cursor, mut seen) = (tree.scan(KeyRange::all()), Vec::new());
    while let Some(entry) = if backwards { cursor.next_back() } else { cursor.next() }.unwrap() {
        seen.push(entry.tid.0);
        if entry.tid.0.is_multiple_of(16) {
            std::thread::yield_now();
        }
    }
    if backwards {
        seen.reverse();
    }
    assert!(seen.is_sorted_by(|a, b| a < b), "{seen:?}");
    assert!(seen.into_iter().filter(|&n| is_fixed(n)).eq((0..KEYS).filter(|&n| is_fixed(n))));
}

/// Tells the other threads to stop, also when this one panics.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn run_together<L: Layout, S: PageStore, G: Log>(tree: &Tree<L, S, G>) {
    let _deadline = Deadline::start();
    let (rng, done, freed) = (&mut rng(), AtomicBool::new(false), AtomicUsize::new(0));
    let erratic = highkey_plugin_fixtures::Erratic::chain(rng.random());
    let chains = [chain("postgres"), erratic, chain("default")];
    let repeat = |work: &dyn Fn(usize)| (0..).take_while(|_| !done.load(Relaxed)).for_each(work);
    let mut expected: Vec<u64> = std::thread::scope(|scope| {
        let _stop = Stop(&done);
        scope.spawn(|| repeat(&|_| scan_once(tree, false)));
        scope.spawn(|| repeat(&|_| scan_once(tree, true)));
        scope.spawn(|| {
            repeat(&|round| {
                tree.set_policy(chains[round % 3].clone());
                freed.fetch_add(tree.vacuum().unwrap().pages_freed as usize, Relaxed);
            })
        });
        let spawn = |writer| {
            let rng = Pcg64::from_rng(rng);
            scope.spawn(move || churn(tree, writer, rng))
        };
        let writers: Vec<_> = (0..WRITERS).map(spawn).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    expected.extend((0..KEYS).filter(|&n| is_fixed(n)));
    expected.sort_unstable();
    assert_eq!(tids(tree), expected);
    assert_eq!(assert_sound(tree), 0);
    println!("{freed:?} pages freed, {:?}", tree.stats().splits);
}

fn writers_vacuum_and_scans_agree_in_memory<L: Layout>() {
    let tree = tree::<L>(DEEP);
    fill(&tree, deep, (0..KEYS).filter(|&n| is_fixed(n)));
    run_together(&tree);
}

fn writers_vacuum_and_scans_agree_in_a_small_pool<L: Layout>() {
    let folder = tempfile::tempdir().unwrap();
    // Enough for every thread to hold its most pages at once, so that none is refused.
    let (pool, file) = pooled(&folder.path().join("index"), OpenMode::Create, 64);
    let tree = Tree::create(L::parse(DEEP), file, CountingLog::new(), TreeOptions::new()).unwrap();
    fill(&tree, deep, (0..KEYS).filter(|&n| is_fixed(n)));
    run_together(&tree);
    assert!(pool.stats().evictions > 100);
    assert_eq!(pool.stats().frames_in_use, 0);
}

fn the_smallest_pool_makes_progress_or_fails_cleanly<L: Layout>() {
    let folder = tempfile::tempdir().unwrap();
    let (pool, file) = pooled(&folder.path().join("index"), OpenMode::Create, 0);
    let tree = Tree::create(L::parse(WIDE), file, CountingLog::new(), TreeOptions::new()).unwrap();
    fill(&tree, wide, (0..1000).map(|n| 10 * n));

    // With one frame left, an insert that fits goes in, and one that must split changes nothing.
    let leaves = level(&tree, 0);
    let pin = |&id: &PageId| tree.store().read(id, Access::Normal).unwrap();
    let pinned: Vec<_> = leaves[10..].iter().take(pool.stats().frames - 1).map(pin).collect();
    let refused =
        (1..10).find_map(|n| Some(n).zip(tree.insert(Entry::new(&wide(n), Tid(n))).err()));
    let (n, error) = refused.expect("nine more entries do not fit on the leaf");
    assert!(matches!(error, Error::PoolExhausted { .. }), "{error}");
    drop(pinned);
    assert_eq!((assert_sound(&tree), tids(&tree).len() as u64), (0, 1000 + n - 1));

    // Cursors that are dropped or moved midway keep no frame.
    let mut cursors: Vec<_> = (0..100).map(|_| tree.scan(KeyRange::all())).collect();
    for (cursor, n) in cursors.iter_mut().zip(0..) {
        cursor.seek(&wide(n * 100)).unwrap();
        assert_eq!(cursor.next().unwrap().unwrap().tid, Tid(n * 100));
        cursor.next_back().unwrap();
    }
    assert_eq!(pool.stats().frames_in_use, 0);
    fill(&tree, wide, n..10);
}

fn a_follower_serves_scans_while_splits_and_reuse_replay<L: Layout>() {
    let leader = tree_with::<L, _>(DEEP, TreeOptions::new(), Tape::default());
    fill(&leader, deep, (0..KEYS).filter(|&n| is_fixed(n)));
    let start = leader.log().len();
    let follower = leader.log().reopen(leader.layout(), start);
    for round in 0..8 {
        let stretch = (round * 200..round * 200 + 200).filter(|&n| !is_fixed(n));
        fill(&leader, deep, stretch.clone());
        drain(&leader, deep, stretch);
        assert!(leader.vacuum().unwrap().pages_freed > 0);
    }
    let (records, follower) =
        (std::mem::take(&mut *leader.log().0.lock()), std::rc::Rc::new(follower));
    let (end, next) = (records.len(), std::rc::Rc::new(std::cell::Cell::new(start)));
    let records = std::rc::Rc::new(records);
    // Each time a scan is about to follow a link, a burst of records overtakes it.
    let _hooks = ["nbtree.before-leaf", "nbtree.before-left-sibling"].map(|point| {
        let (follower, records, next, mut rng) =
            (follower.clone(), records.clone(), next.clone(), rng());
        inject::on(point, move |_| {
            let until = end.min(next.get() + *[0, 1, 5, 120].choose(&mut rng).unwrap());
            (next.replace(until)..until).try_for_each(|index| {
                follower
                    .replay(&LoggedRecord::decode(&records[index]).unwrap(), Lsn(index as u64 + 1))
            })
        })
    });
    for backwards in [false, true].into_iter().cycle().take_while(|_| next.get() < end) {
        scan_once(&follower, backwards);
    }
    assert_sound(&follower);
    assert_eq!(follower.shape().unwrap(), leader.shape().unwrap());
}
