//! Makes tuples, as [`tuple`](super::tuple) reads them. Padding is always zero.

use highkey_core::{PageId, Tid};
use smallvec::SmallVec;

use super::datum::{Attribute, Datum};
use super::tuple::*;

/// The longest value that takes a one-byte length.
const LONGEST_SHORT_VALUE: usize = 126;

/// An owned tuple.
#[derive(Clone, Debug)]
pub(super) struct TupleBuf(SmallVec<[u8; 112]>);

impl TupleBuf {
    /// A tuple of these leading values, with an address field of zeros. One that is too long for
    /// its length field is good only for being measured.
    pub(super) fn of<'a>(
        attributes: &[Attribute],
        datums: impl Iterator<Item = Datum<'a>> + Clone,
    ) -> TupleBuf {
        let has_null = datums.clone().any(|datum| datum.is_none());
        let header = if has_null { HEADER_WITH_BITMAP } else { HEADER };
        let mut tuple = TupleBuf(SmallVec::from_elem(0, header));
        let (mut flags, mut present) = (if has_null { HAS_NULL } else { 0 }, 0_u32);
        for (column, (attribute, datum)) in attributes.iter().zip(datums).enumerate() {
            let Some(bytes) = datum else { continue };
            present |= 1 << column;
            flags |= if attribute.width.is_none() { HAS_VARYING } else { 0 };
            tuple.push_value(attribute, bytes);
        }
        if has_null {
            tuple.0[HEADER..HEADER + 4].copy_from_slice(&present.to_le_bytes());
        }
        tuple.finish(flags)
    }

    /// A leaf tuple's values with other rows: plain for one, and a posting tuple for more.
    pub(super) fn with_rows(source: Tuple<'_>, rows: &[Address]) -> TupleBuf {
        let (base, flags) = (source.base_len(), source.info() & (HAS_NULL | HAS_VARYING));
        let mut tuple = TupleBuf(SmallVec::from_slice(&source.0[..base]));
        if let [only] = rows {
            return tuple.addressed(*only).finish(flags);
        }
        tuple.0.extend_from_slice(rows.as_flattened());
        let list = address_field(base as u32, POSTING | rows.len() as u16);
        tuple.addressed(list).finish(flags | SPECIAL)
    }

    /// An inner page's first item, which keeps no columns.
    pub(super) fn minus_infinity(child: PageId) -> TupleBuf {
        TupleBuf::of(&[], std::iter::empty()).into_pivot(0, None).leading_to(child)
    }

    pub(super) fn copy(source: Tuple<'_>) -> TupleBuf {
        TupleBuf(SmallVec::from_slice(source.0))
    }

    /// Marks a tuple of `columns` values as a pivot.
    pub(super) fn into_pivot(mut self, columns: usize, tid: Option<Tid>) -> TupleBuf {
        let (flags, mut status) = (self.tuple().info() & !LENGTH_MASK, columns as u16);
        if let Some(tid) = tid {
            status |= PIVOT_HAS_TID;
            self.0.extend_from_slice(&[0; PIVOT_TID - ADDRESS]);
            self.0.extend_from_slice(&address_of(tid));
        }
        self.addressed(address_field(0, status)).finish(flags | SPECIAL)
    }

    pub(super) fn leading_to(self, child: PageId) -> TupleBuf {
        let (_, offset) = block_and_offset(self.tuple().address_field());
        self.addressed(address_field(child.0, offset))
    }

    pub(super) fn addressed(mut self, address: Address) -> TupleBuf {
        self.0[..ADDRESS].copy_from_slice(&address);
        self
    }

    #[inline]
    pub(super) fn tuple(&self) -> Tuple<'_> {
        Tuple(&self.0)
    }

    fn push_value(&mut self, attribute: &Attribute, bytes: &[u8]) {
        match attribute.width {
            Some(_) => self.pad(attribute.alignment),
            None if bytes.len() <= LONGEST_SHORT_VALUE => {
                self.0.push((bytes.len() as u8 + 1) << 1 | 1);
            }
            None => {
                self.pad(attribute.alignment);
                self.0.extend_from_slice(&(((bytes.len() + 4) << 2) as u32).to_le_bytes());
            }
        }
        self.0.extend_from_slice(bytes);
    }

    fn pad(&mut self, alignment: usize) {
        self.0.resize(align(self.0.len(), alignment), 0);
    }

    fn finish(mut self, flags: u16) -> TupleBuf {
        self.pad(8);
        let info = self.0.len() as u16 & LENGTH_MASK | flags;
        self.0[ADDRESS..HEADER].copy_from_slice(&info.to_le_bytes());
        self
    }
}

/// The length of a posting tuple of `rows` rows, whose plain tuple has length `base`.
pub(super) fn posting_tuple_len(base: usize, rows: usize) -> usize {
    align(base + rows * ADDRESS, 8)
}

/// Puts `new`'s row into a posting list before row `row`. Returns the list, of unchanged length,
/// and a plain tuple for the highest row, which has left it.
pub(super) fn split_posting(list: Tuple<'_>, row: usize, new: Tuple<'_>) -> (TupleBuf, TupleBuf) {
    let mut rows = list.rows().to_vec();
    rows.insert(row, *new.address_field());
    let (kept, highest) = rows.split_at(rows.len() - 1);
    (TupleBuf::with_rows(list, kept), TupleBuf::with_rows(new, highest))
}
