//! Verdicts and pages, from outcomes whose sizes are given.

use highkey_lab::Outcome;
use highkey_lab::report::{Case, Report, Table};

fn case(name: &str, sizes: &[(&str, u32)]) -> Case {
    let outcome = |&(policy, pages): &(&str, u32)| {
        let mut outcome = Outcome::default();
        (outcome.policy, outcome.pages) = (policy.to_owned(), pages);
        outcome.growth = vec![highkey_lab::Growth(1000, pages)];
        outcome
    };
    Case::new(name, sizes.iter().map(outcome).collect())
}

fn report(cases: impl IntoIterator<Item = Case>) -> Report {
    let mut report = Report::new("Sizes");
    report.cases.extend(cases);
    report
}

#[test]
fn a_verdict_names_the_smallest_and_ignores_a_hair() {
    let check =
        |sizes, expected: &str| assert_eq!(report([case("k", sizes)]).verdict()[0], expected);
    check(
        &[("a", 2000), ("b", 1000), ("c", 1250)],
        "`b` is smallest, at 1,000 pages: 20.0% fewer than `c` and 50.0% fewer than `a`.",
    );
    check(
        &[("a", 8), ("b", 8), ("c", 4)],
        "`c` is smallest, at 4 pages: 50.0% fewer than `a` and `b`.",
    );
    check(&[("a", 9), ("a", 9)], "`a` and `a #2` tie, at 9 pages.");
    check(&[("a", 1005), ("b", 1000)], "`b` and `a` tie, at 1,000 pages or within 1% of that.");
}

#[test]
fn a_matrix_is_judged_by_geometric_mean_and_worst_case() {
    let mut report = report([
        case("good", &[("old", 100), ("new", 25)]),
        case("bad", &[("old", 100), ("new", 144)]),
        case("unpaired", &[("new", 7)]),
    ]);
    let verdict = "`new` takes 40.0% fewer pages than `old` (geometric mean of 2). \
                   Best: good (-75.0%). Worst: bad (+44.0%).";
    assert_eq!(report.verdict(), [verdict]);

    (report.seed, report.commit) = (Some(42), Some("abc123".into()));
    let page = report.html();
    let order = ["seed 42", "commit abc123", "40.0% fewer", "worst case", "Growth"];
    assert!(order.map(|text| page.find(text).expect(text)).is_sorted());
}

#[test]
fn a_matrixs_verdict_starts_with_its_best_arm() {
    let sizes = [("old", 100), ("worse", 120), ("better", 80)];
    let verdict = report([case("a", &sizes), case("b", &sizes)]).verdict();
    assert!(verdict[0].starts_with("`better`") && verdict[1].starts_with("`worse`"));
}

#[test]
fn no_text_of_a_callers_becomes_markup() {
    let evil = "`<script>\"'`<script>";
    let mut evil_case = case(evil, &[(evil, 2), ("b", 1)]);
    evil_case.outcomes[0].first_policy_faults.push(evil.into());
    evil_case.outcomes[0].splits.insert(evil.into(), 1);
    evil_case.outcomes[0].explanation = Some(Default::default());
    let mut report = report([evil_case.clone(), evil_case]);
    (report.title, report.machine) = (evil.into(), Some(evil.into()));
    report.findings.push(evil.into());
    report.tables.push((evil.into(), Table::new([evil])));
    for markup in [report.html(), report.leaf_map_svg()] {
        assert!(markup.contains("&lt;script&gt;&quot;&#39;") && !markup.contains("<script"));
    }
}

#[test]
fn a_table_aligns_wide_characters_and_sets_figures_flush_right() {
    let mut table = Table::new(["city", "pages"]);
    table.push(["\u{6771}\u{4eac}\u{90fd}", "7"]);
    table.push(["Rio", "1,200"]);
    assert_eq!(
        table.to_string(),
        "city    pages\n\u{6771}\u{4eac}\u{90fd}      7\nRio     1,200\n"
    );
}
