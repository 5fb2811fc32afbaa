//! Where a plan's policies come from.
//!
//! Invariant: a plan file is data, and never causes a library to be loaded by naming its path.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use highkey_lab::Arm;
use highkey_plugin::{Error, Registry};
use highkey_plugin_fixtures::{Profile, shipped};

use super::{Binding, Cell, Plan};

/// The policies that a plan may name, for each [`Binding`].
#[derive(Debug)]
pub struct Policies {
    loaded: Registry,
    linked: Registry,
    trusted: bool,
}

impl Policies {
    /// Builds and loads everything under `policies/`, if the plan needs it, and loads `plugins`.
    pub fn for_plan(plan: &Plan, plugins: &[PathBuf]) -> Result<Self> {
        let (loaded, linked) = (Registry::builtin(), Registry::builtin());
        if plan.bindings.contains(&Binding::Loaded) {
            let profile = if cfg!(debug_assertions) { Profile::Dev } else { Profile::Release };
            let released = linked.policies();
            for (name, library) in shipped(profile).context("cannot build the plugins")?.libraries {
                // A large plan would otherwise load thousands of copies of each.
                if released.iter().any(|entry| entry.definition.name() == name) {
                    loaded.load_stateless_library(library)?;
                } else {
                    loaded.load_library(library)?;
                }
            }
        }
        for library in plugins {
            loaded.load_library(library)?;
            linked.load_library(library)?;
        }
        Ok(Self { loaded, linked, trusted: plan.trusted })
    }

    /// The policies for one binding.
    pub fn registry(&self, binding: Binding) -> &Registry {
        match binding {
            Binding::Loaded => &self.loaded,
            Binding::Linked => &self.linked,
        }
    }

    /// The cell's arm, but for its cache.
    pub(super) fn arm(&self, cell: &Cell) -> Result<Arm> {
        let registry = self.registry(cell.binding);
        if !self.trusted {
            match registry.chain_without_loading(&cell.policy) {
                Err(Error::LoadingForbidden(path)) => bail!(
                    "a plan cannot load a library; give --plugin {} and use the policy's name",
                    path.display()
                ),
                other => drop(other?),
            }
        }
        let mut arm = Arm::named(cell.layout, &cell.policy, registry)?;
        (arm.fill_factor, arm.deduplicate, arm.threads, arm.upkeep) =
            (cell.fillfactor, cell.dedup, cell.threads, cell.upkeep);
        Ok(arm)
    }
}
