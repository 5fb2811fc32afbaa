//! One file's bytes, in the cache and on the platter.
//!
//! Invariant: in the cache, every byte past the file's length is zero.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::SECTOR_SIZE;
use crate::odds::Odds;

/// Shared between versions and forks. `None` is all zeros.
type Sector = Option<Arc<[u8; SECTOR_SIZE]>>;

#[derive(Clone, Default)]
struct Image {
    sectors: Vec<Sector>,
    len: usize,
}

impl Image {
    fn sector(&self, index: usize) -> [u8; SECTOR_SIZE] {
        self.sectors.get(index).and_then(Option::as_deref).copied().unwrap_or([0; SECTOR_SIZE])
    }

    fn set(&mut self, index: usize, sector: Sector) {
        if self.sectors.len() <= index {
            self.sectors.resize(index + 1, None);
        }
        self.sectors[index] = sector;
    }

    /// The sector at `index` once the file is cut to `len`.
    fn cut_sector(&self, index: usize, len: usize) -> Sector {
        let kept = len.checked_sub(index * SECTOR_SIZE).filter(|&kept| kept > 0)?;
        let mut bytes = self.sector(index);
        bytes[kept..].fill(0);
        Some(Arc::new(bytes))
    }
}

#[derive(Clone)]
struct Version {
    sector: Sector,
    /// For the zeros that a truncation leaves: its index among the unsynced lengths. They cannot
    /// reach the platter unless it does.
    truncation: Option<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct File {
    cache: Image,
    platter: Image,
    unsynced_sectors: BTreeMap<usize, Vec<Version>>,
    unsynced_lengths: Vec<usize>,
    /// Space is set aside up to here, until a power cut or a truncation.
    pub(crate) reserved: u64,
}

impl File {
    pub(crate) fn len(&self) -> usize {
        self.cache.len
    }

    pub(crate) fn used_bytes(&self) -> u64 {
        self.reserved.max(self.cache.len as u64)
    }

    /// A synced copy of what reads see.
    pub(crate) fn settled(&self) -> File {
        File { cache: self.cache.clone(), platter: self.cache.clone(), ..File::default() }
    }

    pub(crate) fn read(&self, offset: usize, buffer: &mut [u8]) -> usize {
        let count = buffer.len().min(self.cache.len.saturating_sub(offset));
        for (index, within, range) in pieces(offset, count) {
            let sector = self.cache.sector(index);
            buffer[range.clone()].copy_from_slice(&sector[within..][..range.len()]);
        }
        count
    }

    pub(crate) fn write(&mut self, offset: usize, bytes: &[u8]) {
        for (index, within, range) in pieces(offset, bytes.len()) {
            let mut sector = self.cache.sector(index);
            sector[within..][..range.len()].copy_from_slice(&bytes[range]);
            let sector = (sector != [0; SECTOR_SIZE]).then(|| Arc::new(sector));
            self.change(index, Version { sector, truncation: None });
        }
        if !bytes.is_empty() && offset + bytes.len() > self.cache.len {
            self.set_len(offset + bytes.len());
        }
    }

    pub(crate) fn set_len(&mut self, len: usize) {
        if len <= self.cache.len {
            self.reserved = 0;
        }
        if len < self.cache.len {
            let truncation = Some(self.unsynced_lengths.len());
            for index in len / SECTOR_SIZE..self.cache.sectors.len() {
                let sector = self.cache.cut_sector(index, len);
                self.change(index, Version { sector, truncation });
            }
        }
        self.cache.len = len;
        self.unsynced_lengths.push(len);
    }

    fn change(&mut self, index: usize, version: Version) {
        self.cache.set(index, version.sector.clone());
        self.unsynced_sectors.entry(index).or_default().push(version);
    }

    pub(crate) fn sync(&mut self) {
        for index in std::mem::take(&mut self.unsynced_sectors).into_keys() {
            self.platter.set(index, self.cache.sectors[index].clone());
        }
        self.platter.len = self.cache.len;
        self.unsynced_lengths.clear();
    }

    /// Marks written sectors clean, whether or not they reached the platter.
    pub(crate) fn fail_sync(&mut self, odds: &mut Odds<'_>) {
        self.unsynced_sectors.retain(|&index, versions| {
            let awaits_truncation = versions.iter().any(|version| version.truncation.is_some());
            if !awaits_truncation && let Some(kept) = odds.version(versions.len()) {
                self.platter.set(index, versions[kept].sector.clone());
            }
            awaits_truncation
        });
    }

    pub(crate) fn power_cut(&mut self, odds: &mut Odds<'_>) {
        let length = odds.version(self.unsynced_lengths.len());
        let len = length.map_or(self.platter.len, |kept| self.unsynced_lengths[kept]);
        let mut image = std::mem::take(&mut self.platter);
        for (index, mut versions) in std::mem::take(&mut self.unsynced_sectors) {
            versions.retain(|version| version.truncation <= length);
            if let Some(kept) = odds.version(versions.len()) {
                image.set(index, versions.swap_remove(kept).sector);
            }
        }
        let last = image.cut_sector(len / SECTOR_SIZE, len);
        image.sectors.truncate(len / SECTOR_SIZE);
        image.set(len / SECTOR_SIZE, last);
        image.len = len;
        *self = File { cache: image.clone(), platter: image, ..File::default() };
    }
}

/// Cuts `count` bytes at `offset` into (sector, offset within it, range within the bytes).
fn pieces(
    offset: usize,
    count: usize,
) -> impl Iterator<Item = (usize, usize, std::ops::Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (index, within) = ((offset + done) / SECTOR_SIZE, (offset + done) % SECTOR_SIZE);
        let range = done..count.min(done + SECTOR_SIZE - within);
        done = range.end;
        (!range.is_empty()).then_some((index, within, range))
    })
}
