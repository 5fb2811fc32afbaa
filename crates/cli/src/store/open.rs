//! The ways in which commands open a database and find an index in it.

use std::path::PathBuf;

use anyhow::{Result, bail};
use highkey::{Database, Error, Index, Options};

use crate::options::parse_size;

/// A database that is to be opened.
#[derive(clap::Args, Debug)]
pub(super) struct DatabaseArgs {
    /// The database's folder
    #[arg(value_name = "DB")]
    pub(super) path: PathBuf,
    #[command(flatten)]
    pub(super) cache: CacheOption,
}

impl DatabaseArgs {
    pub(super) fn options(&self) -> Options {
        self.cache.options()
    }

    pub(super) fn read(&self) -> Result<Database> {
        Ok(self.options().open_read_only(&self.path)?)
    }

    pub(super) fn write(&self) -> Result<Database> {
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
pub(super) fn expect_no_table(index: &Index) -> Result<()> {
    index.options().table().map_or(Ok(()), |table| {
        bail!("{:?} is part of table {table:?}, whose types only its program knows", index.name())
    })
}

/// The name that was given, or else all of them.
pub(crate) fn chosen_names(db: &Database, name: Option<&str>) -> Vec<String> {
    name.map_or_else(|| db.index_names(), |name| vec![name.to_owned()])
}
