//! Warns where a server's index may be far from what a table's rows predict.

use highkey_key::{ColumnSpec, ColumnType, Value};
use highkey_lab::{Layout, Rows};
use highkey_print::thousands;

use super::Args;
use crate::options::Key;
use crate::output;

/// From this length a server tries to compress a value.
const COMPRESSED_FROM: usize = 507;

/// Returns what a report should say of the types, if anything.
pub(super) fn warn(args: &Args, key: &Key, rows: &Rows, layouts: &[Layout]) -> Option<String> {
    if layouts.iter().all(|&layout| layout == Layout::Packed) {
        return None;
    }
    warn_of_long_values(rows);
    let inferred = inferred_numbers(args, key, rows)?;
    let repeats = rows.sorted().zip(rows.sorted().skip(1)).filter(|(a, b)| a.key == b.key).count();
    if repeats > rows.sorted().len() / 10 {
        output::warn(format_args!(
            "many keys are equal, and a server never deduplicates numeric. If its columns are not \
             {inferred}, as inferred, its index may be three times as large; give their types"
        ));
    }
    Some(format!(
        "A server's index has these sizes only if its columns are {inferred}, as inferred."
    ))
}

/// A server compresses long values and the layouts do not, so the predicted size may be far off.
fn warn_of_long_values(rows: &Rows) {
    let is_long = |value: Value<'_>| match value {
        Value::Text(text) => text.len() >= COMPRESSED_FROM,
        Value::Bytea(bytes) => bytes.len() >= COMPRESSED_FROM,
        _ => false,
    };
    let large =
        rows.sorted().filter(|entry| entry.key.len() + entry.included.len() >= COMPRESSED_FROM);
    let long = large.filter(|entry| {
        let values = rows
            .schema()
            .decode_key(entry.key)
            .chain(rows.schema().decode_included(entry.included));
        values.flatten().any(is_long)
    });
    if let count @ 1.. = long.count() {
        output::warn(format_args!(
            "rows with a value of {COMPRESSED_FROM} bytes or more: {}. A server compresses those, so its \
             index may be many times smaller than predicted; `highkey survey` measures it",
            thousands(count as u64)
        ));
    }
}

/// Digits do not show how a server stores them.
fn inferred_numbers(args: &Args, key: &Key, rows: &Rows) -> Option<String> {
    use ColumnType::{Float8, Int4, Int8};
    let lists = std::iter::once(&key.text).chain(&args.include);
    let given = lists.flat_map(|list| ColumnSpec::parse_list(list).unwrap_or_default());
    let columns = rows.schema().key_columns().iter().chain(rows.schema().included_columns());
    let guessed = given.zip(columns).filter(|(spec, column)| {
        spec.column_type.is_none() && matches!(column.column_type(), Int4 | Int8 | Float8)
    });
    let names: Vec<_> = guessed.map(|(_, column)| column.to_string()).collect();
    (!names.is_empty()).then(|| names.join(", "))
}
