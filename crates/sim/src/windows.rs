//! Windows' calls on names. What makes a [`Disk`] of them is the code that runs on Windows itself.

use std::cell::Cell;
use std::io::ErrorKind;
use std::path::Path;

use highkey_core::windows_names::Calls;
use highkey_core::{Disk, OpenMode, Result};

use crate::SimDisk;
use crate::machine::Call;

thread_local!(static CHOSEN: Cell<bool> = const { Cell::new(false) });

/// Runs `work`. The disks that this thread makes meanwhile, and their forks, have the strictest rules
/// that Windows documents:
///
/// - A deleted file keeps its name until it is closed. The name cannot be opened or reused, and its
///   folder cannot be removed.
/// - A rename cannot replace a file that is open.
/// - A locked file cannot be written through another handle, nor read if the lock is exclusive.
/// - A folder cannot be synced. Syncing a file makes its name durable.
///
/// One more rule is how NTFS's journal works, and not a promise of Windows: once a name is durable,
/// so is every earlier change to a name.
pub fn as_on_windows<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            CHOSEN.set(self.0);
        }
    }
    let _restore = Restore(CHOSEN.replace(true));
    work()
}

pub(crate) fn is_chosen() -> bool {
    CHOSEN.get()
}

pub(crate) struct Windows<'a>(pub(crate) &'a SimDisk);

impl Calls for Windows<'_> {
    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        self.0.call(Call::Open, "list", dir, |machine| {
            Ok(machine.tree.list(machine.tree.find_dir(dir)?))
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.0.call(Call::Grow, "rename", from, |machine| match machine.tree.find(to) {
            Ok(target) if machine.is_open(target) => Err(ErrorKind::PermissionDenied.into()),
            _ => machine.tree.rename(from, to),
        })
    }

    fn delete(&self, path: &Path) -> Result<()> {
        self.0.call(Call::Other, "remove", path, |machine| {
            match machine.is_open(machine.tree.find_file(path)?) {
                true => machine.tree.delete_on_close(path),
                false => machine.tree.remove(path),
            }
        })
    }

    fn create_synced(&self, path: &Path) -> Result<()> {
        self.0.open(path, OpenMode::Create)?.sync()
    }
}
