//! A writer that is killed, and its rivals.

use std::process::Stdio;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::{Running, scattered_rows, sound_prefix, stat};
use crate::rig::Rig;

const ROWS: u64 = 60_000;

/// `HIGHKEY_KILLS` sets the number of rounds.
#[test]
fn a_killed_load_keeps_every_row_that_it_reported() {
    let mut random = Pcg64::seed_from_u64(highkey_core::test_seed());
    let rounds = std::env::var("HIGHKEY_KILLS").map_or(4, |text| text.parse().unwrap());
    let (rig, table) = (Rig::new(), format!("k\n{}", scattered_rows(0..ROWS)));
    rig.write("t.csv", &table);
    for round in 0..rounds {
        let (db, cache) = (format!("db{round}"), ["256KB", "64MB"][round % 2]);
        let load = |file| {
            format!(
                "load {db} i {file} --key k:int8 --threads 4 --commit-every 1000 --cache {cache}"
            )
        };
        // Its input stays open, so it cannot finish before it is killed.
        let mut writer = Running::start(&rig, &load("-"), Stdio::piped());
        let mut reported = 1000 * random.random_range(1..ROWS / 1500);
        std::thread::scope(|scope| {
            let (mut input, table) = (writer.input.take().unwrap(), table.as_bytes());
            let feeder = scope.spawn(move || (std::io::Write::write_all(&mut input, table), input));
            writer.wait_for("committed", reported);
            std::thread::sleep(Duration::from_micros(random.random_range(0..8000)));
            writer.kill();
            drop(feeder.join());
        });
        while let Some(later) = writer.next_number("committed") {
            reported = later;
        }
        let found = sound_prefix(&rig, &db);
        assert!(found >= reported, "round {round}: {reported} reported, {found} found");

        rig.succeed(&format!("{} --first-tid 0", load("t.csv")));
        assert_eq!(stat(&rig, &format!("{db} i"), "rows"), ROWS);
        std::fs::remove_dir_all(rig.path(&db)).unwrap();
    }
}

#[test]
fn a_second_process_is_refused_until_the_first_is_killed() {
    let rig = Rig::new();
    let load = "load db i - --key k:int8 --commit-every 200";
    let mut writer = Running::start(&rig, load, Stdio::piped());
    writer.send(format!("k\n{}", scattered_rows(0..200)));
    writer.wait_for("committed", 200);
    for line in ["load db other orders.csv --key id", "scan db i", "vacuum db", "check db"] {
        rig.refuse(line, 1, &["in use by another process"]);
    }
    rig.succeed("waldump db --summary");
    writer.kill();
    rig.succeed("load db other orders.csv --key id");
    assert_eq!(sound_prefix(&rig, "db"), 200);
}
