//! Tables that are loaded, and whose rows are then updated or deleted.

use std::iter::repeat_with;

use highkey_key::Value::{Int4, Int8};

use super::draw::Draw;
use super::history::History;
use super::scale::Scale;

/// The table spans this many standard deviations on each side of its middle.
const GAUSSIAN_WIDTH: f64 = 4.0;

pub(super) fn pgbench(mut draw: Draw, scale: &Scale) -> History {
    let mut history = History::default();
    let mut accounts: Vec<_> =
        (1..).take(scale.rows).map(|account| history.insert(vec![Int4(account)])).collect();
    let places = repeat_with(|| 0.5 + draw.normal() / (2.0 * GAUSSIAN_WIDTH));
    let places = places.filter(|place| (0.0..1.0).contains(place));
    for place in places.take(scale.churn_after(scale.rows)) {
        history.relocate(&mut accounts[(place * scale.rows as f64) as usize]);
    }
    history
}

pub(super) fn statuses(mut draw: Draw, scale: &Scale) -> History {
    let status = |draw: &mut Draw| vec![Int4(draw.within(0..scale.cardinality).cast_signed())];
    let mut history = History::default();
    let mut rows: Vec<_> = (0..scale.rows).map(|_| history.insert(status(&mut draw))).collect();
    for _ in 0..scale.churn_after(scale.rows) {
        history.replace(&mut rows[draw.within(0..scale.rows)], status(&mut draw));
    }
    history
}

pub(super) fn thinning(mut draw: Draw, scale: &Scale) -> History {
    let mut history = History::default();
    let mut rows: Vec<_> =
        (0..scale.rows).map(|_| history.insert(vec![Int8(draw.within(0..=i64::MAX))])).collect();
    for _ in 0..scale.rows.min(scale.churn_after(scale.rows) * 9 / 10) {
        history.delete(rows.swap_remove(draw.within(0..rows.len())));
    }
    history
}
