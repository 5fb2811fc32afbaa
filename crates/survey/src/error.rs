//! What can go wrong, in words that hold no password and no value of a row.

use std::error::Error as _;

use postgres::error::{Severity, SqlState};

/// Why a survey could not be made. One index that fails is [`Skipped`](crate::Skipped) instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option, the connection string, a `PG*` variable or a file that they name is unusable.
    #[error("{0}")]
    Settings(String),
    /// No server was reached, or it refused the login.
    #[error("cannot connect to {server}: {reason}")]
    #[non_exhaustive]
    Connect {
        /// The host and port.
        server: String,
        /// What it, or the network, said.
        reason: String,
    },
    /// The connection ended.
    #[error("the connection to the server was lost: {0}")]
    Lost(String),
    /// The server refused a statement, or is too old.
    #[error("{0}")]
    Refused(String),
    /// A name that was asked for is no index's.
    #[error("database {database:?} has no index named {name:?}")]
    #[non_exhaustive]
    UnknownIndex {
        /// The database that was searched.
        database: String,
        /// The name, as given.
        name: String,
    },
}

/// Why one step failed.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Lost(String),
    Locked,
    Denied(String),
    /// The index was dropped or rebuilt since it was listed.
    Changed,
    Other(String),
}

/// The classes of SQLSTATE whose messages speak of objects and resources, never of values.
const VALUE_FREE_CLASSES: [&str; 9] = ["08", "0A", "25", "3F", "40", "42", "53", "55", "57"];

impl From<postgres::Error> for Failure {
    fn from(error: postgres::Error) -> Failure {
        let Some(answer) = error.as_db_error() else {
            let broken = error.source().is_some_and(|cause| cause.is::<std::io::Error>());
            let kind = if broken || error.is_closed() { Failure::Lost } else { Failure::Other };
            return kind(describe(&error));
        };
        let (code, message) = (answer.code(), answer.message().to_owned());
        if matches!(answer.parsed_severity(), Some(Severity::Fatal | Severity::Panic)) {
            return Failure::Lost(message);
        }
        // A context means that a user's function was running, which may raise anything.
        let is_value_free = answer.where_().is_none()
            && VALUE_FREE_CLASSES.iter().any(|class| code.code().starts_with(class));
        match *code {
            SqlState::LOCK_NOT_AVAILABLE => Failure::Locked,
            SqlState::QUERY_CANCELED => {
                Failure::Other("its statement was cancelled, or took longer than --timeout".into())
            }
            _ if !is_value_free => Failure::Other(format!(
                "the server answered with SQLSTATE {}; its log has the message, which may quote a row",
                code.code()
            )),
            SqlState::INSUFFICIENT_PRIVILEGE => Failure::Denied(message),
            SqlState::UNDEFINED_TABLE => Failure::Changed,
            _ => Failure::Other(message),
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Failure::Locked => "another session holds an exclusive lock on it or its table",
            Failure::Changed => "it was dropped, renamed or rebuilt during the survey",
            Failure::Lost(reason) | Failure::Denied(reason) | Failure::Other(reason) => reason,
        })
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        match failure {
            Failure::Lost(reason) => Error::Lost(reason),
            other => Error::Refused(format!("cannot read the catalog: {other}")),
        }
    }
}

/// The server's message, or else the nearest cause.
pub(crate) fn describe(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(answer), _) => answer.message().to_owned(),
        (None, Some(cause)) => cause.to_string(),
        (None, None) => error.to_string(),
    }
}
