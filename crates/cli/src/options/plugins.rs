//! Which policies are known by name.

use std::path::PathBuf;

use anyhow::Result;
use highkey_plugin::{Error, Registry};

use crate::output::usage;

#[derive(clap::Args, Debug)]
pub(crate) struct PluginOptions {
    /// Load a policy library, or a folder of them, and run its code; may be repeated
    #[arg(long = "plugin", alias = "plugins", value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
}

impl PluginOptions {
    /// The shipped policies, and those that the user named.
    pub(crate) fn registry(&self) -> Result<Registry> {
        let registry = Registry::builtin();
        for path in &self.paths {
            if !path.is_dir() {
                registry.load_library(path)?;
            } else if registry.load_folder(path)?.is_empty() {
                anyhow::bail!("{} holds no library; build a plugin as a cdylib", path.display());
            }
        }
        Ok(registry)
    }
}

/// A library that will not load is a failure; anything else wrong with a chain is wrong usage.
pub(crate) fn chain_error(error: Error) -> anyhow::Error {
    if matches!(error, Error::Load { .. }) { error.into() } else { usage(error) }
}
