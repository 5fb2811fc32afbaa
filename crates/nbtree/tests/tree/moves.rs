//! Spreads and merges beside everything else that uses a tree, with each interleaving forced.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included};
use std::rc::Rc;
use std::sync::Arc;

use highkey_core::{Error, LoggedRecord, Lsn, Tid, inject};
use highkey_nbtree::{Change, KeyRange, MoveKind, TreeOptions, Uniqueness};
use highkey_page::{Entry, Links, Position};
use highkey_plugin_fixtures::Erratic;
use highkey_policy::{Answer, Chain, LeafView, Merge, SplitPolicy, SplitView, Spread};
use parking_lot::Mutex;
use rand::prelude::*;

use crate::support::*;

on_each_layout!(
    a_parked_scan_returns_each_entry_once_on_a_primary_and_a_standby,
    a_search_follows_its_entry_from_a_stale_downlink,
    a_backward_scan_finds_what_was_passed_on_beyond_its_leaf,
    a_unique_insert_that_lets_go_for_a_spread_still_meets_its_rival,
    a_unique_check_of_several_leaves_never_lets_go,
    a_move_backs_off_or_goes_on_whatever_happens_before_it_has_the_parent,
    a_move_stops_short_of_an_incomplete_split,
    a_sweep_asks_about_each_entry_once,
    a_crash_after_any_record_loses_nothing,
    an_error_in_a_move_fails_no_write,
    the_observer_is_told_what_moved,
    a_leaf_beside_a_damaged_one_is_kept_and_others_are_freed,
    a_leaf_that_has_missed_a_spread_is_not_mixed_into_others,
    leaves_that_empty_during_a_vacuum_are_freed_at_its_end,
);

type Taped<L> = MemoryTree<L, Tape>;

/// Always moves entries to this many siblings, if it can.
#[derive(Clone, Copy, Debug)]
enum Move {
    Spread(usize),
    SpreadAndAdd(usize),
    Merge(usize),
}

const MOVES: [Move; 6] = [
    Move::Spread(1),
    Move::Spread(2),
    Move::SpreadAndAdd(1),
    Move::SpreadAndAdd(3),
    Move::Merge(1),
    Move::Merge(2),
];

impl SplitPolicy for Move {
    fn choose(&self, _view: &SplitView<'_>, _aim: f64) -> Answer {
        Answer::Pass
    }

    fn choose_spread(
        &self,
        _page: &SplitView<'_>,
        leaf: &LeafView<'_>,
        _aim: f64,
    ) -> Option<Spread> {
        let (Move::Spread(count) | Move::SpreadAndAdd(count)) = *self else { return None };
        let (_, total) = leaf.totals().nth(count - 1)?;
        Some(Spread::even(count, matches!(self, Move::SpreadAndAdd(_)), total))
    }

    fn choose_merge(&self, leaf: &LeafView<'_>) -> Merge {
        match *self {
            Move::Merge(siblings) if leaf.sibling(siblings - 1).is_some() => {
                Merge::Into { siblings, fullest: 1.0 }
            }
            _ => Merge::Keep,
        }
    }
}

impl Move {
    fn chain(self) -> Chain {
        Chain::new().then("move", self)
    }

    /// Makes it happen near a lasting entry, by adding or removing others.
    fn force<L: Layout>(self, tree: &Taped<L>, at: u64) {
        tree.set_policy(self.chain());
        let before = spreads(tree) + merges(tree);
        match self {
            Move::Merge(_) => drain(tree, wide, (0..9).rev().map(|n| at + n * 100 + 50)),
            _ => fill(
                tree,
                wide,
                (at + 1..at + 9).take_while(|_| spreads(tree) + merges(tree) == before),
            ),
        }
        assert!(spreads(tree) + merges(tree) > before, "no {self:?} at {at}");
    }
}

/// The entries that no scenario removes. One that may go follows each.
fn lasting() -> impl DoubleEndedIterator<Item = u64> + Clone {
    (1..=36).map(|n| n * 100)
}

fn is_lasting(n: &u64) -> bool {
    n.is_multiple_of(100) && *n <= 3600
}

/// Leaves of about five entries, under one parent.
fn start<L: Layout>(uniqueness: Uniqueness) -> Taped<L> {
    let options = TreeOptions::new().with_fill_factor(65).with_uniqueness(uniqueness);
    let tree = tree_with::<L, _>(WIDE, options, Tape::default());
    fill(&tree, wide, lasting().flat_map(|n| [n, n + 50]));
    tree
}

