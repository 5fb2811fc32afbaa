//! One column's fields into values.
//!
//! Invariant: a column has one decimal mark and one date order. The first value that can be read
//! only one way settles them. If a value that means two things comes before then, the table's other
//! columns settle them, or it is an error.

use highkey_key::{ColumnType, Value};

use crate::error::{InputError, Result, quoted};
use crate::exact::is_exact;
use crate::note::null_option;
use crate::number::without_zero_fraction;
use crate::rows::{Field, Form};
use crate::style::{Conventions, Style, is_null_marker, read_standard};
use crate::{Note, Options};

/// Reads one field of every row as one type.
pub(crate) struct Cell {
    pub(crate) field: usize,
    pub(crate) name: String,
    column_type: ColumnType,
    style: Option<Style>,
    /// Whether the user should hear of the style.
    notable: bool,
    /// The style of the other columns.
    usual: Option<Style>,
    semicolons: bool,
    scratch: String,
    spaces: Option<u64>,
    quoted_empty: Option<u64>,
    rounded: Option<Note>,
}

impl Cell {
    pub(crate) fn new(
        field: usize,
        name: String,
        column_type: ColumnType,
        conventions: &Conventions,
        options: &Options,
    ) -> Self {
        Self {
            field,
            name,
            column_type,
            style: Style::choices(column_type).and_then(|[style, _]| style.given(options)),
            notable: false,
            usual: Style::choices(column_type).and_then(|styles| conventions.among(styles)),
            semicolons: conventions.semicolons,
            scratch: String::new(),
            spaces: None,
            quoted_empty: None,
            rounded: None,
        }
    }

    pub(crate) fn settle(&mut self, style: Style) {
        if self.style.is_none() {
            self.style = Some(style);
            self.notable = style != Style::POINT;
        }
    }

    /// What `text` means in each style. Numbers are read as floats whatever the column's type, or an
    /// integer column would take `1.234` for proof of a thousands point.
    fn readings(&mut self, styles: [Style; 2], text: &str) -> [Option<Value<'static>>; 2] {
        let wide = if styles == Style::NUMBERS { ColumnType::Float8 } else { self.column_type };
        styles.map(|style| style.read(wide, text, &mut self.scratch))
    }

    /// Settles the style if `text` can be read in only one.
    pub(crate) fn learn(&mut self, text: &str) {
        let (None, Some(styles)) = (self.style, Style::choices(self.column_type)) else { return };
        match self.readings(styles, text.trim()) {
            [Some(_), None] => self.settle(styles[0]),
            [None, Some(_)] => self.settle(styles[1]),
            _ => {}
        }
    }

