//! Repairs the log's checksums, so that a changed byte reaches the code behind them. The format is
//! in `docs/log.md`.

use crc32c::{crc32c, crc32c_append};

pub(crate) const STAMP_SIZE: usize = 44;
pub(crate) const FRAME_HEADER_SIZE: usize = 12;
const BLOCK_HEADER_SIZE: usize = 20;

const ID_AT: usize = 12;
const POSITION_AT: usize = 28;
const DIGEST_AT: usize = 36;

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(*bytes[at..].first_chunk().expect("the field is within its header"))
}

/// The position in the stamp that `file` starts with.
pub(crate) fn position(file: &[u8]) -> u64 {
    u64::from_le_bytes(*file[POSITION_AT..].first_chunk().expect("the file has a stamp"))
}

/// Ends a header with a digest and its own checksum.
fn header(header: &mut [u8], salt: u32, digest: u32) {
    let end = header.len() - 4;
    header[end - 4..end].copy_from_slice(&digest.to_le_bytes());
    let checksum = crc32c_append(salt, &header[..end]);
    header[end..].copy_from_slice(&checksum.to_le_bytes());
}

/// Seals a stamp that stands alone, as a mark or a marker does.
pub(crate) fn stamp(stamp: &mut [u8]) {
    header(stamp, 0, word(stamp, DIGEST_AT));
}

fn salt(file: &[u8], position: u64, offset: u64) -> u32 {
    crc32c(&[&file[ID_AT..POSITION_AT], &position.to_le_bytes(), &offset.to_le_bytes()].concat())
}

/// Seals a segment that follows `digest`, if that is given, and returns the digest at its end.
pub(crate) fn segment(file: &mut [u8], digest: Option<u32>) -> u32 {
    let mut digest = digest.unwrap_or(word(file, DIGEST_AT));
    header(&mut file[..STAMP_SIZE], 0, digest);
    let mut at = STAMP_SIZE;
    while at + BLOCK_HEADER_SIZE <= file.len() && word(file, at) != 0 {
        let start = at + BLOCK_HEADER_SIZE;
        let end = file.len().min(start + (word(file, at) >> 2) as usize);
        digest = crc32c_append(digest, &file[start..end]);
        let salt = salt(file, position(file), at as u64);
        header(&mut file[at..start], salt, digest);
        at = end;
    }
    digest
}

/// Seals a stream's stamp and frames.
pub(crate) fn stream(stream: &mut [u8]) {
    let (mut digest, mut position) = (word(stream, DIGEST_AT), position(stream));
    header(&mut stream[..STAMP_SIZE], 0, digest);
    let mut at = STAMP_SIZE;
    while at + FRAME_HEADER_SIZE <= stream.len() {
        let start = at + FRAME_HEADER_SIZE;
        let end = stream.len().min(start + word(stream, at) as usize);
        digest = crc32c_append(digest, &stream[start..end]);
        let salt = salt(stream, position, 0);
        header(&mut stream[at..start], salt, digest);
        (at, position) = (end, position.wrapping_add((end - start) as u64));
    }
}
