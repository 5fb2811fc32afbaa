//! Gets highkey as its users do, from a git URL and from the packaged crates, and uses it.
//!
//! All of it happens in a temporary folder, on a commit of the checkout as it is now, so nothing can
//! lean on a file that git or cargo leaves out. The builds are unoptimised and share one target
//! folder. That starts empty, since cargo would take an old build of a package for the new one.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cargo::{Member, cargo, output, root, succeed};

const ROWS: u64 = 20_000;

pub(crate) fn run() -> Result<()> {
    let folder = tempfile::Builder::new().prefix("highkey-installs-").tempdir()?;
    let trial = Trial { folder: folder.path().to_owned(), members: Member::all()? };
    ensure!(!trial.folder.starts_with(root()), "TMPDIR must be outside the checkout");
    let example = readme_example()?;
    let ways = [trial.commit()?, trial.package()?];
    for way in &ways {
        let context = || format!("from {}", way.name);
        trial.install(way).with_context(context)?;
        trial.depend(way, &example).with_context(context)?;
    }
    Ok(())
}

fn readme_example() -> Result<String> {
    let readme = fs::read_to_string(root().join("README.md")).context("cannot read README.md")?;
    let block = readme.split_once("```rust\n").and_then(|(_, rest)| rest.split_once("\n```"));
    Ok(block.context("README.md has no Rust example")?.0.to_owned())
}

/// One way of getting highkey.
struct Way {
    name: &'static str,
    /// What tells `cargo install` where the program is.
    install: Vec<String>,
    /// What follows `highkey =` in a manifest.
    dependency: String,
    /// Further arguments for both.
    config: Vec<String>,
}

struct Trial {
    folder: PathBuf,
    members: Vec<Member>,
}

impl Trial {
    /// Where [`commit`](Self::commit) puts the repository.
    fn source(&self) -> PathBuf {
        self.folder.join("source")
    }

    fn published(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_published())
    }

    fn cargo(&self, folder: &Path) -> Command {
        let mut cargo = cargo();
        cargo.current_dir(folder).env("CARGO_TARGET_DIR", self.folder.join("target"));
        cargo.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0").env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo.env("CARGO_INCREMENTAL", "0");
        cargo
    }

    /// Makes a repository of one commit, with whatever git does not ignore in the checkout.
    fn commit(&self) -> Result<Way> {
        let source = self.source();
        fs::create_dir(&source)?;
        let git = || {
            let mut git = Command::new("git");
            // Under a git hook these would point at the checkout's own repository.
            git.current_dir(&source).env("GIT_DIR", source.join(".git"));
            git.env("GIT_WORK_TREE", &source).env_remove("GIT_INDEX_FILE");
            git.args(["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"]);
            git
        };
        succeed(git().args(["init", "--quiet"]))?;
        succeed(git().current_dir(root()).env("GIT_WORK_TREE", root()).args(["add", "--all"]))?;
        succeed(git().args(["commit", "--quiet", "--no-gpg-sign", "--no-verify", "-m", "Trial"]))?;
        succeed(git().args(["reset", "--quiet", "--hard"]))?;
        let url = format!("file://{}", source.display());
        Ok(Way {
            name: "git",
            dependency: format!("{{ git = {url:?} }}"),
            install: vec!["--locked".into(), "--git".into(), url, "highkey-cli".into()],
            config: Vec::new(),
        })
    }

    /// Packages and verifies the crates, then has the unpacked archives stand in for the registry's.
    fn package(&self) -> Result<Way> {
        succeed(self.cargo(&self.source()).args(["package", "--locked", "--workspace"]))?;

        let crates = self.folder.join("crates");
        fs::create_dir(&crates)?;
        let (mut install, mut dependency, mut config) = (Vec::new(), String::new(), Vec::new());
        for member in self.published() {
            let (name, version) = (member.name(), member.text("version"));
            let archive = self.folder.join(format!("target/package/{name}-{version}.crate"));
            succeed(Command::new("tar").current_dir(&crates).arg("-xzf").arg(archive))?;
            let unpacked = crates.join(format!("{name}-{version}"));
            for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
                let whole = fs::read(unpacked.join(licence))? == fs::read(root().join(licence))?;
                ensure!(whole, "the package {name} lacks the text of {licence}");
            }
            let unpacked = unpacked.display().to_string();
            match name {
                "highkey" => dependency = format!("{version:?}"),
                "highkey-cli" => {
                    install = vec!["--path".into(), unpacked];
                    continue;
                }
                _ => {}
            }
            config.push(format!("--config=patch.crates-io.{name}.path={unpacked:?}"));
        }
        Ok(Way { name: "packages", install, dependency, config })
    }

    /// Installs the program, and has it compare every shipped policy.
    fn install(&self, way: &Way) -> Result<()> {
        let home = self.folder.join(way.name);
        let mut install = self.cargo(&self.folder);
        install.args(["install", "--debug", "--root"]).arg(&home);
        succeed(install.args(&way.install).args(&way.config))?;

        let mut table = String::from("shop,id\n");
        (0..ROWS).try_for_each(|row| writeln!(table, "{},{}", row % 10, row / 10))?;
        fs::write(home.join("orders.csv"), table)?;
        let policies: Vec<_> = self.published().filter_map(Member::policy).collect();
        let mut compare = Command::new(home.join("bin/highkey"));
        compare.current_dir(&home).args(["compare", "orders.csv", "--key", "shop,id"]);
        compare.args(policies.iter().flat_map(|policy| ["--policy", policy]));
        let report: Value = serde_json::from_str(&output(compare.args(["--format", "json"]))?)?;
        let results = report["results"].as_array().context("`compare` printed no results")?;
        for policy in &policies {
            let result = results.iter().find(|result| result["policy"] == *policy);
            let result = result.with_context(|| format!("`compare` left out {policy}"))?;
            let has_split = result["splits"].as_object().is_some_and(|splits| !splits.is_empty());
            ensure!(result["rows"] == ROWS && has_split, "`compare` gave {result}");
        }
        println!("from {}: `highkey compare` works with {}", way.name, policies.join(", "));
        Ok(())
    }

    /// Makes a crate that depends on highkey and nothing else, and runs the example in it.
    fn depend(&self, way: &Way, example: &str) -> Result<()> {
        let folder = self.folder.join(way.name).join("example");
        let manifest = format!(
            "[package]\nname = \"example-from-{}\"\nedition = \"2024\"\n\n\
             [dependencies]\nhighkey = {}\n",
            way.name, way.dependency
        );
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(folder.join("src/main.rs"), example)?;
        // The versions of other crates that are already built.
        fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
        succeed(self.cargo(&folder).arg("run").args(&way.config))?;
        ensure!(folder.join("atlas").is_dir(), "the README's example made no database");
        println!("from {}: a new crate runs the README's example", way.name);
        Ok(())
    }
}
