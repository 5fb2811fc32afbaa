//! Adds records to the log's buffer.
//!
//! Invariant: a short record is encoded before the append lock is taken, and a long one after it is
//! released, into room that was set aside. The lock is held only to order them.

use highkey_core::{Error, Log, Lsn, Record, Result};

use super::Wal;
use crate::record::{Framing, SHORT_BYTES, ShortRecord};
use crate::{MAX_RECORD_BYTES, RecordType};

/// A record of the caller's with no more payload than this may take the last room in the files.
pub(super) const SMALL_RECORD_BYTES: usize = 64;
/// More than the numbers that frame a record.
pub(super) const FRAMING_BYTES: usize = 32;
/// Most page records are no longer than this, and are copied as this many bytes.
const USUAL_BYTES: usize = 32;

impl Wal {
    /// Adds a record of the caller's own, of up to [`MAX_RECORD_BYTES`], and returns its end.
    #[inline]
    pub fn append_bytes(&self, record_type: RecordType, payload: &[u8]) -> Result<Lsn> {
        self.append_bytes_if(record_type, payload, || true)
    }

    /// As [`append_bytes`](Self::append_bytes), if `admit` agrees, and returns the log's end either
    /// way. It is asked once nothing else can fail, and no other record can come between its answer
    /// and this one. Every writer waits for it, so it must be quick, and must not use the log.
    #[doc(hidden)]
    #[inline]
    pub fn append_bytes_if(
        &self,
        record_type: RecordType,
        payload: &[u8],
        admit: impl FnOnce() -> bool,
    ) -> Result<Lsn> {
        if record_type == RecordType::PAGES {
            return Err(Error::InvalidInput("log record type 0 is for pages; use another".into()));
        }
        check_size(payload)?;
        let kept = if payload.len() > SMALL_RECORD_BYTES { self.last_room_bytes } else { 0 };
        let most = payload.len() + FRAMING_BYTES + kept;
        let (framing, mut gap) = (Framing::new(record_type, payload.len()), None);
        let end = self.committer.append(most, |pending| {
            if admit() {
                pending.bytes.push_start_of(framing.bytes(), framing.bytes().len());
                match payload.len() {
                    len @ ..=SHORT_BYTES => pending.bytes.push_start_of(payload, len),
                    len => gap = Some(pending.bytes.open_gap(len)),
                }
            }
        })?;
        if let Some(mut gap) = gap {
            gap.bytes().copy_from_slice(payload);
        }
        Ok(end)
    }

    /// As [`Log::append`], and runs `then` before any other record can follow. Every writer waits
    /// for it, so it must be quick, and must not use the log.
    #[doc(hidden)]
    #[inline(always)]
    pub fn append_then(&self, record: &Record<'_>, then: impl FnOnce()) -> Result<Lsn> {
        let (mut short, mut then) = (ShortRecord::new(), Some(then));
        loop {
            // It decides which pages are logged whole, so if a checkpoint moves it, we start again.
            let redo = self.committer.redo();
            let images_from = self.logs_images.then_some(redo);
            let mut admit =
                || self.committer.redo() == redo && then.take().map(|then| then()).is_some();
            let end = match short.encode(record, images_from) {
                Ok((bytes, len)) => self.append_short(bytes, len, admit)?,
                Err(len) => self.append_long(record, images_from, len, &mut admit)?,
            };
            if then.is_none() {
                return Ok(end);
            }
        }
    }

    /// Adds the first `len` of `bytes`, if `admit` agrees.
    #[inline(always)]
    fn append_short(&self, bytes: &[u8], len: usize, admit: impl FnOnce() -> bool) -> Result<Lsn> {
        self.committer.append(
            len + USUAL_BYTES + self.last_room_bytes,
            #[inline(always)]
            |pending| match admit() {
                true if len <= USUAL_BYTES => {
                    pending.bytes.push_start_of(&bytes[..USUAL_BYTES], len)
                }
                true => pending.bytes.push_start_of(&bytes[..len], len),
                false => {}
            },
        )
    }

    /// Adds a record whose payload has `len` bytes, if `admit` agrees.
    #[inline(never)]
    fn append_long(
        &self,
        record: &Record<'_>,
        images_from: Option<Lsn>,
        len: usize,
        admit: &mut dyn FnMut() -> bool,
    ) -> Result<Lsn> {
        check_size(record.label().note)?;
        let (framing, mut gap) = (Framing::new(RecordType::PAGES, len), None);
        let end = self.committer.append(FRAMING_BYTES + len + self.last_room_bytes, |pending| {
            gap = admit().then(|| pending.bytes.open_gap(framing.bytes().len() + len));
        })?;
        if let Some(mut gap) = gap {
            let (front, payload) = gap.bytes().split_at_mut(framing.bytes().len());
            front.copy_from_slice(framing.bytes());
            assert_eq!(record.encode_into(images_from, payload), len);
        }
        Ok(end)
    }

    /// Adds whole records from another copy of this log, in which they start at `start`.
    pub(crate) fn extend(&self, start: Lsn, records: &[u8]) -> Result<()> {
        let mut found = start;
        self.committer.append(records.len(), |pending| {
            found = pending.end();
            if found == start {
                pending.bytes.push_start_of(records, records.len());
                // They may hold the start of a checkpoint, which a promoted copy must honour.
                self.committer.start_images_afresh(pending);
            }
        })?;
        if found == start { Ok(()) } else { Err(self.diverged(start)) }
    }
}

impl Log for Wal {
    #[inline]
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        self.append_then(record, || ())
    }

    #[inline]
    fn flush(&self, through: Lsn) -> Result<()> {
        self.committer.flush(through)
    }
}

#[inline]
fn check_size(payload: &[u8]) -> Result<()> {
    match payload.len() {
        ..=MAX_RECORD_BYTES => Ok(()),
        len => Err(Error::InvalidInput(format!(
            "a log record of {len} bytes is over the limit of {MAX_RECORD_BYTES}; split it"
        ))),
    }
}
