//! `cargo xtask postgres`: hands its arguments to the package in `xtask/postgres`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use crate::cargo::Run;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    rest: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    // Nothing here is timed, so the quicker build will do.
    Run { package: "highkey-xtask-postgres", profile: "dev", features: &[] }.with(args.rest)
}
