//! Ends a test that has hung, and says which.
//!
//! A barrier, a latch and a scoped thread cannot be given a timeout, and no panic gets past a
//! deadlock. So a test that waits holds a [`Deadline`], which watches from a thread of its own.

use std::io::{self, Write};
use std::panic::Location;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{process, thread};

/// Long enough for any machine, and for an emulator.
const LIMIT: Duration = Duration::from_secs(600);

/// Fails the whole test program unless it is dropped within ten minutes. Nothing unwinds, so a
/// child process that has hung is left running.
#[derive(Debug)]
#[must_use]
pub struct Deadline {
    /// Dropping it ends the watching thread.
    _watcher: Sender<()>,
}

impl Deadline {
    /// Starts the clock. The message will name the caller's thread, which is named after its test.
    #[track_caller]
    pub fn start() -> Deadline {
        let (test, place, (_watcher, dropped)) =
            (thread::current(), Location::caller(), mpsc::channel());
        thread::spawn(move || {
            if dropped.recv_timeout(LIMIT) == Err(RecvTimeoutError::Timeout) {
                let test = test.name().unwrap_or("a test");
                // The harness would capture `eprintln!`, and lose it on exit.
                let _ = writeln!(
                    io::stderr(),
                    "{test} has hung for {LIMIT:?} after {place}; `--nocapture` shows any panic"
                );
                process::exit(101);
            }
        });
        Deadline { _watcher }
    }
}
