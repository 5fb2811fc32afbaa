//! One way to index some rows: the variables of an experiment.

use std::fmt;
use std::str::FromStr;

use highkey_buffer::BufferPool;
use highkey_core::Error;
use highkey_plugin::Registry;
use highkey_policy::Chain;
use serde::{Deserialize, Serialize};

/// A page layout, by the name that users give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Layout {
    /// highkey's own.
    #[default]
    Packed,
    /// PostgreSQL's version 4.
    Postgres,
    /// PostgreSQL's version 3.
    Postgres11,
}

impl Layout {
    /// Every layout.
    pub const ALL: [Layout; 3] = [Layout::Packed, Layout::Postgres, Layout::Postgres11];

    /// The layout's name.
    pub fn name(self) -> &'static str {
        match self {
            Layout::Packed => "packed",
            Layout::Postgres => "postgres",
            Layout::Postgres11 => "postgres11",
        }
    }

    /// The chains to compare when the user names none.
    pub fn usual_policies(self, registry: &Registry) -> Vec<&'static str> {
        if self == Layout::Postgres11 {
            return vec!["postgres"];
        }
        let auto = registry.aliases().iter().map(|alias| alias.name).find(|&name| name == "auto");
        ["default", "postgres"].into_iter().chain(auto).collect()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Layout, Error> {
        Layout::ALL.into_iter().find(|layout| layout.name() == text).ok_or_else(|| {
            let known = Layout::ALL.map(Layout::name).join(", ");
            Error::InvalidInput(format!("unknown layout {text:?}; known layouts: {known}"))
        })
    }
}

/// One way to index some rows. Make one, then set its fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Arm {
    /// The format of the pages.
    pub layout: Layout,
    /// What results call the chain: its text as the user gave it.
    pub policy: String,
    /// What chooses where pages split.
    pub chain: Chain,
    /// From 10 to 100 percent. At first 90.
    pub fill_factor: u8,
    /// Whether to use posting lists, where the layout and key allow. At first true.
    pub deduplicate: bool,
    /// The buffer pool's budget, which it takes only as it needs it. At first 1 GiB.
    pub cache_bytes: usize,
    /// How many threads insert, and then look up. At first 1; with more, sizes vary between runs.
    pub threads: usize,
}

impl Arm {
    /// An arm that runs `chain`, and calls it `policy`.
    pub fn new(layout: Layout, policy: impl Into<String>, chain: Chain) -> Arm {
        Arm {
            layout,
            policy: policy.into(),
            chain,
            fill_factor: 90,
            deduplicate: true,
            cache_bytes: 1 << 30,
            threads: 1,
        }
    }

    /// An arm for a chain's text, which may load libraries, as [`Registry::chain`] does.
    ///
    /// In the `postgres11` layout, `default` and `postgres` stand for the `postgres11` policy.
    pub fn named(
        layout: Layout,
        policy: &str,
        registry: &Registry,
    ) -> Result<Arm, highkey_plugin::Error> {
        let elements = policy.split(',').map(|element| match (layout, element.trim()) {
            (Layout::Postgres11, "default" | "postgres") => "postgres11",
            _ => element,
        });
        let chain = registry.chain(&elements.collect::<Vec<_>>().join(","))?;
        Ok(Arm::new(layout, policy, chain))
    }

    /// Refuses threads or a cache that no rows could be run with.
    pub fn validate(&self) -> Result<(), Error> {
        let problem = if self.threads == 0 {
            "an arm needs at least one thread".into()
        } else if self.threads > 1 && self.layout == Layout::Postgres11 {
            "the postgres11 layout takes only one thread".into()
        } else if self.cache_bytes < BufferPool::MIN_BYTES {
            let (given, least) = (self.cache_bytes, BufferPool::MIN_BYTES.div_ceil(1024));
            format!("a cache of {given} bytes is too small; give it at least {least}KB")
        } else {
            return Ok(());
        };
        Err(Error::InvalidInput(problem))
    }
}
