//! Why a chain cannot be made. Each message is whole: it includes its cause's.

use std::io;
use std::path::PathBuf;

use highkey_policy::SettingError;
use highkey_policy::abi::{DescriptorError, GENERIC_ENTRY};

/// Why a policy cannot be registered, or a chain made.
#[non_exhaustive]
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing is registered under this name.
    #[error("unknown policy `{name}`; {}known policies: {}", suggest(.nearest), .known.join(", "))]
    UnknownPolicy {
        /// The name as written.
        name: String,
        /// A known name that is spelt much like it.
        nearest: Option<String>,
        /// The names of all policies and aliases.
        known: Vec<String>,
    },
    /// The chain, or one of its elements, names nothing.
    #[error("the policy chain `{0}` lacks a name; write it as name,name:key=value")]
    EmptyElement(String),
    /// A policy refused its settings.
    #[error("policy `{policy}`: {cause}")]
    Settings {
        /// The policy, as written in the chain.
        policy: String,
        /// What it objected to.
        cause: SettingError,
    },
    /// A chain that may not load code holds a path.
    #[error("`{0}` is a library, and this chain may not load one; load it first and use its name")]
    LoadingForbidden(PathBuf),
    /// A policy has a name that a chain could not refer to.
    #[error("a policy cannot be called `{0}`; use letters, digits, - and _, and no alias's name")]
    BadName(String),
    /// A library, or a folder of them, cannot be loaded.
    #[error("cannot load a policy from {path}: {cause}")]
    Load {
        /// The library or folder.
        path: PathBuf,
        /// What is wrong with it.
        cause: LoadError,
    },
}

fn suggest(nearest: &Option<String>) -> String {
    nearest.as_ref().map_or_else(String::new, |name| format!("did you mean `{name}`? "))
}

/// What is wrong with a library.
#[non_exhaustive]
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// It cannot be read.
    #[error("{0}")]
    Read(io::Error),
    /// It is truncated, or some other kind of file.
    #[error("it is not a whole shared library for this system ({0}); build it as a cdylib")]
    NotALibrary(String),
    /// It exports no entry point that can be told to be its own.
    #[error("it exports neither `{0}` nor `{GENERIC_ENTRY}`; call export_policy! in its crate")]
    NoEntry(String),
    /// Its private copy cannot be written.
    #[error("cannot copy it to the temporary folder: {0}; set TMPDIR to another")]
    Copy(io::Error),
    /// The system's loader refused it, for instance for a symbol that nothing defines.
    #[error("the system refused its temporary copy: {0}")]
    Loader(String),
    /// It is for another version of the interface, or describes itself wrongly.
    #[error("{0}")]
    Descriptor(DescriptorError),
    /// Its policy has a name that a chain could not refer to.
    #[error("its policy cannot be called `{0}`; use letters, digits, - and _, and no alias's name")]
    BadName(String),
    /// Another library in the same folder has a policy of the same name.
    #[error("its policy has the same name as the one in {0}; remove one of them")]
    SameName(PathBuf),
}
