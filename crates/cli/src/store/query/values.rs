//! Reads the values of a key from the command line.

use anyhow::Result;
use highkey::{Column, ColumnType, Index, Value};

use crate::output::usage;
use crate::store::columns;

#[derive(clap::Args, Debug)]
pub(super) struct ValueOptions {
    /// The value that means NULL
    #[arg(long, value_name = "TEXT", default_value = r"\N", allow_hyphen_values = true)]
    null: String,
}

/// A value's text, or none for NULL.
type Field = Option<String>;

impl ValueOptions {
    /// One value for each word, taken as it is.
    pub(super) fn words(&self, index: &Index, words: &[String]) -> Result<Vec<Value<'static>>> {
        let fields = words.iter().map(|word| (*word != self.null).then(|| word.clone()));
        parse(index, fields.collect(), "", |column_type| column_type).map_err(usage)
    }

    /// The values on a line of CSV.
    pub(super) fn line(
        &self,
        index: &Index,
        option: &str,
        line: &str,
    ) -> Result<Vec<Value<'static>>> {
        let hint = "; put a value that holds a comma in double quotes";
        // A bound need not fit its column.
        let widen = |column_type| match column_type {
            ColumnType::Int2 | ColumnType::Int4 => ColumnType::Int8,
            other => other,
        };
        let values = self.split(line).and_then(|fields| parse(index, fields, hint, widen));
        values.map_err(|problem| usage(format_args!("{option}: {problem}")))
    }

    /// CSV libraries do not tell whether a field was quoted, which is what sets NULL apart.
    fn split(&self, line: &str) -> Result<Vec<Field>, String> {
        let mut is_quoted = false;
        let fields = line.split(|c| {
            is_quoted ^= c == '"';
            c == ',' && !is_quoted
        });
        let read = |field: &str| match field.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
            Some(inside) if !inside.replace("\"\"", "").contains('"') => {
                Ok(Some(inside.replace("\"\"", "\"")))
            }
            _ if field.contains('"') => {
                Err(format!("{field} needs quotes around it, and each of its own doubled"))
            }
            _ => Ok((!field.is_empty() && field != self.null).then(|| field.to_owned())),
        };
        fields.map(read).collect()
    }
}

fn parse(
    index: &Index,
    fields: Vec<Field>,
    hint: &str,
    read_as: fn(ColumnType) -> ColumnType,
) -> Result<Vec<Value<'static>>, String> {
    let key = index.schema().key_columns();
    if fields.len() > key.len() {
        let (count, key) = (fields.len(), columns::list(key));
        return Err(format!("{count} values are too many for the key {key}{hint}"));
    }
    key.iter().zip(fields).map(|(column, field)| parse_value(column, field, read_as)).collect()
}

fn parse_value(
    column: &Column,
    field: Field,
    read_as: fn(ColumnType) -> ColumnType,
) -> Result<Value<'static>, String> {
    let Some(text) = field else { return Ok(Value::Null) };
    let text = match column.column_type() {
        ColumnType::Text | ColumnType::Bytea => &text,
        // No value of any other type is spelled so.
        _ if text.is_empty() || text.eq_ignore_ascii_case("null") => return Ok(Value::Null),
        _ => text.trim(),
    };
    let value = Value::parse(column.column_type(), text)
        .or_else(|error| Value::parse(read_as(column.column_type()), text).map_err(|_| error))
        .map(Value::into_owned);
    value.map_err(|error| format!("column {:?}: {error}", column.name()))
}
