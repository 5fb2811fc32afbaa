//! Keeps the promises of [`Disk`](crate::Disk) about names with the calls that Windows has.
//!
//! | On Windows | So |
//! |---|---|
//! | A removed file may keep its name until it is closed, and the name cannot be used meanwhile | It is first renamed to a scratch name, which listings leave out |
//! | A file that is open may not be replaced, and a virus scanner may hold any file for a moment | A refused rename is tried again for a while |
//! | No documented call syncs a folder | A new file is made in it and synced. NTFS keeps one journal of changes to names, so that commits those before it |
//!
//! A crash can leave scratch files. Whoever next locks their folder to write in it removes them.
//!
//! This is compiled everywhere, so that the simulated disk runs the code that Windows does.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::{Error, Result, wait_out_shortage};

/// How the name of a scratch file starts.
pub const SCRATCH: &str = "~highkey-";

/// The name of the lock that is taken again and again while others write in its folder.
pub const FREQUENT_LOCK: &str = "retention.lock";

/// The pauses double from a millisecond, and come to two seconds.
const RENAME_PAUSES: u32 = 11;
const SYNC_ATTEMPTS: u32 = 4;

/// The system's own calls.
pub trait Calls {
    /// Every name in a folder, sorted.
    fn list(&self, dir: &Path) -> Result<Vec<String>>;

    /// Renames a file, which may be open. It may fail if a file at `to` is.
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;

    /// Has a file go once it is closed.
    fn delete(&self, path: &Path) -> Result<()>;

    /// Makes an empty file, syncs it and closes it.
    fn create_synced(&self, path: &Path) -> Result<()>;
}

/// As [`Disk::list`](crate::Disk::list).
pub fn list(calls: &impl Calls, dir: &Path) -> Result<Vec<String>> {
    let mut names = calls.list(dir)?;
    names.retain(|name| !name.starts_with(SCRATCH));
    Ok(names)
}

/// As [`Disk::rename`](crate::Disk::rename).
pub fn rename(calls: &impl Calls, from: &Path, to: &Path) -> Result<()> {
    for pause in 0..RENAME_PAUSES {
        match calls.rename(from, to) {
            Err(error) if is_in_use(&error) => {
                std::thread::sleep(Duration::from_millis(1 << pause))
            }
            outcome => return outcome,
        }
    }
    calls.rename(from, to)
}

/// As [`Disk::remove`](crate::Disk::remove).
pub fn remove(calls: &impl Calls, path: &Path) -> Result<()> {
    let scratch = scratch_in(folder_of(path));
    let outcome = match rename(calls, path, &scratch) {
        // A new name may need space, and removing files is how a full disk is mended.
        Err(error) if error.is_out_of_space() => calls.delete(path),
        Err(error) => Err(error),
        Ok(()) => match wait_out_shortage(|| calls.delete(&scratch)) {
            // What cannot be deleted, such as a folder, must not stay hidden.
            Err(error) if calls.rename(&scratch, path).is_ok() => Err(error),
            _ => Ok(()),
        },
    };
    outcome.map_err(|error| match error {
        Error::Io { cause, .. } => Error::io("remove", path, cause),
        other => other,
    })
}

/// As [`Disk::sync_dir`](crate::Disk::sync_dir).
pub fn sync_dir(calls: &impl Calls, dir: &Path) -> Result<()> {
    for _ in 0..SYNC_ATTEMPTS {
        let scratch = scratch_in(dir);
        let synced = calls.create_synced(&scratch);
        let deleted = wait_out_shortage(|| calls.delete(&scratch));
        synced?;
        // If `remove_scratch` got there first, the system may have had no reason to sync the file.
        let kind = deleted.err().and_then(|error| error.io_kind());
        if !matches!(kind, Some(ErrorKind::NotFound | ErrorKind::PermissionDenied)) {
            return Ok(());
        }
    }
    let cause = std::io::Error::other("files that are made in it cannot be removed, or vanish");
    Err(Error::io("sync the folder", dir, cause))
}

/// Whether taking this lock exclusively is a time to [`remove_scratch`]. That also removes the file
/// of a [`sync_dir`] that is under way, which would run out of attempts if it happened often.
pub fn is_time_to_remove_scratch(lock: &Path) -> bool {
    !lock.ends_with(FREQUENT_LOCK)
}

/// Removes a folder's scratch files, as far as it can. Those that stay cost only space.
pub fn remove_scratch(calls: &impl Calls, dir: &Path) {
    for name in calls.list(dir).iter().flatten().filter(|name| name.starts_with(SCRATCH)) {
        let _ = calls.delete(&dir.join(name));
    }
}

/// The folder that holds a file.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn scratch_in(dir: &Path) -> PathBuf {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    dir.join(format!("{SCRATCH}{:x}-{:08x}", std::process::id(), COUNT.fetch_add(1, Relaxed)))
}

/// Windows reports an open target as it does a lack of permission.
fn is_in_use(error: &Error) -> bool {
    const ERROR_SHARING_VIOLATION: i32 = 32;
    let Error::Io { cause, .. } = error else { return false };
    cause.kind() == ErrorKind::PermissionDenied
        || cfg!(windows) && cause.raw_os_error() == Some(ERROR_SHARING_VIOLATION)
}
