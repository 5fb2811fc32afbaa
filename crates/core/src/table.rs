//! An array indexed by page number that grows without moving, so that reading it takes no lock.

use std::sync::OnceLock;

use crate::PageId;

/// Segment `s` holds `1 << (FIRST_BITS + s)` slots.
const FIRST_BITS: u32 = 6;
const SEGMENTS: usize = (u32::BITS - FIRST_BITS + 1) as usize;

/// One `T` for each page of a file.
#[derive(Debug)]
pub struct PageTable<T> {
    segments: [OnceLock<Box<[T]>>; SEGMENTS],
}

impl<T> Default for PageTable<T> {
    fn default() -> PageTable<T> {
        PageTable { segments: [const { OnceLock::new() }; SEGMENTS] }
    }
}

impl<T: Default> PageTable<T> {
    /// The page's slot, if the table has grown that far.
    #[inline]
    pub fn get(&self, id: PageId) -> Option<&T> {
        let (segment, slot) = locate(id);
        self.segments[segment].get()?.get(slot)
    }

    /// The page's slot. This allocates up to `id` slots, so check a number from disk first.
    pub fn get_or_grow(&self, id: PageId) -> &T {
        let (segment, slot) = locate(id);
        let grow =
            || (0..1usize << (FIRST_BITS as usize + segment)).map(|_| T::default()).collect();
        &self.segments[segment].get_or_init(grow)[slot]
    }
}

#[inline]
fn locate(id: PageId) -> (usize, usize) {
    let place = u64::from(id.0) + (1 << FIRST_BITS);
    let bits = place.ilog2();
    ((bits - FIRST_BITS) as usize, (place - (1 << bits)) as usize)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use super::*;

    #[test]
    fn every_page_has_a_slot_of_its_own() {
        let table = PageTable::<AtomicU32>::default();
        (0..5000).for_each(|n| table.get_or_grow(PageId(n)).store(n, Relaxed));
        assert!((0..5000).all(|n| table.get(PageId(n)).unwrap().load(Relaxed) == n));
        assert!(table.get(PageId(u32::MAX)).is_none());
    }
}
