//! A column of a schema.

use crate::ColumnType;
use crate::form::Form;

/// A named, typed column with a sort direction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    name: Box<str>,
    column_type: ColumnType,
    descending: bool,
    /// Whether NULL is below every value, where it is usually above.
    pub(crate) null_is_lowest: bool,
    pub(crate) form: Form,
}

impl Column {
    /// An ascending column, with NULLs last.
    pub fn new(name: impl Into<String>, column_type: ColumnType) -> Self {
        let (name, form) = (name.into().into(), Form::Usual);
        Self { name, column_type, descending: false, null_is_lowest: false, form }
    }

    /// A table's last included column, which holds any bytes, or any text, as they are.
    pub fn raw(name: &str, is_text: bool) -> Column {
        if is_text { Form::RawText } else { Form::Raw }.column(name)
    }

    pub(crate) fn with_form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    /// The same column in descending order, with NULLs first.
    #[must_use]
    pub fn descending(self) -> Self {
        Self { descending: true, null_is_lowest: false, ..self }
    }

    /// The same column with NULLs first or last. Set the direction before this.
    #[must_use]
    pub fn with_nulls_first(self, first: bool) -> Self {
        Self { null_is_lowest: first != self.descending, ..self }
    }

    /// Whether NULLs come before the other values.
    #[inline]
    pub fn has_nulls_first(&self) -> bool {
        self.null_is_lowest != self.descending
    }

    /// How its order is written after its type, such as `:desc:nulls last`; empty for the usual one.
    pub fn order_suffix(&self) -> &'static str {
        match (self.descending, self.null_is_lowest) {
            (false, false) => "",
            (false, true) => ":nulls first",
            (true, false) => ":desc",
            (true, true) => ":desc:nulls last",
        }
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of the column's values.
    #[inline]
    pub fn column_type(&self) -> ColumnType {
        self.column_type
    }

    /// Whether higher values come first.
    #[inline]
    pub fn is_descending(&self) -> bool {
        self.descending
    }
}

impl Form {
    pub(crate) fn column(self, name: &str) -> Column {
        let shown_as = match self {
            Form::U64 | Form::U128 | Form::I128 => ColumnType::Numeric,
            Form::RawText => ColumnType::Text,
            Form::Usual | Form::Bytes(_) | Form::Raw => ColumnType::Bytea,
        };
        Column::new(name, shown_as).with_form(self)
    }
}
