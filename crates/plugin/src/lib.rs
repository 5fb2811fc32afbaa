//! Turns text such as `single-value:fill=99,./libmine.so` into a chain of split policies.
//!
//! A [`Registry`] knows policies by name: the shipped ones, which are linked in, and any that a
//! program registers or loads from a library. It knows nothing of trees or pages.
//!
//! A plugin is native code with all of the process's rights. Give text that came from a data file
//! to [`Registry::chain_without_loading`], never to [`Registry::chain`].
//!
//! ```
//! use highkey_plugin::Registry;
//!
//! let registry = Registry::builtin();
//! let chain = registry.chain("many-duplicates,single-value:fill=99")?;
//! assert!(chain.names().eq(["many-duplicates", "single-value", "default"]));
//!
//! let error = registry.chain("single-valu").unwrap_err();
//! assert!(error.to_string().contains("did you mean `single-value`?"));
//! # Ok::<(), highkey_plugin::Error>(())
//! ```

mod element;
mod error;
mod image;
mod load;
mod registry;

pub use error::{Error, LoadError};
pub use registry::{Alias, Entry, Origin, Registry};
