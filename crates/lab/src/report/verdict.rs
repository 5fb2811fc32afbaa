//! Says in sentences what the figures show.
//!
//! Only sizes and the log's bytes are judged: they repeat exactly, and one run's times do not.

use highkey_print::{change, counted, thousands};

use super::figures::{fewer_or_more, on_or_off, ratio};
use super::labels::{Labels, Named, SEPARATOR};
use super::{Case, Report, as_found, tables};
use crate::statistics::Summary;
use crate::{Advice, Layout};

/// Sizes closer than this are not worth a change of policy.
const NEGLIGIBLE: f64 = 0.01;
/// An average over waves of splits is rougher than that.
const NEGLIGIBLE_ADVICE: f64 = 0.02;

impl Report {
    /// The conclusion on sizes, a sentence at a time. Over several cases it gives each arm's
    /// geometric mean against the first arm, with its best and worst case, the smallest first.
    pub fn verdict(&self) -> Vec<String> {
        let labels = Labels::of(self);
        let mut sentences = self.as_found.as_ref().map_or(Vec::new(), as_found::sentences);
        sentences.extend(labels.are_replays.then(|| as_found::REPLAYS.into()));
        sentences.extend(match &self.cases[..] {
            [case] => of_case(&labels, case),
            _ => Matrix::new(&labels, self).sentences(),
        });
        sentences
    }
}

/// Compares the arms within each layout, and then the layouts' winners, so that a layout's gain is
/// not credited to a policy.
pub(super) fn of_case(labels: &Labels, case: &Case) -> Vec<String> {
    let arms = labels.arms(case);
    let mut layouts: Vec<Vec<Named<'_>>> = Vec::new();
    for arm in &arms {
        match layouts.iter_mut().find(|group| group[0].1.layout == arm.1.layout) {
            Some(group) => group.push(arm.clone()),
            None => layouts.push(vec![arm.clone()]),
        }
    }
    let within = |group: &Vec<Named<'_>>| match layouts.len() {
        1 => contest(group),
        _ => contest_within_layout(group),
    };
    let mut sentences: Vec<_> = layouts.iter().filter_map(within).collect();
    sentences.extend(layouts.iter().flat_map(|group| prices(group)));
    let winners: Vec<_> = layouts.iter().filter_map(|group| smallest(group).cloned()).collect();
    sentences.extend(contest(&winners).map(|sentence| format!("Between layouts: {sentence}")));
    sentences.extend(
        smallest(&arms).filter(|_| !labels.are_replays).map(|best| headroom(best, arms.len() == 1)),
    );
    let is_version3 = |(_, outcome): &Named<'_>| outcome.layout == Layout::Postgres11;
    if arms.iter().any(is_version3) {
        let words = "In the postgres11 layout, `default` and `postgres` mean PostgreSQL 11's own";
        sentences.push(format!("{words} split rule, the `postgres11` policy."));
    }
    sentences
}

/// What spreading and merging gained and cost, against the smallest arm that did least of them.
fn prices(arms: &[Named<'_>]) -> Vec<String> {
    let moves = |(_, it): &Named<'_>| (it.total_spreads() > 0, it.total_merges() > 0);
    let Some(plain) = arms.iter().min_by_key(|arm| (moves(arm), arm.1.pages)) else {
        return vec![];
    };
    let price = |(name, outcome): &Named<'_>| {
        let counts = [(outcome.total_spreads(), "spread"), (outcome.total_merges(), "merge")];
        let made = list(counts.into_iter().filter(|it| it.0 > 0).map(|(n, noun)| counted(n, noun)));
        let leaves = match ratio(outcome.leaf_pages, plain.1.leaf_pages) {
            1.0 => "as many leaves as".into(),
            ratio => format!("{} leaves than", fewer_or_more(ratio)),
        };
        let log = outcome.log_bytes as f64 / plain.1.log_bytes as f64;
        format!("With {made}, `{name}` has {leaves} `{}`, for {log:.2} times the log.", plain.0)
    };
    arms.iter().filter(|arm| moves(arm) != moves(plain)).map(price).collect()
}

fn smallest<'a, 'b>(arms: &'a [Named<'b>]) -> Option<&'a Named<'b>> {
    arms.iter().min_by_key(|(_, outcome)| outcome.pages)
}

