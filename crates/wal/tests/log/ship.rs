//! Shipping to a standby.

use highkey_core::test_seed;
use highkey_sim::Fault;
use highkey_wal::{Receiver, Sender};

use super::*;

/// A primary, its history, and a stream of it with one frame for each record.
fn primary(lengths: &[usize]) -> (Wal, History, Vec<u8>) {
    let wal = create(&SimDisk::new(test_seed()));
    let (mut history, mut stream) = (History::new(), Vec::new());
    let mut sender = Sender::start(wal.read_from(Lsn(0)).unwrap(), &mut stream).unwrap();
    for &len in lengths {
        history.extend(commit(&wal, &[len]));
        assert!(sender.send().unwrap() > len);
        assert_eq!((sender.send().unwrap(), sender.position()), (0, wal.end()));
        sender.heartbeat().unwrap();
    }
    (wal, history, stream)
}

fn ship(wal: &Wal, from: Lsn) -> Result<Vec<u8>> {
    let mut stream = Vec::new();
    let mut sender = Sender::start(wal.read_from(from)?, &mut stream)?;
    while sender.send()? > 0 {}
    Ok(stream)
}

/// An empty log that `stream` continues.
fn standby(disk: &SimDisk, stream: &[u8]) -> Wal {
    Receiver::start(stream).unwrap().unwrap().create_log(disk.shared(), DIR, small()).unwrap()
}

fn receive_into(wal: &Wal, stream: &[u8], replayed: &mut History) -> Result<()> {
    let Some(mut receiver) = Receiver::start(stream)? else { return Ok(()) };
    while let Some(records) = receiver.receive(wal)? {
        replayed.extend(records.map(|entry| (entry.end, entry.payload.to_vec())));
    }
    Ok(())
}

fn receive(wal: &Wal, stream: &[u8]) -> Result<History> {
    let mut replayed = History::new();
    receive_into(wal, stream, &mut replayed).map(|()| replayed)
}

#[test]
fn a_stream_cut_anywhere_resumes_even_inside_a_record_that_spans_segments() {
    let (wal, history, stream) = primary(&[10, 2500, 30]);
    for cut in 0..=stream.len() {
        let standby = standby(&SimDisk::new(0), &stream);
        let mut replayed = receive(&standby, &stream[..cut]).unwrap();
        // From where it stopped, from the start in the same frames, and in other frames.
        let again = match cut % 3 {
            0 => ship(&wal, standby.end()).unwrap(),
            1 => stream.clone(),
            _ => ship(&wal, Lsn(0)).unwrap(),
        };
        replayed.extend(receive(&standby, &again).unwrap());
        assert_eq!(replayed, history);
        assert_eq!(read(&standby, Lsn(0)), history);
    }
}

#[test]
fn a_cut_is_told_from_a_clean_end() {
    let (_, _, stream) = primary(&[10]);
    for (missing, cut) in [(0, false), (1, true), (12, false), (13, true)] {
        let standby = standby(&SimDisk::new(0), &stream);
        let mut receiver = Receiver::start(&stream[..stream.len() - missing]).unwrap().unwrap();
        while receiver.receive(&standby).unwrap().is_some() {}
        assert_eq!(receiver.was_cut(), cut);
    }
}

#[test]
fn any_flipped_byte_in_a_stream_is_refused_and_not_stored() {
    let (_, history, stream) = primary(&[10, 300, 30]);
    for at in 0..stream.len() {
        let (standby, mut damaged) = (standby(&SimDisk::new(0), &stream), stream.clone());
        damaged[at] ^= 1 << (at % 8);
        assert_says(receive(&standby, &damaged), "the log stream");
        assert!(history.starts_with(&read(&standby, Lsn(0))));
    }
}

#[test]
fn what_a_standby_replayed_survives_any_fault_and_promotion() {
    let (wal, history, stream) = primary(&[10, 5000, 30, 900]);
    for fault in Fault::ALL {
        for call in 0.. {
            let disk = SimDisk::new(call);
            let (standby, mut replayed) = (standby(&disk, &stream), History::new());
            disk.inject(fault, call);
            if receive_into(&standby, &stream, &mut replayed).is_ok() {
                break;
            }
            disk.power_cut();
            let standby = open(&disk).unwrap();
            assert!(read(&standby, Lsn(0)).starts_with(&replayed));
            receive(&standby, &ship(&wal, standby.end()).unwrap()).unwrap();

            let own = commit(&standby, &[50]);
            disk.power_cut();
            assert_eq!(read(&open(&disk).unwrap(), Lsn(0)), [history.clone(), own].concat());
        }
    }
}

#[test]
fn a_gap_or_another_log_is_refused() {
    let (wal, history, stream) = primary(&[10, 20]);
    let standby = standby(&SimDisk::new(0), &stream);
    assert_says(receive(&standby, &ship(&wal, history[0].0).unwrap()), "ship from position 0");
    assert_says(receive(&standby, &primary(&[10, 20]).2), "holds another log");
    assert_eq!(standby.end(), Lsn(0));
}

#[test]
fn a_history_that_has_diverged_is_refused_whichever_is_longer() {
    for own_len in [5, 100, 4000] {
        let (wal, history, stream) = primary(&[10, 3000]);
        let promoted = standby(&SimDisk::new(0), &stream);
        receive(&promoted, &stream).unwrap();
        let end = promoted.append_bytes(DATA, &vec![0; own_len]).unwrap();
        commit(&wal, &[100]);

        for from in [Lsn(0), history[1].0] {
            assert_says(receive(&promoted, &ship(&wal, from).unwrap()), "diverged");
        }
        commit(&wal, &[5000]);
        assert_says(ship(&wal, end).and_then(|stream| receive(&promoted, &stream)), "diverged");
        assert_eq!(promoted.end(), end);
    }
}

#[test]
fn a_backup_becomes_a_standby_and_skips_what_it_lacks_or_has() {
    let (wal, history, stream) = primary(&[10, 3000, 20, 30]);
    let disk = SimDisk::new(0);
    wal.read_from(history[1].0).unwrap().copy_to(disk.shared(), DIR, Some(history[2].0)).unwrap();
    assert_eq!(receive(&open(&disk).unwrap(), &stream).unwrap(), history[3..]);
}
