//! Results as the lab's web page, with the verdicts on times added.

use highkey_lab::Outcome;
use highkey_lab::report::{Case, Report};
use highkey_lab::statistics::CONFIDENCE;

use super::text::tally;
use super::{Axis, Measurement, Results};

impl Results {
    /// One self-contained web page.
    pub fn html(&self) -> String {
        let mut report = Report::new(&self.plan.title);
        let case = |arms: &[Measurement]| {
            Case::new(&arms[0].case, arms.iter().map(|arm| self.labelled(arm)).collect())
        };
        report.cases = self.cases().map(case).collect();
        report.seed = Some(self.plan.seed);
        report.commit =
            self.provenance.first().map(|run| format!("{} ({} build)", run.commit, run.profile));
        report.machine = Some(self.machines());
        if self.has_verdicts() || self.has_moves() {
            let summary =
                |(arm, first)| (format!("{arm} against {first}"), self.summary(arm, first));
            report.tables.extend(self.pairs().into_iter().map(summary));
        }
        if self.has_verdicts() {
            let findings = self.pairs().into_iter().map(|(arm, first)| self.finding(arm, first));
            report.findings.extend(findings);
            let heading =
                format!("Times against the first arm, with {}% intervals", 100.0 * CONFIDENCE);
            report.tables.push((heading, self.verdicts()));
        }
        report.findings.push(format!("Measured with {}.", self.conditions()));
        report.html()
    }

    /// The lab names arms by their outcomes, which know nothing of two of the axes.
    fn labelled(&self, arm: &Measurement) -> Outcome {
        let mut axes = vec![Axis::Policy, Axis::RowIds, Axis::Binding];
        axes.retain(|axis| *axis == Axis::Policy || self.plan.compare.contains(axis));
        let mut outcome = arm.outcome.clone();
        outcome.policy = arm.cell.label(&axes);
        outcome
    }

    fn finding(&self, arm: &str, baseline: &str) -> String {
        let [inserts, lookups] = self.times(arm, baseline).map(|(_, ratios)| tally(&ratios));
        format!(
            "Cases by time, `{arm}` against `{baseline}`. Inserts: {inserts}. Lookups: {lookups}."
        )
    }
}
