//! `cargo xtask server`: builds and installs a patched PostgreSQL server and the extension.
//!
//! Invariant: the user's source tree is only read. It is copied to `build/` under the prefix, and
//! patched and built there.

mod check;

use std::ffi::OsString;
use std::num::NonZero;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::SystemTime;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cargo::{cargo, output, root, succeed};

const PATCH: &str = "postgres/split-point-hook.patch";
const VERSIONS: [&str; 2] = ["15", "18"];

/// So that a compiler, make, bison, flex and perl are all that the build needs.
const CONFIGURE: [&str; 3] = ["--without-icu", "--without-readline", "--without-zlib"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An unpatched source tree of PostgreSQL 15 or 18, which is not changed
    #[arg(long, value_name = "FOLDER")]
    pub(crate) source: PathBuf,
    /// Where to build and install
    #[arg(long, value_name = "FOLDER")]
    pub(crate) prefix: PathBuf,
    /// Then run PostgreSQL's tests, without and with `auto`, and those of the extension
    #[arg(long)]
    pub(crate) check: bool,
    /// More options for PostgreSQL's configure, such as --enable-cassert
    #[arg(last = true, value_name = "OPTION")]
    pub(crate) configure: Vec<OsString>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let build = Build::new(args)?;
    build.server(&args.configure)?;
    build.extension()?;
    println!("Installed PostgreSQL {} and highkey in {}", build.version, build.prefix.display());
    if args.check {
        check::run(&build)?;
    }
    Ok(ExitCode::SUCCESS)
}

struct Build {
    source: PathBuf,
    prefix: PathBuf,
    version: String,
}

impl Build {
    fn new(args: &Args) -> Result<Build> {
        let version = version(&args.source)?;
        let major = version.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        ensure!(
            VERSIONS.contains(&major),
            "{} holds PostgreSQL {version}, and the patch is for {}",
            args.source.display(),
            VERSIONS.join(" and ")
        );
        let (source, prefix) = (args.source.canonicalize()?, resolve(&args.prefix)?);
        ensure!(
            !prefix.starts_with(&source) && !source.starts_with(prefix.join("build")),
            "the prefix must be outside the source tree, and the source outside the prefix's build/"
        );
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
        ensure!(
            prefix.to_str().is_some_and(|prefix| prefix.chars().all(is_plain)),
            "PostgreSQL's makefiles cannot install in {}; use only letters, digits and /._-+@",
            prefix.display()
        );
        Ok(Build { source, prefix, version })
    }

    /// The patched copy of the source.
    fn tree(&self) -> PathBuf {
        self.prefix.join("build/postgresql")
    }

    /// Patches, builds and installs a copy of the source, unless the source, the patch and the
    /// options are as they were last time.
    fn server(&self, options: &[OsString]) -> Result<()> {
        let (tree, stamp) = (self.tree(), self.prefix.join("build/built-from"));
        let patch = fs::read_to_string(root().join(PATCH))?;
        let inputs = format!("{:?} {:?} {options:?}\n{patch}", self.source, newest(&self.source)?);
        if fs::read_to_string(&stamp).is_ok_and(|built| built == inputs) {
            return Ok(());
        }
        println!("Building PostgreSQL {}, which takes a few minutes", self.version);
        recreate(&tree)?;
        fs::write(&stamp, "")?;
        succeed(Command::new("cp").arg("-Rp").arg(self.source.join(".")).arg(&tree))?;
        if tree.join("config.status").exists() {
            succeed(make(&tree).arg("distclean"))?;
        }
        let mut apply = Command::new("patch");
        apply.current_dir(&tree).args(["-p1", "--forward", "--batch", "--fuzz=0", "--quiet", "-i"]);
        succeed(apply.arg(root().join(PATCH))).context("the patch does not fit this tree")?;
        let mut configure = Command::new("./configure");
        configure.current_dir(&tree).arg("--quiet").arg("--prefix").arg(&self.prefix);
        succeed(configure.args(CONFIGURE).args(options))?;
        succeed(make(&tree).arg("world-bin"))?;
        succeed(make(&tree).arg("install-world-bin"))?;
        Ok(fs::write(stamp, inputs)?)
    }

