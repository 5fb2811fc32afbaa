//! Sorts a long chain, a little with each delete that has had to walk it.
//!
//! It is an insertion sort. The page after the last sorted one gives its entries to the pages on
//! which they belong, splitting those as need be, until the rest rank above them all. Then it joins
//! the outline. Where row ids ascend, the pages are in order already, and are only read. Each move
//! is one record, and sortedness is not stored, so a crash leaves nothing to repair.

use highkey_core::{Log, PageStore, Result};

use crate::HashIndex;
use crate::draft::{Draft, Held};
use crate::format::Kind;
use crate::outline::Outline;
use crate::page::chain::{self, Item, Rank};
use crate::patch::Op;

/// A walk of this many overflow pages is cheaper than keeping them in order.
const SHORT_WALK: usize = 4;
/// A delete sorts one page, and one more for each time that it has walked this many. So all the
/// walks together read each page about as often. A pause is at most one read of the chain, and a record
/// for each entry of the pages that it sorts.
const WALKED_FOR_EACH_SORTED: usize = 256;

/// How many pages that are out of order a delete should sort, after walking so many.
pub(crate) fn pages_to_sort(outline: &Outline, walked: usize) -> usize {
    let tolerated = if outline.len() == 0 { SHORT_WALK } else { 0 };
    if walked > tolerated { 1 + walked / WALKED_FOR_EACH_SORTED } else { 0 }
}

/// What became of the first page that was not sorted.
enum Step {
    /// It was in order, and has joined the outline.
    Listed,
    /// It has given up some entries.
    Moved,
    /// It was empty.
    Freed,
    /// There is none, or the disk has no room for moving entries.
    Stopped,
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Extends the outline over the pages that are in order, and over `most` that are not. The
    /// draft holds the bucket's page.
    pub(crate) fn sort(
        &self,
        draft: &mut Draft<'_, S, G>,
        outline: &mut Outline,
        most: usize,
    ) -> Result<()> {
        let (mut sorted, mut has_moved) = (0, false);
        loop {
            match self.sort_step(draft, outline, sorted < most)? {
                Step::Moved => has_moved = true,
                Step::Listed | Step::Freed => sorted += usize::from(std::mem::take(&mut has_moved)),
                Step::Stopped => return Ok(()),
            }
        }
    }

    /// Deals with the first page that the outline does not list. It is freed if it is empty, and
    /// listed if it is in order; otherwise its lowest entries move to where they sort.
    fn sort_step(
        &self,
        draft: &mut Draft<'_, S, G>,
        outline: &mut Outline,
        may_move: bool,
    ) -> Result<Step> {
        let (head, end) = (draft.restart(), outline.len());
        let last =
            draft.latch_in_chain(outline.page_before(end).unwrap_or(draft.id(head)), head)?;
        if end >= self.store.page_count() as usize {
            outline.clear();
            return Err(self.cycle(draft.id(last)));
        }
        let Some(page) = draft.latch_next(last, head)? else { return Ok(Step::Stopped) };
        let Some(first) = chain::items(draft.page(page)).next().map(Item::rank) else {
            draft.shorten_chain(head, last, page)?;
            return draft.commit(Kind::Compact).map(|_| Step::Freed);
        };
        let highest = end.checked_sub(1).and_then(|place| {
            chain::items(draft.page(last)).next_back().map(Item::rank).or(outline.fence(place))
        });
        let Some(highest) = highest.filter(|&highest| first < highest) else {
            outline.insert(end, draft.id(page), draft.page(page));
            return Ok(Step::Listed);
        };
        if !may_move || self.log.is_short_of_space() {
            return Ok(Step::Stopped);
        }
        let place = outline.place_of(first);
        let (target, bound) = match outline.fence(place + 1) {
            Some(fence) => (draft.latch_overflow(outline.page(place), head)?, fence),
            None => (last, highest),
        };
        let fresh = move_below(draft, head, page, bound, target)?;
        draft.commit(Kind::Compact)?;
        if let Some(fresh) = fresh {
            outline.insert(place + 1, draft.id(fresh), draft.page(fresh));
        }
        Ok(Step::Moved)
    }
}

/// Moves to `target` some of the entries of `page` that rank below `bound`, the first at least.
/// Returns the new page, if that splits the target.
fn move_below<S: PageStore, G: Log>(
    draft: &mut Draft<'_, S, G>,
    head: Held,
    page: Held,
    bound: Rank,
    target: Held,
) -> Result<Option<Held>> {
    let below = chain::items(draft.page(page)).take_while(|item| item.rank() < bound);
    let fitting = chain::count_fitting(below, chain::free_bytes(draft.page(target)));
    if fitting > 0 {
        return draft.move_entries(page, 0..fitting, target).map(|()| None);
    }
    let (source, fresh) = (draft.page(page).clone(), draft.extend_chain(head, target)?);
    share(draft, target, fresh, chain::item_at(&source, 0))?;
    draft.apply(page, Op::Remove(0)).map(|()| Some(fresh))
}

/// Divides a full page's entries and a new one between that page and the empty one after it.
pub(crate) fn share<S: PageStore, G: Log>(
    draft: &mut Draft<'_, S, G>,
    full: Held,
    fresh: Held,
    item: Item<'_>,
) -> Result<()> {
    let mut items: Vec<Item<'_>> = chain::items(draft.page(full)).collect();
    let (old_len, new) = (items.len(), items.partition_point(|old| old.rank() <= item.rank()));
    items.insert(new, item);
    let first_right = first_right(&items, new);
    let goes_left = new < first_right;
    draft.move_entries(full, first_right - usize::from(goes_left)..old_len, fresh)?;
    draft.apply(if goes_left { full } else { fresh }, Op::Add(item))
}

/// Cuts beside the new entry if it continues its key's run of row ids, and otherwise in the middle.
/// Both sides fit, since an entry takes under a third of a page.
fn first_right(items: &[Item<'_>], new: usize) -> usize {
    let bytes: usize = items.iter().map(|item| item.size()).sum();
    let middle = chain::count_fitting(items.iter().copied(), bytes / 2);
    let shares_tag = |slot| items.get(slot).is_some_and(|it: &Item<'_>| it.tag == items[new].tag);
    match (new.checked_sub(1).is_some_and(shares_tag), shares_tag(new + 1)) {
        (true, false) if new >= middle => new,
        (false, true) if new < middle => new + 1,
        _ => middle,
    }
}
