//! Opens a server's index file as a tree, and reads its entries out.

use std::path::Path;

use highkey_core::{Access, CountingLog, Disk, Error, Log, Page, PageId, PageStore, Result, Tid};
use highkey_key::Schema;
use highkey_nbtree::{CheckDepth, CheckReport, Sorter, Tree, TreeOptions};
use highkey_page::{Entries, Entry, Links, NodeLayout, Position, Postgres};

use crate::census::{Mismatch, census};
use crate::meta::{Meta, NOT_AN_INDEX, Root, is_postgres_index};
use crate::segments::Segments;
use crate::{Checksums, FileStore, Summary};

/// A PostgreSQL B-tree index file of version 3 or 4, open for reading.
///
/// No server may be changing it: use a copy made after a clean shutdown, or after a checkpoint
/// while the table is left alone.
#[derive(Debug)]
pub struct IndexFile {
    tree: Tree<Postgres, FileStore, CountingLog>,
    /// What the metapage says.
    pub(crate) can_deduplicate: bool,
    why_unordered: Option<String>,
}

impl IndexFile {
    /// Opens the index at `path`, with any further segments, and reads all of it once.
    ///
    /// The file does not name its columns, so `schema` must. It is an [`Error::Unsupported`] if the
    /// file is no such index, holds compressed values, or seems to have other columns or another
    /// order. Damage beyond the metapage is left for [`Tree::check`] to report in full.
    pub fn open(disk: &dyn Disk, path: &Path, schema: Schema) -> Result<IndexFile> {
        IndexFile::open_with(disk, path, schema, Checksums::On)
    }

    /// Like [`open`](Self::open), for a cluster that may keep no checksums. A file in which some
    /// page has none is taken to be from such a cluster anyway.
    pub fn open_with(
        disk: &dyn Disk,
        path: &Path,
        schema: Schema,
        checksums: Checksums,
    ) -> Result<IndexFile> {
        let (file, mismatch) = IndexFile::read(disk, path, Some(schema), checksums)?;
        match mismatch {
            Some(mismatch) => {
                Err(unsupported(path, mismatch.describe(file.tree.layout().schema())))
            }
            None => Ok(file),
        }
    }

    /// Opens any B-tree index, as far as it can be understood.
    ///
    /// Without columns, with compressed values or in another collation, the order of its keys is
    /// [not known](Self::why_unordered). Then use [`check`](Self::check), and do not search the
    /// tree. Columns that cannot be the file's are an [`Error::Unsupported`], unless its structure
    /// is damaged too.
    pub fn open_any(
        disk: &dyn Disk,
        path: &Path,
        schema: Option<Schema>,
        checksums: Checksums,
    ) -> Result<IndexFile> {
        let opaque = |why: &str| {
            let file = IndexFile::read(disk, path, None, checksums)?.0;
            Ok(IndexFile { why_unordered: Some(why.into()), ..file })
        };
        let Some(schema) = schema else { return opaque("its columns were not given") };
        match IndexFile::read(disk, path, Some(schema.clone()), checksums)? {
            (file, None) => Ok(file),
            (file, Some(Mismatch::Order(order))) if order.columns_may_be_right => {
                Ok(IndexFile { why_unordered: Some(order.what), ..file })
            }
            (_, Some(mismatch)) => {
                let what = mismatch.describe(&schema);
                let file = opaque(&what)?;
                let is_wrong = !matches!(mismatch, Mismatch::Compressed(_))
                    && file.check(CheckDepth::Parents)?.is_sound();
                if is_wrong { Err(unsupported(path, what)) } else { Ok(file) }
            }
        }
    }

    /// Columns that do not fit the file are returned and not refused, so that the caller can still
    /// check its structure.
    fn read(
        disk: &dyn Disk,
        path: &Path,
        schema: Option<Schema>,
        checksums: Checksums,
    ) -> Result<(IndexFile, Option<Mismatch>)> {
        let mut segments = Segments::open(disk, path)?;
        if checksums == Checksums::Off || segments.lacks_a_checksum()? {
            segments.checksums = Checksums::Off;
        }
        let meta = read_meta(disk, &segments)?;
        let layout = match schema {
            None => Postgres::opaque(meta.version == 4),
            Some(schema) if meta.version == 3 => Postgres::version3(schema),
            Some(schema) => Postgres::new(schema),
        };
        let mut census = census(&segments, &layout, meta.version)?;
        let mut mismatch = census.mismatch.take();
        if meta.can_deduplicate && !layout.can_deduplicate() && !layout.is_opaque() {
            mismatch = Some(Mismatch::Columns(format!(
                "this index has no float or included column, and no numeric, so its columns are not `{}`",
                layout.schema()
            )));
        }
        for Root { page, .. } in [meta.root, meta.fast_root].into_iter().flatten() {
            if census.free.binary_search(&page).is_ok() {
                return Err(Error::corrupt(path, page, "is a root, but is deleted or all zeros"));
            }
            segments.read(page)?;
        }
        let store = FileStore::new(segments, layout.clone(), meta.root, census);
        let tree = Tree::open(layout, store, CountingLog::new())?;
        let file = IndexFile { tree, can_deduplicate: meta.can_deduplicate, why_unordered: None };
        file.check_fast_root(meta).map(|()| (file, mismatch))
    }

    /// Why the order of the keys is not known, if it is not.
    pub fn why_unordered(&self) -> Option<&str> {
        self.why_unordered.as_deref()
    }

