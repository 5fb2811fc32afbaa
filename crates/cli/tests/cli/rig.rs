//! A folder to run the program in, and checks on how it ended.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use highkey_deadline::Deadline;
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Rig(TempDir);

impl Rig {
    /// A folder with `orders.csv`: 20,000 orders of ten shops, each of which numbers its own.
    pub(crate) fn new() -> Rig {
        let rig = Rig(tempfile::tempdir().unwrap());
        let rows: String = (0..20_000).map(|n| format!("{},{}\n", n % 10, n / 10)).collect();
        rig.write("orders.csv", format!("shop,id\n{rows}"));
        rig
    }

    pub(crate) fn folder(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The program, with `line` split at its spaces for arguments.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_highkey"));
        command.current_dir(self.folder()).args(line.split(' '));
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ended {
        let _deadline = Deadline::start();
        self.command(line).output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn succeed(&self, line: &str) -> Ended {
        let ended = self.run(line);
        assert_eq!(ended.code, Some(0), "{line}\n{}{}", ended.out, ended.err);
        ended
    }

    /// The `results` of `compare` with these arguments.
    #[track_caller]
    pub(crate) fn results(&self, arguments: &str) -> Vec<Value> {
        let json = self.succeed(&format!("compare {arguments} --format json")).json();
        json["results"].as_array().unwrap().clone()
    }

    /// Expects no result, and one error that holds each of `words`.
    #[track_caller]
    pub(crate) fn refuse(&self, line: &str, code: i32, words: &[&str]) {
        let Ended { code: found, out, err } = self.run(line);
        assert_eq!((found, &*out), (Some(code), ""), "{line}\n{err}");
        let errors: Vec<_> = err.lines().filter(|line| line.starts_with("error: ")).collect();
        assert!(errors.len() == 1 && !err.contains("panicked"), "{line}\n{err}");
        assert!(words.iter().all(|word| errors[0].contains(word)), "{line}\n{err}");
    }
}

pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Ended {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

impl From<Output> for Ended {
    fn from(output: Output) -> Ended {
        let [out, err] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Ended { code: output.status.code(), out, err }
    }
}

pub(crate) fn pages(result: &Value) -> u64 {
    result["pages"].as_u64().unwrap()
}

/// The fields under a heading.
pub(crate) fn column(csv: &str, heading: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let at = reader.headers().unwrap().iter().position(|name| name == heading).unwrap();
    reader.records().map(|record| record.unwrap()[at].to_owned()).collect()
}
