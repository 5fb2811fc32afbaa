//! Tests of the workspace itself: what may depend on what, and what a published crate must have.

use std::collections::BTreeSet;
use std::path::Path;

use crate::cargo::{Member, cargo, output, root};

/// The parts that each part may depend on. `policies` stands for the crates under `policies/`.
/// `nbtree`, `hash`, `buffer` and `wal` meet only in `core`, and only `highkey` joins them all.
const MAY_USE: [(&str, &str); 20] = [
    ("core", ""),
    ("key", ""),
    ("policy", ""),
    ("dynahash", ""),
    ("policies", "policy"),
    ("plugin", "policy policies"),
    ("buffer", "core"),
    ("wal", "core"),
    ("history", "core"),
    ("conflict", ""),
    ("page", "core key policy"),
    ("nbtree", "core key page policy"),
    ("hash", "core dynahash key"),
    ("print", "core"),
    ("input", "key"),
    ("pgfile", "core key nbtree page"),
    ("lab", "buffer core key nbtree page pgfile plugin policy print"),
    ("survey", "core lab page plugin policy print"),
    ("highkey", "buffer conflict core hash history key nbtree page pgfile plugin policy wal"),
    ("cli", "core highkey input key lab nbtree page pgfile plugin print survey"),
];

/// Crates for the command line, tables, reports and benchmarks.
const NOT_FOR_THE_LIBRARY: &str = "anyhow canopydb clap criterion csv encoding_rs fjall flate2 heed \
    indicatif rand redb rusqlite serde serde_json toml highkey-cli highkey-input highkey-lab \
    highkey-print highkey-survey native-tls postgres tokio chardetng jiff parquet zstd";

/// A package's name in [`MAY_USE`], if it is one of ours.
fn part(package: &str) -> Option<&str> {
    match package.strip_prefix("highkey-") {
        Some(name) if name.starts_with("policy-") => Some("policies"),
        name => name.or((package == "highkey").then_some(package)),
    }
}

fn published() -> Vec<Member> {
    Member::all().unwrap().into_iter().filter(Member::is_published).collect()
}

/// What the manifest names for any feature or platform, apart from its tests.
fn declared(member: &Member) -> impl Iterator<Item = &str> {
    let dependencies = member.0["dependencies"].as_array().unwrap().iter();
    dependencies.filter(|it| it["kind"] != "dev").map(|it| it["name"].as_str().unwrap())
}

/// All that a crate builds by depending on `package`, each with its features.
fn built_with(package: &str) -> Vec<(String, String)> {
    let mut tree = cargo();
    tree.current_dir(root()).args(["tree", "--offline", "--edges=no-dev", "--prefix=none"]);
    let tree = output(tree.args(["--format={p}|{f}", "--package", package])).unwrap();
    let split = |line: &str| {
        Some((line.split_once(' ')?.0.to_owned(), line.rsplit_once('|')?.1.to_owned()))
    };
    tree.lines().map(|line| split(line).unwrap()).collect()
}

#[test]
fn each_part_depends_only_on_the_parts_that_it_may_know() {
    let mut parts = BTreeSet::new();
    for member in published() {
        let name = member.name();
        let rule = MAY_USE.iter().find(|(user, _)| part(name) == Some(user));
        let (user, allowed) = rule.unwrap_or_else(|| panic!("say what {name} may depend on"));
        for used in declared(&member).filter_map(part) {
            assert!(allowed.split(' ').any(|it| it == used), "{name} must not depend on {used}");
        }
        parts.insert(user);
    }
    assert_eq!(parts.len(), MAY_USE.len(), "a rule is for no published crate");
}

#[test]
fn a_plugin_builds_nothing_but_the_interface() {
    for member in published() {
        let used: Vec<_> = declared(&member).collect();
        match part(member.name()) {
            Some("policy") => assert_eq!(used, [""; 0]),
            Some("policies") => assert_eq!(used, ["highkey-policy"], "{}", member.name()),
            _ => {}
        }
    }
}

#[test]
fn the_log_or_the_pool_alone_builds_no_other_part_but_core() {
    for name in ["wal", "buffer"] {
        let built = built_with(&format!("highkey-{name}"));
        let parts: BTreeSet<_> = built.iter().filter_map(|(package, _)| part(package)).collect();
        assert_eq!(parts, BTreeSet::from(["core", name]));
    }
}

#[test]
fn the_library_builds_nothing_for_the_command_line_tables_benchmarks_or_tests() {
    let built = built_with("highkey");
    assert!(built.iter().any(|(package, _)| package == "highkey-wal"));
    for (package, features) in &built {
        let unwanted = NOT_FOR_THE_LIBRARY.split_whitespace().any(|it| it == package);
        assert!(!unwanted, "highkey builds {package}");
        assert!(!features.contains("inject"), "highkey builds {package} with its test hooks");
    }
}

#[test]
fn a_published_crate_has_its_metadata_readme_and_licences() {
    for member in published() {
        let (name, manifest) = (member.name(), Path::new(member.text("manifest_path")));
        for field in ["description", "license", "readme", "rust_version"] {
            assert_ne!(member.text(field), "", "the {field} of {name}");
        }
        for field in ["keywords", "categories"] {
            let count = member.0[field].as_array().unwrap().len();
            assert!((1..=5).contains(&count), "{name} has {count} {field}");
        }
        for file in [member.text("readme"), "LICENSE-APACHE", "LICENSE-MIT"] {
            assert!(manifest.with_file_name(file).is_file(), "{name} has no {file}");
        }
    }
}

/// Cargo puts no hash in the file names of a crate that is also a `cdylib`, so two projects that
/// share a target folder would overwrite each other's builds of it. That holds only for a path
/// dependency, as ours may be. `crc-fast` is a `cdylib` too, but comes from a registry.
#[test]
fn a_user_of_the_published_crates_builds_no_shared_library() {
    for member in published() {
        for target in member.0["targets"].as_array().unwrap() {
            let types = &target["crate_types"];
            let is_plain = types.as_array().unwrap().iter().all(|it| it == "lib" || it == "bin");
            assert!(is_plain, "{} builds as {types}", member.name());
        }
    }
}
