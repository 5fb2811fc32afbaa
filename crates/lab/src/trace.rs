//! Records each split: where it cut, who chose that, and the keys on both sides.

use std::sync::Arc;

use highkey_key::Schema;
use highkey_nbtree::{SplitEvent, TreeStats};
use parking_lot::Mutex;
use serde::Serialize;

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

#[derive(Default)]
pub(crate) struct Recorder(Arc<Mutex<Vec<Split>>>);

impl Recorder {
    pub(crate) fn observer(&self, schema: &Schema) -> impl Fn(&SplitEvent<'_>) + use<> {
        let (splits, schema) = (self.0.clone(), schema.clone());
        move |event| splits.lock().push(describe(event, &schema))
    }

    pub(crate) fn take(self) -> Vec<Split> {
        std::mem::take(&mut self.0.lock())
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
