//! Parquet, as pyarrow and DuckDB write it. `parquet/write.py` makes the files.

use std::io::Cursor;

use highkey_input::Options;
use rand::RngExt;

use crate::rig::{assert_holds, drain, gzip, input, read, refused, refused_with, seeded};

pub(crate) const TYPES: &[u8] = include_bytes!("parquet/types.parquet");
const INT96: &[u8] = include_bytes!("parquet/int96.parquet");
const PAGES: &[u8] = include_bytes!("parquet/pages.parquet");
const DUCKDB: &[u8] = include_bytes!("parquet/duckdb.parquet");

#[test]
fn a_column_has_the_files_type_or_one_that_loses_nothing() {
    for (file, key, column_type, first, second) in [
        (TYPES, "bool", "bool", "t", "f"),
        (TYPES, "int8", "int2", "-128", "127"),
        (TYPES, "int64", "int8", "-9223372036854775808", "9223372036854775807"),
        (TYPES, "uint32", "int8", "0", "4294967295"),
        (TYPES, "uint64", "text", "\"1\"", "\"18446744073709551615\""),
        (TYPES, "float", "float4", "0.1", "NaN"),
        (TYPES, "double", "float8", "1.234", "-1e+300"),
        (TYPES, "whole:int8", "int8", "3", "1152921504606846976"),
        (TYPES, "price", "float8", "1.5", "-0.05"),
        (TYPES, "amount", "text", "\"712345000000001234.25\"", "\"712345000000001234.75\""),
        (TYPES, "date", "date", "1969-12-31", "2024-02-29"),
        (TYPES, "time", "text", "\"00:00:00\"", "\"13:05:09.25\""),
        (TYPES, "millis", "timestamp", "1969-12-31 23:59:59.999", "2024-03-01 09:30:00"),
        (TYPES, "zoned", "timestamptz", "1969-12-31 23:59:59.999999+00", "2024-03-01 09:30:00+00"),
        (TYPES, "pandas", "timestamp", "2024-03-01 09:30:00", "2024-03-01 09:30:00.000001"),
        (
            TYPES,
            "nanos",
            "text",
            "\"2024-03-01 09:30:00.123456701\"",
            "\"2024-03-01 09:30:00.123456702\"",
        ),
        (TYPES, "string", "text", "\"12\"", "\"\""),
        (TYPES, "string:int4", "int4", "12", "NULL"),
        (TYPES, "binary", "bytea", r"\x5a6fc3ab", r"\x5c"),
        (TYPES, "binary:text", "text", "\"Zoë\"", r#""\\""#),
        (TYPES, "struct.city", "text", "\"York\"", "NULL"),
        (INT96, "zoned", "timestamp", "1969-12-31 23:59:59.999999", "2024-03-01 09:30:00"),
        (INT96, "price:text", "text", "\"1.50\"", "\"-0.05\""),
    ] {
        let outcome = read(file, key);
        assert!(outcome.schema.ends_with(&format!(":{column_type}")), "{}", outcome.schema);
        assert_eq!(outcome.rows, format!("0({first}) 1({second}) 2(NULL)"), "{key}");
    }
    assert_eq!(
        read(DUCKDB, "uuid,date,stamp").rows,
        "0(a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11, infinity, -infinity) \
         1(NULL, -infinity, 0044-03-15 12:00:00.5 BC)"
    );
}

#[test]
fn a_given_type_rounds_with_a_note_and_refuses_what_it_cannot_hold() {
    for key in ["amount:float8", "nanos:timestamp", "int64:float8"] {
        assert_holds(&read(TYPES, key).notes, &["rounds"]);
    }
    refused(TYPES, "uint32:int4", &["line 2", "\"uint32\"", "out of range"]);
    refused(TYPES, "double:int8", &["line 1", "1.234"]);
    refused(TYPES, "zoned:timestamp", &["time zone"]);
    refused(TYPES, "list", &["\"list\"", "lists or maps"]);
    refused(TYPES, "struct", &["no column", "\"struct.city\""]);
}

#[test]
fn rows_run_on_through_pages_and_row_groups_in_each_compression() {
    let row = |n| if n % 7 == 0 { format!("{n}(NULL)") } else { format!("{n}({})", n % 10) };
    let expected = (0..1000).map(row).collect::<Vec<_>>().join(" ");
    for codec in ["none", "snappy", "gzip", "zstd", "lz4"] {
        assert!(read(PAGES, codec).rows == expected, "{codec}");
    }
    refused(PAGES, "brotli", &["Brotli", "save it with snappy"]);
}

#[test]
fn a_damaged_file_is_an_error() {
    refused(&TYPES[..TYPES.len() - 1], "bool", &["cut short"]);
    refused(gzip(TYPES), "bool", &["Parquet", "decompress"]);
    refused_with("a,b\n1,2\n", "a", &input("parquet"), &["does not begin as", "--input"]);

    let (rng, mut errors) = (&mut seeded(), 0);
    for _ in 0..300 {
        let mut file = PAGES.to_vec();
        file[rng.random_range(0..PAGES.len())] ^= 1 << rng.random_range(0..8);
        let outcome = drain(Cursor::new(file), "none,snappy,gzip,zstd,lz4", &Options::default());
        errors += usize::from(outcome.is_err());
    }
    assert!(errors > 100, "only {errors} were noticed");
}
