//! Chooses a column's type from all of its values.
//!
//! Invariant: a type other than text is chosen only if every value reads as it and none loses
//! anything by that. `007`, `+44` and integers too long for the type therefore stay text.

use highkey_key::{ColumnType, Value};

use crate::cell::{Style, is_null_marker};
use crate::number::without_zero_fraction;
use crate::record::Field;
use crate::{Note, Options};

/// A guess is dropped once this many values, and most of those seen, are against it.
const PATIENCE: u64 = 50;

#[derive(Clone, Copy)]
enum Family {
    Styled(Style),
    Bool,
    Uuid,
}

/// The evidence for and against one way to read the column.
struct Guess {
    family: Family,
    /// The narrowest type that holds every value that fits.
    column_type: Option<ColumnType>,
    /// Some integer has more digits than a float keeps.
    long_integers: bool,
    /// Values that fit, other than words such as `NaN` and `infinity`, which prove nothing.
    fits: u64,
    misfits: u64,
    /// Misfits such as `(12)` and `12-`, which suggest a number but could be codes.
    near: u64,
    first_misfit: Option<(u64, String)>,
}

/// What has been seen of one column.
pub(crate) struct Survey {
    pub(crate) field: usize,
    guesses: Vec<Guess>,
    markers: Vec<String>,
    first: Option<String>,
    /// Whether every value so far is a number with a unit, or a date with a short year.
    units: bool,
    short_years: bool,
    /// Whether every value so far is an integer, perhaps written as `12.0`.
    whole: bool,
    scratch: String,
}

pub(crate) struct Verdict {
    pub(crate) column_type: ColumnType,
    /// Set if the values allow only one.
    pub(crate) style: Option<Style>,
    /// Why a column that nearly has another type does not.
    pub(crate) note: Option<Note>,
}

impl Survey {
    pub(crate) fn new(field: usize, options: &Options) -> Self {
        let styles = Style::NUMBERS.into_iter().chain(Style::DATES);
        let allowed =
            styles.filter(|style| style.given(options).is_none_or(|given| given == *style));
        let guesses =
            allowed.map(Family::Styled).chain([Family::Bool, Family::Uuid]).map(|family| Guess {
                family,
                column_type: None,
                long_integers: false,
                fits: 0,
                misfits: 0,
                near: 0,
                first_misfit: None,
            });
        Self {
            field,
            guesses: guesses.collect(),
            markers: Vec::new(),
            first: None,
            units: true,
            short_years: true,
            whole: true,
            scratch: String::new(),
        }
    }

    /// Whether the column is text, whatever follows.
    pub(crate) fn is_settled(&self) -> bool {
        self.guesses.is_empty()
    }

    pub(crate) fn observe(&mut self, field: Field<'_>, line: u64, null: &[String]) {
        let text = field.text.trim();
        if self.is_settled() || text.is_empty() || null.iter().any(|marker| marker == text) {
            return;
        }
        if !text.as_bytes()[0].is_ascii_digit() && is_null_marker(text) {
            if !self.markers.iter().any(|marker| marker == text) {
                self.markers.push(text.to_owned());
            }
            return;
        }
        self.first.get_or_insert_with(|| text.to_owned());
        self.units = self.units && has_unit(text);
        self.short_years = self.short_years && has_short_year(text);
        self.whole = self.whole && without_zero_fraction(text).parse::<i64>().is_ok();
        self.guesses.retain_mut(|guess| {
            if guess.admit(text, &mut self.scratch).is_none() {
                guess.misfits += 1;
                guess.near += u64::from(
                    matches!(guess.family, Family::Styled(Style::Number(_)))
                        && is_accountants_negative(text),
                );
                guess.first_misfit.get_or_insert_with(|| (line, text.to_owned()));
            }
            guess.misfits < PATIENCE || guess.is_mostly_right()
        });
    }

