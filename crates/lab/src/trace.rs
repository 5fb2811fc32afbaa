//! Records each split, spread and merge: what it did to which pages, and who chose that.

use std::sync::Arc;

use highkey_key::Schema;
use highkey_nbtree::{MoveEvent, SplitEvent, TreeStats};
use highkey_page::NodeLayout;
use parking_lot::Mutex;
use serde::Serialize;

use crate::index::LabTree;

/// One split of one page. Keys are decoded for people, and long values abbreviated.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Split {
    /// The page's height above the leaves.
    pub level: u32,
    /// The page that split, and kept the left half.
    pub left_page: u32,
    /// The new page.
    pub right_page: u32,
    /// Whether the page was the last of its level.
    pub rightmost: bool,
    /// Items on the page, with the new one.
    pub items: usize,
    /// Which of them was new, from 0. None if the page had to split without it.
    pub new_item: Option<usize>,
    /// The first of them to go right.
    pub first_right: usize,
    /// The left half's share of the bytes in use afterwards.
    pub ratio: f64,
    /// The left fill that the chain aimed for.
    pub aim: f64,
    /// The last policy to change the aim.
    pub aimed_by: Option<String>,
    /// The policy that chose the cut.
    pub decided_by: String,
    /// The last key on the left.
    pub left_key: String,
    /// The first key on the right.
    pub right_key: String,
    /// The boundary between them.
    pub pivot: String,
}

/// Why entries went to a page's right siblings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MoveKind {
    /// A full leaf gave some.
    Spread,
    /// A sparse page gave all.
    Merge,
}

/// One spread or merge.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Move {
    /// Which it is.
    pub kind: MoveKind,
    /// How many of the run's splits came before it.
    pub splits_before: usize,
    /// The pages' height above the leaves.
    pub level: u32,
    /// The pages from left to right, starting with the full or sparse one.
    pub pages: Vec<u32>,
    /// The share of each that was in use. None for a new page.
    pub fill_before: Vec<Option<f64>>,
    /// The share afterwards. None for the page that was merged away.
    pub fill_after: Vec<Option<f64>>,
    /// The new boundaries between the pages.
    pub pivots: Vec<String>,
    /// The policy that chose it, or `(usual)`.
    pub decided_by: String,
    /// What it wrote to the log.
    pub log_bytes: u64,
}

/// What a tree's observers have seen.
#[derive(Default)]
pub(crate) struct Record {
    pub(crate) splits: Vec<Split>,
    pub(crate) moves: Vec<Move>,
    pub(crate) spread_log_bytes: u64,
    pub(crate) merge_log_bytes: u64,
}

impl Record {
    /// Adds up what a tree's spreads and merges log from now on. With `trace`, it also lists them,
    /// and the splits.
    pub(crate) fn of<L: NodeLayout>(tree: &mut LabTree<L>, trace: bool) -> Arc<Mutex<Record>> {
        let shared = Arc::new(Mutex::new(Record::default()));
        if trace {
            let (record, schema) = (shared.clone(), tree.layout().schema().clone());
            tree.set_observer(move |event| record.lock().splits.push(describe(event, &schema)));
        }
        let (record, schema) = (shared.clone(), tree.layout().schema().clone());
        tree.set_move_observer(move |event| record.lock().add(event, trace.then_some(&schema)));
        shared
    }

    fn add(&mut self, event: &MoveEvent<'_>, listed_with: Option<&Schema>) {
        let (kind, total) = match event.kind {
            highkey_nbtree::MoveKind::Spread => (MoveKind::Spread, &mut self.spread_log_bytes),
            _ => (MoveKind::Merge, &mut self.merge_log_bytes),
        };
        let log_bytes = event.logged_bytes as u64;
        *total += log_bytes;
        let Some(schema) = listed_with else { return };
        let fill = |used: Option<usize>| used.map(|used| used as f64 / event.capacity as f64);
        self.moves.push(Move {
            kind,
            splits_before: self.splits.len(),
            level: event.level,
            pages: event.pages.iter().map(|page| page.id.0).collect(),
            fill_before: event.pages.iter().map(|page| fill(page.used_before)).collect(),
            fill_after: event.pages.iter().map(|page| fill(page.used_after)).collect(),
            pivots: event.pivots.iter().map(|pivot| pivot.display(schema).to_string()).collect(),
            decided_by: event.decided_by.unwrap_or(TreeStats::USUAL).to_owned(),
            log_bytes,
        });
    }
}

fn describe(event: &SplitEvent<'_>, schema: &Schema) -> Split {
    let (view, decision) = (event.view, event.decision);
    let (page, first_right) = (view.page(), decision.first_right);
    let point = view.point(first_right).expect("a decision names a point");
    let used = |free| f64::from(page.capacity.saturating_sub(free));
    let key = |item| schema.display_key(view.key(item)).to_string();
    Split {
        level: page.level,
        left_page: event.left.0,
        right_page: event.right.0,
        rightmost: page.rightmost,
        items: view.items().len(),
        new_item: page.new_item,
        first_right,
        ratio: used(point.left_free) / (used(point.left_free) + used(point.right_free)),
        aim: decision.aim,
        aimed_by: decision.aimed_by.as_deref().map(String::from),
        decided_by: decision.decided_by.as_deref().unwrap_or(TreeStats::UNDECIDED).to_owned(),
        left_key: key(first_right - 1),
        right_key: key(first_right),
        pivot: event.pivot.display(schema).to_string(),
    }
}
