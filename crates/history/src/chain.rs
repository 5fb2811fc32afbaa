//! The earlier versions of one page.
//!
//! A **step** takes one change back: it holds the page's log positions before and after the change,
//! and either the change's inverse or an image of the page before it. Steps are kept in **runs**,
//! oldest first. An image ends its run, and a run that has grown long is ended by one.
//!
//! A reader takes the steps after its position, up to the first image. From that image, or else from
//! the live page, it undoes them last first. So once a page has an image that is newer than every
//! reader, its later changes cost nothing.
//!
//! ```text
//! step = before (8), after (8), length * 2 + is image (4), the inverse or the image
//! ```

use std::sync::Arc;

use highkey_core::{Damage, Lsn, PAGE_SIZE, Page, PageFormat, PageId};
use smallvec::SmallVec;

use crate::spill::Extent;

const HEADER_BYTES: usize = 20;

/// The length at which a run is ended. That is some 40 small changes, which take about as long to
/// undo as a few copies of the page take to make.
const RUN_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct Chain {
    runs: SmallVec<[Run; 1]>,
    /// The version that a reader last worked out, and the position at which it ceased to hold.
    cached: Option<(Arc<Page>, Lsn)>,
}

#[derive(Debug)]
struct Run {
    /// The page's position after the last step.
    to: Lsn,
    ends_in_image: bool,
    steps: Stored,
}

/// A run's steps, wherever they are.
#[derive(Clone, Debug)]
pub(crate) enum Stored {
    InMemory(Vec<u8>),
    /// The extent is not given to another run while a reader holds a clone.
    Spilled(Arc<Extent>),
}

