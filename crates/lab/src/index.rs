//! The real tree on the real buffer pool, in whichever layout an arm names.
//!
//! This is the one place that turns a [`Layout`] into a type. Everything that is timed is generic,
//! and is dispatched once, outside its loop.

use std::path::Path;
use std::sync::Arc;

use highkey_buffer::{BufferPool, PoolFile, PoolStats};
use highkey_core::{CountingLog, Disk, Error, FileId, OpenMode, OsDisk, Result, Tid};
use highkey_key::Schema;
use highkey_nbtree::{CheckDepth, CheckReport, Shape, Tree, TreeOptions};
use highkey_page::{Entry, NodeLayout, Packed, Postgres};
use highkey_pgfile::Checksums;

use crate::{Arm, Layout, Rows};

pub(crate) type LabTree<L> = Tree<L, PoolFile, Arc<CountingLog>>;

/// A value of one of two types: one for each page format.
#[derive(Debug)]
pub(crate) enum ByFormat<A, B> {
    Packed(A),
    Postgres(B),
}

/// Evaluates `$body` with `$inner` bound to whichever value a [`ByFormat`] holds.
macro_rules! dispatch {
    ($value:expr, $inner:ident => $body:expr) => {
        match $value {
            $crate::index::ByFormat::Packed($inner) => $body,
            $crate::index::ByFormat::Postgres($inner) => $body,
        }
    };
}
pub(crate) use dispatch;

fn format(layout: Layout, schema: &Schema, deduplicate: bool) -> ByFormat<Packed, Postgres> {
    let schema = schema.clone();
    match layout {
        Layout::Packed => ByFormat::Packed(Packed::new(schema).with_deduplication(deduplicate)),
        Layout::Postgres => {
            ByFormat::Postgres(Postgres::new(schema).with_deduplication(deduplicate))
        }
        Layout::Postgres11 => ByFormat::Postgres(Postgres::version3(schema)),
    }
}

/// Tells whether a layout can hold an entry, so that a reader can refuse it while it knows its line.
#[derive(Debug)]
pub struct Admission(ByFormat<Packed, Postgres>);

impl Admission {
    /// For an index of these columns.
    pub fn new(layout: Layout, schema: &Schema) -> Admission {
        Admission(format(layout, schema, false))
    }

    /// Fails if the key is too large or the row id out of range.
    pub fn check(&self, entry: Entry<'_>) -> Result<()> {
        dispatch!(&self.0, layout => layout.accept(entry))
    }
}

/// An arm's index, on a temporary file that has no name, with a log that only counts.
#[derive(Debug)]
pub struct Index {
    pub(crate) tree: ByFormat<LabTree<Packed>, LabTree<Postgres>>,
    pool: BufferPool,
}

impl Index {
    /// An empty index that splits by a [fresh](highkey_policy::Chain::fresh) copy of the arm's chain.
    pub fn create(schema: &Schema, arm: &Arm) -> Result<Index> {
        Index::build(schema, arm, std::iter::empty())
    }

    /// The index that a bulk build makes of the rows present at the end.
    pub fn rebuild(rows: &Rows, arm: &Arm) -> Result<Index> {
        Index::build(rows.schema(), arm, rows.sorted())
    }

    fn build<'a>(
        schema: &Schema,
        arm: &Arm,
        sorted: impl Iterator<Item = Entry<'a>>,
    ) -> Result<Index> {
        let log = Arc::new(CountingLog::new());
        let pool = BufferPool::new(arm.cache_bytes, log.clone())?;
        let file = temporary_file(&pool)?;
        let tree = match format(arm.layout, schema, arm.deduplicate) {
            ByFormat::Packed(layout) => ByFormat::Packed(load(layout, file, log, arm, sorted)?),
            ByFormat::Postgres(layout) => ByFormat::Postgres(load(layout, file, log, arm, sorted)?),
        };
        Ok(Index { tree, pool })
    }

    /// Adds an entry. Returns false if it was there already.
    #[inline]
    pub fn insert(&self, entry: Entry<'_>) -> Result<bool> {
        dispatch!(&self.tree, tree => tree.insert(entry))
    }

    /// Removes an entry. Returns false if it was not there.
    #[inline]
    pub fn delete(&self, key: &[u8], tid: Tid) -> Result<bool> {
        dispatch!(&self.tree, tree => tree.delete(key, tid))
    }

    /// The row id of the first entry with these leading columns.
    #[inline]
    pub fn first(&self, leading: &[u8]) -> Result<Option<Tid>> {
        dispatch!(&self.tree, tree => tree.first(leading))
    }

    /// Frees the pages that deletes have emptied and, with [upkeep](crate::Upkeep), merges sparse ones.
    pub fn vacuum(&self) -> Result<()> {
        dispatch!(&self.tree, tree => tree.vacuum().map(drop))
    }

    /// Measures the index by reading all of it.
    pub fn shape(&self) -> Result<Shape> {
        dispatch!(&self.tree, tree => tree.shape())
    }

    /// Verifies the index's structure.
    pub fn check(&self, depth: CheckDepth) -> Result<CheckReport> {
        dispatch!(&self.tree, tree => tree.check(depth))
    }

    /// Writes the index as a PostgreSQL file. The `packed` layout cannot be.
    pub fn export(&self, path: &Path) -> Result<()> {
        self.export_with(path, Checksums::On)
    }

    /// Like [`export`](Self::export), for a cluster that may keep no checksums.
    pub fn export_with(&self, path: &Path, checksums: Checksums) -> Result<()> {
        match &self.tree {
            ByFormat::Postgres(tree) => highkey_pgfile::export_with(tree, &OsDisk, path, checksums),
            ByFormat::Packed(_) => Err(Error::InvalidInput(
                "a packed index cannot be exported; use the postgres layout".into(),
            )),
        }
    }

    /// What its buffer pool has done.
    pub(crate) fn pool_stats(&self) -> PoolStats {
        self.pool.stats()
    }
}

fn load<'a, L: NodeLayout>(
    layout: L,
    file: PoolFile,
    log: Arc<CountingLog>,
    arm: &Arm,
    mut sorted: impl Iterator<Item = Entry<'a>>,
) -> Result<LabTree<L>> {
    let options = TreeOptions::new().with_fill_factor(arm.fill_factor);
    let mut loader = Tree::bulk_load(layout, file, log, options)?;
    sorted.try_for_each(|entry| loader.push(entry).map(drop))?;
    let tree = loader.finish()?;
    tree.set_upkeep(arm.has_upkeep());
    // A policy may keep state, which one index must not hand on to the next.
    tree.set_policy(arm.chain.fresh().map_err(|cause| Error::InvalidInput(cause.to_string()))?);
    Ok(tree)
}

/// The folder is removed as soon as the file is open, so a killed run leaves nothing behind.
fn temporary_file(pool: &BufferPool) -> Result<PoolFile> {
    let failed = |cause| Error::io("make a temporary file in", &std::env::temp_dir(), cause);
    let folder = tempfile::Builder::new().prefix("highkey-").tempdir().map_err(failed)?;
    pool.open(FileId(1), OsDisk.open(&folder.path().join("index"), OpenMode::Create)?)
}
