//! `cargo xtask new-policy`: writes a policy crate that builds, passes its test and loads.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::cargo::root;

const SOURCE: &str = include_str!("../templates/policy.rs.in");

/// Names that stand for chains, and so cannot name a policy.
const ALIASES: [&str; 3] = ["auto", "dense", "postgres"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The policy's name, such as `lean-left`
    name: String,
    /// Make a crate that stands alone, as FOLDER/NAME, instead of one under policies/
    #[arg(long = "in", value_name = "FOLDER")]
    folder: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let (name, folder) = (&args.name, create(args)?);
    println!("Wrote {}. Edit src/lib.rs there, then:\n", folder.display());
    if args.folder.is_some() {
        let library = format!("{DLL_PREFIX}{}{DLL_SUFFIX}", name.replace('-', "_"));
        println!("    cargo test && cargo build --release");
        println!("    highkey compare table.csv --key a,b --policy postgres \\");
        println!("        --policy target/release/{library},postgres");
    } else {
        println!("    cargo test -p highkey-policy-{name}");
        println!("    cargo xtask bench --policy postgres --policy {name},postgres");
    }
    Ok(ExitCode::SUCCESS)
}

fn create(args: &Args) -> Result<PathBuf> {
    let name = &args.name;
    check_name(name)?;
    let (folder, manifest) = match &args.folder {
        Some(parent) => (parent.join(name), lone_manifest(name)),
        None => (root().join("policies").join(name), member_manifest(name)),
    };
    ensure!(!folder.exists(), "{} exists; choose another name", folder.display());
    fs::create_dir_all(folder.join("src"))
        .and_then(|()| fs::write(folder.join("Cargo.toml"), manifest))
        .and_then(|()| fs::write(folder.join("src/lib.rs"), SOURCE.replace("@name@", name)))
        .with_context(|| format!("cannot write {}", folder.display()))?;
    Ok(folder)
}

fn check_name(name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    ensure!(
        name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(allowed),
        "{name:?} cannot name a policy: start with a letter, and use only a-z, 0-9 and hyphens"
    );
    ensure!(!ALIASES.contains(&name), "{name} stands for a chain; choose another name");
    Ok(())
}

fn member_manifest(name: &str) -> String {
    format!(
        r#"[package]
name = "highkey-policy-{name}"
description = "The {name} split policy for highkey"
version.workspace = true
edition.workspace = true
rust-version.workspace = true
license.workspace = true
publish = false

[dependencies]
highkey-policy.workspace = true

[lints]
workspace = true
"#
    )
}

fn lone_manifest(name: &str) -> String {
    let interface = root().join("crates/policy").display().to_string();
    let interface = interface.replace('\\', r"\\").replace('"', r#"\""#);
    format!(
        r#"[package]
name = "{name}"
version = "0.1.0"
edition = "2024"

[lib]
crate-type = ["cdylib"]

[dependencies]
highkey-policy = {{ path = "{interface}" }}

# Keeps the crate out of any workspace in a folder above.
[workspace]
"#
    )
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_new_policy_passes_its_own_test_and_is_never_overwritten() {
        let _deadline = highkey_deadline::Deadline::start();
        let parent = tempfile::tempdir().unwrap();
        let args = Args { name: "lean-left".into(), folder: Some(parent.path().join("my work")) };
        let folder = create(&args).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["test", "--offline", "--target-dir", "target"]).current_dir(&folder);
        let output = cargo.output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
        assert!(create(&args).unwrap_err().to_string().contains("exists"));
    }

    #[test]
    fn names_that_cargo_or_a_chain_would_refuse_are_refused() {
        for name in ["", "../up", "Two Words", "9lives", "a,b", "postgres"] {
            assert!(check_name(name).is_err(), "{name}");
        }
    }
}
