//! Rebuilds an index while it is being written.
//!
//! The keys that are written are noted from the start. A scan copies the index into a new file, and
//! is right about every other key. Then the noted keys are copied again, in rounds, for as long as
//! that leaves fewer. Only the last round keeps writers out.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::collections::BTreeMap;
use std::ops::Bound::Included;
use std::sync::Arc;

use highkey_core::{Error, Result, Tid, inject};
use highkey_nbtree::{Change, Cursor, KeyRange};
use highkey_page::Entry;

use super::Lifecycle;
use crate::IndexOptions;
use crate::catalog::Readers;
use crate::definition::Policy;
use crate::open_index::file::{IndexFile, Structure, with_tree};
use crate::open_index::state::IndexState;
use crate::open_index::{Feed, Fill, hash};
use crate::storage::listings::Change as Listing;
use crate::storage::watch::Watch;

/// Writers may as well wait for this many keys as for the sync that follows.
const FEW_KEYS: usize = 256;

/// The first and last keys of what was written to a file, in order. An empty pair is every key.
type Written = Vec<(Vec<u8>, Vec<u8>)>;

/// What a rebuild is to end with.
struct Target<'a> {
    options: &'a IndexOptions,
    policy: Policy,
    readers: Readers,
}

impl Lifecycle {
    pub(crate) fn reindex(&self, index: &Arc<IndexState>, options: &IndexOptions) -> Result<()> {
        self.checkpointer.admit_writer()?;
        index.expect_same_entries(options)?;
        options.validate_kind()?;
        index.reservation.wait();
        let _alone = index.redefining.lock();
        let policy = match index.settings() {
            (was, policy)
                if !options.policy_is_callers
                    && was.policy().is_some()
                    && was.policy() == options.policy() =>
            {
                policy
            }
            _ => options.resolve_policy(&self.files.options().registry)?,
        };
        self.rebuild_somehow(index, &Target { options, policy, readers: Readers::Conflict })
    }

    /// Rebuilds an index with the settings that it has.
    pub(crate) fn rebuild_unchanged(&self, index: &Arc<IndexState>) -> Result<()> {
        self.checkpointer.admit_writer()?;
        index.reservation.wait();
        let _alone = index.redefining.lock();
        let (options, policy) = index.settings();
        // Leaving out the entry of a dead row is a write, which no list has.
        let readers = if index.may_have_dead_rows() { Readers::Conflict } else { Readers::CarryOn };
        self.rebuild_somehow(index, &Target { options: &options, policy, readers })
    }

    fn rebuild_somehow(&self, index: &Arc<IndexState>, target: &Target<'_>) -> Result<()> {
        match self.rebuild(index, target, false) {
            Ok(true) => Ok(()),
            // A scan beside writers can meet a unique key under its old row and its new one.
            Ok(false) | Err(Error::DuplicateKey { .. }) => {
                self.rebuild(index, target, true).map(drop)
            }
            Err(error) => Err(error),
        }
    }

    /// Returns false, with nothing changed, if it can be done only while writers `wait` throughout.
    fn rebuild(&self, index: &Arc<IndexState>, target: &Target<'_>, wait: bool) -> Result<bool> {
        let Target { options, ref policy, readers } = *target;
        let mut exclusive = wait.then(|| index.file_lock.write());
        let mut watch = Watch::start(self.files.journal());
        if !wait {
            // Commits that were logged before the watch began are on the pages after this.
            index.file_lock.wait_for_readers();
        }
        let old = index.pin()?.to_shared();
        let begun = self.begin(&mut self.catalog.lock(), &index.name, options);
        let (build, store) = begun?;
        let new =
            self.build(&index.name, options, store, Some(self.fill(index, &old, options)?))?;
        new.set_policy(policy.chain.clone());
        if let (Structure::Hash(old), Structure::Hash(new)) = (&old.structure, &new) {
            new.set_count_rule(old.count_rule());
        }
        inject!("db.reindex.copied")?;

        let mut last_round = usize::MAX;
        loop {
            let written = written_to(&old, &mut watch);
            let Some(written) = written.or_else(|| (!index.is_hash).then(everything)) else {
                return Ok(false);
            };
            if exclusive.is_none() {
                index.file_lock.wait_for_readers();
            }
            self.copy_again(index, &old, &new, &written)?;
            if exclusive.is_some() {
                break;
            }
            let keys = if written == everything() { usize::MAX - 1 } else { written.len() };
            if keys <= FEW_KEYS || keys >= std::mem::replace(&mut last_round, keys) {
                // Now, or the sync that publishes the file would write all this while writers wait.
                self.files.journal().sync()?;
                exclusive = Some(index.file_lock.write());
            }
        }

        let mut exclusive = exclusive.expect("the last round keeps writers out");
        index.locked_file(exclusive.get())?;
        inject!("db.build.before-publish")?;
        let mut catalog = self.catalog.lock();
        catalog.change_durably(Listing::Publish(build.file))?;
        catalog.replace_file(index, &mut exclusive, new, options, policy.clone(), readers);
        Ok(true)
    }

