//! The short version of `cargo xtask stress --windows`.

use highkey_sim::{Fault, as_on_windows};
use highkey_stress::{Race, crash_repeatedly, race, run_short, sweep, sweep_creation};

use super::*;

#[test]
fn crashes_and_shortages_lose_nothing_acknowledged() {
    let seed = test_seed();
    as_on_windows(|| {
        for seed in seed..seed + 4 {
            assert!(crash_repeatedly(seed, 10).unwrap().crashes >= 10);
        }
        assert!(sweep_creation(Layout::Packed, Fault::PowerCut, seed).unwrap().crashes > 10);
        run_short(seed, 10).unwrap();
    });
}

#[test]
fn leaving_out_the_syncs_of_scratch_files_is_caught() {
    use highkey_core::windows_names::SCRATCH;
    let is_scratch = |path: &std::path::Path| path.to_string_lossy().contains(SCRATCH);
    let (seed, sabotage) = (test_seed(), |disk: &SimDisk| disk.skip_file_syncs(is_scratch));
    let caught = |seed| sweep(Layout::Packed, Fault::PowerCut, seed, sabotage).err();
    let failure = as_on_windows(|| (seed..seed + 5).find_map(caught));
    let failure = failure.expect("the simulator noticed nothing");
    assert!(failure.to_string().starts_with("PowerCut at call"), "{failure:#}");
}

#[test]
fn a_standby_follows_while_the_files_that_it_reads_are_replaced() {
    let (layout, steps) = (Layout::Packed, 120);
    let plan = Race { layout, writers: 2, steps, crash: false, standby: true, erratic: false };
    assert!(as_on_windows(|| race(plan, test_seed())).unwrap().pages_compared > 0);
}

#[test]
fn a_backup_that_fails_leaves_no_folder() {
    let disk = as_on_windows(|| SimDisk::new(test_seed()));
    let db = Rig::SMALL.options(&disk).open(FOLDER).unwrap();
    db.create_index("ids", "id:int4").unwrap();
    let _hook = highkey_core::inject::fail("db.backup.before-log", |_| true);
    db.source().backup("/copies/first").unwrap_err();
    assert_eq!(disk.all_names("/").unwrap(), ["db"]);
}
