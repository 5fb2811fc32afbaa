//! A report for a terminal.

use super::labels::Labels;
use super::sheets::{self, Explained};
use super::{Case, Report, as_found, printable, verdict};

/// Sentences are wrapped to this many characters.
const LINE: usize = 96;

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
        sheets::results(labels.heading(), &arms).to_string(),
    ];
    if explain {
        let sheet = Explained::new(&arms).with_splits().with_gap().with_histogram().with_gap();
        paragraphs.push(sheet.with_bytes().with_gap().with_costs().table.to_string());
    }
    let verdict = verdict::of_case(labels, case);
    paragraphs.extend((!verdict.is_empty()).then(|| prose(verdict)));
    for (layout, ranked) in sheets::by_layout(&case.advice) {
        paragraphs.push(format!("Advice for the {layout} layout, from {} runs\n", ranked.len()));
        paragraphs.push(sheets::advice(ranked).to_string());
        paragraphs.push(prose(verdict::of_advice(ranked)));
    }
    paragraphs
}

/// Each sentence on a line of its own, and indented where it runs over. Names stay whole.
pub fn prose(sentences: Vec<String>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for sentence in sentences {
        let mut in_name = false;
        let is_break = |c| {
            in_name ^= c == '`';
            c == ' ' && !in_name
        };
        for (at, word) in printable(&sentence).split(is_break).enumerate() {
            match lines.last_mut().filter(|_| at > 0) {
                Some(line) if line.chars().count() + word.chars().count() < LINE => {
                    line.extend([" ", word]);
                }
                Some(_) => lines.push(format!("  {word}")),
                None => lines.push(word.to_owned()),
            }
        }
    }
    lines.join("\n") + "\n"
}
