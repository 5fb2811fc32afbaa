//! Decimal numbers of any length, as PostgreSQL's `numeric` has them.
//!
//! A number is held as its body: bytes that compare as the numbers do, and are never below 4.
//!
//! | Part | Bytes |
//! |---|---|
//! | Class | `10` minus infinity, `20` negative, `30` zero, `40` positive, `50` infinity, `60` NaN |
//! | Exponent `e`, for `0.digits * 100^e` | `80 + e` from -60 to 60. Beyond, `04` or `FB`, then `e + 500000` as three digits |
//! | Digits | In base 100, each plus 4, with no zero first or last |
//!
//! A negative number has its exponent and digits inverted, and ends with `FC`.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::error::abbreviate;
use crate::{ColumnType, KeyError};

const MINUS_INFINITY: u8 = 0x10;
const NEGATIVE: u8 = 0x20;
const ZERO: u8 = 0x30;
const POSITIVE: u8 = 0x40;
const INFINITY: u8 = 0x50;
const NAN: u8 = 0x60;

const DIGIT: u8 = 4;
const NEAR: i64 = 60;
const FAR_BELOW: u8 = 0x04;
const FAR_ABOVE: u8 = 0xFB;
const FAR_BIAS: i64 = 500_000;
const NEGATIVE_END: u8 = 0xFC;
/// In an included column, goes before the scale if the digits do not imply it.
const SCALE_MARK: u8 = 2;

/// PostgreSQL's limits on the digits before and after the point.
const MOST_WHOLE_DIGITS: i64 = 131_072;
const MOST_FRACTION_DIGITS: i64 = 16_383;

/// A decimal number, an infinity or NaN. It is parsed from text, and prints without an exponent.
///
/// It remembers how many digits followed its point, so `1.50` prints as that. A key does not: there,
/// and as a [`Value`](crate::Value), it equals `1.5`.
#[derive(Clone, Debug)]
pub struct Numeric {
    body: Box<[u8]>,
    scale: u16,
}

impl Numeric {
    /// Whether zeros end its fraction, which a key would drop.
    pub fn has_trailing_zeros(&self) -> bool {
        let (_, digits, point) = parts(&self.body).expect("a body was made from its parts");
        i64::from(self.scale) > (digits.len() as i64 - point).max(0)
    }

    pub(crate) fn parse(text: &str) -> Result<Numeric, &'static str> {
        let (negative, unsigned) =
            (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text));
        if text.eq_ignore_ascii_case("nan") {
            return Ok(Numeric { body: [NAN].into(), scale: 0 });
        }
        if ["inf", "infinity"].iter().any(|word| unsigned.eq_ignore_ascii_case(word)) {
            return Ok(Numeric {
                body: [if negative { MINUS_INFINITY } else { INFINITY }].into(),
                scale: 0,
            });
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits: Vec<u8> =
            whole.bytes().chain(fraction.bytes()).map(|it| it.wrapping_sub(b'0')).collect();
        let exponent = exponent.parse::<i32>().ok();
        let exponent = exponent.filter(|_| !digits.is_empty() && digits.iter().all(|&it| it < 10));
        let exponent = i64::from(exponent.ok_or("expected a number")?);
        let (point, scale) = (whole.len() as i64 + exponent, fraction.len() as i64 - exponent);
        Numeric::new(negative, &digits, point, scale).ok_or("it is out of range")
    }

    /// From decimal digits, of which `point` come before the point. It shows at least `scale` after it.
    fn new(negative: bool, digits: &[u8], point: i64, scale: i64) -> Option<Numeric> {
        let Some(first) = digits.iter().position(|&digit| digit != 0) else {
            let scale = (scale <= MOST_FRACTION_DIGITS).then_some(scale.max(0) as u16)?;
            return Some(Numeric { body: [ZERO].into(), scale });
        };
        let last = digits.iter().rposition(|&digit| digit != 0)?;
        let (digits, point) = (&digits[first..=last], point - first as i64);
        let scale = scale.max(digits.len() as i64 - point).max(0);
        if point > MOST_WHOLE_DIGITS || scale > MOST_FRACTION_DIGITS {
            return None;
        }
        let mut body = vec![if negative { NEGATIVE } else { POSITIVE }];
        match (point + 1).div_euclid(2) {
            near if near.abs() <= NEAR => body.push((0x80 + near) as u8),
            far => {
                body.push(if far < 0 { FAR_BELOW } else { FAR_ABOVE });
                body.extend(
                    [10_000, 100, 1].map(|unit| ((far + FAR_BIAS) / unit % 100) as u8 + DIGIT),
                );
            }
        }
        let aligned = [&[0][..point.rem_euclid(2) as usize], digits].concat();
        body.extend(aligned.chunks(2).map(|pair| 10 * pair[0] + pair.get(1).unwrap_or(&0) + DIGIT));
        if negative {
            body[1..].iter_mut().for_each(|byte| *byte = !*byte);
            body.push(NEGATIVE_END);
        }
        Some(Numeric { body: body.into(), scale: scale as u16 })
    }

    pub(crate) fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body, and after it any scale that the digits do not imply.
    pub(crate) fn exact_body(&self) -> Vec<u8> {
        let scale =
            [SCALE_MARK, (self.scale / 200) as u8 + DIGIT, (self.scale % 200) as u8 + DIGIT];
        [&self.body[..], if self.has_trailing_zeros() { &scale[..] } else { &[] }].concat()
    }

    /// `None` unless the bytes are some number's body, or its exact body if that is allowed.
    pub(crate) fn from_body(bytes: &[u8], may_be_exact: bool) -> Option<Numeric> {
        let (body, scale) = match *bytes {
            [ref body @ .., SCALE_MARK, high, low] if may_be_exact => (
                body,
                200 * i64::from(high.checked_sub(DIGIT)?) + i64::from(low.checked_sub(DIGIT)?),
            ),
            _ => (bytes, 0),
        };
        let number = match body {
            [MINUS_INFINITY | INFINITY | NAN] => Numeric { body: body.into(), scale: 0 },
            _ => parts(body).and_then(|(negative, digits, point)| {
                Numeric::new(negative, &digits, point, scale)
            })?,
        };
        (number.exact_body() == bytes).then_some(number)
    }
}

