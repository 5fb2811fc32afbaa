//! Ranks split points by how near they come to an aim.
//!
//! This runs on the insert path over up to 2,000 points, so the ranking is never stored or
//! sorted. Each point has a rank that no other shares, and each question is one pass for a
//! minimum. Nothing assumes that free space changes steadily from point to point: a long high
//! key or a shorter page prefix breaks that.

use crate::{Item, Point, SplitView};

/// Distance from the aim in the high half and the tie-break in the low half. Lowest is best.
type Rank = u64;

/// A page's points in order of merit; see [`SplitView::ranking`].
///
/// Points rank by `|trunc(aim * left_free - (1 - aim) * right_free)|`, lowest first. Ties go to
/// the point nearest the new item, then to the leftmost.
#[derive(Clone, Copy, Debug)]
pub struct Ranking<'a> {
    items: &'a [Item],
    points: &'a [Point],
    new_item: Option<usize>,
    aim: f64,
}

impl<'a> SplitView<'a> {
    /// The points in order of how near they come to a left fill of `aim`.
    #[inline]
    pub fn ranking(&self, aim: f64) -> Ranking<'a> {
        Ranking { items: self.items(), points: self.points(), new_item: self.page().new_item, aim }
    }
}

impl<'a> Ranking<'a> {
    /// The best point of all.
    pub fn top(&self) -> &'a Point {
        // A view always has a point, but an aim that is not a number ranks none.
        self.best_where(|_| true).unwrap_or(&self.points[0])
    }

    /// The best of the points that satisfy `wanted`.
    #[inline]
    pub fn best_where(&self, wanted: impl Fn(&Point) -> bool) -> Option<&'a Point> {
        // Walking outwards from where the aim seems to be met finds the best early, and one
        // comparison then dismisses each of the rest. A wrong guess only costs time.
        let guess = self.points.partition_point(|point| self.imbalance(point) > 0.0);
        let (left, right) = self.points.split_at(guess);
        let (mut best, mut best_rank, mut hopeless) = (None, Rank::MAX, f64::INFINITY);
        let mut consider = |point: &'a Point| {
            let off_aim = self.imbalance(point).abs();
            if off_aim < hopeless && wanted(point) && self.rank(point) < best_rank {
                (best, best_rank, hopeless) = (Some(point), self.rank(point), off_aim + 1.0);
            }
        };
        for point in right {
            consider(point);
        }
        for point in left.iter().rev() {
            consider(point);
        }
        best
    }

    /// The points about as good as the top one: the ranking up to the first point whose free
    /// space on either side differs from the top's by more than `width` of the old items' size.
    pub fn interval(&self, width: f64) -> Interval<'a> {
        let top = self.top();
        let tolerance = (width * self.old_items_size() as f64) as u32;
        let first_outside = self.best_where(|point| {
            point.left_free.abs_diff(top.left_free) > tolerance
                || point.right_free.abs_diff(top.right_free) > tolerance
        });
        let end = first_outside.map_or(Rank::MAX, |point| self.rank(point));
        Interval { ranking: *self, top, tolerance, end }
    }

    fn old_items_size(&self) -> u64 {
        let all: u64 = self.items.iter().map(|item| u64::from(item.size)).sum();
        all - self.new_item.map_or(0, |new| u64::from(self.items[new].size))
    }

    #[inline]
    fn imbalance(&self, point: &Point) -> f64 {
        self.aim * f64::from(point.left_free) - (1.0 - self.aim) * f64::from(point.right_free)
    }

    #[inline]
    fn rank(&self, point: &Point) -> Rank {
        let off_aim = self.imbalance(point).abs() as u32;
        let new = self.new_item.unwrap_or(0) as u32;
        let tie_break = point.first_right.abs_diff(new) << 1 | u32::from(point.first_right > new);
        Rank::from(off_aim) << 32 | Rank::from(tie_break)
    }
}

/// The head of a [`Ranking`], among which a policy may choose on other grounds. Never empty.
#[derive(Clone, Copy, Debug)]
pub struct Interval<'a> {
    ranking: Ranking<'a>,
    top: &'a Point,
    tolerance: u32,
    end: Rank,
}

impl<'a> Interval<'a> {
    /// The best point of all.
    pub fn top(&self) -> &'a Point {
        self.top
    }

    /// Whether one of the view's points is in the interval.
    #[inline]
    pub fn contains(&self, point: &Point) -> bool {
        // The first test follows from the second, and spares most points the arithmetic.
        point.left_free.abs_diff(self.top.left_free) <= self.tolerance
            && self.ranking.rank(point) < self.end
    }

    /// The point with the lowest `penalty`; among equals, the best ranked.
    #[inline]
    pub fn lowest_by<P: Ord>(&self, penalty: impl Fn(&Point) -> P) -> &'a Point {
        let inside = self.ranking.points.iter().filter(|point| self.contains(point));
        inside.min_by_key(|point| (penalty(point), self.ranking.rank(point))).unwrap_or(self.top)
    }
}
