//! `cargo xtask postgres`: hands its arguments to the package in `xtask/postgres`.

use std::process::ExitCode;

use anyhow::Result;

use crate::cargo::{Forwarded, Run};

pub(crate) fn run(args: Forwarded) -> Result<ExitCode> {
    // Nothing here is timed, so the quicker build will do.
    Run { package: "highkey-xtask-postgres", profile: "dev", features: &[] }.with(args.rest)
}
