#![doc = include_str!("../README.md")]

use highkey_policy::{
    Answer, Plugin, Point, Setting, SettingError, Settings, SplitPolicy, SplitView,
};

/// The `default` policy.
#[derive(Clone, Copy, Debug)]
pub struct DefaultSplit {
    leaf_interval: f64,
    inner_interval: f64,
}

impl SplitPolicy for DefaultSplit {
    fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer {
        let ranking = view.ranking(aim);
        if !view.page().is_leaf() {
            return ranking
                .interval(self.inner_interval)
                .lowest_by(|point| point.pivot_size)
                .split();
        }
        let shrunken = (aim == 0.5).then(|| cut_shrunken(view, ranking.top())).flatten();
        let smallest =
            || ranking.interval(self.leaf_interval).lowest_by(|point| point.kept_columns);
        shrunken.unwrap_or_else(smallest).split()
    }
}

/// The cut for a leaf whose even halves would average under 45% full, which happens only where
/// halves shrink when they are encoded afresh, and so never in PostgreSQL's format.
///
/// Keys that run towards a group of duplicates would shed such a half at every split, and nothing
/// would come to fill it. So the half without the new item is made half full. If it cannot be, the
/// cut goes beside the new item, which parts the run from what made the page so costly.
fn cut_shrunken<'a>(view: &SplitView<'a>, top: &Point) -> Option<&'a Point> {
    let (capacity, new) = (view.page().capacity, view.page().new_item?);
    let free = |point: &Point| point.left_free + point.right_free;
    if free(top) <= capacity + capacity / 10 {
        return None;
    }
    let points = view.points();
    let (before, after) =
        points.split_at(points.partition_point(|p| p.first_right as usize <= new));
    let half_full = match new < top.first_right as usize {
        true => after.iter().rfind(|point| point.right_free <= capacity / 2),
        false => before.iter().find(|point| point.left_free <= capacity / 2),
    };
    let beside = [new, new + 1].into_iter().filter_map(|item| view.point(item));
    let beside = beside.filter(|point| !view.divides_duplicates(point));
    half_full.or_else(|| beside.max_by_key(|point| free(point)))
}

impl Plugin for DefaultSplit {
    const NAME: &str = "default";
    const DESCRIPTION: &str = "Cuts near the aim, where the pivot is smallest";
    const SETTINGS: &[Setting] = &[
        Setting::new(
            "leaf-interval",
            "5",
            "How far a leaf's cut may stray from the aim, in percent",
        ),
        Setting::new("inner-interval", "7.5", "The same for an inner page"),
    ];

    fn new(settings: &Settings<'_>) -> Result<Self, SettingError> {
        Ok(Self {
            leaf_interval: settings.number("leaf-interval", 0.0..=100.0)? / 100.0,
            inner_interval: settings.number("inner-interval", 0.0..=100.0)? / 100.0,
        })
    }
}

highkey_policy::export_policy!(DefaultSplit);

#[cfg(test)]
mod tests {
    #[track_caller]
    fn check(settings: &str, facts: &str, items: &str) {
        highkey_policy::testing::check::<super::DefaultSplit>(settings, facts, items);
    }

    #[test]
    fn cuts_at_the_aim() {
        check("", "", "1 2 *3 | 4 5 6");
        check("", "", "1/60 | 2 *3 4");
        check("", "rightmost", "1..90 | 91..100 *101");
        check("", "rightmost fill=60", "1..60 | 61..100 *101");
        check("", "rightmost fill=100", "1..100 | *101");
        check("", "rightmost inner", "1..70 | 71..100 *101");
    }

    #[test]
    fn ties_go_towards_the_new_item_or_else_left() {
        check("", "", "*1 2 | 3 4 5");
        check("", "", "1 2 3 | 4 *5");
        check("", "", "1 2 | 3 4 5");
    }

    #[test]
    fn a_leaf_strays_within_the_interval_to_keep_fewer_columns() {
        check("", "", "*1,0 1,1..55 | 2,1..46");
        check("", "", "*1,0 1,1..50 | 1,51..56 2,1..45");
        check("leaf-interval=6", "", "*1,0 1,1..56 | 2,1..45");
        check("leaf-interval=0", "", "*1,0 1,1..50 | 1,51 2,1..50");
        check("", "", "*1 2x52 | 3x49");
    }

    #[test]
    fn halves_that_shrink_leave_the_far_one_half_full() {
        use highkey_policy::*;

        struct NoKeys;
        impl Keys for NoKeys {
            fn key(&self, _item: usize) -> &[u8] {
                &[]
            }
        }
        // A hundred items overflow the page, yet each takes only 8 of 1,000 bytes in either half.
        let point = |first_right: u32| Point {
            first_right,
            left_free: 1000 - 8 * first_right,
            right_free: 200 + 8 * first_right,
            ..Point::default()
        };
        let points: Vec<Point> = (1..100).map(point).collect();
        let items = [Item { size: 10, rows: 1, ..Item::default() }; 100];
        let policy = super::DefaultSplit { leaf_interval: 0.05, inner_interval: 0.075 };
        for (new_item, cut) in [(Some(3), 37), (Some(90), 63), (Some(45), 46), (None, 50)] {
            let mut facts = PageFacts::default();
            (facts.capacity, facts.new_item) = (1000, new_item);
            let view = SplitView::new(facts, &items, &points, &NoKeys);
            assert_eq!(policy.choose(&view, 0.5), Answer::Split(cut));
        }
    }

    #[test]
    fn an_inner_page_strays_further_for_a_small_pivot() {
        check("", "inner", "*0 1..57 | 58/16 59..101");
        check("", "inner", "*0 1..50 | 51..58 59/16 60..101");
        check("inner-interval=5", "inner", "*0 1..50 | 51..57 58/16 59..101");
    }
}
