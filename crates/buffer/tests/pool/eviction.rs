//! Which pages stay, and how much memory they may take.

use std::sync::Arc;

use highkey_buffer::BufferPool;
use highkey_core::*;

use crate::rig::{Call, FRAMES, Rig};

const BUDGET: usize = 1 << 20;
const HOT: u32 = 90;
const END: u32 = 1400;

/// The misses of reading the hot pages once.
fn hot_misses(rig: &Rig) -> u64 {
    let before = rig.pool.stats().misses;
    rig.sweep(0..HOT, Access::Normal);
    rig.pool.stats().misses - before
}

fn warmed() -> Rig {
    let rig = Rig::with_budget(BUDGET, END);
    assert!(rig.pool.stats().frames * 10 <= (END - HOT) as usize);
    assert_eq!([hot_misses(&rig), hot_misses(&rig)], [HOT.into(), 0]);
    rig
}

#[test]
fn hot_pages_survive_a_scan_however_often_it_returns_to_a_page() {
    let rig = warmed();
    for n in HOT + 40..END {
        [n, n, n, n - 40].into_iter().for_each(|n| rig.sweep(n..n + 1, Access::Scan));
    }
    assert_eq!(hot_misses(&rig), 0);
}

#[test]
fn hot_pages_survive_ordinary_reads_that_touch_each_page_once() {
    let rig = warmed();
    rig.sweep(HOT..END, Access::Normal);
    assert_eq!(hot_misses(&rig), 0);
}

#[test]
fn a_scan_that_follows_ordinary_reads_does_not_promote_their_pages() {
    let rig = warmed();
    for n in HOT + 40..END {
        rig.sweep(n..n + 1, Access::Normal);
        rig.sweep(n - 40..n - 39, Access::Scan);
    }
    assert_eq!(hot_misses(&rig), 0);
}

#[test]
fn a_new_hot_set_too_large_for_the_trial_queue_displaces_the_old() {
    let rig = warmed();
    (0..4).for_each(|_| rig.sweep(HOT..2 * HOT, Access::Normal));
    rig.disk.take_calls();
    rig.sweep(HOT..2 * HOT, Access::Normal);
    assert_eq!(rig.disk.take_calls(), []);
}

#[test]
fn reading_a_snapshot_keeps_its_page_and_neglect_withdraws_it() {
    let rig = Rig::new(20 * FRAMES);
    let churn = |n| (0..2).for_each(|_| rig.sweep(n..n + 1, Access::Normal));
    rig.visit(0, Access::Snapshot).unwrap();
    for n in 1..10 * FRAMES {
        assert_eq!(rig.snapshot(0), Some(0));
        churn(n);
    }
    (10 * FRAMES..20 * FRAMES).for_each(churn);
    assert_eq!(rig.snapshot(0), None);
    rig.disk.take_calls();
    rig.get(0).unwrap();
    assert_eq!(rig.disk.take_calls(), [Call::Read(0)]);
}

#[test]
fn a_snapshot_is_made_on_request_and_withdrawn_by_a_change() {
    let rig = Rig::with_budget(BUDGET, 1);
    rig.get(0).unwrap();
    assert_eq!(rig.snapshot(0), None);
    rig.visit(0, Access::Snapshot).unwrap();
    drop(rig.file.write(PageId(0)).unwrap());
    assert_eq!(rig.snapshot(0), Some(0));

    rig.set(0, 50).unwrap();
    assert_eq!(rig.snapshot(0), None);
    rig.visit(0, Access::Snapshot).unwrap();
    assert_eq!(rig.snapshot(0), Some(50));
}

#[test]
fn a_budget_that_cannot_be_met_is_an_error() {
    let refusal = |bytes| BufferPool::new(bytes, Arc::new(CountingLog::new())).unwrap_err();
    for bytes in [0, BufferPool::MIN_BYTES - 1] {
        let remedy = format!("give it at least {}", BufferPool::MIN_BYTES);
        assert!(refusal(bytes).to_string().ends_with(&remedy));
    }
    assert!(refusal(usize::MAX).to_string().contains("cannot be reserved"));
}

#[test]
fn frames_and_snapshots_together_fill_the_budget_and_no_more() {
    for budget in [BufferPool::MIN_BYTES, BUDGET, 5 * BUDGET + 1] {
        let rig = Rig::with_budget(budget, END);
        let frames = rig.pool.stats().frames;
        rig.sweep(0..frames as u32, Access::Snapshot);
        let snapshots = (0..END).filter_map(|n| rig.snapshot(n)).count();
        // Each is charged 64 bytes beside its page, and a thirty-second of them are snapshots.
        assert_eq!(frames + snapshots, budget / (PAGE_SIZE + 64));
        assert_eq!(snapshots, ((frames + snapshots) / 32).max(1));

        rig.sweep(0..END, Access::Normal);
        let stats = rig.pool.stats();
        assert_eq!(stats.misses - stats.evictions, frames as u64);
    }
}
