//! `highkey-policy-many-duplicates` as released.

use std::fmt::Debug;
use highkey_policy::{Plugin, SplitPolicy};
use highkey_policy_many_duplicates::*;

mod the_many_duplicates {
    use super::*;
    fn traits(it: ManyDuplicates) -> impl Send + Sync + Clone + Copy + Debug + SplitPolicy + Plugin { it }
}
