//! Builds a record that changes several pages, taking and freeing pages on the way.
//!
//! Each operation is tried on a private copy, so later ones see its effect and nothing that fails
//! reaches the log. The metapage heads the list of free pages and changes in the same record as the
//! chain, so no crash or error loses a page or leaves it in both. Pages enter the record in the
//! order in which they were latched, which is the order in which a replay latches them.

use std::ops::Range;

use highkey_core::{Edit, KeySpan, Label, Log, Lsn, Page, PageId, PageStore, Result, WriteGuard};

use crate::HashIndex;
use crate::format::Kind;
use crate::page::chain::{self, Links};
use crate::page::meta::Space;
use crate::page::{self, OVERFLOW, too_many_pages};
use crate::patch::{Op, Patch};

/// A page that a draft has latched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Held(usize);

struct Part<W> {
    id: PageId,
    guard: W,
    /// The page as it will be, once it differs.
    after: Option<Box<Page>>,
    /// None if `after` is logged whole.
    patch: Option<Patch>,
}

/// A record under construction. Its first page is a bucket's, and is logged even if unchanged.
pub(crate) struct Draft<'a, S: PageStore, G> {
    index: &'a HashIndex<S, G>,
    parts: Vec<Part<S::Write<'a>>>,
    metapage: Option<Held>,
    /// Whether entries leave the index, and not only their page.
    pub(crate) removes_entries: bool,
}

impl<'a, S: PageStore, G: Log> Draft<'a, S, G> {
    pub(crate) fn new(index: &'a HashIndex<S, G>) -> Self {
        Draft { index, parts: Vec::new(), metapage: None, removes_entries: false }
    }

    pub(crate) fn hold(&mut self, guard: S::Write<'a>) -> Held {
        self.parts.push(Part { id: guard.id(), guard, after: None, patch: Some(Patch::new()) });
        Held(self.parts.len() - 1)
    }

    /// Starts another record for the same bucket, whose page stays latched. The others are released.
    pub(crate) fn restart(&mut self) -> Held {
        self.parts.truncate(1);
        (self.parts[0].after, self.parts[0].patch) = (None, Some(Patch::new()));
        (self.metapage, self.removes_entries) = (None, false);
        Held(0)
    }

    pub(crate) fn latch(&mut self, id: PageId) -> Result<Held> {
        self.refuse_held(id)?;
        Ok(self.hold(self.index.store.write(id)?))
    }

    fn try_latch(&mut self, link: Option<PageId>) -> Result<Option<Held>> {
        let Some(id) = link else { return Ok(None) };
        self.refuse_held(id)?;
        Ok(self.index.store.try_write(id)?.map(|guard| self.hold(guard)))
    }

    pub(crate) fn latch_bucket(&mut self, id: PageId, number: u32) -> Result<Held> {
        let held = self.latch(id)?;
        self.index.as_bucket(id, self.page(held), number)?;
        Ok(held)
    }

    pub(crate) fn latch_overflow(&mut self, id: PageId, head: Held) -> Result<Held> {
        let held = self.latch(id)?;
        self.index.expect_overflow(id, self.page(held), self.links(head).bucket)?;
        Ok(held)
    }

    /// A page of the chain that starts at `head`, which may be `head` itself.
    pub(crate) fn latch_in_chain(&mut self, id: PageId, head: Held) -> Result<Held> {
        if id == self.id(head) { Ok(head) } else { self.latch_overflow(id, head) }
    }

    /// The page that follows `page` in the chain that starts at `head`.
    pub(crate) fn latch_next(&mut self, page: Held, head: Held) -> Result<Option<Held>> {
        self.links(page).next.map(|id| self.latch_overflow(id, head)).transpose()
    }

    /// The last page of the chain that starts at `head`.
    pub(crate) fn latch_tail(&mut self, head: Held) -> Result<Held> {
        let Some(id) = self.links(head).tail else { return Ok(head) };
        let tail = self.latch_overflow(id, head)?;
        match self.links(tail).next {
            None => Ok(tail),
            Some(_) => Err(self.index.wrong_tail(self.id(head))),
        }
    }

    /// The metapage. Once it is held, no page of a chain may be latched.
    pub(crate) fn metapage(&mut self) -> Result<Held> {
        let held = match self.metapage {
            Some(held) => held,
            None => self.hold(self.index.write_metapage()?),
        };
        Ok(*self.metapage.insert(held))
    }

    pub(crate) fn id(&self, held: Held) -> PageId {
        self.parts[held.0].id
    }

    /// The page, with the changes so far.
    pub(crate) fn page(&self, held: Held) -> &Page {
        let part = &self.parts[held.0];
        part.after.as_deref().unwrap_or(&part.guard)
    }

    pub(crate) fn links(&self, held: Held) -> Links {
        Links::of(self.page(held))
    }

    pub(crate) fn space(&mut self) -> Result<Space> {
        let metapage = self.metapage()?;
        Ok(Space::of(self.page(metapage)))
    }

    pub(crate) fn apply(&mut self, held: Held, op: Op<'_>) -> Result<()> {
        let Part { id, guard, after, patch } = &mut self.parts[held.0];
        let after = after.get_or_insert_with(|| Box::new(Page::clone(guard)));
        op.apply(after).map_err(|damage| self.index.corrupt(*id, damage))?;
        if let Some(patch) = patch {
            op.write(patch);
        }
        Ok(())
    }