/// Names the layout once, instead of in each arm's name.
fn contest_within_layout(arms: &[Named<'_>]) -> Option<String> {
    let layout = arms.first()?.1.layout;
    let prefix = format!("{layout}{SEPARATOR}");
    let short = arms.iter().map(|(name, outcome)| (name.replacen(&prefix, "", 1), *outcome));
    contest(&short.collect::<Vec<_>>()).map(|sentence| format!("Layout {layout}: {sentence}"))
}

/// Which of two or more arms is smallest, and by how much.
fn contest(arms: &[Named<'_>]) -> Option<String> {
    let mut ranked: Vec<_> = arms.iter().map(|(name, outcome)| (name, outcome.pages)).collect();
    ranked.sort_by_key(|&(_, pages)| pages);
    let &(_, fewest) = ranked.first().filter(|_| arms.len() > 1)?;
    let level = ranked.partition_point(|&(_, pages)| ratio(pages, fewest) < 1.0 + NEGLIGIBLE);
    let (leaders, behind) = ranked.split_at(level);
    let names = names_of(leaders);
    let is_exact = leaders.iter().all(|&(_, pages)| pages == fewest);
    let size = counted(fewest, "page");
    let size = if is_exact { size } else { format!("{size} or within 1% of that") };
    if behind.is_empty() {
        return Some(format!("{names} tie, at {size}."));
    }
    // The runner-up and the last say enough.
    let steps: Vec<_> = behind.chunk_by(|a, b| a.1 == b.1).collect();
    let shown = steps.iter().enumerate().filter(|&(at, _)| at == 0 || at + 1 == steps.len());
    let margins = shown.map(|(_, equals)| {
        format!("{} than {}", fewer_or_more(ratio(fewest, equals[0].1)), names_of(equals))
    });
    let verb = if leaders.len() == 1 { "is" } else { "are" };
    Some(format!("{names} {verb} smallest, at {size}: {}.", list(margins)))
}

fn names_of(arms: &[(&String, u32)]) -> String {
    list(arms.iter().map(|(name, _)| format!("`{name}`")))
}

/// What a rebuild would still gain over the best arm.
fn headroom((name, outcome): &Named<'_>, alone: bool) -> String {
    let fill = format!("leaves are {:.0}% full", outcome.leaf_density);
    let state = match alone {
        true => format!("`{name}` takes {}, and its {fill}", counted(outcome.pages, "page")),
        false => format!("Under `{name}`, {fill}"),
    };
    match outcome.rebuilt_pages.map(|rebuilt| (rebuilt, ratio(rebuilt, outcome.pages))) {
        Some((rebuilt, ratio)) if ratio <= 1.0 - NEGLIGIBLE => {
            let (pages, gain) = (counted(rebuilt, "page"), fewer_or_more(ratio));
            format!("{state}; a rebuild would take {pages}, {gain}.")
        }
        Some(_) => format!("{state}; a rebuild would gain nothing."),
        None => format!("{state}."),
    }
}

/// What to do, from one layout's ranked advice.
pub(super) fn of_advice(ranked: &[Advice]) -> Vec<String> {
    let (mut sentences, mut named) = (Vec::new(), Vec::<&Advice>::new());
    let Some(start) = ranked.iter().find(|advice| advice.starting_point) else { return sentences };
    for (constraint, pick) in tables::picks(ranked) {
        if pick.ratio <= 1.0 - NEGLIGIBLE_ADVICE && !named.contains(&pick) {
            let changes = [
                (pick.reordered, format!("columns {}", tables::column_names(&pick.key))),
                (pick.policy != start.policy, format!("policy `{}`", pick.policy)),
                (pick.fillfactor != start.fillfactor, format!("fill factor {}", pick.fillfactor)),
                (pick.dedup != start.dedup, format!("deduplication {}", on_or_off(pick.dedup))),
                (pick.upkeep != start.upkeep, format!("upkeep {}", on_or_off(pick.upkeep))),
            ];
            let changes = list(changes.into_iter().filter_map(|(made, text)| made.then_some(text)));
            let gain = fewer_or_more(pick.ratio);
            let price = match pick.spreads + pick.merges {
                0 => String::new(),
                _ => format!(", and {:.2} times the log", pick.log_ratio),
            };
            sentences
                .push(format!("{constraint}: {changes}, for {gain} pages as it grows{price}."));
            named.push(pick);
        }
    }
    if named.is_empty() {
        sentences.push("Nothing tried is as much as 2% smaller than the starting point.".into());
    }
    if named.iter().any(|pick| pick.reordered) {
        sentences.push("Another column order serves other queries: check yours first.".into());
    }
    sentences
}

fn list(items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<_> = items.collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// Pages by case and arm. The first arm is the baseline.
pub(super) struct Matrix<'a> {
    pub(super) arms: Vec<String>,
    /// Each case's name, and its pages under each arm that ran it.
    pub(super) cases: Vec<(&'a str, Vec<Option<u32>>)>,
}

impl<'a> Matrix<'a> {
    pub(super) fn new(labels: &Labels, report: &'a Report) -> Matrix<'a> {
        let named: Vec<_> = report.cases.iter().map(|case| labels.arms(case)).collect();
        let mut arms: Vec<String> = Vec::new();
        for (name, _) in named.iter().flatten() {
            if !arms.contains(name) {
                arms.push(name.clone());
            }
        }
        let cases = report.cases.iter().zip(&named).map(|(case, ran)| {
            let pages = |arm| ran.iter().find(|(name, _)| name == arm).map(|(_, o)| o.pages);
            (&*case.name, arms.iter().map(pages).collect())
        });
        Matrix { cases: cases.collect(), arms }
    }

    /// An arm's size against the baseline's, in each case that both ran.
    fn ratios(&self, arm: usize) -> impl Iterator<Item = (&'a str, f64)> {
        self.cases
            .iter()
            .filter_map(move |(name, pages)| Some((*name, ratio(pages[arm]?, pages[0]?))))
    }

    pub(super) fn summary(&self, arm: usize) -> Option<Summary<&'a str>> {
        Summary::of(self.ratios(arm))
    }

    fn sentences(&self) -> Vec<String> {
        let sentence = |arm: usize| {
            let (name, baseline) = (&self.arms[arm], &self.arms[0]);
            let Summary { mean, lowest: best, highest: worst } = self.summary(arm)?;
            if (best.1, worst.1) == (1.0, 1.0) {
                return Some(format!("`{name}` takes as many pages as `{baseline}` everywhere."));
            }
            let (mean, cases) = (fewer_or_more(mean), thousands(self.ratios(arm).count() as u64));
            let [best, worst] = [best, worst].map(|(case, r)| format!("{case} ({})", change(r)));
            Some(format!(
                "`{name}` takes {mean} pages than `{baseline}` (geometric mean of {cases}). \
                 Best: {best}. Worst: {worst}."
            ))
        };
        let mean = |&arm: &usize| self.summary(arm).map_or(f64::INFINITY, |of| of.mean);
        let mut arms: Vec<_> = (1..self.arms.len()).collect();
        arms.sort_by(|a, b| mean(a).total_cmp(&mean(b)));
        arms.into_iter().filter_map(sentence).collect()
    }
}
