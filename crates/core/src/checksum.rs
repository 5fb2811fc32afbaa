//! CRC32C, the checksum of everything that is stored.

use crc_fast::{CrcAlgorithm, Digest};

/// The CRC32C of `bytes`.
#[inline]
pub fn crc32c(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The CRC32C of some earlier bytes, whose own is `earlier`, followed by `bytes`.
#[inline]
pub fn crc32c_append(earlier: u32, bytes: &[u8]) -> u32 {
    // A finished checksum is the inverse of the running state.
    let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, u64::from(!earlier));
    digest.update(bytes);
    digest.finalize() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The `crc32c` crate wrote the first release's files.
    #[test]
    fn agrees_with_another_implementation_at_every_length_and_alignment() {
        assert_eq!(crc32c(b"123456789"), 0xE306_9283);
        let bytes: Vec<_> = (0..9000_u32).map(|it| (it.wrapping_mul(it) >> 3) as u8).collect();
        for len in (0..1100).chain(8100..8300) {
            for start in [0, 1, 7, 24, 63] {
                let (before, bytes) = (&bytes[..start], &bytes[start..start + len]);
                assert_eq!(crc32c(bytes), crc32c::crc32c(bytes), "{len} from {start}");
                let expected = crc32c::crc32c_append(crc32c::crc32c(before), bytes);
                assert_eq!(crc32c_append(crc32c(before), bytes), expected, "{len} from {start}");
            }
        }
    }
}
