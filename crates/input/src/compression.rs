//! Undoes gzip and zstd, which are known by their first bytes.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use crate::error::Result;
use crate::source::{Bytes, peek, unreadable};

/// The first few bytes of the contents, and a reader of all of them.
pub(crate) fn contents(stored: Bytes) -> Result<(Vec<u8>, Bytes)> {
    let (start, stored) = peek(stored)?;
    match start[..] {
        [0x1F, 0x8B, ..] => peek(Gzip(Some(GzDecoder::new(BufReader::new(stored))))),
        // The second is a skippable frame, with which `pzstd` begins.
        [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
            peek(zstd::Decoder::new(stored).map_err(unreadable)?)
        }
        _ => Ok((start, stored)),
    }
}

/// The members of a gzip file, one after another. Unlike `MultiGzDecoder`, and like `gzip`, it
/// passes over the zeros with which a tape or an archive fills its last block.
struct Gzip(Option<GzDecoder<BufReader<Bytes>>>);

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let another = skip_zeros(member.get_mut())?;
            self.0 = self.0.take().filter(|_| another).map(|it| GzDecoder::new(it.into_inner()));
        }
        Ok(0)
    }
}

/// Says whether anything follows them.
fn skip_zeros(bytes: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let ready = bytes.fill_buf()?;
        match ready.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!ready.is_empty()),
            zeros => bytes.consume(zeros),
        }
    }
}
