//! Plans of SQL and pgbench scripts.

use std::fs;
use std::path::Path;

use highkey_bench_harness::server::{Plan, run};
use highkey_plugin_fixtures::build_c;

use crate::prefix;

fn shipped_plans() -> Vec<Plan> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../experiments/server");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "toml"));
    paths.map(|path| Plan::read(&path).unwrap().unwrap()).collect()
}

fn plan(folder: &Path, text: &str) -> anyhow::Result<Plan> {
    fs::write(folder.join("table.sql"), "create table \"<t>\" (n int8 primary key)")?;
    fs::write(folder.join("fill.sql"), "insert into \"<t>\" select generate_series(:rows, 1, -1)")?;
    fs::write(folder.join("plan.toml"), text)?;
    Ok(Plan::read(&folder.join("plan.toml"))?.expect("it has a script"))
}

#[test]
fn the_shipped_plans_are_sound() {
    assert_eq!(shipped_plans().len(), 4);
    shipped_plans().iter().for_each(|plan| plan.check().unwrap());
}

#[test]
fn a_mistake_in_a_plan_is_named_before_anything_runs() {
    let folder = tempfile::tempdir().unwrap();
    for (top, script, message) in [
        ("", "", "give one of `sql` and `pgbench`"),
        ("", "sql = 'absent.sql'", "there is no file"),
        ("", "sql = 'fill.sql'\nclients = 2", "need `pgbench`"),
        ("", "pgbench = { 'fill.sql' = 1 }\nclients = 0", "clients are from 1"),
        ("", "sql = 'fill.sql'\nrows = 5", "unknown field `rows`"),
        ("policies = ['auto', 'auto']", "sql = 'fill.sql'", "auto is in the plan twice"),
        ("settings = { 'highkey.policy' = 'auto' }", "sql = 'fill.sql'", "under `policies`"),
        ("settings = { highkey.policy = 'auto' }", "sql = 'fill.sql'", "goes in quotes"),
        ("", "sql = 'fill.sql'", "holds no server with the extension"),
    ] {
        let plan = plan(folder.path(), &format!("{top}\n[[script]]\nname = 's'\n{script}"));
        let error = plan.and_then(|plan| run(&plan, folder.path(), &[], &mut |_| ())).unwrap_err();
        assert!(format!("{error:#}").contains(message), "{error:#}");
    }
}

#[test]
#[ignore = "needs a patched server"]
fn a_plan_reports_each_index_under_each_chain_in_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let example = include_str!("../../../crates/plugin/examples/after_new.c");
    let plugins = [build_c(folder.path(), "after", example).unwrap()];
    let text = "policies = ['stock', 'auto', 'after-new:gap=9']\nrounds = 2\n[[script]]\n\
        name = '=down'\nsetup = 'table.sql'\nsql = 'fill.sql'\nvariables = { rows = 20000 }";
    let mut plan = plan(folder.path(), text).unwrap();
    let results = run(&plan, &prefix(), &plugins, &mut |_| ()).unwrap();
    let indexes: Vec<_> = results.results.iter().map(|arm| &arm.indexes[0]).collect();
    // The 20,000 descending keys leave leaves half full, 90% full and nearly full.
    assert_eq!(indexes.iter().map(|index| index.pages).collect::<Vec<_>>(), [100, 57, 53]);
    assert_eq!((indexes[2].splits["after-new"], indexes[2].rebuilt_pages), (50, 57));
    assert!(results.results.iter().all(|arm| arm.wal_bytes > 2_000_000 && arm.tps > 0.0));

    let (table, html, mut csv) = (results.to_string(), results.html(), Vec::new());
    // 57 pages against 100.
    assert!(table.contains("-43.0%") && table.contains("too few rounds"), "{table}");
    assert!(html.contains("&lt;t&gt;_pkey") && !html.contains("<t>"));
    results.write_csv(&mut csv).unwrap();
    assert!(String::from_utf8(csv).unwrap().lines().nth(1).unwrap().contains("'=down"));

    plan.policies = vec![plugins[0].display().to_string()];
    let error = run(&plan, &prefix(), &[], &mut |_| ()).unwrap_err().to_string();
    assert!(error.contains("a plan cannot load a library"), "{error}");
}

#[test]
#[ignore = "needs a patched server"]
fn the_shipped_plans_run() {
    for mut plan in shipped_plans() {
        (plan.rounds, plan.policies) = (0, vec!["auto".into()]);
        plan.scripts.truncate(1);
        let script = &mut plan.scripts[0];
        script.transactions = script.transactions.map(|_| 100);
        script.variables.entry("readings".into()).and_modify(|count| *count = "200".into());
        let results = run(&plan, &prefix(), &[], &mut |_| ()).unwrap().results;
        assert!(results[0].indexes.iter().any(|index| index.pages > 10), "{}", plan.title);
        assert!(results[0].indexes.iter().all(|index| index.policy_faults == 0));
    }
}
