//! The options of `load`, and the index that they describe.

use anyhow::Result;
use clap::{ValueEnum, value_parser};
use highkey::{Index, IndexOptions, Schema, Uniqueness};

use crate::options::Key;
use crate::output::usage;
use crate::store::DatabaseArgs;
use crate::store::feed::FeedArgs;
use crate::store::settings::TreeSettings;

const EXAMPLES: &str = "\
Examples:
  highkey load shop.db by_shop orders.csv --key shop,id
  highkey load shop.db by_shop more-orders.csv --threads 4 --commit-every 10000
  highkey load shop.db by_id orders.csv.gz --key id:int8 --unique --include total --bulk
  highkey scan shop.db by_shop | highkey load copy.db by_shop - --key shop:int4,id:int8 --tid tid

Row ids count on from the index's highest, or from 0. A bad row stops the load and keeps exactly the
rows before it. To finish a load that stopped, repeat it with the --first-tid that it began at:
entries that are there already are left alone.";

/// Add a table's rows to an index, creating the database and the index if they are missing
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) db: DatabaseArgs,
    /// The index's name
    pub(super) index: String,
    /// The columns to index: name[:type][:desc],...; an index that exists knows its own
    #[arg(long)]
    pub(super) key: Option<Key>,
    /// Columns to store with each key: name[:type],...
    #[arg(long, value_name = "COLUMNS")]
    pub(super) include: Option<String>,
    /// The kind of index [default: btree]
    #[arg(long, value_enum)]
    kind: Option<Kind>,
    /// Let one row hold each key; keys with a NULL are exempt
    #[arg(long)]
    unique: bool,
    /// With --unique, do not exempt them
    #[arg(long, requires = "unique")]
    nulls_not_distinct: bool,
    #[command(flatten)]
    pub(super) tree: TreeSettings,
    /// Build a new index by sorting: faster and smaller, and all or nothing
    #[arg(long)]
    pub(super) bulk: bool,
    /// How many threads insert
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    pub(super) threads: u16,
    #[command(flatten)]
    pub(super) feed: FeedArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Kind {
    /// Ordered: finds keys, leading columns and ranges
    Btree,
}

impl Args {
    fn uniqueness(&self) -> Uniqueness {
        match (self.unique, self.nulls_not_distinct) {
            (false, _) => Uniqueness::None,
            (true, false) => Uniqueness::NullsDistinct,
            (true, true) => Uniqueness::NullsNotDistinct,
        }
    }

    /// The index to create.
    pub(super) fn index_options(&self, schema: &Schema) -> IndexOptions {
        match self.kind.unwrap_or(Kind::Btree) {
            Kind::Btree => {
                self.tree.apply(IndexOptions::new(schema).with_uniqueness(self.uniqueness()))
            }
        }
    }

    /// Refuses a setting that was given, and that `index` does not have.
    pub(super) fn expect_agreement(&self, index: &Index) -> Result<()> {
        let (name, has) = (index.name(), index.options().uniqueness());
        if self.unique && has != self.uniqueness() {
            let has = match has {
                Uniqueness::None => "without --unique",
                Uniqueness::NullsDistinct => "without --nulls-not-distinct",
                Uniqueness::NullsNotDistinct => "with --nulls-not-distinct",
            };
            return Err(usage(format_args!(
                "index {name:?} was made {has}; leave these options out, or name another index"
            )));
        }
        match self.tree.contradiction(index) {
            Some(has) => Err(usage(format_args!(
                "index {name:?} has {has}; leave the option out, or change it with highkey reindex"
            ))),
            None => Ok(()),
        }
    }
}
