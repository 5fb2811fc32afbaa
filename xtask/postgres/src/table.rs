//! The server's copy of the rows: table `t`, with a column `arrival` and then `c0`, `c1` and so on.
//!
//! Invariant: nothing of the user's is ever part of a statement. Columns go by number, and values
//! travel in the binary form of `copy`.

use anyhow::{Context, Result};
use highkey_bench_harness::server::Server;
use highkey_core::Tid;
use highkey_key::{Schema, Value};

const ROWS_PER_BLOCK: u64 = 291;

/// Rows in the order they arrive.
pub(crate) struct Input {
    pub(crate) name: String,
    pub(crate) schema: Schema,
    pub(crate) rows: Vec<Row>,
}

pub(crate) struct Row {
    pub(crate) key: Vec<u8>,
    pub(crate) included: Vec<u8>,
}

impl Input {
    pub(crate) fn create_table(&self) -> String {
        let columns = self.schema.key_columns().iter().chain(self.schema.included_columns());
        let columns = list(columns.enumerate().map(|(n, c)| format!("c{n} {}", c.column_type())));
        format!("drop table if exists t; create table t (arrival int4, {columns})")
    }

    /// `options` is the inside of a `with` clause.
    pub(crate) fn create_index(&self, name: &str, options: &str) -> String {
        let first = self.schema.key_columns().len();
        let included = match self.schema.included_columns().len() {
            0 => String::new(),
            count => format!("include ({})", list((first..first + count).map(|n| format!("c{n}")))),
        };
        format!("create index {name} on t ({}) {included} with ({options})", self.order(false))
    }

    /// The index's order, or its reverse, for `order by`.
    pub(crate) fn order(&self, reverse: bool) -> String {
        list(self.schema.key_columns().iter().enumerate().map(|(n, column)| {
            let direction = if column.is_descending() != reverse { "desc" } else { "asc" };
            let nulls = if column.has_nulls_first() != reverse { "first" } else { "last" };
            format!("c{n} {direction} nulls {nulls}")
        }))
    }

    /// Adds these rows to the table.
    pub(crate) fn copy(&self, server: &Server, rows: impl Iterator<Item = usize>) -> Result<()> {
        let columns = 1 + self.schema.key_columns().len() + self.schema.included_columns().len();
        let mut data = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0".to_vec();
        for arrival in rows {
            let Row { key, included } = &self.rows[arrival];
            data.extend((columns as i16).to_be_bytes());
            write_value(&Value::Int4(arrival.try_into().context("too many rows")?), &mut data);
            for value in self.schema.decode_key(key).chain(self.schema.decode_included(included)) {
                write_value(&value?, &mut data);
            }
        }
        data.extend((-1_i16).to_be_bytes());
        server.copy("copy t from stdin (format binary)", &data)
    }
}

/// The table's rows, as row id and place in the input, by row id.
pub(crate) fn stored_rows(server: &Server) -> Result<Vec<(Tid, usize)>> {
    let parse = |line: &str| {
        let (address, arrival) = line.strip_prefix('(')?.split_once(")\t")?;
        let (block, offset) = address.split_once(',')?;
        let tid = block.parse::<u64>().ok()? * ROWS_PER_BLOCK + offset.parse::<u64>().ok()? - 1;
        Some((Tid(tid), arrival.parse().ok()?))
    };
    let text = server.sql("copy (select ctid, arrival from t) to stdout")?;
    let rows = text.lines().map(|line| parse(line).with_context(|| format!("odd row `{line}`")));
    let mut rows = rows.collect::<Result<Vec<_>>>()?;
    rows.sort_unstable();
    Ok(rows)
}

pub(crate) fn list(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

/// Counts of digits, weight, sign and scale, then digits in base 10,000. The server trims zeros.
fn sent_numeric(text: &str) -> Vec<u8> {
    let unsigned = text.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (before, after) = (whole.len().next_multiple_of(4), fraction.len().next_multiple_of(4));
    let digits = format!("{whole:0>before$}{fraction:0<after$}");
    let sign = if text.starts_with('-') { 0x4000 } else { 0 };
    let mut words = vec![digits.len() / 4, before / 4 - 1, sign, fraction.len()];
    match text {
        "NaN" => words = vec![0, 0, 0xC000, 0],
        _ => words.extend(
            digits
                .as_bytes()
                .chunks(4)
                .map(|four| four.iter().fold(0, |all, it| 10 * all + usize::from(it - b'0'))),
        ),
    }
    words.into_iter().flat_map(|word| (word as u16).to_be_bytes()).collect()
}

fn write_value(value: &Value<'_>, data: &mut Vec<u8>) {
    let bytes: &[u8] = match value {
        Value::Null => return data.extend((-1_i32).to_be_bytes()),
        Value::Bool(value) => &[(*value).into()],
        Value::Int2(value) => &value.to_be_bytes(),
        Value::Int4(value) | Value::Date(value) => &value.to_be_bytes(),
        Value::Int8(value) | Value::Timestamp(value) | Value::TimestampTz(value) => {
            &value.to_be_bytes()
        }
        Value::Float4(value) => &value.to_be_bytes(),
        Value::Float8(value) => &value.to_be_bytes(),
        Value::Uuid(bytes) => bytes,
        Value::Text(text) => text.as_bytes(),
        Value::Bytea(bytes) => bytes,
        Value::Numeric(number) => &sent_numeric(&number.to_string()),
        _ => unreachable!("every column type is listed above"),
    };
    data.extend((bytes.len() as i32).to_be_bytes());
    data.extend(bytes);
}
