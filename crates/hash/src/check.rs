//! Verifies an index's structure, and reports everything that is wrong with it.
//!
//! An interrupted split is not a fault, and nor is a count that differs from the entries: sessions
//! and crashes leave both, and a vacuum ends both.

use std::fmt;

use highkey_core::{Access, Error, Fault, Log, Page, PageId, PageStore, Result};

use crate::HashIndex;
use crate::address::{depth_of, next_to_split};
use crate::page::chain::{self, Item, Links};
use crate::page::meta::{self, Space};
use crate::page::{self, directory};

/// The outcome of a check. It prints as its faults, or as what was verified.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckReport {
    /// Everything that is wrong.
    pub faults: Vec<Fault>,
    /// Pages that were read.
    pub pages: u64,
    /// Entries on them.
    pub entries: u64,
    /// The metapage's count of entries.
    pub counted_rows: i64,
    /// Splits that are still to be finished: one at most.
    pub unfinished: u64,
}

impl CheckReport {
    /// Whether no fault was found.
    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((first, others)) = self.faults.split_first() {
            write!(f, "{first}")?;
            return others.iter().try_for_each(|fault| write!(f, "\n{fault}"));
        }
        write!(f, "{} pages and {} entries are sound: ", self.pages, self.entries)?;
        f.write_str("every entry in its bucket; every page in one chain or on the free list")
    }
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Verifies the index. Nothing may write meanwhile, or a change in progress may look like a
    /// fault. Damaged pages are reported as faults; an error means that the check could not run.
    pub fn check(&self) -> Result<CheckReport> {
        let metapage = self.store.read(PageId::META, Access::Normal)?;
        let (space, counted_rows) = (Space::of(&metapage), meta::count(&metapage));
        drop(metapage);
        let report = CheckReport { counted_rows, pages: 1, ..CheckReport::default() };
        let seen = vec![false; self.store.page_count() as usize];
        let mut checker = Checker { index: self, space, report, seen };
        checker.attempt(|_| self.expect_whole_file(space))?;
        checker.attempt(Checker::check_directory)?;
        checker.attempt(Checker::check_free_list)?;
        // Pages beyond a broken link would only repeat its fault.
        if checker.report.is_sound() {
            checker.check_strays();
        }
        Ok(checker.report)
    }
}

struct Checker<'a, S, G> {
    index: &'a HashIndex<S, G>,
    space: Space,
    report: CheckReport,
    seen: Vec<bool>,
}

impl<S: PageStore, G: Log> Checker<'_, S, G> {
    fn fault(&mut self, page: PageId, problem: impl fmt::Display) {
        self.report.faults.push(Fault::new(page, problem));
    }

    /// Runs a part of the check. Damage that stops it becomes a fault; other errors pass on.
    fn attempt(&mut self, part: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match part(self) {
            Err(Error::Corrupt { page, damage, .. }) => self.fault(page, damage),
            other => other?,
        }
        Ok(())
    }

    /// A validated copy of a page that `from` links to, which no other page may.
    fn load(&mut self, id: PageId, from: PageId) -> Result<Box<Page>> {
        let index = self.index;
        let bad_link = |why| index.corrupt(from, format!("links to page {id}, {why}"));
        let seen = self.seen.get_mut(id.0 as usize);
        if std::mem::replace(seen.ok_or_else(|| bad_link("which does not exist"))?, true) {
            return Err(bad_link("as another page does"));
        }
        let page = index.store.read(id, Access::Scan)?;
        page::validate(id, &page).map_err(|damage| index.corrupt(id, damage))?;
        self.report.pages += 1;
        Ok(Box::new(page.clone()))
    }

    fn check_directory(&mut self) -> Result<()> {
        let (mut end, mut from) = (self.space.buckets, PageId::META);
        let mut next = Some(self.space.directory);
        while let Some(id) = next.filter(|_| end > 0) {
            let page = self.load(id, from)?;
            let listed = directory::buckets_before(&page, end);
            let listed = listed.map_err(|damage| self.index.corrupt(id, damage))?;
            for bucket in listed.clone() {
                self.attempt(|this| {
                    this.check_bucket(bucket, directory::page_of(&page, bucket), id)
                })?;
            }
            (end, from, next) = (listed.start, id, directory::previous(&page));
        }
        if end > 0 || next.is_some() {
            self.fault(from, "has a wrong link to the rest of the directory");
        }
        Ok(())
    }

    fn check_bucket(&mut self, number: u32, id: PageId, from: PageId) -> Result<()> {
        let buckets = self.space.buckets;
        let links = self.check_chain(number, depth_of(number, buckets), id, from)?;
        let Some(new_bucket) = links.new_bucket else { return Ok(()) };
        self.report.unfinished += 1;
        if number != next_to_split(buckets) {
            self.fault(id, "is splitting out of turn");
        } else if self.check_chain(buckets, links.depth + 1, new_bucket, id)?.new_bucket.is_some() {
            self.fault(new_bucket, "is splitting out of turn");
        }
        Ok(())
    }

    /// Checks a bucket's page and its overflow pages, and returns the links of the first.
    fn check_chain(
        &mut self,
        number: u32,
        depth: u32,
        head: PageId,
        from: PageId,
    ) -> Result<Links> {
        let page = self.load(head, from)?;
        let links = self.index.as_bucket(head, &*page, number)?.links;
        if links.depth != depth {
            let problem = format!("has depth {}, where its bucket has {depth}", links.depth);
            return Err(self.index.corrupt(head, problem));
        }
        self.check_entries(head, &page, links);
        let (mut last, mut next) = (None, links.next);
        while let Some(id) = next {
            let page = self.load(id, last.unwrap_or(head))?;
            self.index.expect_overflow(id, &page, number)?;
            self.check_entries(id, &page, links);
            (last, next) = (next, Links::of(&page).next);
        }
        if last != links.tail {
            return Err(self.index.wrong_tail(head));
        }
        Ok(links)
    }

    fn check_entries(&mut self, id: PageId, page: &Page, bucket: Links) {
        let hashing = self.index.hashing();
        self.report.entries += chain::len(page) as u64;
        let is_findable = |item: &Item<'_>| match hashing.lossy {
            true => item.key.len() == size_of::<u32>() && bucket.covers(hashing.address_of(*item)),
            false => {
                let probe = hashing.probe(item.key);
                probe.tag == item.tag && bucket.covers(probe.address())
            }
        };
        for item in chain::items(page).filter(|item| !is_findable(item)) {
            let key = match hashing.lossy {
                true => format!("hash {:08x}", hashing.address_of(item)),
                false => self.index.schema().display_key(item.key).to_string(),
            };
            self.fault(id, format_args!("has {key} of row {}, where no lookup finds it", item.tid));
        }
    }

    fn check_free_list(&mut self) -> Result<()> {
        let (mut next, mut from, mut listed) = (self.space.first_free, PageId::META, 0);
        while let Some(id) = next {
            let link = page::next_free(&*self.load(id, from)?);
            next = link.map_err(|damage| self.index.corrupt(id, damage))?;
            (from, listed) = (id, listed + 1);
        }
        let counted = self.space.free_pages;
        if listed != counted {
            self.fault(
                PageId::META,
                format_args!("counts {counted} free pages, but lists {listed}"),
            );
        }
        Ok(())
    }

    fn check_strays(&mut self) {
        for id in 1..self.seen.len() {
            if !self.seen[id] {
                self.fault(PageId(id as u32), "is neither in a chain nor on the free list");
            }
        }
    }
}
