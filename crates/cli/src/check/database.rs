//! Checks the indexes of a database, without changing it.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;
use highkey::{CheckDepth, Database, Error};
use highkey_print::{counted, printable};

use crate::store::open::{CacheOption, chosen_names, find_index};
use crate::{output, progress};

/// Prints each index's faults, or else what was verified. Returns whether all are sound.
pub(super) fn check(
    path: &Path,
    index: Option<&str>,
    cache: &CacheOption,
    depth: CheckDepth,
) -> Result<bool> {
    let db = cache.options().open_read_only(path)?;
    let (mut names, mut tables, mut faults) = (chosen_names(&db, index), db.table_names(), 0);
    tables.retain(|table| index.is_none_or(|name| name == table));
    if let (Some(_), [table]) = (index, &tables[..]) {
        let is_part =
            |name: &String| name.strip_prefix(table).is_some_and(|it| it.starts_with(['#', '/']));
        names.extend(db.index_names().into_iter().filter(is_part));
    }
    if names.is_empty() {
        output::note("the database has no index");
    }
    let trees = names.iter().map(|name| (name, check_index(&db, name, depth)));
    for (name, checked) in trees.chain(tables.iter().map(|name| (name, check_table(&db, name)))) {
        let (lines, found) = match checked {
            // A file that will not open is a finding too, and the others still get their turn.
            Err(error) if error.downcast_ref().is_some_and(is_finding) => {
                (vec![error.to_string()], 1)
            }
            checked => checked?,
        };
        faults += found;
        let mut lines = lines.iter().map(|line| printable(&format!("{name}: {line}")).into_owned());
        output::results(|out| lines.try_for_each(|line| writeln!(out, "{line}")))?;
    }
    if faults > 0 {
        output::results(|out| writeln!(out, "{} found", counted(faults as u64, "fault")))?;
    }
    Ok(faults == 0)
}

/// Whether the error is about the index, and not about the machine that is checking it.
fn is_finding(error: &Error) -> bool {
    match error {
        Error::Io { cause, .. } => cause.kind() == ErrorKind::NotFound,
        error => !error.is_shortage(),
    }
}

/// What to print, and the number of faults.
fn check_index(db: &Database, name: &str, depth: CheckDepth) -> Result<(Vec<String>, usize)> {
    let (index, _spinner) = (find_index(db, name)?, progress::spinner("checking"));
    let (report, file) = (index.check(depth)?, index.path()?);
    if report.is_sound() {
        return Ok((vec![report.to_string()], 0));
    }
    let lines = report.faults.iter().map(|fault| format!("{}: {fault}", file.display()));
    Ok((lines.collect(), report.faults.len()))
}

/// The same, for whether a table's trees agree.
fn check_table(db: &Database, name: &str) -> Result<(Vec<String>, usize)> {
    let _spinner = progress::spinner("checking");
    let report = db.check_table(name)?;
    Ok((report.to_string().lines().map(str::to_owned).collect(), report.faults.len()))
}
