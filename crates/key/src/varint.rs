//! The order-preserving integer code, tabulated in [`crate::encoding`].

use crate::KeyBuf;

const ONE_BYTE_MIN: i64 = -16;
const ONE_BYTE_MAX: i64 = 127;
const TWO_BYTES_MIN: i64 = -8464;
const TWO_BYTES_MAX: i64 = 16511;
/// What is added to a value to give its code of one byte.
const ONE_BYTE_BIAS: i64 = 0x28 - ONE_BYTE_MIN;
const NEGATIVE_BIAS: i64 = 0x0700 - TWO_BYTES_MIN;
const POSITIVE_BIAS: i64 = 0xB800 - (ONE_BYTE_MAX + 1);

/// The length of a code, by its first byte. NULL counts as a code of one byte.
const WIDTHS: [u8; 256] = {
    let mut widths = [1; 256];
    let mut first = 0;
    while first < 0xFF {
        widths[first as usize] = match first {
            0x00..=0x06 => 9 - first,
            0x28..=0xB7 => 1,
            0xF8.. => first - 0xF5,
            _ => 2,
        };
        first += 1;
    }
    widths
};

#[inline]
pub(crate) fn width(first: u8) -> usize {
    WIDTHS[usize::from(first)].into()
}

/// How many bytes follow the length tag of a value outside the two-byte range.
#[inline]
fn payload_bytes(value: i64) -> usize {
    let magnitude = if value < 0 { !value } else { value };
    8 - magnitude.leading_zeros() as usize / 8
}

#[inline(always)]
pub(crate) fn write(value: i64, out: &mut KeyBuf) {
    match value {
        ONE_BYTE_MIN..=ONE_BYTE_MAX => out.push((value + ONE_BYTE_BIAS) as u8),
        TWO_BYTES_MIN..=TWO_BYTES_MAX => {
            let code = value + if value < 0 { NEGATIVE_BIAS } else { POSITIVE_BIAS };
            out.push((code >> 8) as u8);
            out.push(code as u8);
        }
        _ => {
            let bytes = payload_bytes(value);
            out.push(if value < 0 { 8 - bytes as u8 } else { 0xF6 + bytes as u8 });
            // A few pushes beat the calls to memmove and memcpy behind extend_from_slice.
            (0..bytes).rev().for_each(|index| out.push((value >> (8 * index)) as u8));
        }
    }
}

/// Reads one whole code, not NULL, whose bytes are XORed with `mask`. Gives `None` unless `write`
/// would have written exactly this.
#[inline]
pub(crate) fn read(code: &[u8], mask: u8) -> Option<i64> {
    let fold = |start: i64, bytes: &[u8]| {
        bytes.iter().fold(start, |value, byte| value << 8 | i64::from(byte ^ mask))
    };
    match code[0] ^ mask {
        0x07..=0x27 => Some(fold(0, code) - NEGATIVE_BIAS),
        0x28..=0xB7 => Some(fold(0, code) - ONE_BYTE_BIAS),
        0xB8..=0xF7 => Some(fold(0, code) - POSITIVE_BIAS),
        tag => {
            let negative = tag < 0x07;
            let value = fold(-i64::from(negative), &code[1..]);
            let in_range = if negative { value < TWO_BYTES_MIN } else { value > TWO_BYTES_MAX };
            (in_range && payload_bytes(value) == code.len() - 1).then_some(value)
        }
    }
}

/// Reads the ascending code at the front of `bytes`, and returns what follows it too. It knows only
/// the commonest codes, each of which it reads with no loop and no shift by a variable.
#[inline(always)]
pub(crate) fn split_common(bytes: &[u8]) -> Option<(i64, &[u8])> {
    let (&first, rest) = bytes.split_first()?;
    if let 0x28..=0xB7 = first {
        return Some((i64::from(first) - ONE_BYTE_BIAS, rest));
    }
    if let 0xB8..=0xF7 = first {
        let (code, rest) = bytes.split_first_chunk()?;
        return Some((i64::from(u16::from_be_bytes(*code)) - POSITIVE_BIAS, rest));
    }
    let (value, rest, is_shortest) = match first {
        0xF8 => {
            let (code, rest) = rest.split_first_chunk()?;
            let value = i64::from(u16::from_be_bytes(*code));
            (value, rest, value > TWO_BYTES_MAX)
        }
        0xF9 => {
            let (code, rest) = bytes.split_first_chunk()?;
            (i64::from(u32::from_be_bytes(*code) & 0xFF_FFFF), rest, code[1] != 0)
        }
        0xFA => {
            let (code, rest) = rest.split_first_chunk()?;
            (i64::from(u32::from_be_bytes(*code)), rest, code[0] != 0)
        }
        _ => {
            let (code, rest) = rest.split_first_chunk()?;
            let value = i64::from_be_bytes(*code);
            (value, rest, first == EIGHT_BYTES && value >> 56 > 0 || first == 0 && value >> 56 < -1)
        }
    };
    is_shortest.then_some((value, rest))
}

/// The tag of the longest positive code. With it, `write` never sets the next byte's top bit.
const EIGHT_BYTES: u8 = 0xFE;

#[inline(always)]
pub(crate) fn write_unsigned(value: u64, out: &mut KeyBuf) {
    match i64::try_from(value) {
        Ok(value) => write(value, out),
        Err(_) => {
            out.push(EIGHT_BYTES);
            out.extend_from_slice(&value.to_be_bytes());
        }
    }
}

#[inline]
pub(crate) fn read_unsigned(code: &[u8]) -> Option<u64> {
    match code {
        [EIGHT_BYTES, 0x80..=0xFF, ..] => code[1..].try_into().ok().map(u64::from_be_bytes),
        _ => read(code, 0)?.try_into().ok(),
    }
}
