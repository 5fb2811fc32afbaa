//! Latches a page with its parent and its right siblings, so that entries can move among them.
//!
//! The order is the usual one: the parent, the page that its downlink names, and then each page that
//! the last one's right link names. A sibling is taken only if it is also the parent's next child
//! and has not split, so the pages held are exactly the ones that those downlinks stand for.

use std::cell::RefCell;

use bumpalo::Bump;
use highkey_core::{Edit, Error, Log, Lsn, Page, PageId, PageStore, Result, WriteGuard, inject};
use highkey_page::{Flags, Links, NewItem, NodeLayout, Patch, Pivot, Position};
use highkey_policy::{Leaf, LeafFacts, MOST_SIBLINGS, Siblings};
use smallvec::SmallVec;

use crate::Tree;
use crate::format::extend_sequence;
use crate::stats::{Move, MoveKind, MovedPage};

/// A latched parent, and some of its children that are next to each other.
pub(crate) struct Family<W> {
    pub(crate) parent: W,
    /// The downlink of the first child.
    pub(crate) slot: usize,
    pub(crate) children: SmallVec<[W; MOST_SIBLINGS + 1]>,
    /// Whether no further sibling can be had.
    is_whole: bool,
}

impl<W: WriteGuard> Family<W> {
    pub(crate) fn ids(&self) -> SmallVec<[PageId; MOST_SIBLINGS + 3]> {
        self.children.iter().chain([&self.parent]).map(WriteGuard::id).collect()
    }

    /// The first child and this many siblings.
    pub(crate) fn pages(&self, siblings: usize) -> SmallVec<[&Page; MOST_SIBLINGS + 1]> {
        self.children[..=siblings].iter().map(|page| &**page).collect()
    }
}

fn is_settled(links: Links) -> bool {
    !links.is_dead() && !links.flags.has(Flags::INCOMPLETE_SPLIT)
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Latches page `id` and its parent, if the downlink for `high_key` leads to it. Holds no latch
    /// on entry.
    pub(crate) fn family_of(
        &self,
        id: PageId,
        level: u32,
        high_key: &Pivot,
    ) -> Result<Option<Family<S::Write<'_>>>> {
        inject!("nbtree.before-family")?;
        if self.true_root().level <= level {
            return Ok(None);
        }
        let (parent, downlink) =
            self.counting_visits(|visits| self.parent_of(visits, level, high_key))?;
        if downlink.child != id {
            return Ok(None);
        }
        let page = self.latch_besides(id, &[parent.id()])?;
        let is_whole = !is_settled(self.links_on_level(id, &page, level)?);
        let children = SmallVec::from_iter([page]);
        Ok(Some(Family { parent, slot: downlink.slot, children, is_whole }))
    }

    /// Latches siblings until the family has `count`. Returns false if there are not that many.
    pub(crate) fn add_siblings<'a>(
        &'a self,
        family: &mut Family<S::Write<'a>>,
        count: usize,
    ) -> Result<bool> {
        while family.children.len() <= count && !family.is_whole {
            match self.next_sibling(family)? {
                Some(sibling) => family.children.push(sibling),
                None => family.is_whole = true,
            }
        }
        Ok(family.children.len() > count)
    }

    fn next_sibling<'a>(&'a self, family: &Family<S::Write<'a>>) -> Result<Option<S::Write<'a>>> {
        let (layout, last) = (self.layout(), family.children.last().expect("there is a child"));
        let (slot, links) = (family.slot + family.children.len(), layout.links(last));
        let next =
            (slot < layout.item_count(&family.parent)).then(|| layout.child(&family.parent, slot));
        // A half-dead page may lie between the two.
        let Some(next) = next.filter(|_| next == links.right) else { return Ok(None) };
        // A page that has missed a write must not be mixed into sound ones.
        if layout.high_key(last) != layout.pivot(&family.parent, slot) {
            return Err(self.corrupt(last.id(), "does not end where its parent says"));
        }
        let sibling = self.right_sibling(next, last.id(), links, &family.ids())?;
        Ok(is_settled(layout.links(&sibling)).then_some(sibling))
    }

    /// The bytes of a page that its items and high key take.
    #[inline]
    pub(crate) fn used(&self, page: &Page) -> usize {
        L::CAPACITY.saturating_sub(self.layout().free_space(page))
    }

    pub(crate) fn outline(&self, leaf: &S::Write<'_>) -> Leaf {
        Leaf { id: leaf.id().0, used: self.used(leaf) as u32 }
    }

    pub(crate) fn leaf_facts(&self, leaf: &S::Write<'_>) -> LeafFacts {
        let mut facts = LeafFacts::default();
        facts.leaf = self.outline(leaf);
        facts.capacity = L::CAPACITY as u32;
        facts.fill_factor = f64::from(self.options.fill_factor) / 100.0;
        facts
    }
}

/// What is latched for a policy that is being asked about a leaf.
pub(crate) enum Held<W> {
    /// The leaf, whose parent has not been needed yet.
    Leaf(W),
    /// The leaf, for which no parent was found.
    Orphan(W),
    Family(Family<W>),
    /// Nothing: the leaf changed while its latch was given up for the parent's.
    Changed,
    Failed(Error),
}

/// Shows a policy a leaf's siblings, and latches each only when it is asked for.
pub(crate) struct OnDemand<'a, 'k, L, S: PageStore + 'a, G> {
    tree: &'a Tree<L, S, G>,
    high_key: &'k Pivot,
    pub(crate) held: RefCell<Held<S::Write<'a>>>,
}

