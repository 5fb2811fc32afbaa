//! The files that `compare` writes besides its results.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use highkey_lab::report::{Report, TraceWriter};
use highkey_lab::{Rows, Run};
use highkey_print::thousands;

use super::Args;
use crate::caveats::{self, AmbiguousFloats};
use crate::output::{self, usage};

/// Refuses, before any work, a file that has no folder to go in or would replace another in use.
pub(super) fn check_paths(args: &Args) -> Result<()> {
    let mut taken: Vec<_> =
        resolve(&args.file).map(|path| ("the input", path)).into_iter().collect();
    let outputs = [
        ("--html", &args.html),
        ("--svg", &args.svg),
        ("--trace", &args.trace),
        ("--export", &args.export),
    ];
    for (option, path) in outputs {
        let Some(path) = path else { continue };
        let Some(resolved) = resolve(path).filter(|resolved| !resolved.is_dir()) else {
            bail!("{}: {option} needs a file's name, in a folder that exists", cannot_write(path));
        };
        if let Some((other, _)) = taken.iter().find(|(_, other)| *other == resolved) {
            let path = path.display();
            return Err(usage(format_args!("{option} and {other} are both {path}; name another")));
        }
        taken.push((option, resolved));
    }
    Ok(())
}

/// The one name of a file that need not exist yet; none if its folder does not.
pub(crate) fn resolve(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    })
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

pub(super) struct Files<'a> {
    args: &'a Args,
    trace: Option<(&'a Path, TraceWriter<File>)>,
}

impl<'a> Files<'a> {
    pub(super) fn open(args: &'a Args) -> Result<Files<'a>> {
        let trace = args.trace.as_deref().map(|path| {
            let writer = File::create(path).and_then(TraceWriter::new);
            writer.map(|writer| (path, writer)).with_context(|| cannot_write(path))
        });
        Ok(Files { args, trace: trace.transpose()? })
    }

    /// Writes what needs a run's index or splits, so that those need not be kept.
    pub(super) fn add(&mut self, run: &Run, rows: &Rows) -> Result<()> {
        if let Some((path, writer)) = &mut self.trace {
            writer.add_run(run).with_context(|| cannot_write(path))?;
        }
        if let Some(path) = &self.args.export {
            run.index.export_with(path, self.args.checksums.checksums())?;
            let pages = thousands(run.outcome.pages);
            output::note(format_args!("exported {pages} pages to {}", path.display()));
            caveats::warn_of_export(rows.schema());
            if let Some(mut floats) = AmbiguousFloats::of(rows.schema()) {
                rows.sorted().for_each(|entry| floats.add(entry.key));
                floats.warn();
            }
        }
        Ok(())
    }

    pub(super) fn finish(self, report: &Report) -> Result<()> {
        if let Some((path, writer)) = self.trace {
            writer.finish().with_context(|| cannot_write(path))?;
        }
        if let Some(path) = &self.args.html {
            fs::write(path, report.html()).with_context(|| cannot_write(path))?;
        }
        if let Some(path) = &self.args.svg {
            fs::write(path, report.leaf_map_svg()).with_context(|| cannot_write(path))?;
        }
        Ok(())
    }
}
