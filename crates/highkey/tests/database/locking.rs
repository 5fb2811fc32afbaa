//! A database's hold on its folder, on the real file system.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use highkey::{Error, Source};
use highkey_deadline::Deadline;

use super::*;

const HOLD: &str = "HIGHKEY_TEST_HOLD";
const WANDER: &str = "HIGHKEY_TEST_WANDER";

/// The test runs itself a second time, as the other process.
#[test]
fn a_folder_is_refused_while_another_process_has_it_and_opens_after_a_kill() {
    let _deadline = Deadline::start();
    if let Some(folder) = std::env::var_os(HOLD) {
        let db = Database::open(folder).unwrap();
        db.create_index("wide", "n:int4").unwrap().insert(1, 1).unwrap();
        db.commit().unwrap();
        println!("\nholding");
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return;
    }
    let temp = tempfile::tempdir().unwrap();
    let folder = temp.path().join("made/on/demand");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--nocapture", "locking::a_folder_is_refused"]).env(HOLD, &folder);
    let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "holding"));

    assert!(matches!(Database::open(&folder), Err(Error::Locked { .. })));
    assert!(matches!(Options::new().open_read_only(&folder), Err(Error::Locked { .. })));
    Source::new(&folder).backup(temp.path().join("backup")).unwrap();
    expect_wide(&Database::open(temp.path().join("backup")).unwrap(), [1]);

    holder.kill().unwrap();
    holder.wait().unwrap();
    let db = Database::open(&folder).unwrap();
    assert!(matches!(Database::open(&folder), Err(Error::Locked { .. })));
    expect_wide(&db, [1]);
}

#[test]
fn the_lock_is_free_after_a_failed_open_and_after_closing_beside_spawns() {
    let _deadline = Deadline::start();
    let (folder, done) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                Command::new("true").status().unwrap();
            }
        });
        let outcome = (0..25).try_for_each(|_| {
            let failed = Options::new().with_cache_bytes(1).open(&folder);
            if !matches!(failed, Err(Error::InvalidInput(_))) {
                return failed.map(drop).and(Err(Error::Closed));
            }
            Database::open(&folder)?.close()
        });
        done.store(true, Relaxed);
        outcome.unwrap();
    });
}

/// The test runs itself a second time, since a working directory belongs to the whole process.
#[test]
fn a_database_stays_in_its_folder_when_the_working_directory_changes() {
    let _deadline = Deadline::start();
    if std::env::var_os(WANDER).is_some() {
        let db = Database::open("db").unwrap();
        let source = Source::new("db");
        std::env::set_current_dir("elsewhere").unwrap();
        db.create_index("wide", "n:int4").unwrap().insert(1, 1).unwrap();
        db.close().unwrap();
        source.backup("../backup").unwrap();
        return;
    }
    let temp = tempfile::tempdir().unwrap();
    let namesake = temp.path().join("elsewhere/db");
    std::fs::create_dir_all(&namesake).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg("locking::a_database_stays").env(WANDER, "").current_dir(&temp);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert_eq!(std::fs::read_dir(namesake).unwrap().count(), 0);
    for folder in ["db", "backup"] {
        expect_wide(&Database::open(temp.path().join(folder)).unwrap(), [1]);
    }
}
