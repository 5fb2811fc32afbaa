//! What a server's compression made of long values, as seen on an index's pages.
//!
//! No query can tell, since an index compresses values that its table keeps plain.

use highkey_page::RawTuple;

use crate::model::{LONGEST_UNCOMPRESSED, ROWS_PER_BLOCK, Storage, Stored};

/// Further values are estimated from these. Each takes 16 bytes.
const MOST_VALUES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Seen {
    block: u32,
    column: u16,
    /// With its header, before and after compression.
    plain_len: u32,
    offset: u16,
    stored_len: u16,
}

#[derive(Debug, Default)]
pub(crate) struct LongValues {
    seen: Vec<Seen>,
    /// The plain and the stored bytes of them all.
    totals: (u64, u64),
}

impl LongValues {
    /// Notes a leaf tuple's long values. It stops at one that overruns the tuple.
    pub(super) fn add(&mut self, tuple: RawTuple<'_>, columns: &[Storage]) -> Option<()> {
        let (bytes, mut at) = (tuple.values(), 0_usize);
        let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        for (column, &storage) in (0..).zip(columns).filter(|(at, _)| !tuple.is_null(*at)) {
            at = match storage {
                Storage::Fixed { width, alignment } => at.next_multiple_of(alignment) + width,
                Storage::Terminated => at + bytes.get(at..)?.iter().position(|&it| it == 0)? + 1,
                Storage::Varying { .. } if bytes.get(at)? & 1 == 1 => {
                    at + usize::from(bytes[at] >> 1)
                }
                Storage::Varying { alignment, .. } => {
                    let start = at.next_multiple_of(alignment);
                    let (len, is_compressed) = (word(start)? >> 2, word(start)? & 2 != 0);
                    // The top two bits of a compressed value's plain length name the method.
                    let plain_len =
                        if is_compressed { (word(start + 4)? << 2 >> 2) + 4 } else { len };
                    if is_compressed || len as usize > LONGEST_UNCOMPRESSED {
                        tuple
                            .rows()
                            .for_each(|tid| self.note(tid.0, column as u16, plain_len, len));
                    }
                    start + len as usize
                }
            };
        }
        Some(())
    }

    fn note(&mut self, tid: u64, column: u16, plain_len: u32, stored_len: u32) {
        self.totals.0 += u64::from(plain_len);
        self.totals.1 += u64::from(stored_len);
        if self.seen.len() < MOST_VALUES {
            let (block, offset) = split(tid);
            self.seen.push(Seen {
                block,
                column,
                plain_len,
                offset,
                stored_len: stored_len as u16,
            });
        }
    }

    /// Must come between the last [`add`](Self::add) and the first [`find`](Self::find).
    pub(super) fn sort(&mut self) {
        self.seen.sort_unstable();
    }

    /// How the index stores a row's value. After a HOT update the entry names another row of the
    /// same block, so a value of the same length there stands in.
    pub(super) fn find(
        &self,
        tid: u64,
        column: usize,
        plain_len: usize,
        storage: Storage,
    ) -> Option<Stored> {
        let (block, offset) = split(tid);
        let wanted = (block, column as u16, plain_len as u32);
        let group = |seen: &Seen| (seen.block, seen.column, seen.plain_len);
        let alike = &self.seen[self.seen.partition_point(|seen| group(seen) < wanted)..];
        let alike = &alike[..alike.partition_point(|seen| group(seen) == wanted)];
        let nearest =
            alike.partition_point(|seen| seen.offset < offset).min(alike.len().checked_sub(1)?);
        Some(storage.compressed(alike[nearest].stored_len.into()))
    }

    /// What a value of this length takes, if it compresses as the others do.
    pub(super) fn typical_len(&self, plain_len: usize) -> usize {
        let (plain, stored) = self.totals;
        if plain == 0 {
            plain_len
        } else {
            (plain_len as f64 * stored as f64 / plain as f64) as usize
        }
    }
}

fn split(tid: u64) -> (u32, u16) {
    ((tid / ROWS_PER_BLOCK) as u32, (tid % ROWS_PER_BLOCK) as u16)
}
