//! Scans, which lend each entry or decode it into Rust values.

mod limits;

use std::cmp::Ordering::Greater;
use std::fmt;
use std::ops::RangeBounds;

use highkey_core::{Result, Tid};
use highkey_key::{FromValues, KeyBuf, Schema, ToValues, Value};
use highkey_nbtree::{Cursor, Direction, KeyRange, Leaves, MultiCursor};
use highkey_page::Entry;

use crate::invalid;
use crate::lookup::{decode_included, encode_prefix, encode_range};
use crate::open_index::file::{Pinned, Structure};
use crate::open_index::hash::{self, HashFile};
use crate::reading::reader::{Owned, Reader};
use crate::table_format::{LARGE, Reference};

/// One entry, lent by a scan. It prints as its key, row id and included columns.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    schema: &'a Schema,
    entry: Entry<'a>,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub(crate) fn new(schema: &'a Schema, entry: Entry<'a>) -> Row<'a> {
        Row { schema, entry }
    }

    /// The row id.
    #[inline(always)]
    pub fn tid(&self) -> Tid {
        self.entry.tid
    }

    /// The key, as one value, a tuple or a `Vec<Value>`.
    #[inline(always)]
    pub fn key<T: FromValues<'a>>(&self) -> Result<T> {
        self.schema.decode_key_as(self.entry.key).map_err(invalid)
    }

    /// The included columns, in the same forms.
    #[inline]
    pub fn included<T: FromValues<'a>>(&self) -> Result<T> {
        decode_included(self.schema, self.entry)
    }

    /// The entry as the index's [`Schema`] encodes it.
    #[inline(always)]
    pub fn encoded(&self) -> Entry<'a> {
        self.entry
    }
}

/// An entry of a hash index, given its fingerprint. That is its key, unless the index is lossy.
pub(crate) fn hash_row<'a>(index: &'a HashFile, fingerprint: &'a [u8], tid: Tid) -> Row<'a> {
    Row::new(index.schema(), Entry::new(if index.options().lossy { &[] } else { fingerprint }, tid))
}

impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.schema.display_key(self.entry.key))?;
        if !self.schema.is_of_table() {
            write!(f, " row {}", self.tid())?;
        } else if self.tid() == LARGE
            && let Some(Reference { id, len, .. }) = Reference::decode(self.entry.included)
        {
            return write!(f, ", large value {} of {len} bytes", id.0);
        }
        let included = self.schema.decode_included(self.entry.included);
        self.schema.included_columns().iter().zip(included).try_for_each(|(column, value)| {
            match value {
                Ok(Value::Text(text)) => write!(f, ", {} = {text:?}", column.name()),
                Ok(value) => write!(f, ", {} = {value}", column.name()),
                Err(malformed) => write!(f, ", {malformed}"),
            }
        })
    }
}

/// A scan of a range, from either end. It holds no latch between calls, so it may be kept, sent to
/// another thread, or used while its entries are deleted. It fails once its database is closed.
///
/// An entry that is in the range throughout is returned exactly once, in order. One that is added or
/// removed meanwhile may or may not be, unless the scan is of a [`View`](crate::View).
///
/// [`next_row`](Self::next_row) lends each entry and copies nothing. [`keys`](Self::keys) and its
/// like give iterators, which end after their first error.
pub struct Scan {
    /// Lends the schema while the cursor lends an entry.
    file: Pinned,
    pub(crate) cursor: Cursor<Owned>,
}

impl Scan {
    #[inline]
    pub(crate) fn new(file: Pinned, reader: Reader, range: KeyRange) -> Result<Scan> {
        if let Structure::Hash(hash) = &file.structure {
            return Err(hash::needs_tree(hash));
        }
        let mut scan = Scan { file, cursor: Cursor::new(Owned(reader), range) };
        if let Some(entries) = scan.expected_len() {
            scan.cursor.set_first_chunk(entries);
        }
        Ok(scan)
    }

    /// Sets how many entries are copied at first, unless earlier scans have shown what is wanted.
    #[inline]
    pub(crate) fn suggest_first_chunk(&mut self, entries: usize) {
        self.cursor.set_first_chunk(self.expected_len().unwrap_or(entries));
    }

