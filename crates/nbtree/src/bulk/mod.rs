//! Builds a tree from sorted entries, a page at a time and with no splits.
//!
//! Each level has one open page. When the layout closes it, it is logged and its downlink goes to
//! the level above. The metapage is written last, so a store without one holds no tree.

mod handle;
mod runs;
mod sort;

use highkey_core::{
    Edit, Error, Label, Log, Page, PageId, PageStore, RecordKind, Result, Tid, WholePages,
    change_pages,
};
use highkey_page::{BuildLevel, Entry, Flags, Links, NewItem, NodeLayout, PageBuilder, Pivot};

pub use self::sort::Sorter;
use crate::format::Kind;
use crate::meta::{self, Meta, Root};
use crate::unique::{duplicate_key, must_be_unique};
use crate::{Tree, TreeOptions};

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Starts to build a tree in an empty store. A [`Sorter`] puts entries in the order it needs.
    pub fn bulk_load(
        layout: L,
        store: S,
        log: G,
        options: TreeOptions,
    ) -> Result<BulkLoader<L, S, G>> {
        BulkLoader::new(layout, store, log, options, Kind::Build)
    }
}

/// Takes entries in ascending order and makes a [`Tree`] of them.
///
/// After an error other than a refused entry, discard the store.
pub struct BulkLoader<L, S, G> {
    layout: L,
    store: S,
    log: G,
    options: TreeOptions,
    kind: Kind,
    levels: Vec<Level>,
    page_count: u32,
    last_key: Vec<u8>,
    last_tid: Option<Tid>,
}

/// A level's open page.
struct Level {
    builder: Option<Box<dyn BoxedBuilder>>,
    id: PageId,
    left: Option<PageId>,
    /// The left sibling's high key.
    lower_bound: Option<Pivot>,
}

/// A layout's builder has no name, so it is kept behind this.
trait BoxedBuilder: Send {
    fn push(&mut self, item: NewItem<'_>, closed: &mut Vec<Box<Page>>);
    fn finish(self: Box<Self>, closed: &mut Vec<Box<Page>>);
}

impl<B: PageBuilder> BoxedBuilder for B {
    fn push(&mut self, item: NewItem<'_>, closed: &mut Vec<Box<Page>>) {
        PageBuilder::push(self, item, closed);
    }

    fn finish(self: Box<Self>, closed: &mut Vec<Box<Page>>) {
        PageBuilder::finish(*self, closed);
    }
}

impl<L: NodeLayout, S: PageStore, G: Log> BulkLoader<L, S, G> {
    pub(crate) fn new(
        layout: L,
        store: S,
        log: G,
        options: TreeOptions,
        kind: Kind,
    ) -> Result<Self> {
        if store.page_count() != 0 {
            let file = store.path().display();
            return Err(Error::InvalidInput(format!(
                "{file} is not empty, so no tree is made in it"
            )));
        }
        let (options, levels, last_key) = (options.validate()?, Vec::new(), Vec::new());
        let mut loader = BulkLoader {
            layout,
            store,
            log,
            options,
            kind,
            levels,
            page_count: 1,
            last_key,
            last_tid: None,
        };
        loader.add_level(BuildLevel::Leaves);
        Ok(loader)
    }

    /// Adds the next entry. Returns false if it repeats the last one's key and row id.
    #[inline]
    pub fn push(&mut self, entry: Entry<'_>) -> Result<bool> {
        self.layout.accept(entry)?;
        if let Some(last_tid) = self.last_tid {
            let by_key = entry.key.cmp(&self.last_key);
            match by_key.then(entry.tid.cmp(&last_tid)) {
                std::cmp::Ordering::Equal => return Ok(false),
                std::cmp::Ordering::Less => return Err(self.out_of_order(entry)),
                std::cmp::Ordering::Greater => {}
            }
            if by_key.is_eq() && must_be_unique(&self.layout, self.options.uniqueness, entry.key) {
                return Err(duplicate_key(&self.layout, entry.key, last_tid));
            }
        }
        entry.key.clone_into(&mut self.last_key);
        self.last_tid = Some(entry.tid);
        self.add_item(0, NewItem::Entry(entry)).map(|()| true)
    }

