//! The files that options name for reports, traces and exports.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The one name of the file that `option` is to write. Refuses one that has no folder to go in.
pub(crate) fn check(option: &str, path: &Path) -> Result<PathBuf> {
    resolve(path).filter(|resolved| !resolved.is_dir()).with_context(|| {
        format!("{}: {option} needs a file's name, in a folder that exists", cannot_write(path))
    })
}

/// The one name of a file that need not exist yet; none if its folder does not.
pub(crate) fn resolve(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    })
}

pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| cannot_write(path))
}

pub(crate) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
