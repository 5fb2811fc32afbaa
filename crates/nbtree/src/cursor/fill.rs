//! Copies a scan's next chunk out of the tree.

use std::ops::Range;

use highkey_core::{Access, Error, Log, Lsn, Page, PageId, PageStore, Result, inject};
use highkey_key::Schema;
use highkey_page::{Cpu, Flags, NodeLayout, Position, with_cpu};

use super::range::Side;
use super::{CHUNK_GROWTH, End, FIRST_CHUNK, LARGEST_CHUNK, Leaves, Next, Scan};
use crate::Tree;
use crate::descent::{Arrival, Link, Trip};

/// How often the left sibling may have split before a descent is the quicker way to it.
const STEPS_TO_LEFT_SIBLING: usize = 4;

const DISORDER: &str = "has entries out of order";

impl<L: NodeLayout, S: PageStore, G: Log> Leaves for Tree<L, S, G> {
    fn schema(&self) -> &Schema {
        self.layout().schema()
    }

    fn fill_front(&self, scan: &mut Scan) -> Result<()> {
        self.travel(|trip| with_cpu!(cpu => self.copy_forwards(cpu, trip, scan)))?;
        let front = &mut scan.front;
        let Some(last) = front.chunk.iter().next_back() else { return Ok(()) };
        if !self.layout().orders_by_tid() {
            // No gap lies within a key, so whole leaves are read, and the next is searched for the
            // scan's start again.
            front.leaves += 1;
            let ends = front.leaves < self.store.page_count();
            return if ends { Ok(()) } else { Err(self.endless(front, "is part of a cycle")) };
        }
        if !front.gap.precedes(last) {
            return Err(self.endless(front, DISORDER));
        }
        front.gap.set(last.key, Side::AfterRow(last.tid));
        Ok(())
    }

    fn fill_back(&self, scan: &mut Scan) -> Result<()> {
        self.require_tid_order("backward scans")?;
        self.travel(|trip| with_cpu!(cpu => self.copy_backwards(cpu, trip, scan)))?;
        let back = &mut scan.back;
        if let Some(first) = back.chunk.get(0) {
            if back.gap.precedes(first) {
                return Err(self.endless(back, DISORDER));
            }
            back.gap.set(first.key, Side::BeforeRow(first.tid));
        }
        Ok(())
    }

    #[inline]
    fn remove_dead(&self, end: &mut End) -> Result<usize> {
        if end.dead.is_empty() { Ok(0) } else { self.remove_reported(end) }
    }
}

impl End {
    /// Only a scan that has outgrown its first chunk should leave no mark on the cache.
    fn access(&self) -> Access {
        if self.copied < FIRST_CHUNK { Access::Normal } else { Access::Scan }
    }

    /// The most entries that the next chunk should hold. A chunk that a leaf's end cuts short
    /// leaves the rest of its share to the next.
    fn chunk_len(&self) -> usize {
        let mut total = FIRST_CHUNK;
        while total <= self.copied {
            if total > LARGEST_CHUNK {
                return LARGEST_CHUNK;
            }
            total *= CHUNK_GROWTH;
        }
        total - self.copied
    }

    fn discard_chunk(&mut self) {
        super::spare::borrow(&mut self.chunk);
        self.chunk.clear();
        self.unread = 0..0;
    }

    fn took_chunk(&mut self) {
        self.unread = 0..self.chunk.len();
        self.copied += self.chunk.len();
    }
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Refuses a chunk that does not take the scan further, since it could come again for ever.
    #[cold]
    fn endless(&self, end: &mut End, damage: &'static str) -> Error {
        let (leaf, _) = end.source.expect("a chunk has a source");
        end.discard_chunk();
        self.corrupt(leaf.page, damage)
    }

    /// Fills the front's chunk with at least one entry, unless the ends meet.
    #[inline(always)]
    fn copy_forwards(&self, cpu: impl Cpu, trip: &mut Trip, scan: &mut Scan) -> Result<()> {
        let (layout, Scan { front, back, met }) = (self.layout(), scan);
        front.discard_chunk();
        let from = layout.probe(front.gap.target())?;
        let to = (!back.gap.is_end()).then(|| layout.probe(back.gap.target())).transpose()?;
        let wanted = if layout.orders_by_tid() {
            front.asked.take().unwrap_or_else(|| front.chunk_len())
        } else {
            usize::MAX / 2
        };
        while front.chunk.is_empty() && !*met {
            let start = match front.next {
                Some(Next::At(link)) => Some(link),
                Some(Next::Jump) => self.leaf_for_jump(cpu, trip, &from, &mut front.parent)?,
                _ => None,
            };
            let leaf = self.read_leaf(cpu, trip, &from, start, front.access())?;
            let last = match &to {
                Some(to) => layout.seek(cpu, &leaf.page, to).map(|found| found.position),
                None => None,
            };
            let (first, limit) = (leaf.found.position, last.unwrap_or(self.end_of(&leaf.page)));
            let stop = match last {
                // A range that ends on this leaf is wanted whole, and takes one visit.
                Some(last) => {
                    layout.read(&leaf.page, first..last, &mut front.chunk);
                    last
                }
                None => layout.read_on(cpu, &leaf.page, first, wanted, &mut front.chunk),
            };

            // If the range ends below the high key, the sibling is never read.
            let right = layout.links(&leaf.page).right.filter(|_| last.is_none());
            let next = if stop < limit { Some(leaf.link.page) } else { right };
            front.next = next.map(|page| Next::At(Link { page, ..leaf.link }));
            front.source = Some((leaf.link, leaf.page.lsn()));
            *met = next.is_none();
        }
        drop(from);
        front.took_chunk();
        Ok(())
    }

