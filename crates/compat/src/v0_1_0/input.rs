//! `highkey-input` as released.

use std::fmt::{Debug, Display};
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use highkey_key::{ColumnType, KeyError, Schema};
use highkey_input::*;

const _: usize = MAX_FIELDS;
const _: usize = MAX_ROW_BYTES;

mod the_date_order {
    use super::*;
    fn variants(it: &DateOrder) {
        match it {
            DateOrder::DayFirst => {}
            DateOrder::MonthFirst => {}
            _ => {}
        }
    }
    fn traits(it: DateOrder) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + FromStr<Err = InputError> { it }
}

mod the_decimal {
    use super::*;
    fn variants(it: &Decimal) {
        match it {
            Decimal::Point => {}
            Decimal::Comma => {}
            _ => {}
        }
    }
    fn traits(it: Decimal) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + FromStr<Err = InputError> { it }
}

mod the_delimiter {
    use super::*;
    fn traits(it: Delimiter) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + FromStr<Err = InputError> + Display { it }
}

mod the_encoding {
    use super::*;
    fn traits(it: Encoding) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq + FromStr<Err = InputError> + Display { it }
}

mod the_input_error {
    use super::*;
    fn line(it: &InputError) -> Option<u64> { it.line() }
    fn column(it: &InputError) -> Option<&str> { it.column() }
    fn traits(it: InputError) -> impl Send + Sync + Debug + std::error::Error + Display { it }
}

mod the_key_spec {
    use super::*;
    fn with_included(it: KeySpec, columns: &str) -> Result<KeySpec, KeyError> { it.with_included(columns) }
    fn traits(it: KeySpec) -> impl Send + Sync + Clone + Debug + FromStr<Err = KeyError> + From<Schema> { it }
}

mod the_note {
    use super::*;
    fn variants(it: &Note) {
        match it {
            Note::Encoding(f0) => { let _: &Encoding = f0; }
            Note::Delimiter(f0) => { let _: &Delimiter = f0; }
            Note::SpacedFields => {}
            Note::TitleLines(f0) => { let _: &u64 = f0; }
            Note::BlankRows { count, line } => { let _: &u64 = count; let _: &u64 = line; }
            Note::Comments { count, line } => { let _: &u64 = count; let _: &u64 = line; }
            Note::TotalRow { line } => { let _: &u64 = line; }
            Note::Inferred { column, column_type } => { let _: &String = column; let _: &ColumnType = column_type; }
            Note::NullMarkers { column, markers, otherwise } => { let _: &String = column; let _: &Vec<String> = markers; let _: &ColumnType = otherwise; }
            Note::Misfits { column, otherwise, count, line, value } => { let _: &String = column; let _: &ColumnType = otherwise; let _: &u64 = count; let _: &u64 = line; let _: &String = value; }
            Note::Units { column, value } => { let _: &String = column; let _: &String = value; }
            Note::ShortYears { column, value } => { let _: &String = column; let _: &String = value; }
            Note::WholeNumbers { column } => { let _: &String = column; }
            Note::Decimal { column, decimal } => { let _: &String = column; let _: &Decimal = decimal; }
            Note::DateOrder { column, order } => { let _: &String = column; let _: &DateOrder = order; }
            Note::Spaces { column, line } => { let _: &String = column; let _: &u64 = line; }
            Note::QuotedEmpty { column, line } => { let _: &String = column; let _: &u64 = line; }
            _ => {}
        }
    }
    fn traits(it: Note) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Display { it }
}

mod the_options {
    use super::*;
    fn fields_of(it: &Options) {
        let Options { null, tid, first_tid, delimiter, no_header, skip_lines, encoding, decimal, date_order, trim, keep_blank_rows, progress, .. } = it;
        let _: &Vec<String> = null;
        let _: &Option<String> = tid;
        let _: &u64 = first_tid;
        let _: &Option<Delimiter> = delimiter;
        let _: &bool = no_header;
        let _: &Option<u64> = skip_lines;
        let _: &Option<Encoding> = encoding;
        let _: &Option<Decimal> = decimal;
        let _: &Option<DateOrder> = date_order;
        let _: &bool = trim;
        let _: &bool = keep_blank_rows;
        let _: &Progress = progress;
    }
    fn traits(it: Options) -> impl Send + Sync + Clone + Debug + Default { it }
}

mod the_progress {
    use super::*;
    fn bytes_read(it: &Progress) -> u64 { it.bytes_read() }
    fn total_bytes(it: &Progress) -> Option<u64> { it.total_bytes() }
    fn is_inferring(it: &Progress) -> bool { it.is_inferring() }
    fn traits(it: Progress) -> impl Send + Sync + Clone + Debug + Default { it }
}

mod the_row {
    use super::*;
    fn line(it: &Row) -> u64 { it.line() }
    fn tid(it: &Row) -> u64 { it.tid() }
    fn key(it: &Row, index: usize) -> &[u8] { it.key(index) }
    fn included(it: &Row, index: usize) -> &[u8] { it.included(index) }
    fn traits(it: Row) -> impl Send + Sync + Clone + Debug { it }
}

mod the_table {
    use super::*;
    fn open(path: impl AsRef<Path>, keys: &[KeySpec], options: &Options) -> Result<Table, InputError> { Table::open(path, keys, options) }
    fn from_reader(name: &str, reader: impl Read + Send + 'static, keys: &[KeySpec], options: &Options) -> Result<Table, InputError> { Table::from_reader(name, reader, keys, options) }
    fn name(it: &Table) -> &str { it.name() }
    fn schemas(it: &Table) -> &[Schema] { it.schemas() }
    fn notes(it: &Table) -> Vec<Note> { it.notes() }
    fn next_row(it: &mut Table) -> Result<Option<&Row>, InputError> { it.next_row() }
    fn traits(it: Table) -> impl Send { it }
}