    fn fill<'a>(
        &self,
        index: &'a IndexState,
        old: &'a IndexFile,
        options: &IndexOptions,
    ) -> Result<Fill<'a>> {
        if let Structure::Hash(old) = &old.structure {
            return hash::refill(&self.files, old, options, |row| !index.is_dead(row));
        }
        let feed: Feed<'a> = Box::new(move |add| {
            let mut cursor = Cursor::new(old, KeyRange::all());
            while let Some(entry) = cursor.next()? {
                if !index.is_dead(entry.tid) {
                    add(entry)?;
                }
            }
            Ok(())
        });
        Ok(Fill::Sorted(feed))
    }

    /// Makes `new` agree with `old` on these keys.
    fn copy_again(
        &self,
        index: &IndexState,
        old: &IndexFile,
        new: &Structure,
        written: &Written,
    ) -> Result<()> {
        let apply = |change: Change<'_>| {
            if self.files.journal().pacer.is_overdue() {
                self.checkpointer.admit_writer()?;
            }
            new.apply(std::iter::once(change), |_| []).map(drop)
        };
        written.iter().try_for_each(|(first, last)| {
            let range = KeyRange::new(Included(first), Included(last));
            with_tree!(new, tree => {
                copy_range(index, Cursor::new(old, range.clone()), tree.scan(range), &apply)
            }, new => {
                let Structure::Hash(old) = &old.structure else { unreachable!("an index keeps its kind") };
                copy_key(index, first, old.get(first)?, new.get(first)?, &apply)
            })
        })
    }
}

fn everything() -> Written {
    vec![Default::default()]
}

/// What has been written to a file since the watch was last moved, unless that may be any key.
fn written_to(file: &IndexFile, watch: &mut Watch) -> Option<Written> {
    let (is_hash, mut written) = (matches!(file.structure, Structure::Hash(_)), Written::new());
    for keys in watch.take_writes(file.id())? {
        match keys.as_range() {
            Some(_) if is_hash => return None,
            Some((first, last)) => written.push((first.to_vec(), last.to_vec())),
            None => written.extend(keys.each().map(|key| (key.to_vec(), key.to_vec()))),
        }
    }
    written.sort_unstable();
    written.dedup();
    Some(written)
}

/// Merges two scans of one range. Each change is behind the scan of the copy, which so never sees it.
fn copy_range(
    index: &IndexState,
    mut original: Cursor<&IndexFile>,
    mut copy: Cursor<&impl highkey_nbtree::Leaves>,
    apply: &dyn Fn(Change<'_>) -> Result<()>,
) -> Result<()> {
    let mut order = Equal;
    loop {
        if order != Greater {
            while original.next()?.is_some_and(|entry| index.is_dead(entry.tid)) {}
        }
        if order != Less {
            copy.next()?;
        }
        let (wanted, found) = (original.current(), copy.current());
        order = match (wanted, found) {
            (None, None) => return Ok(()),
            (Some(_), None) => Less,
            (None, Some(_)) => Greater,
            (Some(a), Some(b)) => (a.key, a.tid).cmp(&(b.key, b.tid)),
        };
        let differs = order != Equal || wanted != found;
        if let Some(found) = found.filter(|_| differs && order != Less) {
            apply(Change::Delete(found.key, found.tid))?;
        }
        if let Some(wanted) = wanted.filter(|_| differs && order != Greater) {
            apply(Change::Insert(wanted))?;
        }
    }
}

/// A hash index may have a row more than once.
fn copy_key(
    index: &IndexState,
    key: &[u8],
    wanted: Vec<Tid>,
    found: Vec<Tid>,
    apply: &dyn Fn(Change<'_>) -> Result<()>,
) -> Result<()> {
    let mut lacking = BTreeMap::<Tid, isize>::new();
    wanted
        .into_iter()
        .filter(|&row| !index.is_dead(row))
        .for_each(|row| *lacking.entry(row).or_default() += 1);
    found.into_iter().for_each(|row| *lacking.entry(row).or_default() -= 1);
    lacking.into_iter().try_for_each(|(row, count)| {
        let change =
            if count > 0 { Change::Insert(Entry::new(key, row)) } else { Change::Delete(key, row) };
        (0..count.abs()).try_for_each(|_| apply(change))
    })
}
