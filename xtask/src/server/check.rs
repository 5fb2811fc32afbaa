//! Tests an installed server: PostgreSQL's own suites, and then the extension's.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Build, make};
use crate::cargo::{cargo, output, root, succeed};

/// The folders whose `make check` runs: the core's regression tests, and amcheck's.
const SUITES: [&str; 2] = [".", "contrib/amcheck"];

/// Runs PostgreSQL's own tests with the hook unset and with `auto`, and then ours against that
/// server.
pub(super) fn run(build: &Build) -> Result<()> {
    let library = output(Command::new(build.prefix.join("bin/pg_config")).arg("--pkglibdir"))?;
    let auto = format!(
        "shared_preload_libraries = '{}/highkey'\nhighkey.policy = 'auto'\n",
        library.trim_end()
    );
    for (name, settings) in [("the hook unset", ""), ("`auto` for every index", &auto)] {
        let file = build.prefix.join("build/check.conf");
        fs::write(&file, settings)?;
        for suite in SUITES {
            println!("make check in {suite}, with {name}");
            let mut check = make(&build.tree().join(suite));
            check.arg("check").env("TEMP_CONFIG", &file);
            leave_root(build, &mut check)?;
            succeed(&mut check).with_context(|| format!("PostgreSQL's tests fail with {name}"))?;
        }
    }
    let mut test = cargo();
    test.current_dir(root()).env("HIGHKEY_SERVER", &build.prefix);
    succeed(test.args([
        "test",
        "-p",
        "highkey-bench-harness",
        "--test",
        "server",
        "--",
        "--ignored",
    ]))
}

/// A server refuses to run as root, so root hands the build to `nobody` and runs the tests as that.
#[cfg(unix)]
fn leave_root(build: &Build, command: &mut Command) -> Result<()> {
    use std::os::unix::process::CommandExt;

    let id = |args: &[&str]| anyhow::Ok(output(Command::new("id").args(args))?.trim().parse()?);
    if id(&["-u"])? == 0 {
        succeed(Command::new("chown").args(["-R", "nobody"]).arg(build.tree()))?;
        command.uid(id(&["-u", "nobody"])?).gid(id(&["-g", "nobody"])?).env("HOME", build.tree());
    }
    Ok(())
}

#[cfg(not(unix))]
fn leave_root(_: &Build, _: &mut Command) -> Result<()> {
    Ok(())
}
