//! `cargo xtask bench`: builds the harness as its arguments require, and hands them over.

use std::ffi::OsString;
use std::iter;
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
    let has = |flag: &str| args.rest.iter().any(|arg| arg == flag);
    let profile = if has("--dev") || has("--help") || has("-h") { "dev" } else { "release" };
    let features: &[&str] = if has("--peers") { &["peers"] } else { &[] };
    Run { package: "highkey-bench-harness", profile, features }
        .with(iter::once("bench".into()).chain(args.rest))
}
