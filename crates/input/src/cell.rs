//! One column's fields into values.
//!
//! Invariant: a column has one decimal mark and one date order. The first value that can be read
//! only one way settles them; a value that means two things before then is an error.

use highkey_key::{ColumnType, Value};

use crate::error::{InputError, Result, quoted};
use crate::note::null_option;
use crate::record::Field;
use crate::{DateOrder, Decimal, Note, Options, date, number};

/// One of the two ways to write numbers, or dates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    Number(Decimal),
    Date(DateOrder),
}

impl Style {
    pub(crate) const NUMBERS: [Self; 2] =
        [Self::Number(Decimal::Point), Self::Number(Decimal::Comma)];
    pub(crate) const DATES: [Self; 2] =
        [Self::Date(DateOrder::DayFirst), Self::Date(DateOrder::MonthFirst)];

    fn choices(column_type: ColumnType) -> Option<[Self; 2]> {
        use ColumnType::*;
        match column_type {
            Int2 | Int4 | Int8 | Float4 | Float8 => Some(Self::NUMBERS),
            Date | Timestamp | TimestampTz => Some(Self::DATES),
            Bool | Uuid | Text | Bytea => None,
            _ => unreachable!("every column type is listed above"),
        }
    }

    /// The style of this kind that the options insist on.
    pub(crate) fn given(self, options: &Options) -> Option<Self> {
        match self {
            Self::Number(_) => options.decimal.map(Self::Number),
            Self::Date(_) => options.date_order.map(Self::Date),
        }
    }

    pub(crate) fn respell<'a>(self, text: &'a str, scratch: &'a mut String) -> Option<&'a str> {
        match self {
            Self::Number(decimal) => number::respell(text, decimal, scratch),
            Self::Date(order) => date::respell(text, order, scratch),
        }
    }

    fn read(
        self,
        column_type: ColumnType,
        text: &str,
        scratch: &mut String,
    ) -> Option<Value<'static>> {
        let mut text = self.respell(text, scratch)?;
        if matches!(column_type, ColumnType::Int2 | ColumnType::Int4 | ColumnType::Int8) {
            text = number::without_zero_fraction(text);
        }
        Value::try_parse(column_type, text).map(Value::into_owned)
    }

    fn option(self) -> &'static str {
        match self {
            Self::Number(Decimal::Point) => "--decimal point",
            Self::Number(Decimal::Comma) => "--decimal comma",
            Self::Date(DateOrder::DayFirst) => "--date-order dmy",
            Self::Date(DateOrder::MonthFirst) => "--date-order mdy",
        }
    }
}

/// Whether `text` is a common way to say that a value is missing.
pub(crate) fn is_null_marker(text: &str) -> bool {
    const MARKERS: [&str; 10] = ["NA", "N/A", "#N/A", "NULL", "\\N", "None", "nil", "-", ".", "?"];
    text.len() <= 4 && MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
}

/// Reads one field of every row as one type.
pub(crate) struct Cell {
    pub(crate) field: usize,
    pub(crate) name: String,
    column_type: ColumnType,
    style: Option<Style>,
    /// Whether the user should hear of the style.
    notable: bool,
    semicolons: bool,
    scratch: String,
    spaces: Option<u64>,
    quoted_empty: Option<u64>,
}

impl Cell {
    pub(crate) fn new(
        field: usize,
        name: String,
        column_type: ColumnType,
        delimiter: u8,
        options: &Options,
    ) -> Self {
        Self {
            field,
            name,
            column_type,
            style: Style::choices(column_type).and_then(|[style, _]| style.given(options)),
            notable: false,
            semicolons: delimiter == b';',
            scratch: String::new(),
            spaces: None,
            quoted_empty: None,
        }
    }

    pub(crate) fn settle(&mut self, style: Style) {
        if self.style.is_none() {
            self.style = Some(style);
            self.notable = style != Style::Number(Decimal::Point);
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

    #[inline]
    pub(crate) fn read<'a>(
        &mut self,
        field: Field<'a>,
        line: u64,
        null: &[String],
    ) -> Result<Value<'a>> {
        let is_null = |text: &str| text.is_empty() || null.iter().any(|marker| marker == text);
        if matches!(self.column_type, ColumnType::Text | ColumnType::Bytea) {
            if !field.quoted && is_null(field.text) {
                return Ok(Value::Null);
            }
            if !field.quoted && field.text.trim_ascii().len() != field.text.len() {
                self.spaces.get_or_insert(line);
            }
            return Value::parse(self.column_type, field.text).map_err(InputError::new);
        }
        let text = field.text.trim();
        if is_null(text) {
            if field.quoted && text.is_empty() {
                self.quoted_empty.get_or_insert(line);
            }
            return Ok(Value::Null);
        }
        // A point is the only mark of the standard spellings that a style can read another way.
        let standard = !text.contains('.') || self.style == Some(Style::Number(Decimal::Point));
        match standard.then(|| Value::try_parse(self.column_type, text)).flatten() {
            Some(value) => Ok(value),
            None => self.read_styled(text),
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
        match self.readings(styles, text) {
            [Some(a), Some(b)] if a != b => {
                // `1.234` is a fraction and `01.02.2024` is in February, nearly everywhere. But
                // semicolons come from the places where that point groups thousands.
                let in_doubt = self.semicolons && styles == Style::NUMBERS;
                if !in_doubt && text.split(' ').next().is_some_and(|start| start.contains('.')) {
                    self.settle(styles[0]);
                    self.notable |= self.semicolons;
                    return Ok(());
                }
                let ([first, second], text) = (styles.map(Style::option), quoted(text));
                Err(InputError::new(format!(
                    "{text} is ambiguous: it is {a} with {first}, and {b} with {second}"
                )))
            }
            _ => Ok(()),
        }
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
        [style, spaces, quoted_empty].into_iter().flatten()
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
    text.trim().parse().ok().or_else(pair).ok_or_else(|| {
        InputError::new(format!(
            "{} is not a row id; --tid needs integers from 0, or (block,offset) with an offset \
             from 1 to {TUPLES_PER_BLOCK}",
            quoted(text)
        ))
    })
}
