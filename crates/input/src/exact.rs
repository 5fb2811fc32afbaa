//! Whether a value holds all that its text said, so that no other value's text could give it.

use std::fmt::LowerExp;

use highkey_key::Value;

/// No double has more significant digits.
const MAX_DIGITS: usize = 767;

/// Whether `value` is `text`, from which it was read, and not merely the nearest thing to it.
pub(crate) fn is_exact(value: &Value<'_>, text: &str) -> bool {
    // Among normal floats, this many digits always come back.
    let is_short = |digits: u32| text.len() <= digits as usize;
    match *value {
        Value::Float4(float) => {
            (is_short(f32::DIGITS) && !float.is_subnormal()) || prints_as(float, text)
        }
        Value::Float8(float) => {
            (is_short(f64::DIGITS) && !float.is_subnormal()) || prints_as(float, text)
        }
        Value::Timestamp(_) | Value::TimestampTz(_) => is_whole_microsecond(text),
        _ => true,
    }
}

/// Whether a program that held `float` could have printed `text`: in its shortest form, or to that
/// number of digits. The float is the nearest to the text, so the digits alone tell.
fn prints_as(float: impl LowerExp, text: &str) -> bool {
    let given = significant_digits(text);
    let Some(precision) = given.len().checked_sub(1) else { return true };
    given == significant_digits(&format!("{float:e}"))
        || (precision < MAX_DIGITS && given == significant_digits(&format!("{float:.precision$e}")))
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

/// A leap second is not one: it becomes the next minute's first.
fn is_whole_microsecond(time: &str) -> bool {
    let Some(seconds) = time.splitn(3, ':').nth(2) else { return true };
    let fraction = seconds.get(2..).and_then(|rest| rest.strip_prefix('.')).unwrap_or_default();
    let mut beyond = fraction.bytes().take_while(u8::is_ascii_digit).skip(6);
    !seconds.starts_with("60") && beyond.all(|digit| digit == b'0')
}
