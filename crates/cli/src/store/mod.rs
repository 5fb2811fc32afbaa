//! The commands that work on a database, and the ways in which they open one.
//!
//! Invariant: only `load` creates a database, and a command that only reads changes nothing in one.

mod backup;
mod columns;
mod delete;
mod export;
mod feed;
mod hash;
mod inspect;
mod load;
mod maintain;
mod query;
mod settings;
mod ship;
mod standby;
mod stats;
mod waldump;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use highkey::{Database, Error, Index, Options};
use highkey_lab::report::thousands;

use crate::options::parse_size;

#[derive(clap::Subcommand, Debug)]
pub(crate) enum Command {
    Load(Box<load::Args>),
    Get(query::GetArgs),
    Scan(query::ScanArgs),
    Delete(Box<delete::Args>),
    Stats(stats::Args),
    Export(export::Args),
    Vacuum(maintain::VacuumArgs),
    Compact(maintain::CompactArgs),
    Reindex(maintain::ReindexArgs),
    Salvage(maintain::SalvageArgs),
    Inspect(inspect::Args),
    Waldump(waldump::Args),
    Backup(backup::Args),
    Ship(ship::Args),
    Standby(standby::Args),
    Markers(ship::MarkersArgs),
}

pub(crate) fn run(command: &Command) -> Result<ExitCode> {
    let done = match command {
        Command::Load(args) => load::run(args),
        Command::Get(args) => query::get(args),
        Command::Scan(args) => query::scan(args),
        Command::Delete(args) => delete::run(args),
        Command::Stats(args) => stats::run(args),
        Command::Export(args) => export::run(args),
        Command::Vacuum(args) => maintain::vacuum(args),
        Command::Compact(args) => maintain::compact(args),
        Command::Reindex(args) => maintain::reindex(args),
        Command::Salvage(args) => maintain::salvage(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Waldump(args) => waldump::run(args),
        Command::Backup(args) => backup::run(args),
        Command::Ship(args) => ship::run(args),
        Command::Standby(args) => standby::run(args),
        Command::Markers(args) => ship::markers(args),
    };
    done.map(|()| ExitCode::SUCCESS)
}

/// A database that is to be opened.
#[derive(clap::Args, Debug)]
struct DatabaseArgs {
    /// The database's folder
    #[arg(value_name = "DB")]
    path: PathBuf,
    #[command(flatten)]
    cache: CacheOption,
}

impl DatabaseArgs {
    fn options(&self) -> Options {
        self.cache.options()
    }

    fn read(&self) -> Result<Database> {
        Ok(self.options().open_read_only(&self.path)?)
    }

    fn write(&self) -> Result<Database> {
        Ok(self.options().open(&self.path)?)
    }
}

#[derive(clap::Args, Debug)]
pub(crate) struct CacheOption {
    /// The most memory for the database's pages
    #[arg(long, value_name = "SIZE", default_value = "256MB", value_parser = parse_cache)]
    cache: usize,
}

impl CacheOption {
    /// Options that create nothing.
    pub(crate) fn options(&self) -> Options {
        Options::new().with_cache_bytes(self.cache).with_create(false)
    }
}

fn parse_cache(text: &str) -> Result<usize, String> {
    match parse_size(text)? {
        bytes if bytes < 256 << 10 => Err("a cache needs at least 256KB".into()),
        bytes => Ok(bytes),
    }
}

/// The index of this name; if there is none, the error lists those that there are.
pub(crate) fn find_index(db: &Database, name: &str) -> Result<Index> {
    match db.index(name) {
        Err(missing @ Error::NoSuchIndex { .. }) => {
            let names: Vec<_> = db.index_names().iter().map(|name| format!("{name:?}")).collect();
            let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            bail!("{missing}; {} has {names}", db.path().display())
        }
        found => Ok(found?),
    }
}

/// For the commands that write entries, or hand them to PostgreSQL.
fn expect_no_table(index: &Index) -> Result<()> {
    index.options().table().map_or(Ok(()), |table| {
        bail!("{:?} is part of table {table:?}, whose types only its program knows", index.name())
    })
}

/// The name that was given, or else all of them.
pub(crate) fn chosen_names(db: &Database, name: Option<&str>) -> Vec<String> {
    name.map_or_else(|| db.index_names(), |name| vec![name.to_owned()])
}

/// A count and its noun, which takes an `s` unless there is one.
pub(crate) fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{} {noun}{}", thousands(count), if count == 1 { "" } else { "s" })
}