impl Chain {
    /// The memory that the chain takes besides its own size.
    pub(crate) fn heap_bytes(&self) -> usize {
        let run_bytes = |run: &Run| match &run.steps {
            Stored::InMemory(bytes) => bytes.capacity() + ALLOCATION_BYTES,
            Stored::Spilled(_) => size_of::<Extent>() + 2 * ALLOCATION_BYTES,
        };
        let list = if self.runs.spilled() { self.runs.capacity() * size_of::<Run>() } else { 0 };
        let cached = if self.cached.is_some() { PAGE_SIZE + 2 * align_of::<Page>() } else { 0 };
        list + cached + self.runs.iter().map(run_bytes).sum::<usize>()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Keeps what the readers from `oldest` to `newest` need of the change at `lsn`. `invert`
    /// appends its inverse, or returns false.
    pub(crate) fn push(
        &mut self,
        (oldest, newest): (Lsn, Lsn),
        before: &Page,
        lsn: Lsn,
        invert: impl FnOnce(&mut Vec<u8>) -> bool,
    ) {
        match self.runs.last() {
            Some(last) if last.ends_in_image && newest < last.to => return,
            Some(last) if last.to <= oldest => *self = Chain::default(),
            _ => {}
        }
        let open = self.runs.last().filter(|last| !last.ends_in_image);
        // After a spill, an image spares readers a longer walk through the file.
        let (can_grow, may_invert) = match open.map(|last| &last.steps) {
            Some(Stored::InMemory(bytes)) => (true, bytes.len() < RUN_BYTES),
            Some(Stored::Spilled(_)) => (false, false),
            None => (false, true),
        };
        if !can_grow {
            let steps = Stored::InMemory(Vec::with_capacity(2 * HEADER_BYTES + 16));
            self.runs.push(Run { to: lsn, ends_in_image: false, steps });
        }
        let Some(Run { to, ends_in_image, steps: Stored::InMemory(bytes), .. }) =
            self.runs.last_mut()
        else {
            unreachable!("the last run is in memory")
        };
        let body = bytes.len() + HEADER_BYTES;
        bytes.extend_from_slice([before.lsn().0, lsn.0].map(u64::to_le_bytes).as_flattened());
        bytes.resize(body, 0);
        (*to, *ends_in_image) = (lsn, !(may_invert && invert(bytes)));
        if *ends_in_image {
            bytes.truncate(body);
            put_image(before, bytes);
        }
        let form = (bytes.len() - body) as u32 * 2 + u32::from(*ends_in_image);
        bytes[body - 4..body].copy_from_slice(&form.to_le_bytes());
    }

    /// Drops the runs that none of these readers needs, and the cached version.
    pub(crate) fn trim(&mut self, readers: &[Lsn]) {
        // A reader needs a run if it is older than the run's end, and no earlier image serves it.
        let mut served_below = Lsn(0);
        self.runs.retain(|run| {
            let first_unserved = readers.partition_point(|&reader| reader < served_below);
            if run.ends_in_image {
                served_below = run.to;
            }
            readers.get(first_unserved).is_some_and(|&reader| reader < run.to)
        });
        self.runs.shrink_to_fit();
        self.cached = None;
    }

    /// Hands each run that is in memory to `spill`.
    pub(crate) fn spill<E>(
        &mut self,
        mut spill: impl FnMut(&[u8]) -> Result<Extent, E>,
    ) -> Result<(), E> {
        for run in &mut self.runs {
            if let Stored::InMemory(bytes) = &run.steps {
                run.steps = Stored::Spilled(Arc::new(spill(bytes)?));
            }
        }
        Ok(())
    }

    pub(crate) fn cached(&self, position: Lsn) -> Option<Arc<Page>> {
        let (page, until) = self.cached.as_ref()?;
        (page.lsn()..*until).contains(&position).then(|| page.clone())
    }

    pub(crate) fn cache(&mut self, page: Arc<Page>, until: Lsn) {
        self.cached = Some((page, until));
    }

    /// The runs that a reader at `position` needs, oldest first.
    pub(crate) fn runs_after(&self, position: Lsn) -> SmallVec<[Stored; 2]> {
        let (mut needed, first) =
            (SmallVec::new(), self.runs.partition_point(|it| it.to <= position));
        for run in &self.runs[first..] {
            needed.push(run.steps.clone());
            if run.ends_in_image {
                break;
            }
        }
        needed
    }
}

/// About what the allocator adds to each block.
const ALLOCATION_BYTES: usize = 16;

/// The page without its hole, which the header locates.
fn put_image(page: &Page, out: &mut Vec<u8>) {
    let hole = if page.has_sound_hole() { page.hole() } else { PAGE_SIZE..PAGE_SIZE };
    out.reserve_exact(PAGE_SIZE - hole.len());
    out.extend_from_slice(&page.bytes()[..hole.start]);
    out.extend_from_slice(&page.bytes()[hole.end..]);
}

fn restore_image(image: &[u8], page: &mut Page) {
    page.put(0, image);
    if image.len() < PAGE_SIZE {
        let hole = page.hole();
        page.put(hole.end, &image[hole.start..]);
        page.bytes_mut()[hole].fill(0);
    }
}

struct Step<'a> {
    before: Lsn,
    after: Lsn,
    is_image: bool,
    body: &'a [u8],
}

fn steps(mut run: &[u8]) -> impl Iterator<Item = Step<'_>> {
    std::iter::from_fn(move || {
        let (before, rest) = run.split_first_chunk()?;
        let (after, rest) = rest.split_first_chunk()?;
        let (form, rest) = rest.split_first_chunk()?;
        let (form, body) = (u32::from_le_bytes(*form), rest);
        let (body, rest) = body.split_at(form as usize / 2);
        run = rest;
        let [before, after] = [before, after].map(|bytes| Lsn(u64::from_le_bytes(*bytes)));
        Some(Step { before, after, is_image: form % 2 == 1, body })
    })
}

/// Makes `page` what it was at `position`, by the steps of `runs`. Returns the position of the change
/// that ended that version.
///
/// Each step must lead from exactly the version in hand, so a missing one is an error, never a wrong
/// page.
pub(crate) fn roll_back(
    runs: &[u8],
    position: Lsn,
    format: &dyn PageFormat,
    id: PageId,
    page: &mut Page,
) -> Result<Lsn, Damage> {
    let needed: SmallVec<[Step<'_>; 8]> = steps(runs).filter(|it| it.after > position).collect();
    let mut until = None;
    for step in needed.iter().rev() {
        if step.is_image {
            restore_image(step.body, page);
        } else if step.after == page.lsn() {
            format.revert(id, page, step.body)?;
            page.set_lsn(step.before);
        } else {
            // Made after the page was copied, unless a step is missing.
            continue;
        }
        until = Some(step.after);
    }
    until.filter(|_| page.lsn() <= position).ok_or_else(|| "lacks a step".into())
}
