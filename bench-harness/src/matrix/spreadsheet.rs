//! Results as CSV: a line for each cell, complete in itself.

use std::io::{self, Write};

use clap::ValueEnum;
use highkey_lab::statistics::Ratio;
use highkey_print::CsvWriter;

use super::cell::name;
use super::{Axis, Measurement, Results};

type Field = (String, String);

impl Results {
    /// Writes a header and a line for each cell. No field can be taken for a formula.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let mut csv = CsvWriter::new(out);
        for (line, result) in self.results.iter().enumerate() {
            let (header, values): (Vec<_>, Vec<_>) = self.fields(result).into_iter().unzip();
            if line == 0 {
                csv.row(header)?;
            }
            csv.row(values)?;
        }
        csv.finish()
    }

    fn fields(&self, result: &Measurement) -> Vec<Field> {
        let (outcome, against) = (&result.outcome, result.against.as_ref());
        let axis = |axis: &Axis| (name(axis).replace('-', "_"), result.cell.value(*axis));
        // Columns that were added later go at the end.
        let first_axes = Axis::value_variants().iter().filter(|&&axis| axis != Axis::Upkeep);
        let mut fields: Vec<_> = first_axes.map(axis).collect();
        fields.extend([
            field("rows", Some(outcome.rows)),
            field("pages", Some(outcome.pages)),
            field("leaf_pages", Some(outcome.leaf_pages)),
            field("levels", Some(outcome.levels)),
            field("leaf_density", Some(format!("{:.2}", outcome.leaf_density))),
            field("splits", Some(outcome.total_splits())),
            field("rebuilt_pages", outcome.rebuilt_pages),
            field("log_bytes", Some(outcome.log_bytes)),
            field("cache_misses", Some(outcome.cache_misses)),
            field("against", against.map(|against| &against.arm)),
            field("pages_ratio", against.map(|against| format!("{:.4}", against.pages))),
        ]);
        fields.extend(timing(
            "insert",
            outcome.insert_ns,
            against.and_then(|against| against.insert),
        ));
        fields.extend(timing(
            "lookup",
            outcome.lookup_ns,
            against.and_then(|against| against.lookup),
        ));
        fields.extend([
            field("seed", Some(self.plan.seed)),
            field("commit", self.provenance.first().map(|run| &run.commit)),
            field("profile", self.provenance.first().map(|run| &run.profile)),
            field("machine", Some(self.machines())),
            axis(&Axis::Upkeep),
            field("free_pages", Some(outcome.free_pages)),
            field("spreads", Some(outcome.total_spreads())),
            field("merges", Some(outcome.total_merges())),
            field("spread_log_bytes", Some(outcome.spread_log_bytes)),
            field("merge_log_bytes", Some(outcome.merge_log_bytes)),
        ]);
        fields
    }
}

fn field(name: &str, value: Option<impl ToString>) -> Field {
    (name.to_owned(), value.map(|value| value.to_string()).unwrap_or_default())
}

fn timing(measure: &str, nanoseconds: f64, ratio: Option<Ratio>) -> [Field; 5] {
    let interval = ratio.and_then(|ratio| ratio.interval);
    [
        ("ns", (nanoseconds > 0.0).then(|| format!("{nanoseconds:.1}"))),
        ("ratio", ratio.map(|ratio| format!("{:.4}", ratio.estimate))),
        ("low", interval.map(|(low, _)| format!("{low:.4}"))),
        ("high", interval.map(|(_, high)| format!("{high:.4}"))),
        ("verdict", ratio.map(|ratio| ratio.verdict().to_string())),
    ]
    .map(|(suffix, value)| field(&format!("{measure}_{suffix}"), value))
}
