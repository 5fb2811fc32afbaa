//! The values of one column of a row group, one at a time.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type,
    Int64Type, Int96, Int96Type,
};

use super::error::failed;
use crate::error::Result;
use crate::source::damaged;

/// How many rows are decoded at once. Their values keep their pages in memory.
const BATCH_ROWS: usize = 256;

/// A value as the file stores it.
#[derive(Clone, Copy)]
pub(super) enum Stored<'a> {
    Bool(bool),
    Int32(i32),
    Int64(i64),
    Int96(&'a Int96),
    Float(f32),
    Double(f64),
    Bytes(&'a [u8]),
}

pub(super) enum Values {
    Bool(Batch<BoolType>),
    Int32(Batch<Int32Type>),
    Int64(Batch<Int64Type>),
    Int96(Batch<Int96Type>),
    Float(Batch<FloatType>),
    Double(Batch<DoubleType>),
    Bytes(Batch<ByteArrayType>),
    Fixed(Batch<FixedLenByteArrayType>),
}

impl Values {
    /// `defined` is the definition level of a value that is not null.
    pub(super) fn new(reader: ColumnReader, defined: i16) -> Self {
        use ColumnReader::*;
        match reader {
            BoolColumnReader(reader) => Self::Bool(Batch::new(reader, defined)),
            Int32ColumnReader(reader) => Self::Int32(Batch::new(reader, defined)),
            Int64ColumnReader(reader) => Self::Int64(Batch::new(reader, defined)),
            Int96ColumnReader(reader) => Self::Int96(Batch::new(reader, defined)),
            FloatColumnReader(reader) => Self::Float(Batch::new(reader, defined)),
            DoubleColumnReader(reader) => Self::Double(Batch::new(reader, defined)),
            ByteArrayColumnReader(reader) => Self::Bytes(Batch::new(reader, defined)),
            FixedLenByteArrayColumnReader(reader) => Self::Fixed(Batch::new(reader, defined)),
        }
    }

    /// The next row's value, or `None` if that is null. It is an error if there is no next row.
    pub(super) fn next(&mut self) -> Result<Option<Stored<'_>>> {
        Ok(match self {
            Self::Bool(batch) => batch.next()?.copied().map(Stored::Bool),
            Self::Int32(batch) => batch.next()?.copied().map(Stored::Int32),
            Self::Int64(batch) => batch.next()?.copied().map(Stored::Int64),
            Self::Int96(batch) => batch.next()?.map(Stored::Int96),
            Self::Float(batch) => batch.next()?.copied().map(Stored::Float),
            Self::Double(batch) => batch.next()?.copied().map(Stored::Double),
            Self::Bytes(batch) => batch.next()?.map(|bytes| Stored::Bytes(bytes.data())),
            Self::Fixed(batch) => batch.next()?.map(|bytes| Stored::Bytes(bytes.data())),
        })
    }
}

/// Some decoded rows: a definition level for each, and a value for each that is not null.
pub(super) struct Batch<T: DataType> {
    reader: ColumnReaderImpl<T>,
    defined: i16,
    levels: Vec<i16>,
    values: Vec<T::T>,
    next_level: usize,
    next_value: usize,
}

impl<T: DataType> Batch<T> {
    fn new(reader: ColumnReaderImpl<T>, defined: i16) -> Self {
        let (levels, values) = (Vec::new(), Vec::new());
        Self { reader, defined, levels, values, next_level: 0, next_value: 0 }
    }

    fn next(&mut self) -> Result<Option<&T::T>> {
        if self.next_level == self.levels.len() {
            self.refill()?;
        }
        let short = || damaged("a column has fewer values than rows");
        let level = *self.levels.get(self.next_level).ok_or_else(short)?;
        self.next_level += 1;
        if level != self.defined {
            return Ok(None);
        }
        self.next_value += 1;
        self.values.get(self.next_value - 1).map(Some).ok_or_else(short)
    }

    fn refill(&mut self) -> Result<()> {
        self.levels.clear();
        self.values.clear();
        (self.next_level, self.next_value) = (0, 0);
        let read =
            self.reader.read_records(BATCH_ROWS, Some(&mut self.levels), None, &mut self.values);
        // A column that cannot be null stores no levels.
        self.levels.resize(read.map_err(failed)?.0, self.defined);
        Ok(())
    }
}
