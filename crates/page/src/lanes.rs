//! Steps on 32 bytes at once, for front-coded leaves: portable, and in AVX2. Those in NEON are in
//! `cpu/neon.rs`.

#![allow(unsafe_code)]

/// The bytes of a vector.
pub(crate) const LANES: usize = 32;

pub(crate) type Bytes = [u8; LANES];

/// The part of [`Cpu`](crate::Cpu) that only this crate uses.
pub trait Lanes: Copy {
    /// Runs `operation` for this processor, but outside the caller's code.
    #[inline(never)]
    fn apart<T>(self, operation: impl FnOnce() -> T) -> T {
        operation()
    }

    /// A bit for each byte that is `limit` or more.
    #[inline]
    fn at_least(self, bytes: &Bytes, limit: u8) -> u32 {
        // Multiplying gathers the lowest bits of eight bytes in the highest byte.
        let gather = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let flags = bytes.map(|byte| u8::from(byte >= limit));
        flags.as_chunks().0.iter().rev().fold(0, |bits, &eight| bits << 8 | gather(eight) as u32)
    }

    /// A bit for each of eight little-endian `u32`s that is below `limit`, and for each that is it.
    #[inline]
    fn rank(self, words: &Bytes, limit: u32) -> (u32, u32) {
        words.as_chunks().0.iter().rev().fold((0, 0), |(below, equal), &word| {
            let word = u32::from_le_bytes(word);
            (below << 1 | u32::from(word < limit), equal << 1 | u32::from(word == limit))
        })
    }

    /// How many leading bytes the two share.
    #[inline]
    fn common_len(self, a: &Bytes, b: &Bytes) -> usize {
        crate::bytes::common_len(a, b)
    }

    /// The sum of the distances between the first `count` bytes of each.
    #[inline]
    fn distance(self, a: &Bytes, b: &Bytes, count: usize) -> usize {
        a.iter().zip(b).take(count).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>() as usize
    }

    /// The place of the set bit that has `n` others below it. There must be one.
    #[inline]
    fn nth_one(self, bits: u64, n: usize) -> usize {
        (0..n).fold(bits, |bits, _| bits & (bits - 1)).trailing_zeros() as usize
    }

    /// The bytes of `old` before place `at`, then `byte`, then those of `new`. Places count from
    /// `first`, and all fit its type.
    #[inline]
    fn splice(self, first: i8, old: Bytes, at: i8, byte: u8, new: &Bytes) -> Bytes {
        std::array::from_fn(|lane| {
            let place = first + lane as i8;
            let later = if place == at { byte } else { new[lane] };
            if place < at { old[lane] } else { later }
        })
    }
}

impl Lanes for crate::Portable {}

