//! How long a tuple is, from how its values are stored.

use super::PIVOT_TID;

/// A server tries to compress a value that takes more than this, with its header.
pub(crate) const LONGEST_UNCOMPRESSED: usize = 510;
/// The most that a value with a one-byte header takes.
const LONGEST_SHORT: usize = 127;
/// A server refuses longer tuples, so only a guess at compression can exceed this.
const LONGEST_TUPLE: usize = 2704;

/// How an index stores a column's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Fixed {
        width: usize,
        alignment: usize,
    },
    /// With a length in front. A `packed` one is unaligned, with a one-byte header, if it is short.
    Varying {
        alignment: usize,
        packed: bool,
        compressible: bool,
    },
    /// Ended by a zero byte, as `name` is.
    Terminated,
}

/// The room that one value takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stored {
    pub(crate) len: usize,
    pub(crate) alignment: usize,
}

impl Storage {
    /// An uncompressed value that takes `len` bytes in its shortest form.
    pub(crate) fn plain(self, len: usize) -> Stored {
        match self {
            Storage::Fixed { width, alignment } => Stored { len: width, alignment },
            Storage::Varying { packed: true, .. } if len <= LONGEST_SHORT => {
                Stored { len, alignment: 1 }
            }
            Storage::Varying { alignment, .. } => Stored { len, alignment },
            Storage::Terminated => Stored { len, alignment: 1 },
        }
    }

    /// A compressed value always has the long header.
    pub(crate) fn compressed(self, len: usize) -> Stored {
        Stored { len, ..self.plain(usize::MAX) }
    }
}

/// One entry of an index, without its values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    /// For each key column, a number that two rows share if they are equal up to that column.
    pub(crate) ranks: Vec<u32>,
    /// For each column, the length of a tuple that ends with it.
    pub(crate) lens: Vec<u16>,
}

impl Row {
    /// `None` is NULL.
    pub(crate) fn set_values(&mut self, values: &[Option<Stored>]) {
        let (mut header, mut end) = (8, 0_usize);
        self.lens.clear();
        for value in values {
            match value {
                Some(value) => end = end.next_multiple_of(value.alignment) + value.len,
                None => header = 16,
            }
            self.lens.push((header + end).next_multiple_of(8).min(LONGEST_TUPLE) as u16);
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.lens[self.lens.len() - 1].into()
    }
}

pub(super) fn shared_columns(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// The length of the pivot before a tuple with these key columns' `lens`, which shares `shared`
/// columns with the tuple on its left.
pub(super) fn pivot_len(lens: &[u16], shared: usize) -> usize {
    match lens.get(shared) {
        Some(&len) => len.into(),
        None => usize::from(lens[lens.len() - 1]) + PIVOT_TID,
    }
}
