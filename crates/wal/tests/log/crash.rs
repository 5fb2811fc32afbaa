//! Power cuts, kills and failures at every call.

use highkey_core::{Error, test_seed};
use highkey_sim::Fault;

use super::*;

/// What a writer has done and been promised.
#[derive(Clone, Default)]
struct Model {
    appended: History,
    acknowledged: Lsn,
    redo: Lsn,
}

impl Model {
    /// Small and spanning records, a full buffer, recycling, removal and a prepared segment.
    fn work(&mut self, wal: &Wal) -> Result<()> {
        for batch in [&[10][..], &[0, 700, 30], &[5000], &[900, 900, 900], &[20], &[7000], &[600]] {
            let redo = wal.begin_checkpoint()?;
            for &len in batch {
                self.appended.push(append(wal, len)?);
            }
            wal.flush(wal.end())?;
            self.acknowledged = wal.end();
            if batch[0] < 100 || batch[0] == 600 {
                self.redo = redo;
                wal.release_before(redo)?;
                wal.work_ahead()?;
            }
        }
        Ok(())
    }

    fn run(&mut self, disk: &SimDisk) -> Result<()> {
        self.work(&Wal::open_or_create(disk.shared(), DIR, small())?)
    }

    /// Reopens, and says what is wrong. Whatever recovery shows counts as promised from then on.
    fn recover(&mut self, disk: &SimDisk) -> Result<Wal, String> {
        let text = |error: Error| error.to_string();
        let wal = Wal::open_or_create(disk.shared(), DIR, small()).map_err(text)?;
        let found = drain(&mut wal.read_from(self.redo).map_err(text)?).map_err(text)?;
        self.appended.retain(|(end, _)| self.redo < *end && *end <= wal.end());
        if wal.end() < self.acknowledged || found != self.appended {
            return Err(format!("promised {}, but ends at {}", self.acknowledged, wal.end()));
        }
        drain(&mut Reader::open(disk.shared(), DIR, None, wal.end()).map_err(text)?)
            .map_err(text)?;
        self.acknowledged = wal.end();
        Ok(wal)
    }
}

/// Hands `check` the disk after `fault` at each call of the workload, several times over.
fn sweep(fault: Fault, rounds: u64, mut check: impl FnMut(SimDisk, Model)) {
    let seed = test_seed();
    for round in 0..rounds {
        for call in 0.. {
            let disk = SimDisk::new(seed.wrapping_add(round << 40 | call << 20));
            let mut model = Model::default();
            disk.inject(fault, call);
            let outcome = model.run(&disk);
            assert_eq!(outcome.is_err(), disk.fault_fired(), "{fault:?} at call {call}");
            if outcome.is_ok() {
                assert!(call > 100);
                break;
            }
            check(disk, model);
        }
    }
}

fn survives(disk: SimDisk, mut model: Model) {
    disk.restart();
    let wal = model.recover(&disk).unwrap();
    model.work(&wal).unwrap();
    disk.power_cut();
    model.recover(&disk).unwrap();
}

#[test]
fn a_power_cut_at_any_call_leaves_no_gap_and_keeps_every_commit() {
    sweep(Fault::PowerCut, 8, survives);
}

#[test]
fn a_full_disk_at_any_call_gives_an_error_and_then_normal_work() {
    sweep(Fault::DiskFull, 2, survives);
    sweep(Fault::FailAlways, 2, survives);
}

#[test]
fn recovery_makes_durable_what_was_only_in_the_cache() {
    for fault in [Fault::Kill, Fault::FailOnce] {
        sweep(fault, 6, |disk, mut model| {
            disk.restart();
            let wal = model.recover(&disk).unwrap();
            model.appended.extend(commit(&wal, &[40]));
            model.acknowledged = wal.end();
            disk.power_cut();
            model.recover(&disk).unwrap();
        });
    }
}

#[test]
fn crashes_during_recovery_change_nothing_that_was_promised() {
    for fault in [Fault::PowerCut, Fault::FailOnce] {
        sweep(fault, 1, |crashed, model| {
            crashed.restart();
            for call in 0.. {
                let disk = crashed.fork(call);
                let mut fired = false;
                for fault in [Fault::FailOnce, Fault::PowerCut] {
                    disk.inject(fault, call);
                    drop(Wal::open_or_create(disk.shared(), DIR, small()));
                    fired |= disk.fault_fired();
                    disk.restart();
                }
                let mut model = model.clone();
                let end = model.recover(&disk).unwrap().end();
                disk.power_cut();
                assert_eq!(model.recover(&disk).unwrap().end(), end);
                if !fired {
                    break;
                }
            }
        });
    }
}

#[test]
fn the_check_fails_on_a_disk_that_skips_syncs() {
    let failures = |weaken: fn(&SimDisk)| {
        let fails = |&seed: &u64| {
            let (disk, mut model) = (SimDisk::new(seed), Model::default());
            drop(create(&disk));
            weaken(&disk);
            model.run(&disk).unwrap();
            disk.power_cut();
            model.recover(&disk).is_err()
        };
        (0..20).filter(fails).count()
    };
    assert_eq!(failures(|_| {}), 0);
    assert!(failures(|disk| disk.skip_dir_syncs(true)) > 0);
    assert!(failures(|disk| disk.skip_file_syncs(|path| path.extension().is_some())) > 0);
}

