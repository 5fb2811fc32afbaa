//! The commands that work on a database.

mod crash;
mod load;
mod maintain;
mod query;
mod replicate;
mod tables;
mod typed;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::rig::{Ended, Rig};

/// A folder whose database `db` has the orders in its index `i`.
fn loaded() -> Rig {
    let rig = Rig::new();
    rig.succeed("load db i orders.csv --key shop,id");
    rig
}

/// The lines that a command prints under its header.
#[track_caller]
fn rows(rig: &Rig, line: &str) -> Vec<String> {
    rig.succeed(line).out.lines().skip(1).map(str::to_owned).collect()
}

#[track_caller]
fn stat(rig: &Rig, db_and_index: &str, field: &str) -> u64 {
    rig.succeed(&format!("stats {db_and_index} --format json")).json()[field].as_u64().unwrap()
}

/// Runs a command that fails after it has printed something.
#[track_caller]
fn fail(rig: &Rig, line: &str, words: &[&str]) -> Ended {
    let ended = rig.run(line);
    let said = format!("{}{}", ended.out, ended.err);
    assert_eq!(ended.code, Some(1), "{line}\n{}", ended.err);
    assert!(words.iter().all(|word| said.contains(word)), "{line}\n{}", ended.err);
    ended
}

/// Every file under a folder, with its bytes.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => BTreeMap::from([(path.clone(), fs::read(path).unwrap())]),
    };
    paths.flat_map(read).collect()
}

/// Far longer than any test needs, even on a busy machine.
const DEADLINE: Duration = Duration::from_secs(300);

/// The program while it runs. Dropping it kills it, so that a failed test leaves none behind. So
/// does the [`DEADLINE`], which ends any wait for it.
struct Running {
    child: Arc<Mutex<Child>>,
    input: Option<ChildStdin>,
    out: Option<BufReader<ChildStdout>>,
    err: Option<ChildStderr>,
    /// Dropping it ends the thread that waits for the deadline.
    _timer: mpsc::Sender<()>,
}

impl Running {
    fn start(rig: &Rig, line: &str, input: impl Into<Stdio>) -> Running {
        let mut command = rig.command(line);
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (input, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (child, (_timer, dropped)) = (Arc::new(Mutex::new(child)), mpsc::channel());
        let (overdue, line) = (child.clone(), line.to_owned());
        thread::spawn(move || {
            if dropped.recv_timeout(DEADLINE) == Err(RecvTimeoutError::Timeout) {
                eprintln!("`{line}` was still running after {DEADLINE:?}");
                overdue.lock().unwrap().kill().unwrap();
            }
        });
        Running { child, input, out: out.map(BufReader::new), err, _timer }
    }

    fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.input.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// The number that ends its next line, which must begin with `word`.
    fn next_number(&mut self, word: &str) -> Option<u64> {
        let line = self.out.as_mut().unwrap().lines().next()?.unwrap();
        Some(line.strip_prefix(word).expect(&line).trim().parse().unwrap())
    }

    #[track_caller]
    fn wait_for(&mut self, word: &str, at_least: u64) {
        while self.next_number(word).expect("it ended early") < at_least {}
    }

    /// Hands over its output, to pipe it on or to close it.
    fn take_output(&mut self) -> ChildStdout {
        self.out.take().unwrap().into_inner()
    }

    /// Sends SIGKILL, and waits until it has gone.
    fn kill(&mut self) {
        let mut child = self.child.lock().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    }

    /// Closes its input, and gives its exit code and what it said on standard error.
    fn finish(&mut self) -> (Option<i32>, String) {
        drop(self.input.take());
        let said = std::io::read_to_string(self.err.take().unwrap()).unwrap();
        (self.child.lock().unwrap().wait().unwrap().code(), said)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Row `n` of a table whose keys are distinct, scattered, and known from their row ids.
fn scattered(n: u64) -> u64 {
    n * 2_654_435_761 % (1 << 32)
}

fn scattered_rows(rows: std::ops::Range<u64>) -> String {
    rows.map(|n| format!("{}\n", scattered(n))).collect()
}

/// Checks the index of such a table, and gives how many of its first rows it has without a gap.
#[track_caller]
fn sound_prefix(rig: &Rig, db: &str) -> u64 {
    rig.succeed(&format!("check {db}"));
    let tid = |row: &String| {
        let (key, tid) = row.split_once(',').unwrap();
        let tid = tid.parse().unwrap();
        assert_eq!(key.parse(), Ok(scattered(tid)));
        tid
    };
    let mut tids: Vec<u64> = rows(rig, &format!("scan {db} i")).iter().map(tid).collect();
    tids.sort_unstable();
    tids.into_iter().zip(0..).take_while(|(tid, n)| tid == n).count() as u64
}