    /// A transaction counts what an open scan has copied as read, so there a wrong guess could conflict.
    #[inline]
    fn expected_len(&self) -> Option<usize> {
        limits::expected(self.file.id()).filter(|_| !self.cursor.tree().is_of_transaction())
    }

    /// The lowest entry that has not been returned. After an error the call can be tried again.
    #[inline(always)]
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        Ok(self.cursor.next()?.map(|entry| Row::new(&self.file.schema, entry)))
    }

    /// What the next calls of [`next_row`](Self::next_row) would give: up to `most` entries, and
    /// none only at the end. It is the fastest way to read, above all for a scan with a limit.
    #[inline]
    pub fn next_rows(&mut self, most: usize) -> Result<impl ExactSizeIterator<Item = Row<'_>>> {
        let schema = &self.file.schema;
        Ok(self.cursor.next_chunk(most)?.map(move |entry| Row::new(schema, entry)))
    }

    /// The highest entry that has not been returned.
    #[inline]
    pub fn next_row_back(&mut self) -> Result<Option<Row<'_>>> {
        Ok(self.cursor.next_back()?.map(|entry| Row::new(&self.file.schema, entry)))
    }

    /// Moves the front of the scan, forwards or backwards, to the first entry of its range whose
    /// leading columns are at least these.
    pub fn seek(&mut self, leading: impl ToValues) -> Result<()> {
        let mut encoded = KeyBuf::new();
        let side = self.file.schema.encode_bound(leading, &mut encoded).map_err(invalid)?;
        // After a seek, where the scan stands no longer tells what it has shown.
        self.cursor.tree().settle_reads(|| None);
        match side {
            Greater => self.cursor.seek_past(&encoded),
            _ => self.cursor.seek(&encoded),
        }
    }

    /// Passes over the entry with this whole key and row id, and all before it, in one search. Give it
    /// the last entry of a page of results to get the next, however many entries share that key.
    ///
    /// ```
    /// # let db = highkey::Database::in_memory()?;
    /// let orders = db.create_index("orders", "state:text")?;
    /// (1..=5).try_for_each(|row| orders.insert("open", row).map(drop))?;
    /// let next_page = orders.prefix("open")?.after("open", 3)?.tids();
    /// assert_eq!(next_page.collect::<Result<Vec<_>, _>>()?, [4, 5].map(highkey::Tid));
    /// # Ok::<(), highkey::Error>(())
    /// ```
    pub fn after(self, key: impl ToValues, row: impl Into<Tid>) -> Result<Scan> {
        self.resumed(Direction::Forwards, key, row.into())
    }

    /// As [`after`](Self::after), for a scan that is read backwards: it keeps what is before the entry.
    pub fn before(self, key: impl ToValues, row: impl Into<Tid>) -> Result<Scan> {
        self.resumed(Direction::Backwards, key, row.into())
    }

    fn resumed(mut self, direction: Direction, key: impl ToValues, row: Tid) -> Result<Scan> {
        let mut encoded = KeyBuf::new();
        self.file.schema.encode_key(key, &mut encoded).map_err(invalid)?;
        self.skip_through(direction, Entry::new(&encoded, row)).map(|()| self)
    }

    pub(crate) fn skip_through(&mut self, direction: Direction, entry: Entry<'_>) -> Result<()> {
        self.cursor.tree().settle_reads(|| None);
        self.cursor.skip_through(direction, entry)
    }

    #[inline(always)]
    pub(crate) fn next_entry(&mut self, direction: Direction) -> Result<Option<Entry<'_>>> {
        match direction {
            Direction::Forwards => self.cursor.next(),
            Direction::Backwards => self.cursor.next_back(),
        }
    }

    /// Reports that the row of the entry last returned is dead. The entry is removed when the scan
    /// moves on or is dropped, unless its leaf has changed or the index cannot be written just then.
    /// The scan of a snapshot or transaction removes nothing.
    pub fn report_dead(&mut self) {
        self.cursor.report_dead();
    }

    /// An iterator over what `read` makes of each entry.
    #[inline]
    pub fn map_rows<T>(
        self,
        read: impl FnMut(Row<'_>) -> Result<T>,
    ) -> impl DoubleEndedIterator<Item = Result<T>> {
        Mapped { scan: self, read, failed: false }
    }

    /// An iterator over row ids.
    #[inline]
    pub fn tids(self) -> impl DoubleEndedIterator<Item = Result<Tid>> {
        self.map_rows(|row| Ok(row.tid()))
    }

    /// An iterator over keys, each with its row id.
    #[inline]
    pub fn keys<K: for<'a> FromValues<'a>>(
        self,
    ) -> impl DoubleEndedIterator<Item = Result<(K, Tid)>> {
        self.map_rows(|row| Ok((row.key()?, row.tid())))
    }
}

