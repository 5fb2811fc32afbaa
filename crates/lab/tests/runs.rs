//! Arms run on the real tree, with figures that can be worked out by hand.

use highkey_core::{PAGE_SIZE, Tid};
use highkey_lab::{Arm, Layout, Outcome, Progress, Rows, RunOptions, Step, run};
use highkey_nbtree::CheckDepth;
use highkey_page::Entry;
use highkey_plugin::Registry;
use highkey_policy::{Answer, Chain, SplitPolicy, SplitView};

fn integers(values: impl IntoIterator<Item = i32>) -> Rows {
    let mut rows = Rows::new("n:int4".parse().unwrap());
    values.into_iter().for_each(|n| rows.push_values(n).unwrap());
    rows
}

fn arm(layout: Layout, policy: &str) -> Arm {
    Arm::named(layout, policy, &Registry::builtin()).unwrap()
}

fn options() -> RunOptions {
    let mut options = RunOptions::default();
    (options.lookups, options.trace) = (500, true);
    options
}

fn outcome(rows: &Rows, arm: &Arm) -> Outcome {
    let run = run(rows, arm, &options(), |_| ()).unwrap();
    assert!(run.index.check(CheckDepth::Entries).unwrap().is_sound());
    assert_eq!(run.trace.len() as u64, run.outcome.total_splits());
    run.outcome
}

#[test]
fn every_byte_of_the_file_is_accounted_for() {
    let rows = integers(0..20_000);
    let postgres = outcome(&rows, &arm(Layout::Postgres, "postgres"));
    // A page at 90% holds 366 tuples of 20 bytes.
    assert_eq!((postgres.pages, postgres.leaf_pages, postgres.levels), (57, 55, 2));
    assert_eq!(postgres.rebuilt_pages, Some(57));
    assert_eq!(postgres.pages_per_lookup, 2.0);
    let explanation = postgres.explanation.as_ref().unwrap();
    // Each of the 20,000 rows has a key of 4 bytes and a row id of 6.
    assert_eq!((explanation.bytes.keys, explanation.bytes.row_ids), (80_000, 120_000));
    // A high key is a tuple of 16 bytes and its line pointer of 4.
    assert_eq!(explanation.pivot_bytes, 20.0);

    let packed = outcome(&rows, &arm(Layout::Packed, "postgres"));
    // A leaf's row ids differ by more than 255 and less than 65,536.
    assert!((39_000..=40_000).contains(&packed.explanation.as_ref().unwrap().bytes.row_ids));
    for outcome in [postgres, packed] {
        let explanation = outcome.explanation.unwrap();
        assert_eq!(explanation.bytes.total(), u64::from(outcome.pages) * PAGE_SIZE as u64);
        assert_eq!(explanation.fill_histogram.iter().sum::<u32>(), outcome.leaf_pages);
        assert_eq!(explanation.leaf_map.len() as u32, outcome.leaf_pages);
        assert_eq!(outcome.growth.last().map(|end| (end.0, end.1)), Some((20_000, outcome.pages)));
    }
}

#[test]
fn only_duplicates_that_would_fit_one_leaf_count_as_spread() {
    let spread = |group: i32, policy| {
        let mut arm = arm(Layout::Postgres, policy);
        arm.deduplicate = false;
        let outcome = outcome(&integers((0..6000).map(|n| n / group)), &arm);
        (outcome.explanation.unwrap().spread_duplicates, outcome.leaf_pages)
    };
    // `default` cuts within 5% of the aim, which groups of 150 seldom allow. A leaf holds 407.
    let (blind, leaves) = spread(150, "default");
    assert!(blind > 0 && blind < leaves.into(), "{blind} of {leaves}");
    assert_eq!(spread(150, "postgres").0, 0);
    assert_eq!(spread(500, "default").0, 0);
}

#[test]
fn threads_deletes_and_a_small_cache_leave_the_right_rows() {
    let mut rows = integers((0..60_000).map(|n| n * 7919 % 50_021));
    for index in (0..60_000).step_by(3) {
        let key = rows.entry(index).key.to_vec();
        rows.push_step(Step::Delete(Entry::new(&key, Tid(index as u64))));
    }
    let mut arm = arm(Layout::Postgres, "postgres");
    (arm.threads, arm.cache_bytes) = (3, 64 * PAGE_SIZE);
    let outcome = outcome(&rows, &arm);
    assert_eq!(outcome.rows, 40_000);
    assert!(outcome.cache_misses > 0);
}

#[test]
fn a_policys_faults_are_counted_and_named() {
    struct Wild;
    impl SplitPolicy for Wild {
        fn choose(&self, _: &SplitView<'_>, _: f64) -> Answer {
            Answer::Aim(7.0)
        }
    }
    let wild = Arm::new(Layout::Packed, "wild", Chain::new().then("wild", Wild));
    let outcome = outcome(&integers(0..10_000), &wild);
    assert_eq!(outcome.policy_faults, outcome.total_splits());
    assert_eq!(
        outcome.first_policy_faults,
        ["policy `wild` aimed at 7, which is not between 0 and 1"]
    );
}

#[test]
fn no_rows_make_an_outcome_that_survives_json() {
    let (rows, mut seen) = (integers([]), Vec::new());
    let run = run(&rows, &arm(Layout::Packed, "default"), &options(), |at| seen.push(at)).unwrap();
    assert_eq!(seen, [Progress::LookingUp, Progress::Explaining]);
    assert_eq!((run.outcome.rows, run.outcome.pages), (0, 2));
    let json = serde_json::to_string(&run.outcome).unwrap();
    assert_eq!(serde_json::from_str::<Outcome>(&json).unwrap(), run.outcome);
}
