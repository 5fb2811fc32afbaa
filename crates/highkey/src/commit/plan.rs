//! Turns a commit's changes into steps that cannot be refused, whoever runs them.
//!
//! The caller holds the keys' locks, so what the pages say of those keys is the latest state.

use std::collections::BTreeMap;
use std::sync::Arc;

use highkey_core::{Error, Result, Tid};
use highkey_nbtree::{Cursor, KeyRange, Uniqueness};
use smallvec::SmallVec;

use super::rows::{self, Outcome, TableWrite, first_holders};
use crate::changes::list::{ChangeList, Sorted};
use crate::changes::run::Run;
use crate::changes::{Item, Op};
use crate::open_index::file::IndexFile;
use crate::open_index::state::{Current, IndexState};
use crate::storage::timeline::Steps;
use crate::table_format::Role;

/// A commit's changes to one index, by key. Changes to different keys commute.
pub(super) struct Part {
    pub(super) index: Arc<IndexState>,
    changes: Sorted,
    table: Option<TableWrite>,
}

/// Plans the parts that hold tables' rows, and gives the ledger after each its steps.
pub(super) fn tables(
    parts: &mut [Part],
    files: &[&Arc<IndexFile>],
) -> Result<SmallVec<[Outcome; 1]>> {
    let mut outcomes = SmallVec::new();
    for place in 0..parts.len() {
        let Part { table: Some(write), changes, .. } = &mut parts[place] else { continue };
        let outcome = rows::plan(&write.table, files[place], changes)?;
        parts[place + 1].changes = outcome.ledger_steps(files[place + 1])?.into_sorted();
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// Plans each other part on its file, and numbers the steps in the order of the files.
pub(super) fn steps(parts: SmallVec<[Part; 2]>, files: &[&Arc<IndexFile>]) -> Result<Steps> {
    let mut parts: SmallVec<[_; 2]> = parts.into_iter().zip(files).collect();
    parts.sort_unstable_by_key(|(_, file)| file.id());
    let (mut runs, mut numbers) = (Vec::with_capacity(parts.len()), 0..);
    for (mut part, file) in parts {
        if !matches!(part.index.role, Some(Role::Rows | Role::Ledger)) {
            part.plan(file)?;
        }
        let Sorted { bytes, mut items, .. } = part.changes;
        if part.index.arrivals.is_watched() {
            let inserts = items.iter().filter(|item| item.op == Op::Insert);
            let key_of = |item: &Item| file.structure.fingerprint(item.key(&bytes));
            inserts.for_each(|item| part.index.arrivals.note(&key_of(item), item.tid));
        }
        items.iter_mut().zip(&mut numbers).for_each(|(item, number)| item.number = number);
        if !items.is_empty() {
            runs.push((file.id(), Arc::new(Run::of_steps(bytes, items))));
        }
    }
    Ok(runs.into())
}

impl Part {
    pub(super) fn new(index: Arc<IndexState>, list: ChangeList, table: Option<TableWrite>) -> Part {
        Part { index, changes: list.into_sorted(), table }
    }

    /// The index's file, for one who has taken its file lock. It is a conflict if a secondary index has
    /// been added or dropped since the changes were made.
    pub(super) fn locked_file<'a>(&self, current: &'a Current) -> Result<&'a Arc<IndexFile>> {
        let conflict = || Error::Conflict { index: self.index.name.clone(), key: None };
        match self.index.locked_file(current) {
            Err(Error::NoSuchIndex { .. }) if self.index.role.is_some() => Err(conflict()),
            Ok(_)
                if self
                    .table
                    .as_ref()
                    .is_some_and(|it| it.version != it.table.indexes().version) =>
            {
                Err(conflict())
            }
            file => file,
        }
    }

    pub(super) fn keys(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.changes.items.iter().map(|item| item.key(&self.changes.bytes))
    }

    /// Replaces the changes with inserts and deletes, by key and row id.
    fn plan(&mut self, file: &IndexFile) -> Result<()> {
        let Sorted { bytes, items, may_repeat } = &mut self.changes;
        let (structure, bytes) = (&file.structure, &bytes[..]);
        items.iter().try_for_each(|item| match item.op {
            Op::Delete => structure.accept_key(item.entry(bytes)),
            Op::Insert | Op::Put => structure.accept(item.entry(bytes)),
        })?;
        let is_plain = self.index.uniqueness == Uniqueness::None;
        if is_plain && !*may_repeat {
            return Ok(());
        }
        let mut steps = Vec::with_capacity(if is_plain { 0 } else { items.len() });
        let firsts = if is_plain { Vec::new() } else { first_holders(file, bytes, items)? };
        let mut place = 0;
        for of_key in items.chunk_by_mut(|a, b| *may_repeat && a.key(bytes) == b.key(bytes)) {
            // Most keys that are inserted are new, and then nothing more need be read.
            let is_free = firsts.get(place) == Some(&None);
            place += of_key.len();
            if let ([only @ Item { op: Op::Insert, .. }], true) = (&*of_key, is_free) {
                steps.push(*only);
                continue;
            }
            let is_unique = !is_plain && structure.must_be_unique(of_key[0].key(bytes));
            if is_unique || of_key.iter().any(|item| item.op == Op::Put) {
                let key = Key { index: &self.index, file, bytes, changes: of_key, is_unique };
                key.plan(if is_free { SmallVec::new() } else { key.holders()? }, &mut steps)?;
                continue;
            }
            // Changes to different entries of the key commute too.
            if of_key.len() > 1 {
                of_key.sort_by_key(|item| item.tid);
            }
            if !is_plain {
                steps.extend_from_slice(of_key);
            }
        }
        if !is_plain {
            *items = steps;
        }
        Ok(())
    }
}

