//! Applies log records: in recovery, and then on a standby beside its readers.
//!
//! In recovery a file's pages may be torn, or newer than the record in hand, so records go straight
//! to its pages, and the index is opened at the end. After that they go through the open index,
//! which keeps readers safe; only files that are still being built stay closed.
//!
//! A primary's recovery applies patches a page at a time: see [`backlog`].

mod backlog;
mod closed;

use std::io::ErrorKind;
use std::sync::atomic::Ordering::Relaxed;

use highkey_buffer::PoolFile;
use highkey_core::{Access, CommittedWork, Error, FileId, LoggedRecord, Lsn, PageStore, Result};
use highkey_wal::{Entry, Reader, RecordType};

use self::closed::ClosedFiles;
use crate::catalog::Readers;
use crate::checkpoint::RestartPoint;
use crate::commit::logged::LoggedCommits;
use crate::engine::Engine;
use crate::open_index::file::{Structure, page_format};
use crate::open_index::state::IndexState;
use crate::storage::control::{Control, Role};
use crate::storage::files::Files;
use crate::storage::listings::Change;
use crate::storage::record::{Note, OwnRecord, Record};

pub(crate) struct Replay {
    redo: Lsn,
    position: Lsn,
    /// Whether recovery is over, so that published files are open indexes.
    serving: bool,
    /// Whether anything but checkpoints has followed `redo`.
    changed: bool,
    order: Order,
    closed: ClosedFiles,
    batches: LoggedCommits,
    /// The newest of the primary's checkpoints that has been passed but not stored.
    restart_point: Option<RestartPoint>,
    log_path: std::path::PathBuf,
}

/// How recovery goes through the log.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// A record at a time.
    Log,
    /// A page at a time, but for records that carry checksums for consistency checks.
    Page,
}

impl Replay {
    /// Replays all that `reader` has, and opens the indexes that it changed, but for the `lost`.
    pub(crate) fn recover(
        engine: &Engine,
        from: &Control,
        mut reader: Reader,
        order: Order,
        lost: &[FileId],
    ) -> Result<Replay> {
        let mut replay = Replay {
            redo: from.redo,
            position: from.scan_from,
            serving: false,
            changed: false,
            order,
            closed: ClosedFiles::new(engine.files.options().cache_bytes / 2),
            batches: LoggedCommits::default(),
            restart_point: None,
            log_path: engine.files.folder().log(),
        };
        replay.apply_all(engine, &mut reader)?;
        let mut catalog = engine.catalog.lock();
        let published: Vec<_> = catalog
            .listings()
            .iter()
            .filter(|(_, it)| it.published)
            .map(|(file, _)| file)
            .collect();
        for file in published {
            if let Some(store) = replay.closed.remove(file)
                && !lost.contains(&file)
            {
                catalog.open_in(file, store?)?;
            }
        }
        (replay.serving, replay.order) = (true, Order::Log);
        let timeline = &engine.files.journal().timeline;
        replay.batches.publish_from_now(timeline);
        drop(catalog);
        *timeline.replayed() = Some(replay.position);
        Ok(replay)
    }

    fn apply_all(&mut self, engine: &Engine, reader: &mut Reader) -> Result<()> {
        let mut put_off = 0;
        while let Some(entry) = reader.next_record()? {
            if self.put_off_sole_patch(entry)? {
                (self.position, self.changed, put_off) = (entry.end, true, put_off + 1);
            } else {
                self.apply_record(engine, entry)?;
            }
        }
        engine.files.counts().records_replayed.fetch_add(put_off, Relaxed);
        self.closed.catch_up()
    }

    /// A short way for most records. Says whether it was open to this one.
    #[inline(always)]
    fn put_off_sole_patch(&mut self, entry: Entry<'_>) -> Result<bool> {
        if self.order == Order::Page
            && entry.record_type == RecordType::PAGES
            && entry.end > self.redo
            && let Some((file, page, patch)) = LoggedRecord::decode_sole_patch(entry.payload)
        {
            return self.closed.put_off_patch(file, page, patch, entry.end);
        }
        Ok(false)
    }

    pub(crate) fn position(&self) -> Lsn {
        self.position
    }

    /// Applies a record on a standby. Snapshots open only between records.
    pub(crate) fn apply(&mut self, engine: &Engine, entry: Entry<'_>) -> Result<()> {
        engine.files.journal().make_room_for_history();
        let mut replayed = engine.files.journal().timeline.replayed();
        self.apply_record(engine, entry)?;
        *replayed = Some(self.position);
        Ok(())
    }

