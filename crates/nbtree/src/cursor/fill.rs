//! Copies a scan's next chunk out of the tree.

use std::ops::Range;

use highkey_core::{
    Access, Error, Log, Lsn, Moment, Now, Page, PageId, PageStore, Result, Tid, inject,
};
use highkey_key::Schema;
use highkey_page::{Cpu, Flags, NodeLayout, Position, Target, with_cpu};

use super::range::Side;
use super::{CHUNK_GROWTH, End, FIRST_CHUNK, LARGEST_CHUNK, Leaves, Next, Scan};
use crate::descent::{Link, LinkOutcome, VisitCount};
use crate::lookup::LEAF_TOP;
use crate::{Tree, Uniqueness};

/// How often the left sibling may have split before a descent is the quicker way to it.
const STEPS_TO_LEFT_SIBLING: usize = 4;

const DISORDER: &str = "has entries out of order";

impl<L: NodeLayout, S: PageStore, G: Log> Leaves for Tree<L, S, G> {
    fn schema(&self) -> &Schema {
        self.layout().schema()
    }

    fn fill_front(&self, scan: &mut Scan) -> Result<()> {
        self.fill_front_at(Now, scan)
    }

    fn fill_back(&self, scan: &mut Scan) -> Result<()> {
        self.fill_back_at(Now, scan)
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
        let mut total = usize::from(self.first_chunk);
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
    #[inline(always)]
    pub(crate) fn fill_front_at(&self, moment: impl Moment, scan: &mut Scan) -> Result<()> {
        let ends_key = self.counting_visits(
            |visits| with_cpu!(cpu => self.copy_forwards(moment, cpu, visits, scan)),
        )?;
        let front = &mut scan.front;
        let Some(last) = front.chunk.iter().next_back() else { return Ok(()) };
        if !self.tie_break().resumes_within_key() {
            front.leaves += 1;
            let ends = front.leaves < self.store.page_count();
            return if ends { Ok(()) } else { Err(self.endless(front, "is part of a cycle")) };
        }
        if !front.gap.precedes(last) {
            return Err(self.endless(front, DISORDER));
        }
        front.gap.set(last.key, Side::AfterRow(if ends_key { Tid(u64::MAX) } else { last.tid }));
        Ok(())
    }

    pub(crate) fn fill_back_at(&self, moment: impl Moment, scan: &mut Scan) -> Result<()> {
        self.require_exact_places("backward scans")?;
        let starts_key = self.counting_visits(
            |visits| with_cpu!(cpu => self.copy_backwards(moment, cpu, visits, scan)),
        )?;
        let back = &mut scan.back;
        if let Some(first) = back.chunk.get(0) {
            if back.gap.precedes(first) {
                return Err(self.endless(back, DISORDER));
            }
            back.gap.set(first.key, Side::BeforeRow(if starts_key { Tid(0) } else { first.tid }));
        }
        Ok(())
    }

    /// Whether an entry may be replaced by one of another row while a reader holds nothing. A scan
    /// then passes over the whole of its last key if it can, so that it does not meet that key again.
    #[inline(always)]
    pub(crate) fn may_meet_replacement(&self, moment: impl Moment) -> bool {
        moment.position().is_none() && self.options.uniqueness != Uniqueness::None
    }

    /// Whether no entry of the leaf lies between `place` and the target, which is on the leaf too.
    fn is_next_to(
        &self,
        cpu: impl Cpu,
        leaf: &Page,
        place: Position,
        target: Target<'_>,
    ) -> Result<bool> {
        let layout = self.layout();
        let found = layout.seek(cpu, leaf, &layout.probe(target)?);
        let settle = |place| layout.advance(leaf, place, 0);
        Ok(found.is_some_and(|found| settle(found.position) == settle(place)))
    }

    /// Refuses a chunk that does not take the scan further, since it could come again for ever.
    #[cold]
    fn endless(&self, end: &mut End, damage: &'static str) -> Error {
        let (leaf, _) = end.source.expect("a chunk has a source");
        end.discard_chunk();
        self.corrupt(leaf.page, damage)
    }

    /// Fills the front's chunk with at least one entry, unless the ends meet. Returns true only if
    /// the tree has no more entries with the chunk's last key.
    #[inline(always)]
    fn copy_forwards(
        &self,
        moment: impl Moment,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        scan: &mut Scan,
    ) -> Result<bool> {
        let (layout, Scan { front, back, met }) = (self.layout(), scan);
        front.discard_chunk();
        let from = layout.probe(front.gap.target())?;
        let to = (!back.gap.is_end()).then(|| layout.probe(back.gap.target())).transpose()?;
        let wanted = if self.tie_break().resumes_within_key() {
            front.asked.take().unwrap_or_else(|| front.chunk_len())
        } else {
            usize::MAX / 2
        };
        let mut ends_key = false;
        while front.chunk.is_empty() && !*met {
            let start = match front.next {
                Some(Next::At(link)) => Some(link),
                Some(Next::Jump) => {
                    self.leaf_for_jump(moment, cpu, visits, &from, &mut front.parent)?
                }
                _ => None,
            };
            let leaf = self.read_leaf(moment, cpu, visits, &from, start, front.access())?;
            let last = match &to {
                Some(to) => layout.seek(cpu, &leaf.page, to).map(|found| found.position),
                None => None,
            };
            let (first, limit) = (leaf.found.position, last.unwrap_or(self.end_of(&leaf.page)));
            // If the range ends below the high key, the sibling is never read.
            let right = layout.links(&leaf.page).right.filter(|_| last.is_none());
            if let Some(right) =
                right.filter(|_| usize::from(first.slot) + wanted >= limit.slot.into())
            {
                self.store.prefetch(right, LEAF_TOP);
            }
            let stop = match last {
                // A range that ends on this leaf is wanted whole, and takes one visit.
                Some(last) => {
                    layout.read(&leaf.page, first..last, &mut front.chunk);
                    last
                }
                None => layout.read_on(cpu, &leaf.page, first, wanted, &mut front.chunk),
            };
            let next = if stop < limit { Some(leaf.link.page) } else { right };
            front.next = next.map(|page| Next::At(Link { page, ..leaf.link }));
            front.source = Some((leaf.link, leaf.page.lsn()));
            *met = next.is_none();
            if self.may_meet_replacement(moment)
                && let (false, Some(last)) = (*met, front.chunk.iter().next_back())
            {
                let past_key = Target::AfterEntry(last.key, Tid(u64::MAX));
                ends_key = layout.surely_starts_key(&leaf.page, stop)
                    || self.is_next_to(cpu, &leaf.page, stop, past_key)?;
            }
        }
        drop(from);
        front.took_chunk();
        Ok(ends_key)
    }

    /// The leaf of a target that lies right of all earlier ones, if it is under `parent` or a new
    /// descent finds its own. In a tall tree that spares most jumps the levels above.
    #[inline(never)]
    fn leaf_for_jump(
        &self,
        moment: impl Moment,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        probe: &L::Probe<'_>,
        parent: &mut Option<Link>,
    ) -> Result<Option<Link>> {
        if self.start_at(moment, 0)?.level < 2 {
            return Ok(None);
        }
        for remembered in parent.take().map(Some).into_iter().chain([None]) {
            let link =
                remembered.map_or_else(|| self.descend(moment, cpu, visits, probe, 1), Ok)?;
            self.count_visit(visits, link.page)?;
            let page = self.read_page(moment, link.page, Access::Normal)?;
            let route = |page: &Page| self.layout().route(cpu, page, probe);
            if let LinkOutcome::Located(located) = self.arrive(link, page, 1, route)? {
                *parent = Some(link);
                return Ok(Some(Link { page: located.found.child, ..link }));
            }
        }
        Ok(None)
    }

    /// Fills the back's chunk with at least one entry, unless the ends meet. Returns true only if
    /// the tree has no more entries with the chunk's first key.
    #[inline(always)]
    fn copy_backwards(
        &self,
        moment: impl Moment,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        scan: &mut Scan,
    ) -> Result<bool> {
        let (layout, Scan { front, back, met }) = (self.layout(), scan);
        back.discard_chunk();
        let (from, to) = (layout.probe(front.gap.target())?, layout.probe(back.gap.target())?);
        let (mut last_miss, mut starts_key, mut before_key) = (None, false, None);
        while back.chunk.is_empty() && !*met {
            let (access, mut start, mut sibling) = (back.access(), None, None);
            match back.next {
                Some(Next::At(link)) => start = Some(link),
                Some(Next::LeftOf { of, lsn, left }) => {
                    sibling = self.step_left(moment, visits, (of, lsn), left, &mut last_miss)?;
                    if sibling.is_some() && self.may_have_gained(moment, cpu, (of, lsn), &to)? {
                        sibling = None;
                    }
                    if sibling.is_none() {
                        before_key = self.before_sole_entry(moment, back.gap.target())?;
                    }
                }
                Some(Next::Jump) | None => {}
            }
            let to = before_key.as_ref().unwrap_or(&to);
            let (page, link) = match sibling {
                Some(sibling) => sibling,
                None => self
                    .read_leaf(moment, cpu, visits, to, start, access)
                    .map(|leaf| (leaf.page, leaf.link))?,
            };
            let links = layout.links(&page);
            // A half-dead leaf is empty, merged or not, and its high key says nothing any more.
            let range = match links.is_dead() {
                true => Some(Position::START..Position::START),
                false => self.range_on(cpu, &page, &from, to),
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
            // At a leaf's start the scan cannot tell, and goes on to the left sibling.
            if self.may_meet_replacement(moment)
                && let (true, Some(first)) = (stop > range.start, back.chunk.get(0))
            {
                starts_key = self.is_next_to(cpu, &page, stop, Target::Entry(first.key, Tid(0)))?;
            }
        }
        drop((to, before_key));
        back.took_chunk();
        Ok(starts_key)
    }

    /// Whether a leaf that was read to its start, when it had this log position, may since have been
    /// given entries that lie before `to`. The caller holds its left sibling, so it gets no more.
    fn may_have_gained(
        &self,
        moment: impl Moment,
        cpu: impl Cpu,
        (id, lsn): (PageId, Lsn),
        to: &L::Probe<'_>,
    ) -> Result<bool> {
        if moment.position().is_some() {
            return Ok(false);
        }
        let (layout, page) = (self.layout(), self.store.read(id, Access::Scan)?);
        if page.lsn() == lsn {
            return Ok(false);
        }
        // If the target is beyond the page, they may have been passed on.
        let is_live = !self.links_on_level(id, &page, 0)?.is_dead();
        let found = is_live.then(|| layout.seek(cpu, &page, to)).flatten();
        Ok(found.is_none_or(|found| found.position != Position::START))
    }

    /// For a scan that must search again for the last entry that it returned: the place before that
    /// entry's key, if any other entry with the key can only have replaced it.
    #[cold]
    fn before_sole_entry<'k>(
        &self,
        moment: impl Moment,
        gap: Target<'k>,
    ) -> Result<Option<L::Probe<'k>>> {
        let Target::Entry(key, _) = gap else { return Ok(None) };
        let is_sole = self.may_meet_replacement(moment)
            && self.visibility.is_none()
            && self.must_be_unique(key);
        is_sole.then(|| self.layout().probe(Target::Entry(key, Tid(0)))).transpose()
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
    fn step_left<M: Moment>(
        &self,
        moment: M,
        visits: &mut VisitCount,
        of: (PageId, Lsn),
        mut link: Link,
        last_miss: &mut Option<(PageId, Lsn)>,
    ) -> Result<Option<(M::Page<'_, S>, Link)>> {
        inject!("nbtree.before-left-sibling")?;
        for _ in 0..STEPS_TO_LEFT_SIBLING {
            self.count_visit(visits, link.page)?;
            let page = self.read_page(moment, link.page, Access::Scan)?;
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
        self.require_exact_places("removing dead entries")?;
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
        let free_before = self.layout().free_space(&leaf);
        let removed =
            self.prune(&mut leaf, |entry| dead.binary_search(&(entry.key, entry.tid)).is_ok())?;
        // The cursor's own change does not stop it from reporting more.
        end.source = Some((link, leaf.lsn()));
        self.after_delete(leaf, free_before);
        Ok(removed)
    }
}
