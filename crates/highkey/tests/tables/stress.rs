//! The short version of what `cargo xtask stress --tables` does.

use highkey_sim::Fault;
use highkey_stress::{
    change_table_concurrently, change_table_through_faults, change_table_with_fault_at_every_call,
};

use super::*;

#[test]
fn nothing_is_torn_stale_or_leaked_after_a_fault_at_any_call() {
    for fault in [Fault::PowerCut, Fault::FailOnce] {
        let tally = change_table_with_fault_at_every_call(fault, test_seed(), 14).unwrap();
        assert!(tally.crashes > 50 && tally.records_replayed > 0, "{tally:?}");
    }
}

#[test]
fn nor_through_seeded_faults() {
    let tally = change_table_through_faults(test_seed(), 40).unwrap();
    assert!(tally.scans > 200, "{tally:?}");
}

#[test]
fn nor_beside_writers_rebuilds_new_indexes_and_a_standby() {
    assert!(change_table_concurrently(test_seed(), 4, 80).unwrap().scans >= 2);
}
