//! Programs and plugins as users wrote them against a release. What is in a release's folder is
//! frozen: if it stops compiling or passing, mend the library and not the folder.
//!
//! | In `v0_1_0` | Holds |
//! |---|---|
//! | One module for each published crate | Its documented items, with their types |
//! | `examples.md` | The examples of its documentation, which run |
//! | `highkey_policy.h`, `plugin.c` | The C interface, and a plugin that uses all of it |
//!
//! The program's flags, exit codes and fields are in `crates/cli/tests/released`, and stored
//! databases in `crates/highkey/tests/stored`.

#[cfg(all(test, unix))]
mod plugins;
#[cfg(test)]
#[rustfmt::skip]
mod v0_1_0;

#[cfg(doctest)]
#[doc = include_str!("v0_1_0/examples.md")]
mod examples_0_1_0 {}