#[cfg(target_arch = "x86_64")]
mod vectorised {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Bytes, Lanes};

    const PLACES: Bytes = *b"\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0A\x0B\x0C\x0D\x0E\x0F\
                             \x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1A\x1B\x1C\x1D\x1E\x1F";

    #[inline(always)]
    fn vector(bytes: Bytes) -> __m256i {
        // SAFETY: both are 32 bytes, of any value.
        unsafe { transmute(bytes) }
    }

    impl Lanes for crate::Vectorised {
        #[inline(always)]
        fn apart<T>(self, operation: impl FnOnce() -> T) -> T {
            #[inline(never)]
            #[target_feature(enable = "avx2,bmi2,popcnt")]
            fn enabled<T>(operation: impl FnOnce() -> T) -> T {
                operation()
            }
            // SAFETY: `self` comes only from `detect`, which found these three features.
            unsafe { enabled(operation) }
        }

        #[inline(always)]
        fn at_least(self, bytes: &Bytes, limit: u8) -> u32 {
            let bytes = vector(*bytes);
            // SAFETY: `self` comes only from `detect`, which found AVX2.
            unsafe {
                let raised = _mm256_max_epu8(bytes, _mm256_set1_epi8(limit as i8));
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, raised)) as u32
            }
        }

        #[inline(always)]
        fn rank(self, words: &Bytes, limit: u32) -> (u32, u32) {
            // SAFETY: `self` comes only from `detect`, which found AVX2.
            unsafe {
                let (words, limit) = (vector(*words), _mm256_set1_epi32(limit as i32));
                // AVX2 orders only signed words.
                let sign = _mm256_set1_epi32(i32::MIN);
                let below = _mm256_cmpgt_epi32(
                    _mm256_xor_si256(limit, sign),
                    _mm256_xor_si256(words, sign),
                );
                let below = _mm256_movemask_ps(_mm256_castsi256_ps(below));
                let equal =
                    _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(words, limit)));
                (below as u32, equal as u32)
            }
        }

        #[inline(always)]
        fn common_len(self, a: &Bytes, b: &Bytes) -> usize {
            // SAFETY: `self` comes only from `detect`, which found AVX2.
            let same = unsafe { _mm256_movemask_epi8(_mm256_cmpeq_epi8(vector(*a), vector(*b))) };
            u64::from(same as u32).trailing_ones() as usize
        }

        #[inline(always)]
        fn distance(self, a: &Bytes, b: &Bytes, count: usize) -> usize {
            // SAFETY: `self` comes only from `detect`, which found AVX2.
            unsafe {
                let wanted = _mm256_cmpgt_epi8(_mm256_set1_epi8(count as i8), vector(PLACES));
                let (a, b) = (vector(*a), vector(*b));
                let four =
                    _mm256_sad_epu8(_mm256_and_si256(a, wanted), _mm256_and_si256(b, wanted));
                let two = _mm_add_epi64(
                    _mm256_castsi256_si128(four),
                    _mm256_extracti128_si256::<1>(four),
                );
                _mm_cvtsi128_si64(_mm_add_epi64(two, _mm_unpackhi_epi64(two, two))) as usize
            }
        }

        #[inline(always)]
        fn nth_one(self, bits: u64, n: usize) -> usize {
            // SAFETY: `self` comes only from `detect`, which found BMI2.
            unsafe { _pdep_u64(1 << n, bits) }.trailing_zeros() as usize
        }

        #[inline(always)]
        fn splice(self, first: i8, old: Bytes, at: i8, byte: u8, new: &Bytes) -> Bytes {
            // SAFETY: `self` comes only from `detect`, which found AVX2. A vector is any 32 bytes.
            unsafe {
                let places = _mm256_add_epi8(vector(PLACES), _mm256_set1_epi8(first));
                let (at, byte) = (_mm256_set1_epi8(at), _mm256_set1_epi8(byte as i8));
                let later = _mm256_blendv_epi8(vector(*new), byte, _mm256_cmpeq_epi8(at, places));
                transmute(_mm256_blendv_epi8(later, vector(old), _mm256_cmpgt_epi8(at, places)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use highkey_core::test_seed;
    use rand::prelude::*;

    use super::*;
    use crate::{Portable, Vectorised};

    #[test]
    fn vector_steps_answer_as_their_portable_twins_do() {
        let Some(cpu) = Vectorised::detect() else {
            return println!("this processor has no vector code, so there is nothing to compare");
        };
        let mut rng = rand_pcg::Pcg64::seed_from_u64(test_seed());
        for _ in 0..20_000 {
            let (a, b, byte): (Bytes, Bytes, u8) = rng.random();
            let (count, bits) = (rng.random_range(0..=LANES), rng.random::<u64>() | 1 << 32);
            let n = rng.random_range(0..bits.count_ones()) as usize;
            let (first, at) = (rng.random_range(-127..=96), rng.random_range(0..=127));
            let mut like_a = a;
            like_a[count..].copy_from_slice(&b[count..]);
            assert_eq!(cpu.common_len(&a, &like_a), Portable.common_len(&a, &like_a));
            let word = u32::from_le_bytes(like_a.as_chunks().0[n % 8]);
            assert_eq!(cpu.rank(&a, word), Portable.rank(&a, word));
            assert_eq!(cpu.at_least(&a, byte), Portable.at_least(&a, byte));
            assert_eq!(cpu.distance(&a, &b, count), Portable.distance(&a, &b, count));
            assert_eq!(cpu.nth_one(bits, n), Portable.nth_one(bits, n));
            assert_eq!(cpu.splice(first, a, at, byte, &b), Portable.splice(first, a, at, byte, &b));
        }
    }
}
