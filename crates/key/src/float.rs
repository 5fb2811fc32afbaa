//! Turns floats into integers that sort as they do, and back.

/// Whether floats and numerics that compare equal get one code, as in a key, or keep their bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Floats {
    Canonical,
    Exact,
}

macro_rules! float_code {
    ($body:ident, $value:ident, $float:ty, $bits:ty, $nan:expr) => {
        #[inline]
        pub(crate) fn $body(value: $float, floats: Floats) -> $bits {
            const SIGN: $bits = 1 << (<$bits>::BITS - 1);
            let bits = match floats {
                Floats::Canonical if value.is_nan() => $nan,
                Floats::Canonical if value == 0.0 => 0,
                _ => value.to_bits(),
            };
            if bits & SIGN == 0 { bits | SIGN } else { !bits }
        }

        #[inline]
        pub(crate) fn $value(body: $bits, floats: Floats) -> Option<$float> {
            const SIGN: $bits = 1 << (<$bits>::BITS - 1);
            let value = <$float>::from_bits(if body & SIGN == 0 { !body } else { body ^ SIGN });
            ($body(value, floats) == body).then_some(value)
        }
    };
}
float_code!(float4_body, float4_of, f32, u32, 0x7FC0_0000);
float_code!(float8_body, float8_of, f64, u64, 0x7FF8_0000_0000_0000);
