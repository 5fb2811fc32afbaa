//! One file of an index, and the one place that knows which structures a file can hold.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::{Arc, Weak};

use highkey_buffer::PoolFile;
use highkey_core::{FileId, LoggedRecord, Lsn, PageFormat, PageStore, Result, Tid};
use highkey_hash::HashFormat;
use highkey_key::Schema;
use highkey_nbtree::{Change, Leaves, ScanEnd, ScanState, Tree, TreeFormat};
use highkey_page::{Entries, Entry, NodeLayout, Packed, Postgres, Target};
use highkey_policy::Chain;

use super::Fill;
use super::hash::{self, HashFile};
use super::state::IndexState;
use crate::IndexOptions;
use crate::storage::file_log::FileLog;
use crate::storage::files::Files;
use crate::storage::journal::Journal;
use crate::table_format::Role;

/// The structure in an index's file.
#[derive(Debug)]
pub(crate) enum Structure {
    /// A tree in the packed layout.
    Packed(Tree<Packed, PoolFile, FileLog>),
    /// A tree in PostgreSQL's layout.
    Postgres(Tree<Postgres, PoolFile, FileLog>),
    /// A hash index.
    Hash(Box<HashFile>),
}

/// Runs `$body` on the tree, compiled for each layout. A hash index takes the second arm; without
/// one, the function returns an error.
macro_rules! with_tree {
    ($structure:expr, $tree:ident => $body:expr) => {
        with_tree!($structure, $tree => $body, hash => return Err($crate::open_index::hash::needs_tree(hash)))
    };
    ($structure:expr, $tree:ident => $body:expr, $hash:pat => $otherwise:expr) => {
        match $structure {
            $crate::open_index::file::Structure::Packed($tree) => $body,
            $crate::open_index::file::Structure::Postgres($tree) => $body,
            $crate::open_index::file::Structure::Hash($hash) => $otherwise,
        }
    };
}

/// Runs `$body` with the layout that options describe, and the variant that holds its trees.
macro_rules! with_layout {
    ($options:expr, $layout:ident, $wrap:pat => $body:expr) => {{
        let (schema, deduplication) = ($options.schema()?, $options.deduplication());
        match $options.layout() {
            $crate::Layout::Packed => {
                let $layout = highkey_page::Packed::new(schema).with_deduplication(deduplication);
                let $wrap = $crate::open_index::file::Structure::Packed;
                $body
            }
            $crate::Layout::Postgres => {
                let $layout = highkey_page::Postgres::new(schema).with_deduplication(deduplication);
                let $wrap = $crate::open_index::file::Structure::Postgres;
                $body
            }
        }
    }};
}

pub(crate) use {with_layout, with_tree};

/// What recovery needs to replay into a file before its index can be opened.
pub(crate) fn page_format(options: &IndexOptions) -> Result<Arc<dyn PageFormat>> {
    if options.hash.is_some() {
        return Ok(Arc::new(HashFormat));
    }
    Ok(with_layout!(options, layout, _ => Arc::new(TreeFormat::new(layout))))
}

fn file_log(files: &Files, name: &str, options: &IndexOptions, begun_at: Lsn) -> Result<FileLog> {
    let (journal, format) = (files.journal().clone(), page_format(options)?);
    let logs_checksums = files.options().consistency_checks;
    Ok(FileLog {
        index_name: name.to_owned(),
        journal,
        format,
        begun_at,
        role: options.role(),
        logs_checksums,
    })
}

impl Structure {
    pub(crate) fn open(
        files: &Files,
        name: &str,
        options: &IndexOptions,
        store: PoolFile,
    ) -> Result<Structure> {
        let log = file_log(files, name, options, Lsn(0))?;
        if options.hash.is_some() {
            let opened = HashFile::open(options.schema()?, store, log)?;
            return Ok(Structure::Hash(opened.into()).with_visibility(files, name, options));
        }
        let opened = with_layout!(options, layout, wrap => wrap(Tree::open(layout, store, log)?));
        Ok(opened.with_visibility(files, name, options))
    }

