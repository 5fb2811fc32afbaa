//! Makes several changes to one leaf in one record.
//!
//! The changes are tried on a draft of the leaf, and logged as one patch. If one does not fit, the
//! draft is what gets rewritten, spread or split, so that record holds the earlier ones too.
//!
//! Invariant: a delete and an insert of the same key, next to each other, *replace* an entry, and
//! no record lies between them. So no reader, here or on a standby, finds the key missing.

use highkey_core::{Edit, KeySpan, Log, Page, PageStore, Result, Tid, WriteGuard};
use highkey_page::{
    Cpu, Entry, Found, NewItem, NodeLayout, Patch, Position, SplitPlan, Target, with_cpu,
};

use crate::Tree;
use crate::descent::VisitCount;
use crate::draft::Draft;
use crate::format::{Kind, Note};
use crate::scratch::with_scratch;
use crate::split::{LeafLatch, Placement};

/// One of the changes that [`Tree::apply`] makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<'a> {
    /// Adds the entry, unless its key and row id are there already.
    Insert(Entry<'a>),
    /// Removes the entry with this key and row id, if there is one.
    Delete(&'a [u8], Tid),
}

/// What must not be divided between records: one change, or the two that replace an entry.
#[derive(Clone, Copy)]
struct Unit<'a> {
    key: &'a [u8],
    remove: Option<Tid>,
    add: Option<Entry<'a>>,
}

