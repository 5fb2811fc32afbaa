//! `highkey completions`: a shell's script for completing commands and options.

use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

use crate::output;

const EXAMPLES: &str = "\
Examples:
  source <(highkey completions bash)
  highkey completions zsh > ~/.zfunc/_highkey
  highkey completions fish > ~/.config/fish/completions/highkey.fish";

/// Print a script that makes a shell complete commands and options
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The shell to write it for
    shell: Shell,
}

pub(crate) fn run(args: &Args, mut program: clap::Command) -> Result<ExitCode> {
    // Not straight to standard output: the generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "highkey", &mut script);
    output::results(|out| out.write_all(&script)).map(|()| ExitCode::SUCCESS)
}
