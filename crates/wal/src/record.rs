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

#[inline]
pub(crate) fn put_bytes(record_type: RecordType, payload: &[u8], out: &mut Vec<u8>) {
    varint::write(payload.len() as u64 * 2 + 1, |byte| out.push(byte));
    out.push(record_type.0);
    out.extend_from_slice(payload);
}

/// Encodes in one pass, by guessing that the length will take one byte.
#[inline]
pub(crate) fn put_pages(record: &Record<'_>, redo: Option<Lsn>, out: &mut Vec<u8>) {
    let at = out.len();
    out.push(0);
    record.encode(redo, out);
    match (out.len() - at - 1) * 2 {
        form @ ..0x80 => out[at] = form as u8,
        form => widen_length(form as u64, at, out),
    }
}

fn widen_length(form: u64, mut at: usize, out: &mut Vec<u8>) {
    let (end, width) = (out.len(), varint::len(form));
    out.resize(end + width - 1, 0);
    out.copy_within(at + 1..end, at + width);
    varint::write(form, |byte| {
        out[at] = byte;
        at += 1;
    });
}
