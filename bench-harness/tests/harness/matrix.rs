use std::fs;
use std::path::Path;

use anyhow::Result;
use highkey_bench_harness::matrix::{self, Binding, Drift, Plan, Policies, Results, Shard};
use highkey_buffer::BufferPool;
use highkey_lab::statistics::median;

fn plan(text: &str) -> Result<Plan> {
    let small = "rows = 10_000\nlookups = 50\nrounds = 0\nbindings = ['linked']";
    let mut table: toml::Table = small.parse()?;
    table.extend(text.parse::<toml::Table>()?);
    Ok(table.try_into()?)
}

fn run_shard(plan: &Plan, shard: Shard) -> Result<Results> {
    matrix::run(plan, &Policies::for_plan(plan, &[])?, shard, &mut |_| ())
}

fn run(text: &str) -> Result<Results> {
    run_shard(&plan(text)?, Shard::ALL)
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, expected: &str) {
    let message = format!("{:#}", outcome.err().expect(expected));
    assert!(message.contains(expected), "{message}");
}

#[test]
fn axes_multiply_and_filters_cut() {
    let results = run("workloads = ['stock', 'churn', 'urls']
        policies = ['default', 'postgres']
        threads = [1, 2]
        only = ['workload=s*', 'workload=churn threads=2']
        skip = ['workload=stock threads=2 policy=default']")
    .unwrap();
    let line = |result: &matrix::Measurement| {
        assert_eq!((result.outcome.rows, result.outcome.threads), (10_000, result.cell.threads));
        format!("{}: {} {}", result.case, result.arm, result.against.is_some())
    };
    let expected = [
        "stock threads=1: default false",
        "stock threads=1: postgres true",
        "stock threads=2: postgres false",
        "churn threads=2: default false",
        "churn threads=2: postgres true",
    ];
    assert_eq!(results.results.iter().map(line).collect::<Vec<_>>(), expected);
}

#[test]
fn every_round_is_kept_and_compared() {
    let results = run("workloads = ['stock']\nrows = 500\nrounds = 8").unwrap();
    let second = &results.results[1];
    assert_eq!((second.insert_rounds.len(), second.lookup_rounds.len()), (8, 8));
    assert_eq!(median(&second.insert_rounds), Some(second.outcome.insert_ns));
    assert!(second.against.as_ref().unwrap().lookup.unwrap().interval.is_some());
}

#[test]
fn row_ids_and_cache_shares_reach_the_index() {
    let results = run("workloads = ['single-value']
        rows = 30_000
        layouts = ['postgres']
        policies = ['postgres']
        dedup = [false]
        row-ids = ['ascending', 'reversed']
        caches = ['50%']
        compare = ['row-ids']")
    .unwrap();
    let [ascending, reversed] = [0, 1].map(|arm| &results.results[arm].outcome);
    assert!(reversed.pages * 2 > ascending.pages * 3);
    // Both get half of each of the first arm's pages of 8,192 bytes.
    assert_eq!([ascending.cache_bytes, reversed.cache_bytes], [ascending.pages as usize * 4096; 2]);
    assert!(ascending.cache_bytes > BufferPool::MIN_BYTES);
}

#[test]
fn shards_merge_into_the_whole_and_only_all_of_them_do() {
    let text = "workloads = ['stock', 'random', 'places', 'pgbench']\nrows = 3000";
    let shard = |text, part: &str| {
        let results = run_shard(&plan(text).unwrap(), part.parse().unwrap()).unwrap();
        serde_json::from_str::<Results>(&serde_json::to_string(&results).unwrap()).unwrap()
    };
    let [a, b, c] = ["1/3", "2/3", "3/3"].map(|part| shard(text, part));
    let merge = |parts: &[&Results]| Results::merge(parts.iter().copied().cloned().collect());
    assert_eq!(merge(&[&c, &a, &b]).unwrap().results, run(text).unwrap().results);
    assert_fails(merge(&[&a, &c]), "shard 2/3 is missing");
    assert_fails(merge(&[&a, &b, &b, &c]), "shard 2/3 is given twice");
    assert_fails(merge(&[&a, &b, &shard("workloads = ['stock']", "3/3")]), "different plans");
    let mut later = c.clone();
    later.provenance[0].commit = "another".into();
    assert_fails(merge(&[&a, &b, &later]), "different commits");
}

#[test]
fn a_baseline_shows_growth_and_refuses_other_rows() {
    let now = run("workloads = ['stock']").unwrap();
    Drift::new(&now, &now).unwrap().check_growth(0.0).unwrap();
    let mut before = now.clone();
    before.results[1].outcome.pages /= 2;
    let drift = Drift::new(&before, &now).unwrap();
    assert!(drift.to_string().contains("\n1 of "), "{drift}");
    assert_fails(drift.check_growth(50.0), "stock postgres: +1");
    assert_fails(Drift::new(&run("workloads = ['stock']\nseed = 2").unwrap(), &now), "--seed 2");
    assert_fails(Drift::new(&run("workloads = ['uuid']").unwrap(), &now), "none of this run's");
}

#[test]
fn a_table_is_found_beside_its_plan_and_its_name_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let (table, file) = (folder.path().join("t.csv"), folder.path().join("plan.toml"));
    let text = "rounds = 0\nbindings = ['linked']\n[[table]]\nfile = 't.csv'\nkey = 'b:int4,a'\n\
                name = '=1+1'\nnull = ['NA']\ndelimiter = ';'";
    fs::write(&file, text).unwrap();
    let run = || run_shard(&Plan::read(&file)?, Shard::ALL);
    assert_fails(run(), "t.csv is not a file");
    fs::write(&table, "a;b\nx;1\ny;two\n").unwrap();
    assert_fails(run(), "line 3");
    fs::write(&table, "a;b\nx;1\ny;NA\n").unwrap();
    let (results, mut csv) = (run().unwrap(), Vec::new());
    assert_eq!(results.results[0].outcome.rows, 2);
    results.write_csv(&mut csv).unwrap();
    assert!(String::from_utf8(csv).unwrap().contains("\n'=1+1,ascending,packed,default,"));
}

#[test]
fn mistakes_in_a_plan_are_named() {
    for (text, expected) in [
        ("polices = []", "unknown field `polices`"),
        ("workloads = ['stok']", "unknown workload \"stok\""),
        ("workloads = ['stock:values=3']", "no setting"),
        ("workloads = ['churn:values=0']", "bad number"),
        ("workloads = ['stock', 'stock']", "in the plan twice"),
        ("policies = ['defualt']", "did you mean `default`"),
        ("policies = ['./libmine.so']", "--plugin ./libmine.so"),
        ("caches = ['1KiB']", "bad cache size"),
        ("threads = []", "threads axis has no values"),
        ("threads = [0]", "threads are from 1"),
        ("rows = 0", "rows must be"),
        ("only = ['colour=red']", "bad filter"),
        ("only = ['workload=none']", "nothing to run"),
        ("compare = ['workload']", "cannot differ"),
        ("layouts = ['postgres11']\nworkloads = ['churn']", "layout=postgres11 workload=churn"),
    ] {
        assert_fails(run(text), expected);
    }
}

#[test]
fn every_ready_made_experiment_runs_and_is_in_the_manual() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let manual = fs::read_to_string(root.join("docs/experiments.md")).unwrap();
    let files = fs::read_dir(root.join("experiments")).unwrap().map(Result::unwrap);
    for file in files.filter(|file| file.file_name() != "server") {
        let mut plan = Plan::read(&file.path()).unwrap();
        (plan.rows, plan.rounds, plan.lookups) = (400, 0, 1);
        if plan.bindings == [Binding::Loaded] {
            plan.bindings = vec![Binding::Linked];
        }
        let results = run_shard(&plan, Shard::ALL).unwrap();
        assert!(results.cases().all(|arms| arms.len() > 1), "{} compares nothing", plan.title);
        assert!(manual.contains(file.file_name().to_str().unwrap()), "{}", plan.title);
    }
}
