//! Dates and timestamps as ISO 8601 text.
//!
//! PostgreSQL's dates reach millions of years, far beyond the range of the calendar crates, and an
//! index imported from it may hold any of them.

use std::fmt;

use crate::error::{OUT_OF_RANGE, Parsed};

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

fn is_leap(year: i64) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

/// Days from 2000-01-01 to the first of `month`, where month 13 is the next January.
fn month_start(year: i64, month: i64) -> i64 {
    const BEFORE: [i64; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let years = year - 2000;
    let multiples = |of: i64| (years + of - 1).div_euclid(of);
    let leap_days = multiples(4) - multiples(100) + multiples(400);
    years * 365 + leap_days + BEFORE[month as usize - 1] + i64::from(month > 2 && is_leap(year))
}

fn year_month_day(days: i64) -> (i64, i64, i64) {
    // 400 years have 146,097 days, which places the year to within one.
    let mut year = 2001 + (days * 400).div_euclid(146_097);
    while month_start(year, 1) > days {
        year -= 1;
    }
    let month = (2..=12).filter(|&month| month_start(year, month) <= days).count() as i64 + 1;
    (year, month, days - month_start(year, month) + 1)
}

/// Writes the date, and returns the era that goes at the very end of the value.
fn write_day(f: &mut impl fmt::Write, days: i64) -> Result<&'static str, fmt::Error> {
    let (year, month, day) = year_month_day(days);
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
    write!(f, "{year:04}-{month:02}-{day:02}").map(|()| era)
}

pub(crate) fn write_date(f: &mut impl fmt::Write, days: i32) -> fmt::Result {
    match days {
        i32::MIN => f.write_str("-infinity"),
        i32::MAX => f.write_str("infinity"),
        _ => write_day(f, days.into()).and_then(|era| f.write_str(era)),
    }
}

pub(crate) fn write_timestamp(f: &mut impl fmt::Write, micros: i64, zone: &str) -> fmt::Result {
    match micros {
        i64::MIN => return f.write_str("-infinity"),
        i64::MAX => return f.write_str("infinity"),
        _ => {}
    }
    let era = write_day(f, micros.div_euclid(MICROS_PER_DAY))?;
    let time = micros.rem_euclid(MICROS_PER_DAY);
    let (seconds, fraction) = (time / MICROS_PER_SECOND, time % MICROS_PER_SECOND);
    write!(f, " {:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    if fraction != 0 {
        f.write_str(format!(".{fraction:06}").trim_end_matches('0'))?;
    }
    write!(f, "{zone}{era}")
}

pub(crate) fn parse_date(text: &str) -> Parsed<i32> {
    let extremes = [i32::MIN, i32::MAX];
    if let Some(infinite) = infinity(text, extremes) {
        return Ok(infinite);
    }
    let whole = Scanner::date(text).filter(|(_, rest)| rest.0.is_empty());
    let (days, _) = whole.ok_or("expected a real date, written YYYY-MM-DD")?;
    finite(days.into(), extremes)
}

/// Microseconds since 2000, and whether the text gave an offset from UTC.
pub(crate) fn parse_timestamp(text: &str) -> Parsed<(i64, bool)> {
    let extremes = [i64::MIN, i64::MAX];
    if let Some(infinite) = infinity(text, extremes) {
        return Ok((infinite, false));
    }
    let (micros, zoned) = Scanner::timestamp(text)
        .ok_or("expected a real date and time, written YYYY-MM-DD HH:MM:SS")?;
    Ok((finite(micros, extremes)?, zoned))
}

fn infinity<T>(text: &str, [lowest, highest]: [T; 2]) -> Option<T> {
    let word = text.strip_prefix(['-', '+']).unwrap_or(text);
    let extreme = if text.starts_with('-') { lowest } else { highest };
    word.eq_ignore_ascii_case("infinity").then_some(extreme)
}

