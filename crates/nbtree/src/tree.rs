//! The tree's state, and making, opening and following one.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use arc_swap::ArcSwap;
use highkey_core::{
    Access, Damage, Edit, Error, Label, Log, LoggedRecord, Lsn, PageFormat, PageId, PageStore,
    RecordKind, Result, Visibility, change_pages,
};
use highkey_page::NodeLayout;
use highkey_policy::Chain;
use parking_lot::Mutex;

use crate::allocate::Reuses;
use crate::format::{Kind, Note};
use crate::meta::{self, Meta, Root};
use crate::stats::Counters;
use crate::upkeep::Upkeep;
use crate::{BulkLoader, MoveEvent, SplitEvent, TreeFormat, TreeOptions, TreeStats};

type Observer = Box<dyn Fn(&SplitEvent<'_>) + Send + Sync>;
type MoveObserver = Box<dyn Fn(&MoveEvent<'_>) + Send + Sync>;

/// A B-tree that any number of threads may read and write at once.
///
/// Each operation is atomic. After an error the tree is sound and the operation has not happened;
/// a vacuum or range delete keeps what it had done by then.
pub struct Tree<L, S, G> {
    pub(crate) format: TreeFormat<L>,
    pub(crate) store: S,
    pub(crate) log: G,
    pub(crate) options: TreeOptions,
    pub(crate) policy: ArcSwap<Chain>,
    pub(crate) visibility: Option<Arc<dyn Visibility>>,
    pub(crate) observer: Option<Observer>,
    pub(crate) move_observer: Option<MoveObserver>,
    /// A copy of the metapage's root, changed under the old root's latch.
    pub(crate) root: RootCell,
    /// A log position from which that page has been the root. It is set first.
    pub(crate) root_since: AtomicU64,
    /// A page below the root that is alone on its level, set and cleared under that page's latch.
    pub(crate) fast_root: RootCell,
    /// The leaf that the last insert appended to, if it was the rightmost. Only a hint.
    pub(crate) rightmost: AtomicU32,
    pub(crate) reuses: Reuses,
    /// Held to free pages, so that its holder's links cannot go stale. Taken with no page latched.
    pub(crate) freeing: Mutex<()>,
    pub(crate) upkeep: Upkeep,
    pub(crate) counters: Counters,
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Makes an empty tree in an empty store. Until [`set_policy`](Self::set_policy) is called,
    /// pages split at their middle legal point.
    pub fn create(layout: L, store: S, log: G, options: TreeOptions) -> Result<Self> {
        BulkLoader::new(layout, store, log, options, Kind::Create)?.finish()
    }

    /// Opens the tree in `store`, to which all of its log must have been replayed.
    pub fn open(layout: L, mut store: S, log: G) -> Result<Self> {
        let format = TreeFormat::new(layout);
        store.set_format(Arc::new(format.clone()));
        let page = store.read(PageId::META, Access::Normal)?;
        let options = meta::options(&page, &format.layout, store.path())?;
        let meta = Meta::read(&page);
        drop(page);
        let tree = Tree {
            format,
            store,
            log,
            options,
            policy: ArcSwap::default(),
            visibility: None,
            observer: None,
            move_observer: None,
            root: RootCell::default(),
            root_since: AtomicU64::new(0),
            fast_root: RootCell::default(),
            rightmost: AtomicU32::new(0),
            reuses: Reuses::default(),
            freeing: Mutex::new(()),
            upkeep: Upkeep::default(),
            counters: Counters::default(),
        };
        if meta.page_count > tree.store.page_count() {
            let last = PageId(meta.page_count - 1);
            return Err(tree.corrupt(last, "is missing, since the file has been cut short"));
        }
        tree.root.set(Some(meta.root));
        // Only a shortcut. Damage on the way is reported by whatever needs those pages.
        let _ = tree.lower_fast_root();
        Ok(tree)
    }

    /// Has `chain` choose from now on where pages split, and when leaves are spread or merged.
    /// Writers may be running.
    pub fn set_policy(&self, chain: Chain) {
        self.policy.store(Arc::new(chain));
    }

    /// Lets the tree ask which rows are dead.
    pub fn set_visibility(&mut self, visibility: Arc<dyn Visibility>) {
        self.visibility = Some(visibility);
    }

    /// Tells `observer` of every split. It runs under a latch, and must not use the tree.
    pub fn set_observer(&mut self, observer: impl Fn(&SplitEvent<'_>) + Send + Sync + 'static) {
        self.observer = Some(Box::new(observer));
    }

    /// Tells `observer` of every spread and merge. It runs under latches, and must not use the tree.
    pub fn set_move_observer(&mut self, observer: impl Fn(&MoveEvent<'_>) + Send + Sync + 'static) {
        self.move_observer = Some(Box::new(observer));
    }

    /// The layout of the pages, which knows the schema.
    #[inline(always)]
    pub fn layout(&self) -> &L {
        &self.format.layout
    }

    /// The store that keeps the pages.
    pub fn store(&self) -> &S {
        &self.store
    }

    /// The log that records their changes.
    pub fn log(&self) -> &G {
        &self.log
    }

    /// The settings that the tree was made with.
    pub fn options(&self) -> TreeOptions {
        self.options
    }

    /// What the tree has done since it was opened.
    pub fn stats(&self) -> TreeStats {
        self.counters.read()
    }

    /// [`TreeStats::pages_visited`] alone, which is cheap enough to read around every operation.
    pub fn pages_visited(&self) -> u64 {
        self.counters.pages_visited.get()
    }

    /// Applies a record that another tree wrote, while readers use this one: a standby's step.
    /// Records must come in order, from one thread, and nothing else may write meanwhile.
    pub fn replay(&self, record: &LoggedRecord<'_>, lsn: Lsn) -> Result<()> {
        let kind = Kind::of(record.label().kind).map(|(kind, _)| kind);
        if matches!(kind, Some(Kind::Split | Kind::Spread | Kind::NewRoot)) {
            self.reuses.before_reuse();
            self.fast_root.set(None);
        }
        highkey_core::replay(&self.store, &self.format, record, lsn)?;
        if kind == Some(Kind::Unlink) {
            self.reuses.after_free();
        }
        if record.changes().iter().any(|change| change.id == PageId::META) {
            let root = self.meta()?.root;
            if root != self.true_root() {
                self.set_root(root, lsn);
            }
        }
        Ok(())
    }

    pub(crate) fn set_root(&self, root: Root, since: Lsn) {
        self.root_since.store(since.0, Ordering::Release);
        self.root.set(Some(root));
    }

    pub(crate) fn meta(&self) -> Result<Meta> {
        Ok(Meta::read(&*self.store.read(PageId::META, Access::Normal)?))
    }

    #[inline(always)]
    pub(crate) fn true_root(&self) -> Root {
        self.root.get().expect("an open tree has a root")
    }

    /// Logs one record that neither adds nor removes an entry, and applies it.
    #[inline]
    pub(crate) fn change<'a>(
        &'a self,
        kind: Kind,
        edits: &mut [(&mut S::Write<'a>, Edit<'_>)],
    ) -> Result<()> {
        self.change_noted(kind, Note::NONE, edits)
    }

    /// Logs one record and applies it.
    #[inline]
    pub(crate) fn change_noted<'a>(
        &'a self,
        kind: Kind,
        note: Note<'_>,
        edits: &mut [(&mut S::Write<'a>, Edit<'_>)],
    ) -> Result<()> {
        self.change_through(&self.format, kind, note, edits)
    }

    /// The same, with `format` to apply the patches.
    #[inline(always)]
    pub(crate) fn change_through<'a>(
        &'a self,
        format: &impl PageFormat,
        kind: Kind,
        note: Note<'_>,
        edits: &mut [(&mut S::Write<'a>, Edit<'_>)],
    ) -> Result<()> {
        let label = Label::new(RecordKind(kind as u8), self.store.file());
        let label = label.with_note(note.logged).with_keys(note.keys);
        change_pages(&self.log, label, format, edits).map(drop)
    }

    #[cold]
    pub(crate) fn corrupt(&self, page: PageId, damage: impl Into<Damage>) -> Error {
        Error::corrupt(self.store.path(), page, damage)
    }
}

impl<L: NodeLayout, S: PageStore, G> fmt::Debug for Tree<L, S, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tree = f.debug_struct("Tree");
        tree.field("file", &self.store.path()).field("layout", &self.format.layout.name());
        tree.field("options", &self.options).finish_non_exhaustive()
    }
}

/// A page and its level, read together.
#[derive(Debug, Default)]
pub(crate) struct RootCell(AtomicU64);

impl RootCell {
    #[inline(always)]
    pub(crate) fn get(&self) -> Option<Root> {
        let word = self.0.load(Ordering::Acquire);
        PageId::from_link(word as u32).map(|page| Root { page, level: (word >> 32) as u32 })
    }

    pub(crate) fn set(&self, root: Option<Root>) {
        let word = root.map_or(0, |root| u64::from(root.level) << 32 | u64::from(root.page.0));
        self.0.store(word, Ordering::Release);
    }
}
