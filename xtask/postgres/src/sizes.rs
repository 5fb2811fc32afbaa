//! Sets the sizes of our indexes beside the server's.

use std::io::Write;

use anyhow::Result;
use highkey_lab::{Index, Layout};
use highkey_page::{NodeLayout, Pivot};
use highkey_pgfile::IndexFile;

use crate::trial::Trial;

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
        writeln!(out, "  {:26}{:>9}{:>9}{:>12}", "pages", "server", "highkey", "difference")?;
        let mut indexes = vec![("inserted", "inserted", self.server.deduplicates())];
        if self.server.deduplicates() {
            indexes.push(("plain", "without deduplication", false));
        }
        let mut misses = 0;
        for (index, label, deduplicate) in indexes {
            let mut arm = self.stock_arm(self.layout())?;
            arm.deduplicate = deduplicate;
            let ours = self.insert_all(&arm)?;
            let tolerance = Tolerance::Percent(if self.is_left_to_chance(&ours)? { 5 } else { 1 });
            misses += self.compare(index, label, &ours, tolerance, out)?;
        }
        Ok(misses
            + self.compare("built", "built", &self.build_all()?, Tolerance::SamePages, out)?)
    }

    /// Prints our size beside the server's. Returns 1 if it is outside the tolerance, and otherwise
    /// 0.
    fn compare(
        &self,
        index: &str,
        label: &str,
        ours: &Index,
        tolerance: Tolerance,
        out: &mut impl Write,
    ) -> Result<u32> {
        let file = self.open_complete(index)?;
        // A server gives an index its first leaf with its first entry.
        let our_pages = ours.shape()?.pages - u32::from(self.stored.is_empty());
        let their_pages = file.summary().pages;
        let (within, wanted) = match tolerance {
            Tolerance::SamePages => {
                let same =
                    our_pages == their_pages && outline(&self.exported(ours)?)? == outline(&file)?;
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

    /// Whether duplicates fill whole leaves of version 3. An insert among them then moves right
    /// until a random draw tells it to stop and split, so no two runs give the same size.
    fn is_left_to_chance(&self, index: &Index) -> Result<bool> {
        let repeats = |pair: &[(_, Option<Pivot>)]| pair[0].1.is_some() && pair[0].1 == pair[1].1;
        Ok(self.layout() == Layout::Postgres11
            && outline(&self.exported(index)?)?.windows(2).any(repeats))
    }
}

/// Each page's number of items and high key, level by level.
fn outline(file: &IndexFile) -> Result<Vec<(usize, Option<Pivot>)>> {
    let tree = file.tree();
    let (layout, mut pages) = (tree.layout(), Vec::new());
    for level in 0..tree.levels() {
        tree.walk_level(level, |_, page| {
            pages.push((layout.item_count(page), layout.high_key(page)))
        })?;
    }
    Ok(pages)
}
