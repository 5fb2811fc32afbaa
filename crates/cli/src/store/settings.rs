//! The settings of a tree that `load` chooses and `reindex` can change.

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use highkey::{Index, IndexOptions, Layout, Registry};

use crate::options::{PluginOptions, chain_error, first_given};

#[derive(clap::Args, Debug)]
pub(super) struct TreeSettings {
    /// The page format; a new index is packed
    #[arg(long, value_name = "NAME", value_parser = layout_parser())]
    layout: Option<Layout>,
    /// A chain of split policies, as `highkey policies` lists them
    #[arg(long, value_name = "CHAIN")]
    pub(super) policy: Option<String>,
    /// How full builds and ascending inserts leave a leaf, in percent; a new index has 90
    #[arg(long = "fillfactor", value_name = "N", value_parser = value_parser!(u8).range(10..=100))]
    fill_factor: Option<u8>,
    /// Store equal keys separately, without posting lists
    #[arg(long)]
    no_dedup: bool,
    #[command(flatten)]
    plugins: PluginOptions,
}

fn layout_parser() -> impl TypedValueParser<Value = Layout> {
    let names = Layout::ALL.iter().map(|layout| layout.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Layout>())
}

impl TreeSettings {
    /// The policies that can be named. A chain that is no good is refused here, before any work.
    pub(super) fn registry(&self) -> Result<Registry> {
        let registry = self.plugins.registry()?;
        if let Some(chain) = &self.policy {
            registry.chain(chain).map_err(chain_error)?;
        }
        Ok(registry)
    }

    /// One of these options that was given.
    pub(super) fn given(&self) -> Option<&'static str> {
        first_given([
            (self.layout.is_some(), "--layout"),
            (self.policy.is_some(), "--policy"),
            (self.fill_factor.is_some(), "--fillfactor"),
            (self.no_dedup, "--no-dedup"),
        ])
    }

    /// `options`, with each setting that was given.
    pub(super) fn apply(&self, options: IndexOptions) -> IndexOptions {
        let layout = self.layout.unwrap_or(options.layout());
        let fill_factor = self.fill_factor.unwrap_or(options.fill_factor());
        let deduplication = options.deduplication() && !self.no_dedup;
        let options = options.with_layout(layout).with_fill_factor(fill_factor);
        let options = options.with_deduplication(deduplication);
        match &self.policy {
            Some(chain) => options.with_policy(chain),
            None => options,
        }
    }

    /// What `index` has in place of a setting that was given, if they differ in any.
    pub(super) fn contradiction(&self, index: &Index) -> Option<String> {
        let has = index.options();
        let policy = has.policy().map_or_else(|| index.policy(), str::to_owned);
        if let Some(given) = self.layout.filter(|&given| given != has.layout()) {
            Some(format!("--layout {}, not {given}", has.layout()))
        } else if let Some(given) = self.fill_factor.filter(|&given| given != has.fill_factor()) {
            Some(format!("--fillfactor {}, not {given}", has.fill_factor()))
        } else if let Some(given) = self.policy.as_ref().filter(|&given| *given != policy) {
            Some(format!("--policy {policy}, not {given}"))
        } else {
            (self.no_dedup && has.deduplication()).then(|| "posting lists, not --no-dedup".into())
        }
    }
}
