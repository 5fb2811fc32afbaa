//! The names in a database's folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use highkey_core::{Disk, FileId, FileLock, LockMode, Result, sync_name_of_dir};

use super::descriptors::Descriptors;

const INDEX_SUFFIX: &str = ".index";
const SPILL_SUFFIX: &str = ".spill";

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) path: PathBuf,
    /// The same disk, as the cache of open files that it is.
    pub(crate) descriptors: Arc<Descriptors>,
}

impl Folder {
    pub(crate) fn new(disk: Arc<dyn Disk>, path: &Path) -> Folder {
        Folder::with_open_files(disk, path, 1)
    }

    pub(crate) fn with_open_files(disk: Arc<dyn Disk>, path: &Path, most: usize) -> Folder {
        let descriptors = Arc::new(Descriptors::new(disk, most));
        Folder { path: descriptors.anchor(path), disk: descriptors.clone(), descriptors }
    }

    pub(crate) fn mark(&self) -> PathBuf {
        self.path.join("synced")
    }

    pub(crate) fn reserve(&self) -> PathBuf {
        self.path.join("reserve")
    }

    pub(crate) fn lock_file(&self) -> PathBuf {
        self.path.join("lock")
    }

    pub(crate) fn control(&self) -> PathBuf {
        self.path.join("control")
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.path.join("log")
    }

    pub(crate) fn index(&self, file: FileId) -> PathBuf {
        self.path.join(format!("{file}{INDEX_SUFFIX}"))
    }

    pub(crate) fn spill(&self, number: u64) -> PathBuf {
        self.path.join(format!("{number}{SPILL_SUFFIX}"))
    }

    pub(crate) fn lock(&self, mode: LockMode) -> Result<Box<dyn FileLock>> {
        self.disk.lock(&self.lock_file(), mode)
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.disk.sync_dir(&self.path)
    }

    /// Durably creates the folder, with permissions like `model`'s if there is one, and any above it
    /// that are missing. Those above it are added to `made`, innermost first.
    pub(crate) fn create(&self, model: Option<&Path>, made: &mut Vec<PathBuf>) -> Result<()> {
        let parent = match self.path.parent() {
            None => return Ok(()),
            Some(parent) if parent.as_os_str().is_empty() => Path::new("."),
            Some(parent) => parent,
        };
        let create = || match model {
            Some(model) => self.disk.create_dir_like(&self.path, model),
            None => self.disk.create_dir(&self.path),
        };
        if if_found(create())?.is_none() {
            if parent != self.path {
                made.push(parent.to_owned());
                Folder::new(self.disk.clone(), parent).create(None, made)?;
            }
            create()?;
        }
        sync_name_of_dir(&*self.disk, &self.path)
    }

    pub(crate) fn holds_indexes(&self) -> Result<bool> {
        Ok(self.disk.list(&self.path)?.iter().any(|name| numbered(name, INDEX_SUFFIX).is_some()))
    }

    /// Removes what a crash left behind: sort files, and index files that are not `wanted`.
    pub(crate) fn sweep(&self, wanted: impl Fn(FileId) -> bool) -> Result<()> {
        let mut names = self.disk.list(&self.path)?;
        names.retain(|name| {
            numbered(name, SPILL_SUFFIX).is_some()
                || numbered(name, INDEX_SUFFIX).is_some_and(|file| !wanted(FileId(file)))
        });
        names.iter().try_for_each(|name| self.disk.remove(&self.path.join(name)))
    }
}

/// The file that [`Folder::index`] gives this path.
pub(crate) fn index_file(path: &Path) -> Option<FileId> {
    numbered(path.file_name()?.to_str()?, INDEX_SUFFIX).map(FileId)
}

/// The number in a name that we would have made, spelled exactly so.
fn numbered(name: &str, suffix: &str) -> Option<u32> {
    let digits = name.strip_suffix(suffix)?;
    digits.parse().ok().filter(|number: &u32| number.to_string() == digits)
}

pub(crate) fn if_found<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => Ok(None),
        outcome => outcome.map(Some),
    }
}
