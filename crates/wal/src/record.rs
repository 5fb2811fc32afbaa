//! How records follow one another. They have no checksums of their own; the block around them does.
//!
//! ```text
//! record = varint (payload length * 2 + has type), [type (1 byte)], payload
//! ```
//!
//! A page record has no type byte, so a small one costs a single byte of framing.

use highkey_core::{Lsn, Record, varint};

/// The largest payload of a record: 1 GiB.
pub const MAX_RECORD_BYTES: usize = 1 << 30;

/// What a record holds. Every value but [`RecordType::PAGES`] is the caller's to assign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordType(pub u8);

impl RecordType {
    /// A record from [`Log::append`](highkey_core::Log::append).
    pub const PAGES: RecordType = RecordType(0);
}

/// A record, read back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// Where it starts: the end of the record before it.
    pub start: Lsn,
    /// Where it ends: the position that its append returned.
    pub end: Lsn,
    /// What it holds.
    pub record_type: RecordType,
    /// The bytes that were appended.
    pub payload: &'a [u8],
}

/// Consecutive records in memory.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    start: Lsn,
    bytes: &'a [u8],
}

impl<'a> Records<'a> {
    pub(crate) fn new(start: Lsn, bytes: &'a [u8]) -> Records<'a> {
        Records { start, bytes }
    }

    /// Whether the bytes are whole records and nothing else.
    pub(crate) fn are_whole(mut self) -> bool {
        self.by_ref().for_each(drop);
        self.bytes.is_empty()
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        let mut rest = self.bytes;
        let form = usize::try_from(varint::read(&mut rest)?).ok()?;
        let record_type =
            if form % 2 == 1 { RecordType(*rest.split_off_first()?) } else { RecordType::PAGES };
        let payload = rest.split_off(..form / 2)?;
        let (start, end) = (self.start, Lsn(self.start.0 + (self.bytes.len() - rest.len()) as u64));
        *self = Records { start: end, bytes: rest };
        Some(Entry { start, end, record_type, payload })
    }
}

/// A payload of up to this many bytes is copied under the append lock, which costs less than leaving
/// a gap for it.
pub(crate) const SHORT_BYTES: usize = 254;

/// What precedes a payload.
pub(crate) struct Framing {
    bytes: [u8; 8],
    len: usize,
}

impl Framing {
    #[inline]
    pub(crate) fn new(record_type: RecordType, payload_bytes: usize) -> Framing {
        let (mut bytes, mut len) = ([0; 8], 0);
        let has_type = record_type != RecordType::PAGES;
        varint::write(payload_bytes as u64 * 2 + u64::from(has_type), |byte| {
            bytes[len] = byte;
            len += 1;
        });
        bytes[len] = record_type.0;
        Framing { bytes, len: len + usize::from(has_type) }
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

/// A page record, encoded before the append lock is taken if it is short.
pub(crate) struct ShortRecord([u8; 2 + SHORT_BYTES]);

impl ShortRecord {
    #[inline(always)]
    pub(crate) fn new() -> ShortRecord {
        ShortRecord([0; _])
    }

    /// Gives bytes that start with the framed record, and its length. Of a record that is not short,
    /// it gives the payload's length as the error.
    #[inline(always)]
    pub(crate) fn encode(
        &mut self,
        record: &Record<'_>,
        redo: Option<Lsn>,
    ) -> Result<(&[u8], usize), usize> {
        let len = record.encode_into(redo, &mut self.0[2..]);
        let form = len * 2;
        if form < 0x80 {
            self.0[1] = form as u8;
            Ok((&self.0[1..], 1 + len))
        } else if len <= SHORT_BYTES {
            (self.0[0], self.0[1]) = (form as u8 | 0x80, (form >> 7) as u8);
            Ok((&self.0, 2 + len))
        } else {
            Err(len)
        }
    }
}
