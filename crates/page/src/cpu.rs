//! Vector code, AVX2 if it is found at run time or NEON, and its portable twin.
//!
//! An operation asks once which [`Cpu`] it has, through [`with_cpu!`](crate::with_cpu), and is
//! compiled whole for each. Asking at every node would put a call that cannot be inlined in the
//! middle of the search.

#![allow(unsafe_code)]

use highkey_core::Page;

use crate::lanes::Lanes;
use crate::sealed::Sealed;

pub(crate) const CACHE_LINE: usize = 64;

/// The instructions that a search may use. Holding a value is the proof that it may.
pub trait Cpu: Sealed + Lanes + Copy {
    /// How many of the `count` little-endian `u32`s at byte `at` are below `limit`.
    fn count_below(self, page: &Page, at: usize, count: usize, limit: u32) -> usize;

    /// Hints that byte `at` of the page will soon be read. Any `at` is allowed.
    fn prefetch(self, page: &Page, at: usize);
}

/// Runs an expression with `$cpu` bound to the best [`Cpu`] that this machine has.
///
/// What the expression calls should be `#[inline(always)]`, to be compiled for that processor. The
/// largest such functions are so only in release builds, which keeps test builds quick.
#[macro_export]
macro_rules! with_cpu {
    ($cpu:ident => $body:expr) => {
        match $crate::Vectorised::detect() {
            Some($cpu) => $cpu.run(
                #[inline(always)]
                || $body,
            ),
            None => $crate::Portable.run(|$cpu| $body),
        }
    };
}

/// Plain Rust, for any processor.
#[derive(Clone, Copy, Debug)]
pub struct Portable;

impl Portable {
    /// Keeps the portable copy of an operation out of its caller.
    #[doc(hidden)]
    #[inline(never)]
    pub fn run<T>(self, operation: impl FnOnce(Portable) -> T) -> T {
        operation(self)
    }
}

impl Cpu for Portable {
    #[inline]
    fn count_below(self, page: &Page, at: usize, count: usize, limit: u32) -> usize {
        let (words, _) = page.bytes()[at..at + 4 * count].as_chunks();
        words.iter().filter(|&&word| u32::from_le_bytes(word) < limit).count()
    }

    #[inline]
    fn prefetch(self, _page: &Page, _at: usize) {}
}

pub use vectorised::Vectorised;

#[cfg(target_arch = "x86_64")]
mod vectorised {
    use std::arch::x86_64::*;

    use super::{Cpu, Page, Portable};

    const LANES: usize = 8;

    /// AVX2.
    #[derive(Clone, Copy, Debug)]
    pub struct Vectorised(());

    impl Vectorised {
        /// `None` if this processor lacks the instructions.
        #[inline]
        pub fn detect() -> Option<Vectorised> {
            let found = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt");
            found.then_some(Vectorised(()))
        }

        /// Runs `operation` with the instructions enabled in whatever is inlined into it.
        #[inline]
        pub fn run<T>(self, operation: impl FnOnce() -> T) -> T {
            #[target_feature(enable = "avx2,bmi2,popcnt")]
            fn enabled<T>(operation: impl FnOnce() -> T) -> T {
                operation()
            }
            // SAFETY: `self` comes only from `detect`, which found these three features.
            unsafe { enabled(operation) }
        }
    }

    /// Counts among the first `count` words of `vectors`.
    #[inline]
    #[target_feature(enable = "avx2,bmi2,popcnt")]
    fn count_below(vectors: &[[u8; 4 * LANES]], count: usize, limit: u32) -> usize {
        let (limit, mut below, mut left) = (_mm256_set1_epi32(limit as i32), 0, count);
        for words in vectors {
            // SAFETY: the load needs no alignment, and reads exactly the 32 bytes of `words`.
            let words = unsafe { _mm256_loadu_si256(words.as_ptr().cast()) };
            // AVX2 orders only signed words, but has an unsigned maximum.
            let at_least = _mm256_cmpeq_epi32(words, _mm256_max_epu32(words, limit));
            let at_least = _mm256_movemask_ps(_mm256_castsi256_ps(at_least)) as u32;
            let wanted = (1 << left.min(LANES)) - 1;
            below += (!at_least & wanted).count_ones() as usize;
            left = left.wrapping_sub(LANES);
        }
        below
    }

    impl Cpu for Vectorised {
        #[inline(always)]
        fn count_below(self, page: &Page, at: usize, count: usize, limit: u32) -> usize {
            // The last vector may reach past the words, but not past the page.
            match page.bytes().get(at..at + 4 * count.next_multiple_of(LANES)) {
                // SAFETY: `self` comes only from `detect`, which found the function's features.
                Some(bytes) => unsafe { count_below(bytes.as_chunks().0, count, limit) },
                None => Portable.count_below(page, at, count, limit),
            }
        }

        #[inline(always)]
        fn prefetch(self, page: &Page, at: usize) {
            // SAFETY: every x86-64 has SSE, and a prefetch neither faults nor reads, whatever the
            // address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(page.bytes().as_ptr().wrapping_add(at).cast()) }
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
#[path = "cpu/neon.rs"]
mod vectorised;

#[cfg(not(any(
    target_arch = "x86_64",
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
)))]
mod vectorised {
    use super::{Cpu, Lanes, Page};

    /// There is no vector code for this architecture.
    #[derive(Clone, Copy, Debug)]
    pub enum Vectorised {}

    impl Vectorised {
        /// Always `None`.
        pub fn detect() -> Option<Vectorised> {
            None
        }

        /// Never called.
        pub fn run<T>(self, _operation: impl FnOnce() -> T) -> T {
            match self {}
        }
    }

    impl Lanes for Vectorised {}

    impl Cpu for Vectorised {
        fn count_below(self, _page: &Page, _at: usize, _count: usize, _limit: u32) -> usize {
            match self {}
        }

        fn prefetch(self, _page: &Page, _at: usize) {}
    }
}

#[cfg(test)]
mod tests {
    use highkey_core::{PAGE_SIZE, test_seed};
    use rand::prelude::*;

    use super::*;

    #[test]
    fn vector_code_counts_as_its_portable_twin_does() {
        let Some(vectorised) = Vectorised::detect() else {
            return println!("this processor has no vector code, so there is nothing to compare");
        };
        let mut rng = rand_pcg::Pcg64::seed_from_u64(test_seed());
        let mut page = Page::boxed();
        page.bytes_mut().fill_with(|| *[0, 1, 0x7F, 0x80, 0xFF].choose(&mut rng).unwrap());
        for _ in 0..50_000 {
            let count = rng.random_range(0..130);
            let last = PAGE_SIZE - 4 * count;
            let at = if rng.random() { rng.random_range(0..=last) } else { last };
            let limit = page.u32_at(rng.random_range(0..PAGE_SIZE - 4));
            let counted = vectorised.run(|| vectorised.count_below(&page, at, count, limit));
            assert_eq!(counted, Portable.count_below(&page, at, count, limit), "{count} at {at}");
        }
    }
}
