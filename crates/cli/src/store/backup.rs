//! `highkey backup`: copies a database, beside its writer.

use std::path::PathBuf;

use anyhow::Result;
use highkey::Source;

use crate::{output, progress};

const EXAMPLES: &str = "\
Examples:
  highkey backup shop.db monday.db
  highkey backup shop.db spare.db --standby spare

The copy holds all that was committed before the command began, and is a database like any other.";

/// Copy a database, even while it is being written
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The database's folder
    db: PathBuf,
    /// A new or empty folder for the copy
    to: PathBuf,
    /// Start a standby: leave a marker of this name, which keeps the log for `highkey ship`
    #[arg(long, value_name = "NAME")]
    standby: Option<String>,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let (source, spinner) = (Source::new(&args.db), progress::spinner("copying"));
    let end = match &args.standby {
        Some(name) => source.backup_for_standby(&args.to, name)?,
        None => source.backup(&args.to)?,
    };
    drop(spinner);
    output::note(format_args!("copied to {}, up to log position {end}", args.to.display()));
    if let Some(name) = &args.standby {
        output::note(format_args!(
            "the log grows from there until marker {name:?} is moved or released: see highkey markers"
        ));
    }
    Ok(())
}
