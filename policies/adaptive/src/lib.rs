#![doc = include_str!("../README.md")]

mod cut;
mod group;
mod history;
mod run;

use highkey_policy::{Answer, Item, Plugin, SettingError, Settings, SplitPolicy, SplitView};

use cut::Course;
use group::Group;
use history::History;
use run::Run;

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
        let group = Group::extended_by(view, new);
        let by_row_ids = History::read(view.items(), new)
            .and_then(|history| follow(view, &history, group.as_ref(), fill));
        // A new lowest key gets the mirror image of the rightmost leaf's rule.
        let as_lowest = (page.leftmost && new == 0).then_some(Answer::Aim(1.0 - fill));
        by_row_ids.or_else(|| group?.choose(fill)).or(as_lowest).unwrap_or(Answer::Pass)
    }
}

fn follow(
    view: &SplitView<'_>,
    history: &History,
    group: Option<&Group<'_>>,
    fill: f64,
) -> Option<Answer> {
    let ours = |run: &Run| {
        !is_mere_duplicates(view, history, run) && !is_contradicted(view, history, group, run)
    };
    if let Some(run) = Run::lasting(history).or_else(|| Run::ragged(history)) {
        return Course::new(view, history, Some(run).filter(ours)?).choose(fill);
    }
    let burst = Run::burst(history).filter(|burst| ours(burst) && !view.page().rightmost)?;
    Some(Answer::Aim(cut::aim_for_burst(history, burst, fill)))
}

/// Whether the place of the new key speaks against a run that the row ids show.
///
/// After a vacuum, a new row may take an id below all of the page's. Read as a clock that falls,
/// the ids then show the page's oldest rows as its newest, and an old run as one that goes the
/// other way. A true run would have the new key at its head.
fn is_contradicted(
    view: &SplitView<'_>,
    history: &History,
    group: Option<&Group<'_>>,
    run: &Run,
) -> bool {
    let (head, near) = (history.samples()[run.head].item, view.items().len() / 16 + 1);
    let is_elsewhere = view.page().new_item.is_some_and(|new| new.abs_diff(head) > near);
    group.is_some_and(|group| group.ascends != run.ascends)
        || history.ids_fall && run.alone && is_elsewhere
}

/// Whether a run lies within one key, and is better left alone.
///
/// The rest of the chain does well by rows that are added to a key's end. And a key's rows are in
/// the order of their ids however they arrived, so only a new lowest id shows that they descend.
fn is_mere_duplicates(view: &SplitView<'_>, history: &History, run: &Run) -> bool {
    let [tail, head] = [run.tail, run.head].map(|sample| history.samples()[sample].item);
    let (items, page) = (view.items(), view.page());
    let repeats = |item: &Item| item.shared_columns >= page.key_columns;
    let leads = |new: usize| items.iter().all(|item| item.lowest_tid >= items[new].lowest_tid);
    items[tail.min(head)..=tail.max(head)][1..].iter().all(repeats)
        && (run.ascends || !page.new_item.is_some_and(leads))
}

impl Plugin for Adaptive {
    const NAME: &str = "adaptive";
    const DESCRIPTION: &str = "Finds runs of keys, and fills the pages they leave";

    fn new(_settings: &Settings<'_>) -> Result<Self, SettingError> {
        Ok(Self)
    }
}

highkey_policy::export_policy!(Adaptive);

#[cfg(test)]
mod tests;
