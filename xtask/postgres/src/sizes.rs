//! Sets the sizes of our indexes beside the server's.

use std::io::Write;

use anyhow::Result;
use highkey_core::{Log, PageStore};
use highkey_nbtree::Tree;
use highkey_page::{NodeLayout, Pivot, Postgres};
use highkey_plugin::Registry;

use crate::trial::{Memory, Trial};

/// How far a size may be from the server's.
#[derive(Clone, Copy)]
enum Tolerance {
    /// Every page has the same number of items and the same high key.
    SamePages,
    /// This many percent, or one page.
    Percent(u32),
}

impl Trial<'_> {
    /// Prints a line for each index, and returns how many are outside their tolerance.
    pub(crate) fn compare_sizes(&self, out: &mut impl Write) -> Result<u32> {
        let layout = self.layout();
        let chain = Registry::builtin().chain(layout.name())?;
        writeln!(out, "  {:26}{:>9}{:>9}{:>12}", "pages", "server", "highkey", "difference")?;
        let mut indexes = vec![("inserted", "inserted", layout.clone())];
        if self.server.deduplicates() {
            indexes.push(("plain", "without deduplication", layout.with_deduplication(false)));
        }
        let mut misses = 0;
        for (index, label, layout) in indexes {
            let ours = self.insert_all(layout, &chain)?;
            let tolerance = Tolerance::Percent(if leaves_to_chance(&ours)? { 5 } else { 1 });
            misses += self.compare(index, label, &ours, tolerance, out)?;
        }
        Ok(misses
            + self.compare("built", "built", &self.build_all()?, Tolerance::SamePages, out)?)
    }

    fn compare(
        &self,
        index: &str,
        label: &str,
        ours: &Memory,
        tolerance: Tolerance,
        out: &mut impl Write,
    ) -> Result<u32> {
        let file = self.open_complete(index)?;
        // A server gives an index its first leaf with its first entry.
        let our_pages = ours.shape()?.pages - u32::from(self.stored.is_empty());
        let their_pages = file.summary().pages;
        let (within, wanted) = match tolerance {
            Tolerance::SamePages => {
                let same = our_pages == their_pages && outline(ours)? == outline(file.tree())?;
                (same, "the same page for page".to_owned())
            }
            Tolerance::Percent(percent) => {
                let allowed = (their_pages * percent / 100).max(1);
                (our_pages.abs_diff(their_pages) <= allowed, format!("within {percent}%"))
            }
        };
        let difference = 100.0 * (f64::from(our_pages) / f64::from(their_pages) - 1.0);
        let not = if within { "" } else { "NOT " };
        writeln!(
            out,
            "  {label:26}{their_pages:9}{our_pages:9}{difference:+11.2}%  {not}{wanted}"
        )?;
        Ok((!within).into())
    }
}

/// Each page's number of items and high key, level by level.
fn outline<S: PageStore, G: Log>(
    tree: &Tree<Postgres, S, G>,
) -> Result<Vec<(usize, Option<Pivot>)>> {
    let (layout, mut pages) = (tree.layout(), Vec::new());
    for level in 0..tree.levels() {
        tree.walk_level(level, |_, page| {
            pages.push((layout.item_count(page), layout.high_key(page)))
        })?;
    }
    Ok(pages)
}

/// Whether version 3 duplicates fill whole leaves, so that inserts got tired at random.
fn leaves_to_chance(tree: &Memory) -> Result<bool> {
    let repeats = |pair: &[(usize, Option<Pivot>)]| pair[0].1.is_some() && pair[0].1 == pair[1].1;
    Ok(!tree.layout().orders_by_tid() && outline(tree)?.windows(2).any(repeats))
}
