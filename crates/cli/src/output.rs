//! Everything that the program prints, and how it ends after an error.
//!
//! `println!` and `eprintln!` panic on a closed pipe, so commands use these instead.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use highkey_print::printable;

/// An error in how the program was called, which the parser of arguments could not see.
#[derive(Debug)]
struct Usage(String);

impl Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// An error that ends the program with code 2.
pub(crate) fn usage(message: impl Display) -> anyhow::Error {
    Usage(message.to_string()).into()
}

/// Writes results to standard output. A reader that has gone away is no error.
pub(crate) fn results(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// As [`results`], for results whose source can fail midway. What came before that is still written.
pub(crate) fn stream(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut source = Ok(());
    results(|out| match write(out).map_err(anyhow::Error::downcast::<io::Error>) {
        Ok(()) => Ok(()),
        Err(Ok(unwritten)) => Err(unwritten),
        Err(Err(error)) => {
            source = Err(error);
            Ok(())
        }
    })?;
    source
}

/// Tells of something that was decided or done.
pub(crate) fn note(message: impl Display) {
    say("note", message);
}

/// Tells of something that went wrong without stopping the command.
pub(crate) fn warn(message: impl Display) {
    say("warning", message);
}

/// Reports the error that ended a command, and gives its exit code.
pub(crate) fn fail(error: &anyhow::Error) -> ExitCode {
    say("error", format_args!("{error:#}"));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

/// One line, whatever the message holds: it may quote a user's file.
fn say(kind: &str, message: impl Display) {
    // If standard error is closed, there is nowhere left to report that.
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(&message.to_string()));
}
