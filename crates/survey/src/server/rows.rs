//! Has the server sort an index's rows, and send their ranks and lengths in place of their values.
//!
//! This is the sort that `REINDEX` would run, in one statement and so under one snapshot.

use std::error::Error;

use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{FromSql, Type};

use super::definition::Column;
use super::long_values::LongValues;
use super::{Definition, Pages, Session};
use crate::error::Failure;
use crate::model::{
    Arrival, LONGEST_UNCOMPRESSED, ROWS_PER_BLOCK, Row, Storage, Stored, compressed_len,
};

/// The header of a `row(...)` value. What follows it is stored as in an index tuple.
const ROW_HEADER: usize = 24;
/// The header of a long value, and that of a compressed one.
const HEADER: usize = 4;
const COMPRESSED_HEADER: usize = 8;
/// The fields before the ranks.
const ARRIVAL_FIELDS: usize = 3;

/// How many rows were read, and how much of their size is a guess at compression.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Read {
    pub(crate) rows: u64,
    pub(crate) bytes: u64,
    pub(crate) guessed_bytes: u64,
}

struct Ctid(u64);

impl FromSql<'_> for Ctid {
    fn from_sql(_: &Type, raw: &[u8]) -> Result<Ctid, Box<dyn Error + Sync + Send>> {
        let [a, b, c, d, e, f] = raw.try_into()?;
        let (block, offset) = (u32::from_be_bytes([a, b, c, d]), u16::from_be_bytes([e, f]));
        Ok(Ctid(u64::from(block) * ROWS_PER_BLOCK + u64::from(offset.saturating_sub(1))))
    }

    fn accepts(column_type: &Type) -> bool {
        *column_type == Type::TID
    }
}

/// `tells_compression` is whether the server has `pg_column_compression`.
fn query(index: &Definition, tells_compression: bool, wants_long_values: bool) -> String {
    let columns = || (0..).map(|number| format!("c{number}")).zip(&index.columns);
    let order: Vec<_> = columns().filter_map(|(c, it)| Some(c + it.order.as_ref()?)).collect();
    let mut fields = vec!["tid, age, serial".to_owned()];
    fields.extend((1..=order.len()).map(|prefix| {
        format!("dense_rank() over (order by {} rows current row)", order[..prefix].join(", "))
    }));
    for (c, column) in columns() {
        let (kept, formed) = (format!("pg_column_size({c})"), format!("pg_column_size(row({c}))"));
        fields.push(match column.storage {
            Storage::Fixed { .. } => kept,
            Storage::Terminated => format!("octet_length({c}::text) + 1"),
            Storage::Varying { compressible, .. } => {
                let kept = if column.is_plain { format!("{c}_len") } else { kept };
                // Whether the index takes the value as the table has it, with a long header.
                let compressed = match tells_compression {
                    _ if column.is_plain => format!("{kept} + {ROW_HEADER} > {formed}"),
                    true => format!("pg_column_compression({c}) is not null"),
                    false => format!("{kept} + {} < {formed}", HEADER + ROW_HEADER),
                };
                let bytes = match column.is_bytea {
                    _ if !(wants_long_values && compressible) => "null::bytea".to_owned(),
                    true => format!("{c}::bytea"),
                    false => format!("convert_to(format('%s', {c}), getdatabaseencoding())"),
                };
                format!(
                    "case when {kept} is not null then {formed} - {ROW_HEADER} end,
                     case when {compressed} then {kept} end,
                     case when {kept} >= {LONGEST_UNCOMPRESSED} - {HEADER} and not {compressed} then {bytes} end"
                )
            }
        });
    }
    // A sort shortens headers, so a plain column's are measured before it.
    let value = |(c, column): (String, &Column)| match &column.expression {
        value if column.is_plain => {
            format!(", ({value}) as {c}, pg_column_size({value}) as {c}_len")
        }
        value => format!(", ({value}) as {c}"),
    };
    let values: String = columns().map(value).collect();
    format!(
        "select {} from (select ctid as tid, age(xmin), {}::int8 as serial{values}
                         from only {} where {} offset 0) entries order by {}",
        fields.join(", "),
        index.serial.as_deref().unwrap_or("0"),
        index.table,
        index.predicate.as_deref().unwrap_or("true"),
        order.join(", ")
    )
}

