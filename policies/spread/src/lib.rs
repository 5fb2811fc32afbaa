#![doc = include_str!("../README.md")]

use highkey_policy::{
    Answer, LeafView, MOST_SIBLINGS, Plugin, Setting, SettingError, Settings, SplitPolicy,
    SplitView, Spread,
};

/// The `spread` policy.
#[derive(Clone, Copy, Debug)]
pub struct SpreadRight {
    siblings: usize,
    fill: f64,
    new_page: bool,
}

impl SplitPolicy for SpreadRight {
    fn choose(&self, _view: &SplitView<'_>, _aim: f64) -> Answer {
        Answer::Pass
    }

    fn choose_spread(&self, page: &SplitView<'_>, leaf: &LeafView<'_>, aim: f64) -> Option<Spread> {
        if aim != 0.5 {
            return None;
        }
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
    ];
    const SPREADS: bool = true;

    fn new(settings: &Settings<'_>) -> Result<Self, SettingError> {
        Ok(Self {
            siblings: settings.count("siblings", 1..=MOST_SIBLINGS)?,
            fill: settings.number("fill", 50.0..=99.0)? / 100.0,
            new_page: settings.flag("new-page")?,
        })
    }
}

highkey_policy::export_policy!(SpreadRight);

#[cfg(test)]
mod tests {
    #[track_caller]
    fn check(settings: &str, leaves: &str, after: &str) {
        highkey_policy::testing::check_spread::<super::SpreadRight>(settings, leaves, after);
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
    fn a_last_child_is_left_to_be_cut() {
        check("", "100", "");
    }
}