/// A type's extremes stand for the infinities, so no day or time may have them.
fn finite<T: TryFrom<i128> + PartialEq>(count: i128, extremes: [T; 2]) -> Parsed<T> {
    T::try_from(count).ok().filter(|count| !extremes.contains(count)).ok_or(OUT_OF_RANGE)
}

struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    /// The days of the date that `text` begins with, and what follows up to the era.
    fn date(text: &'a str) -> Option<(i64, Self)> {
        let without = |era: &[u8; 3]| {
            let (start, end) = text.as_bytes().split_last_chunk::<3>()?;
            end.eq_ignore_ascii_case(era).then_some(start)
        };
        let before_christ = without(b" BC");
        let mut rest = Self(before_christ.or(without(b" AD")).unwrap_or(text.as_bytes()));
        let year = rest.number(4, 7).filter(|&year| year > 0)?;
        let year = if before_christ.is_some() { 1 - year } else { year };
        let month = rest.after(b"-")?.number(1, 2).filter(|month| (1..=12).contains(month))?;
        let day = rest.after(b"-")?.number(1, 2).filter(|&day| day > 0)?;
        let days = month_start(year, month) + day - 1;
        (day <= 28 || days < month_start(year, month + 1)).then_some((days, rest))
    }

    fn timestamp(text: &'a str) -> Option<(i128, bool)> {
        let (days, mut rest) = Self::date(text)?;
        let time = if rest.eat(b"T") || rest.eat(b" ") { rest.time()? } else { 0 };
        let zoned = !rest.0.is_empty();
        let offset = if zoned { rest.offset()? } else { 0 };
        let micros = i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(time - offset);
        rest.0.is_empty().then_some((micros, zoned))
    }

    fn time(&mut self) -> Option<i64> {
        let hour = self.number(1, 2)?;
        let minute = self.after(b":")?.number(2, 2).filter(|&minute| minute < 60)?;
        let (mut second, mut fraction) = (0, 0);
        if self.eat(b":") {
            // A leap second runs into the next minute, as in PostgreSQL.
            second = self.number(2, 2).filter(|&second| second <= 60)?;
            if self.eat(b".") {
                let before = self.0.len();
                let digits = self.number(1, 9)?;
                let nanos = digits * 10_i64.pow(9 - (before - self.0.len()) as u32);
                fraction = (nanos + 500) / 1000;
                while self.number(1, 9).is_some() {}
            }
        }
        let time = (hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND + fraction;
        (time <= MICROS_PER_DAY).then_some(time)
    }

    fn offset(&mut self) -> Option<i64> {
        self.eat(b" ");
        if self.eat(b"Z") || self.eat(b"UTC") || self.eat(b"GMT") {
            return Some(0);
        }
        let sign = if self.eat(b"-") { -1 } else { self.after(b"+").map(|_| 1)? };
        // In `+5`, `+5:30` and `+530`, the hour has one digit.
        let digits = self.0.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let hour_digits = if matches!(digits, 1 | 3) { 1 } else { 2 };
        let mut seconds = self.number(hour_digits, hour_digits).filter(|&hours| hours < 16)? * 3600;
        for unit in [60, 1] {
            if self.eat(b":") || !self.0.is_empty() {
                seconds += self.number(2, 2).filter(|&part| part < 60)? * unit;
            }
        }
        Some(sign * seconds * MICROS_PER_SECOND)
    }

    #[inline]
    fn eat(&mut self, word: &[u8]) -> bool {
        let found = self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        if found {
            self.0 = &self.0[word.len()..];
        }
        found
    }

    #[inline]
    fn after(&mut self, word: &[u8]) -> Option<&mut Self> {
        self.eat(word).then_some(self)
    }

    #[inline]
    fn number(&mut self, min_digits: usize, max_digits: usize) -> Option<i64> {
        let len = self.0.iter().take(max_digits).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..len)?;
        (len >= min_digits).then(|| digits.iter().fold(0, |sum, d| sum * 10 + i64::from(d - b'0')))
    }
}
