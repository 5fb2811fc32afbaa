//! Finds the fenced blocks of the manual.

use std::fs;
use std::path::Path;

/// The pages of the manual, and folders of them. The other crates' READMEs are their own doctests.
pub(crate) const PLACES: [&str; 5] =
    ["README.md", "CONTRIBUTING.md", "docs", "crates/cli/README.md", "fuzz/README.md"];

/// One fenced block.
#[derive(Clone, Debug)]
pub struct Block {
    /// Its page, from the workspace's folder.
    pub page: String,
    /// The line of its opening fence, from 1.
    pub line: usize,
    /// The first word after that fence.
    pub language: String,
    /// Its lines, each with its end.
    pub code: String,
}

pub(crate) fn root() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).expect("this crate is two folders below the workspace")
}

/// Every block, page by page.
///
/// # Panics
/// If a page cannot be read.
pub fn blocks() -> Vec<Block> {
    let mut blocks = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(root().join(&page)).expect("a page can be read");
        let mut open: Option<Block> = None;
        for (line, text) in (1..).zip(text.lines()) {
            match (text.trim_start().strip_prefix("```"), &mut open) {
                (Some(_), Some(_)) => blocks.extend(open.take()),
                (Some(info), None) => {
                    let language = info.split([',', ' ']).next().unwrap_or_default().to_owned();
                    open = Some(Block { page: page.clone(), line, language, code: String::new() });
                }
                (None, Some(block)) => block.code.extend([text, "\n"]),
                (None, None) => {}
            }
        }
        blocks.extend(open);
    }
    blocks
}

fn pages() -> Vec<String> {
    let mut pages = Vec::new();
    for place in PLACES {
        match fs::read_dir(root().join(place)) {
            Ok(folder) => pages.extend(folder.map(|entry| {
                format!("{place}/{}", entry.expect("a folder can be read").file_name().display())
            })),
            Err(_) => pages.push(place.to_owned()),
        }
    }
    pages.retain(|page| page.ends_with(".md") && root().join(page).exists());
    pages.sort();
    pages
}
