//! Unique trees.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use highkey_core::{CountingLog, Error, Tid};
use highkey_deadline::Deadline;
use highkey_nbtree::{TreeOptions, Uniqueness};
use highkey_page::Entry;
use rand::prelude::*;

use crate::support::*;

on_each_layout!(
    the_error_names_the_key_and_its_holder,
    nulls_are_distinct_unless_the_tree_says_otherwise,
    of_eight_racing_threads_exactly_one_wins_each_key,
    a_live_holder_is_found_among_leaves_of_dead_ones,
);

fn unique<L: Layout>(schema: &str, rule: Uniqueness) -> MemoryTree<L> {
    tree_with(schema, TreeOptions::new().with_uniqueness(rule), CountingLog::new())
}

fn the_error_names_the_key_and_its_holder<L: Layout>() {
    let tree = unique::<L>("city:text,zip:int4", Uniqueness::NullsDistinct);
    let oslo = key(tree.layout().schema(), ("Oslo", 150));
    assert!(tree.insert(Entry::new(&oslo, Tid(7))).unwrap());
    assert!(!tree.insert(Entry::new(&oslo, Tid(7))).unwrap());
    for rival in [3, 9] {
        let error = tree.insert(Entry::new(&oslo, Tid(rival))).unwrap_err().to_string();
        assert_eq!(
            error,
            r#"the key ("Oslo", 150) is already held by row 7, and the index is unique"#
        );
    }
    assert!(tree.delete(&oslo, Tid(7)).unwrap() && tree.insert(Entry::new(&oslo, Tid(3))).unwrap());
}

fn nulls_are_distinct_unless_the_tree_says_otherwise<L: Layout>() {
    for (rule, kept) in [(Uniqueness::NullsDistinct, 9000), (Uniqueness::NullsNotDistinct, 1)] {
        let tree = unique::<L>("a:int4,b:int4", rule);
        let partly_null = key(tree.layout().schema(), (1, None::<i32>));
        let added =
            (0..9000).filter(|&row| tree.insert(Entry::new(&partly_null, Tid(row * 77))).is_ok());
        assert_eq!((added.count(), tids(&tree).len()), (kept, kept));
        assert_sound(&tree);
    }
}

fn of_eight_racing_threads_exactly_one_wins_each_key<L: Layout>() {
    const KEYS: u64 = 3000;
    let _deadline = Deadline::start();
    let mut tree = unique::<L>(WIDE, Uniqueness::NullsDistinct);
    // Dead twins spread some keys over several leaves, so that rivals aim at different ones.
    let is_dead = |tid: Tid| tid.0 % 10 == 9;
    tree.set_visibility(Arc::new(is_dead));
    let mut order: Vec<u64> = (0..KEYS).collect();
    order.shuffle(&mut rng());
    let (wins, start) = ([const { AtomicU64::new(0) }; KEYS as usize], std::sync::Barrier::new(8));
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let (tree, order, wins, start) = (&tree, &order, &wins, &start);
            scope.spawn(move || {
                for (step, &n) in order.iter().enumerate() {
                    if step % 20 == 0 {
                        start.wait();
                    }
                    let _ = tree.insert(Entry::new(&wide(n), Tid(thread * 1000 + 9)));
                    match tree.insert(Entry::new(&wide(n), Tid(thread * 1000))) {
                        Ok(added) => drop(wins[n as usize].fetch_add(added.into(), Relaxed)),
                        Err(error) => {
                            assert!(matches!(error, Error::DuplicateKey { .. }), "{error}")
                        }
                    }
                }
            });
        }
    });
    assert!(wins.iter().all(|wins| wins.load(Relaxed) == 1));
    assert_eq!(tids(&tree).into_iter().filter(|&tid| !is_dead(Tid(tid))).count() as u64, KEYS);
    assert_sound(&tree);
}

fn a_live_holder_is_found_among_leaves_of_dead_ones<L: Layout>() {
    // The rows must stay on their leaves, so they count as dead only to the uniqueness check.
    let layout = L::of(DEEP.parse().unwrap(), false);
    let options = TreeOptions::new().with_uniqueness(Uniqueness::NullsDistinct);
    let mut tree: MemoryTree<L> =
        highkey_nbtree::Tree::create(layout, Default::default(), CountingLog::new(), options)
            .unwrap();
    let (live, asked, rows) = (
        Arc::new(AtomicU64::new(u64::MAX)),
        Arc::new(AtomicU64::new(0)),
        Arc::new(AtomicU64::new(0)),
    );
    let state = (live.clone(), asked.clone(), rows.clone());
    tree.set_visibility(Arc::new(move |tid: Tid| {
        let checking = state.1.fetch_add(1, Relaxed) < state.2.load(Relaxed);
        checking && tid.0 != state.0.load(Relaxed)
    }));
    let (same, insert) = (deep(1), |key: &[u8], tid: u64| {
        asked.store(0, Relaxed);
        tree.insert(Entry::new(key, Tid(tid))).inspect(|_| _ = rows.fetch_add(1, Relaxed))
    });
    while level(&tree, 0).len() < 3 {
        insert(&same, 10 * rows.load(Relaxed) + 10).unwrap();
    }
    let last = 10 * rows.load(Relaxed);
    for holder in [10, last] {
        live.store(holder, Relaxed);
        let refused = insert(&same, last / 2 + 1).unwrap_err();
        assert!(
            matches!(refused, Error::DuplicateKey { holder: found, .. } if found == Tid(holder))
        );
    }
    live.store(u64::MAX, Relaxed);
    assert!(insert(&same, last - 1).unwrap());
    assert_sound(&tree);
}