    /// Replays one record, and keeps track of the batches that are not yet done.
    fn apply_record(&mut self, engine: &Engine, entry: Entry<'_>) -> Result<()> {
        // The log before `redo` is read only to learn how far its batches got.
        let fresh = entry.end > self.redo;
        let record = Record::decode(entry, &self.log_path)?;
        if fresh && !matches!(record, Record::Own(OwnRecord::Checkpoint { .. })) {
            self.changed = true;
            engine.files.counts().records_replayed.fetch_add(1, Relaxed);
        }
        let timeline = &engine.files.journal().timeline;
        match record {
            Record::Pages(pages, note) => {
                if fresh {
                    self.change_pages(engine, pages, note, entry.end)?;
                }
                note.step.inspect(|&(batch, step)| self.batches.advance(timeline, batch, step));
            }
            Record::Own(OwnRecord::Steps(batch, steps)) => {
                self.batches.add(batch, entry.start, steps)
            }
            Record::Own(OwnRecord::Intent(batch, steps)) => {
                self.batches.add(batch, entry.start, steps);
                self.batches.commit(timeline, batch);
            }
            Record::Own(OwnRecord::Done(batch)) => self.batches.remove(timeline, batch),
            Record::Own(OwnRecord::Catalog(change)) if fresh => {
                self.change_catalog(engine, &change)?;
            }
            Record::Own(OwnRecord::Checkpoint { redo }) if redo > self.redo => {
                self.pass_checkpoint(engine, redo);
            }
            Record::Own(_) => {}
        }
        self.position = entry.end;
        Ok(())
    }

    /// Replays a change to pages: through the index if readers may be using it, and otherwise on
    /// its bare file, where it may be put off so as to go in page order.
    fn change_pages(
        &mut self,
        engine: &Engine,
        record: LoggedRecord<'_>,
        note: Note<'_>,
        lsn: Lsn,
    ) -> Result<()> {
        let file = record.label().file;
        if !self.closed.has(file) {
            if self.serving
                && let Some(index) = engine.catalog.index_in(file)?
            {
                let open = index.pin()?;
                open.structure.replay(&record, lsn)?;
                return compare(engine, open.structure.store(), &record, note, lsn);
            }
            self.admit(engine, file, Files::open_to_replay)?;
        }
        if self.order == Order::Page && note.checksums.is_empty() {
            return self.closed.put_off(record, lsn);
        }
        let store = self.closed.apply(&record, lsn)?;
        store.map_or(Ok(()), |store| compare(engine, store, &record, note, lsn))
    }

    /// Gets a file ready for records, if the catalog lists it.
    fn admit(
        &mut self,
        engine: &Engine,
        file: FileId,
        open: impl FnOnce(&Files, FileId) -> Result<PoolFile>,
    ) -> Result<()> {
        let catalog = engine.catalog.lock();
        let Some(listing) = catalog.listings().get(file) else { return Ok(()) };
        let format = page_format(&listing.options)?;
        let store = match open(&engine.files, file) {
            Err(damage @ Error::Corrupt { .. }) => Err(damage),
            Err(error) if error.io_kind() != Some(ErrorKind::NotFound) => return Err(error),
            opened => opened.map(|mut store| {
                store.set_format(format.clone());
                store
            }),
        };
        self.closed.add(file, store, format);
        Ok(())
    }

