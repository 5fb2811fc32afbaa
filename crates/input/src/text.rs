//! Bytes into UTF-8 text, a chunk at a time: `chardetng` names the encoding if nothing else has,
//! and `encoding_rs` decodes it.
//!
//! Invariant: no byte is replaced or dropped. The encoding stays open while the file is ASCII.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::Options;
use crate::error::{InputError, Result};
use crate::source::{Bytes, unreadable};

const CHUNK_BYTES: usize = 64 * 1024;
/// The most that the detector is shown at a time.
const SAMPLE_BYTES: u64 = 16 * 1024;

pub(crate) struct Text {
    bytes: BufReader<Bytes>,
    decoder: Option<Decoder>,
    /// Held back until the text before it is used, so that it is reported on its own line.
    failure: Option<InputError>,
    ended: bool,
}

impl Text {
    /// `start` is the first few of the `bytes`.
    pub(crate) fn new(start: &[u8], bytes: Bytes, options: &Options) -> Self {
        // The detector does not know UTF-16.
        let unmarked = match start {
            [1..=0xFF, 0, _, 0, ..] => Some(UTF_16LE),
            [0, 1..=0xFF, 0, _, ..] => Some(UTF_16BE),
            _ => None,
        };
        let marked = Encoding::for_bom(start).map(|(encoding, _)| encoding);
        let encoding = marked.or(options.encoding.map(|given| given.0)).or(unmarked);
        let decoder = encoding.map(Encoding::new_decoder_with_bom_removal);
        let bytes = BufReader::with_capacity(CHUNK_BYTES, bytes);
        Self { bytes, decoder, failure: None, ended: false }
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
        let ready = match self.bytes.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            ready => ready.map_err(unreadable)?,
        };
        self.ended = ready.is_empty();
        let len = match &mut self.decoder {
            Some(decoder) => {
                self.failure = decode(decoder, ready, out, self.ended).err();
                ready.len()
            }
            None if ready.first().is_some_and(|byte| !byte.is_ascii()) => return self.detect(out),
            None => {
                let ascii = &ready[..Encoding::ascii_valid_up_to(ready)];
                out.push_str(str::from_utf8(ascii).expect("ASCII is UTF-8"));
                ascii.len()
            }
        };
        self.bytes.consume(len);
        Ok(())
    }

    /// Takes the detector's word only for the two encodings that it gets right from a single name.
    fn detect(&mut self, out: &mut String) -> Result<()> {
        let (encoding, sample) = guess(&mut self.bytes).map_err(unreadable)?;
        if encoding != UTF_8 && encoding != WINDOWS_1252 {
            return Err(not_valid(UTF_8, &format!("it may be {}", encoding.name())));
        }
        let decoder = self.decoder.insert(encoding.new_decoder_without_bom_handling());
        self.failure = decode(decoder, &sample, out, false).err();
        Ok(())
    }
}

/// The encoding, and the bytes that were read to find it. One line is enough to know UTF-8, and a
/// bad byte after that line must be an error, not a reason to read the file as something else.
fn guess(bytes: &mut impl BufRead) -> io::Result<(&'static Encoding, Vec<u8>)> {
    let of = |sample: &[u8], is_whole: bool| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(sample, is_whole);
        // Any Western country's domain makes Windows-1252 the default.
        detector.guess(Some(b"fr"), Utf8Detection::Allow)
    };
    let mut sample = Vec::new();
    let len = bytes.take(SAMPLE_BYTES).read_until(b'\n', &mut sample)?;
    if of(&sample, len < SAMPLE_BYTES as usize) == UTF_8 {
        return Ok((UTF_8, sample));
    }
    let len = bytes.take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    Ok((of(&sample, len < SAMPLE_BYTES as usize), sample))
}

fn decode(decoder: &mut Decoder, bytes: &[u8], out: &mut String, is_last: bool) -> Result<()> {
    out.reserve(decoder.max_utf8_buffer_length(bytes.len()).expect("a chunk is small"));
    match decoder.decode_to_string_without_replacement(bytes, out, is_last) {
        (DecoderResult::InputEmpty, _) => Ok(()),
        _ => Err(not_valid(decoder.encoding(), "windows-1252, windows-1251, shift_jis, ...")),
    }
}

fn not_valid(encoding: &'static Encoding, candidates: &str) -> InputError {
    InputError::new(format!(
        "the text is not valid {}; name its encoding with --encoding ({candidates}) or save it as \
         UTF-8",
        encoding.name()
    ))
}
