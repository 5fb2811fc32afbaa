//! What a tree counts and reports as it works.

use std::collections::BTreeMap;

use highkey_core::{Counter, PageId};
use highkey_page::Pivot;
use highkey_policy::{Decision, Fault, SplitView};
use parking_lot::Mutex;

/// How many policy faults are kept as examples.
const FAULTS_KEPT: usize = 8;

/// What a tree has done since it was opened.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TreeStats {
    /// Pages that lookups, scans, inserts and deletes have searched, by latch or by snapshot.
    pub pages_visited: u64,
    /// Splits on all levels, by the policy that chose the cut; [`TreeStats::UNDECIDED`] if none did.
    pub splits: BTreeMap<String, u64>,
    /// Splits, by the last policy that changed the aim. Those where none did are left out.
    pub aims: BTreeMap<String, u64>,
    /// Splits made without the new item, because no cut could hold it.
    pub splits_without_item: u64,
    /// Splits whose parent could not be updated at once. A later writer does it.
    pub splits_left_incomplete: u64,
    /// Answers that were set aside because a policy panicked or chose the impossible.
    pub policy_faults: u64,
    /// The first few of those.
    pub first_policy_faults: Vec<Fault>,
}

impl TreeStats {
    /// Stands for the deciding policy when none decided, and the middle legal point was taken.
    pub const UNDECIDED: &str = "(middle)";
}

/// One split, as an [observer](crate::Tree::set_observer) sees it.
#[non_exhaustive]
pub struct SplitEvent<'a> {
    /// The page that split, and now holds the left half.
    pub left: PageId,
    /// The new page.
    pub right: PageId,
    /// What the policies were shown.
    pub view: &'a SplitView<'a>,
    /// What they made of it.
    pub decision: &'a Decision,
    /// The boundary between the halves.
    pub pivot: &'a Pivot,
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(crate) pages_visited: Counter,
    /// Everything that is counted only at a split.
    rare: Mutex<TreeStats>,
}

impl Counters {
    pub(crate) fn read(&self) -> TreeStats {
        TreeStats { pages_visited: self.pages_visited.get(), ..self.rare.lock().clone() }
    }

    pub(crate) fn count_split(&self, event: &SplitEvent<'_>) {
        let (stats, decision) = (&mut *self.rare.lock(), event.decision);
        raise(&mut stats.splits, decision.decided_by.as_deref().unwrap_or(TreeStats::UNDECIDED));
        if let Some(name) = &decision.aimed_by {
            raise(&mut stats.aims, name);
        }
        stats.splits_without_item += u64::from(event.view.page().new_item.is_none());
        stats.policy_faults += decision.faults.len() as u64;
        let room = FAULTS_KEPT - stats.first_policy_faults.len();
        stats.first_policy_faults.extend(decision.faults.iter().take(room).cloned());
    }

    pub(crate) fn count_incomplete_split(&self) {
        self.rare.lock().splits_left_incomplete += 1;
    }
}

fn raise(counts: &mut BTreeMap<String, u64>, name: &str) {
    match counts.get_mut(name) {
        Some(count) => *count += 1,
        None => drop(counts.insert(name.to_owned(), 1)),
    }
}