    /// Builds in a copy too, since make cannot take a checkout's path if it has spaces.
    fn extension(&self) -> Result<()> {
        let folder = self.prefix.join("build/extension");
        recreate(&folder)?;
        succeed(
            Command::new("cp").arg("-R").arg(root().join("postgres/extension/.")).arg(&folder),
        )?;
        let header = "highkey_policy.h";
        fs::copy(root().join("crates/policy/include").join(header), folder.join(header))?;
        fs::copy(host_library()?, folder.join("libhost.a"))?;
        let pg_config = format!("PG_CONFIG={}/bin/pg_config", self.prefix.display());
        succeed(make(&folder).args([
            &pg_config,
            "HOST_LIBRARY=libhost.a",
            "POLICY_INCLUDE=.",
            "install",
        ]))
    }
}

fn version(source: &Path) -> Result<String> {
    let configure = fs::read_to_string(source.join("configure")).unwrap_or_default();
    let line = configure.lines().find_map(|line| line.strip_prefix("PACKAGE_STRING='PostgreSQL "));
    let line = line.with_context(|| {
        format!(
            "{} is no source tree of PostgreSQL; name the folder that holds its `configure`",
            source.display()
        )
    })?;
    Ok(line.trim_end_matches('\'').to_owned())
}

/// A path without links or `..`, as far as it exists.
fn resolve(path: &Path) -> Result<PathBuf> {
    let path = path::absolute(path)?;
    let existing = path.ancestors().find(|it| it.exists()).context("the root exists")?;
    Ok(existing
        .canonicalize()?
        .components()
        .chain(path.strip_prefix(existing)?.components())
        .collect())
}

/// When a tree last changed, so that an edit to it is built.
fn newest(path: &Path) -> Result<SystemTime> {
    let metadata = path.symlink_metadata()?;
    let mut time = metadata.modified()?;
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            if entry.file_name() != ".git" {
                time = time.max(newest(&entry.path())?);
            }
        }
    }
    Ok(time)
}

fn recreate(folder: &Path) -> Result<()> {
    let removed = if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) };
    let created = removed.and_then(|()| fs::create_dir_all(folder));
    created.with_context(|| format!("cannot make {} anew", folder.display()))
}

fn make(folder: &Path) -> Command {
    let jobs = thread::available_parallelism().map_or(1, NonZero::get);
    let mut make = Command::new("make");
    // PostgreSQL generates its headers only in a make that no other make has started.
    make.current_dir(folder).env_remove("MAKELEVEL").env_remove("MAKEFLAGS");
    make.args(["--silent", &format!("--jobs={jobs}")]);
    make
}

/// Builds the Rust half of the extension, and gives its path.
fn host_library() -> Result<PathBuf> {
    let mut build = cargo();
    build.current_dir(root()).args(["rustc", "--release", "--package", "highkey-postgres-host"]);
    build.args(["--crate-type", "staticlib", "--message-format", "json-render-diagnostics"]);
    let messages = output(&mut build)?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut files = messages.filter_map(|it| Some(PathBuf::from(it["filenames"][0].as_str()?)));
    files.next_back().context("cargo built no library")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_tree_or_prefix_is_refused_before_anything_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("source");
        fs::create_dir(&source).unwrap();
        for (version, prefix, message) in [
            ("", "out", "is no source tree"),
            ("PostgreSQL 14.2", "out", "holds PostgreSQL 14.2"),
            ("PostgreSQL 18.6", "source/../source/out", "outside the source tree"),
            ("PostgreSQL 15.18", "my server", "cannot install in"),
        ] {
            fs::write(source.join("configure"), format!("PACKAGE_STRING='{version}'\n")).unwrap();
            let (source, prefix) = (source.clone(), folder.path().join(prefix));
            let args = Args { source, prefix, check: false, configure: Vec::new() };
            let error = run(&args).unwrap_err().to_string();
            assert!(error.contains(message) && !args.prefix.exists(), "{error}");
        }
    }
}
