//! The crate's own `latch.rs` and `protocol.rs` under shuttle, which runs thousands of seeded
//! schedules of each race. Shuttle treats every atomic as sequentially consistent, so this checks
//! the order of the steps and not their memory orderings.

#[path = "../../src/latch.rs"]
#[allow(dead_code, reason = "prefetching is the pool's business")]
mod latch;
#[path = "../../src/protocol.rs"]
#[allow(dead_code, reason = "replacement is the pool's business")]
mod protocol;
#[path = "../../src/rule.rs"]
mod rule;
mod sync;
mod world;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use rule::Rule;
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, FailurePersistence, Runner};
use world::World;

const SCHEDULES: usize = 4000;

/// Threads to run together, once pages 1 and 2 are dirty in the two frames. Page 2 is evicted first.
type Race = &'static [fn(&World)];

/// A page is evicted while others follow its link.
const STALE_LINK: Race = &[|w| w.read(2), |w| w.write(&[0]), |w| w.write(&[2])];

/// If page 2's frame becomes page 0 under its waiter, the two threads wait for each other.
const LATCH_ORDER: Race = &[|w| w.write(&[1, 2]), |w| w.write(&[0, 1])];

/// Several threads miss the same page, and the first to read it fails.
const FAILED_READ: Race = &[
    |w| {
        w.fail_next_read.store(true, SeqCst);
        w.read(0);
    },
    |w| w.write(&[0]),
    |w| w.read(0),
];

/// A checkpoint writes a page that is being changed, evicted and read back.
const CHECKPOINT: Race = &[World::checkpoint, |w| w.write(&[2]), |w| w.read(0)];

/// The same, and the first write fails.
const FAILED_WRITE: Race = &[
    |w| {
        w.fail_next_write.store(true, SeqCst);
        w.checkpoint();
    },
    |w| w.write(&[2]),
    |w| w.read(0),
];

fn run(race: Race) {
    let world = Arc::new(World::default());
    world.fill();
    let spawn = |&job: &fn(&World)| {
        let world = world.clone();
        shuttle::thread::spawn(move || job(&world))
    };
    let threads: Vec<_> = race.iter().map(spawn).collect();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    world.verify_at_rest();
}

fn explore(race: Race) {
    let seed = highkey_core::test_seed();
    let mut config = Config::new();
    config.failure_persistence = FailurePersistence::None;
    config.silence_warnings = true;
    // One finds races that need a long stall, the other those that need many short ones.
    Runner::new(PctScheduler::new_from_seed(seed, 3, SCHEDULES), config.clone())
        .run(move || run(race));
    Runner::new(RandomScheduler::new_from_seed(seed, SCHEDULES), config).run(move || run(race));
}

#[track_caller]
fn check_needed(rule: Rule, race: Race, symptom: &str) {
    sync::LEFT_OUT.set(Some(rule));
    let outcome = std::panic::catch_unwind(|| explore(race));
    sync::LEFT_OUT.set(None);
    let panic = outcome.expect_err("the explorer did not notice that the rule was left out");
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
    assert!(text.contains(symptom), "without {rule:?}: {text}");
}

#[test]
fn no_schedule_gives_a_wrong_page_a_deadlock_or_a_lost_change() {
    [STALE_LINK, LATCH_ORDER, FAILED_READ, CHECKPOINT, FAILED_WRITE].into_iter().for_each(explore);
}

#[test]
fn a_hit_that_skips_the_tag_gets_the_wrong_page() {
    check_needed(Rule::VerifyAfterTrying, STALE_LINK, "latched the wrong page");
}

#[test]
fn a_waiter_that_skips_the_tag_afterwards_gets_the_wrong_page() {
    check_needed(Rule::VerifyAfterWaiting, FAILED_READ, "latched the wrong page");
}

#[test]
fn a_waiter_that_skips_the_tag_beforehand_deadlocks() {
    check_needed(Rule::VerifyBeforeWaiting, LATCH_ORDER, "deadlock");
}

#[test]
fn reusing_a_pinned_frame_deadlocks() {
    check_needed(Rule::ReuseOnlyUnpinned, LATCH_ORDER, "deadlock");
}

#[test]
fn evicting_a_pinned_frame_loses_a_change() {
    check_needed(Rule::ClaimOnlyUnpinned, CHECKPOINT, "lost a change");
}

#[test]
fn an_eviction_that_clears_the_flag_early_hides_its_page_from_a_checkpoint() {
    check_needed(Rule::DirtyUntilWritten, CHECKPOINT, "a checkpoint missed a page");
}
