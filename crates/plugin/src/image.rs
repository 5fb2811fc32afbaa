//! Inspects a library's bytes before any of its code can run.
//!
//! The system's loader maps what the headers promise and dies of a bus error if the file is
//! shorter, as it is while a linker still writes it. This guards against such accidents, not
//! against malice.

use std::env::consts;
use std::path::Path;

use highkey_policy::abi::{ENTRY_SUFFIX, GENERIC_ENTRY};
use object::{Architecture, BinaryFormat, File, Object, ObjectKind, ObjectSegment};

use crate::LoadError;

/// Checks that `bytes` are a whole library, and returns the name of its entry point.
pub(crate) fn inspect(path: &Path, bytes: &[u8]) -> Result<String, LoadError> {
    let file = File::parse(bytes).map_err(unreadable)?;
    check_headers(&file, bytes.len() as u64).map_err(LoadError::NotALibrary)?;
    choose_entry(path, exports(&file).map_err(unreadable)?)
}

fn unreadable(error: object::Error) -> LoadError {
    LoadError::NotALibrary(error.to_string())
}

fn check_headers(file: &File<'_>, length: u64) -> Result<(), String> {
    if file.kind() != ObjectKind::Dynamic {
        return Err("it is a program or an object file".to_owned());
    }
    // The system's loader would report only that there is no such file.
    let native = match consts::ARCH {
        "x86_64" => Some(Architecture::X86_64),
        "aarch64" => Some(Architecture::Aarch64),
        _ => None,
    };
    if native.is_some_and(|native| native != file.architecture()) {
        return Err(format!("it is for {:?}", file.architecture()));
    }
    let ranges = file.segments().map(|segment| segment.file_range());
    let promised = ranges.map(|(start, size)| start.saturating_add(size)).max().unwrap_or(0);
    if promised > length {
        return Err(format!("it has {length} bytes, and its headers describe {promised}"));
    }
    Ok(())
}

fn exports(file: &File<'_>) -> object::Result<Vec<String>> {
    let prefix = if file.format() == BinaryFormat::MachO { "_" } else { "" };
    let mut names = Vec::new();
    for export in file.exports()? {
        if let Some(name) = export?.name().into_name() {
            names.extend(String::from_utf8_lossy(name).strip_prefix(prefix).map(str::to_owned));
        }
    }
    Ok(names)
}

/// A library that links other policies in exports their entry points too, so the one named after
/// the file comes first. A renamed file still loads if it has only one.
fn choose_entry(path: &Path, mut exports: Vec<String>) -> Result<String, LoadError> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = file_name.split('.').next().unwrap_or_default();
    let named =
        stem.strip_prefix(consts::DLL_PREFIX).unwrap_or(stem).replace('-', "_") + ENTRY_SUFFIX;
    if let Some(entry) = [&named, GENERIC_ENTRY].iter().find(|&&e| exports.iter().any(|x| x == e)) {
        return Ok((*entry).to_owned());
    }
    exports.retain(|name| name.ends_with(ENTRY_SUFFIX));
    match <[String; 1]>::try_from(exports) {
        Ok([only]) => Ok(only),
        Err(_) => Err(LoadError::NoEntry(named)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(library: &str, exports: &[&str]) -> Option<String> {
        let path = [consts::DLL_PREFIX, library, consts::DLL_SUFFIX].concat();
        choose_entry(path.as_ref(), exports.iter().map(|&name| name.to_owned()).collect()).ok()
    }

    #[test]
    fn the_entry_is_the_named_one_then_the_generic_one_then_the_only_one() {
        let all = ["a_highkey_entry", "b_c_highkey_entry", "highkey_entry"];
        assert_eq!(choose("b-c", &all).as_deref(), Some("b_c_highkey_entry"));
        assert_eq!(choose("renamed", &all).as_deref(), Some("highkey_entry"));
        assert_eq!(choose("renamed", &all[..1]).as_deref(), Some("a_highkey_entry"));
        assert_eq!(choose("renamed", &all[..2]), None);
    }
}
