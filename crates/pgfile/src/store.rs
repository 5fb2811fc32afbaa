//! Shows a server's file as the pages of one of our trees, to be read only.
//!
//! The metapage is replaced with ours, deleted and never-used pages are chained into a free list,
//! and the flags are put as our tree would have left them. Items are never touched.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use highkey_core::{
    Access, Epoch, Error, FileId, Logged, Page, PageFormat, PageId, PageStore, Result, WriteGuard,
};
use highkey_nbtree::TreeFormat;
use highkey_page::{Flags, Links, NodeLayout, Postgres};
use parking_lot::Mutex;

use crate::census::Census;
use crate::meta::{Root, blank_page};
use crate::segments::Segments;

/// A check searches from the root for each entry of a leaf in turn, so a small cache serves it.
const CACHE_SLOTS: usize = 1024;

/// A server's other flags are hints for its own use.
const STRUCTURAL_FLAGS: [Flags; 4] =
    [Flags::LEAF, Flags::ROOT, Flags::HALF_DEAD, Flags::INCOMPLETE_SPLIT];

type Slot = Mutex<Option<(PageId, Arc<Page>)>>;

/// The pages of an [`IndexFile`](crate::IndexFile). Every write is refused.
#[derive(Debug)]
pub struct FileStore {
    segments: Segments,
    layout: Postgres,
    format: TreeFormat<Postgres>,
    census: Census,
    /// An index that never had an entry has no root, and is given one just past its end.
    root: Root,
    page_count: u32,
    cache: Box<[Slot]>,
}

impl FileStore {
    pub(crate) fn new(
        segments: Segments,
        layout: Postgres,
        root: Option<Root>,
        census: Census,
    ) -> FileStore {
        let stored = segments.page_count();
        FileStore {
            segments,
            format: TreeFormat::new(layout.clone()),
            layout,
            census,
            root: root.unwrap_or(Root { page: PageId(stored), level: 0 }),
            page_count: stored.saturating_add(root.is_none().into()),
            cache: (0..2 * CACHE_SLOTS).map(|_| Slot::default()).collect(),
        }
    }

    pub(crate) fn census(&self) -> &Census {
        &self.census
    }

    fn load(&self, id: PageId) -> Result<Box<Page>> {
        let page = self.translate(id)?;
        self.format
            .validate(id, &page)
            .map_err(|damage| Error::corrupt(self.path(), id, damage))?;
        Ok(page)
    }

    /// A page as our tree expects it. The metapage, the free list and an empty index's root are
    /// made up, and other pages get our flags.
    fn translate(&self, id: PageId) -> Result<Box<Page>> {
        let (layout, free, Root { page: root, level }) =
            (&self.layout, &self.census.free, self.root);
        if id == PageId::META {
            return Ok(self.format.metapage(root, level, self.page_count, free));
        }
        if id.0 == self.segments.page_count() && id.0 < self.page_count {
            return Ok(blank_page(layout, Flags::LEAF | Flags::ROOT));
        }
        if let Ok(place) = free.binary_search(&id) {
            let mut page = blank_page(layout, Flags::LEAF | Flags::DELETED);
            let (left, links) = (free.get(place + 1).copied(), layout.links(&page));
            layout.set_links(&mut page, Links { left, right: Some(root), ..links });
            return Ok(page);
        }
        let mut page = self.segments.read(id)?;
        let verified = self.segments.checksums.take(&mut page, id);
        verified.map_err(|damage| Error::corrupt(self.path(), id, damage))?;
        let links = layout.links(&page);
        layout.set_links(&mut page, Links { flags: self.our_flags(id, links.flags), ..links });
        Ok(page)
    }

    fn our_flags(&self, id: PageId, theirs: Flags) -> Flags {
        let kept = STRUCTURAL_FLAGS.into_iter().filter(|&flag| theirs.has(flag));
        let split_root = id == self.root.page && theirs.has(Flags::INCOMPLETE_SPLIT);
        let half_dead = self.census.half_dead_parents.contains(&id);
        let added = [split_root.then_some(Flags::ROOT), half_dead.then_some(Flags::HALF_DEAD)];
        kept.chain(added.into_iter().flatten()).fold(Flags::NONE, |all, flag| all | flag)
    }

    fn refuse<T>(&self) -> Result<T> {
        let file = self.path().display();
        Err(Error::InvalidInput(format!("{file} is a server's file, and is only read")))
    }
}

impl PageStore for FileStore {
    type Read<'a> = Arc<Page>;
    type Write<'a> = NoWrite;

    fn file(&self) -> FileId {
        FileId(0)
    }

    fn path(&self) -> &Path {
        self.segments.path()
    }

    fn page_count(&self) -> u32 {
        self.page_count
    }

    /// The store was made with the one format that its pages can have.
    fn set_format(&mut self, _format: Arc<dyn PageFormat>) {}

    fn read(&self, id: PageId, access: Access) -> Result<Arc<Page>> {
        // Inner pages have slots of their own, so that no leaf pushes out its ancestors.
        let half = usize::from(access == Access::Snapshot) * CACHE_SLOTS;
        let mut slot = self.cache[half + id.0 as usize % CACHE_SLOTS].lock();
        match &*slot {
            Some((cached, page)) if *cached == id => Ok(page.clone()),
            _ => Ok(slot.insert((id, self.load(id)?.into())).1.clone()),
        }
    }

    fn write(&self, _id: PageId) -> Result<NoWrite> {
        self.refuse()
    }

    fn try_write(&self, _id: PageId) -> Result<Option<NoWrite>> {
        self.refuse()
    }

    fn overwrite(&self, _id: PageId) -> Result<NoWrite> {
        self.refuse()
    }

    fn snapshot<'a>(&'a self, _id: PageId, _epoch: &'a Epoch) -> Option<&'a Page> {
        None
    }
}

/// The write latch that is never granted.
#[derive(Debug)]
pub enum NoWrite {}

impl Deref for NoWrite {
    type Target = Page;

    fn deref(&self) -> &Page {
        match *self {}
    }
}

impl WriteGuard for NoWrite {
    fn id(&self) -> PageId {
        match *self {}
    }

    fn mark_dirty(&mut self) {
        match *self {}
    }

    fn page_mut(&mut self, _proof: &Logged) -> &mut Page {
        match *self {}
    }
}
