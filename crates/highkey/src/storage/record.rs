//! The database's log records, and the notes that it puts in page records.
//!
//! | Type | Record | Fields |
//! |---|---|---|
//! | 0 | pages | as `highkey_core::Record` has them |
//! | 1 | checkpoint | its `redo` position |
//! | 2 | begin file | file, name, definition |
//! | 3, 4 | publish file, discard file | file |
//! | 5 | redefine | file, definition |
//! | 6 | batch intent | batch, then each step: insert or delete, file, row id, key, included |
//! | 7 | batch done | batch |
//! | 8 | batch steps, from version 2 | batch, then steps that come before those of its intent |
//!
//! A *batch* here is any commit of several steps, a transaction's too. One that has steps and is done
//! without an intent did not happen.
//!
//! A note is empty, or holds either or both of these in order: byte 1 with a batch and the last
//! step that the record carries out, and byte 2 with the CRC32C (`u32`) of each page as the writer
//! left it, less its log position.

use std::path::Path;

use highkey_core::checksum::crc32c;
use highkey_core::{Error, FileId, LoggedRecord, Lsn, Page, Result, Tid, varint};
use highkey_nbtree::Change as EntryChange;
use highkey_page::Entry;
use highkey_wal::RecordType;
use smallvec::SmallVec;

use super::listings::Change;
use crate::IndexOptions;
use crate::wire::{Put, Take};

const CHECKPOINT: RecordType = RecordType(1);
const BEGIN: RecordType = RecordType(2);
const PUBLISH: RecordType = RecordType(3);
const DISCARD: RecordType = RecordType(4);
const REDEFINE: RecordType = RecordType(5);
const INTENT: RecordType = RecordType(6);
const DONE: RecordType = RecordType(7);
const STEPS: RecordType = RecordType(8);

const NOTE_STEP: u8 = 1;
const NOTE_CHECKSUMS: u8 = 2;

/// A batch's number, which no other unfinished batch has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BatchId(pub(crate) u64);

/// A record that has been read back.
pub(crate) enum Record<'a> {
    Pages(LoggedRecord<'a>, Note<'a>),
    Own(OwnRecord<'a>),
}

