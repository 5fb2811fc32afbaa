//! Finds the page on which a target lies.
//!
//! A descent holds one page at a time, so the link that it follows may be out of date. Keys only
//! ever move right, by a split or by a page's deletion, so it recovers by moving right. The one
//! thing it cannot recover from is the page's reuse: it checks for that after reaching each page,
//! and starts again.
//!
//! Above its goal it reads the store's unlatched copies, and so writes to nothing that other threads read.

use std::ops::Deref;

use highkey_core::{
    Access, Counter, Epoch, Log, Lsn, Moment, Now, Page, PageId, PageStore, Result, inject,
};
use highkey_page::{Cpu, Flags, Found, Links, NodeLayout};

use crate::Tree;
use crate::allocate::Stamp;

/// A page number that was read from another page, and when.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub(crate) page: PageId,
    pub(crate) stamp: Stamp,
}

/// A latched, live page, and the result of searching it.
pub(crate) struct Located<P, T> {
    pub(crate) page: P,
    pub(crate) link: Link,
    pub(crate) found: T,
}

/// What came of following a link.
pub(crate) enum LinkOutcome<P, T> {
    Located(Located<P, T>),
    /// The target lies beyond this page, or the page is dead.
    MoveRight {
        to: Link,
        dead: bool,
    },
    /// Pages have been reused since the link was read.
    Stale,
}

/// Counts the pages that one operation visits. Visiting many times more than exist, with no page
/// reused meanwhile, proves a cycle.
pub(crate) struct VisitCount {
    pub(crate) count: u64,
    limit: u64,
    /// When the limit was last raised.
    raised_at: Option<Stamp>,
}

impl VisitCount {
    /// Few operations get this far, so few need to ask the store for its size.
    const SHORT: u64 = 64;

    #[inline(always)]
    pub(crate) fn new() -> VisitCount {
        VisitCount { count: 0, limit: VisitCount::SHORT, raised_at: None }
    }
}

struct Counted<'a>(VisitCount, &'a Counter);

