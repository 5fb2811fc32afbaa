//! A `numeric` as a tuple stores it: a header of one or two u16, then u16 digits in base 10,000.
//!
//! | First u16 | Holds |
//! |---|---|
//! | `C000`, `D000`, `F000` | NaN, infinity, minus infinity; nothing follows |
//! | `8000` set | The sign (`2000`), the scale (6 bits from bit 7) and the weight (7 bits, signed) |
//! | Otherwise | The sign (`4000`) and the scale (14 bits). The weight follows as an i16 |
//!
//! The weight is the power of 10,000 of the first digit, and the scale the decimal digits shown after
//! the point. No zero digit is first or last, so the scale takes no room.

use std::cmp::Ordering;

use highkey_key::Numeric;

/// Each with its place among the numbers, where a finite one has its sign's.
const SPECIALS: [(u16, &str, i8); 3] =
    [(0xF000, "-Infinity", -2), (0xD000, "Infinity", 2), (0xC000, "NaN", 3)];
const SHORT: u16 = 0x8000;
const SHORT_NEGATIVE: u16 = 0x2000;
const LONG_NEGATIVE: u16 = 0x4000;

#[derive(Clone, Copy)]
struct Stored<'a> {
    class: i8,
    weight: i32,
    scale: usize,
    digits: &'a [[u8; 2]],
}

impl Stored<'_> {
    fn read(bytes: &[u8]) -> Option<Stored<'_>> {
        let ([first, rest @ ..], []) = bytes.as_chunks() else { return None };
        let header = u16::from_le_bytes(*first);
        if let Some(&(.., class)) = SPECIALS.iter().find(|special| special.0 == header) {
            return Some(Stored { class, weight: 0, scale: 0, digits: rest });
        }
        let (sign, scale, weight, digits) = match header & SHORT {
            0 => (
                header & LONG_NEGATIVE,
                header & 0x3FFF,
                i16::from_le_bytes(*rest.first()?),
                &rest[1..],
            ),
            _ => (header & SHORT_NEGATIVE, header >> 7 & 0x3F, (header << 9) as i16 >> 9, rest),
        };
        let class = i8::from(!digits.is_empty()) * if sign == 0 { 1 } else { -1 };
        Some(Stored { class, weight: weight.into(), scale: scale.into(), digits })
    }

    fn digits(self) -> impl Iterator<Item = u16> {
        self.digits.iter().map(|digit| u16::from_le_bytes(*digit))
    }
}

/// The bytes are [valid](is_valid).
pub(super) fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let [a, b] = [a, b].map(|bytes| Stored::read(bytes).expect("the tuple was validated"));
    let magnitude = || a.weight.cmp(&b.weight).then_with(|| a.digits().cmp(b.digits()));
    a.class
        .cmp(&b.class)
        .then_with(|| if a.class < 0 { magnitude().reverse() } else { magnitude() })
}

/// Whether some number is stored as just these bytes.
pub(super) fn is_valid(bytes: &[u8]) -> bool {
    decode(bytes).is_some_and(|number| encode(&number) == bytes)
}

pub(super) fn decode(bytes: &[u8]) -> Option<Numeric> {
    let stored = Stored::read(bytes)?;
    if let Some((_, name, _)) = SPECIALS.iter().find(|special| special.2 == stored.class) {
        return name.parse().ok();
    }
    // All the digits as an integer, with as many zeros as make its last the last one shown.
    let digits: String = stored.digits().map(|digit| format!("{digit:04}")).collect();
    let zeros = 4 * (stored.weight + 1 - stored.digits.len() as i32) + stored.scale as i32;
    let len = digits.len().checked_add_signed(zeros as isize)?;
    let padded: String = digits.chars().chain(std::iter::repeat('0')).take(len).collect();
    let sign = if stored.class < 0 { "-" } else { "" };
    format!("{sign}0{padded}e-{}", stored.scale).parse().ok()
}

/// The number as PostgreSQL stores it: digits in base 10,000, after the short header if its scale
/// and weight fit that.
pub(super) fn encode(number: &Numeric) -> Vec<u8> {
    let text = number.to_string();
    if let Some((header, ..)) = SPECIALS.iter().find(|special| special.1 == text) {
        return header.to_le_bytes().into();
    }
    let (unsigned, negative) = (text.trim_start_matches('-'), text.starts_with('-'));
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let zeros = |digits: &str| &"000"[..digits.len().next_multiple_of(4) - digits.len()];
    let aligned = [zeros(whole), whole, fraction, zeros(fraction)].concat();
    let value = |four: &[u8]| four.iter().fold(0, |all, digit| 10 * all + u16::from(digit - b'0'));
    let mut digits: Vec<u16> = aligned.as_bytes().chunks(4).map(value).collect();
    while digits.pop_if(|last| *last == 0).is_some() {}
    let leading = digits.iter().take_while(|&&digit| digit == 0).count();
    let weight =
        if digits.is_empty() { 0 } else { whole.len().div_ceil(4) as i32 - 1 - leading as i32 };

    let (scale, negative) = (fraction.len() as u16, u16::from(negative));
    let header = match scale < 64 && (-64..64).contains(&weight) {
        true => vec![SHORT | (negative * SHORT_NEGATIVE) | scale << 7 | weight as u16 & 0x7F],
        false => vec![(negative * LONG_NEGATIVE) | scale, weight as u16],
    };
    header.iter().chain(&digits[leading..]).flat_map(|word| word.to_le_bytes()).collect()
}
