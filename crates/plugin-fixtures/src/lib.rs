//! Builds split policies as real libraries for this workspace's tests and benchmarks, since
//! neither `cargo test` nor `cargo run` leaves a `cdylib` where a program can find it.
//!
//! It needs the source tree and a compiler but no network, and knows nothing of loading. It also
//! has [`Erratic`], which tests link in.
//!
//! ```
//! use highkey_plugin_fixtures::{Profile, shipped};
//!
//! let shipped = shipped(Profile::Dev)?;
//! assert!(shipped.libraries["single-value"].starts_with(&shipped.folder));
//! # Ok::<(), std::io::Error>(())
//! ```

mod erratic;

use std::collections::BTreeMap;
use std::env::{self, consts};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

pub use erratic::Erratic;

/// The cargo profile to build with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Quick to build, for tests.
    Dev,
    /// Optimised, for benchmarks.
    Release,
}

/// The libraries of the crates under `policies/`.
#[derive(Clone, Debug)]
pub struct Shipped {
    /// The folder that holds them.
    pub folder: PathBuf,
    /// Each library's path, by its policy's name.
    pub libraries: BTreeMap<String, PathBuf>,
}

/// Builds every crate under `policies/`, if it is out of date. Tests may call this in parallel.
pub fn shipped(profile: Profile) -> io::Result<Shipped> {
    // A folder of its own, so as not to wait for, or invalidate, the build that runs the caller.
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let target = root().join(target).join("plugins");
    let (profile, folder) = match profile {
        Profile::Dev => ("dev", target.join("debug")),
        Profile::Release => ("release", target.join("release")),
    };
    let build = |package: &str, crate_type: &str| {
        let mut cargo = tool("CARGO", "cargo");
        cargo.current_dir(root()).env_remove("CARGO_BUILD_TARGET");
        cargo.args(["rustc", "--offline", "--profile", profile, "--target-dir"]).arg(&target);
        run(cargo.args(["--lib", "--package", package, "--crate-type", crate_type]))
    };
    // Naming it puts its rlib in `folder`, where `build_rust` looks.
    build("highkey-policy", "lib")?;

    let mut libraries = BTreeMap::new();
    for entry in fs::read_dir(root().join("policies"))? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").exists() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let package = format!("highkey-policy-{name}");
            // The manifests ask for no `cdylib`, or every user of highkey would build them too.
            build(&package, "cdylib")?;
            libraries.insert(name, library_path(&folder, &package));
        }
    }
    Ok(Shipped { folder, libraries })
}

/// Compiles a crate of one file, which may use `highkey_policy`, to a library in `folder`.
pub fn build_rust(folder: &Path, name: &str, source: &str) -> io::Result<PathBuf> {
    let rlib = shipped(Profile::Dev)?.folder.join("libhighkey_policy.rlib");
    let (file, library) = (folder.join(name).with_extension("rs"), library_path(folder, name));
    fs::write(&file, source)?;
    let mut rustc = tool("RUSTC", "rustc");
    rustc.env("CARGO_CRATE_NAME", name.replace('-', "_"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-Cstrip=debuginfo", "--extern"]);
    run(rustc.arg(format!("highkey_policy={}", rlib.display())).arg(file).arg("-o").arg(&library))?;
    Ok(library)
}

/// Compiles C, which may include `highkey_policy.h`, to a library in `folder`. It uses `cc`, as
/// Rust does to link on Unix.
pub fn build_c(folder: &Path, name: &str, source: &str) -> io::Result<PathBuf> {
    let (file, library) = (folder.join(name).with_extension("c"), library_path(folder, name));
    fs::write(&file, source)?;
    let mut cc = tool("CC", "cc");
    cc.args(["-shared", "-fPIC", "-I"]).arg(root().join("crates/policy/include"));
    run(cc.arg(file).arg("-o").arg(&library))?;
    Ok(library)
}

fn root() -> &'static Path {
    let manifest = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest.ancestors().nth(2).expect("this crate is two folders below the workspace")
}

fn library_path(folder: &Path, name: &str) -> PathBuf {
    folder.join([consts::DLL_PREFIX, &name.replace('-', "_"), consts::DLL_SUFFIX].concat())
}

fn tool(variable: &str, default: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| default.into()))
}

fn run(command: &mut Command) -> io::Result<()> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|error| io::Error::new(error.kind(), format!("cannot run {program}: {error}")))?;
    if output.status.success() {
        return Ok(());
    }
    Err(io::Error::other(format!("{program} failed:\n{}", String::from_utf8_lossy(&output.stderr))))
}
