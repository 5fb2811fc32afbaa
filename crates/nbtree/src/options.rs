//! What is fixed when a tree is made.

use highkey_core::{Error, Result};

/// Whether several live rows may share a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Uniqueness {
    /// They may.
    #[default]
    None,
    /// Only if the key holds a NULL, as in SQL.
    NullsDistinct,
    /// Never: NULL is a value like any other.
    NullsNotDistinct,
}

/// The settings of a tree, kept on its metapage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TreeOptions {
    /// How full, from 10 to 100 percent, bulk builds and ascending inserts leave a leaf.
    pub fill_factor: u8,
    /// Whether keys must be unique.
    pub uniqueness: Uniqueness,
}

impl TreeOptions {
    /// A fill factor of 90, and duplicates allowed.
    pub fn new() -> TreeOptions {
        TreeOptions { fill_factor: 90, uniqueness: Uniqueness::None }
    }

    /// Sets the fill factor.
    #[must_use]
    pub fn with_fill_factor(self, fill_factor: u8) -> TreeOptions {
        TreeOptions { fill_factor, ..self }
    }

    /// Sets whether keys must be unique.
    #[must_use]
    pub fn with_uniqueness(self, uniqueness: Uniqueness) -> TreeOptions {
        TreeOptions { uniqueness, ..self }
    }

    pub(crate) fn validate(self) -> Result<TreeOptions> {
        if !(10..=100).contains(&self.fill_factor) {
            let given = self.fill_factor;
            return Err(Error::InvalidInput(format!(
                "a fill factor is from 10 to 100, not {given}"
            )));
        }
        Ok(self)
    }
}

impl Default for TreeOptions {
    fn default() -> TreeOptions {
        TreeOptions::new()
    }
}
