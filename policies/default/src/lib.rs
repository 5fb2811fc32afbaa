//! Cuts near the aim, where the pivot is smallest. It always decides, so it closes every chain.
//!
//! A slightly uneven split costs little, and a short pivot widens the parent for good. Like every
//! policy, it knows only the view, not the page's layout.
//!
//! ```
//! use highkey_policy::testing::check;
//! use highkey_policy_default::DefaultSplit;
//!
//! // One item off the middle, the pivot needs only the first column.
//! check::<DefaultSplit>("", "", "1,1..21 | *2,1 2,2..19");
//! ```

use highkey_policy::{Answer, Plugin, Setting, SettingError, Settings, SplitPolicy, SplitView};

/// The `default` policy.
#[derive(Clone, Copy, Debug)]
pub struct DefaultSplit {
    leaf_interval: f64,
    inner_interval: f64,
}

impl SplitPolicy for DefaultSplit {
    fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer {
        let ranking = view.ranking(aim);
        if view.page().is_leaf() {
            ranking.interval(self.leaf_interval).lowest_by(|point| point.kept_columns).split()
        } else {
            ranking.interval(self.inner_interval).lowest_by(|point| point.pivot_size).split()
        }
    }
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
    fn an_inner_page_strays_further_for_a_small_pivot() {
        check("", "inner", "*0 1..57 | 58/16 59..101");
        check("", "inner", "*0 1..50 | 51..58 59/16 60..101");
        check("inner-interval=5", "inner", "*0 1..50 | 51..57 58/16 59..101");
    }
}
