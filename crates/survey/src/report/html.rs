//! A survey as one web page, with no script and nothing to fetch.

use highkey_lab::report::charts::{Bar, bars, curves, map_of_leaves};
use highkey_print::html::{aside, classed, document, element, table, text};
use highkey_print::{Table, change, file_size, thousands};

use crate::{Causes, Finding, Replay, Survey};

/// Only the indexes with the most to win get a bar, and a section of their own.
const MOST_BARS: usize = 15;
const MOST_SECTIONS: usize = 100;
/// For what a rebuild keeps, and then for [`Causes::parts`].
const COLOURS: [&str; 5] = ["#1b5c94", "#9c2a1c", "#ee8f3a", "#9aa5b1", "#62b5a0"];

impl Survey {
    /// The ranking, and for each index its causes, advice, map of the leaves and growth curves.
    pub fn html(&self) -> String {
        let verdict = text("h2", "Verdict") + &paragraphs(&self.verdict());
        let mut body = vec![text("h1", &self.title()), classed("section", "verdict", &verdict)];
        if !self.indexes.is_empty() {
            body.extend([text("h2", "Where the pages went"), self.causes_chart()]);
            body.extend([text("h2", "Ranking"), table(&self.ranking())]);
        }
        if !self.skipped.is_empty() {
            body.extend([text("h2", "Not surveyed"), table(&self.skipped_table())]);
        }
        for (number, finding) in self.indexes.iter().take(MOST_SECTIONS).enumerate() {
            body.push(format!("<section id=\"index-{number}\">{}</section>", section(finding)));
        }
        if self.indexes.len() > MOST_SECTIONS {
            body.push(aside(&format!("Only the first {MOST_SECTIONS} indexes are shown in full.")));
        }
        document(&self.title(), &body)
    }

    fn causes_chart(&self) -> String {
        let bar = |finding: &Finding| {
            let costs = finding.causes.parts().map(|(_, pages)| pages.max(0) as u64);
            let kept = finding.pages.saturating_sub(costs.iter().sum());
            let parts = [kept].into_iter().chain(costs).collect();
            Bar { name: finding.full_name(), detail: file_size(finding.pages), parts }
        };
        let names = Causes::default().parts().map(|(cause, _)| cause.name());
        let legend: Vec<_> = ["after a rebuild"].into_iter().chain(names).zip(COLOURS).collect();
        let shown: Vec<_> = self.indexes.iter().take(MOST_BARS).map(bar).collect();
        bars(&shown, &legend, "The pages of the indexes with the most to win, by cause")
    }
}

fn paragraphs(sentences: &[String]) -> String {
    sentences.iter().map(|sentence| text("p", sentence)).collect()
}

fn section(finding: &Finding) -> String {
    let (table_name, rows) = (&finding.table, thousands(finding.rows));
    let facts = format!("On {table_name}: {rows} rows, fill factor {}", finding.fillfactor);
    let mut parts =
        vec![text("h2", &finding.full_name()), aside(&facts), paragraphs(&finding.diagnosis())];
    for advice in &finding.advice {
        parts.push(text("p", &advice.sentence()));
        parts.extend(advice.sql.iter().map(|sql| element("p", &text("code", sql))));
    }
    if let Some(density) = finding.leaf_density.filter(|_| !finding.leaf_map.is_empty()) {
        parts.push(text("h3", &format!("Its leaves, {density:.0}% full")));
        parts.push(map_of_leaves(&finding.leaf_map, finding.leaves_per_cell));
    }
    parts.extend(finding.replay.iter().flat_map(|replay| replays(finding, replay)));
    parts.join("\n")
}

fn replays(finding: &Finding, replay: &Replay) -> [String; 3] {
    const UNCHANGED: &str = "as it is set";
    let mut sizes = Table::new(["", "rebuilt", "replayed", "as it grows", "stock PostgreSQL"]);
    sizes.push([UNCHANGED, &thousands(finding.rebuilt_pages), &thousands(replay.pages), "", "yes"]);
    let mut lines = vec![(UNCHANGED, &replay.growth[..])];
    for it in &replay.alternatives {
        let stock = if it.stock_postgres { "yes" } else { "no" };
        sizes.push([
            &it.change,
            &thousands(it.rebuilt_pages),
            &thousands(it.pages),
            &change(it.ratio),
            stock,
        ]);
        lines.push((&it.change, &it.growth));
    }
    let heading = format!("Pages if its rows were inserted again, in {} order", replay.order);
    [text("h3", &heading), table(&sizes), curves(&lines)]
}
