//! Progress bars on standard error. They are drawn only on a terminal, and leave nothing behind.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);

/// A bar for `total` steps. It is cleared when dropped.
pub(crate) fn bar(total: u64) -> ProgressBar {
    start(ProgressBar::new(total), style("{bar:30} {percent:>3}%  {wide_msg}"))
}

/// A count of steps whose total is not known.
pub(crate) fn counter(what: &'static str) -> ProgressBar {
    start(ProgressBar::no_length(), style("{spinner} {msg}: {human_pos}")).with_message(what)
}

/// A sign of life, for work that reports no steps.
pub(crate) fn spinner(task: &'static str) -> ProgressBar {
    start(ProgressBar::no_length(), style("{spinner} {msg}: {elapsed}")).with_message(task)
}

/// A bar that follows the reading of a table by itself.
pub(crate) fn reading(progress: &highkey_input::Progress) -> ProgressBar {
    let progress = progress.clone();
    let describe = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
        let task = if progress.is_inferring() { "inferring types" } else { "reading" };
        let _ = match (progress.bytes_read(), progress.total_bytes()) {
            (read, Some(total)) => write!(out, "{task}: {}%", 100 * read / total),
            (read, None) => write!(out, "{task}: {}", indicatif::HumanBytes(read)),
        };
    };
    start(ProgressBar::no_length(), style("{spinner} {table}").with_key("table", describe))
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are well formed")
}

fn start(bar: ProgressBar, style: ProgressStyle) -> ProgressBar {
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(TICK);
    }
    bar
}
