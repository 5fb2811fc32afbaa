//! `cargo xtask semver`: has `cargo-semver-checks` compare the published crates with the release.

use std::process::{ExitCode, Stdio};

use anyhow::Result;

use crate::cargo::{Member, cargo, output, root, succeed};

/// The commit of the latest release.
pub(crate) const RELEASE: &str = "97c2c68";

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// The packages to check [default: every library of the release]
    packages: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let mut probe = cargo();
    probe.args(["semver-checks", "--version"]).stdout(Stdio::null()).stderr(Stdio::null());
    if !probe.status()?.success() {
        succeed(cargo().args(["install", "--locked", "cargo-semver-checks"]))?;
    }
    let packages = if args.packages.is_empty() { released()? } else { args.packages.clone() };
    let mut check = cargo();
    check.current_dir(root()).args(["semver-checks", "--baseline-rev", RELEASE]);
    // Below 1.0 a new version number would excuse any break, and the promise allows none.
    check.args(["--release-type", "minor", "--default-features"]);
    succeed(check.args(packages.iter().flat_map(|package| ["--package", package])))?;
    Ok(ExitCode::SUCCESS)
}

/// The published libraries, less those that are newer than the release.
fn released() -> Result<Vec<String>> {
    let mut git = std::process::Command::new("git");
    let lock = output(git.current_dir(root()).args(["show", &format!("{RELEASE}:Cargo.lock")]))?;
    let members = Member::all()?.into_iter().filter(|it| it.is_published() && it.has_library());
    let names = members.map(|member| member.name().to_owned());
    Ok(names.filter(|name| lock.contains(&format!("name = \"{name}\"\n"))).collect())
}
