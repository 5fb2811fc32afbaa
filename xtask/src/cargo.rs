//! Builds and runs another program of this workspace.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

/// The workspace's folder.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the workspace")
}

/// One `cargo run`.
pub(crate) struct Run<'a> {
    pub(crate) package: &'a str,
    /// `dev` or `release`.
    pub(crate) profile: &'a str,
    pub(crate) features: &'a [&'a str],
}

impl Run<'_> {
    /// Runs the package's program in the current folder, so that the user's relative paths hold,
    /// and returns its exit code.
    pub(crate) fn with(
        &self,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<ExitCode> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.args(["run", "--package", self.package, "--profile", self.profile]);
        cargo.arg("--manifest-path").arg(root().join("Cargo.toml"));
        cargo.args(self.features.iter().flat_map(|feature| ["--features", feature]));
        cargo.arg("--").args(args.into_iter().map(Into::into));
        let status = cargo.status().context("cannot run cargo")?;
        let code = status.code().and_then(|code| u8::try_from(code).ok());
        code.map(ExitCode::from).with_context(|| format!("{} ended with {status}", self.package))
    }
}
