//! Policies by name, and chains of them.
//!
//! Invariant: entries are cloned out of the map, so no policy's code runs under one of its locks,
//! and a chain keeps the policies it was made with whatever is registered later.

use std::env::consts::DLL_EXTENSION;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use dashmap::DashMap;
use highkey_policy::{Chain, Definition, Plugin, SettingError};
use highkey_policy_adaptive::Adaptive;
use highkey_policy_default::DefaultSplit;
use highkey_policy_many_duplicates::ManyDuplicates;
use highkey_policy_merge::MergeRight;
use highkey_policy_postgres11::Postgres11;
use highkey_policy_single_value::SingleValue;
use highkey_policy_split_after_new_item::SplitAfterNewItem;
use highkey_policy_spread::SpreadRight;

use crate::element::Element;
use crate::{Error, LoadError, load};

const ALIASES: &[Alias] = &[
    Alias {
        name: "auto",
        chain: "adaptive,postgres",
        description: "Follows runs of keys, and otherwise does as PostgreSQL does",
    },
    Alias {
        name: "dense",
        chain: "spread:only-groups=true,adaptive,split-after-new-item,many-duplicates,single-value,\
                spread,merge,default",
        description: "As auto, but spreads a leaf that would be cut in half, and merges sparse ones",
    },
    Alias {
        name: "postgres",
        chain: "split-after-new-item,many-duplicates,single-value,default",
        description: "PostgreSQL's strategies, in its order",
    },
];

/// A name that stands for a chain.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alias {
    /// The name.
    pub name: &'static str,
    /// The chain it stands for.
    pub chain: &'static str,
    /// What that is, in one line.
    pub description: &'static str,
}

/// Where a policy's code came from.
#[non_exhaustive]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It is shipped with highkey and linked in.
    Builtin,
    /// The program passed it to [`Registry::register`].
    Registered,
    /// It was loaded from this library.
    Library(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin => f.pad("built in"),
            Self::Registered => f.pad("registered"),
            Self::Library(path) => path.display().fmt(f),
        }
    }
}

/// A policy that a registry knows.
#[non_exhaustive]
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its name, description and settings.
    pub definition: Definition,
    /// Where its code came from.
    pub origin: Origin,
}

/// Policies by name. Threads may share one and add to it at any time.
///
/// A policy replaces an earlier one of its name, shipped or not, in chains made afterwards.
#[derive(Clone, Debug)]
pub struct Registry {
    entries: DashMap<&'static str, Entry>,
}

impl Default for Registry {
    fn default() -> Self {
        Self::builtin()
    }
}

impl Registry {
    /// A registry of the shipped policies.
    pub fn builtin() -> Self {
        let shipped = [
            Definition::of::<Adaptive>(),
            Definition::of::<DefaultSplit>(),
            Definition::of::<ManyDuplicates>(),
            Definition::of::<MergeRight>(),
            Definition::of::<Postgres11>(),
            Definition::of::<SingleValue>(),
            Definition::of::<SplitAfterNewItem>(),
            Definition::of::<SpreadRight>(),
        ];
        let entries = shipped.map(|definition| Entry { definition, origin: Origin::Builtin });
        Self {
            entries: entries.into_iter().map(|entry| (entry.definition.name(), entry)).collect(),
        }
    }

    /// Adds one of the program's own policies, usually `Definition::of::<P>()`.
    pub fn register(&self, definition: Definition) -> Result<(), Error> {
        if !is_usable_name(definition.name()) {
            return Err(Error::BadName(definition.name().to_owned()));
        }
        self.insert(Entry { definition, origin: Origin::Registered });
        Ok(())
    }

    /// Adds a library's policy under its own name. This runs the library's code, so trust it.
    ///
    /// Loading a rebuilt library again gives its new code.
    pub fn load_library(&self, path: impl AsRef<Path>) -> Result<Entry, Error> {
        let entry = load_entry(path.as_ref())?;
        self.insert(entry.clone());
        Ok(entry)
    }

    /// As [`Registry::load_library`], for a library that is known to keep nothing in static
    /// variables, so that [`Chain::fresh`] need not load a copy of it.
    #[cfg(feature = "bench")]
    pub fn load_stateless_library(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let mut entry = load_entry(path.as_ref())?;
        let loaded = entry.definition.clone();
        entry.definition = entry.definition.with_reload(move || Ok(loaded.clone()));
        self.insert(entry);
        Ok(())
    }

