#![doc = include_str!("../README.md")]

use highkey_policy::{Answer, Plugin, Setting, SettingError, Settings, SplitPolicy, SplitView};

/// The `many-duplicates` policy.
#[derive(Clone, Copy, Debug)]
pub struct ManyDuplicates {
    interval: f64,
}

impl SplitPolicy for ManyDuplicates {
    fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer {
        let page = view.page();
        if !page.is_leaf() || !view.points().iter().any(|point| view.divides_duplicates(point)) {
            return Answer::Pass;
        }
        let ranking = view.ranking(aim);
        let Some(beside) = ranking.best_where(|point| !view.divides_duplicates(point)) else {
            return Answer::Pass;
        };
        // An interval is the head of the ranking: if it has any cut between keys, it has the best.
        let interval = ranking.interval(self.interval);
        if interval.contains(beside) {
            return Answer::Pass;
        }
        // Keys that descend towards the group would each land on its full leaf again, and each
        // split off a leaf that nothing ever fills.
        if page.new_item == Some(beside.first_right as usize) && !page.rightmost {
            return interval.top().split();
        }
        beside.split()
    }
}

impl Plugin for ManyDuplicates {
    const NAME: &str = "many-duplicates";
    const DESCRIPTION: &str = "Cuts beside a large group of duplicates instead of through it";
    const SETTINGS: &[Setting] = &[Setting::new(
        "interval",
        "5",
        "Passes if keys differ this near the aim, in percent; keep it equal to default's leaf-interval",
    )];

    fn new(settings: &Settings<'_>) -> Result<Self, SettingError> {
        Ok(Self { interval: settings.number("interval", 0.0..=100.0)? / 100.0 })
    }
}

highkey_policy::export_policy!(ManyDuplicates);

#[cfg(test)]
mod tests {
    #[track_caller]
    fn check(settings: &str, facts: &str, items: &str) {
        highkey_policy::testing::check::<super::ManyDuplicates>(settings, facts, items);
    }

    #[test]
    fn cuts_at_the_nearer_edge_of_the_group() {
        check("", "", "1 2x15 *2 | 3 4 5");
        check("", "", "1 2 3 | 4x15 *4 5");
        check("", "rightmost", "1 2 3 4x30 *4 | 5");
        check("", "", "1,1 2,1x16 | 2,2 2,3 2,4");
    }

    #[test]
    fn passes_when_others_can_do_as_well() {
        check("", "", "1..10 *11 12..20");
        check("", "", "7x20 *7");
        check("", "inner", "1 2x15 *2 3 4 5");
        check("", "", "*1 2x55 3x46");
        check("", "", "*1 2x56 | 3x45");
        check("interval=6", "", "*1 2x56 3x45");
    }

    #[test]
    fn keys_descending_towards_the_group_get_an_even_split() {
        check("", "", "1x10 | 1x7 *5 6 7");
        check("", "", "1x17 | 5 *6 7");
        check("", "rightmost fill=50", "1x17 | *5 6 7");
    }
}
