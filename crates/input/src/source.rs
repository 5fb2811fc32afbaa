//! A table's bytes: counted for progress, unzipped, and readable twice when inference needs that.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use flate2::read::MultiGzDecoder;

use crate::error::{InputError, Result};

pub(crate) type Bytes = Box<dyn Read + Send>;

/// How far reading has come. Clones share one count, and any thread may watch it.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    read: AtomicU64,
    total: AtomicU64,
    inferring: AtomicBool,
}

impl Progress {
    /// Bytes of the file, as stored, that the current pass has read.
    pub fn bytes_read(&self) -> u64 {
        self.0.read.load(Relaxed)
    }

    /// The size of the file, unless it is a stream or is not open yet.
    pub fn total_bytes(&self) -> Option<u64> {
        Some(self.0.total.load(Relaxed)).filter(|&total| total > 0)
    }

    /// Whether this is the pass that infers types. The count starts again after it.
    pub fn is_inferring(&self) -> bool {
        self.0.inferring.load(Relaxed)
    }

    pub(crate) fn set_inferring(&self, inferring: bool) {
        self.0.inferring.store(inferring, Relaxed);
    }

    fn count(&self, bytes: Bytes, total: u64) -> Counted {
        self.0.read.store(0, Relaxed);
        self.0.total.store(total, Relaxed);
        Counted(bytes, self.clone())
    }
}

struct Counted(Bytes, Progress);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        self.1.0.read.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}

pub(crate) enum Source {
    File(File),
    /// Can be read only once.
    Stream(Bytes),
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)
            .map_err(|error| InputError::new(format!("cannot open it: {error}")))?;
        match file.metadata().map_err(unreadable)?.file_type() {
            kind if kind.is_dir() => Err(InputError::new("it is a folder; name a CSV file")),
            kind if kind.is_file() => Ok(Self::File(file)),
            _ => Ok(Self::Stream(Box::new(file))),
        }
    }

    /// Two sources of the same bytes, to be read one after the other.
    pub(crate) fn twice(self, progress: &Progress) -> Result<(Self, Self)> {
        let file = match self {
            Self::File(file) => file,
            Self::Stream(bytes) => spool(progress.count(bytes, 0)).map_err(|error| {
                InputError::new(format!(
                    "cannot copy it to a temporary file to infer types: {error}; \
                     give every column a type, or set TMPDIR"
                ))
            })?,
        };
        Ok((Self::File(file.try_clone().map_err(unreadable)?), Self::File(file)))
    }

    /// The first few bytes of the unzipped contents, and a reader of all of them.
    pub(crate) fn read(self, progress: &Progress) -> Result<(Vec<u8>, Bytes)> {
        let counted = match self {
            Self::Stream(bytes) => progress.count(bytes, 0),
            Self::File(mut file) => {
                file.rewind().map_err(unreadable)?;
                let total = file.metadata().map_err(unreadable)?.len();
                progress.count(Box::new(file), total)
            }
        };
        let (mut start, mut bytes) = peek(counted)?;
        if start.starts_with(b"\x1F\x8B") {
            (start, bytes) = peek(MultiGzDecoder::new(bytes))?;
        }
        match other_format(&start) {
            Some(format) => Err(InputError::new(format!(
                "it is {format}; save the table as CSV in UTF-8, plain or gzipped once"
            ))),
            None => Ok((start, bytes)),
        }
    }
}

fn spool(mut bytes: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut bytes, &mut file).map(|_| file)
}

fn peek(mut bytes: impl Read + Send + 'static) -> Result<(Vec<u8>, Bytes)> {
    let mut start = Vec::new();
    bytes.by_ref().take(8).read_to_end(&mut start).map_err(unreadable)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}

fn other_format(start: &[u8]) -> Option<&'static str> {
    const SIGNATURES: [(&[u8], &str); 10] = [
        (b"PK\x03\x04", "a zip archive or a spreadsheet"),
        (b"\xD0\xCF\x11\xE0", "an Excel workbook"),
        (b"PAR1\x15", "a Parquet file"),
        (b"SQLite f", "an SQLite database"),
        (b"\x28\xB5\x2F\xFD", "compressed with zstd"),
        (b"\xFD7zXZ", "compressed with xz"),
        (b"BZh91AY", "compressed with bzip2"),
        (b"\x1F\x8B", "gzipped twice"),
        (b"\xFF\xFE\0\0", "in UTF-32"),
        (b"\0\0\xFE\xFF", "in UTF-32"),
    ];
    SIGNATURES.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, format)| *format)
}

pub(crate) fn unreadable(error: io::Error) -> InputError {
    InputError::new(match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            format!("it is cut short or damaged ({error}); copy it again")
        }
        _ => format!("cannot read it: {error}"),
    })
}
