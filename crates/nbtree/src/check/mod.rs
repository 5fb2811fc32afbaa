//! Verifies a tree's structure, and reports everything that is wrong with it.
//!
//! What an interrupted split or page deletion leaves behind is not a fault: the flags say so, and
//! the next writer or vacuum finishes the job.

mod level;
mod page;
mod rows;

use std::fmt;

use highkey_core::{Access, Error, Fault, Log, PageFormat, PageId, PageStore, Result};
use highkey_page::{Flags, NodeLayout, Pivot};

pub use self::rows::RowCheck;
use crate::Tree;
use crate::meta::Meta;

/// How much a check verifies. Each depth includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum CheckDepth {
    /// Order within each page and along each level, and the links between siblings.
    Siblings,
    /// Parents against their children, and that every page is in the tree or on the free list.
    Parents,
    /// That a search from the root finds every entry.
    Entries,
}

/// The outcome of a check. It prints as its faults, or as what was verified.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckReport {
    /// How much was verified.
    pub depth: CheckDepth,
    /// Everything that is wrong.
    pub faults: Vec<Fault>,
    /// Pages in the tree.
    pub pages: u64,
    /// Entries on its leaves.
    pub entries: u64,
    /// Splits and page deletions that are still to be finished.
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
        let verified = [
            "order within pages and along siblings",
            "parents against children",
            "every entry found again from the root",
        ];
        let verified = verified[..=self.depth as usize].join("; ");
        write!(f, "{} pages and {} entries are sound: {verified}", self.pages, self.entries)
    }
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Verifies the tree. Nothing may write meanwhile, or a change in progress may look like a
    /// fault. Damaged pages are reported as faults; an error means that the check could not run.
    pub fn check(&self, depth: CheckDepth) -> Result<CheckReport> {
        self.check_with(depth, true)
    }

    /// Like [`check`](Self::check), for keys in an order that is not known, so that only their
    /// equality means something. No entry is searched for.
    #[doc(hidden)]
    pub fn check_structure(&self, depth: CheckDepth) -> Result<CheckReport> {
        self.check_with(depth.min(CheckDepth::Parents), false)
    }

    fn check_with(&self, depth: CheckDepth, knows_order: bool) -> Result<CheckReport> {
        let report = CheckReport { depth, faults: Vec::new(), pages: 0, entries: 0, unfinished: 0 };
        let seen = vec![false; self.store.page_count() as usize];
        let (mut checker, meta) = (Checker { tree: self, report, seen, knows_order }, self.meta()?);
        let mut children = vec![Child { id: meta.root.page, parent: PageId::META, low: None }];
        for level in (0..=meta.root.level).rev() {
            children = checker.check_level(level, &children)?;
        }
        if depth >= CheckDepth::Parents {
            checker.check_free_list(meta)?;
            checker.check_strays(meta)?;
        }
        Ok(checker.report)
    }
}

/// A page as its parent describes it.
struct Child {
    id: PageId,
    parent: PageId,
    low: Option<Pivot>,
}

struct Checker<'a, L, S, G> {
    tree: &'a Tree<L, S, G>,
    report: CheckReport,
    seen: Vec<bool>,
    knows_order: bool,
}

impl<L: NodeLayout, S: PageStore, G: Log> Checker<'_, L, S, G> {
    fn fault(&mut self, page: PageId, problem: impl fmt::Display) {
        self.report.faults.push(Fault::new(page, problem));
    }

    /// Turns damage into a fault, and passes other errors on.
    fn survive<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Error::Corrupt { page, damage, .. }) => {
                let fault = Fault::new(page, damage);
                if self.report.faults.last() != Some(&fault) {
                    self.report.faults.push(fault);
                }
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn has_seen(&self, id: PageId) -> bool {
        self.seen.get(id.0 as usize) == Some(&true)
    }

    /// A validated copy of a page that `from` links to, on the first visit to it.
    fn load(&mut self, id: PageId, from: PageId) -> Result<Option<Box<highkey_core::Page>>> {
        match self.seen.get_mut(id.0 as usize).filter(|_| id != PageId::META) {
            None => self.fault(from, format_args!("links to page {id}, which is no tree page")),
            Some(true) => {
                self.fault(from, format_args!("links to page {id}, as another page does"))
            }
            Some(seen) => {
                *seen = true;
                let page = self.tree.store.read(id, Access::Scan).and_then(|page| {
                    let valid = self.tree.format.validate(id, &page);
                    valid.map_err(|damage| self.tree.corrupt(id, damage))?;
                    Ok(Box::new(page.clone()))
                });
                return self.survive(page);
            }
        }
        Ok(None)
    }

    fn check_free_list(&mut self, meta: Meta) -> Result<()> {
        let (mut next, mut from, mut count) = (meta.first_free, PageId::META, 0);
        while let Some(id) = next {
            let Some(page) = self.load(id, from)? else { return Ok(()) };
            let links = self.tree.layout().links(&page);
            if !links.flags.has(Flags::DELETED) {
                self.fault(id, "is on the free list, but is not deleted");
                return Ok(());
            }
            (next, from, count) = (links.left, id, count + 1);
        }
        if count != meta.free_pages {
            let counted = meta.free_pages;
            self.fault(
                PageId::META,
                format_args!("counts {counted} free pages, but lists {count}"),
            );
        }
        Ok(())
    }

    fn check_strays(&mut self, meta: Meta) -> Result<()> {
        for id in (1..meta.page_count.min(self.seen.len() as u32)).map(PageId) {
            if !self.has_seen(id) && self.load(id, PageId::META)?.is_some() {
                self.fault(id, "is neither in the tree nor on the free list");
            }
        }
        Ok(())
    }

    fn show(&self, pivot: Option<&Pivot>) -> String {
        let schema = self.tree.layout().schema();
        pivot.map_or_else(|| "minus infinity".to_owned(), |pivot| pivot.display(schema).to_string())
    }
}
