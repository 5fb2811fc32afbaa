//! Tells an index that is in another order from one that is out of order.
//!
//! Damage puts a few single items out of place. Another collation, direction or type of the same
//! width does so all over the file, or moves whole runs of items, or differs from our order only
//! where such orders are known to.

use highkey_core::PageId;
use highkey_key::{ColumnType, Schema, Value};

/// Two items that change places make at most this many neighbours descend.
const FALLS_FROM_A_SWAP: u64 = 2;
const WIDESPREAD_LEAVES: u32 = 3;

/// The places where a key is below the one before it.
#[derive(Debug, Default)]
pub(crate) struct Disorder {
    leaves: u32,
    disordered_leaves: u32,
    falls: u64,
    /// The falls that only damage would explain, unless there are many.
    strays: u64,
    /// The falls that neither a collation nor the place of NULLs would explain.
    fixed: u64,
    example: Option<String>,
}

/// Why a file is not in the order of the columns that were given.
#[derive(Debug)]
pub(crate) struct OtherOrder {
    pub(crate) what: String,
    /// Whether those could still be its columns, with another collation or place for NULLs.
    pub(crate) columns_may_be_right: bool,
}

/// What decides between two keys that are out of order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum DecidedBy {
    /// A NULL, or text that a language may well put this way round.
    Convention,
    /// Other text. Some languages have `ch` after `h`, and some collations `10` after `9`.
    Text,
    FixedOrder,
}

impl Disorder {
    /// Takes the keys of a leaf's items and its high key, which are the first `own`, and then the
    /// first keys of its right sibling.
    pub(crate) fn add_leaf(&mut self, schema: &Schema, id: PageId, keys: &[Vec<u8>], own: usize) {
        // A truncated high key is a prefix of its neighbours.
        let falls = |a: Option<&Vec<u8>>, b: Option<&Vec<u8>>| {
            a.zip(b).is_some_and(|(a, b)| a > b && !a.starts_with(b))
        };
        let before = self.falls;
        for at in (0..own).filter(|&at| falls(keys.get(at), keys.get(at + 1))) {
            let (earlier, a, b, later) =
                (keys[..at].last(), &keys[at], &keys[at + 1], keys.get(at + 2));
            let decided_by = classify(schema, a, b);
            let moves_a_run = match decided_by {
                DecidedBy::Convention => true,
                DecidedBy::Text => falls(earlier, Some(b)) && falls(Some(a), later),
                DecidedBy::FixedOrder => earlier == Some(a) && later == Some(b),
            };
            self.falls += 1;
            self.strays += u64::from(!moves_a_run);
            self.fixed += u64::from(decided_by == DecidedBy::FixedOrder);
            self.example.get_or_insert_with(|| {
                format!("page {id} has {} after {}", schema.display_key(b), schema.display_key(a))
            });
        }
        self.leaves += 1;
        self.disordered_leaves += u32::from(self.falls > before);
    }

    pub(crate) fn other_order(&self, schema: &Schema) -> Option<OtherOrder> {
        let (example, Disorder { leaves, disordered_leaves, .. }) = (self.example.as_ref()?, self);
        let widespread =
            *disordered_leaves >= WIDESPREAD_LEAVES.min(*leaves) && self.falls > FALLS_FROM_A_SWAP;
        let what = format!(
            "{disordered_leaves} of {leaves} leaves are not in the order of `{schema}`: {example}. \
             Give the index's own types and directions, and any NULLS FIRST; collations other than C \
             and other operator classes are unsupported. If it has none of them, it is damaged"
        );
        (widespread || self.strays == 0)
            .then_some(OtherOrder { what, columns_may_be_right: self.fixed == 0 })
    }
}

fn classify(schema: &Schema, mut a: &[u8], mut b: &[u8]) -> DecidedBy {
    let text = |a: &str, b: &str| {
        if may_precede(a, b) { DecidedBy::Convention } else { DecidedBy::Text }
    };
    for column in schema.key_columns() {
        return match (column.decode(&mut a), column.decode(&mut b)) {
            (Ok(a), Ok(b)) if a == b => continue,
            (Ok(Value::Null), _) | (_, Ok(Value::Null)) => DecidedBy::Convention,
            (Ok(Value::Text(a)), Ok(Value::Text(b))) if column.is_descending() => text(&b, &a),
            (Ok(Value::Text(a)), Ok(Value::Text(b))) => text(&a, &b),
            // Text in another encoding.
            (Err(_), _) | (_, Err(_)) if column.column_type() == ColumnType::Text => {
                DecidedBy::Convention
            }
            _ => DecidedBy::FixedOrder,
        };
    }
    DecidedBy::FixedOrder
}

/// Languages look at letters before case, and differ on accents and punctuation.
fn may_precede(a: &str, b: &str) -> bool {
    let mut folded = a.chars().zip(b.chars()).map(|(a, b)| [a, b].map(|c| c.to_ascii_lowercase()));
    match folded.find(|[a, b]| a != b) {
        Some(pair) => pair[0] < pair[1] || !pair.iter().all(char::is_ascii_alphanumeric),
        None => a.len() <= b.len(),
    }
}

#[cfg(test)]
mod tests {
    use highkey_key::KeyBuf;

    use super::*;

    #[track_caller]
    fn check(words: &str, is_other_order: bool) {
        let (schema, mut disorder) = ("w:text".parse::<Schema>().unwrap(), Disorder::default());
        let encode = |word| {
            let mut key = KeyBuf::new();
            schema.encode_key(word, &mut key).unwrap();
            key.to_vec()
        };
        let keys: Vec<_> = words.split(' ').map(encode).collect();
        disorder.add_leaf(&schema, PageId(1), &keys, keys.len());
        assert_eq!(disorder.other_order(&schema).is_some(), is_other_order, "{words}");
    }

    #[test]
    fn a_collation_is_told_from_a_stray_item() {
        check("active Banned", true);
        check("cena dub hrad husa chata chleba jaro", true);
        check("v8 v9 v10 v11", true);
        check("a b d c e f", false);
        check("a e c d b f", false);
    }
}