impl Drop for Scan {
    #[inline]
    fn drop(&mut self) {
        self.cursor.tree().settle_reads(|| self.cursor.stopped_at());
        if let Some(entries @ 1..) = self.cursor.stopped_after() {
            limits::note_stop(self.file.id(), entries);
        }
    }
}

struct Mapped<F> {
    scan: Scan,
    read: F,
    failed: bool,
}

impl<T, F: FnMut(Row<'_>) -> Result<T>> Mapped<F> {
    #[inline(always)]
    fn step(
        &mut self,
        advance: impl FnOnce(&mut Scan) -> Result<Option<Row<'_>>>,
    ) -> Option<Result<T>> {
        if self.failed {
            return None;
        }
        let item = advance(&mut self.scan).transpose()?.and_then(&mut self.read);
        self.failed = item.is_err();
        Some(item)
    }
}

impl<T, F: FnMut(Row<'_>) -> Result<T>> Iterator for Mapped<F> {
    type Item = Result<T>;

    #[inline]
    fn next(&mut self) -> Option<Result<T>> {
        self.step(Scan::next_row)
    }
}

impl<T, F: FnMut(Row<'_>) -> Result<T>> DoubleEndedIterator for Mapped<F> {
    #[inline]
    fn next_back(&mut self) -> Option<Result<T>> {
        self.step(Scan::next_row_back)
    }
}

/// A forward scan of several ranges in one pass. It makes the promises of a [`Scan`].
pub struct MultiScan {
    schema: Schema,
    cursor: MultiCursor<Owned>,
}

impl MultiScan {
    pub(crate) fn of_keys(
        reader: Reader,
        keys: impl IntoIterator<Item: ToValues>,
    ) -> Result<MultiScan> {
        let schema = reader.schema().clone();
        let keys =
            keys.into_iter().map(|key| encode_prefix(&schema, key)).collect::<Result<Vec<_>>>()?;
        Ok(MultiScan { schema, cursor: MultiCursor::keys(Owned(reader), keys) })
    }

    pub(crate) fn skipping<K: ToValues>(
        reader: Reader,
        skipped: usize,
        bounds: impl RangeBounds<K>,
    ) -> Result<MultiScan> {
        let schema = reader.schema().clone();
        // With no columns left there is no schema, and the cursor words the error.
        let range = match Schema::new(schema.key_columns().iter().skip(skipped).cloned()) {
            Ok(rest) => encode_range(&rest, &bounds)?,
            Err(_) => KeyRange::all(),
        };
        Ok(MultiScan { schema, cursor: MultiCursor::skipping(Owned(reader), skipped, range)? })
    }

    /// The next entry. After an error the call can be tried again.
    #[inline]
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        Ok(self.cursor.next()?.map(|entry| Row::new(&self.schema, entry)))
    }

    /// An iterator over what `read` makes of each entry. It ends after its first error.
    pub fn map_rows<T>(
        mut self,
        mut read: impl FnMut(Row<'_>) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> {
        let mut failed = false;
        std::iter::from_fn(move || {
            let row = (!failed).then(|| self.next_row())?;
            Some(row.transpose()?.and_then(&mut read).inspect_err(|_| failed = true))
        })
    }

    /// An iterator over row ids.
    pub fn tids(self) -> impl Iterator<Item = Result<Tid>> {
        self.map_rows(|row| Ok(row.tid()))
    }

    /// An iterator over keys, each with its row id.
    pub fn keys<K: for<'a> FromValues<'a>>(self) -> impl Iterator<Item = Result<(K, Tid)>> {
        self.map_rows(|row| Ok((row.key()?, row.tid())))
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scan").field(&self.cursor).finish()
    }
}

impl fmt::Debug for MultiScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MultiScan").field(&self.cursor).finish()
    }
}
