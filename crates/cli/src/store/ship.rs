//! `highkey ship` and `highkey markers`: send the log to a standby, and keep it for one.
//!
//! Invariant: a marker moves only to a position that the user gave. Nothing flows back along the
//! stream, so having sent some log is no proof that a standby has stored it.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use highkey::{Lsn, Shipper, Source};
use highkey_print::Table;

use crate::output::{self, usage};

/// How long an idle shipper waits before it looks for more log.
const PAUSE: Duration = Duration::from_millis(50);
const PAUSES_PER_HEARTBEAT: u32 = 10;

const EXAMPLES: &str = "\
Examples:
  highkey backup shop.db spare.db --standby spare
  highkey ship shop.db spare --follow | highkey standby spare.db
  position=$(highkey standby spare.db --position)
  highkey ship shop.db spare --from $position | highkey standby spare.db

After a cut, run it again: a standby skips what it has. --from saves sending that, and moves the
marker, so that the database can reuse older log.";

const MARKERS_EXAMPLES: &str = "\
Examples:
  highkey markers shop.db
  highkey markers shop.db spare --move-to 5242880
  highkey markers shop.db spare --release

Move a marker only to a position that its standby has printed.";

/// Write a database's committed log to standard output, for a standby
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The database's folder
    db: PathBuf,
    /// The standby's marker, as `highkey backup --standby` named it
    name: String,
    /// Start at the standby's position, and move the marker there [default: at the marker]
    #[arg(long, value_name = "POSITION")]
    from: Option<u64>,
    /// Keep sending new log, until the stream is closed
    #[arg(long)]
    follow: bool,
}

/// List, move or release the markers that keep log for standbys and backups
#[derive(clap::Args, Debug)]
#[command(after_help = MARKERS_EXAMPLES)]
pub(crate) struct MarkersArgs {
    /// The database's folder
    db: PathBuf,
    /// The marker to change
    #[arg(requires = "change")]
    name: Option<String>,
    /// Keep the log only from this position on
    #[arg(long, value_name = "POSITION", group = "change", requires = "name")]
    move_to: Option<u64>,
    /// Remove the marker; its standby may then need a new backup
    #[arg(long, group = "change", requires = "name")]
    release: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    if io::stdout().is_terminal() {
        return Err(usage("the log is binary; pipe it to highkey standby, or into a file"));
    }
    let shipper = Source::new(&args.db).ship(&args.name, args.from.map(Lsn), io::stdout().lock());
    match shipper.and_then(|shipper| send(shipper, args.follow)) {
        Err(error) if error.io_kind() == Some(ErrorKind::BrokenPipe) => Ok(()),
        sent => Ok(sent?),
    }
}

fn send(mut shipper: Shipper<impl Write>, follow: bool) -> highkey::Result<()> {
    shipper.catch_up()?;
    if !follow {
        return Ok(());
    }
    loop {
        for _ in 0..PAUSES_PER_HEARTBEAT {
            std::thread::sleep(PAUSE);
            shipper.catch_up()?;
        }
        shipper.heartbeat()?;
    }
}

pub(super) fn markers(args: &MarkersArgs) -> Result<()> {
    let source = Source::new(&args.db);
    if let Some(name) = &args.name {
        // Releasing reads no marker, so a damaged one can go too.
        let existed = match args.move_to {
            Some(_) => source.markers()?.iter().any(|(found, _)| found == name),
            None => source.release(name)?,
        };
        if !existed {
            bail!("{} has no marker {name:?}; leave the name out to list them", args.db.display());
        }
        if let Some(position) = args.move_to {
            // Starting a stream also proves that one can start there.
            source.ship(name, Some(Lsn(position)), io::sink())?;
        }
    }
    let mut table = Table::new(["marker", "position"]);
    for (name, position) in source.markers()? {
        table.push([name, position.to_string()]);
    }
    output::results(|out| write!(out, "{table}"))
}
