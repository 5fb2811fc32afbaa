//! What every format is turned into: one pass over rows, whose fields are text.
//!
//! Typed formats print their values too, so that one piece of code decides what a type accepts, and
//! what it would round.

use highkey_key::ColumnType;

use crate::Note;
use crate::error::Result;
use crate::header::Header;

/// A pass over the rows of a table. It is opened for the columns that will be asked for.
pub(crate) trait Rows: Send {
    fn header(&self) -> &Header;

    /// Moves to the next row, and says whether there is one.
    fn advance(&mut self) -> Result<bool>;

    /// The line on which the current row begins.
    fn line(&self) -> u64;

    fn field(&mut self, index: usize) -> Field<'_>;

    /// What has been detected or skipped so far.
    fn notes(&self) -> Vec<Note>;

    /// The field that a column's name or number means.
    fn find(&self, column: &str) -> Result<usize> {
        self.header().find(column, self.header().len())
    }

    /// The type that the file gives a field, if that holds every value which the field can have.
    fn declared_type(&self, _index: usize) -> Option<ColumnType> {
        None
    }

    /// The fields of the first rows, which may show how numbers and dates are written.
    fn sample(&self) -> &[Vec<String>] {
        &[]
    }

    /// The delimiter that a spreadsheet would have chosen to suit its decimal mark.
    fn delimiter(&self) -> u8 {
        b','
    }
}

/// One field's text, without quotes or escapes.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) text: &'a str,
    pub(crate) form: Form,
}

/// What the format says of a field besides its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// Nothing. It is NULL if it is empty, or a `--null` marker.
    Bare,
    /// As text it is not NULL, but it may be of any type.
    Quoted,
    /// It is a string, so it is not inferred to be a number or a truth value.
    String,
    /// It is in the standard spelling, whatever `--decimal` says.
    Literal,
    /// It is bytes, printed as `\x00ff`.
    Binary,
    /// It is NULL, and has no text.
    Null,
}

impl Field<'_> {
    pub(crate) const NULL: Self = Self { text: "", form: Form::Null };
}

/// How many lines are of some kind, and the first of them.
#[derive(Clone, Default)]
pub(crate) struct Tally(pub(crate) Option<(u64, u64)>);

impl Tally {
    pub(crate) fn add(&mut self, line: u64) {
        self.0.get_or_insert((0, line)).0 += 1;
    }
}

/// Whether a column is given by its number.
pub(crate) fn number(column: &str) -> Option<usize> {
    column.parse().ok()
}
