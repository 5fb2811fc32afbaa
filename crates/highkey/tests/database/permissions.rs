//! Permissions never widen, and a database needs no more of them than its work does.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use highkey::{Error, Result, Source};
use highkey_core::{DiskFile, FileLock, LockMode, OpenMode};

use super::*;

/// The folder and all within it.
fn tree(folder: &Path) -> Vec<PathBuf> {
    let within =
        fs::read_dir(folder).into_iter().flatten().flat_map(|it| tree(&it.unwrap().path()));
    within.chain([folder.to_owned()]).collect()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn make_private(path: &Path) {
    fs::set_permissions(path, Permissions::from_mode(mode(path) & 0o700)).unwrap();
}

/// Makes every kind of file anew.
fn churn(folder: &Path) -> Database {
    let db = Options::new().with_log_segment_bytes(64 << 10).open(folder).unwrap();
    let index = db.ensure_index("wide", "key:text").unwrap();
    (0..300).for_each(|n| _ = index.insert(key(n), 0).unwrap());
    index.reindex(index.options()).unwrap();
    db.checkpoint().unwrap();
    index.reindex(index.options()).unwrap();
    db
}

#[test]
fn a_private_database_stays_private_and_so_is_its_backup() {
    let scratch = tempfile::tempdir().unwrap();
    let [folder, backup, standby] = ["db", "backup", "standby"].map(|it| scratch.path().join(it));
    drop(churn(&folder));
    tree(&folder).iter().for_each(|path| make_private(path));

    let db = churn(&folder);
    db.create_index("new", "n:int4").unwrap();
    db.source().backup(&backup).unwrap();
    fs::create_dir(&standby).unwrap();
    db.source().backup_for_standby(&standby, "it").unwrap();
    drop((highkey::Standby::open(&standby).unwrap(), churn(&backup)));
    for path in [folder, backup, standby].iter().flat_map(|folder| tree(folder)) {
        assert_eq!(mode(&path), if path.is_dir() { 0o700 } else { 0o600 }, "{}", path.display());
    }
}

#[test]
fn a_file_that_alone_was_made_private_hands_that_on() {
    for suffix in [".index", ".log", "control"] {
        let scratch = tempfile::tempdir().unwrap();
        let [folder, backup] = ["db", "backup"].map(|it| scratch.path().join(it));
        let chosen = |folder: &Path| {
            tree(folder).into_iter().filter(move |path| path.to_str().unwrap().ends_with(suffix))
        };
        drop(churn(&folder));
        chosen(&folder).for_each(|path| make_private(&path));
        drop(churn(&folder));
        Source::new(&folder).backup(&backup).unwrap();
        for folder in [folder, backup] {
            let modes: Vec<_> = chosen(&folder).map(|path| mode(&path)).collect();
            assert!(
                !modes.is_empty() && modes.iter().all(|&it| it == 0o600),
                "{suffix}: {modes:?}"
            );
        }
    }
}

/// A disk whose root cannot be read, and on which `/db` may be mounted read-only.
#[derive(Debug)]
struct Restricted {
    disk: SimDisk,
    is_read_only: bool,
}

impl Restricted {
    fn allow(&self, path: &Path, writes: bool) -> Result<()> {
        let refusal = match path {
            _ if path == Path::new("/") => ErrorKind::PermissionDenied,
            _ if writes && self.is_read_only && path.starts_with(FOLDER) => {
                ErrorKind::ReadOnlyFilesystem
            }
            _ => return Ok(()),
        };
        Err(Error::io("open", path, io::Error::from(refusal)))
    }
}

impl Disk for Restricted {
    fn open(&self, path: &Path, mode: OpenMode) -> Result<Box<dyn DiskFile>> {
        self.allow(path, mode != OpenMode::Read).and_then(|()| self.disk.open(path, mode))
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        self.allow(path, true).and_then(|()| self.disk.create_dir(path))
    }

    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        self.allow(dir, false).and_then(|()| self.disk.list(dir))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.allow(to, true).and_then(|()| self.disk.rename(from, to))
    }

    fn remove(&self, path: &Path) -> Result<()> {
        self.allow(path, true).and_then(|()| self.disk.remove(path))
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        self.allow(dir, false).and_then(|()| self.disk.sync_dir(dir))
    }

    fn lock(&self, path: &Path, mode: LockMode) -> Result<Box<dyn FileLock>> {
        self.allow(path, mode == LockMode::Exclusive).and_then(|()| self.disk.lock(path, mode))
    }
}

#[test]
fn a_database_is_made_under_an_unreadable_parent_and_backed_up_from_a_read_only_mount() {
    let bench = Bench::new(Layout::Packed);
    let restricted = |is_read_only| Arc::new(Restricted { disk: bench.disk.clone(), is_read_only });
    let db = bench.options.clone().with_disk(restricted(false)).open(FOLDER).unwrap();
    bench.wide(&db, 0..100);
    highkey_stress::kill(&bench.disk, db);

    let source = Source::on_disk(restricted(true), FOLDER);
    source.backup("/backup").unwrap();
    expect_wide(&bench.options.open("/backup").unwrap(), 0..100);
    expect_error(source.backup_for_standby("/standby", "it"), "read-only");
    assert_eq!(bench.files("/standby", ""), [""; 0]);
}

#[test]
fn a_backup_that_fails_at_any_call_removes_what_it_made_and_nothing_else() {
    let bench = Bench::new(Layout::Packed);
    drop(bench.wide(&bench.open(), 0..10));
    bench.disk.create_dir("/empty".as_ref()).unwrap();
    for target in ["/empty", "/new/backup"] {
        let mut tidy = 0;
        for call in 0.. {
            let disk = bench.disk.fork(call);
            disk.inject(highkey_sim::Fault::FailOnce, call);
            let outcome = Source::on_disk(disk.shared(), FOLDER).backup(target);
            if !disk.fault_fired() {
                break;
            }
            let control = disk.read_file(format!("{target}/control"));
            // Only removing the marker can fail after the copy is whole.
            if outcome.is_err() && control.is_err() {
                assert_eq!(disk.list("/".as_ref()).unwrap(), ["db", "empty"], "call {call}");
                assert_eq!(disk.list("/empty".as_ref()).unwrap(), [""; 0], "call {call}");
                tidy += 1;
            }
        }
        assert!(tidy > 40, "{tidy}");
    }
}
