//! The metapage: the settings, the count of entries, and what the file's pages are used for.

use std::path::Path;

use highkey_core::{Damage, Error, Format, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageId, Result};

use super::{META, blank, chain};
use crate::HashOptions;

pub(crate) const MAX_BUCKETS: u32 = 1 << chain::MAX_DEPTH;

const MAGIC: u32 = u32::from_le_bytes(*b"hkhs");

const MAGIC_AT: usize = PAGE_HEADER_SIZE;
const VERSION_AT: usize = 28;
const SEED_AT: usize = 32;
const LOSSY_AT: usize = 40;
/// Zero if it follows the entries' size.
const ENTRIES_PER_BUCKET_AT: usize = 44;
const COUNT_AT: usize = 48;
const SPACE_AT: usize = 56;
const END: usize = SPACE_AT + Space::SIZE;

/// Mean sizes are kept in this many parts of a byte.
const SIZE_SCALE: u64 = 1 << 16;
/// The mean size forgets a sample after about this many more.
const SIZE_MEMORY: u32 = 256;
/// What the default lets a bucket hold on average. A bucket that is next to split has up to twice
/// that, which still fits in a page and one overflow page.
const BUCKET_BYTES: u64 = chain::CAPACITY as u64 * 2 / 3;

/// The part of the metapage that changes when a page is taken or freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Space {
    /// Buckets whose split is finished.
    pub(crate) buckets: u32,
    pub(crate) page_count: u32,
    pub(crate) directory: PageId,
    pub(crate) first_free: Option<PageId>,
    pub(crate) free_pages: u32,
    /// An estimate of the room that an entry takes, from [`mean_size`].
    pub(crate) entry_size: u32,
}

impl Space {
    pub(crate) const SIZE: usize = 24;

    #[inline]
    pub(crate) fn of(page: &Page) -> Space {
        Space::from_bytes(page.bytes()[SPACE_AT..].first_chunk().expect("a page is larger"))
    }

    #[inline]
    pub(crate) fn from_bytes(bytes: &[u8; Space::SIZE]) -> Space {
        let word = |n: usize| u32::from_le_bytes(bytes.as_chunks().0[n]);
        Space {
            buckets: word(0),
            page_count: word(1),
            directory: PageId(word(2)),
            first_free: PageId::from_link(word(3)),
            free_pages: word(4),
            entry_size: word(5),
        }
    }

    pub(crate) fn to_bytes(self) -> [u8; Space::SIZE] {
        let Space { buckets, page_count, directory, first_free, free_pages, entry_size } = self;
        let first_free = PageId::to_link(first_free);
        let words = [buckets, page_count, directory.0, first_free, free_pages, entry_size];
        words.map(u32::to_le_bytes).as_flattened().try_into().expect("there are six words")
    }

    /// Moves the estimated size of an entry towards that of the entries on `page`.
    pub(crate) fn sampled(self, page: &Page) -> Space {
        let (used, entries) = (chain::used_bytes(page), chain::len(page));
        if entries == 0 {
            return self;
        }
        let (sample, weight) =
            (mean_size(used as u64, entries as u64), self.buckets.min(SIZE_MEMORY));
        let sum = u64::from(self.entry_size) * u64::from(weight - 1) + u64::from(sample);
        Space { entry_size: (sum / u64::from(weight)) as u32, ..self }
    }

    fn validate(self) -> Result<(), Damage> {
        let sound = (1..=MAX_BUCKETS).contains(&self.buckets)
            && u64::from(self.buckets) + u64::from(self.free_pages) < u64::from(self.page_count)
            && (1..self.page_count).contains(&self.directory.0)
            && self.first_free.is_some() == (self.free_pages > 0)
            && self.entry_size > 0;
        Damage::unless(sound, "has impossible totals")
    }
}

/// The mean size of `entries` that take `bytes`; that of an integer key's if there are none.
pub(crate) fn mean_size(bytes: u64, entries: u64) -> u32 {
    let mean = (u128::from(bytes) * u128::from(SIZE_SCALE)).checked_div(entries.into());
    mean.map_or(16 * SIZE_SCALE as u32, |mean| mean as u32)
}

pub(crate) fn default_entries_per_bucket(entry_size: u32) -> u32 {
    ((BUCKET_BYTES * SIZE_SCALE) as u32 / entry_size).max(1)
}

pub(crate) fn new(options: HashOptions, count: u64, space: Space) -> Box<Page> {
    let mut page = blank(META, END);
    page.set_u32(MAGIC_AT, MAGIC);
    page.set_u32(VERSION_AT, Format::HASH.current());
    page.set_u64(SEED_AT, options.seed);
    page.set_u32(LOSSY_AT, options.lossy.into());
    page.set_u32(ENTRIES_PER_BUCKET_AT, options.entries_per_bucket.unwrap_or(0));
    page.set_u64(COUNT_AT, count);
    page.put(SPACE_AT, &space.to_bytes());
    page
}

/// The settings, unless the file is of another version.
pub(crate) fn options(page: &Page, file: &Path) -> Result<HashOptions> {
    validate(page).map_err(|damage| Error::corrupt(file, PageId::META, damage))?;
    Format::HASH.check(page.u32_at(VERSION_AT), file)?;
    Ok(HashOptions {
        entries_per_bucket: Some(page.u32_at(ENTRIES_PER_BUCKET_AT)).filter(|&fixed| fixed > 0),
        lossy: page.u32_at(LOSSY_AT) == 1,
        seed: page.u64_at(SEED_AT),
    })
}

/// Signed, since a delete may be counted before the insert that it undoes.
#[inline]
pub(crate) fn count(page: &Page) -> i64 {
    page.u64_at(COUNT_AT).cast_signed()
}

#[inline]
pub(crate) fn set_count(page: &mut Page, count: i64) {
    page.set_u64(COUNT_AT, count.cast_unsigned());
}

pub(crate) fn set_space(page: &mut Page, space: Space) -> Result<(), Damage> {
    space.validate()?;
    page.put(SPACE_AT, &space.to_bytes());
    Ok(())
}

#[inline]
pub(crate) fn entries_per_bucket(page: &Page) -> u32 {
    match page.u32_at(ENTRIES_PER_BUCKET_AT) {
        0 => default_entries_per_bucket(Space::of(page).entry_size),
        fixed => fixed,
    }
}

/// Whether the index needs another bucket.
#[inline]
pub(crate) fn is_overfull(page: &Page) -> bool {
    let buckets = Space::of(page).buckets;
    buckets < MAX_BUCKETS && count(page) > i64::from(entries_per_bucket(page)) * i64::from(buckets)
}

/// How many pages the file must have, if `page` is a sound metapage that this release reads.
pub fn pages_claimed(page: &Page) -> Option<u32> {
    let is_ours = validate(page).is_ok() && Format::HASH.reads(page.u32_at(VERSION_AT));
    is_ours.then(|| Space::of(page).page_count)
}

pub(super) fn validate(page: &Page) -> Result<(), Damage> {
    let ours = page.tag() == META && page.u32_at(MAGIC_AT) == MAGIC;
    Damage::unless(ours, "is not the metapage of a hash index")?;
    if !Format::HASH.reads(page.u32_at(VERSION_AT)) {
        // Not damage: opening the index says which release it needs.
        return Ok(());
    }
    let sound = page.hole() == (END..PAGE_SIZE) && page.u32_at(LOSSY_AT) <= 1;
    Damage::unless(sound, "has impossible settings")?;
    Space::of(page).validate()
}
