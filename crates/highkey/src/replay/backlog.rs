//! The patches of one file that recovery has read and not yet applied, by page.
//!
//! In the log's order nearly every patch meets a page that has left the processor's cache, or the
//! pool. Applied a page at a time they meet it once, and those before an image are never applied.
//!
//! Invariant: a page gets its parts in the log's order, from some image on or else all of them. So it
//! is only ever a version that its writer had, and recovery can be cut short at any moment. Pages
//! are at different moments meanwhile, so nobody may read the file until the backlog is empty.

use std::hint::black_box;

use foldhash::HashMap;
use highkey_buffer::PoolFile;
use highkey_core::{Lsn, PageFormat, PageId, Result, replay_patches};

/// With one more record, which is at most as much again, an offset still fits in 32 bits.
pub(super) const MOST_BYTES: usize = 1 << 30;

const HEADER_BYTES: usize = size_of::<u64>() + size_of::<u32>();

/// Adding to it writes only at the ends of two lists. A list for each page would miss the processor's
/// cache nearly as often as the pages do.
#[derive(Default)]
pub(super) struct Backlog {
    /// For each patch, in the log's order: where its record ends (8 bytes), its length (4), its bytes.
    patches: Vec<u8>,
    places: Vec<Place>,
    /// For each page that has had an image, the offset in `patches` from which they are newer.
    images: HashMap<PageId, u32>,
}

/// A page and the offset of one of its patches, in one number that sorts by both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place(u64);

impl Place {
    fn page(self) -> PageId {
        PageId((self.0 >> 32) as u32)
    }

    fn offset(self) -> u32 {
        self.0 as u32
    }
}

impl Backlog {
    /// About how much memory it takes.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        let images = self.images.capacity() * size_of::<(PageId, u32)>();
        self.patches.len() + size_of_val(&*self.places) + images
    }

    #[inline]
    fn end(&self) -> u32 {
        self.patches.len().try_into().expect("a backlog is applied long before that")
    }

    #[inline]
    pub(super) fn push(&mut self, page: PageId, lsn: Lsn, patch: &[u8]) {
        self.places.push(Place(u64::from(page.0) << 32 | u64::from(self.end())));
        self.patches.extend_from_slice(&lsn.0.to_le_bytes());
        self.patches.extend_from_slice(&(patch.len() as u32).to_le_bytes());
        self.patches.extend_from_slice(patch);
    }

    /// Cancels the patches of a page that is about to be restored from an image.
    pub(super) fn cancel(&mut self, page: PageId) {
        self.images.insert(page, self.end());
    }

    /// Applies them all, in the file's order. After an error the file is of no use.
    pub(super) fn apply(&mut self, store: &PoolFile, format: &dyn PageFormat) -> Result<()> {
        let Backlog { patches, mut places, images } = std::mem::take(self);
        places.retain(|place| images.get(&place.page()).is_none_or(|&it| it <= place.offset()));
        places.sort_unstable();
        for of_page in places.chunk_by(|one, next| one.page() == next.page()) {
            let each = || of_page.iter().map(|place| &patches[place.offset() as usize..]);
            // Fetched together, since they are far apart and would each be waited for in turn.
            black_box(each().fold(0, |all, it| all ^ it[0] ^ it.get(31).unwrap_or(&0)));
            replay_patches(store, format, of_page[0].page(), each().map(first_patch))?;
        }
        Ok(())
    }
}

#[inline]
fn first_patch(bytes: &[u8]) -> (Lsn, &[u8]) {
    let (header, rest) = bytes.split_first_chunk::<HEADER_BYTES>().expect("it was pushed whole");
    let [lsn @ .., a, b, c, d] = *header;
    (Lsn(u64::from_le_bytes(lsn)), &rest[..u32::from_le_bytes([a, b, c, d]) as usize])
}
