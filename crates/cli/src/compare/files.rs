//! The files that `compare` writes besides its results.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use highkey_lab::report::{Report, TraceWriter};
use highkey_lab::{Rows, Run};
use highkey_print::thousands;

use super::Args;
use crate::caveats::{self, AmbiguousFloats};
use crate::destination::{self, cannot_write};
use crate::output::{self, usage};

/// Refuses, before any work, a file that has no folder to go in or would replace another in use.
pub(super) fn check_paths(args: &Args) -> Result<()> {
    let mut taken: Vec<_> =
        destination::resolve(&args.file).map(|path| ("the input", path)).into_iter().collect();
    let outputs = [
        ("--html", &args.html),
        ("--svg", &args.svg),
        ("--trace", &args.trace),
        ("--export", &args.export),
    ];
    for (option, path) in outputs {
        let Some(path) = path else { continue };
        let resolved = destination::check(option, path)?;
        if let Some((other, _)) = taken.iter().find(|(_, other)| *other == resolved) {
            let path = path.display();
            return Err(usage(format_args!("{option} and {other} are both {path}; name another")));
        }
        taken.push((option, resolved));
    }
    Ok(())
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
            destination::write(path, &report.html())?;
        }
        if let Some(path) = &self.args.svg {
            destination::write(path, &report.leaf_map_svg())?;
        }
        Ok(())
    }
}
