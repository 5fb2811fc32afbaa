//! `cargo xtask workload`: hands its arguments to the harness.

use std::iter;
use std::process::ExitCode;

use anyhow::Result;

use crate::cargo::{Forwarded, Run};

pub(crate) fn run(args: Forwarded) -> Result<ExitCode> {
    // Nothing here is timed, so the quicker build will do.
    Run { package: "highkey-bench-harness", profile: "dev", features: &[] }
        .with(iter::once("workload".into()).chain(args.rest))
}