impl Drop for Counted<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.1.add(self.0.count);
    }
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Runs `operation` and counts the pages that it visits.
    #[inline(always)]
    pub(crate) fn counting_visits<T>(&self, operation: impl FnOnce(&mut VisitCount) -> T) -> T {
        // Counting on drop lets the result be written in its place. Copying it there stalls.
        operation(&mut Counted(VisitCount::new(), &self.counters.pages_visited).0)
    }

    #[inline(always)]
    pub(crate) fn count_visit(&self, visits: &mut VisitCount, page: PageId) -> Result<()> {
        visits.count += 1;
        if visits.count > visits.limit { self.raise_visit_limit(visits, page) } else { Ok(()) }
    }

    #[cold]
    fn raise_visit_limit(&self, visits: &mut VisitCount, page: PageId) -> Result<()> {
        // Reuse sends an operation back to the root, any number of times.
        let now = Some(self.reuses.stamp());
        if std::mem::replace(&mut visits.raised_at, now) == now {
            return Err(self.corrupt(page, "is part of a cycle of links"));
        }
        visits.limit += (16 * u64::from(self.store.page_count())).max(1 << 16);
        Ok(())
    }

    /// A link to the page of `level` on which the target lies, or to one left of it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn descend(
        &self,
        moment: impl Moment,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        probe: &L::Probe<'_>,
        level: u32,
    ) -> Result<Link> {
        let epoch = Epoch::enter();
        'again: loop {
            let stamp = self.reuses.stamp();
            let start = self.start_at(moment, level)?;
            let (mut link, mut height) = (Link { page: start.page, stamp }, start.level);
            while height > level {
                self.count_visit(visits, link.page)?;
                let latched;
                let page = match self.store.snapshot(link.page, &epoch) {
                    Some(copy) if moment.includes(copy.lsn()) => copy,
                    _ => {
                        latched = self.read_page(moment, link.page, Access::Snapshot)?;
                        &*latched
                    }
                };
                let Some(links) = self.trusted_links(link, page, height)? else { continue 'again };
                let downlink = match links.is_dead() {
                    true => None,
                    false => self.layout().route(cpu, page, probe),
                };
                match downlink {
                    Some(downlink) => (link.page, height) = (downlink.child, height - 1),
                    None => link = self.right_of(link, links)?,
                }
            }
            return Ok(link);
        }
    }

    #[inline(always)]
    pub(crate) fn read_page<M: Moment>(
        &self,
        moment: M,
        id: PageId,
        access: Access,
    ) -> Result<M::Page<'_, S>> {
        moment.read(&self.store, &self.format, id, access)
    }

    /// The links of the page that `link` led to, or `None` if it may have been reused.
    #[inline(always)]
    pub(crate) fn trusted_links(
        &self,
        link: Link,
        page: &Page,
        level: u32,
    ) -> Result<Option<Links>> {
        if self.reuses.stamp() != link.stamp {
            return Ok(None);
        }
        self.links_on_level(link.page, page, level).map(Some)
    }

    /// The links of a page that must be on `level`.
    #[inline(always)]
    pub(crate) fn links_on_level(&self, id: PageId, page: &Page, level: u32) -> Result<Links> {
        let links = self.layout().links(page);
        if links.level != level || id == PageId::META {
            return Err(self.corrupt(id, "is not on the level of the link that leads to it"));
        }
        Ok(links)
    }

    #[inline]
    pub(crate) fn right_of(&self, link: Link, links: Links) -> Result<Link> {
        let right =
            links.right.ok_or_else(|| self.corrupt(link.page, "has lost its right link"))?;
        Ok(Link { page: right, ..link })
    }

    /// Searches the page that `link` led to.
    #[inline(always)]
    pub(crate) fn arrive<P: Deref<Target = Page>, T>(
        &self,
        link: Link,
        page: P,
        level: u32,
        search: impl FnOnce(&Page) -> Option<T>,
    ) -> Result<LinkOutcome<P, T>> {
        let Some(links) = self.trusted_links(link, &page, level)? else {
            return Ok(LinkOutcome::Stale);
        };
        let dead = links.is_dead();
        if !dead && let Some(found) = search(&page) {
            return Ok(LinkOutcome::Located(Located { page, link, found }));
        }
        Ok(LinkOutcome::MoveRight { to: self.right_of(link, links)?, dead })
    }

    /// Latches, for reading, the leaf on which the target lies. A `start` at or left of that leaf
    /// spares the descent.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn read_leaf<M: Moment>(
        &self,
        moment: M,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        probe: &L::Probe<'_>,
        mut start: Option<Link>,
        access: Access,
    ) -> Result<Located<M::Page<'_, S>, Found>> {
        let mut descended = false;
        loop {
            let link = match start {
                Some(link) => link,
                None => {
                    descended = true;
                    self.descend(moment, cpu, visits, probe, 0)?
                }
            };
            inject!("nbtree.before-leaf")?;
            self.count_visit(visits, link.page)?;
            let page = self.read_page(moment, link.page, access)?;
            start = match self.arrive(
                link,
                page,
                0,
                #[inline(always)]
                |page| self.layout().seek(cpu, page, probe),
            )? {
                LinkOutcome::Located(located) => return Ok(located),
                // From a remembered page the way may be long, and the root is nearer.
                LinkOutcome::MoveRight { to, dead } => (descended || dead).then_some(to),
                LinkOutcome::Stale => None,
            };
        }
    }

    /// Latches, for writing, the page of `level` on which the target lies.
    ///
    /// Any incomplete split on the way is finished first. So the page that is returned may split,
    /// and has a downlink to put its sibling's beside.
    #[inline(always)]
    pub(crate) fn write_page<T>(
        &self,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        probe: &L::Probe<'_>,
        level: u32,
        search: impl Fn(&Page) -> Option<T>,
    ) -> Result<Located<S::Write<'_>, T>> {
        let (mut next, mut last_finished) = (None, None);
        loop {
            let link = match next.take() {
                Some(link) => link,
                None => self.descend(Now, cpu, visits, probe, level)?,
            };
            inject!("nbtree.before-write")?;
            self.count_visit(visits, link.page)?;
            let page = self.store.write(link.page)?;
            let Some(links) = self.trusted_links(link, &page, level)? else { continue };
            if links.flags.has(Flags::INCOMPLETE_SPLIT) && !links.is_dead() {
                self.help_split(link.page, page, &mut last_finished)?;
            } else if !links.is_dead()
                && let Some(found) = search(&page)
            {
                return Ok(Located { page, link, found });
            } else {
                next = Some(self.right_of(link, links)?);
            }
        }
    }

    /// [`write_page`](Self::write_page) for a leaf.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn write_leaf(
        &self,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        probe: &L::Probe<'_>,
    ) -> Result<Located<S::Write<'_>, Found>> {
        self.write_page(
            cpu,
            visits,
            probe,
            0,
            #[inline(always)]
            |page| self.layout().seek(cpu, page, probe),
        )
    }

    /// Finishes another writer's split. `last` is the page that the caller last helped, as it was.
    #[cold]
    pub(crate) fn help_split(
        &self,
        id: PageId,
        page: S::Write<'_>,
        last: &mut Option<(PageId, Lsn)>,
    ) -> Result<()> {
        let state = (id, page.lsn());
        if last.replace(state) == Some(state) {
            return Err(self.corrupt(id, "has split, but its parent does not lead to it"));
        }
        let split = self.pending_split(id, &page)?;
        drop(page);
        self.finish_split(&split)
    }
}
