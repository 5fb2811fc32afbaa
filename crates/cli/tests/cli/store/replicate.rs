//! Backups and standbys, beside a running writer.

use std::process::Stdio;

use highkey_deadline::Deadline;

use super::{Running, loaded, rows, scattered_rows, sound_prefix};
use crate::rig::{Ended, Rig};

fn replay(rig: &Rig, standby: &str, log: &[u8]) -> Ended {
    let _deadline = Deadline::start();
    rig.write("log", log);
    let log = std::fs::File::open(rig.path("log")).unwrap();
    rig.command(&format!("standby {standby}")).stdin(log).output().unwrap().into()
}

fn ship(rig: &Rig, arguments: &str) -> Vec<u8> {
    let _deadline = Deadline::start();
    let shipped = rig.command(&format!("ship {arguments}")).output().unwrap();
    assert!(shipped.status.success(), "{}", String::from_utf8_lossy(&shipped.stderr));
    shipped.stdout
}

fn position(rig: &Rig) -> u64 {
    rig.succeed("standby spare --position").out.trim().parse().unwrap()
}

#[test]
fn a_standby_follows_a_writer_through_cuts_and_is_promoted() {
    let rig = Rig::new();
    let load = "load db i - --key k:int8 --threads 4 --commit-every 1000 --cache 256KB";
    let mut writer = Running::start(&rig, load, Stdio::piped());
    writer.send(format!("k\n{}", scattered_rows(0..10_000)));
    writer.wait_for("committed", 10_000);
    std::thread::scope(|scope| {
        scope.spawn(|| writer.send(scattered_rows(10_000..40_000)));
        rig.succeed("backup db copy");
        rig.succeed("backup db spare --standby s");
    });
    assert!(sound_prefix(&rig, "copy") >= 10_000);

    // A live stream, whose standby is killed. The shipper then ends by itself.
    let start = position(&rig);
    let mut shipper = Running::start(&rig, "ship db s --follow", Stdio::null());
    let mut standby = Running::start(&rig, "standby spare", shipper.take_output());
    writer.send(scattered_rows(40_000..45_000));
    standby.wait_for("replayed", start + 1);
    rig.refuse("scan spare i", 1, &["in use"]);
    standby.kill();
    assert_eq!(shipper.finish(), (Some(0), String::new()));

    // A stream that is cut inside a frame, and then one from where the standby stands.
    writer.send(scattered_rows(45_000..50_000));
    writer.wait_for("committed", 50_000);
    let log = ship(&rig, "db s");
    assert_eq!(replay(&rig, "spare", &log[..log.len() - 100]).code, Some(0));
    assert!((10_000..50_000).contains(&sound_prefix(&rig, "spare")));
    let from = position(&rig);
    assert_eq!(replay(&rig, "spare", &ship(&rig, &format!("db s --from {from}"))).code, Some(0));
    assert_eq!(sound_prefix(&rig, "spare"), 50_000);
    assert!(rows(&rig, "markers db")[0].ends_with(&format!(" {from}")));

    writer.kill();
    rig.write("more.csv", format!("k\n{}", scattered_rows(50_000..50_010)));
    rig.refuse("load spare i more.csv", 1, &["standby", "promote"]);
    rig.succeed("standby spare --promote");
    rig.succeed("load spare i more.csv");
    assert_eq!(sound_prefix(&rig, "spare"), 50_010);
    rig.refuse("standby spare --position", 1, &["new backup"]);
}

#[test]
fn a_stream_that_is_not_the_primarys_does_no_harm() {
    let rig = loaded();
    rig.succeed("backup db spare --standby s");
    rig.succeed("load other i orders.csv --key id");
    rig.succeed("backup other unused --standby s");
    let before = position(&rig);
    for log in [ship(&rig, "other s"), rig.read("orders.csv").into_bytes()] {
        let ended = replay(&rig, "spare", &log);
        assert!(ended.code == Some(1) && ended.err.contains("stream"), "{}", ended.err);
    }
    assert_eq!(position(&rig), before);
}

#[test]
fn markers_are_listed_moved_and_released() {
    let rig = loaded();
    rig.succeed("backup db copy");
    rig.refuse("backup db copy", 1, &["not empty"]);
    assert!(rows(&rig, "markers db").is_empty());
    rig.refuse("ship db s", 1, &["no marker"]);

    rig.succeed("backup db spare --standby s");
    rig.succeed("load db i orders.csv");
    replay(&rig, "spare", &ship(&rig, "db s"));
    let reached = position(&rig);
    assert!(!rows(&rig, "markers db")[0].ends_with(&format!(" {reached}")));
    let moved = rows(&rig, &format!("markers db s --move-to {reached}"));
    assert!(moved[0].ends_with(&format!(" {reached}")));
    rig.refuse("markers db s --move-to 999999999999", 1, &["999999999999"]);
    rig.refuse("markers db t --release", 1, &["no marker"]);
    assert!(rows(&rig, "markers db s --release").is_empty());
}

#[test]
fn a_damaged_marker_is_named_and_can_be_released() {
    let rig = loaded();
    rig.succeed("backup db spare --standby s");
    rig.write("db/log/s.keep", "rubbish");
    rig.refuse("vacuum db", 1, &["s.keep", "release the marker"]);
    assert!(rows(&rig, "markers db s --release").is_empty());
    rig.succeed("vacuum db");
}
