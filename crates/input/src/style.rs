//! The two ways to write numbers and the two ways to write dates, and which of them a table shows.

use std::net::Ipv4Addr;

use highkey_key::{ColumnType, Value};

use crate::rows::Rows;
use crate::{DateOrder, Decimal, Options, date, number};

/// Whether `text` is a common way to say that a value is missing.
pub(crate) fn is_null_marker(text: &str) -> bool {
    const MARKERS: [&str; 10] = ["NA", "N/A", "#N/A", "NULL", "\\N", "None", "nil", "-", ".", "?"];
    text.len() <= 4 && MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
}

/// One of the two ways to write numbers, or dates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    Number(Decimal),
    Date(DateOrder),
}

impl Style {
    pub(crate) const POINT: Self = Self::Number(Decimal::Point);
    pub(crate) const COMMA: Self = Self::Number(Decimal::Comma);
    pub(crate) const NUMBERS: [Self; 2] = [Self::POINT, Self::COMMA];
    pub(crate) const DATES: [Self; 2] =
        [Self::Date(DateOrder::DayFirst), Self::Date(DateOrder::MonthFirst)];

    pub(crate) fn choices(column_type: ColumnType) -> Option<[Self; 2]> {
        use ColumnType::*;
        match column_type {
            Int2 | Int4 | Int8 | Float4 | Float8 | Numeric => Some(Self::NUMBERS),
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

    pub(crate) fn read(
        self,
        column_type: ColumnType,
        text: &str,
        scratch: &mut String,
    ) -> Option<Value<'static>> {
        read_standard(column_type, self.respell(text, scratch)?).map(Value::into_owned)
    }

    pub(crate) fn option(self) -> &'static str {
        match self {
            Self::Number(Decimal::Point) => "--decimal point",
            Self::Number(Decimal::Comma) => "--decimal comma",
            Self::Date(DateOrder::DayFirst) => "--date-order dmy",
            Self::Date(DateOrder::MonthFirst) => "--date-order mdy",
        }
    }
}

/// Reads the standard spelling. An integer may be written as a float, and a date as its midnight,
/// since that is how pandas and spreadsheets keep them.
pub(crate) fn read_standard(column_type: ColumnType, text: &str) -> Option<Value<'_>> {
    use ColumnType::*;
    const MICROS_PER_DAY: i64 = 86_400_000_000;
    Value::try_parse(column_type, text).or_else(|| match column_type {
        Int2 | Int4 | Int8 => Value::try_parse(column_type, number::without_zero_fraction(text)),
        Date => match Value::try_parse(Timestamp, text)? {
            Value::Timestamp(micros) if micros % MICROS_PER_DAY == 0 => {
                (micros / MICROS_PER_DAY).try_into().ok().map(Value::Date)
            }
            _ => None,
        },
        _ => None,
    })
}

/// Whether `text` could be a number with points between its thousands, but more likely is not.
pub(crate) fn is_address(text: &str) -> bool {
    text.len() >= "1.100.100.100".len() && text.parse::<Ipv4Addr>().is_ok()
}

/// The styles that a table's columns show. They decide for a column whose own values do not.
pub(crate) struct Conventions {
    shown: Vec<Style>,
    /// Semicolons come from the places where a point groups thousands.
    pub(crate) semicolons: bool,
    commas: bool,
}

impl Conventions {
    /// What the first rows show, in all their columns.
    pub(crate) fn of(rows: &dyn Rows, options: &Options) -> Self {
        let (semicolons, commas) = (rows.delimiter() == b';', rows.delimiter() == b',');
        let mut conventions = Self { shown: Vec::new(), semicolons, commas };
        let is_value = |text: &&str| {
            !text.is_empty() && !is_null_marker(text) && !options.null.iter().any(|it| it == text)
        };
        let scratch = &mut String::new();
        for field in 0..rows.header().len() {
            let texts = rows.sample().iter().filter_map(|row| Some(row.get(field)?.trim()));
            let texts = texts.filter(is_value).filter(|text| !is_address(text));
            for (styles, widest) in
                [(Style::NUMBERS, ColumnType::Float8), (Style::DATES, ColumnType::TimestampTz)]
            {
                let mut reads_all = |style: Style| {
                    texts.clone().all(|it| style.read(widest, it, scratch).is_some())
                };
                match styles.map(&mut reads_all) {
                    [true, false] => conventions.add(styles[0]),
                    [false, true] => conventions.add(styles[1]),
                    _ => {}
                }
            }
        }
        conventions
    }

    pub(crate) fn add(&mut self, style: Style) {
        self.shown.push(style);
    }

    /// The one of `styles` that some column shows, if none shows the other. Between commas, `"1,5"`
    /// is as likely a list, so it speaks only for its own column.
    pub(crate) fn among(&self, styles: [Style; 2]) -> Option<Style> {
        let mut shown = styles.into_iter().filter(|style| self.shown.contains(style));
        let only = shown.next().filter(|_| shown.next().is_none());
        only.filter(|&style| !(self.commas && style == Style::COMMA))
    }
}