/// A body's sign, its decimal digits with no zero last, and how many of those precede the point.
fn parts(body: &[u8]) -> Option<(bool, Vec<u8>, i64)> {
    let (negative, rest): (bool, Vec<u8>) = match body {
        [POSITIVE, rest @ ..] => (false, rest.into()),
        [NEGATIVE, rest @ .., NEGATIVE_END] => (true, rest.iter().map(|byte| !byte).collect()),
        [_] => return Some((false, Vec::new(), 0)),
        _ => return None,
    };
    let (&first, rest) = rest.split_first()?;
    let pairs = rest.iter().map(|byte| byte.checked_sub(DIGIT).filter(|&pair| pair < 100));
    let mut pairs = pairs.collect::<Option<Vec<u8>>>()?.into_iter();
    let exponent = match first {
        FAR_BELOW | FAR_ABOVE => {
            pairs.by_ref().take(3).fold(0, |all, it| 100 * all + i64::from(it)) - FAR_BIAS
        }
        near => i64::from(near) - 0x80,
    };
    let mut digits: Vec<u8> = pairs.flat_map(|pair| [pair / 10, pair % 10]).collect();
    digits.pop_if(|last| *last == 0);
    Some((negative, digits, 2 * exponent))
}

impl FromStr for Numeric {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Numeric, KeyError> {
        Numeric::parse(text.trim_ascii()).map_err(|reason| {
            let (start, dots) = abbreviate(text);
            KeyError::Parse {
                text: format!("{start}{dots}"),
                column_type: ColumnType::Numeric,
                reason,
            }
        })
    }
}

impl From<i64> for Numeric {
    fn from(integer: i64) -> Numeric {
        Numeric::parse(&integer.to_string()).expect("an integer is a number")
    }
}

impl Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (negative, digits, point) = match *self.body {
            [NAN] => return f.pad("NaN"),
            [INFINITY] => return f.pad("Infinity"),
            [MINUS_INFINITY] => return f.pad("-Infinity"),
            _ => parts(&self.body).expect("a body was made from its parts"),
        };
        let digit = |at: i64| {
            char::from(b'0' + usize::try_from(at).ok().and_then(|at| digits.get(at)).unwrap_or(&0))
        };
        let first = i64::from(digits.first() == Some(&0)).min(point - 1);
        let mut text = String::from(if negative { "-" } else { "" });
        text.extend((first..point).map(digit));
        text.extend((self.scale > 0).then_some('.'));
        text.extend((point..point + i64::from(self.scale)).map(digit));
        f.pad(&text)
    }
}
