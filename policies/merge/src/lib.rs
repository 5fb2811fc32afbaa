#![doc = include_str!("../README.md")]

use highkey_policy::{
    Answer, LeafView, MOST_SIBLINGS, Merge, Plugin, Setting, SettingError, Settings, SplitPolicy,
    SplitView,
};

/// The `merge` policy.
#[derive(Clone, Copy, Debug)]
pub struct MergeRight {
    below: f64,
    fill: f64,
    siblings: usize,
    vacuum_below: f64,
}

impl SplitPolicy for MergeRight {
    fn choose(&self, _view: &SplitView<'_>, _aim: f64) -> Answer {
        Answer::Pass
    }

    fn choose_merge(&self, leaf: &LeafView<'_>) -> Merge {
        match leaf.facts().in_vacuum {
            false => Merge::if_below(leaf, self.below, self.fill, self.siblings),
            true => Merge::if_below(leaf, self.vacuum_below, 1.0, MOST_SIBLINGS),
        }
    }
}

impl Plugin for MergeRight {
    const NAME: &str = "merge";
    const DESCRIPTION: &str = "Merges a sparse leaf into its right siblings";
    const SETTINGS: &[Setting] = &[
        Setting::new("below", "50", "A delete merges a leaf below this percent of the fill factor"),
        Setting::new("fill", "90", "How full it may leave the siblings, in the same terms"),
        Setting::new("siblings", "2", "The most siblings that it changes"),
        Setting::new("vacuum-below", "75", "A vacuum merges a leaf below this, in the same terms"),
    ];
    const MERGES: bool = true;

    fn new(settings: &Settings<'_>) -> Result<Self, SettingError> {
        let share = |name| settings.number(name, 0.0..=100.0).map(|percent| percent / 100.0);
        Ok(Self {
            below: share("below")?,
            fill: share("fill")?,
            siblings: settings.count("siblings", 1..=MOST_SIBLINGS)?,
            vacuum_below: share("vacuum-below")?,
        })
    }
}

highkey_policy::export_policy!(MergeRight);

#[cfg(test)]
mod tests {
    use highkey_policy::testing::{Leaves, check_merge};
    use highkey_policy::{Chain, Definition};

    use super::MergeRight;

    #[track_caller]
    fn check(settings: &str, facts: &str, leaves: &str, after: &str) {
        check_merge::<MergeRight>(settings, facts, leaves, after);
    }

    #[test]
    fn takes_as_few_siblings_as_have_room() {
        check("", "", "40 40 10", "80");
        check("", "", "40 50 50", "81 59");
        check("", "", "40 70 70 10", "keep");
        check("siblings=3", "", "40 70 70 30", "81 81 48");
        check("", "", "10", "keep");
    }

    #[test]
    fn the_halves_of_a_split_stay_apart() {
        check("", "", "50 30", "keep");
        check("", "", "10 89", "keep");
    }

    #[test]
    fn a_low_fill_factor_is_kept() {
        check("", "fill=30", "20 20", "keep");
        check("", "fill=30", "10 15", "25");
    }

    #[test]
    fn a_vacuum_goes_further() {
        check("", "vacuum", "63 63 63 63 63", "90 90 72");
        check("", "vacuum", "70 10", "keep");
        check("below=0", "vacuum", "20 20", "40");
        check("vacuum-below=0", "vacuum", "20 20", "keep");
    }

    #[test]
    fn the_defaults_are_what_a_chain_does_without_it() {
        let named = Chain::new().then_create(Definition::of::<MergeRight>(), "").unwrap();
        for (leaf, others) in (1..75).flat_map(|leaf| (1..100).map(move |others| (leaf, others))) {
            for facts in ["", "vacuum"] {
                let fills = format!("{leaf}{}", format!(" {others}").repeat(5));
                let leaves = Leaves::parse(facts, &fills);
                let [ours, usual] =
                    [&named, &Chain::new()].map(|it| it.decide_merge(&leaves.view()));
                assert_eq!(ours.merge, usual.merge, "[{facts}] {fills}");
            }
        }
    }
}
