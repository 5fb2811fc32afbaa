//! Copies a database while it is being written.
//!
//! The files are copied after the control file is read, and the log after the files. A page that was
//! written meanwhile may be torn in the copy, but it changed after the checkpoint, so the log holds
//! its image. That is verified, which also keeps a damaged or lost page from being backed up unnoticed.
//!
//! Invariant: the copy's control file is written last, so an unfinished backup never opens.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use highkey_core::{
    Damage, Error, FileId, FileLock, LockMode, Lsn, OpenMode, PAGE_SIZE, Page, PageId, Result,
    inject,
};
use highkey_wal::Reader;

use crate::agreement::Expected;
use crate::invalid;
use crate::storage::control::{Control, Role};
use crate::storage::folder::{Folder, if_found};
use crate::storage::record::{OwnRecord, Record};

const PAGES_AT_ONCE: usize = 128;
/// Without this file, a copy that stops before its first would pass for a new database.
const UNFINISHED: FileId = FileId(0);

/// What the copied files need of the log.
#[derive(Default)]
struct Needs {
    /// The newest change that a page holds.
    newest: Lsn,
    /// Pages that it must restore, unless it discards their file.
    unsound: BTreeMap<(FileId, PageId), Damage>,
    /// The same for the pages that a metapage counts beyond the end of its file.
    absent: BTreeMap<FileId, Range<u32>>,
    /// Those of them that it has restored so far.
    supplied: BTreeSet<(FileId, PageId)>,
    /// Pages that show their file to be an older copy, which it must discard.
    stale: Vec<((FileId, PageId), Damage)>,
}

impl Needs {
    fn restore(&mut self, file: FileId, page: PageId) {
        self.unsound.remove(&(file, page));
        if self.absent.get(&file).is_some_and(|absent| absent.contains(&page.0)) {
            self.supplied.insert((file, page));
        }
    }

    /// Every unsound page that is left, and the first that each file still lacks.
    fn unmet(mut self) -> impl Iterator<Item = ((FileId, PageId), Damage)> {
        for (file, absent) in self.absent {
            let lacking =
                absent.map(|id| (file, PageId(id))).find(|it| !self.supplied.contains(it));
            self.unsound.extend(lacking.map(|it| (it, "is lost, as the file is cut short".into())));
        }
        self.unsound.into_iter().chain(self.stale)
    }
}

/// An empty folder that a backup may be made in.
pub(super) struct Target {
    folder: Folder,
    /// The folders that were made for it, innermost first.
    made: Vec<PathBuf>,
    lock: Box<dyn FileLock>,
}

impl Target {
    /// Makes and locks the backup's folder, which must be empty. After a failure it removes what it
    /// made, unless another backup has the folder.
    pub(super) fn prepare(from: &Folder, to: Folder) -> Result<Target> {
        let names = if_found(to.disk.list(&to.path))?;
        if names.as_ref().is_some_and(|names| !names.is_empty()) {
            let path = to.path.display();
            return Err(invalid(format_args!("{path} is not empty; back up into a new folder")));
        }
        let mut made = Vec::from_iter(names.is_none().then(|| to.path.clone()));
        let lock = to.create(Some(&from.path), &mut made).and_then(|()| {
            to.disk.open_like(&to.lock_file(), OpenMode::Create, &from.control())?;
            let lock = to.lock(LockMode::Exclusive)?;
            // Another backup may have been made here in the meantime.
            match to.disk.list(&to.path)?.len() {
                1 => Ok(lock),
                _ => Err(Error::Locked { path: to.path.clone() }),
            }
        });
        let lock = lock.inspect_err(|error| {
            if !matches!(error, Error::Locked { .. }) {
                let _ = to.disk.remove(&to.lock_file());
                let _ = remove_folders(&to, &made);
            }
        })?;
        Ok(Target { folder: to, made, lock })
    }

    /// Copies the database. The caller has set a marker that keeps all of the log, if it can.
    pub(super) fn fill(&self, from: &Folder) -> Result<Lsn> {
        copy(from, &self.folder)
    }

    /// Removes a backup that has failed. If this fails too, what is left still refuses to open.
    pub(super) fn remove(self) -> Result<()> {
        let (to, disk) = (&self.folder, &self.folder.disk);
        if_found(disk.remove(&to.control()))?;
        to.sync()?;
        if let Some(names) = if_found(disk.list(&to.log()))? {
            names.iter().try_for_each(|name| disk.remove(&to.log().join(name)))?;
            disk.remove_dir(&to.log())?;
        }
        let mut paths: Vec<_> = disk.list(&to.path)?.iter().map(|it| to.path.join(it)).collect();
        paths.retain(|path| *path != to.log());
        paths.sort_by_key(|path| *path == to.index(UNFINISHED));
        paths.iter().try_for_each(|path| disk.remove(path))?;
        // Windows removes no folder while a file that was in it is open.
        drop(self.lock);
        remove_folders(to, &self.made)
    }
}

fn remove_folders(to: &Folder, folders: &[PathBuf]) -> Result<()> {
    folders.iter().try_for_each(|folder| if_found(to.disk.remove_dir(folder)).map(drop))
}

fn copy(from: &Folder, to: &Folder) -> Result<Lsn> {
    let unfinished = to.index(UNFINISHED);
    to.disk.open_like(&unfinished, OpenMode::Create, &from.control())?;
    to.sync()?;

    let control = Control::read(from)?;
    let mut needs = Needs { newest: Expected::of(from, &control)?.synced(), ..Needs::default() };
    for (file, _) in control.listings.iter() {
        inject!("db.backup.before-file")?;
        copy_file(from, to, &control, file, &mut needs)?;
    }
    inject!("db.backup.before-log")?;
    let end = copy_log(from, to, &control, needs)?;
    to.sync()?;
    Control { role: Role::Backup, synced: end, ..control }.write(to, Some(&from.control()))?;
    to.disk.remove(&unfinished)?;
    Ok(end)
}

