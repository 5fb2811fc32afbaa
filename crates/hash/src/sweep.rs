//! Walks a chain once, taking entries out of each page and closing up the rest. Splits and vacuum
//! differ only in which entries they take and where those go.
//!
//! A step handles one page in one record, so an entry is on exactly one page after every record,
//! and the bucket's latch is released between steps. Writers neither merge nor sort a chain that
//! is being swept, so the page at which it stopped is still in the chain when it returns. Entries
//! move only towards the head, on to pages that it has finished with, and new pages join at the tail,
//! which it has still to reach.

use highkey_core::{Log, PageId, PageStore, Result, inject};

use crate::HashIndex;
use crate::draft::{Draft, Held};
use crate::format::Kind;
use crate::page::chain;

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Calls `sift` with the bucket's page and each page of its chain. Returns the pages freed.
    pub(crate) fn sweep<'a>(
        &'a self,
        bucket: u32,
        kind: Kind,
        mut sift: impl FnMut(&mut Draft<'a, S, G>, Held, Held) -> Result<()>,
    ) -> Result<u64> {
        let (mut last_kept, mut kept, mut freed) = (None, 0, 0);
        let _left_alone = self.outlines.begin_sweep(bucket);
        loop {
            inject!("hash.sweep.next-page")?;
            let mut draft = Draft::new(self);
            let head = draft.latch_bucket(self.mapping.page(bucket), bucket)?;
            self.outlines.forget(bucket);
            let (before, page) = self.latch_after(&mut draft, head, last_kept)?;
            let is_last = draft.links(page).next.is_none();
            sift(&mut draft, head, page)?;
            if let Some(before) = before {
                pull(&mut draft, before, page)?;
            }
            match before.filter(|_| chain::len(draft.page(page)) == 0) {
                Some(before) => {
                    draft.shorten_chain(head, before, page)?;
                    freed += 1;
                }
                None if kept >= self.store.page_count() => return Err(self.cycle(draft.id(page))),
                None => (last_kept, kept) = (Some(draft.id(page)), kept + 1),
            }
            draft.commit(kind)?;
            if is_last {
                return Ok(freed);
            }
        }
    }

    /// The last page that the sweep kept, if any, and the one after it.
    fn latch_after(
        &self,
        draft: &mut Draft<'_, S, G>,
        head: Held,
        last_kept: Option<PageId>,
    ) -> Result<(Option<Held>, Held)> {
        let Some(id) = last_kept else { return Ok((None, head)) };
        let before = draft.latch_in_chain(id, head)?;
        let next = draft.links(before).next.ok_or_else(|| self.corrupt(id, "has lost its link"))?;
        Ok((Some(before), draft.latch_overflow(next, head)?))
    }
}

/// Moves to `before` as many of the first entries of `page` as fit, which keeps a sorted chain so.
fn pull<S: PageStore, G: Log>(draft: &mut Draft<'_, S, G>, before: Held, page: Held) -> Result<()> {
    let room = chain::free_bytes(draft.page(before));
    let fitting = chain::count_fitting(chain::items(draft.page(page)), room);
    draft.move_entries(page, 0..fitting, before)
}
