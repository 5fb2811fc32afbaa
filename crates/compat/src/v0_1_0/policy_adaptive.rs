//! `highkey-policy-adaptive` as released.

use std::fmt::Debug;
use highkey_policy::{Plugin, SplitPolicy};
use highkey_policy_adaptive::*;

mod the_adaptive {
    use super::*;
    fn fields_of(it: &Adaptive) {
        let Adaptive = it;
    }
    fn traits(it: Adaptive) -> impl Send + Sync + Clone + Copy + Debug + SplitPolicy + Plugin { it }
}
