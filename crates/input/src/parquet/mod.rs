//! Parquet files, of which only the columns asked for are read, a page at a time.
//!
//! A row's line is its number from 1. A field of a struct is a column named like `address.city`.

mod column;
mod error;
mod meaning;

use std::fs::File;
use std::panic::{self, AssertUnwindSafe};

use highkey_key::ColumnType;
use parquet::basic::Compression;
use parquet::file::reader::{FileReader, SerializedFileReader};

use self::column::Values;
use self::error::failed;
use self::meaning::Meaning;
use crate::error::{InputError, Result};
use crate::header::Header;
use crate::rows::{Field, Rows};
use crate::source::{Source, damaged, unreadable};
use crate::{Note, Options, Progress};

/// The file that holds a source, of which this is the `start`. Parquet is read from its end.
pub(crate) fn file(source: Source, start: &[u8], progress: &Progress) -> Result<File> {
    if !start.starts_with(b"PAR1") {
        return Err(InputError::new(
            "it does not begin as a plain Parquet file does; decompress or decrypt it, or name its \
             format with --input",
        ));
    }
    source.into_file(progress)
}

pub(crate) struct Reader {
    file: SerializedFileReader<File>,
    header: Header,
    columns: Vec<Column>,
    next_group: usize,
    /// The rows of the current row group that are still to come.
    rows_left: u64,
    line: u64,
    progress: Progress,
    file_bytes: u64,
}

/// A column that will be asked for, and its value in the current row.
struct Column {
    field: usize,
    meaning: Meaning,
    /// Those of the current row group.
    values: Option<Values>,
    text: String,
    is_null: bool,
}

impl Reader {
    pub(crate) fn open(file: File, columns: &[&str], options: &Options) -> Result<Self> {
        let file_bytes = file.metadata().map_err(unreadable)?.len();
        let file = guarded(|| SerializedFileReader::new(file).map_err(failed))?;
        let schema = file.metadata().file_metadata().schema_descr();
        let name = |field| match schema.column(field) {
            list if list.max_rep_level() > 0 => schema.get_column_root(field).name().to_owned(),
            column => column.path().string(),
        };
        let names: Vec<_> = (0..schema.num_columns()).map(name).collect();
        let header = Header::named(&names).with_advice("a struct's fields are named like a.b");
        let mut wanted: Vec<Column> = Vec::new();
        for column in columns {
            let field = header.find(column, header.len())?;
            let meaning = Meaning::of(&schema.column(field)).map_err(|it| it.in_column(column))?;
            if wanted.iter().all(|column| column.field != field) {
                let text = String::new();
                wanted.push(Column { field, meaning, values: None, text, is_null: true });
            }
        }
        let (columns, progress) = (wanted, options.progress.clone());
        progress.set(0, file_bytes);
        let (next_group, rows_left, line) = (0, 0, 0);
        Ok(Self { file, header, columns, next_group, rows_left, line, progress, file_bytes })
    }

    fn start_group(&mut self) -> Result<()> {
        let group = self.file.get_row_group(self.next_group).map_err(failed)?;
        self.next_group += 1;
        self.rows_left = group.metadata().num_rows().try_into().map_err(damaged)?;
        for column in &mut self.columns {
            let chunk = group.metadata().column(column.field);
            if matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO) {
                return Err(InputError::new(
                    "it is compressed with Brotli or LZO; save it with snappy, zstd, gzip or lz4",
                ));
            }
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            if start < 0 || chunk.compressed_size() < 0 {
                return Err(damaged("a column's place in the file is negative"));
            }
            let reader = group.get_column_reader(column.field).map_err(failed)?;
            column.values = Some(Values::new(reader, chunk.column_descr().max_def_level()));
        }
        Ok(())
    }

    fn read_row(&mut self) -> Result<bool> {
        while self.rows_left == 0 {
            if self.next_group == self.file.num_row_groups() {
                self.progress.set(self.file_bytes, self.file_bytes);
                return Ok(false);
            }
            self.start_group()?;
        }
        self.rows_left -= 1;
        for column in &mut self.columns {
            column.advance().map_err(|error| error.in_column(&self.header.name(column.field)))?;
        }
        Ok(true)
    }

    /// Columns are not read in the order of their bytes, so rows stand in for those.
    fn report_progress(&self) {
        let rows = self.file.metadata().file_metadata().num_rows();
        let share = (self.line as f64 / rows as f64).clamp(0.0, 1.0);
        self.progress.set((share * self.file_bytes as f64) as u64, self.file_bytes);
    }

    fn column(&self, field: usize) -> Option<&Column> {
        self.columns.iter().find(|column| column.field == field)
    }
}

impl Column {
    fn advance(&mut self) -> Result<()> {
        self.text.clear();
        let stored = self.values.as_mut().expect("a row group has been started").next()?;
        self.is_null = stored.is_none();
        stored.map_or(Ok(()), |stored| self.meaning.print(stored, &mut self.text))
    }
}

impl Rows for Reader {
    fn header(&self) -> &Header {
        &self.header
    }

    fn advance(&mut self) -> Result<bool> {
        self.line += 1;
        if self.line.is_multiple_of(1024) {
            self.report_progress();
        }
        guarded(|| self.read_row()).map_err(|error| error.at_line(self.line))
    }

    fn line(&self) -> u64 {
        self.line
    }

    fn field(&mut self, index: usize) -> Field<'_> {
        match self.column(index).expect("the reader was opened for this column") {
            Column { is_null: true, .. } => Field::NULL,
            column => Field { text: &column.text, form: column.meaning.form() },
        }
    }

    fn notes(&self) -> Vec<Note> {
        Vec::new()
    }

    fn declared_type(&self, index: usize) -> Option<ColumnType> {
        self.column(index)?.meaning.column_type()
    }
}

/// The `parquet` crate panics on some damaged files. Reading stops at the first error, so nothing
/// that such a panic left half done is used again.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    let caught = panic::catch_unwind(AssertUnwindSafe(read));
    caught.unwrap_or_else(|_| Err(damaged("it cannot be decoded")))
}
