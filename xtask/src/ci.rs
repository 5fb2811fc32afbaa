//! `cargo xtask ci`: every check of a release. `.ci/run` holds those that decide what lands, and the
//! rest are here.

use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::cargo::{cargo, root, succeed};
use crate::{installs, semver};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The steps to run [default: all]
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Step {
    /// .ci/run: formatting, lints, tests, and a PostgreSQL server, which it installs if need be
    Tests,
    /// cargo doc, with warnings denied
    Docs,
    /// Formatting and lints of the fuzz targets, which are a workspace of their own
    Fuzz,
    /// Package the published crates, then install and use them outside the checkout
    Installs,
    /// cargo-semver-checks against the release, which it installs if need be
    Semver,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let steps = if args.steps.is_empty() { Step::value_variants() } else { &args.steps };
    for step in steps {
        let (name, start) = (format!("{step:?}").to_lowercase(), Instant::now());
        step.run().with_context(|| format!("`cargo xtask ci {name}` failed"))?;
        println!("{name}: passed in {} s", start.elapsed().as_secs());
    }
    Ok(ExitCode::SUCCESS)
}

impl Step {
    fn run(self) -> Result<()> {
        match self {
            Step::Tests => succeed(&mut Command::new(root().join(".ci/run"))),
            Step::Docs => {
                let args = ["doc", "--workspace", "--no-deps", "--keep-going"];
                succeed(cargo().current_dir(root()).args(args).env("RUSTDOCFLAGS", "-D warnings"))
            }
            Step::Fuzz => {
                let fuzz = root().join("fuzz");
                succeed(cargo().current_dir(&fuzz).args(["fmt", "--check"]))?;
                succeed(cargo().current_dir(&fuzz).args(["clippy", "--", "-D", "warnings"]))
            }
            Step::Installs => installs::run(),
            Step::Semver => semver::run(&semver::Args::default()).map(drop),
        }
    }
}
