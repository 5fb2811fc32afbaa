//! Turns a plan's chains into ones that a server can make.
//!
//! The extension has the shipped policies built in. Any other is a library, which the server must
//! be given by its path.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use highkey_plugin::{Error, Origin, Registry};
use highkey_plugin_fixtures::{Profile, shipped};

use super::{Plan, Server};

/// What the extension calls the server's own choice.
const STOCK: &str = "stock";

/// The libraries that a plan's chains need, by how a chain spells each.
pub(super) struct Libraries(BTreeMap<String, PathBuf>);

impl Libraries {
    /// Finds the plan's policies among `plugins`, the shipped ones and the crates under `policies/`.
    pub(super) fn for_plan(plan: &Plan, plugins: &[PathBuf]) -> Result<Self> {
        let registry = Registry::builtin();
        plugins.iter().try_for_each(|library| registry.load_library(library).map(drop))?;
        let mut libraries = BTreeMap::new();
        for element in plan.policies.iter().filter(|it| *it != STOCK).flat_map(|it| it.split(',')) {
            match registry.chain_without_loading(element) {
                Err(Error::UnknownPolicy { name, .. }) => load_unshipped(&registry, &name)?,
                Err(Error::LoadingForbidden(path)) if plan.trusted => {
                    libraries.insert(path.display().to_string(), path);
                }
                Err(Error::LoadingForbidden(path)) => bail!(
                    "a plan cannot load a library; give --plugin {} and use the policy's name",
                    path.display()
                ),
                _ => {}
            }
            registry.chain(element)?;
        }
        for entry in registry.policies() {
            if let Origin::Library(path) = entry.origin {
                libraries.insert(entry.definition.name().to_owned(), path);
            }
        }
        Ok(Self(libraries))
    }

    /// The chain, with each library replaced by a copy that the server can read.
    pub(super) fn provide(&self, chain: &str, server: &Server) -> Result<String> {
        let mut elements = Vec::new();
        for element in chain.split(',').map(str::trim) {
            let alias = Registry::builtin().aliases().iter().find(|it| it.name == element).copied();
            let library = self.0.iter().find_map(|(spelling, library)| {
                let settings = element.strip_prefix(spelling)?.trim_start();
                (settings.is_empty() || settings.starts_with(':')).then_some((library, settings))
            });
            elements.push(match (alias, library) {
                // A library may replace a policy that the alias stands for.
                (Some(alias), _) if !self.0.is_empty() => self.provide(alias.chain, server)?,
                (_, Some((library, settings))) => {
                    format!("{}{settings}", server.provide(library)?.display())
                }
                _ => element.to_owned(),
            });
        }
        Ok(elements.join(","))
    }
}

/// Loads the policy of this name under `policies/`, if there is one.
fn load_unshipped(registry: &Registry, name: &str) -> Result<()> {
    let built = shipped(Profile::Release).context("cannot build the plugins")?;
    built.libraries.get(name).map(|library| registry.load_library(library)).transpose()?;
    Ok(())
}
