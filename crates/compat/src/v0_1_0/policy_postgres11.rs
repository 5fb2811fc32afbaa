//! `highkey-policy-postgres11` as released.

use std::fmt::Debug;
use highkey_policy::{Plugin, SplitPolicy};
use highkey_policy_postgres11::*;

mod the_postgres11 {
    use super::*;
    fn fields_of(it: &Postgres11) {
        let Postgres11 = it;
    }
    fn traits(it: Postgres11) -> impl Send + Sync + Clone + Copy + Debug + SplitPolicy + Plugin { it }
}
