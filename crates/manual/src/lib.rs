//! Makes tests of the examples in the README and the manual. It is not published, because it reads
//! files outside its own folder.
//!
//! | Block | Test |
//! |---|---|
//! | `rust`, with a `main` | runs in an empty folder |
//! | `rust`, with a `#[test]` | is a crate whose tests run |
//! | any other `rust` | runs with `highkey::*` and an open `db` |
//! | `toml` in `docs/experiments.md` or `docs/server.md` | is read as a plan |
//! | `sh`, `console` | `highkey-cli`'s tests parse each `highkey` command, and run those they can |
//! | `text` | none |

mod blocks;
mod shell;

pub use blocks::{Block, blocks};
pub use shell::{Example, shell_examples};

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/doctests.rs"));

#[test]
fn every_block_is_of_a_kind_that_the_tests_know() {
    let blocks = blocks();
    assert!(blocks.iter().any(|block| block.language == "rust"));
    for Block { page, line, language, .. } in blocks {
        let known = ["console", "rust", "sh", "text", "toml"].contains(&&*language);
        assert!(known, "{page}:{line}: no test would see a block of {language:?}");
    }
}
