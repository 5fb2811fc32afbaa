#![doc = include_str!("../README.md")]

use highkey_policy::{Answer, Plugin, Setting, SettingError, Settings, SplitPolicy, SplitView};

/// The `single-value` policy.
#[derive(Clone, Copy, Debug)]
pub struct SingleValue {
    fill: f64,
}

impl SplitPolicy for SingleValue {
    fn choose(&self, view: &SplitView<'_>, _aim: f64) -> Answer {
        let page = view.page();
        // An earlier leaf of the key only splits if row ids do not ascend after all.
        let last_of_its_key =
            page.rightmost || page.columns_shared_with_high_key < page.key_columns;
        let one_key = || view.points().iter().all(|point| view.divides_duplicates(point));
        if page.is_leaf() && last_of_its_key && one_key() {
            Answer::Aim(self.fill)
        } else {
            Answer::Pass
        }
    }
}

impl Plugin for SingleValue {
    const NAME: &str = "single-value";
    const DESCRIPTION: &str = "Leaves the left page nearly full when a leaf holds one key";
    const SETTINGS: &[Setting] =
        &[Setting::new("fill", "96", "How full to leave the left page, in percent")];

    fn new(settings: &Settings<'_>) -> Result<Self, SettingError> {
        Ok(Self { fill: settings.number("fill", 10.0..=100.0)? / 100.0 })
    }
}

highkey_policy::export_policy!(SingleValue);

#[cfg(test)]
mod tests {
    use highkey_policy::testing::{check, check_aim};

    use super::SingleValue;

    #[test]
    fn packs_the_last_leaf_of_a_key_whatever_the_fill_factor() {
        check_aim::<SingleValue>("", "high=8", "7x20 *7", 0.96);
        check_aim::<SingleValue>("", "high=1,8", "1,7x20 *1,7", 0.96);
        check_aim::<SingleValue>("", "rightmost fill=50", "7x20 *7", 0.96);
        check_aim::<SingleValue>("", "rightmost", "7x20", 0.96);
        check_aim::<SingleValue>("fill=90", "", "7x20 *7", 0.9);
    }

    #[test]
    fn only_legal_points_count() {
        check_aim::<SingleValue>("", "capacity=380", "6 7x19 *7", 0.96);
        check::<SingleValue>("", "", "6 7x19 *7");
    }

    #[test]
    fn passes_on_earlier_leaves_and_inner_pages() {
        check::<SingleValue>("", "high=7", "7x20 *7");
        check::<SingleValue>("", "inner rightmost", "7x20 *7");
    }
}
