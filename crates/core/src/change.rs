//! The only two ways in which a page changes: when a record is written, and when it is replayed.
//!
//! Invariant: both end in the same calls, so a replayed page equals the writer's byte for byte.

use smallvec::SmallVec;

use crate::record::PageImage;
use crate::{
    Damage, Edit, Error, Label, Log, Logged, LoggedChange, LoggedRecord, Lsn, Page, PageChange,
    PageFormat, PageId, PageStore, Record, Result, WriteGuard,
};

/// Logs one record and applies it to its latched pages. After an error no page has changed.
///
/// # Panics
/// If a patch does not apply. The caller checks that it fits beforehand, since a record that is in
/// the log must never fail to replay.
#[inline]
pub fn change_pages<W: WriteGuard>(
    log: &(impl Log + ?Sized),
    label: Label<'_>,
    format: &(impl PageFormat + ?Sized),
    edits: &mut [(&mut W, Edit<'_>)],
) -> Result<Lsn> {
    // Before the append, or a checkpoint that starts in between would miss these pages.
    for (guard, _) in edits.iter_mut() {
        guard.mark_dirty();
    }
    let lsn = append(log, label, edits)?;
    for (guard, edit) in edits {
        let id = guard.id();
        let page = guard.page_mut(&Logged(()));
        match *edit {
            Edit::Replace(image) => PageImage::copy(image, page),
            Edit::Patch(patch) => {
                if let Err(damage) = format.patch(id, page, patch) {
                    panic!("a change was logged that does not apply: page {id} {damage}");
                }
            }
        }
        page.set_lsn(lsn);
    }
    Ok(lsn)
}

#[inline]
fn append<'a, W: WriteGuard>(
    log: &(impl Log + ?Sized),
    label: Label<'_>,
    edits: &'a [(&mut W, Edit<'_>)],
) -> Result<Lsn> {
    let change = |(guard, edit): &'a (&mut W, Edit<'_>)| PageChange {
        id: guard.id(),
        before: guard,
        edit: *edit,
    };
    if let [only] = edits {
        return log.append(&Record::new(label, &[change(only)]));
    }
    let changes: SmallVec<[PageChange<'_>; 5]> = edits.iter().map(change).collect();
    log.append(&Record::new(label, &changes))
}

/// Applies the record that ends at `lsn` to each of its pages that lacks it.
///
/// A page that the record holds whole is restored without being read, which repairs a torn write.
/// All the pages are latched together, so a reader beside the replay sees what it would have seen
/// beside the writer. After an error the store may hold part of the record; stop using it.
pub fn replay<S: PageStore>(
    store: &S,
    format: &(impl PageFormat + ?Sized),
    record: &LoggedRecord<'_>,
    lsn: Lsn,
) -> Result<()> {
    let mut guards = SmallVec::<[S::Write<'_>; 5]>::new();
    for change in record.changes() {
        guards.push(match change.image {
            Some(_) => store.overwrite(change.id)?,
            None => store.write(change.id)?,
        });
    }
    for (guard, change) in guards.iter_mut().zip(record.changes()) {
        if change.image.is_some() || guard.lsn() < lsn {
            redo(guard, format, change, lsn).map_err(|it| refused(store, change.id, lsn, it))?;
        }
    }
    Ok(())
}

/// Does what [`replay`] would to one page, for each of its patches in turn, under one latch. Each
/// comes with the end of its record.
#[inline]
pub fn replay_patches<'a, S: PageStore>(
    store: &S,
    format: &(impl PageFormat + ?Sized),
    id: PageId,
    patches: impl Iterator<Item = (Lsn, &'a [u8])>,
) -> Result<()> {
    let mut guard = store.write(id)?;
    for (lsn, patch) in patches {
        if guard.lsn() < lsn {
            redo_patch(&mut guard, format, id, patch, lsn)
                .map_err(|it| refused(store, id, lsn, it))?;
        }
    }
    Ok(())
}

#[cold]
fn refused(store: &impl PageStore, id: PageId, lsn: Lsn, damage: Damage) -> Error {
    Error::corrupt(store.path(), id, format!("cannot take the log record at {lsn}: it {damage}"))
}

fn redo(
    guard: &mut impl WriteGuard,
    format: &(impl PageFormat + ?Sized),
    change: &LoggedChange<'_>,
    lsn: Lsn,
) -> Result<(), Damage> {
    if let Some(image) = change.image {
        // Validated aside, so that no reader ever meets a malformed page.
        let mut restored = Page::ZERO;
        image.restore(&mut restored);
        format.validate(change.id, &restored)?;
        guard.mark_dirty();
        guard.page_mut(&Logged(())).clone_from(&restored);
    }
    redo_patch(guard, format, change.id, change.patch, lsn)
}

#[inline(always)]
fn redo_patch(
    guard: &mut impl WriteGuard,
    format: &(impl PageFormat + ?Sized),
    id: PageId,
    patch: &[u8],
    lsn: Lsn,
) -> Result<(), Damage> {
    guard.mark_dirty();
    let page = guard.page_mut(&Logged(()));
    if !patch.is_empty() {
        format.patch(id, page, patch)?;
    }
    page.set_lsn(lsn);
    Ok(())
}
