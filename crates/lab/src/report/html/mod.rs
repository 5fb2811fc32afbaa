//! A report as one web page, with no script and nothing to fetch.
//!
//! Helpers that take `content` escape it. Those that take `inner` expect finished markup.

pub(super) mod charts;
pub(super) mod curves;
pub(super) mod leaf_map;
mod svg;

use super::escape::markup;
use super::figures::{change, ratio, thousands};
use super::labels::Labels;
use super::sheets::{self, Explained};
use super::verdict::{self, Matrix, Summary};
use super::{Case, Report, Table};

const HEAD: &str = concat!(
    r#"<!doctype html><html lang="en"><head><meta charset="utf-8">"#,
    r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#,
    r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#,
    "\n<style>\n",
    include_str!("style.css"),
    "</style>\n",
);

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

/// A whole page, of finished markup.
pub fn document(title: &str, inner: &[String]) -> String {
    let (title, body) = (text("title", title), inner.join("\n"));
    format!("{HEAD}{title}</head>\n<body><main>\n{body}\n</main></body></html>\n")
}

fn section(labels: &Labels, case: &Case, with_verdict: bool) -> String {
    let arms = labels.arms(case);
    let mut parts = vec![
        text("h2", &case.name),
        aside(&labels.shared(case)),
        table(&sheets::results(labels.heading(), &arms)),
    ];
    if with_verdict {
        parts.push(sentences(&verdict::of_case(labels, case)));
    }
    let faults = arms.iter().flat_map(|(_, outcome)| &outcome.first_policy_faults);
    parts.extend(faults.map(|fault| classed("p", "fault", &markup(fault))));
    for (layout, ranked) in sheets::by_layout(&case.advice) {
        parts.push(text("h3", &format!("Advice for the {layout} layout")));
        parts.extend([table(&sheets::advice(ranked)), sentences(&verdict::of_advice(ranked))]);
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
    let summary_row = |name, pick: fn(Summary<'_>) -> f64| {
        let ratios = (0..matrix.arms.len()).map(|arm| matrix.summary(arm).filter(|_| arm > 0));
        text("th", name) + &ratios.map(|of| heat_cell("", of.map(pick))).collect::<String>()
    };
    if matrix.cases.len() > 1 && matrix.arms.len() > 1 {
        rows.push(summary_row("geometric mean", |summary| summary.geometric_mean));
        rows.push(summary_row("worst case", |summary| summary.worst.0));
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

/// A table that scrolls if it is too wide.
pub fn table(table: &Table) -> String {
    let figures = table.figure_columns();
    let rows = table.rows.iter().enumerate().map(|(at, row)| {
        let tag = if at == 0 { "th" } else { "td" };
        let cells = row.iter().zip(&figures).map(|(cell, &is_figure)| match is_figure {
            true => classed(tag, "figure", &markup(cell)),
            false => text(tag, cell),
        });
        element("tr", &cells.collect::<String>()) + "\n"
    });
    classed("div", "scroll", &element("table", &rows.collect::<String>()))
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

/// A line in small print.
pub fn aside(content: &str) -> String {
    classed("p", "aside", &markup(content))
}

/// An element that holds text.
pub fn text(tag: &str, content: &str) -> String {
    element(tag, &markup(content))
}

/// An element that holds markup.
pub fn element(tag: &str, inner: &str) -> String {
    format!("<{tag}>{inner}</{tag}>")
}

/// The same, with a class.
pub fn classed(tag: &str, class: &str, inner: &str) -> String {
    format!("<{tag} class=\"{class}\">{inner}</{tag}>")
}
