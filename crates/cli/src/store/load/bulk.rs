//! Builds a new index from a whole table, all or nothing.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, Result, anyhow};
use highkey::raw::Entry;
use highkey::{Database, Error, IndexOptions, Schema, Tid, Uniqueness};

use crate::progress;
use crate::store::feed::Feed;

const NO_ROW_FILE: &str = "cannot write a temporary file in the database's folder";

/// Returns the number of rows in the table.
pub(super) fn build(
    db: &Database,
    name: &str,
    options: IndexOptions,
    mut feed: Feed,
) -> Result<u64> {
    let rows = sort_and_write(db, name, options, &mut feed)
        .map_err(|error| anyhow!("{error:#}; 0 rows were kept, as --bulk keeps all or none"))?;
    feed.report_durable(rows).map(|()| rows)
}

/// Returns the number of rows. A duplicate shows only after the sort, so for a unique index the
/// rows are also kept in a file, from which the error learns its line.
fn sort_and_write(
    db: &Database,
    name: &str,
    options: IndexOptions,
    feed: &mut Feed,
) -> Result<u64> {
    let is_unique = options.uniqueness() != Uniqueness::None;
    let mut row_file = is_unique.then(|| RowFile::new(db)).transpose().context(NO_ROW_FILE)?;
    let (mut builder, mut rows) = (db.build_index(name, options)?, 0);
    while let Some(chunk) = feed.next_chunk()? {
        for row in 0..chunk.len() {
            let (entry, line) = (chunk.entry(row), chunk.line(row));
            builder.push_encoded(entry).with_context(|| feed.place(line))?;
            row_file.iter_mut().try_for_each(|it| it.push(line, entry)).context(NO_ROW_FILE)?;
        }
        rows += chunk.len() as u64;
    }
    let _spinner = progress::spinner("sorting and building");
    match (builder.finish(), row_file) {
        (Err(Error::DuplicateKey { key, holder }), Some(row_file)) => {
            // If the file of rows cannot be read, the violation is still the thing to report.
            Err(match row_file.second_holder(&feed.schema, &key, holder) {
                Ok(Some((line, holder))) => {
                    anyhow!(Error::DuplicateKey { key, holder }).context(feed.place(line))
                }
                _ => anyhow!(Error::DuplicateKey { key, holder }).context(feed.name.clone()),
            })
        }
        (built, _) => {
            let index = built?;
            feed.highest_tid.map(|highest| index.set_known_highest_tid(highest)).transpose()?;
            Ok(rows)
        }
    }
}

/// Each row's line, row id and key, on disk. A repeated key shows only once the rows are sorted,
/// when their lines are forgotten, and the table may be a pipe that cannot be read again.
struct RowFile(BufWriter<File>);

impl RowFile {
    fn new(db: &Database) -> io::Result<RowFile> {
        tempfile::tempfile_in(db.path()).map(BufWriter::new).map(RowFile)
    }

    fn push(&mut self, line: u64, entry: Entry<'_>) -> io::Result<()> {
        let numbers = [line, entry.tid.0, entry.key.len() as u64].map(u64::to_le_bytes);
        self.0.write_all(numbers.as_flattened())?;
        self.0.write_all(entry.key)
    }

    /// The first line that repeats the key which `holder` has and which prints as `shown`, and the
    /// row that had it before.
    fn second_holder(
        self,
        schema: &Schema,
        shown: &str,
        holder: Tid,
    ) -> Result<Option<(u64, Tid)>> {
        let mut file = self.0.into_inner()?;
        // Long keys are shown cut short, so there may be several.
        let mut first_holders = HashMap::new();
        RowFile::search(&mut file, |_, tid, key| {
            if tid == holder && schema.display_key(key).to_string() == shown {
                first_holders.insert(key.to_vec(), None);
            }
            None::<()>
        })?;
        RowFile::search(&mut file, |line, tid, key| {
            let first = *first_holders.get_mut(key)?.get_or_insert(tid);
            (first != tid).then_some((line, first))
        })
    }

    fn search<T>(
        file: &mut File,
        mut visit: impl FnMut(u64, Tid, &[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        file.rewind()?;
        let (mut input, mut key, mut found) = (BufReader::new(file), Vec::new(), None);
        while found.is_none() && !input.fill_buf()?.is_empty() {
            let mut numbers = [[0; 8]; 3];
            input.read_exact(numbers.as_flattened_mut())?;
            let [line, tid, len] = numbers.map(u64::from_le_bytes);
            key.clear();
            input.by_ref().take(len).read_to_end(&mut key)?;
            found = visit(line, Tid(tid), &key);
        }
        Ok(found)
    }
}
