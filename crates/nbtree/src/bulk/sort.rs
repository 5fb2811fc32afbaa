//! Sorts entries within a memory budget.
//!
//! Entries are packed into one buffer, and small handles to them are sorted by eight bytes of the
//! key at a time. Only handles that tie go on to the next eight, so most comparisons are of two
//! integers and touch no key, however long a prefix the keys share.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use highkey_core::{Disk, Error, Result, Tid};
use highkey_page::Entry;

use super::runs::{HEADER, Runs, pack, unpack};

/// Puts entries in the order that a [`BulkLoader`](crate::BulkLoader) needs.
pub struct Sorter {
    memory: usize,
    disk: Arc<dyn Disk>,
    spill_path: PathBuf,
    packed: Vec<u8>,
    handles: Vec<Handle>,
    /// The last row id, as long as none has been below the one before. The sort is stable, so equal
    /// keys are then in order already.
    rising_tids: Option<Tid>,
    runs: Option<Runs>,
}

#[derive(Clone, Copy)]
struct Handle {
    /// What the entry is being sorted by in this round.
    digit: u64,
    at: u32,
    /// How many of the digit's bytes are the key's own, or 9 if the key goes on.
    filled: u8,
}

const DIGIT: usize = size_of::<u64>();

impl Sorter {
    /// A sorter that holds about `memory` bytes of entries, and beyond that writes sorted runs to a
    /// file at `spill_path`. The file's name is removed as soon as it is made. Merging takes a
    /// further 32 KB for each run.
    pub fn new(memory: usize, disk: Arc<dyn Disk>, spill_path: impl Into<PathBuf>) -> Sorter {
        let (memory, spill_path) = (memory.min(u32::MAX as usize / 2), spill_path.into());
        let (packed, handles) = (Vec::new(), Vec::new());
        Sorter { memory, disk, spill_path, packed, handles, rising_tids: Some(Tid(0)), runs: None }
    }

    /// Takes an entry.
    #[inline]
    pub fn push(&mut self, entry: Entry<'_>) -> Result<()> {
        let (size, limit) = (entry.key.len() + entry.included.len(), u16::MAX.into());
        if size > limit {
            return Err(Error::KeyTooLarge { size, limit });
        }
        // The sort takes room for half of the handles again.
        let used = self.packed.len() + size_of_val(&self.handles[..]) * 3 / 2;
        if used + HEADER + size > self.memory && used > 0 {
            self.spill()?;
        }
        self.handles.push(Handle::new(entry.key, 0, self.packed.len() as u32));
        pack(entry, &mut self.packed);
        self.rising_tids = self.rising_tids.filter(|&last| last <= entry.tid).and(Some(entry.tid));
        Ok(())
    }

    /// The number of runs written to disk so far.
    pub fn spilled_runs(&self) -> usize {
        self.runs.as_ref().map_or(0, Runs::len)
    }

    /// Hands every entry to `take`, by key and then by row id.
    pub fn finish(mut self, take: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        if self.runs.is_some() {
            self.spill()?;
        }
        if let Some(runs) = self.runs.take() {
            drop(self);
            return runs.merge(take);
        }
        sort(&mut self.handles, &self.packed, self.rising_tids.is_some());
        gather(&self.handles, &self.packed).try_for_each(take)
    }

    fn spill(&mut self) -> Result<()> {
        let runs = match &mut self.runs {
            Some(runs) => runs,
            empty => empty.insert(Runs::create(&*self.disk, &self.spill_path)?),
        };
        let mut handles = std::mem::take(&mut self.handles);
        sort(&mut handles, &self.packed, self.rising_tids.is_some());
        let written = runs.write(gather(&handles, &self.packed));
        if written.is_ok() {
            handles.clear();
            self.packed.clear();
        }
        // After a failure the entries are still here, ready to be sorted again.
        handles.iter_mut().for_each(|handle| handle.reload(&self.packed, 0));
        self.handles = handles;
        written
    }
}

impl Handle {
    #[inline]
    fn new(key: &[u8], depth: usize, at: u32) -> Handle {
        let rest = &key[depth..];
        let digit = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; DIGIT];
            padded.iter_mut().zip(rest).for_each(|(to, from)| *to = *from);
            padded
        });
        Handle { digit: u64::from_be_bytes(digit), at, filled: rest.len().min(DIGIT + 1) as u8 }
    }

    #[inline]
    fn entry(self, packed: &[u8]) -> Entry<'_> {
        unpack(&packed[self.at as usize..]).expect("a handle points to a packed entry").0
    }

    #[inline]
    fn reload(&mut self, packed: &[u8], depth: usize) {
        *self = Handle::new(self.entry(packed).key, depth, self.at);
    }

    #[inline]
    fn rank(&self) -> u128 {
        u128::from(self.digit) << 8 | u128::from(self.filled)
    }
}

/// Sorts handles that hold the first digit of their keys.
fn sort(handles: &mut [Handle], packed: &[u8], tids_rise: bool) {
    let mut pending = vec![(handles, 0)];
    while let Some((handles, depth)) = pending.pop() {
        handles.sort_by_key(Handle::rank);
        for ties in handles.chunk_by_mut(|a, b| a.rank() == b.rank()).filter(|ties| ties.len() > 1)
        {
            if usize::from(ties[0].filled) > DIGIT {
                ties.iter_mut().for_each(|handle| handle.reload(packed, depth + DIGIT));
                pending.push((ties, depth + DIGIT));
            } else if !tids_rise {
                ties.iter_mut().for_each(|handle| handle.digit = handle.entry(packed).tid.0);
                ties.sort_by_key(|handle| handle.digit);
            }
        }
    }
}

/// The entries of sorted handles. They lie all over the buffer, so a batch is touched at once, and
/// its cache misses overlap.
fn gather<'a>(handles: &'a [Handle], packed: &'a [u8]) -> impl Iterator<Item = Entry<'a>> {
    handles.chunks(32).flat_map(move |batch| {
        let last_byte = |handle: &Handle| handle.entry(packed).key.last().copied().unwrap_or(0);
        std::hint::black_box(batch.iter().fold(0, |sum, handle| sum ^ last_byte(handle)));
        batch.iter().map(move |handle| handle.entry(packed))
    })
}

impl fmt::Debug for Sorter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sorter").field("memory", &self.memory).finish_non_exhaustive()
    }
}
