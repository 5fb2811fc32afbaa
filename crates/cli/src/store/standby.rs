//! `highkey standby`: keeps a backup up to date from a stream of log, and promotes it.

use std::io::{self, IsTerminal};

use anyhow::Result;
use highkey::Standby;

use super::open::DatabaseArgs;
use crate::output::{self, usage};

const EXAMPLES: &str = "\
Examples:
  highkey backup shop.db spare.db --standby spare
  highkey ship shop.db spare | highkey standby spare.db
  ssh primary highkey ship shop.db spare --follow | highkey standby spare.db
  highkey standby spare.db --promote

It prints `replayed POSITION` as the log becomes durable here, and ends with the stream. While it
runs it holds the folder. Between runs, get, scan and the other reading commands work on it.";

/// Replay the log from standard input into a backup, or promote that to a primary
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    db: DatabaseArgs,
    /// Only print the log position that it has reached, for `highkey ship --from`
    #[arg(long)]
    position: bool,
    /// Only make it a primary, for good: it accepts writes, and can follow no other
    #[arg(long, conflicts_with = "position")]
    promote: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    if !args.position && !args.promote && io::stdin().is_terminal() {
        return Err(usage("pipe highkey ship into this command, or give --position or --promote"));
    }
    let mut standby = args.db.options().open_standby(&args.db.path)?;
    let (db, position) = (standby.database(), standby.position());
    if args.promote {
        standby.promote()?;
        output::note(format_args!("{} is a primary from position {position}", db.path().display()));
    } else if args.position {
        output::results(|out| writeln!(out, "{position}"))?;
    } else {
        follow(&mut standby)?;
    }
    Ok(db.close()?)
}

fn follow(standby: &mut Standby) -> Result<()> {
    let report = |position| output::results(|out| writeln!(out, "replayed {position}"));
    let mut last = standby.position();
    report(last)?;
    let mut reported = Ok(());
    standby.follow_with(io::stdin().lock(), |position| {
        if std::mem::replace(&mut last, position) != position {
            reported = report(position);
        }
        reported.is_ok()
    })?;
    reported
}