fn scan<L: Layout>(tree: &Taped<L>, backwards: bool, mut after_each: impl FnMut(u64)) -> Vec<u64> {
    let (mut cursor, mut seen) = (tree.scan(KeyRange::all()), Vec::new());
    while let Some(entry) = if backwards { cursor.next_back() } else { cursor.next() }.unwrap() {
        seen.push(entry.tid.0);
        after_each(entry.tid.0);
    }
    if backwards {
        seen.reverse();
    }
    assert!(seen.is_sorted_by(|a, b| a < b), "{seen:?}");
    seen
}

fn catch_up<L: Layout>(standby: &Taped<L>, primary: &Taped<L>, done: &mut usize) {
    for record in &primary.log().0.lock()[*done..] {
        *done += 1;
        standby.replay(&LoggedRecord::decode(record).unwrap(), Lsn(*done as u64)).unwrap();
    }
}

fn a_parked_scan_returns_each_entry_once_on_a_primary_and_a_standby<L: Layout>() {
    let ways = [(false, false), (false, true), (true, false), (true, true)];
    for (how, (backwards, on_standby)) in
        MOVES.into_iter().flat_map(|how| ways.map(|way| (how, way)))
    {
        for parked_at in (700..2100).step_by(100) {
            let primary = start::<L>(Uniqueness::None);
            let mut replayed = primary.log().len();
            let standby = primary.log().reopen(primary.layout(), replayed);
            let seen = scan(if on_standby { &standby } else { &primary }, backwards, |n| {
                if n == parked_at {
                    how.force(&primary, 1000);
                    // What a merge has freed is used again, by a spread.
                    if matches!(how, Move::Merge(_)) && parked_at % 200 == 0 {
                        Move::SpreadAndAdd(1).force(&primary, 2600);
                    }
                    catch_up(&standby, &primary, &mut replayed);
                }
            });
            let case =
                format!("{how:?} at {parked_at}, backwards {backwards}, standby {on_standby}");
            assert!(seen.iter().copied().filter(is_lasting).eq(lasting()), "{case}: {seen:?}");
            assert_eq!((assert_sound(&standby), tids(&standby)), (0, tids(&primary)));
        }
    }
}

fn a_search_follows_its_entry_from_a_stale_downlink<L: Layout>() {
    for (how, wanted) in MOVES.into_iter().flat_map(|how| (9..18).map(move |n| (how, n * 100))) {
        for point in ["nbtree.before-leaf", "nbtree.before-write"] {
            let tree = Rc::new(start::<L>(Uniqueness::NullsDistinct));
            let shared = tree.clone();
            let _hook = inject::on(point, move |hit| {
                if hit == 0 {
                    how.force(&shared, 1000);
                }
                Ok(())
            });
            if point == "nbtree.before-leaf" {
                assert_eq!(tree.first(&wide(wanted)).unwrap(), Some(Tid(wanted)));
            } else {
                let refused = tree.insert(Entry::new(&wide(wanted), Tid(1)));
                assert!(matches!(refused, Err(Error::DuplicateKey { .. })), "{how:?}: {refused:?}");
            }
            assert_eq!(assert_sound(&tree), 0);
        }
    }
}

/// The leaf that the scan has left is given entries, passes all of them on, and is then emptied.
fn a_backward_scan_finds_what_was_passed_on_beyond_its_leaf<L: Layout>() {
    for parked_at in (1100..1600).step_by(50) {
        let tree = start::<L>(Uniqueness::None);
        let seen = scan(&tree, true, |n| {
            if n == parked_at {
                tree.set_policy(Move::SpreadAndAdd(1).chain());
                fill(&tree, wide, (901..940).rev());
                tree.set_upkeep(false);
                drain(&tree, wide, 901..940);
            }
        });
        assert!(seen.iter().copied().filter(is_lasting).eq(lasting()), "at {parked_at}: {seen:?}");
    }
}

fn a_unique_insert_that_lets_go_for_a_spread_still_meets_its_rival<L: Layout>() {
    let tree = Rc::new(start::<L>(Uniqueness::NullsDistinct));
    tree.set_policy(Move::Spread(1).chain());
    let (shared, next) = (tree.clone(), Rc::new(RefCell::new(1000)));
    let key = next.clone();
    let hook = inject::on("nbtree.before-family", move |_| {
        shared.insert(Entry::new(&wide(*key.borrow()), Tid(1))).map(drop)
    });
    let outcome = loop {
        let n = next.replace_with(|n| *n + 1) + 1;
        let outcome = tree.insert(Entry::new(&wide(n), Tid(n)));
        if hook.hits() > 0 {
            break outcome;
        }
    };
    assert!(matches!(outcome, Err(Error::DuplicateKey { holder: Tid(1), .. })), "{outcome:?}");
    assert_eq!((spreads(&tree), assert_sound(&tree)), (1, 0));
}

