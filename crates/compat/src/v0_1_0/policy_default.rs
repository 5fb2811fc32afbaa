//! `highkey-policy-default` as released.

use std::fmt::Debug;
use highkey_policy::{Plugin, SplitPolicy};
use highkey_policy_default::*;

mod the_default_split {
    use super::*;
    fn traits(it: DefaultSplit) -> impl Send + Sync + Clone + Copy + Debug + SplitPolicy + Plugin { it }
}
