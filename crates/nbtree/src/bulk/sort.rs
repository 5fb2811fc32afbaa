//! Sorts entries within a memory budget.
//!
//! What is sorted is a small handle for each entry, by eleven bytes of the key at a time. Only
//! handles that tie go on to the next eleven, so most comparisons are of two integers and touch no
//! key, however long a prefix the keys share. Entries that do not fit in their handle are packed
//! into one buffer.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use highkey_core::{Disk, Error, Result, Tid};
use highkey_page::Entry;

use super::handle::Handle;
use super::runs::{HEADER, Runs};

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

impl Sorter {
    /// A sorter that holds about `memory` bytes of entries, and beyond that writes sorted runs to a
    /// file at `spill_path`. The file's name is removed as soon as it is made. Merging takes a
    /// further 32 KB for each run.
    pub fn new(memory: usize, disk: Arc<dyn Disk>, spill_path: impl Into<PathBuf>) -> Sorter {
        let (memory, spill_path) =
            (memory.min(u32::MAX as usize / 2), disk.anchor(&spill_path.into()));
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
        self.handles.push(Handle::new(entry, &mut self.packed));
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
        gather(&self.handles, &self.packed, take)
    }

    fn spill(&mut self) -> Result<()> {
        let runs = match &mut self.runs {
            Some(runs) => runs,
            empty => empty.insert(Runs::create(&*self.disk, &self.spill_path)?),
        };
        let mut handles = std::mem::take(&mut self.handles);
        sort(&mut handles, &self.packed, self.rising_tids.is_some());
        let written = runs.write(|run| gather(&handles, &self.packed, |entry| run.push(entry)));
        if written.is_ok() {
            handles.clear();
            self.packed.clear();
        }
        // After a failure the entries are still here, ready to be sorted again.
        handles.iter_mut().for_each(|handle| handle.load_digit(&self.packed, 0));
        self.handles = handles;
        written
    }
}

/// Sorts handles that hold the first digit of their keys.
fn sort(handles: &mut [Handle], packed: &[u8], tids_rise: bool) {
    let mut pending = vec![(handles, 0)];
    while let Some((handles, digit)) = pending.pop() {
        handles.sort_by_key(Handle::rank);
        for ties in handles.chunk_by_mut(|a, b| a.rank() == b.rank()).filter(|ties| ties.len() > 1)
        {
            if ties[0].key_goes_on() {
                ties.iter_mut().for_each(|handle| handle.load_digit(packed, digit + 1));
                pending.push((ties, digit + 1));
            } else if !tids_rise {
                ties.iter_mut().for_each(|handle| handle.load_tid(packed));
                ties.sort_by_key(Handle::loaded_tid);
            }
        }
    }
}

/// Gives `take` the entries of sorted handles. They lie all over the buffer, so a batch is touched
/// at once, and its cache misses overlap.
fn gather(
    handles: &[Handle],
    packed: &[u8],
    mut take: impl FnMut(Entry<'_>) -> Result<()>,
) -> Result<()> {
    for batch in handles.chunks(32) {
        let last_byte = |handle: &Handle| handle.packed_entry(packed)?.key.last().copied();
        std::hint::black_box(batch.iter().filter_map(last_byte).fold(0, |sum, byte| sum ^ byte));
        for handle in batch {
            take(handle.entry(packed, &mut Default::default()))?;
        }
    }
    Ok(())
}

impl fmt::Debug for Sorter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sorter").field("memory", &self.memory).finish_non_exhaustive()
    }
}
