//! What to say of a file that holds no table that can be read.

use std::path::Path;

use crate::error::{InputError, Result};

/// The file's mark, and the first byte of the page header or footer that follows it.
pub(crate) const PARQUET_MAGIC: &[u8] = b"PAR1\x15";

const EXPORT: &str = r"export one table with psql -c '\copy TABLE to table.csv csv header'";

fn dump() -> InputError {
    InputError::new(format!(
        "it is a pg_dump file, not a table; restore it with psql or pg_restore if its database is \
         gone, and {EXPORT}"
    ))
}

pub(crate) fn refuse_dump(text: &str) -> Result<()> {
    let mut comments = text.lines().take_while(|line| line.starts_with("--"));
    let titles = ["-- PostgreSQL database dump", "-- PostgreSQL database cluster dump"];
    if comments.any(|line| titles.contains(&line)) { Err(dump()) } else { Ok(()) }
}

pub(crate) fn refuse_folder(path: &Path) -> InputError {
    if path.join("toc.dat").is_file() {
        return dump();
    }
    InputError::new("it is a folder; name a table's file, or each of a Parquet folder's in turn")
}

/// Refuses contents, of which this is the `start`, that are known not to be text.
pub(crate) fn refuse_binary(start: &[u8]) -> Result<()> {
    const SAVE: &str = "save the table as CSV in UTF-8";
    const UNPACK: &str = "decompress it first";
    const SIGNATURES: [(&[u8], &str, &str); 13] = [
        (b"PK\x03\x04", "a zip archive or a spreadsheet", SAVE),
        (b"\xD0\xCF\x11\xE0", "an Excel workbook", SAVE),
        (b"SQLite f", "an SQLite database", SAVE),
        (b"ARROW1\0\0", "an Arrow file", "save the table as Parquet"),
        (b"\xFF\xFE\0\0", "in UTF-32", SAVE),
        (b"\0\0\xFE\xFF", "in UTF-32", SAVE),
        (b"PGCOPY\n\xFF", "in the binary format of COPY", EXPORT),
        (PARQUET_MAGIC, "a Parquet file", "decompress it if need be, and read it as parquet"),
        (b"\xFD7zXZ", "compressed with xz", UNPACK),
        (b"BZh91AY", "compressed with bzip2", UNPACK),
        (b"\x04\x22\x4D\x18", "compressed with lz4", UNPACK),
        (b"\x1F\x8B", "compressed twice", UNPACK),
        (b"\x28\xB5\x2F\xFD", "compressed twice", UNPACK),
    ];
    if start.starts_with(b"PGDMP\x01") || start.starts_with(b"toc.dat\0") {
        return Err(dump());
    }
    match SIGNATURES.iter().find(|(magic, ..)| start.starts_with(magic)) {
        Some((_, what, remedy)) => Err(InputError::new(format!("it is {what}; {remedy}"))),
        None => Ok(()),
    }
}