impl Session {
    /// Hands `take` each row in the index's order.
    pub(crate) fn rows(
        &mut self,
        index: &Definition,
        major_version: i32,
        pages: Option<&Pages>,
        mut take: impl FnMut(&Row, Arrival),
    ) -> Result<Read, Failure> {
        let mut transaction = self.begin()?;
        transaction.batch_execute("set local enable_indexscan = off")?;
        if let Some(role) = &index.role {
            transaction.batch_execute(&format!("set local role {role}"))?;
        }
        let query = query(index, major_version >= 14, pages.is_none());
        let mut answers = transaction.query_raw(&query, std::iter::empty::<i32>())?;
        let (mut read, mut row, mut values) = (Read::default(), Row::default(), Vec::new());
        let (key_columns, seen) = (index.key_columns(), pages.map(|pages| &pages.long_values));
        while let Some(answer) = answers.next()? {
            let tid = answer.try_get::<_, Ctid>(0)?.0;
            row.ranks.clear();
            for field in ARRIVAL_FIELDS..ARRIVAL_FIELDS + key_columns {
                row.ranks.push(answer.try_get::<_, i64>(field)? as u32);
            }
            let next = ARRIVAL_FIELDS + key_columns;
            let mut fields = Fields { answer: &answer, next, tid, seen, guessed_bytes: 0 };
            values.clear();
            for (number, column) in index.columns.iter().enumerate() {
                values.push(fields.value(number, column)?);
            }
            row.set_values(&values);
            take(&row, Arrival { tid, age: answer.try_get(1)?, serial: answer.try_get(2)? });
            read.rows += 1;
            read.bytes += row.len() as u64;
            read.guessed_bytes += fields.guessed_bytes;
        }
        Ok(read)
    }
}

/// The fields of one row that describe its values.
struct Fields<'a> {
    answer: &'a postgres::Row,
    next: usize,
    tid: u64,
    seen: Option<&'a LongValues>,
    guessed_bytes: u64,
}

impl<'a> Fields<'a> {
    fn take<T: FromSql<'a>>(&mut self) -> Result<T, Failure> {
        self.next += 1;
        Ok(self.answer.try_get(self.next - 1)?)
    }

    fn len(&mut self) -> Result<Option<usize>, Failure> {
        Ok(self.take::<Option<i32>>()?.map(|len| len.unsigned_abs() as usize))
    }

    fn value(&mut self, number: usize, column: &Column) -> Result<Option<Stored>, Failure> {
        let (storage, len) = (column.storage, self.len()?);
        let Storage::Varying { compressible, .. } = storage else {
            return Ok(len.map(|len| storage.plain(len)));
        };
        let (compressed, bytes) = (self.len()?, self.take::<Option<&[u8]>>()?);
        Ok(len.map(|len| match compressed {
            // A value that is kept out of line is measured without its header, and formed in full.
            Some(kept) => storage.compressed(if kept < len { kept + HEADER } else { kept }),
            None if compressible && len > LONGEST_UNCOMPRESSED => {
                self.long(number, storage, len, bytes)
            }
            None => storage.plain(len),
        }))
    }

    /// A value that the index has tried to compress.
    fn long(
        &mut self,
        column: usize,
        storage: Storage,
        len: usize,
        bytes: Option<&[u8]>,
    ) -> Stored {
        if let Some(found) = self.seen.and_then(|seen| seen.find(self.tid, column, len, storage)) {
            return found;
        }
        let guess = match (self.seen, bytes) {
            (Some(seen), _) => seen.typical_len(len),
            // For a type that is not text, this is how well its printed form compresses.
            (None, Some(bytes)) => compressed_len(bytes)
                .map_or(len, |short| COMPRESSED_HEADER + (len - HEADER) * short / bytes.len()),
            (None, None) => len,
        };
        self.guessed_bytes += guess as u64;
        storage.compressed(guess)
    }
}
