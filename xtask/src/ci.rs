//! `cargo xtask ci`: every check of a release. `.ci/run` holds those that decide what lands, and the
//! rest are here.

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::cargo::{cargo, root, succeed};
use crate::{installs, platforms, semver, server};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The steps to run [default: all]
    steps: Vec<Step>,
    /// A source tree of PostgreSQL, for the `server` step; may be repeated
    #[arg(long, value_name = "FOLDER")]
    source: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Step {
    /// .ci/run: formatting, lints, tests, and a PostgreSQL server, which it installs if need be
    Tests,
    /// cargo doc, with warnings denied
    Docs,
    /// Formatting and lints of the fuzz targets, which are a workspace of their own
    Fuzz,
    /// Type-check for Windows and macOS, and run the platform and vector tests for aarch64 in qemu
    Platforms,
    /// Package the published crates, then install and use them outside the checkout
    Installs,
    /// cargo-semver-checks against the release, which it installs if need be
    Semver,
    /// Build the patched server and the extension from each --source, and test them
    Server,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let steps = if args.steps.is_empty() { Step::value_variants() } else { &args.steps };
    for step in steps {
        if matches!(step, Step::Server) && args.source.is_empty() {
            ensure!(args.steps.is_empty(), "the server step needs --source");
            println!("server: left out, as no --source was given");
            continue;
        }
        let (name, start) = (format!("{step:?}").to_lowercase(), Instant::now());
        step.run(args).with_context(|| format!("`cargo xtask ci {name}` failed"))?;
        println!("{name}: passed in {} s", start.elapsed().as_secs());
    }
    Ok(ExitCode::SUCCESS)
}

impl Step {
    fn run(self, args: &Args) -> Result<()> {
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
            Step::Platforms => platforms::run(),
            Step::Installs => installs::run(),
            Step::Semver => semver::run(&semver::Args::default()).map(drop),
            Step::Server => args.source.iter().try_for_each(|source| {
                // The server may run as another user, who must be able to reach its programs.
                let folder = tempfile::Builder::new().prefix("highkey-server-").tempdir()?;
                succeed(Command::new("chmod").arg("755").arg(folder.path()))?;
                let (source, prefix) = (source.clone(), folder.path().to_owned());
                server::run(&server::Args { source, prefix, check: true, configure: Vec::new() })
                    .map(drop)
            }),
        }
    }
}
