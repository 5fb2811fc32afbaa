//! libpq's password file and service file.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::Error;

/// The password on the first line that matches a host, port, database and user. The error says why
/// the file was ignored.
pub(super) fn password(file: &Path, wanted: [&str; 4]) -> Result<Option<String>, String> {
    let ignored = |why: &dyn std::fmt::Display| format!("{} was ignored: {why}", file.display());
    // On Windows, libpq trusts the folder to be private.
    #[cfg(unix)]
    if fs::metadata(file).map_err(|cause| ignored(&cause))?.permissions().mode() & 0o077 != 0 {
        return Err(ignored(&"others can read it, so run chmod 600 on it"));
    }
    let text = fs::read_to_string(file).map_err(|cause| ignored(&cause))?;
    let mut lines = text.lines().filter(|line| !line.starts_with('#')).map(fields);
    let matches = |line: &Vec<String>| {
        line.len() > 4 && line.iter().zip(wanted).all(|(field, it)| field == "*" || field == it)
    };
    Ok(lines.find(matches).map(|mut line| line.swap_remove(4)))
}

/// Splits at colons. A backslash escapes the next character.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut chars) = (Vec::new(), String::new(), line.chars());
    while let Some(c) = chars.next() {
        match c {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(chars.next().unwrap_or(c)),
            _ => field.push(c),
        }
    }
    fields.push(field);
    fields
}

/// The settings under `[name]` in the first of `files` that has it.
pub(super) fn service<'a>(
    files: impl Iterator<Item = &'a String>,
    name: &str,
) -> Result<Vec<(String, String)>, Error> {
    for text in files.filter_map(|file| fs::read_to_string(file).ok()) {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
        if lines.any(|line| line == format!("[{name}]")) {
            let section = lines.take_while(|line| !line.starts_with('['));
            let pairs = section.filter_map(|line| line.split_once('='));
            return Ok(pairs.map(|(key, value)| (key.into(), value.into())).collect());
        }
    }
    Err(Error::Settings(format!("no service file that can be read defines the service {name:?}")))
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::connect) fn private(folder: &Path, text: &str) -> std::path::PathBuf {
        let file = folder.join("pgpass");
        fs::write(&file, text).unwrap();
        #[cfg(unix)]
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        file
    }

    #[test]
    #[cfg(unix)]
    fn the_first_matching_line_of_a_private_file_counts() {
        let folder = tempfile::tempdir().unwrap();
        let file =
            private(folder.path(), "#*:*:*:*:no\nh:1:d:v:no\r\n*:1:*:u:a\\:b\\\\\r\n*:*:*:*:no");
        assert_eq!(password(&file, ["h", "1", "d", "u"]), Ok(Some("a:b\\".into())));
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        assert!(password(&file, ["h", "1", "d", "u"]).unwrap_err().contains("chmod 600"));
    }
}
