//! A log's segments, or a stream of it: a log that opens has the records that a reader saw before,
//! and keeps them and the next one through a power cut.
//!
//! ```text
//! input = 0, segments of 1 KiB each | 1, stream
//! ```

use std::path::Path;

use highkey_core::{Disk, Lsn, OpenMode, Result};
use highkey_sim::SimDisk;
use highkey_wal::{Options, Reader, Receiver, RecordType, Sender, Wal};

use crate::seal;

const FOLDER: &str = "log";
const SEGMENT_BYTES: usize = 1024;
const SEGMENTS: u8 = 0;
const STREAM: u8 = 1;

fn options() -> Options {
    Options::new().with_segment_bytes(SEGMENT_BYTES as u64).with_buffer_bytes(4096)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let seeds_of = |sizes: &[usize]| -> Result<[Vec<u8>; 2]> {
        let disk = SimDisk::new(1);
        let wal = Wal::create(disk.shared(), FOLDER, options())?;
        let (mut segments, mut stream) = (vec![SEGMENTS], vec![STREAM]);
        let mut sender = Sender::start(wal.read_from(Lsn(0))?, &mut stream)?;
        for batch in sizes.chunks(2) {
            for &size in batch {
                wal.append_bytes(RecordType(1), &vec![7; size])?;
            }
            wal.flush_all()?;
            sender.send()?;
        }
        sender.heartbeat()?;
        for name in disk.list(FOLDER.as_ref())?.iter().filter(|name| name.ends_with(".log")) {
            segments.extend(disk.read_file(Path::new(FOLDER).join(name))?);
        }
        Ok([segments, stream])
    };
    let sizes: [&[usize]; 4] = [&[], &[5, 0, 70], &[400, 300, 500, 9, 1], &[30, 2500, 12]];
    let seeds = sizes.map(|sizes| seeds_of(sizes).expect("the disk does not fail")).concat();
    for seed in &seeds {
        let mut sealed = seed.clone();
        repair(&mut sealed);
        assert!(sealed == *seed, "the repair of checksums no longer follows the log's format");
    }
    seeds
}

fn repair(input: &mut [u8]) {
    match input {
        [SEGMENTS, segments @ ..] => {
            let stamped = segments.chunks_mut(SEGMENT_BYTES).filter(|it| has_stamp(it));
            let mut digest = None;
            stamped.for_each(|segment| digest = Some(seal::segment(segment, digest)));
        }
        [STREAM, stream @ ..] if has_stamp(stream) => seal::stream(stream),
        _ => {}
    }
}

fn has_stamp(file: &[u8]) -> bool {
    file.len() >= seal::STAMP_SIZE
}

/// Any other first byte stands for one of the two with its checksums left as they are.
pub fn run(input: &[u8]) {
    let (mut input, disk) = (input.to_vec(), SimDisk::new(1));
    repair(&mut input);
    let Some((&kind, bytes)) = input.split_first() else { return };
    if kind % 2 == SEGMENTS {
        store(&disk, bytes).expect("the disk does not fail");
    } else {
        // The frames before a bad one are stored, and must be as good as any.
        let _ = receive(&disk, bytes);
    }
    recover(&disk);
}

fn store(disk: &SimDisk, segments: &[u8]) -> Result<()> {
    disk.create_dir(FOLDER.as_ref())?;
    for segment in segments.chunks(SEGMENT_BYTES).filter(|it| has_stamp(it)) {
        let path = format!("{FOLDER}/{:016x}.log", seal::position(segment));
        let file = disk.open(path.as_ref(), OpenMode::Create)?;
        file.write_at(0, segment)?;
        file.sync()?;
    }
    disk.sync_dir(FOLDER.as_ref())?;
    disk.sync_dir("/".as_ref())
}

fn receive(disk: &SimDisk, stream: &[u8]) -> Result<()> {
    let Some(mut receiver) = Receiver::start(stream)? else { return Ok(()) };
    let wal = receiver.create_log(disk.shared(), FOLDER, options())?;
    while receiver.receive(&wal)?.is_some() {}
    Ok(())
}

fn recover(disk: &SimDisk) {
    let scan = || payloads(Reader::open(disk.shared(), FOLDER, None, Lsn(0)));
    let _ = payloads(Reader::tail(disk.shared(), FOLDER, None));
    let before = scan();
    let Ok(wal) = Wal::open(disk.shared(), FOLDER, options(), Lsn(0)) else { return };
    wal.append_bytes(RecordType(1), b"next").expect("an open log takes a record");
    wal.flush_all().expect("an open log can be flushed");
    drop(wal);
    disk.power_cut();
    // Opening reads only the end of a log, so it may pass damage that a scan from the start meets.
    let after = scan();
    if let Ok(mut expected) = before {
        expected.push(b"next".to_vec());
        assert_eq!(after.expect("the log was sound"), expected);
    }
}

fn payloads(reader: Result<Reader>) -> Result<Vec<Vec<u8>>> {
    let (mut reader, mut payloads) = (reader?, Vec::new());
    while let Some(entry) = reader.next_record()? {
        payloads.push(entry.payload.to_vec());
    }
    Ok(payloads)
}
