//! The three ways to open a folder. Each replays all of its log before anything is served.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use highkey_core::{FileId, FileLock, Format, LockMode, Lsn, Result};
use highkey_wal::{Reader, Wal};

use crate::agreement::Expected;
use crate::engine::Engine;
use crate::replay::{Order, Replay};
use crate::storage::control::{Control, Role};
use crate::storage::folder::Folder;
use crate::storage::listings::Listings;
use crate::storage::memory_disk::MemoryDisk;
use crate::{Database, Options, Standby, invalid};

impl Options {
    /// Opens the database in `folder` for reading and writing, and recovers it if it was not closed.
    /// Any other opening of the folder, in any process, is refused meanwhile.
    pub fn open(&self, folder: impl AsRef<Path>) -> Result<Database> {
        primary_without(self, folder.as_ref(), &mut Losses::default())
    }

    /// Makes an empty database whose files are in memory, and are gone when it closes. It behaves as
    /// any other, and its [backups](crate::Source::backup) go to real folders. It checkpoints after
    /// 16 MiB of log at the latest.
    pub fn open_in_memory(&self) -> Result<Database> {
        let disk = Arc::new(MemoryDisk::new(self.disk.clone()));
        let checkpoint_bytes = self.checkpoint_bytes.unwrap_or(u64::MAX).min(16 << 20);
        let options = self.clone().with_checkpoint_bytes(checkpoint_bytes);
        options.with_disk(disk).with_create(true).open(MemoryDisk::FOLDER)
    }

    /// Opens the database for reading, beside other readers but no writer. Nothing on disk changes:
    /// if there is log to replay, the pages that it touches are kept in memory, beyond the cache.
    pub fn open_read_only(&self, folder: impl AsRef<Path>) -> Result<Database> {
        read_only(self, folder.as_ref())
    }

    /// Opens a [backup](crate::Source::backup), or a folder that was a standby before, as a standby.
    pub fn open_standby(&self, folder: impl AsRef<Path>) -> Result<Standby> {
        standby(self, folder.as_ref())
    }
}

/// The indexes that recovery is to do without.
#[derive(Default)]
pub(crate) struct Losses {
    pub(crate) files: Vec<FileId>,
    /// Of those that have been dropped so far.
    pub(crate) names: Vec<String>,
}

impl Losses {
    /// Drops them from a database that has been replayed, and has yet to finish its batches.
    fn drop_from(&mut self, engine: &Engine) -> Result<()> {
        for &file in &self.files {
            engine.checkpointer.assume_role(Role::Primary)?;
            self.names.extend(engine.lifecycle.discard_unopened(file)?);
        }
        Ok(())
    }
}

/// Opens a folder for writing, and drops the indexes in `losses` before any batch is finished.
pub(crate) fn primary_without(
    options: &Options,
    path: &Path,
    losses: &mut Losses,
) -> Result<Database> {
    check(options)?;
    let folder = Folder::with_open_files(options.disk.clone(), path, options.open_files);
    if !options.create {
        Control::read(&folder)?;
    } else if Control::read_if_present(&folder)?.is_none() {
        folder.create(None, &mut Vec::new())?;
    }
    let lock = folder.lock(LockMode::Exclusive)?;
    let (control, wal) = match Control::read_if_present(&folder)? {
        Some(control) if control.role == Role::Standby => {
            return Err(invalid(format_args!(
                "{} is a standby; promote it, or open it read-only or as a standby",
                path.display()
            )));
        }
        Some(control) => {
            open_log(&folder, options, &control, &losses.files).map(|wal| (control, wal))?
        }
        None => create(&folder, options)?,
    };
    let order = order_for(options);
    let (engine, replay) = recover(folder, options, lock, wal, &control, order, &losses.files)?;
    losses.drop_from(&engine)?;
    let db = Database::new(engine);
    replay.become_primary(db.engine())?;
    Ok(db)
}

