//! Lookups that need no cursor, and allocate nothing.

use highkey_core::{Access, Epoch, Log, Lsn, Moment, Now, Page, PageStore, Result, Tid};
use highkey_page::{Cpu, Entries, NodeLayout, Position, Target, with_cpu};

use crate::Tree;
use crate::descent::{Link, Trip};

/// The lookups that overlap. A processor has few more cache misses than this under way at once.
const GROUP: usize = 16;
/// What a search reads of any leaf before it knows where to look.
const LEAF_TOP: std::ops::Range<usize> = 0..192;

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// The row id of the first entry with these leading columns, which may be the whole key.
    #[inline]
    pub fn first(&self, leading: &[u8]) -> Result<Option<Tid>> {
        self.first_at(Now, leading)
    }

    #[inline(always)]
    pub(crate) fn first_at(&self, moment: impl Moment, leading: &[u8]) -> Result<Option<Tid>> {
        self.with_first(moment, leading, |_, _| ())
    }

    /// Appends the result of [`first`](Self::first) for each key. It finds the leaves of several
    /// keys before it reads any, so that their cache misses overlap.
    pub fn first_of_each(
        &self,
        keys: &[impl AsRef<[u8]>],
        out: &mut Vec<Option<Tid>>,
    ) -> Result<()> {
        keys.chunks(GROUP).try_for_each(|group| {
            self.travel(|trip| with_cpu!(cpu => self.find_group(cpu, trip, group, out)))
        })
    }

    #[inline(always)]
    fn find_group(
        &self,
        cpu: impl Cpu,
        trip: &mut Trip,
        group: &[impl AsRef<[u8]>],
        out: &mut Vec<Option<Tid>>,
    ) -> Result<()> {
        // Each descent enters an epoch, which within another costs no fence.
        let (mut leaves, epoch) = ([None; GROUP], Epoch::enter());
        for (key, leaf) in group.iter().zip(&mut leaves) {
            let probe = self.layout().probe(Target::Before(key.as_ref()))?;
            self.store
                .prefetch(leaf.insert(self.descend(Now, cpu, trip, &probe, 0)?).page, LEAF_TOP);
        }
        drop(epoch);
        for (key, link) in group.iter().zip(leaves.iter().flatten()) {
            let page = self.store.read(link.page, Access::Scan)?;
            if self.trusted_links(*link, &page, 0)?.is_some_and(|links| !links.is_dead()) {
                self.layout().prefetch(
                    cpu,
                    &page,
                    &self.layout().probe(Target::Before(key.as_ref()))?,
                );
            }
        }
        for (key, leaf) in group.iter().zip(leaves) {
            out.push(self.find_first(Now, cpu, trip, key.as_ref(), leaf, |_, _| ())?);
        }
        Ok(())
    }

    /// Like [`first`](Self::first), and also appends the whole entry to `out`.
    pub fn first_entry(&self, leading: &[u8], out: &mut Entries) -> Result<Option<Tid>> {
        self.first_entry_at(Now, leading, out)
    }

    pub(crate) fn first_entry_at(
        &self,
        moment: impl Moment,
        leading: &[u8],
        out: &mut Entries,
    ) -> Result<Option<Tid>> {
        self.with_first(moment, leading, |page, at| {
            self.layout().read_match(page, at, leading, out)
        })
    }

    /// Whether the tree holds this entry.
    pub fn contains(&self, key: &[u8], tid: Tid) -> Result<bool> {
        self.contains_at(Now, key, tid)
    }

    pub(crate) fn contains_at(&self, moment: impl Moment, key: &[u8], tid: Tid) -> Result<bool> {
        self.require_tid_order("looking up a row id")?;
        let probe = self.layout().probe(Target::Entry(key, tid))?;
        self.travel(|trip| {
            let leaf =
                with_cpu!(cpu => self.read_leaf(moment, cpu, trip, &probe, None, Access::Normal))?;
            Ok(leaf.found.matched == Some(tid))
        })
    }

    #[inline(always)]
    fn with_first(
        &self,
        moment: impl Moment,
        leading: &[u8],
        visit: impl FnOnce(&Page, Position),
    ) -> Result<Option<Tid>> {
        self.travel(
            #[inline(always)]
            |trip| with_cpu!(cpu => self.find_first(moment, cpu, trip, leading, None, visit)),
        )
    }

    #[inline(always)]
    fn find_first(
        &self,
        moment: impl Moment,
        cpu: impl Cpu,
        trip: &mut Trip,
        leading: &[u8],
        mut start: Option<Link>,
        visit: impl FnOnce(&Page, Position),
    ) -> Result<Option<Tid>> {
        let probe = self.layout().probe(Target::Before(leading))?;
        // The last change to the leaves that have been passed, on this walk and on the one before.
        let (mut passed, mut passed_before) = (Lsn(0), Lsn(0));
        loop {
            let leaf = self.read_leaf(moment, cpu, trip, &probe, start, Access::Normal)?;
            if let Some(tid) = leaf.found.matched {
                visit(&leaf.page, leaf.found.position);
                return Ok(Some(tid));
            }
            // Matches that began on this leaf may have been deleted from it.
            if !self.layout().may_continue(&leaf.page, leading) {
                // A replacement inserts first and deletes afterwards, and may have crossed this
                // walk. It has not if a second walk finds those leaves as they were.
                if passed == passed_before || !self.may_meet_replacement(moment) {
                    return Ok(None);
                }
                (start, passed_before) = (None, std::mem::take(&mut passed));
                continue;
            }
            passed = passed.max(leaf.page.lsn());
            start = Some(self.right_of(leaf.link, self.layout().links(&leaf.page))?);
        }
    }
}
