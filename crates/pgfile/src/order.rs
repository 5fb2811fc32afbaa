//! Tells an index that is in another order from one that is out of order.
//!
//! Damage puts a few entries out of place. Another collation, direction or type of the same width
//! does so all over the file, or else only where such orders are known to differ from ours.

use highkey_core::PageId;
use highkey_key::{ColumnType, Schema, Value};
use highkey_page::{Entries, NodeLayout, Postgres};

/// Two items that change places make at most this many neighbours descend.
const FALLS_FROM_A_SWAP: u64 = 2;
const WIDESPREAD_LEAVES: u32 = 3;

/// The places where an entry is below the one before it on its leaf.
#[derive(Debug, Default)]
pub(crate) struct Disorder {
    leaves: u32,
    disordered_leaves: u32,
    falls: u64,
    /// The falls that neither a language's collation nor `NULLS FIRST` would explain.
    unexplained: u64,
    example: Option<String>,
}

impl Disorder {
    pub(crate) fn add_leaf(&mut self, layout: &Postgres, id: PageId, entries: &Entries) {
        let (schema, before) = (layout.schema(), self.falls);
        for (a, b) in entries.iter().zip(entries.iter().skip(1)) {
            if a.key > b.key || a.key == b.key && a.tid > b.tid && layout.orders_by_tid() {
                self.falls += 1;
                self.unexplained += u64::from(!is_conventional(schema, a.key, b.key));
                self.example.get_or_insert_with(|| {
                    let (a, b) = (schema.display_key(a.key), schema.display_key(b.key));
                    format!("page {id} has {b} after {a}")
                });
            }
        }
        self.leaves += 1;
        self.disordered_leaves += u32::from(self.falls > before);
    }

    /// Says what is unsupported, if the file seems to be in another order.
    pub(crate) fn other_order(&self, schema: &Schema) -> Option<String> {
        let (example, Disorder { leaves, disordered_leaves, .. }) = (self.example.as_ref()?, self);
        let widespread =
            *disordered_leaves >= WIDESPREAD_LEAVES.min(*leaves) && self.falls > FALLS_FROM_A_SWAP;
        (widespread || self.unexplained == 0).then(|| {
            format!(
                "{disordered_leaves} of {leaves} leaves are not in the order of `{schema}`: {example}. \
                 Give the index's own types and directions; collations other than C, NULLS FIRST and \
                 other operator classes are unsupported. If it has none of them, it is damaged"
            )
        })
    }
}

/// Whether an index with other options could well have key `a` before key `b`.
fn is_conventional(schema: &Schema, mut a: &[u8], mut b: &[u8]) -> bool {
    for column in schema.key_columns() {
        return match (column.decode(&mut a), column.decode(&mut b)) {
            (Ok(a), Ok(b)) if a == b => continue,
            (Ok(Value::Null), _) | (_, Ok(Value::Null)) => true,
            (Ok(Value::Text(a)), Ok(Value::Text(b))) if column.is_descending() => {
                may_precede(&b, &a)
            }
            (Ok(Value::Text(a)), Ok(Value::Text(b))) => may_precede(&a, &b),
            (Ok(_), Ok(_)) => false,
            // Text in another encoding.
            _ => column.column_type() == ColumnType::Text,
        };
    }
    false
}

/// Languages look at letters before case, and differ on accents and punctuation.
fn may_precede(a: &str, b: &str) -> bool {
    let folded = a.chars().zip(b.chars()).map(|(a, b)| [a, b].map(|c| c.to_ascii_lowercase()));
    match folded.into_iter().find(|[a, b]| a != b) {
        Some(pair) => pair[0] < pair[1] || !pair.iter().all(char::is_ascii_alphanumeric),
        None => a.len() <= b.len(),
    }
}
