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

    /// The chains to compare when the user names none. In PostgreSQL's layouts they only split, as a
    /// server does.
    pub fn usual_policies(self, registry: &Registry) -> Vec<&'static str> {
        if self == Layout::Postgres11 {
            return vec!["postgres"];
        }
        let wanted: &[&str] = if self == Layout::Packed { &["auto", "dense"] } else { &["auto"] };
        let known =
            wanted.iter().filter(|&&name| registry.aliases().iter().any(|it| it.name == name));
        ["default", "postgres"].into_iter().chain(known.copied()).collect()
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

/// Whether deletes free empty pages and merge sparse ones, as in highkey, or leave the first to a
/// vacuum and the second undone, as in PostgreSQL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Upkeep {
    /// On in the `packed` layout, and under a chain that has a policy for merges. Otherwise off.
    #[default]
    Usual,
    /// As in highkey.
    On,
    /// As in PostgreSQL.
    Off,
}

impl Upkeep {
    const NAMES: [(Upkeep, &str); 3] =
        [(Upkeep::Usual, "usual"), (Upkeep::On, "on"), (Upkeep::Off, "off")];
}

impl fmt::Display for Upkeep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(Upkeep::NAMES.iter().find(|(it, _)| it == self).expect("each has a name").1)
    }
}

impl FromStr for Upkeep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Upkeep, Error> {
        let known = Upkeep::NAMES.into_iter().find(|&(_, name)| name == text).map(|(it, _)| it);
        known
            .ok_or_else(|| Error::InvalidInput(format!("upkeep is on, off or usual, not {text:?}")))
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
    /// What chooses where pages split, and when leaves are spread or merged.
    pub chain: Chain,
    /// From 10 to 100 percent. At first 90.
    pub fill_factor: u8,
    /// Whether to use posting lists, where the layout and key allow. At first true.
    pub deduplicate: bool,
    /// The buffer pool's budget, which it takes only as it needs it. At first 1 GiB.
    pub cache_bytes: usize,
    /// How many threads insert, and then look up. At first 1; with more, sizes vary between runs.
    pub threads: usize,
    /// What deletes do about the pages that they thin. At first the usual.
    pub upkeep: Upkeep,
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
            upkeep: Upkeep::Usual,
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

    pub(crate) fn has_upkeep(&self) -> bool {
        let merges = || self.chain.definitions().any(|policy| policy.merges());
        match self.upkeep {
            Upkeep::Usual => self.layout == Layout::Packed || merges(),
            given => given == Upkeep::On,
        }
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
