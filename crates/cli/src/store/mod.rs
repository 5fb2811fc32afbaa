//! The commands that work on a database.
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
pub(crate) mod open;
mod query;
mod settings;
mod ship;
mod standby;
mod stats;
mod waldump;

use std::process::ExitCode;

use anyhow::Result;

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
