//! The shared cache lines that each operation writes, which two cores cannot show as time.
//!
//! This program runs itself under Valgrind's Lackey, which lists every load and store of the code as
//! it is built. Two threads take turns, an operation each. A line of 64 bytes counts if an operation
//! writes it and the other thread's operation just before has read or written it.
//!
//! With unrelated keys those are the lines for which all threads compete. With keys on one page they
//! include that page's. The pages are cached and logged already, and none splits.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::{env, iter, mem};

use anyhow::{Context, Result, ensure};
use highkey::{CountRule, Database, HashOptions, Index, IndexOptions, Options, Session};
use highkey_print::Table;
use tempfile::TempDir;

use super::Args;
use crate::rig::together;

const LINE_BYTES: u64 = 64;
const MOST_ROWS: usize = 500_000;
/// Of each thread in each case. A session that batches its counts hands them in twice.
const TURNS: usize = 66;
/// Each index, and the rule by which it counts if it is a hash index.
const INDEXES: [(&str, Option<CountRule>); 3] =
    [("tree", None), ("hash", Some(CountRule::Batched)), ("hash", Some(CountRule::Deferred))];
const OPERATIONS: [Operation; 3] = [Operation::Insert, Operation::Lookup, Operation::Delete];

/// Written before and after each operation that counts, so that the trace shows its bounds.
static MARK: AtomicU8 = AtomicU8::new(0);
const MARK_NOTICE: &str = "the mark is at ";

#[derive(Clone, Copy, Debug)]
enum Operation {
    Insert,
    Lookup,
    Delete,
}

/// Even, so that the next number is no row's key.
fn key(row: usize) -> i64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(row).cast_signed() & !1
}

/// Runs this program again under valgrind, and counts from its trace the cache lines that pass
/// between threads.
pub(super) fn count(args: &Args) -> Result<String> {
    let (folder, rows) = (TempDir::new()?, args.effort.rows.min(MOST_ROWS));
    let (db, options) = (Database::open(&folder)?, IndexOptions::new("key:int8"));
    let hashed = options.clone().with_hash(HashOptions::new().with_seed(args.seed));
    for index in [db.create_index("tree", options)?, db.create_index("hash", hashed)?] {
        (0..rows).try_for_each(|row| index.insert(key(row), row as u64).map(drop))?;
    }
    db.close()?;

    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--quiet", "--tool=lackey", "--trace-mem=yes", "--basic-counts=no"]);
    valgrind.arg(env::current_exe()?).args(["bench", "engine", "--traced"]).arg(folder.path());
    let mut child = match valgrind.stderr(Stdio::piped()).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok("Shared cache lines were not counted, since that needs valgrind\n".into());
        }
        child => child.context("cannot run valgrind")?,
    };
    let trace = read_trace(BufReader::new(child.stderr.take().expect("it is piped")));
    let (status, trace) = (child.wait()?, trace?);
    ensure!(status.success(), "the traced run failed:\n{}", trace.remarks);
    let expected = INDEXES.len() * 2 * OPERATIONS.len() * 2 * TURNS;
    ensure!(trace.shared.len() == expected, "the trace does not show {expected} operations");

    // The first of each case follows an operation of another kind.
    let mean = |case: &[usize]| case[1..].iter().sum::<usize>() as f64 / (case.len() - 1) as f64;
    let means: Vec<_> = trace.shared.chunks(2 * TURNS).map(mean).collect();
    let mut table = Table::new(["index", "operation", "unrelated keys", "keys on one page"]);
    for ((name, rule), means) in INDEXES.iter().zip(means.chunks(2 * OPERATIONS.len())) {
        let name = rule.map_or((*name).to_owned(), |rule| format!("{name}, {rule:?}"));
        for (nth, operation) in OPERATIONS.iter().enumerate() {
            let means = [nth, nth + OPERATIONS.len()].map(|case| format!("{:.1}", means[case]));
            let labels = [name.to_lowercase(), format!("{operation:?}").to_lowercase()];
            table.push(labels.into_iter().chain(means));
        }
    }
    let title = "Cache lines that an operation writes and another thread's has just used";
    Ok(format!("{title}, among {rows} entries\n\n{table}"))
}

#[derive(Default)]
struct Trace {
    /// For each operation, the lines that it wrote and the one before had used.
    shared: Vec<usize>,
    /// All else that the run printed.
    remarks: String,
}