fn standby(options: &Options, path: &Path) -> Result<Standby> {
    check(options)?;
    let folder = Folder::with_open_files(options.disk.clone(), path, options.open_files);
    Control::read(&folder)?;
    let lock = folder.lock(LockMode::Exclusive)?;
    let control = Control::read(&folder)?;
    if control.role == Role::Primary {
        return Err(invalid(format_args!(
            "{} has been opened for writing, so it cannot follow another; start from a new backup",
            path.display()
        )));
    }
    let wal = open_log(&folder, options, &control, &[])?;
    let (engine, mut replay) = recover(folder, options, lock, wal, &control, Order::Log, &[])?;
    engine.checkpointer.assume_role(Role::Standby)?;
    replay.store_restart_point(&engine)?;
    Ok(Standby::new(Database::new(engine), replay))
}

fn read_only(options: &Options, path: &Path) -> Result<Database> {
    let folder = Folder::with_open_files(options.disk.clone(), path, options.open_files);
    Control::read(&folder)?;
    let lock = folder.lock(LockMode::Shared)?;
    let control = Control::read(&folder)?;
    let expected = Expected::of(&folder, &control)?;
    let reader = Reader::open(
        folder.disk.clone(),
        folder.log(),
        Some(control.scan_from),
        expected.synced(),
    )?;
    expected.check_history(reader.id())?;
    let engine = Engine::new(folder, options, lock, None, &control)?;
    let mut replay = Replay::recover(&engine, &control, reader, order_for(options), &[])?;
    engine.files.journal().pretend_end(replay.position());
    replay.finish_batches(&engine)?;
    *engine.files.journal().timeline.replayed() = Some(engine.files.journal().end());
    engine.files.journal().count_from_here();
    Ok(Database::new(engine))
}

fn order_for(options: &Options) -> Order {
    if options.consistency_checks { Order::Log } else { Order::Page }
}

fn check(options: &Options) -> Result<()> {
    match options.commit_delay {
        Some(_) if !options.background => Err(invalid("a commit delay needs background threads")),
        Some(delay) if delay.is_zero() => Err(invalid("a commit delay must be more than zero")),
        _ => Ok(()),
    }
}

/// The control file comes last, so until it is there a crash leaves a folder to create again.
fn create(folder: &Folder, options: &Options) -> Result<(Control, Wal)> {
    let remains = || {
        invalid(format_args!(
            "{} is missing, but the folder holds data: it is an unfinished backup or a damaged \
             database; restore it, or choose another folder",
            folder.control().display()
        ))
    };
    if folder.holds_indexes()? {
        return Err(remains());
    }
    let wal = Wal::open_or_create(folder.disk.clone(), folder.log(), options.log)?;
    if wal.end() != Lsn(0) {
        return Err(remains());
    }
    let control = Control {
        version: Format::CONTROL.current(),
        role: Role::Primary,
        log_id: wal.id().to_string(),
        scan_from: Lsn(0),
        redo: Lsn(0),
        synced: Lsn(0),
        listings: Listings::default(),
        fingerprints: BTreeMap::new(),
    };
    wal.keep_outer_mark(&folder.mark(), &folder.lock_file())?;
    folder.sync()?;
    control.write(folder, None)?;
    Ok((control, wal))
}

fn open_log(folder: &Folder, options: &Options, control: &Control, lost: &[FileId]) -> Result<Wal> {
    let expected = Expected::of(folder, control)?;
    let wal = Wal::open(folder.disk.clone(), folder.log(), options.log, expected.synced())?;
    expected.check_history(wal.id())?;
    expected.check_pages(wal.end(), lost)?;
    let keep_mark = || wal.keep_outer_mark(&folder.mark(), &folder.control());
    match keep_mark() {
        Err(error) if error.is_out_of_space() => wal.release_spares().and_then(|()| keep_mark())?,
        outcome => outcome?,
    }
    // Also because the last writer may have died between renaming the control file and syncing its name.
    folder.sync()?;
    Ok(wal)
}

fn recover(
    folder: Folder,
    options: &Options,
    lock: Box<dyn FileLock>,
    wal: Wal,
    control: &Control,
    order: Order,
    lost: &[FileId],
) -> Result<(Engine, Replay)> {
    let reader = wal.read_from(control.scan_from)?;
    let engine = Engine::new(folder, options, lock, Some(wal), control)?;
    let replay = Replay::recover(&engine, control, reader, order, lost)?;
    engine.files.folder().sweep(|file| engine.catalog.lock().listings().get(file).is_some())?;
    Ok((engine, replay))
}
