//! The `parquet` crate's errors, in this crate's words.

use parquet::errors::ParquetError;

use crate::error::InputError;
use crate::source::{damaged, unreadable};

pub(super) fn failed(error: ParquetError) -> InputError {
    match error {
        ParquetError::NYI(what) => InputError::new(format!("it cannot be read: {what}")),
        ParquetError::General(cause) | ParquetError::EOF(cause) => damaged(cause),
        ParquetError::External(cause) => match cause.downcast::<std::io::Error>() {
            Ok(refusal) if refusal.raw_os_error().is_some() => unreadable(*refusal),
            Ok(cause) => damaged(cause),
            Err(cause) => damaged(cause),
        },
        error => damaged(error),
    }
}
