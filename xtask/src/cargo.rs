//! Runs cargo and other programs for this workspace.

use std::env;
use std::ffi::OsString;
use std::iter;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The workspace's folder.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the workspace")
}

/// The cargo that started this program.
pub(crate) fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Runs a command, which must succeed. The user sees what it prints.
pub(crate) fn succeed(command: &mut Command) -> Result<()> {
    output(command.stdout(Stdio::inherit())).map(drop)
}

/// Runs a command, which must succeed, and returns its standard output.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let words = iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run `{line}`"))?;
    ensure!(output.status.success(), "`{line}` ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// A package of the workspace, as `cargo metadata` describes it.
pub(crate) struct Member(pub(crate) Value);

impl Member {
    pub(crate) fn all() -> Result<Vec<Member>> {
        let args = ["metadata", "--format-version=1", "--no-deps", "--offline"];
        let metadata: Value =
            serde_json::from_str(&output(cargo().current_dir(root()).args(args))?)?;
        let packages = metadata["packages"].as_array().context("cargo lists no packages")?;
        Ok(packages.iter().cloned().map(Member).collect())
    }

    /// A field of text, or nothing if it is not set.
    pub(crate) fn text(&self, field: &str) -> &str {
        self.0[field].as_str().unwrap_or_default()
    }

    pub(crate) fn name(&self) -> &str {
        self.text("name")
    }

    pub(crate) fn is_published(&self) -> bool {
        self.0["publish"].is_null() && self.0["metadata"]["internal"] != true
    }

    pub(crate) fn has_library(&self) -> bool {
        let targets = self.0["targets"].as_array().into_iter().flatten();
        targets.map(|target| &target["kind"][0]).any(|kind| kind == "lib")
    }

    /// The name of the split policy that the package holds, if it is one.
    pub(crate) fn policy(&self) -> Option<&str> {
        self.name().strip_prefix("highkey-policy-")
    }
}

/// Arguments for another package's program, `--help` included.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Forwarded {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub(crate) rest: Vec<OsString>,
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
        let mut cargo = cargo();
        cargo.args(["run", "--package", self.package, "--profile", self.profile]);
        cargo.arg("--manifest-path").arg(root().join("Cargo.toml"));
        cargo.args(self.features.iter().flat_map(|feature| ["--features", feature]));
        cargo.arg("--").args(args.into_iter().map(Into::into));
        let status = cargo.status().context("cannot run cargo")?;
        let code = status.code().and_then(|code| u8::try_from(code).ok());
        code.map(ExitCode::from).with_context(|| format!("{} ended with {status}", self.package))
    }
}
