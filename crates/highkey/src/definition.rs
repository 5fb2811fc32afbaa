//! What an index is: the settings that are chosen at its creation, and remembered.

use std::fmt;
use std::str::FromStr;

use highkey_core::{Error, Result};
use highkey_hash::HashOptions;
use highkey_key::Schema;
use highkey_nbtree::{TreeOptions, Uniqueness};
use highkey_plugin::Registry;
use highkey_policy::Chain;

use crate::chunk_policy::AtNewChunk;
use crate::invalid;
use crate::table_format::{Part, Role};
use crate::wire::{Put, Take};

/// The byte that starts a stored definition, and says what follows it.
const KIND_BTREE: u8 = 1;
const KIND_HASH: u8 = 2;
/// Its place in a table, and then the definition of a B-tree.
const KIND_TABLE_PART: u8 = 3;

/// The format of a tree's pages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// Built for speed and size.
    #[default]
    Packed,
    /// PostgreSQL's nbtree format, version 4.
    Postgres,
}

impl Layout {
    /// Every layout.
    pub const ALL: &[Layout] = &[Layout::Packed, Layout::Postgres];

    /// The name that it prints and parses as.
    pub fn name(self) -> &'static str {
        match self {
            Layout::Packed => "packed",
            Layout::Postgres => "postgres",
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Layout> {
        Layout::ALL.iter().copied().find(|layout| layout.name() == text).ok_or_else(|| {
            invalid(format_args!("a database has no layout `{text}`; use packed or postgres"))
        })
    }
}

/// The columns and settings of an index. A [`Schema`], or its text, converts to the defaults.
///
/// ```
/// use highkey::{IndexOptions, Layout};
///
/// let by_email = IndexOptions::new("email:text;name:text").unique().with_layout(Layout::Postgres);
/// assert_eq!(by_email.fill_factor(), 90);
/// ```
#[derive(Clone, Debug)]
pub struct IndexOptions {
    schema: String,
    layout: Layout,
    pub(crate) tree: TreeOptions,
    pub(crate) hash: Option<HashOptions>,
    /// Its place in a table, if it has one.
    pub(crate) part: Option<Part>,
    deduplication: bool,
    policy: Option<String>,
    /// Whether the program named the policy. One that came from a file may never load a library.
    pub(crate) policy_is_callers: bool,
}

impl IndexOptions {
    /// A packed B-tree that allows duplicates. `schema` is a [`Schema`] or its text: the key columns,
    /// as in `a:int4,b:text:desc`, then any included columns after a semicolon.
    pub fn new(schema: impl fmt::Display) -> IndexOptions {
        IndexOptions {
            schema: schema.to_string(),
            layout: Layout::default(),
            tree: TreeOptions::new(),
            hash: None,
            part: None,
            deduplication: true,
            policy: None,
            policy_is_callers: false,
        }
    }

    /// Lets one row hold each key. As in SQL, keys with a NULL are exempt.
    #[must_use]
    pub fn unique(self) -> IndexOptions {
        self.with_uniqueness(Uniqueness::NullsDistinct)
    }

    /// Sets whether rows may share a key.
    #[must_use]
    pub fn with_uniqueness(self, uniqueness: Uniqueness) -> IndexOptions {
        IndexOptions { tree: self.tree.with_uniqueness(uniqueness), ..self }
    }

    /// Sets the format of the pages.
    #[must_use]
    pub fn with_layout(self, layout: Layout) -> IndexOptions {
        IndexOptions { layout, ..self }
    }

    /// Sets how full, from 10 to 100 percent, builds and ascending inserts leave a leaf.
    #[must_use]
    pub fn with_fill_factor(self, percent: u8) -> IndexOptions {
        IndexOptions { tree: self.tree.with_fill_factor(percent), ..self }
    }

    /// Sets whether entries of one key store it once, as by default.
    #[must_use]
    pub fn with_deduplication(self, deduplication: bool) -> IndexOptions {
        IndexOptions { deduplication, ..self }
    }

    /// Sets the chain of split policies, as in `many-duplicates,single-value:fill=99`.
    ///
    /// A path in it loads that library, and runs its code, when the index is made. It is not loaded
    /// at a later opening: see [`Index::policy_warning`](crate::Index::policy_warning).
    #[must_use]
    pub fn with_policy(self, chain: impl Into<String>) -> IndexOptions {
        IndexOptions { policy: Some(chain.into()), policy_is_callers: true, ..self }
    }

    /// Whether rows may share a key.
    pub fn uniqueness(&self) -> Uniqueness {
        self.tree.uniqueness
    }

    /// The format of the pages.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The fill factor, in percent.
    pub fn fill_factor(&self) -> u8 {
        self.tree.fill_factor
    }

    /// Whether entries of one key may store it once.
    pub fn deduplication(&self) -> bool {
        self.deduplication
    }

    /// The chain of split policies as it was given, or `None` for the layout's default.
    pub fn policy(&self) -> Option<&str> {
        self.policy.as_deref()
    }

    /// If it is one of a table's [trees](crate::table#storage), the table's name.
    pub fn table(&self) -> Option<&str> {
        self.part.as_ref().map(|part| &*part.table)
    }

