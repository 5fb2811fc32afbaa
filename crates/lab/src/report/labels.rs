//! Names arms by what sets them apart, and says once what they share.

use highkey_print::{bytes, counted};

use super::figures::on_or_off;
use super::{Case, Report};
use crate::{Explanation, Layout, Outcome};

/// Between the parts of an arm's name.
pub(super) const SEPARATOR: &str = " / ";

/// A variable of an experiment.
#[derive(Clone, Copy, PartialEq)]
enum Variable {
    Layout,
    Policy,
    FillFactor,
    Dedup,
    Threads,
    Cache,
    Upkeep,
}

impl Variable {
    const ALL: [Variable; 7] = {
        use Variable::*;
        [Layout, Policy, FillFactor, Dedup, Threads, Cache, Upkeep]
    };

    fn of(self, outcome: &Outcome) -> String {
        match self {
            Variable::Layout => outcome.layout.to_string(),
            Variable::Policy => outcome.policy.clone(),
            Variable::FillFactor => format!("fill {}", outcome.fillfactor),
            Variable::Dedup => if outcome.dedup { "dedup" } else { "no dedup" }.into(),
            Variable::Threads => counted(outcome.threads as u64, "thread"),
            Variable::Cache => format!("cache {}", bytes(outcome.cache_bytes as u64)),
            Variable::Upkeep => format!("upkeep {}", on_or_off(outcome.upkeep)),
        }
    }

    /// Whether a layout can deduplicate is no choice of the user's, so that does not count.
    /// Nor does the upkeep that comes with a layout or a chain.
    fn varies_in(self, case: &Case) -> bool {
        let comparable = |a: &Outcome, b: &Outcome| match self {
            Variable::Dedup => a.layout == b.layout,
            Variable::Upkeep => a.layout == b.layout && a.policy == b.policy,
            _ => true,
        };
        let differ = |a, b| comparable(a, b) && self.of(a) != self.of(b);
        case.outcomes.iter().any(|a| case.outcomes.iter().any(|b| differ(a, b)))
    }
}

/// The variables that differ between the arms of a report, and always the policy.
pub(super) struct Labels {
    varied: Vec<Variable>,
    /// Whether the arms replay a file, whose own size the report gives.
    pub(super) are_replays: bool,
}

/// An outcome and its arm's name, which no other in its case has.
pub(super) type Named<'a> = (String, &'a Outcome);

/// The arms that have an explanation.
pub(super) fn explained<'a>(
    arms: &'a [Named<'a>],
) -> impl Iterator<Item = (&'a str, &'a Outcome, &'a Explanation)> + Clone {
    arms.iter()
        .filter_map(|(name, outcome)| Some((&**name, *outcome, outcome.explanation.as_ref()?)))
}

impl Labels {
    pub(super) fn of(report: &Report) -> Labels {
        let varies = |variable: &Variable| {
            *variable == Variable::Policy || report.cases.iter().any(|c| variable.varies_in(c))
        };
        let varied = Variable::ALL.into_iter().filter(varies).collect();
        Labels { varied, are_replays: report.as_found.is_some() }
    }

    /// The heading of a column of names.
    pub(super) fn heading(&self) -> &'static str {
        match self.varied[..] {
            [Variable::Policy] => "policy",
            [Variable::Layout, Variable::Policy] => "layout / policy",
            _ => "arm",
        }
    }

    pub(super) fn arms<'a>(&self, case: &'a Case) -> Vec<Named<'a>> {
        let name =
            |outcome| self.varied.iter().map(|v| v.of(outcome)).collect::<Vec<_>>().join(SEPARATOR);
        let names: Vec<String> = case.outcomes.iter().map(name).collect();
        let numbered = names.iter().enumerate().map(|(at, name)| {
            match names[..at].iter().filter(|earlier| *earlier == name).count() {
                0 => name.clone(),
                twins => format!("{name} #{}", twins + 1),
            }
        });
        numbered.zip(&case.outcomes).collect()
    }

    /// What a case's arms have in common, such as `20,000 rows, packed layout, fill factor 90`.
    pub(super) fn shared(&self, case: &Case) -> String {
        let Some(first) = case.outcomes.first() else { return "no results".into() };
        let could_deduplicate = case.outcomes.iter().find(|o| o.layout != Layout::Postgres11);
        let settings = [
            (Variable::Layout, true, format!("{} layout", first.layout)),
            (Variable::FillFactor, true, format!("fill factor {}", first.fillfactor)),
            (Variable::Dedup, could_deduplicate.is_some_and(|o| !o.dedup), "no dedup".into()),
            (Variable::Threads, first.threads > 1, Variable::Threads.of(first)),
        ];
        let shown =
            settings.into_iter().filter(|(v, notable, _)| *notable && !self.varied.contains(v));
        let parts = [counted(first.rows, "row")].into_iter().chain(shown.map(|(.., text)| text));
        parts.collect::<Vec<_>>().join(", ")
    }
}
