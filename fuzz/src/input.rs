//! Tables as people save them: each row that is read has keys that decode as its schemas say.
//!
//! ```text
//! input = format (1), options (1), keys (1), file
//! ```

use std::io::{Cursor, Write};
use std::path::Path;
use std::{fs, panic};

use flate2::Compression;
use flate2::write::GzEncoder;
use highkey_input::{DateOrder, Decimal, Format, KeySpec, Options, Table};

const TEXT_FORMATS: [Option<Format>; 4] =
    [None, Some(Format::Csv), Some(Format::PgText), Some(Format::JsonLines)];
const TEXT_KEYS: [&str; 10] = [
    "1",
    "1,2,3",
    "a,b:desc",
    "a:int8,b:text",
    "1:numeric,2:bytea",
    "c:timestamptz",
    "3:date",
    "a:float4,c:timestamp",
    "d.e",
    "2:uuid,1:bool",
];
const TEXTS: [&str; 8] = [
    "a,b,c\n1,\"x \"\"y\"\"\",2024-03-01 09:30:00+05:30\n-2,,2024-03-02\n",
    "\u{FEFF}a;b;c\r\n1.234,5;'x';31/01/2024\r\n7,25;y;1/2/2024 1:05 PM\r\n",
    "Title\n\na\tb\tc\n(1,2)\t\"x\\\"\"\tInfinity\n",
    "a\n1\n2\n",
    "1\tx\\ty\\\\\t2024-03-01\n\\N\t\\\\x00ff\t\\N\n\\.\n",
    "t\ta0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11\t\\101\\x41\n",
    "{\"a\":1,\"b\":\"x\\u00e9\",\"c\":\"2024-03-01T09:30:00Z\",\"d\":{\"e\":1.5e3}}\n{\"a\":null}\n",
    "{\"a\":12345678901234567890.5,\"b\":[1,{}],\"d\":{\"e\":true}}\r\n",
];

/// A file's columns are asked for by number, so that any file has them.
const PARQUET_COLUMNS: u8 = 20;
const PARQUET_TYPES: [&str; 4] = ["", ":text", ":numeric", ":timestamptz"];

/// A few bytes of Parquet, or of zstd, can hold rows without number.
const MOST_ROWS: usize = 5000;

pub fn text_seeds() -> Vec<Vec<u8>> {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
        encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish())
    };
    let utf16 = TEXTS[1].encode_utf16().flat_map(u16::to_le_bytes).collect();
    let packed = [gzip(TEXTS[0]), zstd::encode_all(TEXTS[6].as_bytes(), 1), Ok(utf16)];
    let packed = packed.map(|file| file.expect("memory does not fail"));
    let mut seeds = Vec::new();
    for file in TEXTS.map(Vec::from).into_iter().chain(packed) {
        for (format, keys) in (0..4).flat_map(|it| (0..TEXT_KEYS.len() as u8).map(move |k| (it, k)))
        {
            seeds.push([&[format, 0, keys][..], &file].concat());
        }
    }
    seeds
}

pub fn run_text(input: &[u8]) {
    let [format, flags, keys, file @ ..] = input else { return };
    let mut options = Options::default();
    let has = |bit: u8| flags >> bit & 1 == 1;
    options.format = TEXT_FORMATS[usize::from(*format) % TEXT_FORMATS.len()];
    (options.no_header, options.trim, options.keep_blank_rows) = (has(0), has(1), has(2));
    options.tid = has(3).then(|| "1".into());
    options.decimal = has(4).then_some(Decimal::Comma);
    options.date_order = has(5).then_some(DateOrder::DayFirst);
    options.escape = has(6).then(|| "\\".parse().expect("it is an escape"));
    options.quote = has(7).then(|| "'".parse().expect("it is a quote"));
    // Parquet is detected, and has a target of its own.
    if !file.starts_with(b"PAR1") {
        read(file, TEXT_KEYS[usize::from(*keys) % TEXT_KEYS.len()], &options);
    }
}

/// The files that the crate's own tests read. Panics within `parquet` are from now on left to
/// `highkey-input`, which makes errors of them. One that it lets through still ends the run.
pub fn parquet_seeds() -> Vec<Vec<u8>> {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |location| location.file());
        if ["crates/input/", "crates/key/", "src/input.rs"].iter().any(|ours| file.contains(ours)) {
            report(panic);
        }
    }));
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/input/tests/tables/parquet");
    let mut seeds = Vec::new();
    for name in ["duckdb", "int96", "pages", "types"] {
        let file = fs::read(folder.join(name).with_extension("parquet")).expect("a fixture");
        let columns = (0..PARQUET_COLUMNS).map(|column| [&[0, 0, column][..], &file].concat());
        seeds.extend(columns.filter(|seed| run_parquet(seed) > 0));
    }
    assert!(seeds.len() > PARQUET_COLUMNS.into(), "the fixtures' columns are no longer read");
    seeds
}

/// Returns the number of rows that were read.
pub fn run_parquet(input: &[u8]) -> usize {
    let [_, kind, column, file @ ..] = input else { return 0 };
    let mut options = Options::default();
    options.format = Some(Format::Parquet);
    let kind = PARQUET_TYPES[usize::from(*kind) % PARQUET_TYPES.len()];
    read(file, &format!("{}{kind}", column % PARQUET_COLUMNS + 1), &options)
}

fn read(file: &[u8], keys: &str, options: &Options) -> usize {
    let keys: [KeySpec; 1] = [keys.parse().expect("the keys are well formed")];
    let mut table = match Table::from_reader("input", Cursor::new(file.to_vec()), &keys, options) {
        Ok(table) => table,
        Err(error) => {
            assert!(error.to_string().contains("input"), "an error does not name its file");
            return 0;
        }
    };
    let (schema, mut count) = (table.schemas()[0].clone(), 0);
    while count < MOST_ROWS
        && let Ok(Some(row)) = table.next_row()
    {
        let values = schema.decode_key(row.key(0)).collect::<Result<Vec<_>, _>>();
        assert_eq!(values.expect("a row's key decodes").len(), schema.key_columns().len());
        count += 1;
    }
    table.notes().iter().for_each(|note| drop(note.to_string()));
    count
}
