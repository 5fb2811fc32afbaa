//! Errors that say where: file, line and column.

use std::fmt;

/// Why a table cannot be read. Its message gives the place, the cause and any remedy.
#[derive(Debug, thiserror::Error)]
pub struct InputError(Box<Details>);

#[derive(Debug, Default)]
struct Details {
    file: Option<String>,
    line: Option<u64>,
    column: Option<String>,
    cause: String,
}

pub(crate) type Result<T> = std::result::Result<T, InputError>;

impl InputError {
    /// The line at fault, from 1, if the fault has one.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The name of the column at fault, if the fault has one.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    #[cold]
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { cause: cause.to_string(), ..Details::default() }))
    }

    pub(crate) fn in_file(mut self, file: &str) -> Self {
        self.0.file = Some(file.to_owned());
        self
    }

    pub(crate) fn at_line(mut self, line: u64) -> Self {
        self.0.line = Some(line);
        self
    }

    pub(crate) fn in_column(mut self, column: &str) -> Self {
        self.0.column = Some(column.to_owned());
        self
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { file, line, column, cause } = &*self.0;
        let line = line.map(|line| format!("line {line}"));
        let column = column.as_deref().map(|name| format!("column {}", quoted(name)));
        let place: Vec<_> = [file.clone(), line, column].into_iter().flatten().collect();
        if place.is_empty() {
            f.write_str(cause)
        } else {
            write!(f, "{}: {cause}", place.join(", "))
        }
    }
}

/// A user's text in a message: quoted, short, and with no control character left raw.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(48) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
