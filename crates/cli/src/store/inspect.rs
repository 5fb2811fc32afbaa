//! `highkey inspect`: a tree's outline, or one page with its keys decoded.

use anyhow::Result;
use highkey::Index;
use highkey::raw::PageId;
use highkey_print::{counted, printable};

use super::open::{DatabaseArgs, find_index};
use crate::output;

/// How many pages the outline shows at each end of a long level.
const ENDS: usize = 3;

const EXAMPLES: &str = "\
Examples:
  highkey inspect shop.db by_shop
  highkey inspect shop.db by_shop --all | grep incomplete-split
  highkey inspect shop.db by_shop --page 3";

/// Show a tree's pages level by level, or one page with its keys
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    db: DatabaseArgs,
    /// The index's name
    index: String,
    /// Show this page's entries or downlinks
    #[arg(long, value_name = "N")]
    page: Option<u32>,
    /// List every page, not only the ends of each level
    #[arg(long, conflicts_with = "page")]
    all: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let index = find_index(&args.db.read()?, &args.index)?;
    let Some(page) = args.page else { return outline(&index, args.all) };
    let contents = index.inspect(PageId(page))?;
    output::results(|out| {
        writeln!(out, "{}", printable(&contents.summary.to_string()))?;
        contents.lines.iter().try_for_each(|line| writeln!(out, "  {}", printable(line)))
    })
}

fn outline(index: &Index, all: bool) -> Result<()> {
    let pages = index.outline()?;
    output::results(|out| {
        for level in pages.chunk_by(|a, b| a.level == b.level) {
            writeln!(out, "level {}: {}", level[0].level, counted(level.len() as u64, "page"))?;
            let is_cut = !all && level.len() > 2 * ENDS + 1;
            let hidden = if is_cut { ENDS..level.len() - ENDS } else { 0..0 };
            for (at, page) in level.iter().enumerate() {
                if !hidden.contains(&at) {
                    writeln!(out, "  {}", printable(&page.to_string()))?;
                } else if at == hidden.start {
                    writeln!(out, "  ... {} more, which --all lists", hidden.len())?;
                }
            }
        }
        Ok(())
    })
}
