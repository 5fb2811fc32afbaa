//! Builds an index from entries in any order.

use std::fmt;

use highkey_core::{Result, Tid};
use highkey_hash::BuildPlan;
use highkey_key::{KeyBuf, Schema, ToValues};
use highkey_nbtree::Sorter;
use highkey_page::{Entry, NodeLayout};

use crate::definition::Policy;
use crate::open_index::file::with_layout;
use crate::open_index::{Fill, hash};
use crate::{Database, Index, IndexOptions, invalid};

type Accept = Box<dyn Fn(Entry<'_>) -> Result<()> + Send + Sync>;

/// Collects the entries of a new index. It sorts them in half the cache's size, and on disk beyond
/// that. Nothing exists until [`finish`](Self::finish), and a crash before that ends leaves nothing.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let db = highkey::Database::open(&folder)?;
/// let mut builder = db.build_index("squares", "square:int8")?;
/// for n in (0..1000_u64).rev() {
///     builder.push(n * n, n)?;
/// }
/// assert_eq!(builder.finish()?.get(144)?, Some(highkey::Tid(12)));
/// # Ok::<(), highkey::Error>(())
/// ```
pub struct IndexBuilder {
    db: Database,
    name: String,
    options: IndexOptions,
    policy: Policy,
    schema: Schema,
    accept: Accept,
    sorter: Sorter,
    /// For a hash index.
    plan: Option<BuildPlan>,
}

impl IndexBuilder {
    pub(crate) fn new(db: &Database, name: &str, options: IndexOptions) -> Result<IndexBuilder> {
        let engine = db.engine();
        engine.files.check_writable()?;
        options.expect_no_table()?;
        options.validate_kind()?;
        engine.lifecycle.check_name_is_free(&engine.catalog.lock(), name)?;
        Ok(IndexBuilder {
            db: db.clone(),
            name: name.to_owned(),
            policy: options.resolve_policy(&engine.files.options().registry)?,
            schema: options.schema()?,
            accept: with_layout!(&options, layout, _ => Box::new(move |it| layout.accept(it))),
            sorter: engine.files.sorter(),
            plan: options.hash.map(BuildPlan::new),
            options,
        })
    }

    /// Adds an entry. After an error the entry is left out, and others may follow.
    #[inline]
    pub fn push(&mut self, key: impl ToValues, row: impl Into<Tid>) -> Result<()> {
        self.push_with(key, row, ())
    }

    /// Adds an entry with its included columns.
    #[inline]
    pub fn push_with(
        &mut self,
        key: impl ToValues,
        row: impl Into<Tid>,
        included: impl ToValues,
    ) -> Result<()> {
        let (mut encoded, mut extra) = (KeyBuf::new(), KeyBuf::new());
        self.schema.encode_key(key, &mut encoded).map_err(invalid)?;
        self.schema.encode_included(included, &mut extra).map_err(invalid)?;
        self.push_encoded(Entry { key: &encoded, tid: row.into(), included: &extra })
    }

    /// Adds an entry that the index's [`Schema`] has encoded.
    #[inline]
    pub fn push_encoded(&mut self, entry: Entry<'_>) -> Result<()> {
        if let Some(plan) = &mut self.plan {
            let planned = plan.add(hash::key_of(entry)?, entry.tid)?;
            return self.sorter.push(Entry::new(planned, entry.tid));
        }
        (self.accept)(entry)?;
        self.sorter.push(entry)
    }

    /// Makes the index, durably. Of entries with the same key and row id, a tree keeps one.
    pub fn finish(self) -> Result<Index> {
        let IndexBuilder { db, name, options, policy, sorter, plan, .. } = self;
        let fill = match plan {
            Some(plan) => Fill::Hashed(plan, Box::new(sorter)),
            None => Fill::Sorted(Box::new(|add| sorter.finish(add))),
        };
        let state = db.engine().lifecycle.create_index(&name, &options, policy, Some(fill))?;
        Ok(Index::new(&db, state))
    }
}

impl fmt::Debug for IndexBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IndexBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