    /// Adds every library directly in a folder, or none if any fails. This runs their code.
    pub fn load_folder(&self, folder: impl AsRef<Path>) -> Result<Vec<Entry>, Error> {
        let folder = folder.as_ref();
        let paths = libraries_in(folder).map_err(|e| failed(folder, LoadError::Read(e)))?;
        let mut entries: Vec<Entry> = Vec::new();
        for path in &paths {
            let entry = load_entry(path)?;
            let name = entry.definition.name();
            if let Some(twin) = entries.iter().position(|e| e.definition.name() == name) {
                return Err(failed(path, LoadError::SameName(paths[twin].clone())));
            }
            entries.push(entry);
        }
        entries.iter().for_each(|entry| self.insert(entry.clone()));
        Ok(entries)
    }

    /// The policies, by name.
    pub fn policies(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = self.entries.iter().map(|entry| entry.value().clone()).collect();
        entries.sort_by_key(|entry| entry.definition.name());
        entries
    }

    /// The names that stand for chains.
    pub fn aliases(&self) -> &[Alias] {
        ALIASES
    }

    /// Makes a chain from text such as `a,b:key=value,./libmine.so`, and closes it with `default`.
    ///
    /// A path loads that library for this chain alone, and runs its code. Decisions report every
    /// policy under its own name, without path or settings.
    pub fn chain(&self, text: &str) -> Result<Chain, Error> {
        self.build(text, &load_entry)
    }

    /// As [`Registry::chain`], but a path is an error. Use it for text from a data file, which
    /// must never be able to run code.
    pub fn chain_without_loading(&self, text: &str) -> Result<Chain, Error> {
        self.build(text, &|path| Err(Error::LoadingForbidden(path.to_owned())))
    }

    fn build(&self, text: &str, load: Load<'_>) -> Result<Chain, Error> {
        let chain = self.extend(Chain::new(), text, load)?;
        if chain.names().last() == Some(DefaultSplit::NAME) {
            return Ok(chain);
        }
        self.extend(chain, DefaultSplit::NAME, load)
    }

    fn extend(&self, mut chain: Chain, text: &str, load: Load<'_>) -> Result<Chain, Error> {
        for element in text.split(',').map(Element::parse) {
            let refused = |cause| Error::Settings { policy: element.policy.to_owned(), cause };
            if element.policy.is_empty() {
                return Err(Error::EmptyElement(text.to_owned()));
            }
            if let Some(alias) = ALIASES.iter().find(|alias| alias.name == element.policy) {
                if !element.settings.is_empty() {
                    let remedy = format!("an alias takes no settings; write out {}", alias.chain);
                    return Err(refused(SettingError::new(remedy)));
                }
                chain = self.extend(chain, alias.chain, load)?;
                continue;
            }
            let definition =
                element.path().map_or_else(|| self.find(element.policy), load)?.definition;
            chain = chain.then_create(definition, element.settings).map_err(refused)?;
        }
        Ok(chain)
    }

    fn find(&self, name: &str) -> Result<Entry, Error> {
        let found = self.entries.get(name).map(|entry| entry.value().clone());
        found.ok_or_else(|| {
            let policies = self.policies().into_iter().map(|entry| entry.definition.name());
            let known: Vec<_> =
                policies.chain(ALIASES.iter().map(|a| a.name)).map(String::from).collect();
            Error::UnknownPolicy { name: name.to_owned(), nearest: nearest(name, &known), known }
        })
    }

    fn insert(&self, entry: Entry) {
        self.entries.insert(entry.definition.name(), entry);
    }
}

/// What to do with a path in a chain.
type Load<'a> = &'a dyn Fn(&Path) -> Result<Entry, Error>;

fn load_entry(path: &Path) -> Result<Entry, Error> {
    let definition = load::load(path).map_err(|cause| failed(path, cause))?;
    if !is_usable_name(definition.name()) {
        return Err(failed(path, LoadError::BadName(definition.name().to_owned())));
    }
    Ok(Entry { definition, origin: Origin::Library(path.to_owned()) })
}

fn failed(path: &Path, cause: LoadError) -> Error {
    Error::Load { path: path.to_owned(), cause }
}

fn libraries_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|e| Ok(e?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == DLL_EXTENSION));
    paths.sort();
    Ok(paths)
}

fn is_usable_name(name: &str) -> bool {
    !name.is_empty()
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
        && ALIASES.iter().all(|alias| alias.name != name)
}

fn nearest(name: &str, known: &[String]) -> Option<String> {
    /// Below this similarity, a suggestion is more likely to mislead than to help.
    const ALIKE: f64 = 0.8;
    let name = name.to_lowercase();
    let scored = known.iter().map(|known| (strsim::jaro_winkler(&name, known), known));
    let (similarity, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (similarity >= ALIKE).then(|| best.clone())
}