impl<'a, 'k, L: NodeLayout, S: PageStore, G: Log> OnDemand<'a, 'k, L, S, G> {
    pub(crate) fn new(
        tree: &'a Tree<L, S, G>,
        high_key: &'k Pivot,
        held: Held<S::Write<'a>>,
    ) -> Self {
        OnDemand { tree, high_key, held: RefCell::new(held) }
    }

    fn reach(&self, held: Held<S::Write<'a>>, count: usize) -> Result<Held<S::Write<'a>>> {
        match held {
            Held::Leaf(leaf) => {
                // A parent is latched before its child.
                let (id, lsn) = (leaf.id(), leaf.lsn());
                drop(leaf);
                self.reach(self.latch_again(id, lsn)?, count)
            }
            Held::Family(mut family) => {
                self.tree.add_siblings(&mut family, count)?;
                Ok(Held::Family(family))
            }
            other => Ok(other),
        }
    }

    /// Reuse changes a page's log position too, so an equal one proves that it is the same leaf.
    fn latch_again(&self, id: PageId, lsn: Lsn) -> Result<Held<S::Write<'a>>> {
        let held = match self.tree.family_of(id, 0, self.high_key)? {
            Some(family) => (family.children[0].lsn() == lsn).then_some(Held::Family(family)),
            None => Some(self.tree.store.write(id)?).filter(|it| it.lsn() == lsn).map(Held::Orphan),
        };
        Ok(held.unwrap_or(Held::Changed))
    }
}

impl<L: NodeLayout, S: PageStore, G: Log> Siblings for OnDemand<'_, '_, L, S, G> {
    fn sibling(&self, n: usize) -> Option<Leaf> {
        let held = &mut *self.held.borrow_mut();
        *held =
            self.reach(std::mem::replace(held, Held::Changed), n + 1).unwrap_or_else(Held::Failed);
        let Held::Family(family) = held else { return None };
        family.children.get(n + 1).map(|leaf| self.tree.outline(leaf))
    }
}

/// A parent as it will be once the boundaries between some of its children have moved.
pub(crate) struct ParentDraft {
    image: Box<Page>,
    /// The patches that lead to `image`, unless it has been written afresh.
    patches: Option<Vec<u8>>,
}

impl ParentDraft {
    pub(crate) fn of(parent: &Page) -> ParentDraft {
        ParentDraft { image: Box::new(parent.clone()), patches: Some(Vec::new()) }
    }

    /// The parent without downlink `slot`, whose range the next child takes over.
    pub(crate) fn without(layout: &impl NodeLayout, parent: &Page, slot: usize) -> ParentDraft {
        let mut image = Page::boxed();
        layout.remove_downlink(parent, slot, &mut image);
        ParentDraft { image, patches: None }
    }

    /// Takes out the `old` downlinks that follow `slot`, and puts in one for each new boundary.
    /// `None` if they do not fit.
    pub(crate) fn with_boundaries<'p>(
        mut self,
        layout: &impl NodeLayout,
        slot: usize,
        old: usize,
        new: impl Iterator<Item = (&'p Pivot, PageId)>,
    ) -> Option<ParentDraft> {
        for _ in 0..old {
            let mut patch = Patch::new();
            layout.remove_pivot_patch(&self.image, slot + 1, &mut patch);
            self.patch(layout, &patch);
        }
        for ((pivot, child), slot) in new.zip(slot + 1..) {
            self.insert(layout, Position::before(slot), NewItem::Downlink(pivot, child))?;
        }
        Some(self)
    }

    fn insert(&mut self, layout: &impl NodeLayout, at: Position, item: NewItem<'_>) -> Option<()> {
        let mut patch = Patch::new();
        if layout.insert_patch(&self.image, at, item, &mut patch) {
            self.patch(layout, &patch);
            return Some(());
        }
        let (scratch, mut rewritten) = (Bump::new(), Page::boxed());
        let fits = layout.overflow(&self.image, at, item, &scratch, &mut rewritten).is_none();
        fits.then(|| *self = ParentDraft { image: rewritten, patches: None })
    }

    fn patch(&mut self, layout: &impl NodeLayout, patch: &[u8]) {
        layout.patch(&mut self.image, patch).expect("the patch was made for this page");
        if let Some(patches) = &mut self.patches {
            extend_sequence(patches, patch);
        }
    }

    pub(crate) fn edit(&self) -> Edit<'_> {
        self.patches.as_deref().map_or(Edit::Replace(&self.image), Edit::Patch)
    }
}

/// Leaves that have been written afresh, and the boundaries between them.
pub(crate) struct Rewritten {
    pub(crate) leaves: Vec<Box<Page>>,
    pub(crate) pivots: Vec<Pivot>,
}

impl<'a> Move<'a> {
    pub(crate) fn new<L: NodeLayout, S: PageStore, G: Log>(
        kind: MoveKind,
        tree: &Tree<L, S, G>,
        family: &Family<S::Write<'_>>,
        redrawn: &'a Rewritten,
        new_page: Option<PageId>,
    ) -> Move<'a> {
        let before = family.children.iter().map(|page| (page.id(), Some(tree.used(page))));
        let after = redrawn.leaves.iter().map(|page| Some(tree.used(page)));
        let after = (kind == MoveKind::Merge).then_some(None).into_iter().chain(after);
        let pages = before.chain(new_page.map(|id| (id, None))).zip(after);
        let pages =
            pages.map(|((id, used_before), used_after)| MovedPage { id, used_before, used_after });
        let level = tree.layout().links(&family.children[0]).level;
        Move { kind, level, pages: pages.collect(), pivots: &redrawn.pivots }
    }
}
