//! Finds ascending and descending runs of keys from their row ids, and fills the pages they leave.
//!
//! Row ids are read as times of arrival, so the keys' types, widths and columns do not matter.
//! Where the ids show no run, it passes. Like every policy, it knows only the view, not the page's
//! layout.
//!
//! ```
//! use highkey_policy::testing::check;
//! use highkey_policy_adaptive::Adaptive;
//!
//! // Keys 1 to 12 are arriving in order, just below eight older rows: the run gets the page.
//! check::<Adaptive>("", "", "1..11 *12 | 90x8@0");
//! ```

mod cut;
mod history;
mod run;

use highkey_policy::{Answer, Plugin, SettingError, Settings, SplitPolicy, SplitView};

use cut::Course;
use history::History;
use run::{MAJORITY, Run};

/// The `adaptive` policy.
#[derive(Clone, Copy, Debug)]
pub struct Adaptive;

impl SplitPolicy for Adaptive {
    fn choose(&self, view: &SplitView<'_>, _aim: f64) -> Answer {
        let page = view.page();
        let Some(new) = page.new_item.filter(|_| page.is_leaf()) else {
            return Answer::Pass;
        };
        // A low fill factor must not make a run's pages emptier than an even split would.
        let fill = page.fill_factor.max(0.5);
        // A new lowest key mirrors the rightmost leaf's rule, and needs no row ids.
        let lowest = page.leftmost && new == 0;
        let otherwise = if lowest { Answer::Aim(1.0 - fill) } else { Answer::Pass };
        follow_runs(view, new, fill).unwrap_or(otherwise)
    }
}

/// Cuts for the run whose head is nearest the middle, if runs explain the page's recent growth.
fn follow_runs(view: &SplitView<'_>, new: usize, fill: f64) -> Option<Answer> {
    let history = History::read(view.items(), new)?;
    let samples = history.samples().len();
    let (mut count, mut explained) = (0, 0);
    let tally = |run: &Run| (count, explained) = (count + 1, explained + run.len);
    let off_middle = |run: &Run| (2 * run.head + 1).abs_diff(samples);
    let run = run::runs(&history).inspect(tally).min_by_key(off_middle)?;
    let alone = count == 1;
    if (explained as f64) < MAJORITY * (samples / 2) as f64 || alone && run.is_burst(&history) {
        return None;
    }
    Course::new(view, &history, run).choose(fill, alone)
}

impl Plugin for Adaptive {
    const NAME: &str = "adaptive";
    const DESCRIPTION: &str =
        "Finds runs of keys from their row ids, and fills the pages they leave";

    fn new(_settings: &Settings<'_>) -> Result<Self, SettingError> {
        Ok(Self)
    }
}

highkey_policy::export_policy!(Adaptive);
