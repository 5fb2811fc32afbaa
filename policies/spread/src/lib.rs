#![doc = include_str!("../README.md")]

mod group;

use highkey_policy::{
    Answer, LeafView, MOST_SIBLINGS, Plugin, Setting, SettingError, Settings, SplitPolicy,
    SplitView, Spread,
};

use group::Group;

/// A group with less of a page than this is no run to `adaptive` either.
const SMALL_GROUP: f64 = 0.125;

/// A group with more of a page than this is about to fill pages of its own.
const LARGE_GROUP: f64 = 0.8;

/// How full a sibling is made to take the rows that follow a large group.
const BRIMFUL: f64 = 0.99;

/// The `spread` policy.
#[derive(Clone, Copy, Debug)]
pub struct SpreadRight {
    siblings: usize,
    fill: f64,
    new_page: bool,
    pace: f64,
    only_groups: bool,
}

impl SplitPolicy for SpreadRight {
    fn choose(&self, _view: &SplitView<'_>, _aim: f64) -> Answer {
        Answer::Pass
    }

    fn choose_spread(&self, page: &SplitView<'_>, leaf: &LeafView<'_>, aim: f64) -> Option<Spread> {
        let group = Group::extended(page);
        if aim != 0.5 || group.as_ref().is_some_and(|group| group.is_faster_than(self.pace)) {
            return None;
        }
        if self.only_groups {
            let group = group.filter(|group| group.share >= SMALL_GROUP)?;
            if group.share > LARGE_GROUP {
                return push_out_what_follows(&group, page, leaf);
            }
        }
        self.even_out(page, leaf)
    }
}

/// Gives a large group the leaf to itself. Otherwise the rows after it would be cut off later, onto a
/// page that nothing fills. They may start another large group, whose first pages have little room
/// but will need none, so every sibling is tried and filled to the brim.
fn push_out_what_follows(
    group: &Group<'_>,
    page: &SplitView<'_>,
    leaf: &LeafView<'_>,
) -> Option<Spread> {
    let stays = 1.0 - f64::from(page.point(group.end)?.left_free) / f64::from(page.page().capacity);
    let has_room =
        |&(siblings, total): &(usize, f64)| total - stays < siblings as f64 * (BRIMFUL - 0.005);
    let (siblings, total) = leaf.totals().find(has_room)?;
    let mut spread = Spread::even(siblings, false, total);
    spread.fills.fill(BRIMFUL);
    (spread.fills[0], spread.kept_columns[0]) = (stays, group.columns);
    Some(spread)
}

impl SpreadRight {
    fn even_out(&self, page: &SplitView<'_>, leaf: &LeafView<'_>) -> Option<Spread> {
        let new_bytes = page.items()[page.page().new_item?].size;
        let mut widest = None;
        for (siblings, total) in leaf.totals().take(self.siblings) {
            let total = total + f64::from(new_bytes) / f64::from(leaf.facts().capacity);
            if total <= (siblings + 1) as f64 * self.fill {
                return Some(Spread::even(siblings, false, total));
            }
            widest = Some(Spread::even(siblings, true, total));
        }
        widest.filter(|_| self.new_page)
    }
}

impl Plugin for SpreadRight {
    const NAME: &str = "spread";
    const DESCRIPTION: &str = "Spreads a full leaf over its right siblings";
    const SETTINGS: &[Setting] = &[
        Setting::new("siblings", "2", "The most siblings that take part"),
        Setting::new(
            "fill",
            "92",
            "How full, in percent, a spread without a new page may leave them",
        ),
        Setting::new("new-page", "true", "Whether full siblings are spread over one page more"),
        Setting::new(
            "pace",
            "1",
            "Passes if the new item's group gets over this percent of all rows",
        ),
        Setting::new("only-groups", "false", "Passes unless that group has an eighth of the page"),
    ];
    const SPREADS: bool = true;

    fn new(settings: &Settings<'_>) -> Result<Self, SettingError> {
        Ok(Self {
            siblings: settings.count("siblings", 1..=MOST_SIBLINGS)?,
            fill: settings.number("fill", 50.0..=99.0)? / 100.0,
            new_page: settings.flag("new-page")?,
            pace: settings.number("pace", 0.0..=100.0)? / 100.0,
            only_groups: settings.flag("only-groups")?,
        })
    }
}

highkey_policy::export_policy!(SpreadRight);

#[cfg(test)]
mod tests {
    #[track_caller]
    fn check(settings: &str, leaves: &str, after: &str) {
        check_on(settings, "1..9 *10 11..20", leaves, after);
    }

    #[track_caller]
    fn check_on(settings: &str, items: &str, leaves: &str, after: &str) {
        highkey_policy::testing::check_spread::<super::SpreadRight>(settings, items, leaves, after);
    }

    #[test]
    fn takes_as_few_siblings_as_have_room() {
        check("", "100 60 10", "80 80");
        check("", "100 90 50", "80 80 80");
        check("fill=96", "100 90 50", "95 95");
        check("siblings=3", "100 95 95 50", "85 85 85 85");
    }

    #[test]
    fn adds_a_page_when_none_has() {
        check("", "100 94 94 10", "72 72 72 +72");
        check("", "100 98", "66 66 +66");
        check("siblings=1", "100 98 10", "66 66 +66");
        check("new-page=false", "100 94 94", "");
    }

    #[test]
    fn a_fast_group_is_left_to_be_cut() {
        let fast = "1,1..30 *1,31 2,1..70";
        check_on("", fast, "100 60", "");
        check_on("only-groups=true", fast, "100 60", "");
        check_on("", "1,1..30 *1,31@9000 2,1..70", "100 60", "80 80");
        check_on("pace=50", "1,1..30 *1,31@100 2,1..70", "100 60", "80 80");
        check_on("", "7x30 *7 8..77", "100 60", "");
    }

    #[test]
    fn a_slow_group_shares_pages_until_it_nearly_fills_one() {
        let check = |items, leaves, after| check_on("only-groups=true", items, leaves, after);
        check("1..50 *51@90000 52..100", "100 60", "");
        check("1,1..10 *1,11@90000 2,1..90", "100 60", "");
        check("1,1..30 *1,31@90000 2,1..70", "100 60", "80 80");
        check("1,1..84 *1,85@90000 2,1..16", "100 60", "85 75");
        check("1,1..84 *1,85@90000 2,1..16", "100 90 90 90", "85 99 96");
        check("1,1..84 *1,85@90000 2,1..16", "100 97 97 97", "");
        check("1,1..100 *1,101@90000", "100 10", "");
    }

    #[test]
    fn a_last_child_is_left_to_be_cut() {
        check("", "100", "");
    }
}
