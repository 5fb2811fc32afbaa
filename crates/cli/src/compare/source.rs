//! Reads the rows to compare, from a table or from a PostgreSQL index file.

use std::path::Path;

use anyhow::Result;
use highkey_core::Error;
use highkey_input::KeySpec;
use highkey_key::{ColumnSpec, ColumnType, Schema};
use highkey_lab::{AsFound, Layout, Rows};
use highkey_page::Entry;
use highkey_print::thousands;

use super::gathered::Gathered;
use super::ops::Op;
use super::{Args, index_file};
use crate::options::{Key, OpenTable};
use crate::{caveats, output};

/// What a report calls the input. A report gets passed around, so it leaves out the folder.
pub(super) fn name(args: &Args) -> String {
    match args.file.file_name() {
        Some(name) if args.file != Path::new("-") => name.display().to_string(),
        _ => "standard input".into(),
    }
}

/// The rows for each key, and the index file that they came from, if they did.
pub(super) fn read(
    args: &Args,
    layouts: &[Layout],
    is_index: bool,
) -> Result<(Vec<Rows>, Option<AsFound>)> {
    let (tables, as_found) = match is_index {
        true => index_file::read(args, layouts).map(|(rows, found)| (vec![rows], Some(found)))?,
        false => (read_table(args, layouts)?, None),
    };
    for (key, rows) in args.keys.iter().zip(&tables) {
        let (name, (repeats, strays)) = (&key.text, rows.idle_steps());
        if repeats > 0 {
            let repeats = thousands(repeats as u64);
            output::note(format_args!("rows that repeat both {name} and a row id: {repeats}"));
        }
        if strays > 0 {
            let strays = thousands(strays as u64);
            output::warn(format_args!(
                "deletes that match no entry by {name} and row id: {strays}"
            ));
        }
    }
    if tables[0].is_empty() {
        output::warn(format_args!("{} has no rows", name(args)));
    }
    Ok((tables, as_found))
}

/// The reader is asked for the operation first, then the keys, and then the numbers of an export.
fn read_table(args: &Args, layouts: &[Layout]) -> Result<Vec<Rows>> {
    let op = args.op.iter().map(|column| Ok(format!("{}:text", quoted(column)).parse()?));
    let keys = args.keys.iter().map(|key| key.spec(args.include.as_deref()));
    let mut specs = op.chain(keys).collect::<Result<Vec<_>>>()?;
    let first_key = specs.len() - args.keys.len();
    if args.export.is_some() {
        specs.extend(exact_numbers(&args.keys[0])?);
    }
    let mut options = args.table.to_options();
    options.tid_may_be_missing = args.op.is_some();
    let (has_tids, mut op) = (options.tid.is_some(), Op::Insert);
    let table = OpenTable::new(&args.file, &specs, &options)?;
    let schemas = table.table.schemas().to_vec();
    let rows = if args.op.is_some() { Rows::history } else { Rows::new };
    let gather = |schema: &Schema| Gathered::new(rows(schema.clone()), layouts);
    let mut keys: Vec<_> = schemas[first_key..][..args.keys.len()].iter().map(gather).collect();
    table.read(|spec, entry| match spec.checked_sub(first_key).map(|key| keys.get_mut(key)) {
        None => Op::of(&schemas[spec], entry, has_tids).map(|read| op = read),
        Some(Some(gathered)) => gathered.push(op, entry),
        Some(None) => refuse_changed(&schemas[spec], entry),
    })?;
    Ok(keys.into_iter().map(|key| key.rows).collect())
}

fn quoted(column: &str) -> String {
    format!("\"{}\"", column.replace('"', "\"\""))
}

/// Each key column that may be a float or numeric, as an included column, which keeps its bytes.
fn exact_numbers(key: &Key) -> Result<Vec<KeySpec>> {
    let mut columns = ColumnSpec::parse_list(&key.text)?;
    columns.retain(|it| {
        matches!(
            it.column_type,
            None | Some(ColumnType::Float4 | ColumnType::Float8 | ColumnType::Numeric)
        )
    });
    let spec = |column: &ColumnSpec| {
        let column_type = column.column_type.map_or(String::new(), |it| format!(":{it}"));
        let text = quoted(&column.name) + &column_type;
        Ok(text.parse::<KeySpec>()?.with_included(&text)?)
    };
    columns.iter().map(spec).collect()
}

fn refuse_changed(schema: &Schema, entry: Entry<'_>) -> highkey_core::Result<()> {
    let value = schema.decode_included(entry.included).flatten().next();
    if let Some(what) = value.as_ref().and_then(caveats::changed_by_a_key) {
        return Err(Error::InvalidInput(format!(
            "column {:?} holds {what}, so the export would not match the table",
            schema.key_columns()[0].name()
        )));
    }
    Ok(())
}
