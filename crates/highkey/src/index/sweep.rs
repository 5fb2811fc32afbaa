//! Deleting in bulk.
//!
//! A leaf or a bucket is copied, the caller is asked about its entries while nothing is held, and
//! those that it picks are removed if they are still the same. So the caller may use the database.

use std::ops::RangeBounds;

use highkey_core::{Error, IndexKind, Result};
use highkey_hash::BucketCopy;
use highkey_key::ToValues;
use highkey_nbtree::{Cursor, KeyRange, VacuumReport};
use highkey_page::Entry;

use crate::lookup::encode_range;
use crate::open_index::file::{IndexFile, Structure, with_tree};
use crate::open_index::hash;
use crate::scan::hash_row;
use crate::{Index, Row, invalid};

/// How often a hash index may be rebuilt under a sweep, which then starts again.
const RESTARTS: usize = 16;

impl Index {
    /// Merges sparse pages further than deletes do, and removes the entries of [dead
    /// rows](crate::Options::with_visibility). Readers and writers carry on. A hash index is also
    /// compacted and recounted.
    pub fn vacuum(&self) -> Result<VacuumReport> {
        let dead = |row: Row<'_>| self.state.is_dead(row.tid());
        let removed = self.state.may_have_dead_rows().then(|| self.remove(KeyRange::all(), dead));
        let (mut total, engine) = (removed.transpose()?.unwrap_or_default(), self.db.engine());
        let pace = &|| engine.checkpointer.pace();
        add(
            &mut total,
            engine.pipeline.vacuum(&self.state, |file| {
                with_tree!(&file.structure, tree => tree.vacuum_paced(pace), index => {
                    index.vacuum_paced(pace).map(hash::report)
                })
            })?,
        );
        Ok(total)
    }

    /// Removes the entries that [`range`](Self::range) would scan, and frees the pages that this
    /// empties. Each leaf changes atomically, but the whole does not: after an error or a crash,
    /// some may be left, and entries added meanwhile may stay.
    pub fn delete_range<K: ToValues>(&self, bounds: impl RangeBounds<K>) -> Result<VacuumReport> {
        if self.state.is_hash {
            return Err(Error::WrongKind { index: self.name().into(), needed: IndexKind::Tree });
        }
        self.delete_in(encode_range(self.schema(), &bounds)?, |_| true)
    }

    /// As [`delete_range`](Self::delete_range), for the entries that `doomed` picks. It may use the
    /// database. An entry that is replaced, or deleted and inserted again, after it was shown
    /// stays. The rows of a lossy hash index have no keys.
    pub fn delete_where(&self, doomed: impl FnMut(Row<'_>) -> bool) -> Result<VacuumReport> {
        self.delete_in(KeyRange::all(), doomed)
    }

    fn delete_in(
        &self,
        range: KeyRange,
        doomed: impl FnMut(Row<'_>) -> bool,
    ) -> Result<VacuumReport> {
        self.state.expect_no_table()?;
        let mut total = self.remove(range.clone(), doomed)?;
        // The pages that were empty already. A hash index is also compacted and recounted.
        add(
            &mut total,
            self.db.engine().pipeline.vacuum(&self.state, |file| {
                with_tree!(&file.structure, tree => tree.delete_where(&range, |_| false), index => {
                    index.delete_where(|_, _| false).map(hash::report)
                })
            })?,
        );
        Ok(total)
    }

    /// A hash index has no ranges, and is given all of its keys.
    fn remove(
        &self,
        range: KeyRange,
        mut doomed: impl FnMut(Row<'_>) -> bool,
    ) -> Result<VacuumReport> {
        self.db.engine().files.check_writable()?;
        if !self.state.is_hash {
            return self.sweep_tree(range, doomed);
        }
        let mut total = VacuumReport::default();
        for _ in 0..RESTARTS {
            if self.sweep_hash(&mut doomed, &mut total)? {
                return Ok(total);
            }
        }
        Err(invalid(format_args!("index {:?} keeps being rebuilt during a delete", self.name())))
    }

    fn sweep<T>(
        &self,
        keys: Option<&[&[u8]]>,
        remove: impl FnOnce(&IndexFile) -> Result<T>,
    ) -> Result<T> {
        self.db.engine().pipeline.sweep(&self.state, keys, |file| remove(file))
    }

    /// Picks a leaf's entries from a copy, and then deletes those that are unchanged and have not
    /// been inserted again meanwhile.
    fn sweep_tree(
        &self,
        range: KeyRange,
        mut doomed: impl FnMut(Row<'_>) -> bool,
    ) -> Result<VacuumReport> {
        let (mut total, watcher) = (VacuumReport::default(), self.state.arrivals.watch());
        let mut cursor = Cursor::new(self.state.pin()?, range);
        loop {
            watcher.forget();
            let leaf = cursor.next_leaf()?;
            if leaf.len() == 0 {
                return Ok(total);
            }
            let picked: Vec<_> =
                leaf.filter(|&entry| doomed(Row::new(self.schema(), entry))).collect();
            let (Some(&first), Some(&last)) = (picked.first(), picked.last()) else { continue };
            let keys: Vec<&[u8]> = picked.iter().map(|entry| entry.key).collect();
            let is_picked = |entry: Entry<'_>| {
                let place =
                    picked.binary_search_by_key(&(entry.key, entry.tid), |it| (it.key, it.tid));
                place.is_ok_and(|place| picked[place] == entry)
                    && !watcher.has_arrived(entry.key, entry.tid)
            };
            let range = KeyRange::between(first, last);
            let remove = |file: &IndexFile| with_tree!(&file.structure, tree => tree.delete_where(&range, is_picked));
            add(&mut total, self.sweep(Some(&keys), remove)?);
        }
    }

    /// Returns false if the index was rebuilt meanwhile, so that its buckets are others.
    fn sweep_hash(
        &self,
        doomed: &mut impl FnMut(Row<'_>) -> bool,
        total: &mut VacuumReport,
    ) -> Result<bool> {
        let (file, mut bucket) = (self.state.pin()?, BucketCopy::new());
        let Structure::Hash(index) = &file.structure else {
            unreachable!("an index keeps its kind")
        };
        let watcher = self.state.arrivals.watch();
        loop {
            watcher.forget();
            file.journal().check_open()?;
            if !index.copy_next_bucket(&mut bucket)? {
                return Ok(self.state.pin()?.id() == file.id());
            }
            let entries = bucket.entries().enumerate();
            let picked = entries.filter(|(_, (key, tid))| doomed(hash_row(index, key, *tid)));
            let picked: Vec<usize> = picked.map(|(number, _)| number).collect();
            if picked.is_empty() {
                continue;
            }
            let remove =
                || index.delete_copied(&bucket, &picked, |key, tid| watcher.has_arrived(key, tid));
            match self
                .sweep(None, |current| (current.id() == file.id()).then(remove).transpose())?
            {
                Some(done) => add(total, hash::report(done)),
                None => return Ok(false),
            }
        }
    }
}

fn add(total: &mut VacuumReport, part: VacuumReport) {
    total.entries_removed += part.entries_removed;
    total.pages_freed += part.pages_freed;
}
