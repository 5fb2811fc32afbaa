//! A table's bytes as they are stored, readable twice when inference needs that.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::Progress;
use crate::error::{InputError, Result};
use crate::refusal::refuse_folder;

pub(crate) type Bytes = Box<dyn Read + Send>;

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
            kind if kind.is_dir() => Err(refuse_folder(path)),
            kind if kind.is_file() => Ok(Self::File(file)),
            _ => Ok(Self::Stream(Box::new(file))),
        }
    }

    /// The first few bytes, and the source as it was.
    pub(crate) fn peek(self) -> Result<(Vec<u8>, Self)> {
        match self {
            Self::File(file) => {
                let (start, _) = peek(file.try_clone().map_err(unreadable)?)?;
                Ok((start, Self::File(file)))
            }
            Self::Stream(bytes) => peek(bytes).map(|(start, bytes)| (start, Self::Stream(bytes))),
        }
    }

    /// A file with these bytes, for a format that cannot be read from its start.
    pub(crate) fn into_file(self, progress: &Progress) -> Result<File> {
        let Self::File(file) = self else {
            let mut stream = Copying::new(self.read(progress)?)?;
            io::copy(&mut stream, &mut io::sink()).map_err(unreadable)?;
            return Ok(stream.copy);
        };
        Ok(file)
    }

    /// The same file again, to be read after this one. A stream has none.
    pub(crate) fn reopen(&self) -> Result<Option<Self>> {
        let Self::File(file) = self else { return Ok(None) };
        file.try_clone().map(|file| Some(Self::File(file))).map_err(unreadable)
    }

    /// Two sources of the same bytes, to be read one after the other. Of a stream, only as much is
    /// copied to disk as the first of them reads, so a fault is met before what follows is stored.
    pub(crate) fn twice(self) -> Result<(Self, Self)> {
        match self {
            Self::File(file) => {
                Ok((Self::File(file.try_clone().map_err(unreadable)?), Self::File(file)))
            }
            Self::Stream(bytes) => {
                let shared = Arc::new(Mutex::new(Copying::new(bytes)?));
                let pass = |read| Self::Stream(Box::new(Pass(shared.clone(), read)));
                Ok((pass(Copying::read), pass(Copying::read_again)))
            }
        }
    }

    /// All the bytes, from the first.
    pub(crate) fn read(self, progress: &Progress) -> Result<Bytes> {
        match self {
            Self::Stream(bytes) => Ok(Box::new(progress.count(bytes, 0))),
            Self::File(mut file) => {
                file.rewind().map_err(unreadable)?;
                let total = file.metadata().map_err(unreadable)?.len();
                Ok(Box::new(progress.count(file, total)))
            }
        }
    }
}

/// A stream that keeps what it has given out in a temporary file.
struct Copying {
    stream: Bytes,
    copy: File,
    rewound: bool,
}

impl Copying {
    fn new(stream: Bytes) -> Result<Self> {
        Ok(Self { stream, copy: tempfile::tempfile().map_err(uncopied)?, rewound: false })
    }

    /// Gives the copy, and then what is left of the stream.
    fn read_again(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.rewound, true) {
            self.copy.rewind()?;
        }
        match self.copy.read(buffer)? {
            0 => self.stream.read(buffer),
            len => Ok(len),
        }
    }
}

impl Read for Copying {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.stream.read(buffer)?;
        if len == 0 && !buffer.is_empty() {
            // A terminal would wait for more, if it were asked again.
            self.stream = Box::new(io::empty());
        }
        self.copy.write_all(&buffer[..len]).map_err(|error| io::Error::other(uncopied(error)))?;
        Ok(len)
    }
}

/// One of the two passes over a stream.
struct Pass(Arc<Mutex<Copying>>, fn(&mut Copying, &mut [u8]) -> io::Result<usize>);

impl Read for Pass {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1(&mut self.0.lock().expect("the other pass has not panicked"), buffer)
    }
}

/// The first few bytes, and a reader of all of them.
pub(crate) fn peek(mut bytes: impl Read + Send + 'static) -> Result<(Vec<u8>, Bytes)> {
    const PEEK_BYTES: usize = 8;
    let mut start = Vec::new();
    bytes.by_ref().take(PEEK_BYTES as u64).read_to_end(&mut start).map_err(unreadable)?;
    let rest = bytes.take(if start.len() < PEEK_BYTES { 0 } else { u64::MAX });
    Ok((start.clone(), Box::new(Cursor::new(start).chain(rest))))
}

fn uncopied(error: io::Error) -> InputError {
    InputError::new(format!(
        "cannot copy it to a temporary file: {error}; set TMPDIR, or save it and name the file"
    ))
}

pub(crate) fn unreadable(error: io::Error) -> InputError {
    error.downcast().unwrap_or_else(|error| match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::InvalidInput | ErrorKind::InvalidData => {
            damaged(error)
        }
        _ => InputError::new(format!("cannot read it: {error}")),
    })
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> InputError {
    InputError::new(format!("it is cut short or damaged ({cause}); copy it again"))
}