impl<'a> Unit<'a> {
    #[inline(always)]
    fn take(changes: &mut (impl Iterator<Item = Change<'a>> + Clone)) -> Option<Unit<'a>> {
        let (first, mut rest) = (changes.next()?, changes.clone());
        let (key, old, new) = match (first, rest.next()) {
            (Change::Delete(key, old), Some(Change::Insert(new))) if new.key == key => {
                (key, old, new)
            }
            (Change::Insert(new), Some(Change::Delete(key, old)))
                if new.key == key && new.tid != old && !replaces(rest.clone().next(), key, old) =>
            {
                (key, old, new)
            }
            (Change::Insert(new), _) => {
                return Some(Unit { key: new.key, remove: None, add: Some(new) });
            }
            (Change::Delete(key, old), _) => {
                return Some(Unit { key, remove: Some(old), add: None });
            }
        };
        *changes = rest;
        Some(Unit { key, remove: Some(old), add: Some(new) })
    }

    fn len(&self) -> usize {
        usize::from(self.remove.is_some()) + usize::from(self.add.is_some())
    }

    /// The lower and the higher of its row ids.
    #[inline(always)]
    fn rows(&self) -> (Tid, Tid) {
        match (self.remove, self.add.map(|entry| entry.tid)) {
            (Some(old), Some(new)) => (old.min(new), old.max(new)),
            (Some(only), None) | (None, Some(only)) => (only, only),
            (None, None) => unreachable!("a unit changes something"),
        }
    }
}

/// Whether `next` puts back the entry that has just been deleted, and so belongs with that delete.
fn replaces(next: Option<Change<'_>>, key: &[u8], deleted: Tid) -> bool {
    matches!(next, Some(Change::Insert(new)) if (new.key, new.tid) == (key, deleted))
}

/// What came of trying a unit on a draft.
enum Tried {
    Done,
    /// Some of it belongs further right. The draft is unchanged.
    Beyond,
    /// Its delete is on the draft, but its entry does not fit at this place.
    Full(Position),
}

/// What came of one visit to a leaf.
enum Visit {
    /// This many changes were made. With none, the first is to be tried again.
    Made(usize),
    /// Nothing was done, since only this many changes can go into one record.
    Limited(usize),
    /// Nothing was done, since the first unit's two entries belong on different leaves.
    Divided,
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Makes the first of `changes`, and as many of the next as belong on the same leaf, in one log
    /// record. Returns their number. Changes in the order of the tree take the fewest records.
    ///
    /// **Uniqueness is not checked**: the caller has done so, and keeps other writers from these
    /// keys. `note` is given the number, and makes the record's note. Changes that alter nothing
    /// write no record.
    ///
    /// A delete and an insert of one key that are next to each other are made together, so that
    /// readers always find the key. If the key's entries straddle two leaves, the insert comes first.
    pub fn apply<'c, N: AsRef<[u8]>>(
        &self,
        changes: impl Iterator<Item = Change<'c>> + Clone,
        note: impl Fn(usize) -> N,
    ) -> Result<usize> {
        let Some(first) = Unit::take(&mut changes.clone()) else { return Ok(0) };
        let probe = self.exact_probe(first.key, first.rows().0)?;
        let (mut limit, mut hold) = (usize::MAX, LeafLatch::MayRelease);
        loop {
            let visit = self.counting_visits(|visits| {
                with_cpu!(cpu => match self.write_leaf(cpu, visits, &probe) {
                    Ok(leaf) => self.change_leaf(cpu, (leaf.page, hold), changes.clone(), limit, &note),
                    Err(error) => Err(error),
                })
            })?;
            match visit {
                Visit::Made(0) => hold = LeafLatch::MustKeep,
                Visit::Made(count) => return Ok(count),
                Visit::Limited(count) => limit = count,
                Visit::Divided => return self.replace_across_leaves(first, note(2).as_ref()),
            }
        }
    }

    /// Makes `entry` the only one with its key, in one record. Returns false, and changes nothing, if
    /// that cannot be done so: the key has several entries, or may have some on another leaf.
    pub fn replace(&self, entry: Entry<'_>) -> Result<bool> {
        self.require_exact_places("replacing")?;
        self.layout().accept(entry)?;
        self.counting_visits(|visits| with_cpu!(cpu => self.replace_with(cpu, visits, entry)))
    }

    /// Like a unique insert, this holds the first leaf that could have the key.
    #[inline(always)]
    fn replace_with(
        &self,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        entry: Entry<'_>,
    ) -> Result<bool> {
        let layout = self.layout();
        let (probe, mut hold) = (layout.probe(Target::Before(entry.key))?, LeafLatch::MayRelease);
        loop {
            let mut leaf = self.write_leaf(cpu, visits, &probe)?;
            if layout.may_continue(&leaf.page, entry.key) {
                return Ok(false);
            }
            let old = leaf.found.matched;
            if let Some(old) = old {
                let mut patch = Patch::new();
                if layout.replace_patch(&leaf.page, leaf.found.position, entry, &mut patch) {
                    let note = Note::new(&[], KeySpan::of(entry.key));
                    let edits = &mut [(&mut leaf.page, Edit::Patch(&patch))];
                    return self.change_noted(Kind::Apply, note, edits).map(|()| true);
                }
                let next = layout.probe(Target::AfterEntry(entry.key, old))?;
                let last = layout.probe(Target::AfterEntry(entry.key, Tid(u64::MAX)))?;
                let place = |probe| layout.seek(cpu, &leaf.page, probe).map(|it| it.position);
                if place(&next) != place(&last) {
                    return Ok(false);
                }
            }
            let delete = old.map(|old| Change::Delete(entry.key, old));
            let changes = delete.into_iter().chain([Change::Insert(entry)]);
            match self.change_leaf(cpu, (leaf.page, hold), changes, usize::MAX, &|_| [])? {
                Visit::Made(0) => hold = LeafLatch::MustKeep,
                Visit::Made(_) => return Ok(true),
                Visit::Limited(_) | Visit::Divided => return Ok(false),
            }
        }
    }

    /// Only the second record has the note. If the first is repeated after a crash, it does nothing.
    #[cold]
    fn replace_across_leaves(&self, unit: Unit<'_>, note: &[u8]) -> Result<usize> {
        let (Some(old), Some(new)) = (unit.remove, unit.add) else {
            unreachable!("a single change belongs on the leaf that was found for it")
        };
        self.apply_one(Change::Insert(new))?;
        self.delete_noted(unit.key, old, note).map(|_| unit.len())
    }

    fn apply_one(&self, change: Change<'_>) -> Result<usize> {
        self.apply(std::iter::once(change), no_note)
    }

    /// The first change belongs on `leaf`. The changes are taken until `limit` have been made.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn change_leaf<'a, 'c, N: AsRef<[u8]>>(
        &'a self,
        cpu: impl Cpu,
        (mut leaf, hold): (S::Write<'a>, LeafLatch),
        mut changes: impl Iterator<Item = Change<'c>> + Clone,
        limit: usize,
        note: &impl Fn(usize) -> N,
    ) -> Result<Visit> {
        let (mut draft, mut made) = (Draft::default(), 0);
        let Some(first) = Unit::take(&mut changes) else { return Ok(Visit::Made(0)) };
        let (mut next, mut last) = (Some(first), first);
        // A leaf does not know its lower bound, so a change that goes backwards ends the record.
        while let Some(unit) = next.filter(|it| (it.key, it.rows().0) >= (last.key, last.rows().0))
        {
            match self.try_unit(cpu, &leaf, &mut draft, unit)? {
                Tried::Done => (made, last) = (made + unit.len(), unit),
                Tried::Beyond if made == 0 => return Ok(Visit::Divided),
                Tried::Beyond => break,
                Tried::Full(at) => {
                    let note = note(made + unit.len());
                    let note = Note::new(note.as_ref(), KeySpan::new(first.key, unit.key));
                    return self.overflow_draft((leaf, hold), &mut draft, at, unit, made, note);
                }
            }
            next = Unit::take(&mut changes).filter(|_| made < limit);
        }
        let note = note(made);
        let note = Note::new(note.as_ref(), KeySpan::new(first.key, last.key));
        let Some((edit, outcome)) = draft.finish(self.layout(), &leaf) else {
            return Ok(Visit::Made(made));
        };
        let kind = if matches!(edit, Edit::Patch(_)) { Kind::Apply } else { Kind::Rewrite };
        let free_before = self.layout().free_space(&leaf);
        match outcome {
            Some(outcome) => self.change_through(&outcome, kind, note, &mut [(&mut leaf, edit)])?,
            None => self.change_noted(kind, note, &mut [(&mut leaf, edit)])?,
        }
        self.after_delete(leaf, free_before);
        Ok(Visit::Made(made))
    }

    /// Adds a unit's removal and insertion to the draft, or says that the unit lies beyond this
    /// leaf or does not fit on it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_unit(
        &self,
        cpu: impl Cpu,
        leaf: &Page,
        draft: &mut Draft,
        unit: Unit<'_>,
    ) -> Result<Tried> {
        let layout = self.layout();
        let probe = |tid| layout.probe(Target::Entry(unit.key, tid));
        // Asked of the leaf itself, so that a lone change is never drafted, nor half of a unit.
        let (lower, higher) = unit.rows();
        let must_ask = lower != higher || draft.would_copy(unit.add.is_none());
        if must_ask && layout.seek(cpu, leaf, &probe(higher)?).is_none() {
            return Ok(Tried::Beyond);
        }
        unit.add.map_or(Ok(()), |entry| layout.accept(entry))?;
        if let Some(old) = unit.remove {
            match unit.add {
                Some(_) => draft.catch_up(layout, leaf),
                None => draft.apply_last(layout, leaf),
            }
            let (page, patch) = draft.page(leaf);
            let Some(Found { position, matched }) = layout.seek(cpu, page, &probe(old)?) else {
                return Ok(Tried::Beyond);
            };
            if matched == Some(old) {
                if unit.add.is_some_and(|new| layout.replace_patch(page, position, new, patch)) {
                    return Ok(Tried::Done);
                }
                draft.remove(position);
            }
        }
        let Some(entry) = unit.add else { return Ok(Tried::Done) };
        draft.catch_up(layout, leaf);
        let ((page, patch), probe) = (draft.page(leaf), probe(entry.tid)?);
        let found = match layout.links(page).right.is_none() && layout.lies_past_last(page, &probe)
        {
            true => Some(Found { position: self.end_of(page), matched: None }),
            false => layout.seek(cpu, page, &probe),
        };
        let Some(Found { position, matched }) = found else { return Ok(Tried::Beyond) };
        if matched != Some(entry.tid)
            && !layout.insert_patch(page, position, NewItem::Entry(entry), patch)
        {
            patch.clear();
            return Ok(Tried::Full(position));
        }
        Ok(Tried::Done)
    }