    pub(crate) fn verdict(self, column: String) -> Verdict {
        let text = |note| Verdict { column_type: ColumnType::Text, style: None, note };
        let plausible =
            || self.guesses.iter().filter(|guess| guess.fits > 0 && guess.is_mostly_right());
        let Some(best @ &Guess { column_type: Some(otherwise), .. }) =
            plausible().min_by_key(|g| g.misfits)
        else {
            return text(match self.first.clone() {
                Some(value) if self.units => Some(Note::Units { column, value }),
                Some(value) if self.short_years => Some(Note::ShortYears { column, value }),
                _ => None,
            });
        };
        if let Some((line, value)) = best.first_misfit.clone() {
            return text(Some(Note::Misfits {
                column,
                otherwise,
                count: best.misfits,
                line,
                value,
            }));
        }
        if !self.markers.is_empty() {
            return text(Some(Note::NullMarkers {
                column,
                markers: self.markers.clone(),
                otherwise,
            }));
        }
        let mut perfect = plausible().filter(|guess| guess.misfits == 0).skip(1);
        match (best.family, perfect.next()) {
            (Family::Styled(style), None) => {
                let needless_float = self.whole && otherwise == ColumnType::Float8;
                let note = needless_float.then_some(Note::WholeNumbers { column });
                Verdict { column_type: otherwise, style: Some(style), note }
            }
            // With the style open, the type must hold either reading, or the doubt would go unseen.
            (_, rival) => {
                let column_type =
                    rival.and_then(|guess| guess.column_type).unwrap_or(otherwise).max(otherwise);
                Verdict { column_type, style: None, note: None }
            }
        }
    }
}

impl Guess {
    fn is_mostly_right(&self) -> bool {
        self.fits + self.near >= self.misfits
    }

    /// Widens the type to hold `text`, or gives `None` if no type of the family can.
    fn admit(&mut self, text: &str, scratch: &mut String) -> Option<()> {
        use ColumnType::*;
        let (found, long) = match self.family {
            // `555 123 456` is as likely a telephone number.
            Family::Styled(Style::Number(_))
                if text.contains(' ') && !text.contains([',', '.']) =>
            {
                return None;
            }
            Family::Styled(style @ Style::Number(_)) => number_type(style.respell(text, scratch)?)?,
            Family::Styled(style) => {
                (time_type(style.respell(text, scratch)?, self.column_type)?, false)
            }
            Family::Bool => (is_bool(text).then_some(Bool)?, false),
            Family::Uuid => {
                (Value::try_parse(Uuid, text).filter(|_| text.len() == 36).map(|_| Uuid)?, false)
            }
        };
        let widest = match (self.column_type.unwrap_or(found), found) {
            // Times with no zone, among times that have one, are in a zone that we cannot know.
            (Date | Timestamp, TimestampTz) | (TimestampTz, Date | Timestamp) => return None,
            (known, found) => known.max(found),
        };
        if widest == Float8 && (long || self.long_integers) {
            return None;
        }
        self.column_type = Some(widest);
        self.long_integers |= long;
        self.fits +=
            u64::from(matches!(found, Bool | Uuid) || text.bytes().any(|b| b.is_ascii_digit()));
        Some(())
    }
}

/// Whether `text` is like `12.5 kg`, `40%` or `$3`.
fn has_unit(text: &str) -> bool {
    let spaced =
        text.rsplit_once(' ').filter(|(_, unit)| unit.len() <= 4).map(|(number, _)| number);
    let number = spaced.unwrap_or_else(|| text.trim_matches(['$', '€', '£', '¥', '%']));
    let numeric = |byte: u8| byte.is_ascii_digit() || b"-.,".contains(&byte);
    number.len() < text.len() && number.bytes().all(numeric)
}

/// Whether `text` begins like `31/01/24`.
fn has_short_year(text: &str) -> bool {
    let parts = text.split(' ').next().unwrap_or(text).split(['/', '-']);
    parts.clone().count() == 3
        && parts.clone().all(|part| part.len() <= 2 && part.parse::<u8>().is_ok())
}

fn is_accountants_negative(text: &str) -> bool {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    bracketed.or(text.strip_suffix('-')).is_some_and(|number| number.parse::<f64>().is_ok())
}

fn is_bool(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

/// The narrowest type for a number, and whether it is an integer that a float would round.
fn number_type(text: &str) -> Option<(ColumnType, bool)> {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if matches!(unsigned, [b'+', ..] | [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    if !unsigned.iter().all(u8::is_ascii_digit) {
        return Value::try_parse(ColumnType::Float8, text).map(|_| (ColumnType::Float8, false));
    }
    let number: i64 = text.parse().ok()?;
    let narrowest = if i32::try_from(number).is_ok() { ColumnType::Int4 } else { ColumnType::Int8 };
    Some((narrowest, number.unsigned_abs() > 1 << f64::MANTISSA_DIGITS))
}

fn time_type(text: &str, known: Option<ColumnType>) -> Option<ColumnType> {
    if text.ends_with("infinity") && known.is_some() {
        return known.filter(|&known| Value::try_parse(known, text).is_some());
    }
    let types = [ColumnType::Date, ColumnType::Timestamp, ColumnType::TimestampTz];
    types.into_iter().find(|&column_type| Value::try_parse(column_type, text).is_some())
}
