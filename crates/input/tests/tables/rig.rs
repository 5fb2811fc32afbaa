//! Reads a table to its end, both at once and a byte at a time.

use std::io::{self, Cursor, Read, Write};

use highkey_input::{InputError, Options, Table};
use rand::SeedableRng;
use rand_pcg::Pcg64;

/// Hands out one byte a call, so that every construct meets the end of a buffer.
pub(crate) struct Trickle(pub(crate) Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(1).read(buffer)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Outcome {
    pub(crate) schema: String,
    /// Each row as its id and key.
    pub(crate) rows: String,
    pub(crate) notes: String,
}

pub(crate) fn options(set: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    set(&mut options);
    options
}

pub(crate) fn drain(
    source: impl Read + Send + 'static,
    key: &str,
    options: &Options,
) -> Result<Outcome, InputError> {
    finish(Table::from_reader("t.csv", source, &[key.parse().unwrap()], options)?)
}

pub(crate) fn finish(mut table: Table) -> Result<Outcome, InputError> {
    let (schema, mut rows) = (table.schemas()[0].clone(), Vec::new());
    while let Some(row) = table.next_row()? {
        rows.push(format!("{}{}", row.tid(), schema.display_key(row.key(0))));
    }
    let notes: Vec<_> = table.notes().iter().map(ToString::to_string).collect();
    Ok(Outcome { schema: schema.to_string(), rows: rows.join(" "), notes: notes.join("\n") })
}

#[track_caller]
pub(crate) fn read_with(file: impl AsRef<[u8]>, key: &str, options: &Options) -> Outcome {
    let bytes = Cursor::new(file.as_ref().to_vec());
    let whole = drain(bytes.clone(), key, options).unwrap();
    assert_eq!(drain(Trickle(bytes), key, options).unwrap(), whole);
    whole
}

#[track_caller]
pub(crate) fn read(file: impl AsRef<[u8]>, key: &str) -> Outcome {
    read_with(file, key, &Options::default())
}

#[track_caller]
pub(crate) fn refused(file: impl AsRef<[u8]>, key: &str, expected: &[&str]) {
    refused_with(file, key, &Options::default(), expected);
}

#[track_caller]
pub(crate) fn refused_with(
    file: impl AsRef<[u8]>,
    key: &str,
    options: &Options,
    expected: &[&str],
) {
    let error = drain(Cursor::new(file.as_ref().to_vec()), key, options).unwrap_err();
    assert_holds(&error.to_string(), expected);
}

#[track_caller]
pub(crate) fn assert_holds(said: &str, expected: &[&str]) {
    assert!(expected.iter().all(|part| said.contains(part)), "{expected:?} in {said}");
}

pub(crate) fn input(format: &str) -> Options {
    options(|options| options.format = Some(format.parse().unwrap()))
}

pub(crate) fn seeded() -> Pcg64 {
    let seed = std::env::var("HIGHKEY_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("HIGHKEY_SEED={seed}");
    Pcg64::seed_from_u64(seed)
}

pub(crate) fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
