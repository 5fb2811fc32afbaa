//! Lookups that need no cursor, and allocate nothing.

use highkey_core::{Access, Epoch, Log, Lsn, Moment, Now, PAGE_SIZE, Page, PageStore, Result, Tid};
use highkey_page::{Cpu, Entries, Found, NodeLayout, Portable, Position, Target, with_cpu};

use crate::Tree;
use crate::descent::{Link, VisitCount};

/// The lookups that overlap. A processor has few more cache misses than this under way at once.
const GROUP: usize = 16;
/// What a search reads of any leaf before it knows where to look.
pub(crate) const LEAF_TOP: std::ops::Range<usize> = 0..320;
/// The most lookups that keep writers from a leaf at a stretch.
const MOST_UNDER_A_LATCH: usize = 256;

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
            self.counting_visits(
                |visits| with_cpu!(cpu => self.find_group(cpu, visits, group, out)),
            )
        })
    }

    /// As [`first_of_each`](Self::first_of_each), for whole keys in ascending order, none of which is
    /// being written. Where several fall on one leaf, they share a descent and a latch.
    #[doc(hidden)]
    pub fn first_of_ascending(&self, keys: &[&[u8]], out: &mut Vec<Option<Tid>>) -> Result<()> {
        let mut rest = keys;
        while !rest.is_empty() {
            let mut done = self.counting_visits(
                |visits| with_cpu!(cpu => self.find_on_leaf(cpu, visits, rest, out)),
            )?;
            // The keys seem to lie far apart, so overlapping their cache misses gains more.
            if done <= 1 {
                let group = &rest[done..rest.len().min(done + GROUP)];
                self.first_of_each(group, out)?;
                done += group.len();
            }
            rest = &rest[done..];
        }
        Ok(())
    }

    /// Answers for the leading keys that the first one's leaf can answer for, and returns their number.
    #[inline(always)]
    fn find_on_leaf(
        &self,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        keys: &[&[u8]],
        out: &mut Vec<Option<Tid>>,
    ) -> Result<usize> {
        let (layout, before) = (self.layout(), out.len());
        let probe = layout.probe(Target::Before(keys[0]))?;
        let leaf = self.read_leaf(Now, cpu, visits, &probe, None, Access::Normal)?.page;
        for key in keys.iter().take(MOST_UNDER_A_LATCH) {
            match layout.seek(cpu, &leaf, &layout.probe(Target::Before(key))?) {
                Some(found)
                    if found.matched.is_some() || !self.may_lie_right(&leaf, found, key) =>
                {
                    out.push(found.matched);
                }
                _ => break,
            }
        }
        Ok(out.len() - before)
    }

    /// Looks up several keys in three passes, so that their cache misses overlap: descend, prefetch
    /// within each leaf, and search.
    #[inline(always)]
    fn find_group(
        &self,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        group: &[impl AsRef<[u8]>],
        out: &mut Vec<Option<Tid>>,
    ) -> Result<()> {
        // Each descent enters an epoch, which within another costs no fence.
        let (mut leaves, epoch) = ([None; GROUP], Epoch::enter());
        for (key, leaf) in group.iter().zip(&mut leaves) {
            let probe = self.layout().probe(Target::Before(key.as_ref()))?;
            self.store
                .prefetch(leaf.insert(self.descend(Now, cpu, visits, &probe, 0)?).page, LEAF_TOP);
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
            out.push(self.find_first(Now, cpu, visits, key.as_ref(), leaf, |_, _| ())?);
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

    /// Shows `read` the included columns of a run of entries, where they lie, given their whole keys in
    /// order. It stops at the first key that has no entry, and returns how many had. The leaf is latched
    /// meanwhile, so `read` must be quick, and must not use the tree.
    #[doc(hidden)]
    #[inline]
    pub fn read_run<K: AsRef<[u8]>>(
        &self,
        keys: impl Iterator<Item = K>,
        read: impl FnMut(&[u8]),
    ) -> Result<usize> {
        self.read_run_at(Now, keys, read)
    }

    /// Reads ascending keys by walking right along the leaves. It stops at the first that is
    /// missing, and returns how many it read.
    pub(crate) fn read_run_at<K: AsRef<[u8]>>(
        &self,
        moment: impl Moment,
        keys: impl Iterator<Item = K>,
        mut read: impl FnMut(&[u8]),
    ) -> Result<usize> {
        let (layout, mut keys, mut copy) = (self.layout(), keys.peekable(), Entries::default());
        let (mut start, mut count) = (None, 0);
        self.counting_visits(|visits| {
            while let Some(first) = keys.peek() {
                let probe = layout.probe(Target::Before(first.as_ref()))?;
                // A long run should leave no mark on the cache.
                let access = if count < GROUP { Access::Normal } else { Access::Scan };
                let leaf =
                    with_cpu!(cpu => self.read_leaf(moment, cpu, visits, &probe, start, access))?;
                drop(probe);
                start = layout.links(&leaf.page).right.map(|page| Link { page, ..leaf.link });
                // The processor cannot foresee the next leaf. All of it is fetched if all will be read.
                let is_long = keys.size_hint().0 > 2 * layout.item_count(&leaf.page);
                let ahead = if is_long { 0..PAGE_SIZE } else { LEAF_TOP };
                start.inspect(|next| self.store.prefetch(next.page, ahead));
                while let Some(key) = keys.peek().map(AsRef::as_ref) {
                    let found =
                        layout.seek(Portable, &leaf.page, &layout.probe(Target::Before(key))?);
                    let at = match found {
                        Some(Found { position, matched: Some(_) }) => position,
                        Some(found) if !self.may_lie_right(&leaf.page, found, key) => {
                            return Ok(count);
                        }
                        _ => break,
                    };
                    read(layout.lend_included(&leaf.page, at).unwrap_or_else(|| {
                        copy.clear();
                        layout.read_match(&leaf.page, at, key, &mut copy);
                        copy.get(0).map_or(&[], |entry| entry.included)
                    }));
                    (_, count) = (keys.next(), count + 1);
                }
            }
            Ok(count)
        })
    }

    /// Whether the tree holds this entry.
    pub fn contains(&self, key: &[u8], tid: Tid) -> Result<bool> {
        self.contains_at(Now, key, tid)
    }

    pub(crate) fn contains_at(&self, moment: impl Moment, key: &[u8], tid: Tid) -> Result<bool> {
        let probe = self.exact_probe(key, tid)?;
        self.counting_visits(|visits| {
            let leaf =
                with_cpu!(cpu => self.read_leaf(moment, cpu, visits, &probe, None, Access::Normal))?;
            Ok(leaf.found.matched == Some(tid))
        })
    }

    /// Whether entries with these leading columns, which a search for their start has not matched, may be
    /// right of this leaf. A higher entry says no, and spares the cache miss on the high key.
    #[inline(always)]
    pub(crate) fn may_lie_right(&self, leaf: &Page, unmatched: Found, leading: &[u8]) -> bool {
        usize::from(unmatched.position.slot) >= self.layout().item_count(leaf)
            && self.layout().may_continue(leaf, leading)
    }

    #[inline(always)]
    fn with_first(
        &self,
        moment: impl Moment,
        leading: &[u8],
        visit: impl FnOnce(&Page, Position),
    ) -> Result<Option<Tid>> {
        self.counting_visits(
            #[inline(always)]
            |visits| with_cpu!(cpu => self.find_first(moment, cpu, visits, leading, None, visit)),
        )
    }

    /// Shows `visit` the first entry that starts with `leading`, while its leaf is still held.
    #[inline(always)]
    fn find_first(
        &self,
        moment: impl Moment,
        cpu: impl Cpu,
        visits: &mut VisitCount,
        leading: &[u8],
        mut start: Option<Link>,
        visit: impl FnOnce(&Page, Position),
    ) -> Result<Option<Tid>> {
        let probe = self.layout().probe(Target::Before(leading))?;
        // The last change to the leaves that have been passed, on this walk and on the one before.
        let (mut passed, mut passed_before) = (Lsn(0), Lsn(0));
        loop {
            let leaf = self.read_leaf(moment, cpu, visits, &probe, start, Access::Normal)?;
            if let Some(tid) = leaf.found.matched {
                visit(&leaf.page, leaf.found.position);
                return Ok(Some(tid));
            }
            // Matches that began on this leaf may have been deleted from it.
            if !self.may_lie_right(&leaf.page, leaf.found, leading) {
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
