//! Writes each Rust or TOML block of the manual as a doctest, named after its page and line.
//!
//! Including the pages as they are would run an example that opens a database in the source tree.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

#[path = "src/blocks.rs"]
#[allow(unreachable_pub, reason = "the library exports this module's items")]
mod blocks;

use blocks::{Block, PLACES, blocks, root};

/// Each doctest is a process, so it may change its working folder.
const EMPTY_FOLDER: &str = "let _folder = tempfile::tempdir()?; \
    std::env::set_current_dir(&_folder)?;";
const DATABASE: &str = r#"use highkey::*; let db = Database::open("db")?;"#;
const END: &str = "Ok::<(), Box<dyn std::error::Error>>(())";

fn main() {
    for place in PLACES.map(|place| root().join(place)).iter().filter(|place| place.exists()) {
        println!("cargo::rerun-if-changed={}", place.display());
    }
    let mut modules = String::new();
    for block in blocks() {
        let Some(test) = doctest(&block) else { continue };
        let page = block.page.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
        writeln!(modules, "#[doc = {test:?}] mod {page}_line_{} {{}}", block.line).unwrap();
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets this"));
    fs::write(out.join("doctests.rs"), modules).expect("the build folder can be written");
}

fn doctest(block: &Block) -> Option<String> {
    let code = &block.code;
    let body = match &*block.language {
        "rust" if code.contains("#[test]") => return Some(format!("```test_harness\n{code}```")),
        "rust" if code.contains("fn main() ->") => format!("{code} main()?;"),
        "rust" if code.contains("fn main()") => format!("{code} main();"),
        "rust" => format!("{DATABASE} {{\n{code}}}"),
        "toml" if block.page == "docs/experiments.md" => format!(
            r#"std::fs::write("plan.toml", {code:?})?;
            highkey_bench_harness::matrix::Plan::read("plan.toml".as_ref())?.check_sizes()?;"#
        ),
        "toml" if block.page == "docs/server.md" => format!(
            r#"std::fs::write("plan.toml", {code:?})?;
            assert!(highkey_bench_harness::server::Plan::read("plan.toml".as_ref())?.is_some());"#
        ),
        _ => return None,
    };
    Some(format!("```\n{EMPTY_FOLDER}\n{{\n{body}\n}}\n{END}\n```"))
}
