//! `highkey-policy-split-after-new-item` as released.

use std::fmt::Debug;
use highkey_policy::{Plugin, SplitPolicy};
use highkey_policy_split_after_new_item::*;

mod the_split_after_new_item {
    use super::*;
    fn traits(it: SplitAfterNewItem) -> impl Send + Sync + Clone + Copy + Debug + SplitPolicy + Plugin { it }
}
