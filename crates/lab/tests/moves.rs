//! Spreads and merges: that they are counted, traced, priced and reported, and can be switched off.

use highkey_core::Tid;
use highkey_lab::report::{Case, Report, TraceWriter};
use highkey_lab::{
    Arm, Layout, MoveKind, Outcome, Rows, Run, RunOptions, Step, Upkeep, advise, run,
};
use highkey_page::Entry;
use highkey_plugin::Registry;

const ROWS: usize = 30_000;

/// Keys in no order, of which nine in ten are then deleted if `thins`.
fn scattered(mut rows: Rows, thins: bool) -> Rows {
    let key = |n: usize| (n as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_pow(3) as i64;
    (0..ROWS).for_each(|n| rows.push_values(key(n)).unwrap());
    for index in (0..ROWS).filter(|index| thins && index % 10 != 0) {
        let key = rows.entry(index).key.to_vec();
        rows.push_step(Step::Delete(Entry::new(&key, Tid(index as u64))));
    }
    rows
}

fn rows(thins: bool) -> Rows {
    scattered(Rows::new("n:int8".parse().unwrap()), thins)
}

fn arm(layout: Layout, policy: &str, upkeep: Upkeep) -> Arm {
    let mut arm = Arm::named(layout, policy, &Registry::builtin()).unwrap();
    arm.upkeep = upkeep;
    arm
}

fn traced(rows: &Rows, layout: Layout, policy: &str, upkeep: Upkeep) -> Run {
    let mut options = RunOptions::default();
    (options.lookups, options.trace, options.pauses) = (100, true, true);
    run(rows, &arm(layout, policy, upkeep), &options, |_| ()).unwrap()
}

fn report(outcomes: impl Into<Vec<Outcome>>) -> Report {
    let mut report = Report::new("Moves");
    report.cases.push(Case::new("n", outcomes.into()));
    report
}

#[test]
fn every_leaf_and_every_logged_byte_of_a_spread_or_merge_is_accounted_for() {
    for layout in [Layout::Packed, Layout::Postgres] {
        let Run { outcome, trace, moves, .. } = traced(&rows(true), layout, "dense", Upkeep::Usual);
        let of = |kind| moves.iter().filter(move |it| it.kind == kind);
        let totals = |kind| (of(kind).count() as u64, of(kind).map(|it| it.log_bytes).sum());
        assert_eq!(totals(MoveKind::Spread), (outcome.total_spreads(), outcome.spread_log_bytes));
        assert_eq!(totals(MoveKind::Merge), (outcome.total_merges(), outcome.merge_log_bytes));
        assert!(outcome.spread_log_bytes + outcome.merge_log_bytes < outcome.log_bytes);

        let added = of(MoveKind::Spread).filter(|it| it.fill_before.contains(&None)).count();
        assert_eq!(added as u64, outcome.spreads_with_new_page);
        let splits = trace.iter().filter(|split| split.level == 0).count();
        let merged = of(MoveKind::Merge).filter(|it| it.level == 0).count();
        assert_eq!(1 + splits + added - merged, outcome.leaf_pages as usize);
        assert!(added > 10 && merged > 10 && outcome.free_pages as usize >= merged);
        assert!(of(MoveKind::Spread).all(|it| it.fill_before[0] > Some(0.95)));
        assert!(
            of(MoveKind::Merge)
                .all(|it| it.fill_before[0] < Some(0.5) && it.fill_after[0].is_none())
        );

        let pauses = outcome.pauses.unwrap();
        assert!(
            [pauses.split_ns, pauses.spread_ns, pauses.merge_ns].iter().all(|&time| time > 0.0)
        );
    }
}

#[test]
fn upkeep_is_off_where_an_arm_predicts_a_server_unless_it_is_asked_for() {
    let rows = rows(true);
    for (layout, policy, upkeep, is_on) in [
        (Layout::Packed, "auto", Upkeep::Usual, true),
        (Layout::Packed, "dense", Upkeep::Off, false),
        (Layout::Postgres, "auto", Upkeep::Usual, false),
        (Layout::Postgres, "postgres", Upkeep::On, true),
        (Layout::Postgres, "merge,postgres", Upkeep::Usual, true),
    ] {
        let outcome = traced(&rows, layout, policy, upkeep).outcome;
        let seen = [outcome.upkeep, outcome.total_merges() > 0, outcome.leaf_density > 35.0];
        assert_eq!(seen, [is_on; 3], "{layout} {policy} {upkeep}");
    }
}

#[test]
fn a_history_keeps_dead_entries_only_when_it_models_a_server() {
    let rows = scattered(Rows::history("n:int8".parse().unwrap()), true);
    let [server, highkey] = [Upkeep::Usual, Upkeep::On]
        .map(|it| traced(&rows, Layout::Postgres, "postgres", it).outcome);
    assert!(server.leaf_density > 60.0 && server.total_merges() == 0);
    assert!(highkey.leaf_pages * 4 < server.leaf_pages && highkey.rows == server.rows);
}

#[test]
fn a_trace_has_splits_spreads_and_merges_in_their_order() {
    let (run, mut csv) = (traced(&rows(true), Layout::Packed, "dense", Upkeep::Usual), Vec::new());
    let mut writer = TraceWriter::new(&mut csv).unwrap();
    writer.add_run(&run).and_then(|()| writer.finish()).unwrap();
    let mut reader = csv::Reader::from_reader(&csv[..]);
    let headings = reader.headers().unwrap().clone();
    let [kind, level, left, right, pages] = ["kind", "level", "left_page", "right_page", "pages"]
        .map(|name| headings.iter().position(|heading| heading == name).unwrap());
    let lines: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(lines.len(), run.trace.len() + run.moves.len());

    // Each line changes only leaves that the lines before it have made, and have not merged away.
    let mut leaves = vec![&lines[0][left]];
    for line in lines.iter().filter(|line| &line[level] == "0") {
        assert!(leaves.contains(&&line[left]), "{line:?}");
        match &line[kind] {
            "merge" => leaves.retain(|&leaf| leaf != &line[left]),
            "spread" => leaves.extend(line[pages].split(' ')),
            _ => leaves.push(&line[right]),
        }
    }
    leaves.sort_unstable();
    leaves.dedup();
    assert_eq!(leaves.len(), run.outcome.leaf_pages as usize);
}

#[test]
fn reports_give_the_price_only_where_something_moved() {
    let [auto, dense] =
        ["auto", "dense"].map(|it| traced(&rows(false), Layout::Packed, it, Upkeep::Usual).outcome);
    let price = format!("for {:.2} times the log.", dense.log_bytes as f64 / auto.log_bytes as f64);
    let (plain, both) = (report([auto.clone()]), report([auto, dense]));
    assert!(both.verdict().iter().any(|it| it.contains("`dense` has") && it.ends_with(&price)));
    for words in ["spreads decided by spread", "log written by spreads", "an insert that spreads"] {
        assert!(both.text(true).contains(words) && both.html().contains(words), "{words}");
        assert!(!plain.text(true).contains(words), "{words}");
    }
    assert!(both.html().contains("What wrote the log") && !plain.html().contains("What wrote"));
    assert!(!both.text(true).contains("merges") && !both.text(true).contains("upkeep"));
}

#[test]
fn arms_that_differ_only_in_upkeep_are_named_by_it() {
    let outcomes =
        [Upkeep::Off, Upkeep::On].map(|it| traced(&rows(true), Layout::Packed, "auto", it).outcome);
    let verdict = report(outcomes).verdict().join(" ");
    assert!(verdict.contains("merges, `auto / upkeep on` has"), "{verdict}");
    assert!(verdict.contains("fewer leaves than `auto / upkeep off`"), "{verdict}");
}

#[test]
fn advice_prices_a_chain_that_spreads_and_never_takes_upkeep_for_stock() {
    let arms = [("postgres", Upkeep::Usual), ("postgres", Upkeep::On), ("dense", Upkeep::Usual)]
        .map(|(policy, upkeep)| arm(Layout::Postgres, policy, upkeep));
    let mut report = report([]);
    report.cases[0].advice = advise(&rows(false), &arms, || ()).unwrap();
    for advice in &report.cases[0].advice {
        let is_dense = advice.policy == "dense";
        assert_eq!([advice.spreads > 0, advice.log_ratio > 1.2], [is_dense; 2], "{advice:?}");
        assert_eq!(advice.stock_postgres, !advice.upkeep);
    }
    let text = report.text(false).replace("\n  ", " ");
    assert!(text.contains("policy `dense`") && text.contains("times the log"), "{text}");
}

#[test]
fn results_that_were_saved_before_there_were_spreads_still_load() {
    let mut json = serde_json::to_value(Outcome::default()).unwrap();
    let is_new = |name: &str| {
        ["spread", "merge", "upkeep", "free_pages", "pauses"].iter().any(|it| name.contains(it))
    };
    json.as_object_mut().unwrap().retain(|name, _| !is_new(name));
    assert_eq!(serde_json::from_value::<Outcome>(json).unwrap(), Outcome::default());
}
