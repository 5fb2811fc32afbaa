//! Chooses a column's type from all of its values.
//!
//! Invariant: a type other than text is chosen only if every value reads as it and none loses
//! anything by that. `007`, `+44`, and numbers and times with more digits than the type keeps
//! therefore stay text.

use highkey_key::{ColumnType, Value};

use crate::date::is_infinity;
use crate::exact::is_exact;
use crate::number::without_zero_fraction;
use crate::rows::{Field, Form};
use crate::style::{Conventions, Style, is_address, is_null_marker};
use crate::{Note, Options};

/// A guess is dropped once this many values, and most of those seen, are against it.
const MISFITS_TO_DROP: u64 = 50;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Styled(Style),
    Bool,
    /// `t` and `f`, as PostgreSQL writes truth values.
    Letter,
    Uuid,
    Bytea,
}

/// The evidence for and against one way to read the column.
struct Guess {
    family: Family,
    /// The narrowest type that holds every value that fits.
    column_type: Option<ColumnType>,
    /// The first value that the family's widest type, a float or a timestamp, does not hold exactly.
    first_inexact: Option<(u64, String)>,
    /// Values that fit, other than words such as `NaN` and `infinity`, which prove nothing.
    fits: u64,
    misfits: u64,
    /// Misfits such as `(12)` and `12-`, which suggest a number but could be codes.
    near: u64,
    first_misfit: Option<(u64, String)>,
}

/// What has been seen of one column.
pub(crate) struct ColumnStats {
    pub(crate) field: usize,
    guesses: Vec<Guess>,
    markers: Vec<String>,
    first: Option<String>,
    /// Whether every value so far is a number with a unit, or a date with a short year.
    units: bool,
    short_years: bool,
    /// Whether every value so far is an integer, perhaps written as `12.0`.
    whole: bool,
    /// Whether every value so far is written as a number, and the first that no type would keep.
    numerals: bool,
    altered: Option<String>,
    /// Whether there are two different values.
    varied: bool,
    /// Whether the file calls some value a string, other than the words for what JSON cannot write.
    strings: bool,
    scratch: String,
}

pub(crate) struct Inferred {
    pub(crate) column_type: ColumnType,
    /// Set if the values allow only one.
    pub(crate) style: Option<Style>,
    /// Why a column that nearly has another type does not.
    pub(crate) note: Option<Note>,
}

impl ColumnStats {
    pub(crate) fn new(field: usize, options: &Options) -> Self {
        let styles = Style::NUMBERS.into_iter().chain(Style::DATES);
        let allowed =
            styles.filter(|style| style.given(options).is_none_or(|given| given == *style));
        let guesses = allowed
            .map(Family::Styled)
            .chain([Family::Bool, Family::Letter, Family::Uuid, Family::Bytea])
            .map(|family| Guess {
                family,
                column_type: None,
                first_inexact: None,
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
            numerals: true,
            altered: None,
            varied: false,
            strings: false,
            scratch: String::new(),
        }
    }

    /// Whether the column is text, whatever follows.
    pub(crate) fn is_settled(&self) -> bool {
        self.guesses.is_empty()
    }

    /// Tries one value against each type that the column may still have. NULLs, and words that look
    /// like them, count against none.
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
        self.varied |= self.first.get_or_insert_with(|| text.to_owned()) != text;
        self.strings |= field.form == Form::String && text != "NaN" && !is_infinity(text);
        self.units = self.units && has_unit(text);
        self.short_years = self.short_years && has_short_year(text);
        self.whole = self.whole && without_zero_fraction(text).parse::<i64>().is_ok();
        let mut is_number = false;
        self.guesses.retain_mut(|guess| {
            let fits = guess.admit(Field { text, ..field }, line, &mut self.scratch).is_some();
            is_number |= fits && guess.is_numeric();
            if !fits {
                guess.misfits += 1;
                guess.near += u64::from(guess.is_numeric() && is_accountants_negative(text));
                guess.first_misfit.get_or_insert_with(|| (line, text.to_owned()));
            }
            // A column of `f` and `m` is not nearly one of truth values.
            (fits || guess.family != Family::Letter)
                && (guess.misfits < MISFITS_TO_DROP || guess.is_mostly_right())
        });
        if !is_number && self.numerals {
            self.numerals = text.replace(' ', "").parse::<f64>().is_ok();
            self.altered.get_or_insert_with(|| text.to_owned());
        }
    }

    /// The only style in which every value can be read, if there is one.
    pub(crate) fn style(&self) -> Option<Style> {
        let mut perfect = self.plausible().filter(|guess| guess.misfits == 0);
        match (perfect.next()?.family, perfect.next()) {
            (Family::Styled(style), None) => Some(style),
            _ => None,
        }
    }

    fn plausible(&self) -> impl Iterator<Item = &Guess> {
        self.guesses.iter().filter(|guess| guess.fits > 0 && guess.is_mostly_right())
    }

    /// The type that the fewest values are against, or text if none is plausible or there is an
    /// objection to it.
    pub(crate) fn verdict(&self, column: String, conventions: &Conventions) -> Inferred {
        let text = |note| Inferred { column_type: ColumnType::Text, style: None, note };
        let Some(best @ &Guess { column_type: Some(otherwise), .. }) =
            self.plausible().min_by_key(|guess| guess.misfits)
        else {
            return text(self.likeness(column));
        };
        if let Some(note) = self.objection(best, otherwise, column.clone()) {
            return text(Some(note));
        }
        if let Some(style) = self.style() {
            let needless_float = self.whole && otherwise == ColumnType::Float8;
            let note = needless_float.then_some(Note::WholeNumbers { column });
            return Inferred { column_type: otherwise, style: Some(style), note };
        }
        // With the style open, the type must hold either reading, or the doubt would go unseen.
        let usual = conventions.among(Style::NUMBERS).map(Family::Styled);
        let perfect = || self.plausible().filter(|guess| guess.misfits == 0);
        let chosen = perfect().find(|guess| Some(guess.family) == usual);
        let column_type = match chosen {
            Some(guess) => guess.column_type,
            None => perfect().filter_map(|guess| guess.column_type).max(),
        };
        Inferred { column_type: column_type.unwrap_or(otherwise), style: None, note: None }
    }

