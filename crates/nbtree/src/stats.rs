//! What a tree counts and reports as it works.

use std::collections::BTreeMap;

use highkey_core::{Counter, Edit, Log, PAGE_SIZE, Page, PageId, PageStore};
use highkey_page::{NodeLayout, Pivot};
use highkey_policy::{Decision, Fault, SplitView};
use parking_lot::Mutex;

use crate::Tree;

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
    /// Full leaves that were spread over their siblings, by the policy that chose to.
    pub spreads: BTreeMap<String, u64>,
    /// Those of the spreads that added a page.
    pub spreads_with_new_page: u64,
    /// Sparse leaves that were merged, by the policy that chose to; [`TreeStats::USUAL`] if none did.
    pub merges: BTreeMap<String, u64>,
    /// Inner pages that were merged.
    pub inner_merges: u64,
    /// Pages put on the free list, whether empty or merged.
    pub pages_freed: u64,
    /// Errors that only kept pages from being spread, merged or freed. The write itself was made.
    pub upkeep_errors: u64,
    /// Answers that were set aside because a policy panicked or chose the impossible.
    pub policy_faults: u64,
    /// The first few of those.
    pub first_policy_faults: Vec<Fault>,
}

impl TreeStats {
    /// Stands for the deciding policy when none decided, and the middle legal point was taken.
    pub const UNDECIDED: &str = "(middle)";

    /// Stands for the deciding policy when all passed, and the usual rule merged a leaf.
    pub const USUAL: &str = "(usual)";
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

/// Which way entries were moved to a page's right siblings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MoveKind {
    /// A full leaf gave some.
    Spread,
    /// A sparse page gave all, and is then freed.
    Merge,
}

/// A page that a spread or a merge changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MovedPage {
    /// Its number.
    pub id: PageId,
    /// The bytes that it used before; `None` if it is new.
    pub used_before: Option<usize>,
    /// The bytes that it uses now; `None` if it was merged away.
    pub used_after: Option<usize>,
}

/// One spread or merge, as an [observer](crate::Tree::set_move_observer) sees it.
#[non_exhaustive]
pub struct MoveEvent<'a> {
    /// Which it is.
    pub kind: MoveKind,
    /// The height of the pages above the leaves. Only a merge is ever above them.
    pub level: u32,
    /// The pages, from left to right, starting with the full or sparse one.
    pub pages: &'a [MovedPage],
    /// The bytes that a page has for items and high key.
    pub capacity: usize,
    /// The new boundaries between the pages that remain.
    pub pivots: &'a [Pivot],
    /// The policy that chose it. `None` for the usual rule, and for an inner page.
    pub decided_by: Option<&'a str>,
    /// For a spread, the full leaf as the policies were shown it.
    pub view: Option<&'a SplitView<'a>>,
    /// The images and patches in its log record, in bytes.
    pub logged_bytes: usize,
}

/// What is noted of a spread or merge before its pages change.
pub(crate) struct Move<'a> {
    pub(crate) kind: MoveKind,
    pub(crate) level: u32,
    pub(crate) pages: Vec<MovedPage>,
    pub(crate) pivots: &'a [Pivot],
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Counts a spread or a merge, and shows it to any observer.
    pub(crate) fn report_move(
        &self,
        &Move { kind, level, ref pages, pivots }: &Move<'_>,
        decided_by: Option<&str>,
        view: Option<&SplitView<'_>>,
        edits: &[(&mut S::Write<'_>, Edit<'_>)],
    ) {
        let name = decided_by.unwrap_or(TreeStats::USUAL);
        self.counters.count(|stats| match kind {
            MoveKind::Spread => {
                raise(&mut stats.spreads, name);
                stats.spreads_with_new_page +=
                    u64::from(pages.iter().any(|it| it.used_before.is_none()));
            }
            MoveKind::Merge if level == 0 => raise(&mut stats.merges, name),
            MoveKind::Merge => stats.inner_merges += 1,
        });
        let Some(observer) = &self.move_observer else { return };
        let size = |edit: &Edit<'_>| match *edit {
            Edit::Replace(image) => PAGE_SIZE - Page::hole(image).len(),
            Edit::Patch(patch) => patch.len(),
        };
        let (logged_bytes, capacity) =
            (edits.iter().map(|(_, edit)| size(edit)).sum(), L::CAPACITY);
        observer(&MoveEvent {
            kind,
            level,
            pages,
            capacity,
            pivots,
            decided_by,
            view,
            logged_bytes,
        });
    }
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(crate) pages_visited: Counter,
    /// Everything that is counted only when pages are added or freed.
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
        add_faults(stats, &decision.faults);
    }

    pub(crate) fn count_faults(&self, faults: &[Fault]) {
        if !faults.is_empty() {
            add_faults(&mut self.rare.lock(), faults);
        }
    }

    pub(crate) fn count_upkeep_error(&self) {
        self.rare.lock().upkeep_errors += 1;
    }

    pub(crate) fn count<T>(&self, change: impl FnOnce(&mut TreeStats) -> T) -> T {
        change(&mut self.rare.lock())
    }
}

fn add_faults(stats: &mut TreeStats, faults: &[Fault]) {
    stats.policy_faults += faults.len() as u64;
    let room = FAULTS_KEPT - stats.first_policy_faults.len();
    stats.first_policy_faults.extend(faults.iter().take(room).cloned());
}

fn raise(counts: &mut BTreeMap<String, u64>, name: &str) {
    match counts.get_mut(name) {
        Some(count) => *count += 1,
        None => drop(counts.insert(name.to_owned(), 1)),
    }
}