    /// Moves the entries in these slots to a page that has room for them.
    pub(crate) fn move_entries(&mut self, from: Held, slots: Range<usize>, to: Held) -> Result<()> {
        let source = self.page(from).clone();
        slots
            .clone()
            .try_for_each(|slot| self.apply(to, Op::Add(chain::item_at(&source, slot))))?;
        if slots.len() == 1 {
            return self.apply(from, Op::Remove(slots.start));
        }
        let mut numbers = 0..;
        let marks = chain::mark(&source, |_| numbers.next().is_some_and(|it| slots.contains(&it)));
        marks.map_or(Ok(()), |marks| self.apply(from, Op::RemoveMarked(&marks)))
    }

    pub(crate) fn relink(&mut self, held: Held, change: impl FnOnce(&mut Links)) -> Result<()> {
        let mut links = self.links(held);
        change(&mut links);
        self.apply(held, Op::SetLinks(links))
    }

    pub(crate) fn set_space(&mut self, space: Space) -> Result<()> {
        let metapage = self.metapage()?;
        self.apply(metapage, Op::SetSpace(space))
    }

    /// Lets the entries on a page correct the estimate of their size.
    pub(crate) fn sample_size(&mut self, held: Held) -> Result<()> {
        let space = self.space()?.sampled(self.page(held));
        self.set_space(space)
    }

    /// Takes a free page, or else one at the end of the file, and makes it `image`. It does not wait
    /// for a free page: a damaged list may lead to a bucket whose writer waits for the metapage.
    pub(crate) fn allocate(&mut self, image: Box<Page>) -> Result<Held> {
        let mut space = self.space()?;
        let held = if let Some(held) = self.try_latch(space.first_free)? {
            let next = page::next_free(self.page(held));
            space.first_free = next.map_err(|damage| self.index.corrupt(self.id(held), damage))?;
            space.free_pages -= 1;
            held
        } else {
            self.index.expect_whole_file(space)?;
            let id = PageId(space.page_count);
            space.page_count = id.0.checked_add(1).ok_or_else(too_many_pages)?;
            self.refuse_held(id)?;
            self.hold(self.index.store.overwrite(id)?)
        };
        self.set_space(space)?;
        self.replace(held, image);
        Ok(held)
    }

    /// Adds an empty page after `before`, in the chain that starts at `head`.
    pub(crate) fn extend_chain(&mut self, head: Held, before: Held) -> Result<Held> {
        let (old, next) = (self.links(head), self.links(before).next);
        let links = Links { bucket: old.bucket, next, ..Links::default() };
        let fresh = self.allocate(chain::new(OVERFLOW, links))?;
        let link = Some(self.id(fresh));
        let first = if before == head { link } else { old.next };
        let tail = if next.is_none() { link } else { old.tail };
        self.relink(head, |links| (links.next, links.tail) = (first, tail))?;
        if before != head {
            self.relink(before, |links| links.next = link)?;
        }
        Ok(fresh)
    }

    /// Takes `gone`, which follows `before`, out of the chain that starts at `head`, and frees it.
    pub(crate) fn shorten_chain(&mut self, head: Held, before: Held, gone: Held) -> Result<()> {
        let next = self.links(gone).next;
        let tail = match next {
            Some(_) => self.links(head).tail,
            None => (before != head).then(|| self.id(before)),
        };
        let first = if before == head { next } else { self.links(head).next };
        self.relink(head, |links| (links.next, links.tail) = (first, tail))?;
        if before != head {
            self.relink(before, |links| links.next = next)?;
        }
        let space = self.space()?;
        self.replace(gone, page::free_page(space.first_free));
        let (first_free, free_pages) = (Some(self.id(gone)), space.free_pages + 1);
        self.set_space(Space { first_free, free_pages, ..space })
    }

    /// Logs the changes, if there are any, and makes them. The latches last until the draft is
    /// dropped.
    pub(crate) fn commit(&mut self, kind: Kind) -> Result<Option<Lsn>> {
        let keys = self.removes_entries.then_some(KeySpan::ALL);
        self.commit_as(self.index.label(kind).with_keys(keys))
    }

    pub(crate) fn commit_as(&mut self, label: Label<'_>) -> Result<Option<Lsn>> {
        if self.parts.iter().all(|part| part.after.is_none()) {
            return Ok(None);
        }
        let mut edits = Vec::with_capacity(self.parts.len());
        for Part { guard, after, patch, .. } in &mut self.parts {
            match (&*after, &*patch) {
                (Some(image), None) => edits.push((guard, Edit::Replace(image))),
                (_, Some(patch)) if !patch.is_empty() || edits.is_empty() => {
                    edits.push((guard, Edit::Patch(patch)));
                }
                _ => {}
            }
        }
        self.index.change(label, &mut edits).map(Some)
    }

    fn replace(&mut self, held: Held, image: Box<Page>) {
        let part = &mut self.parts[held.0];
        (part.after, part.patch) = (Some(image), None);
    }

    /// Damage must not make a thread wait for itself.
    fn refuse_held(&self, id: PageId) -> Result<()> {
        match self.parts.iter().any(|part| part.id == id) {
            true => Err(self.index.cycle(id)),
            false => Ok(()),
        }
    }
}