#[test]
fn after_one_failed_write_or_sync_nothing_is_acknowledged_until_reopened() {
    for call in 0..3 {
        let disk = SimDisk::new(test_seed());
        let wal = create(&disk);
        let old = commit(&wal, &[10]);
        let (lsn, _) = append(&wal, 10).unwrap();
        disk.inject(Fault::FailOnce, call);
        assert!(matches!(wal.flush(lsn), Err(Error::Io { .. })));

        let calls = disk.calls();
        for outcome in [
            wal.flush(lsn),
            wal.flush(old[0].0),
            wal.flush_all().map(drop),
            append(&wal, 1).map(drop),
            wal.begin_checkpoint().map(drop),
            wal.release_before(lsn).map(drop),
            wal.work_ahead(),
        ] {
            assert!(matches!(outcome, Err(Error::Stopped { .. })), "{outcome:?}");
        }
        assert_eq!(disk.calls(), calls);
        drop(wal);
        let wal = open(&disk).unwrap();
        commit(&wal, &[10]);
        assert_eq!(read(&wal, Lsn(0))[0], old[0]);
    }
}

#[test]
fn a_block_behind_a_torn_one_never_comes_back() {
    let disk = SimDisk::new(test_seed());
    let wal = Wal::create(disk.shared(), DIR, small().with_buffer_bytes(1)).unwrap();
    for _ in 0..3 {
        append(&wal, 100).unwrap();
    }
    drop(wal);
    disk.damage(&files(&disk, ".log")[0], |bytes| bytes[100] ^= 1).unwrap();

    // The same record again makes the same block, which the old second block would follow.
    let again = commit(&open(&disk).unwrap(), &[100]);
    disk.power_cut();
    assert_eq!(read(&open(&disk).unwrap(), Lsn(0)), again);
}

#[test]
fn positions_never_go_back_after_the_whole_log_is_released() {
    let disk = SimDisk::new(test_seed());
    let mut end = create(&disk).end();
    // Every remainder of a segment, so that some ends fall exactly on a boundary.
    for len in 1900..2100 {
        let wal = open(&disk).unwrap();
        assert_eq!(wal.end(), end);
        end = commit(&wal, &[len])[0].0;
        wal.release_before(Lsn(u64::MAX)).unwrap();
        assert_eq!(files(&disk, ".log").len(), 1);
        assert!(files(&disk, ".spare").len() <= 2);
        append(&wal, 5).unwrap();
        disk.power_cut();
    }
}

#[test]
fn a_second_writer_or_creation_is_refused() {
    let disk = SimDisk::new(test_seed());
    let wal = create(&disk);
    assert!(matches!(open(&disk), Err(Error::Locked { .. })));
    assert_says(wal.flush(Lsn(1)), "the log ends at 0");
    assert_says(wal.append_bytes(RecordType::PAGES, b""), "use another");
    drop(wal);
    assert_says(Wal::create(disk.shared(), DIR, small()), "already holds a log");
    assert_says(Wal::create(disk.shared(), "other", small().with_segment_bytes(9)), "not 9 bytes");
    open(&disk).unwrap();
}

#[test]
fn a_full_disk_fails_appends_and_neither_a_flush_nor_the_record_that_frees_space() {
    for spare in (0..6000).step_by(97) {
        let disk = SimDisk::new(test_seed());
        let wal = create(&disk);
        disk.set_capacity(Some(disk.used_bytes() + spare));
        let mut history = History::new();
        let error = loop {
            match append(&wal, 65 + history.len() * 53 % 700) {
                Ok(record) => history.push(record),
                Err(error) => break error,
            }
            if history.len().is_multiple_of(3) {
                wal.flush(wal.end()).unwrap();
            }
        };
        assert!(error.is_shortage(), "{error}");
        wal.release_spares().unwrap();
        disk.set_capacity(Some(disk.used_bytes()));
        history.extend(commit(&wal, &[10]));
        disk.set_capacity(None);
        history.extend(commit(&wal, &[5000]));
        disk.power_cut();
        assert_eq!(read(&open(&disk).unwrap(), Lsn(0)), history);
    }
}

#[test]
fn a_flush_waits_out_a_passing_shortage_at_any_call() {
    for fault in Fault::PASSING {
        for call in 0..40 {
            let disk = SimDisk::new(test_seed());
            let wal = Wal::create(disk.shared(), DIR, small().with_buffer_bytes(9000)).unwrap();
            let history = vec![append(&wal, 8000).unwrap()];
            disk.inject(fault, call);
            wal.flush(wal.end()).unwrap();
            assert!(disk.fault_fired() || call > 20);
            disk.power_cut();
            assert_eq!(read(&open(&disk).unwrap(), Lsn(0)), history);
        }
    }
}