/// Copies an index's file while it may be being written. Pages that are torn, missing or stale are
/// noted in `needs`, and are no error yet.
fn copy_file(
    from: &Folder,
    to: &Folder,
    control: &Control,
    file: FileId,
    needs: &mut Needs,
) -> Result<()> {
    let Some(source) = if_found(from.disk.open(&from.index(file), OpenMode::Read))? else {
        // No page has this number, so only discarding the file will do.
        needs.unsound.insert((file, PageId(u32::MAX)), "is lost with its whole file".into());
        return Ok(());
    };
    let target = to.disk.open_like(&to.index(file), OpenMode::Create, source.path())?;
    let (mut bytes, mut page) = (vec![0; PAGES_AT_ONCE * PAGE_SIZE], Page::boxed());
    // Pages that are added from now on are in the log.
    let pages = (source.size()? / PAGE_SIZE as u64) as u32;
    let mut claimed = 1;
    for first in (0..pages).step_by(PAGES_AT_ONCE) {
        let offset = u64::from(first) * PAGE_SIZE as u64;
        let chunk = &mut bytes[..PAGES_AT_ONCE.min((pages - first) as usize) * PAGE_SIZE];
        let read = source.read_at(offset, chunk)?;
        chunk[read..].fill(0);
        for (id, copied) in (first..).map(PageId).zip(chunk.as_chunks::<PAGE_SIZE>().0) {
            *page.bytes_mut() = *copied;
            if let Err(damage) = page.unseal(id) {
                needs.unsound.insert((file, id), damage);
                continue;
            }
            needs.newest = needs.newest.max(page.lsn());
            if id == PageId::META {
                let of_tree = highkey_nbtree::pages_claimed(&page);
                claimed = of_tree.or_else(|| highkey_hash::pages_claimed(&page)).unwrap_or(1);
            }
        }
        target.write_at(offset, chunk)?;
    }
    needs.absent.insert(file, pages..claimed);
    match control.fingerprints.get(&file).map(|it| it.expect_no_older(&*source, control.redo)) {
        Some(Err(Error::Corrupt { page, damage, .. })) => needs.stale.push(((file, page), damage)),
        outcome => _ = outcome.transpose()?,
    }
    target.sync()
}

fn copy_log(from: &Folder, to: &Folder, control: &Control, needs: Needs) -> Result<Lsn> {
    let no_writer = lock_if_abandoned(from, control)?;
    let open = || match no_writer {
        Some(_) => scan(from, control, control.scan_from),
        None => Reader::tail(from.disk.clone(), from.log(), Some(control.scan_from)),
    };
    if no_writer.is_some() {
        Expected::of(from, control)?.check_history(open()?.id())?;
    }
    let end = verify(open()?, from, control, needs)?;
    open()?.copy_to(to.disk.clone(), to.log(), Some(end))
}

/// After a power cut the log may be synced further than it says, until a writer has opened it. Then
/// it must be read as recovery would, with writers kept out. The lock is tried only if there is more
/// log, so that a folder that was closed stays free for its writer.
fn lock_if_abandoned(from: &Folder, control: &Control) -> Result<Option<Box<dyn FileLock>>> {
    let said = Reader::tail(from.disk.clone(), from.log(), None)?.known_synced()?;
    let peek = |mut reader: Reader| Ok(reader.next_record()?.is_some());
    // Beside a writer this may see anything, and then the lock is refused.
    if let Some(Ok(false)) = said.map(|end| scan(from, control, end).and_then(peek)) {
        return Ok(None);
    }
    match from.lock(LockMode::Shared) {
        Err(Error::Locked { .. }) => Ok(None),
        lock => lock.map(Some),
    }
}

fn scan(folder: &Folder, control: &Control, start: Lsn) -> Result<Reader> {
    Reader::open(folder.disk.clone(), folder.log(), Some(start), control.synced)
}

/// Reads and syncs the log to its end, which it returns if that much makes the copied files sound.
fn verify(mut reader: Reader, from: &Folder, control: &Control, mut needs: Needs) -> Result<Lsn> {
    control.expect_log(from, reader.id())?;
    let (mut listings, log) = (control.listings.clone(), from.log());
    let limit = reader.known_synced()?;
    while limit.is_none_or(|limit| reader.position() < limit)
        && let Some(entry) = reader.next_record()?
    {
        match Record::decode(entry, &log)? {
            _ if entry.end <= control.redo => {}
            Record::Pages(record, _) => {
                for change in record.changes().iter().filter(|change| change.image.is_some()) {
                    needs.restore(record.label().file, change.id);
                }
            }
            Record::Own(OwnRecord::Catalog(change)) => _ = listings.apply(&change),
            Record::Own(_) => {}
        }
    }
    reader.sync()?;
    if reader.position() < needs.newest {
        return Err(invalid(format_args!(
            "the files in {} are newer than the log; back it up once it has been opened for \
             writing, which also tells whether an older log was put back",
            from.path.display()
        )));
    }
    match needs.unmet().find(|((file, _), _)| listings.is_published(*file)) {
        Some(((file, PageId(u32::MAX)), damage)) => {
            Err(Error::corrupt(&from.index(file), PageId::META, damage))
        }
        Some(((file, page), damage)) => Err(Error::corrupt(&from.index(file), page, damage)),
        None => Ok(reader.position()),
    }
}
