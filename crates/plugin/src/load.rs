//! Loads a library's policy.
//!
//! Invariants:
//!
//! - The system only ever maps a private copy. It would answer a path it has seen with the old
//!   code, and crash if a mapped file were overwritten.
//! - Every symbol is bound at once, so a missing one is an error here and not a crash in a split.
//! - Nothing is unloaded: a thread may still have to run a plugin's thread-local destructors.
#![allow(unsafe_code)]

use std::env::consts::DLL_SUFFIX;
use std::error::Error as _;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;

use dashmap::DashMap;
use highkey_policy::abi::{self, Entry};
use highkey_policy::{Definition, SettingError};
use libloading::Library;
use tempfile::TempPath;

use crate::{LoadError, image};

/// What is loaded, by a hash of the file's bytes and entry point. As nothing is unloaded, a
/// program that makes the same chain again and again would otherwise grow for ever.
static LOADED: LazyLock<DashMap<u64, Definition>> = LazyLock::new(DashMap::new);

/// Loads a library once for each content, so that a rebuilt file is loaded anew and an unchanged
/// one is not.
pub(crate) fn load(path: &Path) -> Result<Definition, LoadError> {
    // Reading a pipe or a device might never end.
    if !fs::metadata(path).map_err(LoadError::Read)?.is_file() {
        return Err(LoadError::NotALibrary("it is not a plain file".to_owned()));
    }
    // Read once, so that the bytes checked are the bytes run even if the file is being rebuilt.
    let bytes = fs::read(path).map_err(LoadError::Read)?;
    let entry = image::inspect(path, &bytes)?;

    let mut hasher = DefaultHasher::new();
    (&bytes, &entry).hash(&mut hasher);
    let fingerprint = hasher.finish();
    if let Some(definition) = LOADED.get(&fingerprint) {
        return Ok(definition.clone());
    }
    let definition = import(&bytes, &entry)?.with_reload(move || {
        let failed = |cause| SettingError::new(format!("cannot load its library again: {cause}"));
        import(&bytes, &entry).map_err(failed)
    });
    LOADED.insert(fingerprint, definition.clone());
    Ok(definition)
}

/// The file goes when the path is dropped; a mapping of it stays valid.
fn private_copy(bytes: &[u8]) -> io::Result<TempPath> {
    let mut builder = tempfile::Builder::new();
    // Long enough that no name comes twice, which the system would take for the earlier library.
    let mut copy =
        builder.prefix("highkey-plugin-").rand_bytes(20).suffix(DLL_SUFFIX).tempfile()?;
    copy.write_all(bytes)?;
    Ok(copy.into_temp_path())
}

fn import(bytes: &[u8], entry: &str) -> Result<Definition, LoadError> {
    let copy = private_copy(bytes).map_err(LoadError::Copy)?;
    // The error itself only names the call. The system's reason is its source.
    let refused = |error: libloading::Error| {
        LoadError::Loader(error.source().map_or_else(|| error.to_string(), ToString::to_string))
    };
    let library: &'static Library = Box::leak(Box::new(open(&copy).map_err(refused)?));
    // SAFETY: a symbol of this name is an `Entry`, by the plugin interface.
    let entry = unsafe { library.get::<Entry>(entry) }.map_err(refused)?;
    // SAFETY: the caller trusts the plugin to keep the interface, and it is never unloaded.
    unsafe { abi::import(entry()) }.map_err(LoadError::Descriptor)
}

#[cfg(unix)]
fn open(copy: &Path) -> Result<Library, libloading::Error> {
    use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
    // SAFETY: this runs the library's initialisers, which the caller trusts by naming it.
    unsafe { unix::Library::open(Some(copy), RTLD_NOW | RTLD_LOCAL) }.map(Library::from)
}

#[cfg(not(unix))]
fn open(copy: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: this runs the library's initialisers, which the caller trusts by naming it.
    unsafe { Library::new(copy) }
}
