//! The short version of what `cargo xtask stress` does to transactions, and proof that it can fail.

use highkey::Layout;
use highkey_sim::Fault;
use highkey_stress::{
    append_to_lists, transfer_concurrently, transfer_through_faults,
    transfer_with_fault_at_every_call,
};

use super::*;

#[test]
fn appends_from_eight_threads_have_a_serial_order() {
    let done = append_to_lists(test_seed(), 8, 1500, || ()).unwrap();
    assert!(done.operations > 4000 && done.lone_writes > 1000 && done.conflicts > 0, "{done:?}");
}

#[test]
fn without_validation_they_have_none() {
    let unvalidated = || inject::fail("db.commit.validate", |_| true);
    let failure = append_to_lists(test_seed(), 8, 1500, unvalidated).unwrap_err();
    assert!(failure.to_string().contains("has a cycle"), "{failure}");
}

#[test]
fn the_total_holds_for_every_reader_after_a_power_cut_at_any_call() {
    let tally = transfer_with_fault_at_every_call(Layout::Packed, Fault::PowerCut, test_seed(), 10)
        .unwrap();
    assert!(tally.crashes > 100 && tally.batches_finished > 0, "{tally:?}");
}

#[test]
fn the_total_holds_for_every_reader_if_any_one_call_fails() {
    let tally =
        transfer_with_fault_at_every_call(Layout::Postgres, Fault::FailOnce, test_seed(), 10)
            .unwrap();
    assert!(tally.crashes > 100 && tally.batches_finished > 0, "{tally:?}");
}

#[test]
fn snapshots_equal_the_model_through_seeded_faults() {
    let seed = test_seed();
    let tallies = [seed, seed + 1].map(|seed| transfer_through_faults(seed, 25).unwrap());
    assert!(tallies.iter().all(|tally| tally.scans > 100), "{tallies:?}");
    assert_eq!(transfer_through_faults(seed, 25).unwrap(), tallies[0], "the run repeats exactly");
}

#[test]
fn the_total_holds_beside_writers_rebuilds_and_a_standby() {
    let seed = test_seed();
    assert!([seed, seed + 1].iter().all(|&it| transfer_concurrently(it, 4, 60).unwrap().scans > 2));
}