    /// If so, what it holds, in words and with its Rust types.
    pub fn table_contents(&self) -> Option<String> {
        self.part.as_ref().map(Part::to_string)
    }

    pub(crate) fn schema(&self) -> Result<Schema> {
        let parse = if self.part.is_some() { Schema::parse_for_table } else { Schema::from_str };
        parse(&self.schema).map_err(invalid)
    }

    pub(crate) fn role(&self) -> Option<Role> {
        self.part.as_ref().map(|part| part.role)
    }

    /// For the calls that make an index of the caller's own.
    pub(crate) fn expect_no_table(&self) -> Result<()> {
        self.part.as_ref().map_or(Ok(()), |part| {
            Err(invalid(format_args!("these are the options of a part of table {:?}", part.table)))
        })
    }

    /// The same options as they would be read back from a file.
    pub(crate) fn stored(&self) -> IndexOptions {
        IndexOptions { policy_is_callers: false, ..self.clone() }
    }

    /// The chain that these options name. If a stored one cannot be had, the default stands in.
    pub(crate) fn resolve_policy(&self, registry: &Registry) -> Result<Policy> {
        let default = if self.layout == Layout::Packed { "auto" } else { "postgres" };
        let named = |text: &str, chain| Policy { text: text.to_owned(), chain, warning: None };
        if self.role() == Some(Role::Values) && self.policy.is_none() {
            return Ok(named(AtNewChunk::NAME, Chain::new().then(AtNewChunk::NAME, AtNewChunk)));
        }
        let text = self.policy().unwrap_or(default);
        if self.policy_is_callers {
            return Ok(named(text, registry.chain(text).map_err(invalid)?));
        }
        registry.chain_without_loading(text).map(|chain| named(text, chain)).or_else(|cause| {
            let chain = registry.chain_without_loading(default).map_err(invalid)?;
            let warning = format!("`{default}` stands in for the split policy `{text}`: {cause}");
            Ok(Policy { warning: Some(warning), ..named(default, chain) })
        })
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        if let Some(options) = self.hash {
            out.push(KIND_HASH);
            out.put_bytes(self.schema.as_bytes());
            return encode_hash(options, out);
        }
        if let Some(part) = &self.part {
            out.push(KIND_TABLE_PART);
            part.encode(out);
        }
        let uniqueness = UNIQUENESS.iter().position(|&rule| rule == self.uniqueness());
        out.push(KIND_BTREE);
        out.put_bytes(self.schema.as_bytes());
        out.put_bytes(self.layout.name().as_bytes());
        out.push(self.fill_factor());
        out.push(uniqueness.expect("every rule is listed") as u8);
        out.push(self.deduplication.into());
        out.put_bytes(self.policy().unwrap_or_default().as_bytes());
    }

    pub(crate) fn decode(input: &mut &[u8]) -> Option<IndexOptions> {
        let mut part = None;
        if let [KIND_TABLE_PART, rest @ ..] = input {
            *input = rest;
            part = Some(Part::decode(input).filter(|_| input.first() == Some(&KIND_BTREE))?);
        }
        let kind = input.take_byte().filter(|kind| [KIND_BTREE, KIND_HASH].contains(kind))?;
        let options = IndexOptions::new(input.take_text()?);
        if kind == KIND_HASH {
            return Some(options.with_hash(decode_hash(input)?));
        }
        let options = options
            .with_layout(input.take_text()?.parse().ok()?)
            .with_fill_factor(input.take_byte()?)
            .with_uniqueness(*UNIQUENESS.get(usize::from(input.take_byte()?))?)
            .with_deduplication(input.take_byte()? != 0);
        let policy = Some(input.take_text()?.to_owned()).filter(|text| !text.is_empty());
        Some(IndexOptions { policy, part, ..options })
    }
}

/// In the order of their stored numbers.
const UNIQUENESS: [Uniqueness; 3] =
    [Uniqueness::None, Uniqueness::NullsDistinct, Uniqueness::NullsNotDistinct];

macro_rules! options_from {
    ($($schema:ty),*) => {$(
        impl From<$schema> for IndexOptions {
            fn from(schema: $schema) -> IndexOptions {
                IndexOptions::new(schema)
            }
        }
    )*};
}
options_from!(&str, String, Schema, &Schema);

/// The chain that an open index splits by.
#[derive(Clone)]
pub(crate) struct Policy {
    pub(crate) text: String,
    pub(crate) chain: Chain,
    /// Why it is not the chain that the index names.
    pub(crate) warning: Option<String>,
}

fn encode_hash(options: HashOptions, out: &mut Vec<u8>) {
    out.put_number(options.entries_per_bucket.unwrap_or(0));
    out.push(options.lossy.into());
    out.put_number(options.seed);
}

fn decode_hash(input: &mut &[u8]) -> Option<HashOptions> {
    let mut options = HashOptions::new();
    options.entries_per_bucket = Some(input.take_number()?).filter(|&fixed| fixed > 0);
    Some(options.with_lossy(input.take_byte()? != 0).with_seed(input.take_number()?))
}
