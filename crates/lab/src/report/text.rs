//! A report for a terminal.

use highkey_print::{printable, prose};

use super::labels::Labels;
use super::tables::{self, Explained};
use super::{Case, Report, as_found, verdict};

impl Report {
    /// For each case a table and its verdict, then any advice. With `explain`, also why each index
    /// has its size.
    pub fn text(&self, explain: bool) -> String {
        let labels = Labels::of(self);
        let cases = self.cases.iter().flat_map(|case| paragraphs(&labels, case, explain));
        let found = self.as_found.iter().map(|found| prose(as_found::sentences(found)));
        let found = found.flat_map(|text| [text, format!("{}\n", as_found::REPLAYS)]);
        found.chain(cases).collect::<Vec<_>>().join("\n")
    }
}

fn paragraphs(labels: &Labels, case: &Case, explain: bool) -> Vec<String> {
    let arms = labels.arms(case);
    let mut paragraphs = vec![
        format!("{}: {}\n", printable(&case.name), labels.shared(case)),
        tables::results(labels.heading(), &arms).to_string(),
    ];
    if explain {
        let explained = Explained::new(&arms).with_splits().with_gap().with_histogram().with_gap();
        paragraphs.push(explained.with_bytes().with_gap().with_costs().table.to_string());
    }
    let verdict = verdict::of_case(labels, case);
    paragraphs.extend((!verdict.is_empty()).then(|| prose(verdict)));
    for (layout, ranked) in tables::by_layout(&case.advice) {
        paragraphs.push(format!("Advice for the {layout} layout, from {} runs\n", ranked.len()));
        paragraphs.push(tables::advice(ranked).to_string());
        paragraphs.push(prose(verdict::of_advice(ranked)));
    }
    paragraphs
}
