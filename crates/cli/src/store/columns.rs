//! Finds the columns of an index that exists in a table.
//!
//! Invariant: rows are read with the index's own types and directions, never inferred ones.

use anyhow::Result;
use highkey::{Column, Index, Schema};
use highkey_input::KeySpec;
use highkey_key::ColumnSpec;

use crate::output::usage;

/// What to read for the key columns of `index`: its own, or those that `--key` gives for them.
pub(super) fn key(index: &Index, given: Option<&str>) -> Result<KeySpec> {
    super::open::expect_no_table(index)?;
    Ok(typed(index, "--key", given, index.schema().key_columns())?.parse()?)
}

/// Adds the included columns of `index`: its own, or those that `--include` gives for them.
pub(super) fn with_included(key: KeySpec, index: &Index, given: Option<&str>) -> Result<KeySpec> {
    match typed(index, "--include", given, index.schema().included_columns())?.as_str() {
        "" => Ok(key),
        columns => Ok(key.with_included(columns)?),
    }
}

fn typed(index: &Index, option: &str, given: Option<&str>, columns: &[Column]) -> Result<String> {
    let Some(given) = given else { return Ok(list(columns)) };
    let specs =
        ColumnSpec::parse_list(given).map_err(|it| usage(format_args!("{option}: {it}")))?;
    let agrees = |(spec, column): (&ColumnSpec, &Column)| {
        spec.descending == column.is_descending()
            && spec.nulls_first == column.has_nulls_first()
            && spec.column_type.is_none_or(|given| given == column.column_type())
            && (is_number(&spec.name) || may_be_same(&spec.name, column.name()))
    };
    if specs.len() != columns.len() || !specs.iter().zip(columns).all(agrees) {
        return Err(contradiction(index, option, columns, given));
    }
    let typed = specs.iter().zip(columns).map(|(spec, it)| spec.to_column(it.column_type()));
    Ok(list(&typed.collect::<Vec<_>>()))
}

/// Refuses columns, given by number, that the table's header shows to be others than the index's.
pub(super) fn expect_same_names(index: &Index, found: &Schema) -> Result<()> {
    let schema = index.schema();
    for (option, own, found) in [
        ("--key", schema.key_columns(), found.key_columns()),
        ("--include", schema.included_columns(), found.included_columns()),
    ] {
        if !own.iter().zip(found).all(|(own, found)| may_be_same(own.name(), found.name())) {
            return Err(contradiction(index, option, own, &list(found)));
        }
    }
    Ok(())
}

/// A name and a number can be one column, in files with and without a header.
fn may_be_same(a: &str, b: &str) -> bool {
    let is_filler = |c: char| c.is_whitespace() || c == '_' || c == '#';
    let fold = |name: &str| name.replace(is_filler, "").to_lowercase();
    is_number(a) != is_number(b) || fold(a) == fold(b)
}

fn is_number(name: &str) -> bool {
    name.parse::<usize>().is_ok()
}

fn contradiction(index: &Index, option: &str, own: &[Column], given: &str) -> anyhow::Error {
    let own =
        if own.is_empty() { format!("no {option}") } else { format!("{option} {}", list(own)) };
    usage(format_args!(
        "index {:?} has {own}, not {given}; leave {option} out, or name another index",
        index.name()
    ))
}

/// Columns as `--key` and `--include` take them.
pub(super) fn list(columns: &[Column]) -> String {
    columns.iter().map(Column::to_string).collect::<Vec<_>>().join(",")
}
