//! Bytes into UTF-8 text, a chunk at a time.
//!
//! Invariant: no byte is replaced or dropped. Without a byte order mark, the encoding stays open
//! while the file is ASCII; the first other bytes settle it, and the rest must agree.

use std::io::{ErrorKind, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::Options;
use crate::error::{InputError, Result};
use crate::source::{Bytes, Source, unreadable};

const CHUNK_BYTES: usize = 64 * 1024;

pub(crate) struct Text {
    bytes: Bytes,
    chunk: Box<[u8]>,
    decoder: Option<Decoder>,
    /// Held back until the text before it is used, so that it is reported on its own line.
    failure: Option<InputError>,
    ended: bool,
}

impl Text {
    pub(crate) fn open(source: Source, options: &Options) -> Result<Self> {
        let (start, bytes) = source.read(&options.progress)?;
        let unmarked = match start[..] {
            [1..=0xFF, 0, _, 0, ..] => Some(UTF_16LE),
            [0, 1..=0xFF, 0, _, ..] => Some(UTF_16BE),
            _ => None,
        };
        let marked = Encoding::for_bom(&start).map(|(encoding, _)| encoding);
        let encoding = marked.or(options.encoding.map(|given| given.0)).or(unmarked);
        let decoder = encoding.map(Encoding::new_decoder_with_bom_removal);
        Ok(Self { bytes, chunk: vec![0; CHUNK_BYTES].into(), decoder, failure: None, ended: false })
    }

    pub(crate) fn encoding(&self) -> &'static Encoding {
        self.decoder.as_ref().map_or(UTF_8, Decoder::encoding)
    }

    /// Whether all the text has been handed out.
    pub(crate) fn ended(&self) -> bool {
        self.ended && self.failure.is_none()
    }

    /// Appends what the source has ready, so that rows from a slow pipe are not held up.
    pub(crate) fn append_to(&mut self, out: &mut String) -> Result<()> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let mut len = self.read_at(0)?;
        while self.decoder.is_none() && !self.ended && ends_mid_character(&self.chunk[..len]) {
            len += self.read_at(len)?;
        }
        let chunk = &self.chunk[..len];
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            None => {
                let (ascii, rest) = chunk.split_at(Encoding::ascii_valid_up_to(chunk));
                if rest.is_empty() {
                    out.push_str(&String::from_utf8_lossy(ascii));
                    return Ok(());
                }
                self.decoder.insert(guess(rest).new_decoder_without_bom_handling())
            }
        };
        out.reserve(decoder.max_utf8_buffer_length(len).expect("a chunk is small"));
        let (result, _) = decoder.decode_to_string_without_replacement(chunk, out, self.ended);
        if result != DecoderResult::InputEmpty {
            self.failure = Some(InputError::new(format!(
                "the text is not valid {}; name its encoding with --encoding \
                 (windows-1252, windows-1251, shift_jis, ...) or save it as UTF-8",
                decoder.encoding().name()
            )));
        }
        Ok(())
    }

    /// Reads into the chunk at `start`. A first read leaves room to finish a character.
    fn read_at(&mut self, start: usize) -> Result<usize> {
        let end = if start == 0 { CHUNK_BYTES - 4 } else { start + 1 };
        loop {
            match self.bytes.read(&mut self.chunk[start..end]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(unreadable(error)),
                Ok(len) => {
                    self.ended = len == 0;
                    return Ok(len);
                }
            }
        }
    }
}

fn ends_mid_character(chunk: &[u8]) -> bool {
    chunk.len() < CHUNK_BYTES
        && str::from_utf8(chunk).is_err_and(|error| error.error_len().is_none())
}

/// The encoding of bytes that begin with the file's first that is not ASCII. What is plainly
/// neither is called UTF-8, and so is refused where it first goes wrong.
fn guess(bytes: &[u8]) -> &'static Encoding {
    let begins_as_utf8 = bytes.utf8_chunks().next().is_some_and(|c| !c.valid().is_empty());
    // Western words have an accent here and there; other scripts have whole words of high bytes.
    let other_script = bytes.split(u8::is_ascii).any(|run| run.len() >= 4);
    let unassigned = bytes.iter().any(|byte| matches!(byte, 0x81 | 0x8D | 0x8F | 0x90 | 0x9D));
    if begins_as_utf8 || other_script || unassigned { UTF_8 } else { WINDOWS_1252 }
}
