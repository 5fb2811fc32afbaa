//! `highkey-policy-single-value` as released.

use std::fmt::Debug;
use highkey_policy::{Plugin, SplitPolicy};
use highkey_policy_single_value::*;

mod the_single_value {
    use super::*;
    fn traits(it: SingleValue) -> impl Send + Sync + Clone + Copy + Debug + SplitPolicy + Plugin { it }
}