    /// Reads one field as the column's type. The first number that is rounded, and the first quoted
    /// empty field that becomes NULL, are kept for the notes.
    #[inline]
    pub(crate) fn read<'a>(
        &mut self,
        field: Field<'a>,
        line: u64,
        null: &[String],
    ) -> Result<Value<'a>> {
        let is_marker = |text: &str| null.iter().any(|marker| marker == text);
        if matches!(self.column_type, ColumnType::Text | ColumnType::Bytea) {
            return match field.form {
                Form::Null => Ok(Value::Null),
                Form::Bare if field.text.is_empty() => Ok(Value::Null),
                form if form != Form::Quoted && is_marker(field.text) => Ok(Value::Null),
                _ => self.read_string(field, line),
            };
        }
        let text = field.text.trim();
        if text.is_empty() || is_marker(text) {
            if text.is_empty() && matches!(field.form, Form::Quoted | Form::String) {
                self.quoted_empty.get_or_insert(line);
            }
            return Ok(Value::Null);
        }
        let value = self.read_value(text, field.form)?;
        if self.rounded.is_none() && !is_exact(&value, text) {
            let (column, stored) = (self.name.clone(), value.to_string());
            self.rounded = Some(Note::Rounded { column, line, value: text.to_owned(), stored });
        }
        Ok(value)
    }

    #[inline]
    fn read_string<'a>(&mut self, field: Field<'a>, line: u64) -> Result<Value<'a>> {
        if field.form == Form::Bare && field.text.trim_ascii().len() != field.text.len() {
            self.spaces.get_or_insert(line);
        }
        if field.form == Form::Binary
            && self.column_type == ColumnType::Text
            && let Some(Value::Bytea(bytes)) = Value::try_parse(ColumnType::Bytea, field.text)
        {
            let text = String::from_utf8(bytes.into_owned()).map(|text| Value::Text(text.into()));
            return text
                .map_err(|_| InputError::new("the bytes are not UTF-8; read them as :bytea"));
        }
        Value::parse(self.column_type, field.text).map_err(InputError::new)
    }

    #[inline]
    fn read_value<'a>(&mut self, text: &'a str, form: Form) -> Result<Value<'a>> {
        let column_type = self.column_type;
        match form {
            Form::Literal => read_standard(column_type, text).ok_or_else(|| self.invalid(text)),
            Form::Binary => {
                let digits = text.strip_prefix(r"\x").filter(|_| column_type == ColumnType::Uuid);
                Value::try_parse(column_type, digits.unwrap_or(text))
                    .ok_or_else(|| self.invalid(text))
            }
            _ => {
                // A point is the only mark of the standard spellings that a style can read otherwise.
                let standard = !text.contains('.') || self.style == Some(Style::POINT);
                let value = standard.then(|| Value::try_parse(column_type, text)).flatten();
                value.map_or_else(|| self.read_styled(text), Ok)
            }
        }
    }

    fn read_styled(&mut self, text: &str) -> Result<Value<'static>> {
        let Some(styles) = Style::choices(self.column_type) else { return Err(self.refusal(text)) };
        self.learn(text);
        if self.style.is_none() {
            self.resolve(styles, text)?;
        }
        let style = self.style.unwrap_or(styles[0]);
        style.read(self.column_type, text, &mut self.scratch).ok_or_else(|| self.refusal(text))
    }

    /// Deals with a value that means two things, when nothing else has settled the style.
    fn resolve(&mut self, styles: [Style; 2], text: &str) -> Result<()> {
        let [Some(a), Some(b)] = self.readings(styles, text) else { return Ok(()) };
        if a == b {
            return Ok(());
        }
        // `1.234` is a fraction and `01.02.2024` is in February, unless there is a sign that a point
        // groups thousands.
        let in_doubt =
            styles == Style::NUMBERS && (self.semicolons || self.usual == Some(Style::COMMA));
        if !in_doubt && text.split(' ').next().is_some_and(|start| start.contains('.')) {
            self.settle(styles[0]);
            self.notable |= self.semicolons;
        } else if let Some(usual) = self.usual {
            (self.style, self.notable) = (Some(usual), true);
        } else {
            let ([first, second], text) = (styles.map(Style::option), quoted(text));
            return Err(InputError::new(format!(
                "{text} is ambiguous: it is {a} with {first}, and {b} with {second}"
            )));
        }
        Ok(())
    }

    #[cold]
    fn refusal(&mut self, text: &str) -> InputError {
        let column_type = self.column_type;
        let mut styles = Style::choices(column_type).into_iter().flatten();
        let other = styles.find(|style| style.read(column_type, text, &mut self.scratch).is_some());
        if let (Some(other), Some(style)) = (other, self.style) {
            let (text, other, style) = (quoted(text), other.option(), style.option());
            return InputError::new(format!(
                "{text} needs {other}, but the column is read with {style}"
            ));
        }
        self.invalid(text)
    }

    #[cold]
    fn invalid(&self, text: &str) -> InputError {
        let column_type = self.column_type;
        let remedy = if is_null_marker(text) {
            format!("if it means a missing value, pass {}", null_option(text))
        } else {
            "correct it, or give the column another type, such as :text".to_owned()
        };
        match Value::parse(column_type, text) {
            Err(error) => InputError::new(format!("{error}; {remedy}")),
            Ok(_) => {
                InputError::new(format!("{} is not a valid {column_type}; {remedy}", quoted(text)))
            }
        }
    }

    pub(crate) fn notes(&self) -> impl Iterator<Item = Note> {
        let column = || self.name.clone();
        let style = self.style.filter(|_| self.notable).map(|style| match style {
            Style::Number(decimal) => Note::Decimal { column: column(), decimal },
            Style::Date(order) => Note::DateOrder { column: column(), order },
        });
        let spaces = self.spaces.map(|line| Note::Spaces { column: column(), line });
        let quoted_empty =
            self.quoted_empty.map(|line| Note::QuotedEmpty { column: column(), line });
        [style, spaces, quoted_empty, self.rounded.clone()].into_iter().flatten()
    }
}

/// Reads a row id: an integer, or PostgreSQL's `(block,offset)`.
pub(crate) fn parse_tid(text: &str) -> Result<u64> {
    const TUPLES_PER_BLOCK: u64 = 291;
    let pair = || {
        let (block, offset) = text.trim().strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
        let (block, offset) =
            (block.trim().parse::<u32>().ok()?, offset.trim().parse::<u64>().ok()?);
        (1..=TUPLES_PER_BLOCK)
            .contains(&offset)
            .then(|| u64::from(block) * TUPLES_PER_BLOCK + offset - 1)
    };
    without_zero_fraction(text.trim()).parse().ok().or_else(pair).ok_or_else(|| {
        InputError::new(format!(
            "{} is not a row id; --tid needs integers from 0, or (block,offset) with an offset \
             from 1 to {TUPLES_PER_BLOCK}",
            quoted(text)
        ))
    })
}
