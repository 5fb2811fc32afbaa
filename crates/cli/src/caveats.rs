//! What a user must know before a server is given one of our files, or we one of a server's.

use std::path::Path;

use highkey_key::{ColumnType, Schema, Value};
use highkey_pgfile::{Checksums, Summary};
use highkey_print::thousands;

use crate::output;

#[derive(clap::Args, Debug)]
pub(crate) struct ChecksumOption {
    /// The cluster has data_checksums off: write no page checksums, and verify none
    #[arg(long)]
    no_checksums: bool,
}

impl ChecksumOption {
    pub(crate) fn checksums(&self) -> Checksums {
        if self.no_checksums { Checksums::Off } else { Checksums::On }
    }
}

/// Counts the key values that a table may hold in other bytes than the index does.
pub(crate) struct AmbiguousFloats<'a> {
    schema: &'a Schema,
    /// For each key column, its zeros and NaNs.
    counts: Vec<u64>,
}

impl<'a> AmbiguousFloats<'a> {
    /// `None` if the key has no float.
    pub(crate) fn of(schema: &'a Schema) -> Option<AmbiguousFloats<'a>> {
        let mut types = schema.key_columns().iter().map(|column| column.column_type());
        let counts = vec![0; types.len()];
        let has_float = types.any(|it| matches!(it, ColumnType::Float4 | ColumnType::Float8));
        has_float.then_some(AmbiguousFloats { schema, counts })
    }

    pub(crate) fn add(&mut self, key: &[u8]) {
        for (count, value) in self.counts.iter_mut().zip(self.schema.decode_key(key).flatten()) {
            *count += u64::from(float(&value).is_some_and(|it| it == 0.0 || it.is_nan()));
        }
    }

    pub(crate) fn warn(&self) {
        for (column, &count) in self.schema.key_columns().iter().zip(&self.counts) {
            if count > 0 {
                output::warn(format_args!(
                    "column {:?} is 0 or NaN in {} entries. A key has one form of each, so the \
                     file is wrong for a table that holds -0 or a computed NaN there",
                    column.name(),
                    thousands(count)
                ));
            }
        }
    }
}

fn float(value: &Value<'_>) -> Option<f64> {
    match *value {
        Value::Float4(value) => Some(value.into()),
        Value::Float8(value) => Some(value),
        _ => None,
    }
}

/// What a value is, if a key stores it in other bytes.
pub(crate) fn changed_by_a_key(value: &Value<'_>) -> Option<&'static str> {
    match value {
        Value::Numeric(number) => number
            .has_trailing_zeros()
            .then_some("a fraction that ends in zeros, which a key drops"),
        _ => float(value)
            .filter(|it| *it == 0.0 && it.is_sign_negative())
            .map(|_| "-0, which a key stores as 0"),
    }
}

/// Nothing in the rows shows whether the table has HOT chains, so this is said of every export.
pub(crate) fn warn_of_export(schema: &Schema) {
    for column in schema.key_columns().iter().filter(|it| it.column_type() == ColumnType::Numeric) {
        output::warn(format_args!(
            "a key stores 1.50 as 1.5, so the file is wrong for a table in which zeros end a \
             fraction in column {:?}",
            column.name()
        ));
    }
    output::note(
        "be warned that a server may use this file only if its row ids are the table's ctids, read just after a \
         load, VACUUM FULL or CLUSTER, with no write since. After an UPDATE in place (HOT), index \
         scans would silently miss the row",
    );
}

/// Says why a server's file may not be what the server sees.
pub(crate) fn note_doubts(path: &Path, summary: Summary, entries: u64) {
    const REMEDY: &str = "CHECKPOINT does not write an unlogged or temporary index, so copy an \
                          unlogged one after a clean shutdown";
    let mut init_fork = path.as_os_str().to_owned();
    init_fork.push("_init");
    if Path::new(&init_fork).exists() {
        output::note(format_args!("this index is unlogged. {REMEDY}"));
    } else if entries == 0 {
        output::note(format_args!("the file holds no entries. If its table has rows: {REMEDY}"));
    }
    if summary.stale_checksums > 0 {
        output::note(format_args!(
            "{} pages have stale checksums, as a cluster with data_checksums off leaves them. If \
             yours has them on, those pages are damaged",
            thousands(summary.stale_checksums)
        ));
    }
}
