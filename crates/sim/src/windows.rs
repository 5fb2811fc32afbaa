//! Windows' calls on names. What makes a [`Disk`] of them is the code that runs on Windows itself.

use std::io::ErrorKind;
use std::path::Path;

use highkey_core::windows_names::Calls;
use highkey_core::{Disk, OpenMode, Result};

use crate::SimDisk;
use crate::machine::Call;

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
