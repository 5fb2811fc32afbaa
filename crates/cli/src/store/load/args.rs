//! The options of `load`, and the index that they describe.

use anyhow::Result;
use clap::{ValueEnum, value_parser};
use highkey::{Index, IndexOptions, Schema, Uniqueness};

use crate::options::{Key, first_given};
use crate::output::usage;
use crate::store::feed::FeedArgs;
use crate::store::hash::HashSettings;
use crate::store::open::DatabaseArgs;
use crate::store::settings::TreeSettings;

const EXAMPLES: &str = "\
Examples:
  highkey load shop.db by_shop orders.csv --key shop,id
  highkey load shop.db by_shop more-orders.csv --threads 4 --commit-every 10000
  highkey load shop.db by_id orders.csv.gz --key id:int8 --unique --include total --bulk
  highkey load shop.db by_customer orders.csv --key customer --kind hash --threads 4
  highkey scan shop.db by_shop | highkey load copy.db by_shop - --key shop:int4,id:int8 --tid tid

Row ids count on from the index's highest, or from 0. A bad row stops the load and keeps exactly the
rows before it. To finish a load that stopped, repeat it with the --first-tid that it began at:
entries that are there already are left alone. A hash index would add them again, so give it only the
rows that are missing.";

/// Add a table's rows to an index, creating the database and the index if they are missing
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) db: DatabaseArgs,
    /// The index's name
    pub(super) index: String,
    /// The columns to index: name[:type][:desc][:nulls-first|last],...; an index that exists knows its own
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
    #[command(flatten)]
    pub(super) hash: HashSettings,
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

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Kind {
    /// Ordered: finds keys, leading columns and ranges
    Btree,
    /// Unordered: finds whole keys
    Hash,
}

impl Args {
    fn uniqueness(&self) -> Uniqueness {
        match (self.unique, self.nulls_not_distinct) {
            (false, _) => Uniqueness::None,
            (true, false) => Uniqueness::NullsDistinct,
            (true, true) => Uniqueness::NullsNotDistinct,
        }
    }

    /// Refuses options that the index to be created cannot take.
    pub(super) fn expect_one_kind(&self) -> Result<()> {
        self.expect_options_of(self.kind.unwrap_or(Kind::Btree))
    }

    fn expect_options_of(&self, kind: Kind) -> Result<()> {
        let of_tree =
            first_given([(self.unique, "--unique"), (self.include.is_some(), "--include")]);
        match (kind, of_tree.or(self.tree.given()), self.hash.given()) {
            (Kind::Hash, Some(option), _) => {
                Err(usage(format_args!("{option} is for a B-tree, not a hash index")))
            }
            (Kind::Btree, _, Some(option)) => {
                Err(usage(format_args!("{option} is for an index made with --kind hash")))
            }
            _ => Ok(()),
        }
    }

    /// Refuses another kind than that of `index`, and a hash index's settings that it lacks.
    fn expect_same_kind(&self, index: &Index) -> Result<()> {
        let (name, hash) = (index.name(), index.options().hash());
        let kind = if hash.is_some() { Kind::Hash } else { Kind::Btree };
        let lacks = match self.kind.filter(|&given| given != kind) {
            Some(Kind::Btree) => Some("--kind btree".to_owned()),
            Some(Kind::Hash) => Some("--kind hash".to_owned()),
            None => hash.and_then(|has| self.hash.contradiction(has)),
        };
        match lacks {
            Some(option) => Err(usage(format_args!(
                "index {name:?} was made without {option}; leave it out, or name another index"
            ))),
            None => self.expect_options_of(kind),
        }
    }

    /// The index to create.
    pub(super) fn index_options(&self, schema: &Schema) -> IndexOptions {
        match self.kind.unwrap_or(Kind::Btree) {
            Kind::Hash => IndexOptions::new(schema).with_hash(self.hash.options()),
            Kind::Btree => {
                self.tree.apply(IndexOptions::new(schema).with_uniqueness(self.uniqueness()))
            }
        }
    }

    /// Refuses a setting that was given, and that `index` does not have.
    pub(super) fn expect_agreement(&self, index: &Index) -> Result<()> {
        self.expect_same_kind(index)?;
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
