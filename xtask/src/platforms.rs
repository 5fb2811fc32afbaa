//! `cargo xtask ci platforms`: what one Linux machine can show of the others.
//!
//! The published crates are type-checked for Windows and macOS, and neither linked nor run. The
//! crates that have vector or system code are built for aarch64 Linux, and tested under qemu.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cargo::{Member, cargo, output, root, succeed};

const CHECKED: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];
const EMULATED: &str = "aarch64-unknown-linux-gnu";
const TESTED: [&str; 3] = ["highkey-core", "highkey-page", "highkey-buffer"];

/// Much older packages of a standard library do not say which compiler they need.
const OLDEST: &str = "1.94";

const LINKER: &str = "aarch64-linux-gnu-gcc";
const EMULATOR: &str = "qemu-aarch64";
const DEBIAN_PACKAGES: &str = "qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross";

/// Type-checks the published crates for the platforms that cannot run here, and tests one more
/// under an emulator.
pub(crate) fn run() -> Result<()> {
    let missing = || format!("install {LINKER} and {EMULATOR}; on Debian, {DEBIAN_PACKAGES}");
    output(Command::new(EMULATOR).arg("--version")).with_context(missing)?;
    let libc = output(Command::new(LINKER).arg("-print-file-name=libc.so.6"));
    let libc =
        Path::new(libc.with_context(missing)?.trim()).canonicalize().with_context(missing)?;
    let system = libc.ancestors().nth(2).context("the C library is in no folder `lib`")?;

    let (toolchain, members) = (Toolchain::find("checking", &CHECKED)?, Member::all()?);
    for target in CHECKED {
        let mut check = toolchain.cargo("check", target)?;
        check.arg("--keep-going");
        // This stands in for the script that would compile zstd's C, with a compiler that we lack.
        check.args(["--config", &format!("target.{target}.zstd.rustc-link-lib=[]")]);
        let published = members.iter().filter(|member| member.is_published());
        succeed(check.args(published.flat_map(|member| ["--package", member.name()])))?;
    }

    let mut test = Toolchain::find("testing", &[EMULATED])?.cargo("test", EMULATED)?;
    test.args(["--config", &format!("target.{EMULATED}.linker='{LINKER}'")]);
    test.args(["--config", &format!("target.{EMULATED}.runner='{EMULATOR}'")]);
    test.args(TESTED.iter().flat_map(|package| ["--package", package]));
    succeed(test.arg("--tests").env("QEMU_LD_PREFIX", system))
}

/// A compiler that has the standard library of each target.
enum Toolchain {
    /// The user's own.
    Own,
    /// One from conda-forge, with its programs in this folder.
    Conda(PathBuf),
}

impl Toolchain {
    /// Each `purpose` has its own, so that a target which lags in conda-forge holds back no other.
    fn find(purpose: &str, targets: &[&str]) -> Result<Toolchain> {
        let has = |rustc: &Path| {
            targets.iter().all(|target| {
                let mut ask = Command::new(rustc);
                let folder = output(ask.args(["--print", "target-libdir", "--target", target]));
                folder.is_ok_and(|folder| Path::new(folder.trim()).is_dir())
            })
        };
        if has(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()).as_ref()) {
            return Ok(Toolchain::Own);
        }
        let prefix = folder().join(format!("rust-for-{purpose}"));
        let programs = prefix.join("bin");
        if !has(&programs.join("rustc")) {
            let remedy = format!("run `rustup target add {}`", targets.join(" "));
            let mut install = Command::new("micromamba");
            install.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
            install
                .arg(&prefix)
                .arg("rust")
                .args(targets.iter().map(|it| format!("rust-std-{it}>={OLDEST}")));
            succeed(&mut install).with_context(|| format!("{remedy}, or install micromamba"))?;
            ensure!(has(&programs.join("rustc")), "conda-forge's Rust lacks a target; {remedy}");
        }
        print!("platforms: {}", output(Command::new(programs.join("rustc")).arg("--version"))?);
        Ok(Toolchain::Conda(programs))
    }

    fn cargo(&self, verb: &str, target: &str) -> Result<Command> {
        let mut command = cargo();
        command.current_dir(root()).args([verb, "--locked", "--target", target]);
        command.arg("--target-dir").arg(folder());
        // Code for one platform is often unused on another, and only a build for it says so.
        command.env("RUSTFLAGS", "-D warnings");
        command.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
        if let Toolchain::Conda(programs) = self {
            // Its newest release that has the target may be older than ours.
            command.arg("--ignore-rust-version").env("RUSTC", programs.join("rustc"));
            let path = env::var_os("PATH").unwrap_or_default();
            command
                .env("PATH", env::join_paths(env::split_paths(&path).chain([programs.clone()]))?);
        }
        Ok(command)
    }
}

fn folder() -> PathBuf {
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    root().join(target).join("platforms")
}
