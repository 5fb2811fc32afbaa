//! What a policy can do wrong. A fault is reported and the chain goes on without that answer.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

/// A policy's bad answer to one question.
#[non_exhaustive]
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The policy's name in its chain.
    pub policy: Arc<str>,
    /// What it did.
    pub problem: Problem,
}

/// What was wrong with an answer.
#[non_exhaustive]
#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    /// It split where the view offers no point.
    IllegalPoint(usize),
    /// Its aim, or a fill that it asked for, was not a number from 0 to 1.
    BadAim(f64),
    /// A plugin's answer had a tag that the C interface does not define.
    UnknownTag(u32),
    /// It panicked, with this message.
    Panicked(String),
    /// It spread or merged over this many siblings, which is none or more than the view shows.
    IllegalSiblings(usize),
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IllegalPoint(item) => write!(f, "split at item {item}, which is no legal point"),
            Self::BadAim(aim) => write!(f, "aimed at {aim}, which is not between 0 and 1"),
            Self::UnknownTag(tag) => write!(f, "gave an answer with the unknown tag {tag}"),
            Self::Panicked(message) => write!(f, "panicked: {message}"),
            Self::IllegalSiblings(count) => {
                write!(f, "moved entries to {count} siblings, which the view does not offer")
            }
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "policy `{}` {}", self.policy, self.problem)
    }
}

impl std::error::Error for Fault {}

/// Runs a policy's code, and turns a panic into its message.
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    // Unwind safety: a policy only reads the view, and its answers are checked whatever its state.
    panic::catch_unwind(AssertUnwindSafe(code)).map_err(|payload| {
        match payload.downcast::<String>().map_err(|other| other.downcast::<&str>()) {
            Ok(message) => *message,
            Err(Ok(message)) => (*message).to_owned(),
            Err(Err(unknown)) => {
                // Its destructor could panic in turn, with nothing left to catch that.
                std::mem::forget(unknown);
                "no message".to_owned()
            }
        }
    })
}
