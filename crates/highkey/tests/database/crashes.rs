//! The short version of `cargo xtask stress`, and proof that it can fail.

use highkey_core::inject;
use highkey_sim::Fault;
use highkey_stress::{Race, crash_repeatedly, race, sweep, sweep_creation, sweep_recovery};

use super::*;

fn every_call(layout: Layout, fault: Fault) {
    let tally = sweep(layout, fault, test_seed(), |_| ()).unwrap();
    assert!(tally.crashes > 100 && tally.pages_compared > 0, "{tally:?}");
}

#[test]
fn a_power_cut_at_any_call_loses_nothing_acknowledged_in_packed() {
    every_call(Layout::Packed, Fault::PowerCut);
}

#[test]
fn a_power_cut_at_any_call_loses_nothing_acknowledged_in_postgres() {
    every_call(Layout::Postgres, Fault::PowerCut);
}

#[test]
fn any_one_call_may_fail_in_packed() {
    every_call(Layout::Packed, Fault::FailOnce);
}

#[test]
fn any_one_call_may_fail_in_postgres() {
    every_call(Layout::Postgres, Fault::FailOnce);
}

#[test]
fn a_disk_that_fills_at_any_call_gives_an_error_and_then_works() {
    every_call(Layout::Packed, Fault::DiskFull);
}

#[test]
fn creation_that_is_cut_short_opens_empty_or_can_be_repeated() {
    for (&layout, fault) in Layout::ALL.iter().cycle().zip(Fault::ALL) {
        assert!(sweep_creation(layout, fault, test_seed()).unwrap().crashes_in_recovery > 10);
    }
}

#[test]
fn a_crash_at_any_call_of_recovery_changes_nothing_that_it_finds() {
    for (&layout, fault) in Layout::ALL.iter().zip([Fault::PowerCut, Fault::Kill]) {
        let tally = sweep_recovery(layout, fault, test_seed()).unwrap();
        assert!(tally.crashes_in_recovery > 20 && tally.batches_finished > 0, "{tally:?}");
    }
}

#[test]
fn seeded_crashes_lose_nothing_acknowledged_and_replay_exactly() {
    let seed = test_seed();
    let tallies: Vec<_> =
        (seed..seed + 12).map(|seed| crash_repeatedly(seed, 10).unwrap()).collect();
    assert!(tallies.iter().any(|tally| tally.crashes_in_recovery > 0 && tally.pages_compared > 0));
    assert_eq!(crash_repeatedly(seed, 10).unwrap(), tallies[0]);
}

fn expect_caught(sabotage: impl Fn(&SimDisk)) {
    let seed = test_seed();
    let caught = |seed| sweep(Layout::Packed, Fault::PowerCut, seed, &sabotage).err();
    let failure = (seed..seed + 5).find_map(caught).expect("the simulator noticed nothing");
    assert!(failure.to_string().starts_with("PowerCut at call"), "{failure:#}");
}

#[test]
fn writing_a_page_before_its_log_is_caught() {
    let hook = inject::fail("db.log-before-page", |_| true);
    expect_caught(|_| ());
    assert!(hook.hits() > 0);
}

#[test]
fn leaving_out_page_images_is_caught() {
    let hook = inject::fail("wal.page-images", |_| true);
    expect_caught(|_| ());
    assert!(hook.hits() > 0);
}

#[test]
fn leaving_out_folder_syncs_is_caught() {
    expect_caught(|disk| disk.skip_dir_syncs(true));
}

#[test]
fn leaving_out_index_file_syncs_is_caught() {
    expect_caught(|disk| disk.skip_file_syncs(|path| path.extension() == Some("index".as_ref())));
}

fn run_race(writers: u32, crash: bool, standby: bool) -> [highkey_stress::Tally; 2] {
    [Layout::Packed, Layout::Postgres].map(|layout| {
        race(Race { layout, writers, steps: 250, crash, standby, erratic: true }, test_seed())
            .unwrap()
    })
}

#[test]
fn scans_in_both_directions_miss_nothing_beside_writers_and_vacuums() {
    assert!(run_race(4, false, false).iter().all(|tally| tally.scans >= 3));
}

#[test]
fn a_crash_among_writers_and_background_checkpoints_skips_no_commit() {
    assert!(run_race(4, true, false).iter().any(|tally| tally.crashes == 1));
}

#[test]
fn a_standby_of_eight_writers_scans_rightly_and_ends_with_the_same_pages() {
    assert!(run_race(8, false, true).iter().all(|tally| tally.pages_compared > 1000));
}
