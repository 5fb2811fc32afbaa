//! Shows a benchmark's progress, and writes its results to files.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use highkey_bench_harness::matrix::Event;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::args::Args;

pub(super) fn show(bar: &ProgressBar, event: Event<'_>) {
    match event {
        Event::Note(note) => bar.suspend(|| eprintln!("note: {note}")),
        Event::Case { name, done, total } => {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            bar.set_message(name.to_owned());
        }
    }
}

pub(super) fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}");
    let bar = ProgressBar::new(1).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.expect("the template is valid"))
}

/// Catches a mistyped path before the run, rather than after it.
pub(super) fn check_folder(path: &Path) -> Result<()> {
    let has_folder = std::path::absolute(path)?.parent().is_some_and(Path::is_dir);
    ensure!(
        has_folder && !path.is_dir(),
        "cannot write {}: name a file in a folder that exists",
        path.display()
    );
    Ok(())
}

pub(super) fn json(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string(value)? + "\n").into())
}

pub(super) fn save(args: &Args, value: &impl Serialize) -> Result<()> {
    args.save.as_deref().map_or(Ok(()), |path| write(path, &json(value)?))
}

pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}
