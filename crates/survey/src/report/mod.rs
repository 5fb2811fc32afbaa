//! A survey as text, JSON, CSV or a web page. In each, `highkey-print` escapes the names.

mod csv;
mod html;

use std::io::{self, Write};

use highkey_print::{Table, counted, file_size, printable, prose, thousands, write_json};

use crate::advice::{ANOTHER_POLICY, LEAVE, REINDEX};
use crate::{Advice, Cause, Finding, Survey};

const ESTIMATE: &str = "A size after ~ is an estimate.";

impl Survey {
    /// A table of all indexes, then the advice for each that needs more than leaving alone.
    pub fn text(&self) -> String {
        let mut paragraphs = vec![format!("{}\n", printable(&self.title()))];
        if !self.indexes.is_empty() {
            paragraphs.push(self.ranking().to_string());
        }
        paragraphs.push(prose(self.verdict()));
        for finding in self.indexes.iter().filter(|finding| finding.needs_words()) {
            let mut lines = prose(finding.diagnosis());
            for advice in &finding.advice {
                lines += &prose(vec![advice.sentence()]);
                lines.extend(advice.sql.iter().map(|sql| format!("    {sql}\n")));
            }
            let indented: String = lines.lines().map(|line| format!("  {line}\n")).collect();
            paragraphs.push(format!("{}\n{indented}", printable(&finding.full_name())));
        }
        if !self.skipped.is_empty() {
            paragraphs.push(self.skipped_table().to_string());
        }
        paragraphs.join("\n")
    }

    /// Writes `{"indexes": [...]}`, with the other fields beside it.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        write_json(out, self)
    }

    fn title(&self) -> String {
        format!("B-tree indexes of {}, PostgreSQL {}", self.database, self.server_version)
    }

    fn ranking(&self) -> Table {
        let mut table =
            Table::new(["index", "size", "rebuilt", "to win", "share", "mostly", "advice"]);
        for finding in &self.indexes {
            let (gain, mark) = (finding.pages_to_win(), if finding.exact { "" } else { "~" });
            let if_gain = |text: String| if gain > 0 { text } else { "-".into() };
            table.push([
                finding.full_name(),
                file_size(finding.pages),
                format!("{mark}{}", file_size(finding.rebuilt_pages)),
                if_gain(file_size(gain)),
                if_gain(format!("{:.0}%", 100.0 * gain as f64 / finding.pages as f64)),
                if_gain(finding.causes.largest().map_or("-", Cause::name).into()),
                finding.actions(),
            ]);
        }
        table
    }

    fn verdict(&self) -> Vec<String> {
        if self.indexes.is_empty() {
            return vec!["No index was surveyed.".into()];
        }
        let to_rebuild =
            self.indexes.iter().filter(|it| it.advice.iter().any(|it| it.action == REINDEX));
        let mut sentences = vec![format!(
            "Surveyed: {}, of {} in all. Rebuilding them all would win {}.",
            match self.indexes.len() {
                1 => "1 index".into(),
                count => format!("{count} indexes"),
            },
            file_size(self.indexes.iter().map(|finding| finding.pages).sum()),
            file_size(self.indexes.iter().map(Finding::pages_to_win).sum())
        )];
        sentences.push(match to_rebuild.clone().count() {
            0 => "None is worth rebuilding as it is.".into(),
            count => {
                let gain = file_size(to_rebuild.map(Finding::pages_to_win).sum());
                format!("Worth rebuilding: {count}, for {gain}.")
            }
        });
        sentences
            .extend(self.indexes.iter().any(|finding| !finding.exact).then(|| ESTIMATE.into()));
        sentences.extend(self.notes.iter().cloned());
        sentences.extend(self.interrupted.iter().map(|_| "The survey was cut short.".into()));
        sentences
    }

    fn skipped_table(&self) -> Table {
        let mut table = Table::new(["skipped", "because"]);
        for index in &self.skipped {
            table.push([format!("{}.{}", index.schema, index.name), index.reason.clone()]);
        }
        table
    }
}

impl Finding {
    fn full_name(&self) -> String {
        format!("{}.{}", self.schema, self.name)
    }

    fn needs_words(&self) -> bool {
        !self.notes.is_empty() || self.advice.iter().any(|advice| advice.action != LEAVE)
    }

    /// What a stock server's administrator is to do.
    fn actions(&self) -> String {
        let stock = self.advice.iter().filter(|advice| advice.action != ANOTHER_POLICY);
        stock.map(|advice| advice.action).collect::<Vec<_>>().join(", ")
    }

    fn diagnosis(&self) -> Vec<String> {
        let mut parts = self.causes.parts();
        parts.sort_by_key(|&(_, pages)| -pages);
        let costly = parts.iter().filter(|&&(_, pages)| pages > 0);
        let costs: Vec<_> = costly
            .map(|&(cause, pages)| format!("{} {}", cause.name(), file_size(pages as u64)))
            .collect();
        let mut sentence = format!(
            "It has {}, and would have {} once rebuilt.",
            counted(self.pages, "page"),
            thousands(self.rebuilt_pages)
        );
        if !costs.is_empty() {
            sentence += &format!(" Causes: {}.", costs.join(", "));
        }
        std::iter::once(sentence).chain(self.notes.iter().cloned()).collect()
    }
}

impl Advice {
    fn sentence(&self) -> String {
        let (first, rest) = self.action.split_at(1);
        format!("{}{rest}: {}", first.to_uppercase(), self.text)
    }
}
