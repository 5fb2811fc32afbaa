//! The sizes that `auto` gives on the real tree, against those of `postgres`.
//!
//! The seeds are fixed: at these sizes a page is near 1% of an index, so the bounds describe these
//! rows and are not laws for every draw.

use highkey_bench_harness::workloads::Workload;
use highkey_core::Tid;
use highkey_key::KeyBuf;
use highkey_lab::{Arm, Index, Layout, RunOptions};
use highkey_page::Entry;
use highkey_plugin::Registry;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

const SEED: u64 = 11;
const ROWS: usize = 30_000;
const LAYOUTS: [Layout; 2] = [Layout::Postgres, Layout::Packed];

/// One index's keys, in arrival order.
struct Load {
    name: String,
    schema: highkey_key::Schema,
    keys: Vec<KeyBuf>,
}

impl Load {
    fn of(workload: Workload, rows: usize) -> Self {
        let workload = workload.with_rows(rows).with_seed(SEED);
        let keys = workload.keys().collect();
        Self { name: workload.name().to_owned(), schema: workload.schema(), keys }
    }

    /// Bursts of about `length` rows, each from a random key on in steps of `step`.
    fn bursts(length: i64, step: i64) -> Self {
        let schema: highkey_key::Schema = "id:int8".parse().unwrap();
        let (mut rng, mut keys) = (Pcg64::seed_from_u64(SEED), Vec::new());
        while keys.len() < 2 * ROWS {
            let first = rng.random_range(0..1_i64 << 40);
            for row in 0..rng.random_range(1..2 * length) {
                let mut key = KeyBuf::new();
                schema.encode_key(first + row * step, &mut key).unwrap();
                keys.push(key);
            }
        }
        Self { name: format!("bursts of {length} in steps of {step}"), schema, keys }
    }

    /// The pages with `auto`, and with `postgres`.
    fn pages(&self, layout: Layout, tid: impl Fn(usize) -> usize) -> [f64; 2] {
        ["auto", "postgres"].map(|policy| {
            let arm = Arm::named(layout, policy, &Registry::builtin()).unwrap();
            let index = Index::create(&self.schema, &arm).unwrap();
            for (row, key) in self.keys.iter().enumerate() {
                index.insert(Entry::new(key, Tid(tid(row) as u64))).unwrap();
            }
            f64::from(index.shape().unwrap().pages)
        })
    }

    #[track_caller]
    fn check(&self, layout: Layout, most: f64, tid: impl Fn(usize) -> usize) {
        let ([auto, postgres], name) = (self.pages(layout, tid), &self.name);
        let limit = (most * postgres).ceil();
        assert!(auto <= limit, "{name}, {layout}, seed {SEED}: {auto} pages against {postgres}");
    }
}

#[test]
fn runs_take_a_third_fewer_pages_however_rows_are_numbered() {
    for (name, rows) in [("descending", ROWS), ("sensors", 4 * ROWS)] {
        let load = Load::of(Workload::named(name).unwrap(), rows);
        load.check(Layout::Postgres, 0.65, |row| row / 157 * 291 + row % 157);
        load.check(Layout::Postgres, 0.65, |row| rows - row);
    }
    // Packed `sensors` keys are so narrow that PostgreSQL's own chain already follows their runs.
    Load::of(Workload::named("descending").unwrap(), ROWS).check(Layout::Packed, 0.65, |row| row);
}

#[test]
fn no_pattern_is_over_three_percent_larger() {
    for load in Workload::all().map(|workload| Load::of(workload, ROWS)) {
        LAYOUTS.into_iter().for_each(|layout| load.check(layout, 1.03, |row| row));
    }
}

#[test]
fn shuffled_row_ids_mislead_it_into_nothing_worse() {
    let mut tids: Vec<usize> = (0..ROWS).collect();
    tids.shuffle(&mut Pcg64::seed_from_u64(SEED));
    for name in ["ascending", "low-cardinality", "single-value"] {
        let load = Load::of(Workload::named(name).unwrap(), ROWS);
        LAYOUTS.into_iter().for_each(|layout| load.check(layout, 1.03, |row| tids[row]));
    }
    // While a device's rows fill under half a leaf, cuts between devices are uneven, and cost up to
    // 15%. Front-coded leaves hold three times the rows, and so are past that three times as late.
    for (layout, rows) in [(Layout::Postgres, ROWS), (Layout::Packed, 3 * ROWS)] {
        let mut tids: Vec<usize> = (0..rows).collect();
        tids.shuffle(&mut Pcg64::seed_from_u64(SEED));
        Load::of(Workload::named("sensors").unwrap(), rows).check(layout, 1.03, |row| tids[row]);
    }
    let mut tids: Vec<usize> = (0..7 * ROWS).collect();
    tids.shuffle(&mut Pcg64::seed_from_u64(SEED));
    for name in ["low-cardinality", "single-value"] {
        let load = Load::of(Workload::named(name).unwrap(), tids.len());
        load.check(Layout::Packed, 1.01, |row| tids[row]);
    }
}

#[test]
fn runs_take_a_quarter_fewer_pages_with_shuffled_row_ids() {
    for (name, rows) in [("descending", ROWS), ("sensors", 3 * ROWS)] {
        let mut tids: Vec<usize> = (0..rows).collect();
        tids.shuffle(&mut Pcg64::seed_from_u64(SEED));
        Load::of(Workload::named(name).unwrap(), rows)
            .check(Layout::Postgres, 0.75, |row| tids[row]);
    }
}

#[test]
fn with_reused_row_ids_it_finds_the_runs_that_there_are_and_no_others() {
    let mut options = RunOptions::default();
    (options.lookups, options.explain) = (0, false);
    for (name, most) in [("retention:values=10", 0.75), ("queues", 1.03), ("scores", 1.03)] {
        let rows = name.parse::<Workload>().unwrap().with_rows(ROWS).with_seed(SEED).lab_rows();
        let [auto, postgres] = ["auto", "postgres"].map(|policy| {
            let arm = Arm::named(Layout::Postgres, policy, &Registry::builtin()).unwrap();
            let outcome = highkey_lab::run(&rows, &arm, &options, |_| ()).unwrap().outcome;
            // Queues of a few pages split in waves, and the file keeps the size of the worst one.
            f64::from(if name == "queues" { outcome.leaf_pages } else { outcome.pages })
        });
        assert!(auto <= most * postgres, "{name}, seed {SEED}: {auto} pages against {postgres}");
    }
}

#[test]
fn short_bursts_are_not_taken_for_lasting_runs() {
    for load in [Load::bursts(50, 0), Load::bursts(300, 0), Load::bursts(150, 1)] {
        load.check(Layout::Postgres, 1.03, |row| row);
    }
}