/// A rival could put the key on the other leaf, and leave this one unchanged.
fn a_unique_check_of_several_leaves_never_lets_go<L: Layout>() {
    let (mut tree, dead) = (start::<L>(Uniqueness::NullsDistinct), Arc::new(Mutex::new(None)));
    tree.set_policy(Move::SpreadAndAdd(1).chain());
    // Each earlier row is dead when its key is checked, and too recent to prune when the leaf is full.
    let unchecked = dead.clone();
    tree.set_visibility(Arc::new(move |tid: Tid| {
        unchecked.lock().as_mut().is_some_and(|rows: &mut BTreeSet<Tid>| rows.remove(&tid))
    }));
    let (hook, key) = (inject::on("nbtree.before-family", |_| Ok(())), wide(1001));
    let before = level(&tree, 0).len();
    for row in 0..2 * L::POSTING_ROWS.min(600) {
        *dead.lock() = Some((0..row).map(|row| Tid(row << 28)).collect());
        assert!(tree.insert(Entry::new(&key, Tid(row << 28))).unwrap());
    }
    assert!(level(&tree, 0).len() > before);
    assert_eq!(hook.hits(), 0);
}

fn a_move_backs_off_or_goes_on_whatever_happens_before_it_has_the_parent<L: Layout>() {
    let (rng, mut inner_merges) = (&mut rng(), 0);
    for round in 0..24 {
        let tree = Rc::new(tree_with::<L, _>(DEEP, TreeOptions::new(), Tape::default()));
        tree.set_policy(if round % 2 == 0 { chain("dense") } else { Erratic::chain(round) });
        let mut ours: Vec<u64> = (0..100).map(|n| n * 2).collect();
        ours.shuffle(rng);
        let (shared, near) = (tree.clone(), Rc::new(RefCell::new(0)));
        let (theirs, at) = (Rc::new(RefCell::new(BTreeSet::new())), near.clone());
        let added = theirs.clone();
        // The neighbours come or go, which splits or empties the leaf, its siblings and its parent.
        let hook = inject::on("nbtree.before-family", move |_| {
            let near = *at.borrow();
            for n in [near + 1, near + 3, near + 7, near.max(2) - 1] {
                let is_new = added.borrow_mut().insert(n) || !added.borrow_mut().remove(&n);
                if is_new { fill(&shared, deep, [n]) } else { drain(&shared, deep, [n]) }
            }
            Ok(())
        });
        let mark = |&n: &u64| _ = near.replace(n);
        fill(&tree, deep, ours.iter().copied().inspect(mark));
        drain(&tree, deep, ours[10..].iter().copied().inspect(mark));
        assert!(hook.hits() > 20);
        let expected: BTreeSet<u64> =
            theirs.take().into_iter().chain(ours[..10].to_vec()).collect();
        assert!(tids(&tree).into_iter().eq(expected));
        assert_eq!((assert_sound(&tree), tree.stats().upkeep_errors), (0, 0));
        inner_merges += tree.stats().inner_merges;
    }
    assert!(inner_merges > 0);
}

fn a_move_stops_short_of_an_incomplete_split<L: Layout>() {
    for (how, split_at) in MOVES.into_iter().flat_map(|how| [1200, 1500, 1800].map(|at| (how, at)))
    {
        let tree = start::<L>(Uniqueness::None);
        let hook = inject::fail("nbtree.before-downlink", |_| true);
        fill(&tree, wide, (split_at + 1..).take_while(|_| hook.hits() == 0));
        drop(hook);
        let mut expected: BTreeSet<u64> = tids(&tree).into_iter().collect();
        tree.set_policy(how.chain());
        // These stay left of the split, so no writer meets its flag.
        let gone = (500..split_at - 350).step_by(100).map(|n| n + 50).collect::<Vec<_>>();
        fill(&tree, wide, split_at - 399..split_at - 390);
        drain(&tree, wide, (split_at - 399..split_at - 390).chain(gone.iter().copied().rev()));
        expected.retain(|n| !gone.contains(n));
        assert!(tids(&tree).into_iter().eq(expected));
        assert_eq!((assert_sound(&tree), tree.stats().policy_faults), (1, 0), "{how:?}");
    }
}

