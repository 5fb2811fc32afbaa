//! `cargo xtask fuzz`: builds the targets of `fuzz/` with coverage counters, and runs each in turn.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use crate::cargo::{cargo, root, succeed};

/// What libFuzzer needs to see where an input leads. Overflow panics, as in the tests.
const RUSTFLAGS: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares -Cdebug-assertions";

/// An input that takes this long is a hang.
const TIMEOUT_SECONDS: u32 = 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The targets to run [default: all]
    targets: Vec<String>,
    /// How long to run each
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Run a saved input again, in place of a search
    #[arg(long, value_name = "FILE", requires = "targets")]
    input: Option<std::path::PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let folder = root().join("fuzz");
    let all = names(&folder)?;
    if let Some(unknown) = args.targets.iter().find(|target| !all.contains(target)) {
        anyhow::bail!("there is no target {unknown}; there are {}", all.join(", "));
    }
    let targets = if args.targets.is_empty() { &all } else { &args.targets };

    let mut failed = Vec::new();
    for target in targets {
        // Naming a platform keeps the flags from build scripts, which are not linked with libFuzzer.
        let mut command = cargo();
        command.current_dir(&folder).env("RUSTFLAGS", RUSTFLAGS);
        command.args(["run", "--release", "--target", "host-tuple", "--bin", target, "--"]);
        match &args.input {
            Some(input) => _ = command.arg(std::path::absolute(input)?),
            None => search(&mut command, &folder, target, args.seconds)?,
        }
        if let Err(error) = succeed(command.arg(format!("-timeout={TIMEOUT_SECONDS}"))) {
            eprintln!("{target}: {error}");
            failed.push(target.as_str());
        }
    }
    ensure!(failed.is_empty(), "{} failed; inputs are saved in fuzz/artifacts", failed.join(", "));
    Ok(ExitCode::SUCCESS)
}

fn search(command: &mut Command, folder: &Path, target: &str, seconds: u32) -> Result<()> {
    let [corpus, artifacts] = ["corpus", "artifacts"].map(|name| folder.join(name).join(target));
    fs::create_dir_all(&corpus).and_then(|()| fs::create_dir_all(&artifacts))?;
    command.arg(corpus).arg(format!("-artifact_prefix={}/", artifacts.display()));
    command.arg(format!("-max_total_time={seconds}"));
    command.args(["-verbosity=0", "-print_funcs=0", "-print_final_stats=1"]);
    Ok(())
}

fn names(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder.join("targets")).context("cannot list the fuzz targets")? {
        names.extend(entry?.file_name().to_string_lossy().strip_suffix(".rs").map(String::from));
    }
    names.sort();
    Ok(names)
}