    /// Makes a structure in an empty file, and calls `pace` before each entry.
    pub(crate) fn build(
        files: &Files,
        name: &str,
        options: &IndexOptions,
        store: PoolFile,
        fill: Option<Fill<'_>>,
        pace: impl Fn() -> Result<()>,
    ) -> Result<Structure> {
        let log = file_log(files, name, options, files.journal().end())?;
        if options.hash.is_some() {
            let built = hash::build(options, store, log, fill, pace)?;
            return Ok(Structure::Hash(built.into()).with_visibility(files, name, options));
        }
        let built = with_layout!(options, layout, wrap => wrap(match fill {
            None => Tree::create(layout, store, log, options.tree)?,
            Some(Fill::Hashed(..)) => unreachable!("an index never changes its kind"),
            Some(Fill::Sorted(fill)) => {
                let mut loader = Tree::bulk_load(layout, store, log, options.tree)?;
                fill(&mut |entry| pace().and_then(|()| loader.push(entry)).map(drop))?;
                loader.finish()?
            }
        }));
        Ok(built.with_visibility(files, name, options))
    }

    fn with_visibility(mut self, files: &Files, name: &str, options: &IndexOptions) -> Structure {
        if let Some(rows) = files.options().visibility_of(name, options) {
            with_tree!(&mut self, tree => tree.set_visibility(rows.clone()), hash => {
                hash.set_visibility(rows.clone());
            });
        }
        self
    }

    #[inline]
    pub(crate) fn store(&self) -> &PoolFile {
        with_tree!(self, tree => tree.store(), hash => hash.store())
    }

    #[inline]
    fn log(&self) -> &FileLog {
        with_tree!(self, tree => tree.log(), hash => hash.log())
    }

    #[inline]
    pub(crate) fn schema(&self) -> &Schema {
        with_tree!(self, tree => tree.layout().schema(), hash => hash.schema())
    }

    #[inline]
    pub(crate) fn first(&self, leading: &[u8]) -> Result<Option<Tid>> {
        with_tree!(self, tree => tree.first(leading), index => {
            hash::if_whole(index, leading, index.first(leading)?)
        })
    }

    /// Appends the first entry with these leading columns to `out`, if there is one.
    #[inline]
    pub(crate) fn first_entry(&self, leading: &[u8], out: &mut Entries) -> Result<Option<Tid>> {
        with_tree!(self, tree => tree.first_entry(leading, out))
    }

    #[inline]
    pub(crate) fn insert(&self, entry: Entry<'_>) -> Result<bool> {
        with_tree!(self, tree => tree.insert(entry), index => {
            index.insert(hash::key_of(entry)?, entry.tid).map(|()| true)
        })
    }

    #[inline]
    pub(crate) fn delete(&self, key: &[u8], tid: Tid) -> Result<bool> {
        with_tree!(self, tree => tree.delete(key, tid), hash => hash.delete(key, tid))
    }