fn a_sweep_asks_about_each_entry_once<L: Layout>() {
    let points = ["nbtree.vacuum.next-leaf", "nbtree.before-family", "nbtree.vacuum.before-unlink"];
    for (how, point) in MOVES.into_iter().flat_map(|how| points.map(|point| (how, point))) {
        for when in 0..if point == points[0] { 9 } else { 3 } {
            let tree = Rc::new(start::<L>(Uniqueness::None));
            tree.set_policy(Move::Merge(1).chain());
            let shared = tree.clone();
            let hook = inject::on(point, move |hit| {
                if hit == when {
                    // A delete frees nothing while the sweep runs, and leaves its leaf on a list.
                    shared.set_policy(how.chain());
                    let passing = || (1001..1012).chain(301..312);
                    fill(&shared, wide, passing());
                    drain(&shared, wide, passing());
                    assert!(matches!(how, Move::Merge(_)) || spreads(&shared) > 0);
                    shared.set_policy(Move::Merge(1).chain());
                }
                Ok(())
            });
            let mut asked = Vec::new();
            let report = tree.delete_where(&KeyRange::all(), |entry| {
                asked.push(entry.tid.0);
                !is_lasting(&entry.tid.0)
            });
            assert!(hook.hits() > when && report.unwrap().pages_freed > 0);
            assert!(
                asked.into_iter().eq(lasting().flat_map(|n| [n, n + 50])),
                "{how:?} at {point} {when}"
            );
            assert!(tids(&tree).into_iter().eq(lasting()));
            assert_eq!(assert_sound(&tree), 0);
        }
    }
}

fn a_crash_after_any_record_loses_nothing<L: Layout>() {
    let (tree, rng) = (tree_with::<L, _>(DEEP, TreeOptions::new(), Tape::default()), &mut rng());
    tree.set_policy(Erratic::chain(rng.random()));
    let mut numbers: Vec<u64> = (0..70).collect();
    numbers.shuffle(rng);
    // The length of the log and the entries after each change.
    let mut states = vec![(tree.log().len(), Vec::new())];
    for (step, &n) in numbers.iter().chain(&numbers[3..]).enumerate() {
        let key = deep(n);
        let change = match step < numbers.len() {
            true => Change::Insert(Entry::new(&key, Tid(n))),
            false => Change::Delete(&key, Tid(n)),
        };
        tree.apply([change].into_iter(), |_| []).unwrap();
        states.push((tree.log().len(), tids(&tree)));
    }
    assert!(spreads(&tree) > 0 && merges(&tree) > 0 && tree.stats().inner_merges > 0);
    for pair in states.windows(2) {
        for records in pair[0].0 + 1..pair[1].0 {
            let recovered = tree.log().reopen(tree.layout(), records);
            assert_sound(&recovered);
            let found = scan(&recovered, true, |_| ());
            assert!(found == pair[0].1 || found == pair[1].1, "after {records} records");
            recovered.vacuum().unwrap();
            assert_eq!(tids(&recovered), found);
            assert_sound(&recovered);
        }
    }
}

fn an_error_in_a_move_fails_no_write<L: Layout>() {
    for point in ["nbtree.before-family", "nbtree.right-sibling"] {
        let tree = start::<L>(Uniqueness::None);
        tree.set_policy(Move::SpreadAndAdd(1).chain());
        let _hook = inject::fail(point, |hit| hit == 0);
        fill(&tree, wide, (1001..1009).take_while(|_| tree.stats().upkeep_errors == 0));
        assert_eq!((spreads(&tree), tree.stats().upkeep_errors, assert_sound(&tree)), (0, 1, 0));
    }
    let tree = start::<L>(Uniqueness::None);
    let hook = inject::fail("nbtree.vacuum.before-unlink", |_| true);
    for (from, to) in [(1000, 2000), (500, 2500)] {
        let range = KeyRange::new(Included(&wide(from)), Excluded(&wide(to)));
        assert_eq!(tree.delete_range(&range).unwrap().entries_removed, 20);
    }
    assert_eq!((tree.stats().upkeep_errors, assert_sound(&tree)), (2, 1));
    tree.vacuum().unwrap_err();
    drop(hook);
    for point in ["nbtree.before-family", "nbtree.before-merge", "nbtree.vacuum.before-unlink"] {
        let tree = start::<L>(Uniqueness::None);
        let _hook = inject::fail(point, |hit| hit == 0);
        Move::Merge(1).force(&tree, 1000);
        assert_eq!((tree.stats().upkeep_errors, assert_sound(&tree)), (1, 0), "{point}");
        assert_eq!(tids(&tree).len(), 2 * lasting().count() - 9);
    }
}