    /// Fails if the file's values cannot be read, so that `highkey check` need not read a table first.
    #[doc(hidden)]
    pub fn require_columns(&self) -> Result<()> {
        match self.why_unordered.as_ref().filter(|_| self.tree.layout().is_opaque()) {
            Some(why) => Err(unsupported(self.tree.store().path(), why.clone())),
            None => Ok(()),
        }
    }

    /// Verifies the index; if the order of its keys is not known, all of it but that.
    pub fn check(&self, depth: CheckDepth) -> Result<CheckReport> {
        match self.why_unordered {
            Some(_) => self.tree.check_structure(depth),
            None => self.tree.check(depth),
        }
    }

    /// The index, to check, measure or scan. Entries that are marked dead are still in it.
    pub fn tree(&self) -> &Tree<Postgres, FileStore, CountingLog> {
        &self.tree
    }

    /// What the file holds besides.
    pub fn summary(&self) -> Summary {
        self.tree.store().census().summary
    }

    /// Hands `take` the entries that are not marked dead, by row id: for a table that is only added
    /// to, the order in which they arrived. A damaged index is an error, before any entry.
    pub fn entries_by_tid(
        &self,
        mut sorter: Sorter,
        mut take: impl FnMut(Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        // The sorter orders by key, so the row id travels as the key, and the key's length as the id.
        let mut payload = Vec::new();
        self.live_entries(|entry| {
            payload.clear();
            payload.extend(entry.key.iter().chain(entry.included));
            let (key, key_len) = (entry.tid.0.to_be_bytes(), Tid(entry.key.len() as u64));
            sorter.push(Entry { key: &key, tid: key_len, included: &payload })
        })?;
        sorter.finish(|sorted| {
            let tid = Tid(u64::from_be_bytes(sorted.key.try_into().expect("the key is a row id")));
            let (key, included) = sorted.included.split_at(sorted.tid.0 as usize);
            take(Entry { key, tid, included })
        })
    }

    /// Builds a new tree of the entries that are not marked dead. With [`Postgres::new`] as the
    /// layout and then an [`export`](crate::export), this upgrades a version 3 file.
    pub fn rebuild<L: NodeLayout, S: PageStore, G: Log>(
        &self,
        mut sorter: Sorter,
        layout: L,
        store: S,
        log: G,
        options: TreeOptions,
    ) -> Result<Tree<L, S, G>> {
        let (ours, theirs) = (self.tree.layout().schema(), layout.schema());
        if ours != theirs {
            let problem = format!("an index of `{ours}` cannot be rebuilt as one of `{theirs}`");
            return Err(Error::InvalidInput(problem));
        }
        let mut loader = Tree::bulk_load(layout, store, log, options)?;
        self.live_entries(|entry| sorter.push(entry))?;
        sorter.finish(|entry| loader.push(entry).map(drop))?;
        loader.finish()
    }

    /// Reads the leaves in the file's order, once a check has shown that they are the tree's.
    pub(crate) fn live_entries(&self, mut take: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        let (layout, store) = (self.tree.layout(), self.tree.store());
        if let Some(fault) = self.check(CheckDepth::Parents)?.faults.into_iter().next() {
            return Err(Error::corrupt(store.path(), fault.page, fault.problem));
        }
        self.require_columns()?;
        let mut entries = Entries::default();
        for id in (1..store.page_count()).map(PageId) {
            let page = store.read(id, Access::Scan)?;
            let links = layout.links(&page);
            if links.level == 0 && !links.is_dead() {
                read_live(layout, &page, &mut entries);
                entries.iter().try_for_each(&mut take)?;
            }
        }
        Ok(())
    }

    /// A server starts its searches at the fast root, so no live page may lie left of it.
    fn check_fast_root(&self, meta: Meta) -> Result<()> {
        let (layout, store) = (self.tree.layout(), self.tree.store());
        // A page that cannot be read is the check's to report.
        let links = |id| store.read(id, Access::Normal).ok().map(|page| layout.links(&page));
        let starts_level = |page: Links, level| {
            page.level == level && page.left.and_then(links).is_none_or(|left| left.is_dead())
        };
        let sound = meta.fast_root == meta.root
            || meta.root.and(meta.fast_root).is_some_and(|Root { page, level }| {
                links(page).is_none_or(|links| starts_level(links, level))
            });
        let damage = "names a fast root that is not the first page of its level";
        if sound { Ok(()) } else { Err(Error::corrupt(store.path(), PageId::META, damage)) }
    }
}

/// Replaces `entries` with those of a leaf that are not marked dead.
pub(crate) fn read_live(layout: &Postgres, leaf: &Page, entries: &mut Entries) {
    entries.clear();
    for slot in (0..layout.item_count(leaf)).filter(|&slot| !layout.is_marked_dead(leaf, slot)) {
        layout.read(leaf, Position::before(slot)..Position::before(slot + 1), entries);
    }
}

fn unsupported(path: &Path, what: String) -> Error {
    Error::Unsupported { file: path.to_owned(), what }
}

fn read_meta(disk: &dyn Disk, segments: &Segments) -> Result<Meta> {
    let path = segments.path();
    if segments.page_count() == 0 {
        let mut start = [0; 32];
        disk.open(path, highkey_core::OpenMode::Read)?.read_at(0, &mut start)?;
        if is_postgres_index(&start) {
            segments.check_length()?;
        }
        return Err(unsupported(path, NOT_AN_INDEX.into()));
    }
    let meta = Meta::read(path, segments.read(PageId::META)?, segments.checksums)?;
    segments.check_length().map(|()| meta)
}