    /// Writes the open pages and the metapage, and opens the tree.
    pub fn finish(mut self) -> Result<Tree<L, S, G>> {
        let mut level = 0;
        let root = loop {
            let mut pages = Vec::new();
            self.levels[level].builder.take().expect("finished once").finish(&mut pages);
            let mut last = pages.pop().expect("a builder ends with a page");
            pages.into_iter().try_for_each(|page| self.close(level, page))?;
            let Level { id, left, .. } = self.levels[level];
            let links = Links { left, ..Links::alone(level as u32) };
            let flags = if left.is_none() { links.flags | Flags::ROOT } else { links.flags };
            self.layout.set_links(&mut last, Links { flags, ..links });
            self.write(id, &last)?;
            match self.levels[level].lower_bound.take() {
                Some(pivot) => self.add_item(level + 1, NewItem::Downlink(&pivot, id))?,
                None => break Root { page: id, level: level as u32 },
            }
            level += 1;
        };
        let metapage = meta::image(&self.layout, self.options, Meta::new(root, self.page_count));
        self.write(PageId::META, &metapage)?;
        Tree::open(self.layout, self.store, self.log)
    }

    #[inline]
    fn add_item(&mut self, level: usize, item: NewItem<'_>) -> Result<()> {
        let mut closed = Vec::new();
        self.levels[level].builder.as_mut().expect("not yet finished").push(item, &mut closed);
        if closed.is_empty() {
            return Ok(());
        }
        closed.into_iter().try_for_each(|page| self.close(level, page))
    }

    #[cold]
    fn close(&mut self, level: usize, mut page: Box<Page>) -> Result<()> {
        let next = self.next_page();
        let open = &mut self.levels[level];
        let id = std::mem::replace(&mut open.id, next);
        let left = open.left.replace(id);
        self.layout
            .set_links(&mut page, Links { left, right: Some(next), ..Links::alone(level as u32) });
        let lower_bound = std::mem::replace(&mut open.lower_bound, self.layout.high_key(&page));
        self.write(id, &page)?;
        match lower_bound {
            Some(pivot) => self.add_item(level + 1, NewItem::Downlink(&pivot, id))?,
            None => self.add_level(BuildLevel::Inner { first_child: id }),
        }
        Ok(())
    }

    fn add_level(&mut self, level: BuildLevel) {
        let builder = Box::new(self.layout.builder(level, self.options.fill_factor));
        let id = self.next_page();
        self.levels.push(Level { builder: Some(builder), id, left: None, lower_bound: None });
    }

    fn next_page(&mut self) -> PageId {
        self.page_count += 1;
        PageId(self.page_count - 1)
    }

    fn write(&self, id: PageId, image: &Page) -> Result<()> {
        // Open pages of upper levels have numbers but no contents yet. In a very tall tree they
        // could leave a wider gap than a store allows, so it is filled with pages to be replaced.
        let mut end = self.store.page_count();
        while id.0 >= end + highkey_core::MAX_RECORD_PAGES as u32 {
            self.write(PageId(end.max(1)), &self.placeholder())?;
            end = self.store.page_count();
        }
        let label = Label::new(RecordKind(self.kind as u8), self.store.file());
        let edits = &mut [(&mut self.store.overwrite(id)?, Edit::Replace(image))];
        change_pages(&self.log, label, &WholePages, edits).map(drop)
    }

    fn placeholder(&self) -> Box<Page> {
        let mut page = Page::boxed();
        self.layout.init_leaf(&mut page);
        self.layout.set_links(&mut page, Links::alone(0));
        page
    }

    fn out_of_order(&self, entry: Entry<'_>) -> Error {
        let (key, tid) = (self.layout.schema().display_key(entry.key), entry.tid);
        Error::InvalidInput(format!(
            "a bulk load needs sorted entries, but {key} row {tid} came late"
        ))
    }
}