/// The changes to one key whose outcome depends on the rows that hold it.
struct Key<'a> {
    index: &'a IndexState,
    file: &'a IndexFile,
    bytes: &'a [u8],
    changes: &'a [Item],
    is_unique: bool,
}

impl Key<'_> {
    /// Works out who will hold the key, and appends the steps from who holds it now.
    ///
    /// Dead rows that hold a unique key get steps of their own, since whoever recovers the commit
    /// may not know that they are dead.
    fn plan(&self, before: SmallVec<[Tid; 2]>, steps: &mut Vec<Item>) -> Result<()> {
        let (first, start) = (self.changes[0], steps.len());
        if let ([only], true) = (self.changes, before.is_empty() || first.op == Op::Put) {
            steps.extend(before.iter().map(|&holder| first.deleting(holder)));
            steps.extend((only.op != Op::Delete).then_some(only.with_op(Op::Insert)));
        } else {
            let after = self.outcome(&before)?;
            let leaves = |holder: &&Tid| !matches!(after.get(holder), Some(None));
            steps.extend(before.iter().filter(leaves).map(|&holder| first.deleting(holder)));
            steps.extend(after.into_values().flatten().map(|item| item.with_op(Op::Insert)));
        }
        // Stable, so that a row's old entry goes before its new one comes.
        steps[start..].sort_by_key(|step| step.tid);
        Ok(())
    }

    /// The rows that hold the key in the end, each with its new entry unless it keeps the old.
    fn outcome(&self, before: &[Tid]) -> Result<BTreeMap<Tid, Option<Item>>> {
        let mut holders: BTreeMap<_, _> = before.iter().map(|&holder| (holder, None)).collect();
        for &change in self.changes {
            match change.op {
                Op::Delete => {
                    holders.remove(&change.tid);
                    continue;
                }
                Op::Insert if holders.contains_key(&change.tid) => continue,
                Op::Insert if !self.is_unique => {}
                Op::Insert => {
                    if let Some(&holder) = holders.keys().find(|&&it| !self.index.is_dead(it)) {
                        let key = self.index.schema.display_key(change.key(self.bytes)).to_string();
                        return Err(Error::DuplicateKey { key, holder });
                    }
                    holders.clear();
                }
                Op::Put => holders.clear(),
            }
            holders.insert(change.tid, Some(change));
        }
        Ok(holders)
    }

    fn holders(&self) -> Result<SmallVec<[Tid; 2]>> {
        let (key, mut holders) = (self.changes[0].key(self.bytes), SmallVec::new());
        let mut cursor = Cursor::new(self.file, KeyRange::prefix(key));
        while let Some(entry) = cursor.next()? {
            holders.push(entry.tid);
        }
        Ok(holders)
    }
}
