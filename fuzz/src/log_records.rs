//! A database's log records, behind good checksums: they are described, replayed by recovery or by a
//! running standby, and what they leave is read and checked.
//!
//! ```text
//! input = is replayed by a running standby (1), records as they lie in a log
//! ```

use std::iter;

use highkey::{Database, Lsn, Result, Source};
use highkey_core::varint;
use highkey_sim::SimDisk;
use highkey_wal::{Receiver, Wal};

use crate::database::{INDEXES, PRIMARY, STANDBY, START, exercise, name, options, table};
use crate::seal::{self, FRAME_HEADER_SIZE, STAMP_SIZE};

pub(crate) const INTENT: u8 = 6;
const STEPS: u8 = 8;

type Script = fn(&Database, &str) -> Result<()>;

/// Between them they write every kind of record.
const SCRIPTS: [Script; 9] = [
    |db, index| {
        let index = db.index(index)?;
        index.insert("new", 9)?;
        index.delete(name(2).as_str(), 2).map(drop)
    },
    |db, index| {
        let (mut batch, index) = (db.batch(), db.index(index)?);
        batch.insert(&index, "new", 9)?.delete(&index, name(1).as_str(), 1)?;
        batch.apply().and_then(|()| db.checkpoint())
    },
    |db, index| {
        let index = db.index(index)?;
        (100..106).try_for_each(|row| index.insert(name(row).as_str(), row).map(drop))?;
        index.delete_where(|row| row.tid().0 < 105).map(drop)
    },
    |db, index| db.index(index).and_then(|index| index.reindex(index.options())),
    |db, index| {
        db.drop_index(index)?;
        db.create_index(index, "id:int4;note:text")?.insert_with(1, 1, "note").map(drop)
    },
    |db, _| db.index("packed")?.set_policy("single-value:fill=99"),
    |db, index| {
        let (mut transaction, (rows, _)) = (db.begin()?, table(db)?);
        transaction.insert(&db.index(index)?, "new", 9)?;
        transaction.table(&rows).insert(&(1, "key"), b"other")?;
        transaction.commit()
    },
    |db, _| table(db)?.0.insert(&(4, "key"), &[1; 2800]),
    |db, _| db.table::<u8, ()>("set")?.insert(&1, &()),
];

pub fn seeds() -> Vec<Vec<u8>> {
    let records_of = |script: Script, index| -> Result<Vec<u8>> {
        let (db, mut stream) = (options(&START.disk.fork(1)).open(PRIMARY)?, Vec::new());
        script(&db, index).and_then(|()| db.commit())?;
        let from = Lsn(seal::position(&START.stamp));
        db.source().ship(STANDBY, Some(from), &mut stream)?.send()?;
        Ok(stream.split_off(STAMP_SIZE + FRAME_HEADER_SIZE))
    };
    let mut seeds = Vec::new();
    for (script, index) in SCRIPTS.into_iter().flat_map(|it| INDEXES.map(|index| (it, index))) {
        let records = records_of(script, index).expect("the script is sound");
        for (running, records) in [(false, &records), (true, &records), (true, &chunked(&records))]
        {
            replay(running, records).and_then(exercise).expect("real records replay");
            seeds.push([&[u8::from(running)][..], records].concat());
        }
    }
    seeds
}

/// Moves each intent's steps to a record before it, as a commit too large for a seed would have them.
fn chunked(mut records: &[u8]) -> Vec<u8> {
    let mut output = Vec::new();
    while let Some((has_type, mut bytes)) = take_record(&mut records) {
        if has_type && bytes[0] == INTENT {
            put_record(&mut output, true, &[&[STEPS][..], &bytes[1..]].concat());
            let mut steps = &bytes[1..];
            varint::read(&mut steps).expect("the batch has a number");
            bytes.truncate(bytes.len() - steps.len());
        }
        put_record(&mut output, has_type, &bytes);
    }
    output
}

pub fn run(input: &[u8]) {
    if let Some((running, records)) = input.split_first() {
        let _ = replay(running % 2 == 1, records).and_then(exercise);
    }
}

/// Moves, repeats, drops or changes one record. Changing bytes blindly would mostly break the
/// framing, and the stream would be refused before any record was looked at.
pub fn mutate(input: &[u8], seed: u32, mutate_bytes: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let (&running, mut rest) = input.split_first().unwrap_or((&0, &[]));
    let mut records: Vec<_> = iter::from_fn(|| take_record(&mut rest)).collect();
    if records.is_empty() {
        records.push((true, vec![1, 0]));
    }
    let [choice, from, to, _] = seed.to_le_bytes().map(usize::from);
    let (from, to) = (from % records.len(), to % records.len());
    match choice % 8 {
        0 => records.swap(from, to),
        1 => records.insert(to, records[from].clone()),
        2 => drop(records.remove(from)),
        _ => mutate_bytes(&mut records[from].1),
    }
    let mut output = vec![running];
    for (has_type, bytes) in records.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        put_record(&mut output, *has_type, bytes);
    }
    output
}

pub(crate) fn put_record(output: &mut Vec<u8>, has_type: bool, bytes: &[u8]) {
    varint::write((bytes.len() * 2 - usize::from(has_type)) as u64, |byte| output.push(byte));
    output.extend(bytes);
}

/// Whether the next record has a type, and its bytes from the type on.
fn take_record(input: &mut &[u8]) -> Option<(bool, Vec<u8>)> {
    let form = usize::try_from(varint::read(input)?).ok()?;
    Some((form % 2 == 1, input.split_off(..form.div_ceil(2))?.to_vec()))
}

/// The standby, promoted after these records.
pub(crate) fn replay(running: bool, records: &[u8]) -> Result<Database> {
    let (disk, len) = (START.disk.fork(1), records.len() as u32);
    let mut stream = [&START.stamp[..], &len.to_le_bytes(), &[0; 8], records].concat();
    seal::stream(&mut stream);
    let standby = if running {
        let mut standby = options(&disk).open_standby(STANDBY)?;
        standby.follow(&stream[..])?;
        standby
    } else {
        store(&disk, &stream)?;
        let records = Source::on_disk(disk.shared(), STANDBY).records(None)?;
        records.flatten().for_each(|record| drop(record.to_string()));
        options(&disk).open_standby(STANDBY)?
    };
    standby.promote()
}

/// Puts a stream's records in the standby's log, without replaying them.
fn store(disk: &SimDisk, stream: &[u8]) -> Result<()> {
    let options = highkey_wal::Options::new().with_segment_bytes(16 << 10).with_buffer_bytes(4096);
    let wal = Wal::open(disk.shared(), format!("{STANDBY}/log"), options, Lsn(0))?;
    Receiver::start(stream)?.expect("the stamp is whole").receive(&wal).map(drop)
}
