//! What to run on a server, as a TOML file gives it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use highkey_lab::statistics::MAX_ROUNDS;
use serde::{Deserialize, Serialize};
use toml::Value;

/// The most connections that a server takes by default, less a few for the measuring.
const MAX_CLIENTS: u32 = 90;

/// An experiment on a server. `docs/server.md` describes each field.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the manual is the reference for the file's fields")]
pub struct Plan {
    pub title: String,
    pub seed: u64,
    pub rounds: usize,
    pub policies: Vec<String>,
    #[serde(deserialize_with = "scalars")]
    pub settings: BTreeMap<String, String>,
    #[serde(rename = "script")]
    pub scripts: Vec<Script>,
    /// What the paths of scripts are relative to.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Whether `policies` came from the command line, and so may name libraries.
    #[serde(skip)]
    pub trusted: bool,
}

/// One workload: SQL that prepares it, then either SQL or pgbench scripts that are timed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the manual is the reference for the file's fields")]
pub struct Script {
    pub name: String,
    pub setup: Option<PathBuf>,
    pub sql: Option<PathBuf>,
    /// Each file with its weight.
    pub pgbench: BTreeMap<PathBuf, u32>,
    pub clients: Option<u32>,
    pub transactions: Option<u32>,
    #[serde(deserialize_with = "scalars")]
    pub variables: BTreeMap<String, String>,
}

/// Takes numbers and booleans for their text, as SQL does.
fn scalars<'de, D: serde::Deserializer<'de>>(
    table: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let text = |(name, value)| match value {
        Value::String(text) => Ok((name, text)),
        Value::Integer(number) => Ok((name, number.to_string())),
        Value::Float(number) => Ok((name, number.to_string())),
        Value::Boolean(flag) => Ok((name, flag.to_string())),
        _ => Err(serde::de::Error::custom(format!(
            "`{name}` must be text, a number or a boolean; a name with a dot goes in quotes"
        ))),
    };
    BTreeMap::<String, Value>::deserialize(table)?.into_iter().map(text).collect()
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            title: "Split policies in a server".into(),
            seed: 1,
            rounds: 8,
            policies: vec!["stock".into(), "auto".into()],
            settings: BTreeMap::new(),
            scripts: Vec::new(),
            folder: PathBuf::new(),
            trusted: false,
        }
    }
}

impl Plan {
    /// Reads a TOML file. One with no `[[script]]` is a plan for the lab, and gives `None`.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let read = || {
            let text = fs::read_to_string(path)?;
            if !text.parse::<toml::Table>()?.contains_key("script") {
                return Ok(None);
            }
            let folder = path::absolute(path)?.parent().context("it is no file")?.to_owned();
            anyhow::Ok(Some(Self { folder, ..toml::from_str(&text)? }))
        };
        read().with_context(|| format!("cannot read the plan {}", path.display()))
    }

    /// Fails with the first reason why it could not run.
    pub fn check(&self) -> Result<()> {
        ensure!(self.rounds <= MAX_ROUNDS, "rounds must be at most {MAX_ROUNDS}");
        check_list("policy", self.policies.iter())?;
        check_list("script", self.scripts.iter().map(|script| &script.name))?;
        for name in self.settings.keys() {
            let is_ours =
                ["highkey.policy", "shared_preload_libraries"].contains(&&*name.to_lowercase());
            ensure!(!is_ours, "{name} is set for each arm; list chains under `policies`");
        }
        self.scripts.iter().try_for_each(|script| {
            script.check(&self.folder).with_context(|| format!("in the script {:?}", script.name))
        })
    }
}

fn check_list<'a>(kind: &str, names: impl Iterator<Item = &'a String>) -> Result<()> {
    let names: Vec<_> = names.collect();
    ensure!(!names.is_empty(), "the plan has no {kind}");
    for (at, name) in names.iter().enumerate() {
        ensure!(!name.trim().is_empty(), "a {kind} of the plan has no name");
        ensure!(!names[..at].contains(name), "the {kind} {name} is in the plan twice");
    }
    Ok(())
}

impl Script {
    pub(super) fn clients(&self) -> u32 {
        self.clients.unwrap_or(1)
    }

    /// For each client.
    pub(super) fn transactions(&self) -> u32 {
        self.transactions.unwrap_or(10_000)
    }

    fn check(&self, folder: &Path) -> Result<()> {
        ensure!(self.sql.is_some() == self.pgbench.is_empty(), "give one of `sql` and `pgbench`");
        let has_counts = self.clients.is_some() || self.transactions.is_some();
        ensure!(self.sql.is_none() || !has_counts, "`clients` and `transactions` need `pgbench`");
        ensure!((1..=MAX_CLIENTS).contains(&self.clients()), "clients are from 1 to {MAX_CLIENTS}");
        ensure!(self.transactions() > 0, "transactions must be at least 1");
        for file in self.setup.iter().chain(&self.sql).chain(self.pgbench.keys()) {
            let path = folder.join(file);
            ensure!(path.is_file(), "there is no file {}", path.display());
        }
        Ok(())
    }
}
