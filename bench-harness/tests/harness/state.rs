//! A policy that remembers earlier splits gives the same index in every run, whatever ran before.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use highkey_bench_harness::matrix::{Binding, Plan, Policies, Shard, run};
use highkey_lab::{Arm, Layout, Rows, RunOptions};
use highkey_plugin::Registry;
use highkey_plugin_fixtures::build_c;
use highkey_policy::{Answer, Definition, SplitPolicy, SplitView};

/// Fills the pages of its first ten splits, and halves the rest.
struct Tiring(AtomicUsize);

impl SplitPolicy for Tiring {
    fn choose(&self, _: &SplitView<'_>, _: f64) -> Answer {
        Answer::Aim(if self.0.fetch_add(1, Relaxed) < 10 { 1.0 } else { 0.5 })
    }
}

/// The same policy in C, with its count in a variable of this storage class.
fn library(folder: &Path, storage: &str) -> PathBuf {
    let source = format!(
        r#"#include <highkey_policy.h>
        {storage} int splits;
        static highkey_answer choose(const void *state, const highkey_view *view, double aim,
                                     const highkey_reporter *reporter) {{
            return (highkey_answer){{.tag = HIGHKEY_AIM, .aim = splits++ < 10 ? 1.0 : 0.5}};
        }}
        static const highkey_descriptor descriptor = {{
            sizeof descriptor, HIGHKEY_VERSION, HIGHKEY_TEXT("tiring"), .choose = choose}};
        const highkey_descriptor *highkey_entry(void) {{ return &descriptor; }}"#
    );
    build_c(folder, "tiring", &source).unwrap()
}

fn assert_every_run_starts_afresh(registry: &Registry) {
    let mut rows = Rows::new("n:int4".parse().unwrap());
    (0..8000).for_each(|n| rows.push_values(n).unwrap());
    let mut options = RunOptions::default();
    options.lookups = 0;
    let arm = || Arm::named(Layout::Postgres, "tiring", registry).unwrap();
    let pages = |arm: &Arm| highkey_lab::run(&rows, arm, &options, |_| ()).unwrap().outcome.pages;
    let first = arm();
    // Ten leaves of 406 rows, nineteen half as full, the root and the metapage.
    assert_eq!([pages(&first), pages(&first), pages(&arm())], [31; 3]);
    let advice = highkey_lab::advise(&rows, &[first], || ()).unwrap();
    assert!(advice.len() > 2 && advice.iter().all(|advice| advice.pages == 31), "{advice:?}");
}

#[test]
fn state_in_an_instance_does_not_reach_the_next_run() {
    let registry = Registry::builtin();
    registry.register(Definition::new("tiring", "", &[], |_| Ok(Tiring(0.into())))).unwrap();
    assert_every_run_starts_afresh(&registry);
}

#[test]
fn state_in_a_librarys_variables_does_not_reach_the_next_run() {
    for storage in ["static", "static _Thread_local"] {
        let (folder, registry) = (tempfile::tempdir().unwrap(), Registry::builtin());
        registry.load_library(library(folder.path(), storage)).unwrap();
        assert_every_run_starts_afresh(&registry);
    }
}

#[test]
fn an_arm_of_a_plan_is_the_same_alone_and_beside_another() {
    let folder = tempfile::tempdir().unwrap();
    let plugins = [library(folder.path(), "static")];
    let last_pages = |policies: &[&str]| {
        let plan = Plan {
            workloads: vec!["stock".into()],
            policies: policies.iter().map(|&chain| chain.into()).collect(),
            bindings: vec![Binding::Linked],
            layouts: vec![Layout::Postgres],
            rows: 8000,
            rounds: 0,
            lookups: 1,
            ..Plan::default()
        };
        let policies = Policies::for_plan(&plan, &plugins).unwrap();
        let results = run(&plan, &policies, Shard::ALL, &mut |_| ()).unwrap().results;
        results.last().unwrap().outcome.pages
    };
    assert_eq!(last_pages(&["tiring"]), last_pages(&["tiring,postgres", "tiring"]));
}