    /// Rewrites, spreads or splits the draft, with the entry of `unit`, which follows `made` other changes.
    #[cold]
    #[inline(never)]
    fn overflow_draft<'a>(
        &'a self,
        (mut leaf, hold): (S::Write<'a>, LeafLatch),
        draft: &mut Draft,
        at: Position,
        unit: Unit<'_>,
        made: usize,
        note: Note<'_>,
    ) -> Result<Visit> {
        let entry = unit.add.expect("only an insert needs room");
        let (drafted, mut rewritten) = (draft.detach(&leaf), Page::ZERO);
        // The split is finished outside, so that the parent's can use the same scratch space.
        let placement = with_scratch(|scratch| -> Result<_> {
            let item = NewItem::Entry(entry);
            let Some(plan) = self.layout().overflow(drafted, at, item, scratch, &mut rewritten)
            else {
                self.change_noted(
                    Kind::Rewrite,
                    note,
                    &mut [(&mut leaf, Edit::Replace(&rewritten))],
                )?;
                return Ok(Some(Placement::Placed));
            };
            if self.prune_dead(&mut leaf)? > 0 {
                return Ok(Some(Placement::Again));
            }
            match plan.new_item() {
                Some(_) => {
                    self.spread_or_split((leaf, hold), drafted, (at, entry), &plan, note).map(Some)
                }
                None if made > 0 => Ok(None),
                None => self.split_without(leaf, entry).map(Some),
            }
        })?;
        let Some(placement) = placement else { return Ok(Visit::Limited(made)) };
        Ok(Visit::Made(if self.finish_placement(placement)? { made + unit.len() } else { 0 }))
    }

    /// Splits a leaf, as it is, for an entry that neither half would hold.
    #[inline(never)]
    fn split_without<'a>(&'a self, leaf: S::Write<'a>, entry: Entry<'_>) -> Result<Placement> {
        let (layout, old, mut unused) = (self.layout(), Page::clone(&leaf), Page::ZERO);
        let probe = layout.probe(Target::Entry(entry.key, entry.tid))?;
        let found = layout.seek(highkey_page::Portable, &old, &probe);
        let item = NewItem::Entry(entry);
        with_scratch(|scratch| {
            // The draft had no more entries than the leaf, so no cut of the leaf holds this one either.
            let plan = found
                .and_then(|found| layout.overflow(&old, found.position, item, scratch, &mut unused))
                .filter(|plan| plan.new_item().is_none())
                .ok_or_else(|| self.corrupt(leaf.id(), "is full, and cannot be split anywhere"))?;
            self.split(leaf, &plan, None, Note::NONE)
        })
    }
}

fn no_note(_count: usize) -> [u8; 0] {
    []
}