    /// Replays a change to the catalog, and brings the index into line with it if that is open.
    fn change_catalog(&mut self, engine: &Engine, change: &Change) -> Result<()> {
        if let (true, Change::Publish(file)) = (self.serving, change)
            && !self.closed.has(*file)
        {
            self.admit(engine, *file, Files::open_to_replay)?;
        }
        let (Change::Begin(file, ..)
        | Change::Publish(file)
        | Change::Discard(file)
        | Change::Redefine(file, _)) = *change;
        let before = engine.catalog.lock().listings().get(file).cloned();
        let ends_file = matches!(change, Change::Publish(_) | Change::Discard(_));
        let open = before.as_ref().and_then(|listing| {
            // Opened if it can be, for the snapshots that have not looked at it yet.
            let is_wanted =
                ends_file && engine.files.journal().timeline.history.is_needed(Lsn(u64::MAX));
            let opened = is_wanted.then(|| engine.catalog.index(&listing.name).ok());
            opened.unwrap_or_else(|| engine.catalog.lock().opened(&listing.name))
        });
        let mut catalog = engine.catalog.lock();
        // A reader may have opened it meanwhile.
        let open = open.or_else(|| catalog.opened(&before.as_ref()?.name));
        // Out of the usual order, but only a thread that keeps replay waiting can be in the way.
        let mut exclusive =
            open.as_ref().filter(|_| ends_file).map(|index| index.file_lock.write());
        let unneeded = catalog.replay(change);
        let registry = &engine.files.options().registry;
        match (change, &before, &open) {
            (Change::Begin(_, name, _), ..) => {
                let replaces = catalog.listings().find(name);
                drop(catalog);
                self.admit(engine, file, |files, file| files.create(file, replaces))?;
            }
            (Change::Publish(_), Some(listing), open) if self.serving => {
                let store = self.closed.remove(file).expect("admitted above")?;
                let (name, options) = (&listing.name, &listing.options);
                let structure = Structure::open(&engine.files, name, options, store)?;
                let policy = options.resolve_policy(registry)?;
                match open.as_ref().zip(exclusive.as_mut()) {
                    Some((index, exclusive)) => catalog.replace_file(
                        index,
                        exclusive,
                        structure,
                        options,
                        policy,
                        Readers::Conflict,
                    ),
                    None => catalog.add_created(&IndexState::new(
                        &engine.files,
                        name,
                        structure,
                        options,
                        policy,
                    )),
                }
            }
            (Change::Discard(_), Some(listing), Some(index)) if listing.published => {
                catalog.remove_dropped(index, exclusive.as_mut().expect("it is open"));
            }
            (Change::Redefine(_, options), _, Some(index)) => {
                index.redefine(&index.pin()?.structure, options, options.resolve_policy(registry)?);
            }
            _ => {}
        }
        if let Some(file) = unneeded {
            self.closed.remove(file);
            engine.files.remove(file);
        }
        Ok(())
    }

    /// A standby can restart only where its primary took a checkpoint, since only from there on
    /// does the log hold an image of each page that might be torn.
    fn pass_checkpoint(&mut self, engine: &Engine, redo: Lsn) {
        let scan_from = self.batches.starts().fold(redo, Lsn::min);
        let listings = engine.catalog.lock().listings().clone();
        self.restart_point = Some(RestartPoint { scan_from, redo, listings });
    }

    pub(crate) fn store_restart_point(&mut self, engine: &Engine) -> Result<()> {
        let Some(point) = self.restart_point.take() else { return Ok(()) };
        match engine.checkpointer.store_restart_point(point.clone()) {
            Err(error) if error.is_shortage() => self.restart_point = Some(point),
            outcome => outcome?,
        }
        Ok(())
    }

    /// Ends recovery or a standby's replay: finishes what the log left open, and admits writers.
    pub(crate) fn become_primary(mut self, engine: &Engine) -> Result<()> {
        let Engine { files, checkpointer, lifecycle, .. } = engine;
        let _no_check = lifecycle.begin_replay()?;
        files.journal().check_running()?;
        // First, since a folder that has added to its log can never follow another again.
        checkpointer.assume_role(Role::Primary)?;
        if !self.changed && self.batches.is_empty() {
            checkpointer.note_nothing_to_replay();
        }
        files.journal().timeline.end_replay();
        CommittedWork::begin();
        let finished = self.finish_batches(engine);
        CommittedWork::end();
        files.journal().stop_on_error(finished)?;
        lifecycle.discard_builds()?;
        drop(self);
        // On a full disk it must still open, so that an index can be dropped.
        match checkpointer.checkpoint() {
            Err(error) if error.is_shortage() => files.journal().pacer.note_lack_of_space(),
            outcome => outcome?,
        }
        lifecycle.start_writing()
    }

    /// Carries out the steps that the log lacks, of each batch whose intent it holds.
    pub(crate) fn finish_batches(&mut self, engine: &Engine) -> Result<()> {
        std::mem::take(&mut self.batches).finish(&engine.files, &engine.catalog)
    }
}

/// Compares the pages that a record has just changed with the writer's, if it left their checksums.
fn compare(
    engine: &Engine,
    store: &PoolFile,
    record: &LoggedRecord<'_>,
    note: Note<'_>,
    lsn: Lsn,
) -> Result<()> {
    for (change, &expected) in record.changes().iter().zip(note.checksums) {
        let page = store.read(change.id, Access::Normal)?;
        if page.lsn() != lsn || Note::checksum(&page) != expected {
            let damage = format!("differs from the writer's after the log record at {lsn}");
            return Err(Error::corrupt(store.path(), change.id, damage));
        }
        engine.files.counts().pages_compared.fetch_add(1, Relaxed);
    }
    Ok(())
}
