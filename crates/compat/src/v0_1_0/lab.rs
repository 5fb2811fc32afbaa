//! `highkey-lab` as released.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::Path;
use std::str::FromStr;
use highkey_core::{Result, Tid};
use highkey_key::{KeyError, Schema, ToValues};
use highkey_nbtree::{CheckDepth, CheckReport, Shape};
use highkey_page::Entry;
use highkey_plugin::{Error, Registry};
use highkey_policy::Chain;
use serde::{Deserialize, Serialize};
use highkey_lab::*;

fn call_advise(rows: &Rows, arms: &[Arm], on_run: impl Fn() + Sync) -> Result<Vec<Advice>> { advise(rows, arms, on_run) }
fn call_run(rows: &Rows, arm: &Arm, options: &RunOptions, progress: impl FnMut(Progress)) -> Result<Run> { run(rows, arm, options, progress) }
const _: f64 = statistics::CONFIDENCE;
const _: usize = statistics::MAX_ROUNDS;
const _: usize = statistics::MIN_ROUNDS;
fn call_statistics_median(values: &[f64]) -> Option<f64> { statistics::median(values) }
fn call_statistics_turns(round: usize, arms: usize) -> impl Iterator<Item = usize> { statistics::turns(round, arms) }

mod the_admission {
    use super::*;
    fn new(layout: Layout, schema: &Schema) -> Admission { Admission::new(layout, schema) }
    fn check(it: &Admission, entry: Entry<'_>) -> Result<()> { it.check(entry) }
    fn traits(it: Admission) -> impl Send + Sync + Debug { it }
}

mod the_advice {
    use super::*;
    fn fields_of(it: &Advice) {
        let Advice { rank, key, layout, policy, fillfactor, dedup, pages, leaf_density, ratio, starting_point, reordered, stock_postgres, .. } = it;
        let _: &usize = rank;
        let _: &String = key;
        let _: &Layout = layout;
        let _: &String = policy;
        let _: &u8 = fillfactor;
        let _: &bool = dedup;
        let _: &u32 = pages;
        let _: &f64 = leaf_density;
        let _: &f64 = ratio;
        let _: &bool = starting_point;
        let _: &bool = reordered;
        let _: &bool = stock_postgres;
    }
    fn traits(it: Advice) -> impl Send + Sync + Clone + Debug + PartialEq + Serialize { it }
    fn traits_2<'de>(it: Advice) -> impl Deserialize<'de> { it }
}

mod the_arm {
    use super::*;
    fn fields_of(it: &Arm) {
        let Arm { layout, policy, chain, fill_factor, deduplicate, cache_bytes, threads, .. } = it;
        let _: &Layout = layout;
        let _: &String = policy;
        let _: &Chain = chain;
        let _: &u8 = fill_factor;
        let _: &bool = deduplicate;
        let _: &usize = cache_bytes;
        let _: &usize = threads;
    }
    fn new(layout: Layout, policy: impl Into<String>, chain: Chain) -> Arm { Arm::new(layout, policy, chain) }
    fn named(layout: Layout, policy: &str, registry: &Registry) -> Result<Arm, Error> { Arm::named(layout, policy, registry) }
    fn validate(it: &Arm) -> Result<(), highkey_core::Error> { it.validate() }
    fn traits(it: Arm) -> impl Send + Sync + Clone + Debug { it }
}

mod the_byte_use {
    use super::*;
    fn fields_of(it: &ByteUse) {
        let ByteUse { keys, row_ids, overhead, free, other_pages, .. } = it;
        let _: &u64 = keys;
        let _: &u64 = row_ids;
        let _: &u64 = overhead;
        let _: &u64 = free;
        let _: &u64 = other_pages;
    }
    fn parts(it: &ByteUse) -> [(&'static str, u64); 5] { it.parts() }
    fn total(it: &ByteUse) -> u64 { it.total() }
    fn traits(it: ByteUse) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + Serialize { it }
    fn traits_2<'de>(it: ByteUse) -> impl Deserialize<'de> { it }
}

mod the_explanation {
    use super::*;
    fn fields_of(it: &Explanation) {
        let Explanation { fill_histogram, bytes, pivot_bytes, spread_duplicates, leaf_map, leaves_per_cell, .. } = it;
        let _: &[u32; 10] = fill_histogram;
        let _: &ByteUse = bytes;
        let _: &f64 = pivot_bytes;
        let _: &u64 = spread_duplicates;
        let _: &Vec<u8> = leaf_map;
        let _: &u32 = leaves_per_cell;
    }
    fn traits(it: Explanation) -> impl Send + Sync + Clone + Debug + Default + PartialEq + Serialize { it }
    fn traits_2<'de>(it: Explanation) -> impl Deserialize<'de> { it }
}

mod the_growth {
    use super::*;
    fn fields_of(it: &Growth) {
        let Growth(f0, f1) = it;
        let _: &u64 = f0;
        let _: &u32 = f1;
    }
    fn traits(it: Growth) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Serialize { it }
    fn traits_2<'de>(it: Growth) -> impl Deserialize<'de> { it }
}

mod the_index {
    use super::*;
    fn create(schema: &Schema, arm: &Arm) -> Result<Index> { Index::create(schema, arm) }
    fn rebuild(rows: &Rows, arm: &Arm) -> Result<Index> { Index::rebuild(rows, arm) }
    fn insert(it: &Index, entry: Entry<'_>) -> Result<bool> { it.insert(entry) }
    fn delete(it: &Index, key: &[u8], tid: Tid) -> Result<bool> { it.delete(key, tid) }
    fn first(it: &Index, leading: &[u8]) -> Result<Option<Tid>> { it.first(leading) }
    fn vacuum(it: &Index) -> Result<()> { it.vacuum() }
    fn shape(it: &Index) -> Result<Shape> { it.shape() }
    fn check(it: &Index, depth: CheckDepth) -> Result<CheckReport> { it.check(depth) }
    fn export(it: &Index, path: &Path) -> Result<()> { it.export(path) }
    fn traits(it: Index) -> impl Send + Sync + Debug { it }
}

mod the_layout {
    use super::*;
    fn variants(it: &Layout) {
        match it {
            Layout::Packed => {}
            Layout::Postgres => {}
            Layout::Postgres11 => {}
            _ => {}
        }
    }
    const fn all_constant() -> [Layout; 3] { Layout::ALL }
    fn name(it: Layout) -> &'static str { it.name() }
    fn usual_policies(it: Layout, registry: &Registry) -> Vec<&'static str> { it.usual_policies(registry) }
    fn traits(it: Layout) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + Serialize + Display + FromStr<Err = highkey_core::Error> { it }
    fn traits_2<'de>(it: Layout) -> impl Deserialize<'de> { it }
}

mod the_outcome {
    use super::*;
    fn fields_of(it: &Outcome) {
        let Outcome { key, schema, layout, policy, chain, fillfactor, dedup, threads, cache_bytes, rows, pages, leaf_pages, internal_pages, levels, leaf_density, splits, aims, policy_faults, first_policy_faults, insert_ns, lookup_ns, pages_per_lookup, log_bytes, cache_misses, rebuilt_pages, explanation, growth, .. } = it;
        let _: &String = key;
        let _: &String = schema;
        let _: &Layout = layout;
        let _: &String = policy;
        let _: &Vec<String> = chain;
        let _: &u8 = fillfactor;
        let _: &bool = dedup;
        let _: &usize = threads;
        let _: &usize = cache_bytes;
        let _: &u64 = rows;
        let _: &u32 = pages;
        let _: &u32 = leaf_pages;
        let _: &u32 = internal_pages;
        let _: &u32 = levels;
        let _: &f64 = leaf_density;
        let _: &BTreeMap<String, u64> = splits;
        let _: &BTreeMap<String, u64> = aims;
        let _: &u64 = policy_faults;
        let _: &Vec<String> = first_policy_faults;
        let _: &f64 = insert_ns;
        let _: &f64 = lookup_ns;
        let _: &f64 = pages_per_lookup;
        let _: &u64 = log_bytes;
        let _: &u64 = cache_misses;
        let _: &Option<u32> = rebuilt_pages;
        let _: &Option<Explanation> = explanation;
        let _: &Vec<Growth> = growth;
    }
    fn total_splits(it: &Outcome) -> u64 { it.total_splits() }
    fn bloat(it: &Outcome) -> Option<f64> { it.bloat() }
    fn traits(it: Outcome) -> impl Send + Sync + Clone + Debug + Default + PartialEq + Serialize { it }
    fn traits_2<'de>(it: Outcome) -> impl Deserialize<'de> { it }
}

mod the_progress {
    use super::*;
    fn variants(it: &Progress) {
        match it {
            Progress::Applied(f0) => { let _: &usize = f0; }
            Progress::LookingUp => {}
            Progress::Explaining => {}
            _ => {}
        }
    }
    fn traits(it: Progress) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_rows {
    use super::*;
    fn new(schema: Schema) -> Rows { Rows::new(schema) }
    fn schema(it: &Rows) -> &Schema { it.schema() }
    fn len(it: &Rows) -> usize { it.len() }
    fn is_empty(it: &Rows) -> bool { it.is_empty() }
    fn push(it: &mut Rows, entry: Entry<'_>) { it.push(entry) }
    fn push_values(it: &mut Rows, values: impl ToValues) -> Result<(), KeyError> { it.push_values(values) }
    fn push_step(it: &mut Rows, step: Step<'_>) { it.push_step(step) }
    fn step(it: &Rows, index: usize) -> Step<'_> { it.step(index) }
    fn entry(it: &Rows, index: usize) -> Entry<'_> { it.entry(index) }
    fn steps(it: &Rows) -> impl ExactSizeIterator<Item = Step<'_>> { it.steps() }
    fn sorted(it: &Rows) -> impl ExactSizeIterator<Item = Entry<'_>> { it.sorted() }
    fn sample(it: &Rows, count: usize, seed: u64) -> Rows { it.sample(count, seed) }
    fn traits(it: Rows) -> impl Send + Sync + Clone + Debug { it }
}

mod the_run {
    use super::*;
    fn fields_of(it: &Run) {
        let Run { outcome, trace, index, .. } = it;
        let _: &Outcome = outcome;
        let _: &Vec<Split> = trace;
        let _: &Index = index;
    }
    fn traits(it: Run) -> impl Send + Sync + Debug { it }
}

mod the_run_options {
    use super::*;
    fn fields_of(it: &RunOptions) {
        let RunOptions { lookups, seed, explain, trace, .. } = it;
        let _: &usize = lookups;
        let _: &u64 = seed;
        let _: &bool = explain;
        let _: &bool = trace;
    }
    fn traits(it: RunOptions) -> impl Send + Sync + Clone + Debug + Default { it }
}

mod the_split {
    use super::*;
    fn fields_of(it: &Split) {
        let Split { level, left_page, right_page, rightmost, items, new_item, first_right, ratio, aim, aimed_by, decided_by, left_key, right_key, pivot, .. } = it;
        let _: &u32 = level;
        let _: &u32 = left_page;
        let _: &u32 = right_page;
        let _: &bool = rightmost;
        let _: &usize = items;
        let _: &Option<usize> = new_item;
        let _: &usize = first_right;
        let _: &f64 = ratio;
        let _: &f64 = aim;
        let _: &Option<String> = aimed_by;
        let _: &String = decided_by;
        let _: &String = left_key;
        let _: &String = right_key;
        let _: &String = pivot;
    }
    fn traits(it: Split) -> impl Send + Sync + Clone + Debug + PartialEq + Serialize { it }
}

mod the_step {
    use super::*;
    fn variants<'a>(it: &Step<'a>) {
        match it {
            Step::Insert(f0) => { let _: &Entry<'a> = f0; }
            Step::Delete(f0) => { let _: &Entry<'a> = f0; }
        }
    }
    fn traits<'a>(it: Step<'a>) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_report_case {
    use super::*;
    fn fields_of(it: &report::Case) {
        let report::Case { name, outcomes, advice, .. } = it;
        let _: &String = name;
        let _: &Vec<Outcome> = outcomes;
        let _: &Vec<Advice> = advice;
    }
    fn new(name: impl Into<String>, outcomes: Vec<Outcome>) -> report::Case { report::Case::new(name, outcomes) }
    fn traits(it: report::Case) -> impl Send + Sync + Clone + Debug + Default { it }
}

mod the_report_report {
    use super::*;
    fn fields_of(it: &report::Report) {
        let report::Report { title, cases, findings, seed, commit, machine, .. } = it;
        let _: &String = title;
        let _: &Vec<report::Case> = cases;
        let _: &Vec<String> = findings;
        let _: &Option<u64> = seed;
        let _: &Option<String> = commit;
        let _: &Option<String> = machine;
    }
    fn write_csv(it: &report::Report, out: impl std::io::Write) -> std::io::Result<()> { it.write_csv(out) }
    fn html(it: &report::Report) -> String { it.html() }
    fn leaf_map_svg(it: &report::Report) -> String { it.leaf_map_svg() }
    fn write_json(it: &report::Report, out: impl std::io::Write) -> std::io::Result<()> { it.write_json(out) }
    fn text(it: &report::Report, explain: bool) -> String { it.text(explain) }
    fn verdict(it: &report::Report) -> Vec<String> { it.verdict() }
    fn new(title: impl Into<String>) -> report::Report { report::Report::new(title) }
    fn traits(it: report::Report) -> impl Send + Sync + Clone + Debug + Default { it }
}

mod the_report_trace_writer {
    use super::*;
    fn new<W: std::io::Write>(out: W) -> std::io::Result<report::TraceWriter<W>> { report::TraceWriter::<W>::new(out) }
    fn add<W: std::io::Write>(it: &mut report::TraceWriter<W>, outcome: &Outcome, splits: &[Split]) -> std::io::Result<()> { it.add(outcome, splits) }
    fn finish<W: std::io::Write>(it: report::TraceWriter<W>) -> std::io::Result<()> { it.finish() }
    fn traits<W>(it: report::TraceWriter<W>) -> impl Send where W: Send, W: std::io::Write { it }
    fn traits_2<W>(it: report::TraceWriter<W>) -> impl Sync where W: Sync, W: std::io::Write { it }
    fn traits_3<W: Debug + std::io::Write>(it: report::TraceWriter<W>) -> impl Debug { it }
}

mod the_statistics_ratio {
    use super::*;
    fn fields_of(it: &statistics::Ratio) {
        let statistics::Ratio { estimate, interval, .. } = it;
        let _: &f64 = estimate;
        let _: &Option<(f64, f64)> = interval;
    }
    fn of(arm: &[f64], baseline: &[f64]) -> Option<statistics::Ratio> { statistics::Ratio::of(arm, baseline) }
    fn verdict(it: &statistics::Ratio) -> statistics::Verdict { it.verdict() }
    fn traits(it: statistics::Ratio) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Serialize + Display { it }
    fn traits_2<'de>(it: statistics::Ratio) -> impl Deserialize<'de> { it }
}

mod the_statistics_summary {
    use super::*;
    fn fields_of<Case>(it: &statistics::Summary<Case>) {
        let statistics::Summary { mean, lowest, highest, .. } = it;
        let _: &f64 = mean;
        let _: &(Case, f64) = lowest;
        let _: &(Case, f64) = highest;
    }
    fn of<Case: Clone>(ratios: impl IntoIterator<Item = (Case, f64)>) -> Option<statistics::Summary<Case>> { statistics::Summary::<Case>::of(ratios) }
    fn traits<Case>(it: statistics::Summary<Case>) -> impl Send where Case: Send { it }
    fn traits_2<Case>(it: statistics::Summary<Case>) -> impl Sync where Case: Sync { it }
    fn traits_3<Case: Clone>(it: statistics::Summary<Case>) -> impl Clone { it }
    fn traits_4<Case: Debug>(it: statistics::Summary<Case>) -> impl Debug { it }
    fn traits_5<Case: PartialEq>(it: statistics::Summary<Case>) -> impl PartialEq { it }
}

mod the_statistics_verdict {
    use super::*;
    fn variants(it: &statistics::Verdict) {
        match it {
            statistics::Verdict::Lower => {}
            statistics::Verdict::Higher => {}
            statistics::Verdict::WithinNoise => {}
            statistics::Verdict::TooFewRounds => {}
        }
    }
    fn traits(it: statistics::Verdict) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Display { it }
}