/// Stores to the mark bracket each operation. For each, this counts the lines that it wrote and
/// that the one before it used.
fn read_trace(input: impl BufRead) -> Result<Trace> {
    let (mut trace, mut mark, mut is_inside) = (Trace::default(), None, false);
    let [mut before, mut used, mut written] = <[HashSet<u64>; 3]>::default();
    for text in input.lines() {
        let text = text?;
        if let Some(address) = text.strip_prefix(MARK_NOTICE) {
            mark = Some(address.parse()?);
        } else if let Some((writes, address, size)) = access(&text) {
            if writes && Some(address) == mark {
                is_inside = !is_inside;
                if !is_inside {
                    trace.shared.push(mem::take(&mut written).intersection(&before).count());
                    before = mem::take(&mut used);
                }
            } else if is_inside {
                let lines = address / LINE_BYTES..(address + size).div_ceil(LINE_BYTES);
                used.extend(lines.clone());
                written.extend(lines.filter(|_| writes));
            }
        } else if !text.starts_with("I ") {
            trace.remarks.extend([&text, "\n"]);
        }
    }
    Ok(trace)
}

/// Whether a line of the trace is a write, with its address and size, if it is an access to data.
fn access(text: &str) -> Option<(bool, u64, u64)> {
    let (kind, rest) = text.strip_prefix(' ')?.split_once(' ')?;
    let (address, size) = rest.split_once(',')?;
    Some((kind != "L", u64::from_str_radix(address, 16).ok()?, size.parse().ok()?))
}

/// What runs under Valgrind, on the database that [`count`] has made.
pub(super) fn run_traced(folder: &Path) -> Result<()> {
    let db = Options::new().with_background_threads(false).open(folder)?;
    // In one write, or the trace would come between its parts.
    let notice = format!("{MARK_NOTICE}{}\n", (&raw const MARK).addr());
    eprint!("{notice}");
    for (name, rule) in INDEXES {
        let index = db.index(name)?;
        rule.iter().try_for_each(|&rule| index.set_count_rule(rule))?;
        for on_one_page in [false, true] {
            let turn = Barrier::new(2);
            let case = Case { index: &index, is_hash: rule.is_some(), on_one_page, turn };
            together(2, |thread| case.take_turns(&mut db.session(), thread))?;
        }
    }
    // The folder is about to be removed, and closing would only lengthen the trace.
    mem::forget(db);
    Ok(())
}

struct Case<'a> {
    index: &'a Index,
    is_hash: bool,
    on_one_page: bool,
    turn: Barrier,
}

impl Case<'_> {
    /// Goes through all the operations twice, of which the first time is to warm up. It carries on
    /// after an error, since the other thread would wait for it for ever.
    fn take_turns(&self, session: &mut Session, thread: usize) -> Result<()> {
        let mut outcome = Ok(());
        let rounds =
            [false, true].into_iter().flat_map(|counts| iter::repeat(counts).zip(OPERATIONS));
        for (counts, operation) in rounds {
            for row in 0..2 * TURNS {
                if row % 2 == thread {
                    outcome = outcome.and(self.perform(session, operation, row, counts));
                }
                self.turn.wait();
            }
        }
        outcome
    }

    /// Does one operation. If it `counts`, it is bracketed by stores to the mark, which show in the
    /// trace.
    fn perform(
        &self,
        session: &mut Session,
        what: Operation,
        row: usize,
        counts: bool,
    ) -> Result<()> {
        let key = match (self.on_one_page, self.is_hash) {
            (false, _) => key(row) + 1,
            (true, false) => key(0) + 1 + 2 * row as i64,
            // Nothing but the same key is sure to be in the same bucket.
            (true, true) => key(0) + 1,
        };
        let mark = || counts.then(|| MARK.store(1, SeqCst));
        mark();
        let succeeded = match what {
            Operation::Insert => session.insert(self.index, key, row as u64),
            Operation::Lookup => self.index.get(key).map(|found| found.is_some()),
            Operation::Delete => session.delete(self.index, key, row as u64),
        };
        mark();
        ensure!(succeeded?, "{what:?} of the key {key} had no effect");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lines_that_are_written_and_that_the_operation_before_used_are_counted() {
        let first = " S 10,1\n L 1000,8\n S 2000,8\n L 2040,8\n L 3000,8\n S 10,1\n";
        let second = " M 10,1\nI  5000,3\n M 1008,8\n S 203c,8\n L 3000,8\n S 4000,8\n S 10,1\n";
        let text = format!("{MARK_NOTICE}16\n{first} L 4000,8\nhello\n{second}");
        let trace = read_trace(text.as_bytes()).unwrap();
        assert_eq!((trace.shared, &*trace.remarks), (vec![0, 3], "hello\n"));
    }
}
