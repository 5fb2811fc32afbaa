//! Frees an overflow page whose entries fit on its two neighbours, in the course of a delete.
//!
//! The lower entries go to the page before and the higher to the page after, so a sorted chain stays
//! sorted. The neighbours must be left with room in proportion to what moved, so that a few inserts
//! cannot undo the work.

use highkey_core::{Log, Page, PageId, PageStore, Result};

use crate::HashIndex;
use crate::draft::{Draft, Held};
use crate::format::Kind;
use crate::outline::Outline;
use crate::page::chain;

/// Deletes look at a page's neighbours each time that they have freed this much more of it. It is
/// also the least room that a merge leaves.
const STEP_BYTES: usize = 256;

/// Where an overflow page is in its chain.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    /// How many overflow pages come before it.
    pub(crate) place: usize,
    /// The page that links to it, which may be the bucket's.
    pub(crate) before: PageId,
}

/// Whether a page from which so many bytes have just been removed may now allow a merge.
#[inline]
pub(crate) fn is_worth_a_look(page: &Page, freed_bytes: usize) -> bool {
    chain::free_bytes(page) % STEP_BYTES < freed_bytes || chain::len(page) == 0
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Merges away the page that a delete has thinned, or else the one after it, if either fits.
    /// `None` is the bucket's page, which stays.
    pub(crate) fn merge_near(
        &self,
        draft: &mut Draft<'_, S, G>,
        outline: &mut Outline,
        thinned: Option<Position>,
    ) -> Result<()> {
        let head = draft.restart();
        let mut next = Some(Position { place: 0, before: draft.id(head) });
        if let Some(position) = thinned {
            next = self.try_merge(draft, outline, position)?;
        }
        next.map_or(Ok(()), |position| self.try_merge(draft, outline, position).map(drop))
    }

    /// Returns the position of the next page, if this one stays and there is one.
    fn try_merge(
        &self,
        draft: &mut Draft<'_, S, G>,
        outline: &mut Outline,
        Position { place, before }: Position,
    ) -> Result<Option<Position>> {
        let head = draft.restart();
        let before = draft.latch_in_chain(before, head)?;
        let Some(page) = draft.latch_next(before, head)? else { return Ok(None) };
        let after = draft.latch_next(page, head)?;
        // A sorted page cannot take entries from one that is not.
        let may_move = (place == 0 || place != outline.len()) && !self.log.is_short_of_space();
        let entries = chain::len(draft.page(page));
        let lower = entries_for_page_before(draft, before, page, after);
        let Some(lower) = lower.filter(|_| may_move || entries == 0) else {
            return Ok(after.map(|_| Position { place: place + 1, before: draft.id(page) }));
        };
        if let Some(after) = after {
            draft.move_entries(page, lower..entries, after)?;
        }
        draft.move_entries(page, 0..lower, before)?;
        draft.shorten_chain(head, before, page)?;
        draft.commit(Kind::Compact)?;
        outline.remove(place);
        if let Some(after) = after {
            outline.set_fence(place, draft.page(after));
        }
        Ok(None)
    }
}

/// How many of a page's entries go to the page before it, so that both neighbours are left with
/// about the same room. `None` if the page should stay.
fn entries_for_page_before<S: PageStore, G: Log>(
    draft: &Draft<'_, S, G>,
    before: Held,
    page: Held,
    after: Option<Held>,
) -> Option<usize> {
    let room = |held| chain::free_bytes(draft.page(held));
    let (room_before, room_after, page) = (room(before), after.map_or(0, room), draft.page(page));
    let used = chain::used_bytes(page);
    // An empty tail is about to be needed, if the page before it is full.
    let is_useless = used == 0 && after.is_some();
    if !is_useless && room_before + room_after < used + used / 2 + STEP_BYTES {
        return None;
    }
    let even_share = (used + room_before).saturating_sub(room_after) / 2;
    let fewest = chain::len(page) - chain::count_fitting(chain::items(page).rev(), room_after);
    let most = chain::count_fitting(chain::items(page), room_before);
    (fewest <= most)
        .then(|| chain::count_fitting(chain::items(page), even_share).clamp(fewest, most))
}
