#![doc = include_str!("../README.md")]

use highkey_policy::{
    Answer, Item, Plugin, Point, Setting, SettingError, Settings, SplitPolicy, SplitView,
};

/// A row id is `block * ROWS_PER_BLOCK + offset - 1`, as for PostgreSQL's tables.
const ROWS_PER_BLOCK: u64 = 291;

/// Two 8-byte integers with a tuple's header and slot. Wider keys are less likely to be counters.
const LARGEST_ITEM: u32 = 28;

/// The `split-after-new-item` policy.
#[derive(Clone, Copy, Debug)]
pub struct SplitAfterNewItem {
    always: bool,
}

impl SplitPolicy for SplitAfterNewItem {
    fn choose(&self, view: &SplitView<'_>, _aim: f64) -> Answer {
        let (page, items) = (view.page(), view.items());
        let Some(new) = page.new_item.filter(|&new| new > 0) else {
            return Answer::Pass;
        };
        let extends_group = (1..page.key_columns).contains(&items[new].shared_columns);
        if !page.is_leaf() || page.rightmost || !extends_group {
            return Answer::Pass;
        }
        if !self.always && !small_and_equal(items) {
            return Answer::Pass;
        }
        if new + 1 == items.len() {
            return Answer::Aim(page.fill_factor);
        }
        if !self.always && !arrived_together(&items[new - 1], &items[new]) {
            return Answer::Pass;
        }
        if (new + 2) as f64 / (items.len() + 1) as f64 > page.fill_factor {
            return Answer::Aim(page.fill_factor);
        }
        view.point(new + 1).map_or(Answer::Pass, Point::split)
    }
}

fn small_and_equal(items: &[Item]) -> bool {
    let size = items[0].size;
    size <= LARGEST_ITEM && items.iter().all(|item| item.size == size)
}

/// Whether the new row follows a plain item's in the table: in its block, or first in the next.
fn arrived_together(before: &Item, new: &Item) -> bool {
    let (block, new_block) = (before.lowest_tid / ROWS_PER_BLOCK, new.lowest_tid / ROWS_PER_BLOCK);
    let opens_next_block = new_block == block + 1 && new.lowest_tid.is_multiple_of(ROWS_PER_BLOCK);
    before.rows == 1 && (new_block == block || opens_next_block)
}

impl Plugin for SplitAfterNewItem {
    const NAME: &str = "split-after-new-item";
    const DESCRIPTION: &str = "Cuts after the new item when a composite key ascends within groups";
    const SETTINGS: &[Setting] = &[Setting::new(
        "always",
        "false",
        "Acts whatever the items' sizes, and however far apart the rows are in the table",
    )];

    fn new(settings: &Settings<'_>) -> Result<Self, SettingError> {
        Ok(Self { always: settings.flag("always")? })
    }
}

highkey_policy::export_policy!(SplitAfterNewItem);

#[cfg(test)]
mod tests {
    use highkey_policy::testing::{self, check_aim};

    use super::SplitAfterNewItem;

    #[track_caller]
    fn check(settings: &str, facts: &str, items: &str) {
        testing::check::<SplitAfterNewItem>(settings, facts, items);
    }

    #[test]
    fn cuts_after_the_new_item_unless_that_overfills_the_left_page() {
        check("", "", "1,1 *1,2 | 2,1..9");
        check("", "", "1,1..16 *1,17 | 2,1..2");
        check_aim::<SplitAfterNewItem>("", "", "1,1..17 *1,18 2,1", 0.9);
        check_aim::<SplitAfterNewItem>("", "fill=70", "1,1..16 *1,17 2,1..2", 0.7);
    }

    #[test]
    fn a_last_item_needs_neither_an_adjacent_row_nor_a_legal_point() {
        check_aim::<SplitAfterNewItem>("", "capacity=160", "1,1..9 *1,10@5000", 0.9);
    }

    #[test]
    fn the_new_item_must_extend_a_group() {
        check("", "", "1..5 *6 7..9");
        check("", "", "1,1..5 *2,1 3,1..5");
        check("", "", "1,1..5 *1,5 3,1..5");
        check("", "", "*1,1 1,2..9");
        check("", "", "1,1..5 2,1..5");
    }

    #[test]
    fn passes_on_other_pages_and_illegal_points() {
        check("always=true", "rightmost", "1,1..5 *1,6 2,1..5");
        check("always=true", "inner", "1,1..5 *1,6 2,1..5");
        check("always=true", "capacity=160", "1,1 *1,2 2,1..9");
    }

    #[test]
    fn items_must_be_small_and_of_one_size() {
        check("", "", "1,1..5/28 *1,6/28 | 2,1..5/28");
        check("", "", "1,1..5/29 *1,6/29 2,1..5/29");
        check("", "", "1,1..5 *1,6 2,1..4 2,5/28");
        check("always=true", "", "1,1..5/36 *1,6 | 2,1..5");
    }

    #[test]
    fn the_rows_must_be_adjacent_in_the_table() {
        check("", "", "1,1@291 *1,2@581 | 2,1..5");
        check("", "", "1,1@291 *1,2@582 | 2,1..5");
        check("", "", "1,1@291 *1,2@583 2,1..5");
        check("", "", "1,1@291 *1,2@873 2,1..5");
        check("", "", "1,1@291 *1,2@290 2,1..5");
        check("", "", "1,1@291#2 *1,2@293 2,1..5");
        check("always=true", "", "1,1@291#2 *1,2@9000 | 2,1..5");
    }
}
