//! Unsigned LEB128, in which log records keep their small numbers small.

/// The longest encoding of a `u64`.
pub const MAX_LEN: usize = 10;

/// Hands the bytes of `value` to `out`.
#[inline]
pub fn write(mut value: u64, mut out: impl FnMut(u8)) {
    while value >= 0x80 {
        out(value as u8 | 0x80);
        value >>= 7;
    }
    out(value as u8);
}

/// How many bytes [`write()`] gives for `value`.
#[inline]
pub fn len(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

/// Takes a number from the front of `input`; `None` if it is cut short or overflows.
#[inline(always)]
pub fn read(input: &mut &[u8]) -> Option<u64> {
    let (value, rest) = match **input {
        [low @ ..0x80, ref rest @ ..] => (u64::from(low), rest),
        [low, high @ ..0x80, ref rest @ ..] => (u64::from(low & 0x7F) | u64::from(high) << 7, rest),
        _ => return read_long(input),
    };
    *input = rest;
    Some(value)
}

#[inline]
fn read_long(input: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *input.split_off_first()?;
        let bits = u64::from(byte & 0x7F);
        if (bits << shift) >> shift != bits {
            return None;
        }
        value |= bits << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_trips_at_every_boundary() {
        for value in (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit]).chain([u64::MAX]) {
            let mut bytes = Vec::new();
            write(value, |byte| bytes.push(byte));
            assert_eq!(bytes.len(), len(value));
            assert_eq!(read(&mut &bytes[..]), Some(value));
            assert_eq!(read(&mut &bytes[..bytes.len() - 1]), None);
        }
    }

    #[test]
    fn refuses_overflow() {
        assert_eq!(read(&mut &[0xFF; MAX_LEN + 1][..]), None);
    }
}
