//! The numbers that a pattern is generated with.

#[derive(Clone, Copy, Debug)]
pub(super) struct Scale {
    pub(super) rows: usize,
    /// How many values or groups there are, in the patterns that have any.
    pub(super) cardinality: u32,
    /// How long a pattern with deletes goes on after its load, in percent of the load.
    pub(super) churn: u16,
}

impl Scale {
    /// How many changes follow a load of `loaded`.
    pub(super) fn churn_after(&self, loaded: usize) -> usize {
        loaded * usize::from(self.churn) / 100
    }
}