fn the_observer_is_told_what_moved<L: Layout>() {
    for (how, kind, existed, remain) in [
        (Move::Spread(2), MoveKind::Spread, "yyy", "yyy"),
        (Move::SpreadAndAdd(1), MoveKind::Spread, "yyn", "yyy"),
        (Move::Merge(2), MoveKind::Merge, "yyy", "nyy"),
    ] {
        let (mut tree, events) = (start::<L>(Uniqueness::None), Arc::new(Mutex::new(Vec::new())));
        let told = events.clone();
        tree.set_move_observer(move |event| {
            assert_eq!((event.decided_by, event.level), (Some("move"), 0));
            let remaining = event.pages.iter().filter_map(|page| page.used_after);
            assert_eq!(event.pivots.len() + 1, remaining.clone().count());
            assert!(event.logged_bytes > remaining.sum());
            told.lock().push((event.kind, event.pages.to_vec()));
        });
        how.force(&tree, 1000);
        let (events, mark) =
            (events.lock(), |used: Option<usize>| if used.is_some() { 'y' } else { 'n' });
        assert_eq!(events.len() as u64, spreads(&tree) + merges(&tree));
        let (told_kind, pages) = &events[0];
        let before: String = pages.iter().map(|page| mark(page.used_before)).collect();
        let after: String = pages.iter().map(|page| mark(page.used_after)).collect();
        assert_eq!((*told_kind, &*before, &*after), (kind, existed, remain));
    }
}

fn a_leaf_beside_a_damaged_one_is_kept_and_others_are_freed<L: Layout>() {
    let tree = start::<L>(Uniqueness::None);
    let (leaves, layout) = (level(&tree, 0), tree.layout());
    let empty = |leaf: usize| {
        let (page, mut entries) = (page_of(tree.store(), leaves[leaf]), Default::default());
        layout.read(
            &page,
            Position::START..Position::before(layout.item_count(&page)),
            &mut entries,
        );
        drain(&tree, wide, entries.iter().map(|entry| entry.tid.0));
    };
    tamper(tree.store(), leaves[2], |page| {
        layout.set_links(page, Links { level: 7, ..layout.links(page) })
    });
    empty(3);
    assert!(tree.stats().upkeep_errors > 0 && tree.stats().pages_freed == 0);
    tree.set_policy(chain("merge:below=0"));
    empty(8);
    assert_eq!(tree.stats().pages_freed, 1);
}

fn a_leaf_that_has_missed_a_spread_is_not_mixed_into_others<L: Layout>() {
    let tree = start::<L>(Uniqueness::None);
    let before: Vec<_> =
        level(&tree, 0).into_iter().map(|id| (id, page_of(tree.store(), id))).collect();
    Move::Spread(1).force(&tree, 1000);
    let (id, old) = before.iter().find(|(id, old)| page_of(tree.store(), *id) != *old).unwrap();
    tamper(tree.store(), *id, |page| page.clone_from(old));
    let mut entries = highkey_page::Entries::default();
    tree.layout().read(old, Position::START..Position::before(1), &mut entries);
    // Just above the last entry of the leaf on its left.
    let last_left = entries.get(0).unwrap().tid.0 - 50;
    tree.set_policy(Move::Spread(2).chain());
    fill(&tree, wide, (last_left - 9..last_left).take_while(|_| tree.stats().upkeep_errors == 0));
    assert_eq!((spreads(&tree), tree.stats().upkeep_errors), (1, 1));
}

fn leaves_that_empty_during_a_vacuum_are_freed_at_its_end<L: Layout>() {
    let tree = Rc::new(start::<L>(Uniqueness::None));
    tree.set_policy(chain("merge:below=0:vacuum-below=0"));
    let (shared, leaves) = (tree.clone(), level(&tree, 0).len());
    let _hook = inject::on("nbtree.vacuum.next-leaf", move |hit| {
        if hit + 1 == leaves {
            drain(&shared, wide, (100..1900).step_by(50));
            assert_eq!(shared.stats().pages_freed, 0);
        }
        Ok(())
    });
    tree.vacuum().unwrap();
    tree.walk_level(0, |id, leaf| assert!(tree.layout().item_count(leaf) > 0, "{id}")).unwrap();
}