    /// The leaf of a target that lies right of all earlier ones, if it is under `parent` or a new
    /// descent finds its own. In a tall tree that spares most jumps the levels above.
    #[inline(never)]
    fn leaf_for_jump(
        &self,
        cpu: impl Cpu,
        trip: &mut Trip,
        probe: &L::Probe<'_>,
        parent: &mut Option<Link>,
    ) -> Result<Option<Link>> {
        if self.fast_root.get().unwrap_or_else(|| self.true_root()).level < 2 {
            return Ok(None);
        }
        for remembered in parent.take().map(Some).into_iter().chain([None]) {
            let link = remembered.map_or_else(|| self.descend(cpu, trip, probe, 1), Ok)?;
            self.count_visit(trip, link.page)?;
            let page = self.store.read(link.page, Access::Normal)?;
            let route = |page: &Page| self.layout().route(cpu, page, probe);
            if let Arrival::Landed(landing) = self.arrive(link, page, 1, route)? {
                *parent = Some(link);
                return Ok(Some(Link { page: landing.found.child, ..link }));
            }
        }
        Ok(None)
    }

    /// Fills the back's chunk with at least one entry, unless the ends meet.
    #[inline(always)]
    fn copy_backwards(&self, cpu: impl Cpu, trip: &mut Trip, scan: &mut Scan) -> Result<()> {
        let (layout, Scan { front, back, met }) = (self.layout(), scan);
        back.discard_chunk();
        let (from, to) = (layout.probe(front.gap.target())?, layout.probe(back.gap.target())?);
        let mut last_miss = None;
        while back.chunk.is_empty() && !*met {
            let (access, mut start, mut sibling) = (back.access(), None, None);
            match back.next {
                Some(Next::At(link)) => start = Some(link),
                Some(Next::LeftOf { of, lsn, left }) => {
                    sibling = self.step_left(trip, (of, lsn), left, &mut last_miss)?;
                }
                Some(Next::Jump) | None => {}
            }
            let (page, link) = match sibling {
                Some(sibling) => sibling,
                None => self
                    .read_leaf(cpu, trip, &to, start, access)
                    .map(|leaf| (leaf.page, leaf.link))?,
            };
            let links = layout.links(&page);
            // A half-dead page is empty, and its high key says nothing any more.
            let range = match links.is_dead() {
                true => Some(Position::START..Position::START),
                false => self.range_on(cpu, &page, &from, &to),
            };
            let Some(range) = range else {
                *met = true;
                break;
            };
            let stop = layout.retreat(&page, range.end, back.chunk_len()).max(range.start);
            layout.read(&page, stop..range.end, &mut back.chunk);

            let left = links.left.filter(|_| range.start == Position::START);
            let left = left.map(|page| Link { page, ..link });
            back.next = match stop > range.start {
                true => Some(Next::At(link)),
                false => left.map(|left| Next::LeftOf { of: link.page, lsn: page.lsn(), left }),
            };
            back.source = Some((link, page.lsn()));
            *met = back.next.is_none();
        }
        drop(to);
        back.took_chunk();
        Ok(())
    }

    /// The part of a leaf between two targets. `None` if the first lies beyond the leaf.
    #[inline(always)]
    fn range_on(
        &self,
        cpu: impl Cpu,
        leaf: &Page,
        from: &L::Probe<'_>,
        to: &L::Probe<'_>,
    ) -> Option<Range<Position>> {
        let start = self.layout().seek(cpu, leaf, from)?.position;
        let end = self.layout().seek(cpu, leaf, to);
        Some(start..end.map_or_else(|| self.end_of(leaf), |found| found.position))
    }

    #[inline]
    pub(crate) fn end_of(&self, leaf: &Page) -> Position {
        Position::before(self.layout().item_count(leaf))
    }

    /// Latches the page that now links to `of`, starting from the one that did. `None` if it is not
    /// near: then it has split many times, or one of the two is gone, and the caller descends.
    fn step_left(
        &self,
        trip: &mut Trip,
        of: (PageId, Lsn),
        mut link: Link,
        last_miss: &mut Option<(PageId, Lsn)>,
    ) -> Result<Option<(S::Read<'_>, Link)>> {
        inject!("nbtree.before-left-sibling")?;
        for _ in 0..STEPS_TO_LEFT_SIBLING {
            self.count_visit(trip, link.page)?;
            let page = self.store.read(link.page, Access::Scan)?;
            let Some(links) = self.trusted_links(link, &page, 0)? else { return Ok(None) };
            match links.right {
                Some(right) if right != of.0 => link.page = right,
                Some(_) if !links.flags.has(Flags::DELETED) => return Ok(Some((page, link))),
                _ => break,
            }
        }
        // Each of those causes changes `of`, so missing twice from one state of it is damage.
        if last_miss.replace(of) == Some(of) {
            return Err(self.corrupt(of.0, "has a left link that does not lead back to it"));
        }
        Ok(None)
    }

    #[cold]
    fn remove_reported(&self, end: &mut End) -> Result<usize> {
        self.require_tid_order("removing dead entries")?;
        let mut reported = std::mem::take(&mut end.dead);
        let Some((link, lsn)) = end.source else { return Ok(0) };
        let mut leaf = self.store.write(link.page)?;
        // Reuse changes the log position too, so this also proves that it is the same leaf.
        if leaf.lsn() != lsn {
            return Ok(0);
        }
        reported.sort_unstable();
        let dead = reported.iter().filter_map(|&index| end.chunk.get(index));
        let dead: Vec<_> = dead.map(|entry| (entry.key, entry.tid)).collect();
        let removed =
            self.prune(&mut leaf, |entry| dead.binary_search(&(entry.key, entry.tid)).is_ok())?;
        // The cursor's own change does not stop it from reporting more.
        end.source = Some((link, leaf.lsn()));
        Ok(removed)
    }
}
