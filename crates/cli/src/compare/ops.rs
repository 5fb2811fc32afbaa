//! The `--op` column, which makes a table a history.

use highkey_core::{Error, Result};
use highkey_input::Options;
use highkey_key::{Schema, Value};
use highkey_page::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Op {
    Insert,
    Delete,
    Vacuum,
}

impl Op {
    /// From the column's value, encoded as a key of one `text`, and the row's id.
    pub(super) fn of(
        schema: &Schema,
        Entry { key, tid, .. }: Entry<'_>,
        has_tids: bool,
    ) -> Result<Op> {
        let ops = [("insert", Op::Insert), ("delete", Op::Delete), ("vacuum", Op::Vacuum)];
        let known = match schema.decode_key(key).next() {
            Some(Ok(Value::Text(text))) => {
                ops.iter().find(|it| text.trim().eq_ignore_ascii_case(it.0))
            }
            _ => None,
        };
        Err(Error::InvalidInput(match known.map(|&(_, op)| op) {
            None => format!("--op takes insert, delete or vacuum, not {}", schema.display_key(key)),
            Some(Op::Delete) if !has_tids => {
                "a delete names its entry by key and row id; add --tid".into()
            }
            Some(Op::Insert | Op::Delete) if tid.0 == Options::MISSING_TID => {
                "only a vacuum needs no row id; --tid takes integers from 0, or (block,offset)"
                    .into()
            }
            Some(op) => return Ok(op),
        }))
    }
}
