#![doc = include_str!("../README.md")]

use highkey_policy::{Answer, Plugin, Point, SettingError, Settings, SplitPolicy, SplitView};

/// A cut is good enough when its cost is within this fraction of the page.
const GOOD_ENOUGH_DIVISOR: u32 = 16;

/// The `postgres11` policy.
#[derive(Clone, Copy, Debug)]
pub struct Postgres11;

impl SplitPolicy for Postgres11 {
    fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer {
        let page = view.page();
        // An uneven aim is weighed in percent, which makes "good enough" much rarer.
        let percent = (aim * 100.0).round() as u64;
        let even = !page.rightmost && percent == 50;
        let (left, right) = if even { (1, 1) } else { (percent, 100 - percent) };
        let cost = |point: &&Point| {
            (left * u64::from(point.left_free)).abs_diff(right * u64::from(point.right_free))
        };

        // The cuts on both sides of the new item are one step, in which the right one comes first.
        let beside_new = |a: &Point, b: &Point| {
            page.new_item == Some(a.first_right as usize) && b.first_right == a.first_right + 1
        };
        let mut best = None;
        for step in view.points().chunk_by(beside_new) {
            best = best.into_iter().chain(step.iter().rev()).min_by_key(cost);
            if best.is_some_and(|best| cost(&best) <= (page.capacity / GOOD_ENOUGH_DIVISOR).into())
            {
                break;
            }
        }
        best.map_or(Answer::Pass, Point::split)
    }
}

impl Plugin for Postgres11 {
    const NAME: &str = "postgres11";
    const DESCRIPTION: &str = "Takes the first cut that is even enough, as PostgreSQL 11 does";

    fn new(_settings: &Settings<'_>) -> Result<Self, SettingError> {
        Ok(Self)
    }
}

highkey_policy::export_policy!(Postgres11);

#[cfg(test)]
mod tests {
    #[track_caller]
    fn check(facts: &str, items: &str) {
        highkey_policy::testing::check::<super::Postgres11>("", facts, items);
    }

    #[test]
    fn stops_short_of_the_middle_whatever_the_keys() {
        check("", "1..48 | 49..100 *101");
        check("", "1x47 2 | 2x52 *3");
    }

    #[test]
    fn tries_both_sides_of_the_new_item_before_stopping() {
        check("", "1..48 *49 | 50..101");
        check("", "1..48 | 49 *50 51..101");
        check("", "1 2 *3 | 4 5");
    }

    #[test]
    fn fills_a_rightmost_page() {
        check("rightmost", "1..90 | 91..100 *101");
        check("rightmost fill=50", "1..50 | 51..100 *101");
        check("rightmost inner", "1..70 | 71..100 *101");
    }
}