    /// What a column that has no other type looks like.
    fn likeness(&self, column: String) -> Option<Note> {
        match (self.first.clone()?, self.altered.clone()) {
            (_, Some(value)) if self.numerals => Some(Note::Numerals { column, value }),
            (value, _) if self.units => Some(Note::Units { column, value }),
            (value, _) if self.short_years => Some(Note::ShortYears { column, value }),
            _ => None,
        }
    }

    /// Why the column cannot be `otherwise`, the type of its `best` guess.
    fn objection(&self, best: &Guess, otherwise: ColumnType, column: String) -> Option<Note> {
        use ColumnType::*;
        let inexact =
            best.first_inexact.clone().filter(|_| !matches!(otherwise, Int4 | Int8 | Date));
        let unproven = best.family == Family::Letter && !self.varied;
        if let Some((line, value)) = best.first_misfit.clone() {
            Some(Note::Misfits { column, otherwise, count: best.misfits, line, value })
        } else if let Some((line, value)) = inexact {
            Some(Note::WouldRound { column, otherwise, line, value })
        } else if unproven || (self.strings && (best.is_numeric() || otherwise == Bool)) {
            Some(Note::Readable { column, otherwise })
        } else if !self.markers.is_empty() {
            Some(Note::NullMarkers { column, markers: self.markers.clone(), otherwise })
        } else {
            None
        }
    }
}

impl Guess {
    fn is_mostly_right(&self) -> bool {
        self.fits + self.near >= self.misfits
    }

    fn is_numeric(&self) -> bool {
        matches!(self.family, Family::Styled(Style::Number(_)))
    }

    /// Widens the type to hold `field`, or gives `None` if no type of the family can.
    fn admit(&mut self, field: Field<'_>, line: u64, scratch: &mut String) -> Option<()> {
        use ColumnType::*;
        let text = field.text;
        let exactly = |column_type, fits: bool| fits.then_some((column_type, true));
        let (found, exact) = match self.family {
            // `555 123 456` is as likely a telephone number.
            _ if self.is_numeric() && text.contains(' ') && !text.contains([',', '.']) => None,
            Family::Styled(style) => {
                let is_literal = field.form == Form::Literal;
                let text = if is_literal { text } else { style.respell(text, scratch)? };
                if self.is_numeric() {
                    number_type(text)
                } else {
                    time_type(text, self.column_type)
                }
            }
            Family::Bool => exactly(Bool, is_bool(text)),
            Family::Letter => exactly(Bool, matches!(text, "t" | "f")),
            Family::Uuid => {
                exactly(Uuid, text.len() == 36 && Value::try_parse(Uuid, text).is_some())
            }
            Family::Bytea => {
                exactly(Bytea, text.starts_with(r"\x") && Value::try_parse(Bytea, text).is_some())
            }
        }?;
        self.column_type = Some(match (self.column_type.unwrap_or(found), found) {
            // Times with no zone, among times that have one, are in a zone that we cannot know.
            (Date | Timestamp, TimestampTz) | (TimestampTz, Date | Timestamp) if self.fits > 0 => {
                return None;
            }
            (known, found) => known.max(found),
        });
        if !exact {
            self.first_inexact.get_or_insert_with(|| (line, text.to_owned()));
        }
        self.fits += u64::from(self.is_proof(text, found));
        Some(())
    }

    /// Whether `text`, which reads as `found`, could hardly be anything else.
    fn is_proof(&self, text: &str, found: ColumnType) -> bool {
        match self.family {
            Family::Styled(Style::COMMA) if is_address(text) => false,
            // `12345-01-02` is more likely a part's number than a day.
            Family::Styled(_) if found == ColumnType::Date && has_long_year(text) => false,
            Family::Styled(_) => text.bytes().any(|byte| byte.is_ascii_digit()),
            _ => true,
        }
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

fn has_long_year(date: &str) -> bool {
    date.bytes().take_while(u8::is_ascii_digit).count() > 4
}

/// The narrowest type for a number, and whether a `float8` holds it exactly.
fn number_type(text: &str) -> Option<(ColumnType, bool)> {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if matches!(unsigned, [b'+', ..] | [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    if !unsigned.iter().all(u8::is_ascii_digit) {
        let float = Value::try_parse(ColumnType::Float8, text)?;
        return Some((ColumnType::Float8, is_exact(&float, text)));
    }
    let number: i64 = text.parse().ok()?;
    let narrowest = if i32::try_from(number).is_ok() { ColumnType::Int4 } else { ColumnType::Int8 };
    Some((narrowest, number as f64 as i128 == number.into()))
}

/// The narrowest type for a date or time, and whether a timestamp holds it exactly.
fn time_type(text: &str, known: Option<ColumnType>) -> Option<(ColumnType, bool)> {
    use ColumnType::*;
    if is_infinity(text) {
        return Value::try_parse(Date, text).map(|_| (known.unwrap_or(Date), true));
    }
    if Value::try_parse(Date, text).is_some() {
        return Some((Date, !has_long_year(text) || Value::try_parse(Timestamp, text).is_some()));
    }
    let read =
        |column_type| Some((column_type, is_exact(&Value::try_parse(column_type, text)?, text)));
    read(Timestamp).or_else(|| read(TimestampTz))
}
