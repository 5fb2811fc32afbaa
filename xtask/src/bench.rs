//! `cargo xtask bench`: builds the harness as its arguments require, and hands them over.

use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::{fs, iter};

use anyhow::Result;

use crate::cargo::{Forwarded, Run, cargo, output, root, succeed};
use crate::semver::RELEASE;

pub(crate) fn run(args: Forwarded) -> Result<ExitCode> {
    if args.rest.first().is_some_and(|topic| topic == "release") {
        return beside_release(&args.rest[1..]);
    }
    let has = |flag: &str| args.rest.iter().any(|arg| arg == flag);
    let profile = if has("--dev") || has("--help") || has("-h") { "dev" } else { "release" };
    let has_peers = has("--peers") || args.rest.first().is_some_and(|topic| topic == "tables");
    let features: &[&str] =
        if has_peers && !has("--help") && !has("-h") { &["peers"] } else { &[] };
    Run { package: "highkey-bench-harness", profile, features }
        .with(iter::once("bench".into()).chain(args.rest))
}

/// Builds one program with this checkout and the release, in a package of its own under `target`,
/// since the workspace must not depend on its own history.
fn beside_release(args: &[OsString]) -> Result<ExitCode> {
    let commit = output(Command::new("git").current_dir(root()).args(["rev-parse", RELEASE]))?;
    let (package, commit) = (root().join("target/beside-release"), commit.trim());
    // A JSON string is also a TOML string.
    let url = serde_json::to_string(&format!("file://{}", root().display()))?;
    let manifest = format!(
        r#"[package]
name = "beside-release"
edition = "2024"

[[bin]]
name = "beside-release"
path = "../../bench-harness/examples/beside_release.rs"

[features]
default = ["released"]

[dependencies]
anyhow = "*"
clap = {{ version = "*", features = ["derive"] }}
highkey.path = "../../crates/highkey"
highkey-bench-harness.path = "../../bench-harness"
highkey-lab.path = "../../crates/lab"
released = {{ package = "highkey", git = {url}, rev = "{commit}", optional = true }}
tempfile = "*"

[profile.release]
lto = "thin"

[workspace]
"#
    );
    fs::create_dir_all(&package)?;
    fs::write(package.join("Cargo.toml"), manifest)?;
    // So that what both sides depend on has the workspace's versions.
    fs::copy(root().join("Cargo.lock"), package.join("Cargo.lock"))?;
    let run = ["run", "--release", "--target-dir", "..", "--"];
    succeed(cargo().current_dir(package).args(run).args(args))?;
    Ok(ExitCode::SUCCESS)
}
