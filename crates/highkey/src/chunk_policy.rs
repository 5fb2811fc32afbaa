//! Where a leaf of large values' chunks is cut.
//!
//! A value's chunks come in order, and none is ever put before another of its value. So what lies
//! before the new chunk is final, and the cut goes as close after that as it can. Leaves are then full
//! even if several values are written at once, which no general policy can see in three entries.

use highkey_policy::{Answer, SplitPolicy, SplitView};

pub(crate) struct AtNewChunk;

impl AtNewChunk {
    pub(crate) const NAME: &str = "at-new-chunk";
}

impl SplitPolicy for AtNewChunk {
    fn choose(&self, view: &SplitView<'_>, _aim: f64) -> Answer {
        let new = view.page().new_item.filter(|_| view.page().is_leaf());
        let point = new.and_then(|new| view.point(new + 1).or(view.point(new)));
        point.map_or(Answer::Pass, |point| point.split())
    }
}
