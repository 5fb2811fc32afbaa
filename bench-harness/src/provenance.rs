//! Where figures came from.

use std::env::consts::{ARCH, OS};
use std::process::Command;
use std::{fmt, fs, thread};

use serde::{Deserialize, Serialize};

/// The code and the machine behind a run.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Provenance {
    /// The commit, followed by `-dirty` if files had changed; `unknown` outside a repository.
    pub commit: String,
    /// The processor, the cores available and the operating system.
    pub machine: String,
    /// `release`, or `dev`, whose times mean little.
    pub profile: String,
}

impl Provenance {
    /// That of this process.
    pub fn current() -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let processor = processor().unwrap_or_else(|| ARCH.into());
        Self {
            commit: commit().unwrap_or_else(|| "unknown".into()),
            machine: format!("{processor}, {cores} cores, {OS}"),
            profile: if cfg!(debug_assertions) { "dev" } else { "release" }.into(),
        }
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "commit {}, {} build, {}", self.commit, self.profile, self.machine)
    }
}

fn commit() -> Option<String> {
    let mut git = Command::new("git");
    git.args(["describe", "--always", "--dirty", "--abbrev=10", "--exclude=*"]);
    let output = git.current_dir(env!("CARGO_MANIFEST_DIR")).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn processor() -> Option<String> {
    let info = fs::read_to_string("/proc/cpuinfo").ok()?;
    let line = info.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().into())
}
