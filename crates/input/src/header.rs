//! Column names, and finding the field that a name or number means.

use highkey_key::{ColumnType, Value};

use crate::error::{InputError, Result, quoted};

pub(crate) struct Header {
    names: Vec<String>,
    numbered: bool,
    /// What to say when a name is not found.
    advice: &'static str,
}

impl Header {
    pub(crate) fn named(fields: &[String]) -> Self {
        let names = fields.iter().map(|name| name.trim().to_owned()).collect();
        let advice = match fields {
            [_] => "if that is not the header, set --delimiter or --skip-lines",
            _ => "if that is not the header, set --skip-lines",
        };
        Self { names, numbered: false, advice }
    }

    pub(crate) fn numbered(width: usize) -> Self {
        Self { names: vec![String::new(); width], numbered: true, advice: "" }
    }

    pub(crate) fn with_advice(self, advice: &'static str) -> Self {
        Self { advice, ..self }
    }

    pub(crate) fn len(&self) -> usize {
        self.names.len()
    }

    pub(crate) fn ends_unnamed(&self) -> bool {
        !self.numbered && self.names.last().is_some_and(String::is_empty)
    }

    /// A name by which `find` gives this field again: its own, or else its number.
    pub(crate) fn name(&self, field: usize) -> String {
        let name = &self.names[field];
        let unique = !name.is_empty() && self.matches(name) == [field];
        if unique { name.clone() } else { (field + 1).to_string() }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        !self.matches(name).is_empty()
    }

    /// The fields with exactly this name or, if there is none, with nearly this name.
    fn matches(&self, name: &str) -> Vec<usize> {
        let fields = |same: &dyn Fn(&str) -> bool| -> Vec<_> {
            (0..self.len()).filter(|&field| same(&self.names[field])).collect()
        };
        let (exact, folded) = (fields(&|other| other == name), fold(name));
        if exact.is_empty() && !folded.is_empty() {
            fields(&|other| fold(other) == folded)
        } else {
            exact
        }
    }

    /// The field that `name` means, among the first `width`.
    pub(crate) fn find(&self, name: &str, width: usize) -> Result<usize> {
        let width = width.min(self.len());
        let cause = match (&self.matches(name)[..], name.parse::<usize>()) {
            (&[field], _) if field < width => return Ok(field),
            ([], Ok(number)) if (1..=width).contains(&number) => return Ok(number - 1),
            ([a, b, ..], _) => format!(
                "columns {} and {} are both called {}; give the number in place of the name",
                a + 1,
                b + 1,
                quoted(name)
            ),
            (_, Ok(_)) => format!("there is no column {name}: they are numbered from 1 to {width}"),
            _ if self.numbered => format!(
                "there is no column {}: with --no-header, columns are numbered from 1 to {width}",
                quoted(name)
            ),
            _ => format!("there is no column {}; {}", quoted(name), self.listing()),
        };
        Err(InputError::new(cause))
    }

    fn listing(&self) -> String {
        const SHOWN: usize = 40;
        let names: Vec<_> = self.names.iter().take(SHOWN).map(|name| quoted(name)).collect();
        let more = if self.len() > SHOWN { ", ..." } else { "" };
        format!("the table has {}{more} ({})", names.join(", "), self.advice)
    }

    /// Refuses a header that is probably the first row, which would otherwise be lost.
    pub(crate) fn refuse_data(&self) -> Result<()> {
        let is_value = |name: &&String| {
            let parses = |column_type| Value::try_parse(column_type, name).is_some();
            name.contains(|c: char| c.is_ascii_digit())
                && [ColumnType::Float8, ColumnType::TimestampTz, ColumnType::Uuid]
                    .into_iter()
                    .any(parses)
        };
        let Some(value) = self.names.iter().find(is_value) else { return Ok(()) };
        Err(InputError::new(format!(
            "the first row holds {}, so it may be data; if it is, pass --no-header and number the \
             columns, and if it is the header, pass --skip-lines with the number of lines above it",
            quoted(value)
        )))
    }
}

/// A name without its letter case, its spacing, or the `#` that comments a header out.
fn fold(name: &str) -> String {
    let words = name.trim_start_matches('#').split(|c: char| c.is_whitespace() || c == '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").to_lowercase()
}