/// A record that changes no page.
pub(crate) enum OwnRecord<'a> {
    Checkpoint { redo: Lsn },
    Catalog(Change),
    Steps(BatchId, Steps<'a>),
    Intent(BatchId, Steps<'a>),
    Done(BatchId),
}

impl<'a> Record<'a> {
    pub(crate) fn decode(entry: highkey_wal::Entry<'a>, log: &Path) -> Result<Record<'a>> {
        let record = if entry.record_type == RecordType::PAGES {
            LoggedRecord::decode(entry.payload).ok().and_then(|pages| {
                let note = Note::decode(pages.label().note)?;
                Some(Record::Pages(pages, note))
            })
        } else {
            OwnRecord::decode(entry.record_type, entry.payload).map(Record::Own)
        };
        // It has passed the log's checksum, so these are the bytes that were written.
        record.ok_or_else(|| Error::Unsupported {
            file: log.to_owned(),
            what: format!("this release cannot read the record at {}; upgrade highkey", entry.end),
        })
    }
}

impl<'a> OwnRecord<'a> {
    pub(crate) fn encode(&self) -> (RecordType, Vec<u8>) {
        let (record_type, number) = match *self {
            OwnRecord::Checkpoint { redo } => (CHECKPOINT, redo.0),
            OwnRecord::Catalog(Change::Begin(file, ..)) => (BEGIN, file.0.into()),
            OwnRecord::Catalog(Change::Publish(file)) => (PUBLISH, file.0.into()),
            OwnRecord::Catalog(Change::Discard(file)) => (DISCARD, file.0.into()),
            OwnRecord::Catalog(Change::Redefine(file, _)) => (REDEFINE, file.0.into()),
            OwnRecord::Steps(batch, _) => (STEPS, batch.0),
            OwnRecord::Intent(batch, _) => (INTENT, batch.0),
            OwnRecord::Done(batch) => (DONE, batch.0),
        };
        let mut out = Vec::new();
        out.put_number(number);
        match self {
            OwnRecord::Catalog(Change::Begin(_, name, options)) => {
                out.put_bytes(name.as_bytes());
                options.encode(&mut out);
            }
            OwnRecord::Catalog(Change::Redefine(_, options)) => options.encode(&mut out),
            OwnRecord::Steps(_, steps) | OwnRecord::Intent(_, steps) => {
                out.extend_from_slice(steps.0)
            }
            _ => {}
        }
        (record_type, out)
    }

    fn decode(record_type: RecordType, mut input: &'a [u8]) -> Option<OwnRecord<'a>> {
        let number: u64 = input.take_number()?;
        let file = number.try_into().ok().map(FileId);
        let record = match record_type {
            CHECKPOINT => OwnRecord::Checkpoint { redo: Lsn(number) },
            BEGIN => {
                let name = input.take_text()?.to_owned();
                OwnRecord::Catalog(Change::Begin(file?, name, IndexOptions::decode(&mut input)?))
            }
            PUBLISH => OwnRecord::Catalog(Change::Publish(file?)),
            DISCARD => OwnRecord::Catalog(Change::Discard(file?)),
            REDEFINE => {
                OwnRecord::Catalog(Change::Redefine(file?, IndexOptions::decode(&mut input)?))
            }
            STEPS | INTENT => {
                let steps = Steps(input);
                while !input.is_empty() {
                    Step::decode(&mut input)?;
                }
                let record =
                    if record_type == STEPS { OwnRecord::Steps } else { OwnRecord::Intent };
                record(BatchId(number), steps)
            }
            DONE => OwnRecord::Done(BatchId(number)),
            _ => return None,
        };
        input.is_empty().then_some(record)
    }
}

/// One change of a batch. It cannot be refused, whoever runs it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step<'a> {
    pub(crate) file: FileId,
    pub(crate) change: EntryChange<'a>,
}

impl<'a> Step<'a> {
    /// What a step takes besides its key and included columns, if its numbers are not huge.
    pub(crate) const USUAL_FRAMING_BYTES: usize = 8;
    const INSERT: u8 = 0;
    const DELETE: u8 = 1;

    #[inline]
    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        let (action, entry) = match self.change {
            EntryChange::Insert(entry) => (Step::INSERT, entry),
            EntryChange::Delete(key, tid) => (Step::DELETE, Entry::new(key, tid)),
        };
        out.push(action);
        for number in [self.file.0.into(), entry.tid.0, entry.key.len() as u64] {
            varint::write(number, |byte| out.push(byte));
        }
        out.extend_from_slice(entry.key);
        varint::write(entry.included.len() as u64, |byte| out.push(byte));
        if !entry.included.is_empty() {
            out.extend_from_slice(entry.included);
        }
    }

    fn decode(input: &mut &'a [u8]) -> Option<Step<'a>> {
        let action = input.take_byte()?;
        let (file, tid) = (FileId(input.take_number()?), Tid(input.take_number()?));
        let entry = Entry { key: input.take_bytes()?, tid, included: input.take_bytes()? };
        let change = match action {
            Step::INSERT => EntryChange::Insert(entry),
            Step::DELETE => EntryChange::Delete(entry.key, tid),
            _ => return None,
        };
        Some(Step { file, change })
    }
}

/// Encoded steps, known to be well formed.
#[derive(Clone, Debug)]
pub(crate) struct Steps<'a>(pub(crate) &'a [u8]);

impl<'a> Iterator for Steps<'a> {
    type Item = Step<'a>;

    fn next(&mut self) -> Option<Step<'a>> {
        Step::decode(&mut self.0)
    }
}

pub(crate) type NoteBuf = SmallVec<[u8; 64]>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Note<'a> {
    /// The batch, and the number of the last of its steps that the record carries out.
    pub(crate) step: Option<(BatchId, usize)>,
    /// One for each page, or none.
    pub(crate) checksums: &'a [[u8; 4]],
}

impl<'a> Note<'a> {
    pub(crate) fn of_step(batch: BatchId, step: usize) -> NoteBuf {
        let mut note = NoteBuf::from_slice(&[NOTE_STEP]);
        note.put_number(batch.0);
        note.put_number(step as u64);
        note
    }

    pub(crate) fn step_in(note: &[u8]) -> Option<(BatchId, usize)> {
        Note::decode(note)?.step
    }

    pub(crate) fn with_checksums(note: &[u8], sums: impl Iterator<Item = [u8; 4]>) -> NoteBuf {
        note.iter().copied().chain([NOTE_CHECKSUMS]).chain(sums.flatten()).collect()
    }

    pub(crate) fn checksum(page: &Page) -> [u8; 4] {
        crc32c(&page.bytes()[size_of::<Lsn>()..]).to_le_bytes()
    }

    fn decode(mut input: &'a [u8]) -> Option<Note<'a>> {
        let mut step = None;
        if let [NOTE_STEP, rest @ ..] = input {
            input = rest;
            step = Some((BatchId(input.take_number()?), input.take_number::<u32>()? as usize));
        }
        match input {
            [] => Some(Note { step, checksums: &[] }),
            [NOTE_CHECKSUMS, rest @ ..] => Some(Note { step, checksums: rest.as_chunks().0 }),
            _ => None,
        }
    }
}