    /// Makes the first of `changes`, and in a tree as many more as go into the same record. Returns
    /// their number, of which `note` makes that record's note. Uniqueness is not checked.
    #[inline]
    pub(crate) fn apply<'c, N: AsRef<[u8]>>(
        &self,
        mut changes: impl Iterator<Item = Change<'c>> + Clone,
        note: impl Fn(usize) -> N,
    ) -> Result<usize> {
        with_tree!(self, tree => tree.apply(changes, note), index => match changes.next() {
            None => Ok(0),
            Some(Change::Insert(entry)) => {
                index.insert_noted(hash::key_of(entry)?, entry.tid, note(1).as_ref()).map(|()| 1)
            }
            Some(Change::Delete(key, tid)) => index.delete_noted(key, tid, note(1).as_ref()).map(|_| 1),
        })
    }

    /// Refuses what [`insert`](Self::insert) would, uniqueness aside.
    #[inline]
    pub(crate) fn accept(&self, entry: Entry<'_>) -> Result<()> {
        with_tree!(self, tree => tree.layout().accept(entry), index => {
            index.accept(hash::key_of(entry)?)
        })?;
        self.accept_key(entry)
    }

    /// Refuses what [`delete`](Self::delete) would.
    #[inline]
    pub(crate) fn accept_key(&self, entry: Entry<'_>) -> Result<()> {
        let target = Target::Entry(entry.key, entry.tid);
        with_tree!(self, tree => tree.layout().probe(target).map(drop), _ => Ok(()))
    }

    /// What the structure knows of a key.
    pub(crate) fn fingerprint<'k>(&self, key: &'k [u8]) -> Cow<'k, [u8]> {
        with_tree!(self, _tree => key.into(), hash => hash.fingerprint(key))
    }

    pub(crate) fn must_be_unique(&self, key: &[u8]) -> bool {
        with_tree!(self, tree => tree.must_be_unique(key), _ => false)
    }

    pub(crate) fn replay(&self, record: &LoggedRecord<'_>, lsn: Lsn) -> Result<()> {
        self.log().keep_history_before_replay(self.store(), record, lsn);
        with_tree!(self, tree => tree.replay(record, lsn), hash => hash.replay(record, lsn))
    }

    pub(crate) fn set_policy(&self, chain: Chain) {
        with_tree!(self, tree => tree.set_policy(chain), _ => ());
    }

    pub(crate) fn visits(&self) -> u64 {
        with_tree!(self, tree => tree.pages_visited(), _ => 0)
    }
}

/// A file's structure, which outlives its place in the index for as long as a scan reads it.
pub(crate) struct IndexFile {
    pub(crate) structure: Structure,
    pub(crate) index: Weak<IndexState>,
    /// The structure's, where a scan finds it for each row without asking what kind that is.
    pub(crate) schema: Schema,
}

impl IndexFile {
    pub(crate) fn new(structure: Structure, index: Weak<IndexState>) -> IndexFile {
        IndexFile { schema: structure.schema().clone(), structure, index }
    }

    #[inline]
    pub(crate) fn id(&self) -> FileId {
        self.structure.store().file()
    }

    pub(crate) fn role(&self) -> Option<Role> {
        self.structure.log().role
    }

    #[inline]
    pub(crate) fn journal(&self) -> &Journal {
        &self.structure.log().journal
    }
}

impl Leaves for IndexFile {
    #[inline]
    fn schema(&self) -> &Schema {
        self.structure.schema()
    }

    // Once the folder is released, another process may change the file.
    fn fill_front(&self, scan: &mut ScanState) -> Result<()> {
        self.journal().check_open()?;
        with_tree!(&self.structure, tree => tree.fill_front(scan))
    }

    fn fill_back(&self, scan: &mut ScanState) -> Result<()> {
        self.journal().check_open()?;
        with_tree!(&self.structure, tree => tree.fill_back(scan))
    }

    /// The database's own cursors report none.
    fn remove_dead(&self, end: &mut ScanEnd) -> Result<usize> {
        end.forget_dead();
        Ok(0)
    }
}

/// Keeps a file alive without raising a count that other threads share.
pub(crate) struct Pinned(pub(crate) arc_swap::Guard<Option<Arc<IndexFile>>>);

impl Pinned {
    pub(crate) fn to_shared(&self) -> Arc<IndexFile> {
        Option::clone(&self.0).expect("checked when it was pinned")
    }
}

impl From<Arc<IndexFile>> for Pinned {
    fn from(file: Arc<IndexFile>) -> Pinned {
        Pinned(arc_swap::Guard::from_inner(Some(file)))
    }
}

impl Deref for Pinned {
    type Target = IndexFile;

    #[inline(always)]
    fn deref(&self) -> &IndexFile {
        self.0.as_deref().expect("checked when it was pinned")
    }
}
