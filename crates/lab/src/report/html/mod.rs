//! A report as one web page, with no script and nothing to fetch.

pub(super) mod charts;
pub(super) mod curves;
pub(super) mod leaf_map;
mod svg;

use highkey_print::html::{aside, classed, document, element, markup, table, text};
use highkey_print::{change, thousands};

use super::figures::ratio;
use super::labels::Labels;
use super::tables::{self, Explained};
use super::verdict::{self, Matrix};
use super::{Case, Report};
use crate::statistics::Summary;

/// The ratio, or its inverse, at which a heat map's colour is strongest.
const FULL_COLOUR: f64 = 2.0;

impl Report {
    /// The verdict, a heat map of sizes, and for each case its figures and charts.
    pub fn html(&self) -> String {
        let labels = Labels::of(self);
        let mut verdict = self.verdict();
        verdict.extend(self.findings.iter().cloned());
        let mut body = vec![text("h1", &self.title), self.provenance()];
        if !verdict.is_empty() {
            body.push(classed(
                "section",
                "verdict",
                &(text("h2", "Verdict") + &sentences(&verdict)),
            ));
        }
        body.extend([text("h2", "Pages"), heat_map(&Matrix::new(&labels, self))]);
        body.extend(self.tables.iter().map(|(heading, rows)| text("h2", heading) + &table(rows)));
        for (number, case) in self.cases.iter().enumerate() {
            let section = section(&labels, case, self.cases.len() > 1);
            body.push(format!("<section id=\"case-{number}\">{section}</section>"));
        }
        document(&self.title, &body)
    }

    /// An SVG image of each case's leaves under each arm, coloured by fill.
    pub fn leaf_map_svg(&self) -> String {
        let labels = Labels::of(self);
        let title = |case: &Case| format!("{}: {}", case.name, labels.shared(case));
        let cases = self.cases.iter().map(|case| (Some(title(case)), labels.arms(case)));
        leaf_map::draw(&cases.collect::<Vec<_>>()) + "\n"
    }

    fn provenance(&self) -> String {
        let seed = self.seed.map(|seed| seed.to_string());
        let facts = [("seed", &seed), ("commit", &self.commit), ("machine", &self.machine)];
        let given =
            facts.iter().filter_map(|(name, fact)| Some(format!("{name} {}", fact.as_ref()?)));
        aside(&given.collect::<Vec<_>>().join(" \u{b7} "))
    }
}

/// A page with one case has its verdict at the top already, so only others repeat theirs here.
fn section(labels: &Labels, case: &Case, with_verdict: bool) -> String {
    let arms = labels.arms(case);
    let mut parts = vec![
        text("h2", &case.name),
        aside(&labels.shared(case)),
        table(&tables::results(labels.heading(), &arms)),
    ];
    if with_verdict {
        parts.push(sentences(&verdict::of_case(labels, case)));
    }
    let faults = arms.iter().flat_map(|(_, outcome)| &outcome.first_policy_faults);
    parts.extend(faults.map(|fault| classed("p", "fault", &markup(fault))));
    for (layout, ranked) in tables::by_layout(&case.advice) {
        parts.push(text("h3", &format!("Advice for the {layout} layout")));
        parts.extend([table(&tables::advice(ranked)), sentences(&verdict::of_advice(ranked))]);
    }
    let lines: Vec<_> = arms.iter().map(|(name, outcome)| (&**name, &*outcome.growth)).collect();
    if lines.iter().any(|(_, growth)| !growth.is_empty()) {
        parts.extend([text("h3", "Growth"), curves::curves(&lines)]);
    }
    if arms.iter().any(|(_, outcome)| outcome.explanation.is_some()) {
        let figures = Explained::new(&arms).with_splits().with_bytes().with_costs().table;
        parts.extend([text("h3", "Leaves by fill"), charts::histograms(&arms)]);
        parts.extend([text("h3", "Map of the leaves"), leaf_map::draw(&[(None, arms.clone())])]);
        parts.extend([text("h3", "Where the bytes went"), charts::byte_use(&arms)]);
        if arms.iter().any(|(_, outcome)| outcome.has_moves()) {
            parts.extend([text("h3", "What wrote the log"), charts::log_use(&arms)]);
        }
        let summary = text("summary", "Splits, bytes and costs in figures");
        parts.push(element("details", &(summary + &table(&figures))));
    }
    parts.join("\n")
}

fn heat_map(matrix: &Matrix<'_>) -> String {
    let headings: String = matrix.arms.iter().map(|arm| text("th", arm)).collect();
    let mut rows = vec![element("th", "") + &headings];
    for (number, (name, pages)) in matrix.cases.iter().enumerate() {
        let cells = pages.iter().enumerate().map(|(arm, own)| {
            let against = own.zip(pages[0]).filter(|_| arm > 0).map(|(own, base)| ratio(own, base));
            heat_cell(&own.map_or(String::new(), thousands), against)
        });
        let link = format!("<a href=\"#case-{number}\">{}</a>", markup(name));
        rows.push(element("th", &link) + &cells.collect::<String>());
    }
    let summary_row = |name, pick: fn(Summary<&str>) -> f64| {
        let ratios = (0..matrix.arms.len()).map(|arm| matrix.summary(arm).filter(|_| arm > 0));
        text("th", name) + &ratios.map(|of| heat_cell("", of.map(pick))).collect::<String>()
    };
    if matrix.cases.len() > 1 && matrix.arms.len() > 1 {
        rows.push(summary_row("geometric mean", |summary| summary.mean));
        rows.push(summary_row("worst case", |summary| summary.highest.1));
    }
    let rows: String = rows.iter().map(|row| element("tr", row) + "\n").collect();
    let legend = "Each against the first column: blue is smaller, and orange larger.";
    classed("div", "scroll", &classed("table", "heat", &rows)) + &aside(legend)
}

fn heat_cell(figure: &str, ratio: Option<f64>) -> String {
    let Some(ratio) = ratio else { return text("td", figure) };
    let strength = (ratio.log(FULL_COLOUR).abs()).min(1.0);
    let (hue, lightness) = (if ratio < 1.0 { 205 } else { 24 }, 97.0 - 35.0 * strength);
    let saturation = if ratio == 1.0 { 0 } else { 75 };
    let content = format!("{} {}", markup(figure), text("b", &change(ratio)));
    format!("<td style=\"background:hsl({hue} {saturation}% {lightness:.0}%)\">{content}</td>")
}

/// A paragraph each, with what is between backquotes set as code.
fn sentences(sentences: &[String]) -> String {
    let paragraph = |sentence: &String| {
        let pieces = sentence.split('`').enumerate();
        let pieces =
            pieces.map(|(at, piece)| if at % 2 == 1 { text("code", piece) } else { markup(piece) });
        element("p", &pieces.collect::<String>())
    };
    sentences.iter().map(paragraph).collect()
}
