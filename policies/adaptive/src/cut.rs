//! Chooses the cut that wastes least, given where a run's next keys are due.
//!
//! "Behind" is the side that the run moves away from. The rows ahead of its head belong to other
//! keys. They can be shed, which leaves them a page that may never fill, or carried along, which
//! takes room from every page that the run fills.

use highkey_policy::{Answer, Item, Point, SplitView};

use super::history::History;
use super::run::Run;

/// How far a cut may stray from its fill to keep fewer columns: the same as `default` allows.
const LEEWAY: f64 = 0.05;

/// The aim that leaves both halves equally full if a burst is half over, as on average it is.
pub(super) fn aim_for_burst(history: &History, burst: Run, fill: f64) -> f64 {
    let head = (burst.head as f64 + 0.5) / history.samples().len() as f64;
    // The cut must stay clear of the head, or the burst would go on in the fuller half.
    let lean = (burst.share / 2.0).min((head - 0.5).abs() - LEEWAY).clamp(0.0, fill - 0.5);
    0.5 + lean.copysign(head - 0.5)
}

/// A page, seen in the direction of one of its runs.
pub(super) struct Course<'a> {
    view: &'a SplitView<'a>,
    history: &'a History,
    run: Run,
    /// The run's next key is due just before the item at this index.
    gap: usize,
}

impl<'a> Course<'a> {
    pub(super) fn new(view: &'a SplitView<'a>, history: &'a History, run: Run) -> Self {
        Self { view, history, run, gap: gap(view.items(), history, run) }
    }

    /// Cuts at the run's head or behind it, leaving pages about `fill` full where it can.
    pub(super) fn choose(&self, fill: f64) -> Option<Answer> {
        let (behind, at_head) = (self.points_behind(), self.point_at_head());
        let nearest = if self.run.ascends { behind.last() } else { behind.first() };
        let reach = nearest.map_or(0.0, |point| self.fills(point).0);
        if let Some(point) = at_head
            && reach < fill
            && (!self.run.alone || self.shedding_pays(point, reach, fill))
        {
            return Some(point.split());
        }
        let target = fill.min(reach).min(self.history.safe_fill(self.run.ascends));
        let point = self.nearest_to(target.max(0.5), behind)?;
        // The chain already fills the last leaf, and knows best what to do with duplicates.
        let known =
            self.view.page().rightmost && reach >= fill || self.view.divides_duplicates(point);
        Some(if self.run.ascends && known { Answer::Pass } else { point.split() })
    }

    /// Weighs the one loss of shedding against the loss on each page to come. The run is expected
    /// to last as long again as the page's oldest row has.
    fn shedding_pays(&self, at_head: &Point, reach: f64, fill: f64) -> bool {
        let to_come = self.run.pages_in(self.history.oldest());
        (fill - reach) * (reach + to_come) >= (fill - self.fills(at_head).1) * reach
    }

    /// The cuts that leave the run's head with the rows ahead of it.
    fn points_behind(&self) -> &'a [Point] {
        let points = self.view.points();
        let before = |item| points.partition_point(|point| (point.first_right as usize) < item);
        if self.run.ascends { &points[..before(self.gap)] } else { &points[before(self.gap + 1)..] }
    }

    /// The cut that parts the run from the rows ahead, so that its next keys still join it.
    fn point_at_head(&self) -> Option<&'a Point> {
        if self.run.ascends {
            return self.view.point(self.gap);
        }
        // Keys below the pivot go left. Only a pivot that drops the column in which the run
        // descends is below its next keys; otherwise the run must keep one item ahead of it.
        let (items, columns) = (&self.view.items()[self.gap..], self.view.page().key_columns);
        let mut steps = items[1..].iter().map(|item| item.shared_columns);
        let descends_in = steps.find(|&shared| shared < columns).unwrap_or(columns);
        let keeps_one = items[0].shared_columns >= descends_in;
        self.view.point(self.gap.saturating_sub(usize::from(keeps_one)))
    }

    /// Of the cuts that leave about `target` behind, the one that keeps fewest columns.
    fn nearest_to(&self, target: f64, points: &'a [Point]) -> Option<&'a Point> {
        let capacity = f64::from(self.view.page().capacity);
        let (wanted, leeway) = (((1.0 - target) * capacity) as u32, (LEEWAY * capacity) as u32);
        points.iter().min_by_key(|point| {
            let miss = self.free(point).0.abs_diff(wanted);
            let kept = if miss <= leeway { point.kept_columns } else { u16::MAX };
            u64::from(kept) << 32 | u64::from(miss)
        })
    }

    /// The bytes that a cut leaves free behind, and ahead.
    fn free(&self, point: &Point) -> (u32, u32) {
        let Point { left_free, right_free, .. } = *point;
        if self.run.ascends { (left_free, right_free) } else { (right_free, left_free) }
    }

    /// How full a cut leaves the page behind, and the page ahead.
    fn fills(&self, point: &Point) -> (f64, f64) {
        let fill = |free| 1.0 - f64::from(free) / f64::from(self.view.page().capacity);
        let (behind, ahead) = self.free(point);
        (fill(behind), fill(ahead))
    }
}

/// Finds a run's head among the items between two samples, and gives the index after its gap.
fn gap(items: &[Item], history: &History, run: Run) -> usize {
    let samples = history.samples();
    let head = samples[run.head].item;
    let warm = |&item: &usize| history.age(&items[item]) <= history.warm;
    let hot = |&item: &usize| history.age(&items[item]) <= history.hot;
    if run.ascends {
        let end = samples.get(run.head + 1).map_or(items.len(), |next| next.item);
        (head..end).take_while(warm).filter(hot).last().unwrap_or(head) + 1
    } else {
        let start = run.head.checked_sub(1).map_or(0, |before| samples[before].item + 1);
        (start..=head).rev().take_while(warm).filter(hot).last().unwrap_or(head)
    }
}
