//! The fixed-size structures on disk and on the wire. Numbers are little-endian.
//!
//! ```text
//! stamp = magic (8), version (4), log id (16), position (8), digest (4), checksum (4)
//! block = length and flags (4), synced position (8), digest (4), checksum (4), bytes
//! frame = length (4), digest (4), checksum (4), bytes
//! ```
//!
//! Invariant: a length is never used before the checksum of its header has been verified.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::time::SystemTime;

use highkey_core::checksum::{crc32c, crc32c_append};
use highkey_core::{Damage, Error, Format, Lsn, Result};

const VERSION: u32 = Format::LOG.current();

/// A log's random identity, which its backups and standbys share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LogId(pub u128);

impl LogId {
    pub(crate) fn random() -> LogId {
        // The standard library keys this hash from the operating system's random source.
        let half = || RandomState::new().hash_one((SystemTime::now(), std::process::id()));
        LogId(u128::from(half()) << 64 | u128::from(half()))
    }
}

impl fmt::Display for LogId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// A position, with the checksum of every record byte before it. Two logs that agree on a point
/// have the same history, however each cut it into blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Point {
    pub(crate) lsn: Lsn,
    pub(crate) digest: u32,
}

impl Point {
    pub(crate) fn after(self, bytes: &[u8]) -> Point {
        let lsn = Lsn(self.lsn.0 + bytes.len() as u64);
        Point { lsn, digest: crc32c_append(self.digest, bytes) }
    }
}

/// What a [`Stamp`] opens.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Segment,
    Mark,
    Marker,
    Stream,
}

impl Kind {
    fn magic_and_name(self) -> (&'static [u8; 8], &'static str) {
        match self {
            Kind::Segment => (b"HKLOGSEG", "log segment"),
            Kind::Mark => (b"HKLOGSYN", "synced mark"),
            Kind::Marker => (b"HKLOGRET", "retention marker"),
            Kind::Stream => (b"HKLOGSTR", "log stream"),
        }
    }
}

/// The header of every file and stream: a point in a particular log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) id: LogId,
    pub(crate) point: Point,
}

impl Stamp {
    pub(crate) const SIZE: usize = 44;

    pub(crate) fn encode(&self, kind: Kind) -> [u8; Stamp::SIZE] {
        let Stamp { id, point } = self;
        let (lsn, digest) = (point.lsn.0.to_le_bytes(), point.digest.to_le_bytes());
        let magic = kind.magic_and_name().0;
        seal(0, &[magic, &VERSION.to_le_bytes(), &id.0.to_le_bytes(), &lsn, &digest])
    }

    pub(crate) fn decode(kind: Kind, bytes: &[u8; Stamp::SIZE], file: &Path) -> Result<Stamp> {
        let (magic, name) = kind.magic_and_name();
        let version = u32::from_le_bytes(field(bytes, 8));
        let lsn = Lsn(u64::from_le_bytes(field(bytes, 28)));
        if !bytes.starts_with(magic) {
            Err(corrupt(file, 0, format!("the header of a {name} is missing")))
        } else if version > VERSION {
            let what = format!(
                "this {name} has format version {version}, and this release reads up to \
                 {VERSION}; use a newer release"
            );
            Err(Error::Unsupported { file: file.to_owned(), what })
        } else if !is_sealed(0, bytes) || lsn.0 > u64::MAX / 2 {
            Err(corrupt(file, 0, format!("the header of this {name} is damaged")))
        } else {
            let point = Point { lsn, digest: u32::from_le_bytes(field(bytes, 36)) };
            Ok(Stamp { id: LogId(u128::from_le_bytes(field(bytes, 12))), point })
        }
    }

    /// Ties a header to `offset` under this stamp, so that it is not valid anywhere else, nor in
    /// the same place once the file is recycled.
    pub(crate) fn salt(&self, offset: u64) -> u32 {
        let mut bytes = [0; 32];
        bytes[..16].copy_from_slice(&self.id.0.to_le_bytes());
        bytes[16..24].copy_from_slice(&self.point.lsn.0.to_le_bytes());
        bytes[24..].copy_from_slice(&offset.to_le_bytes());
        crc32c(&bytes)
    }
}

/// Precedes one segment's share of a batch: the whole records that were written together.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockHeader {
    pub(crate) len: u32,
    pub(crate) starts_batch: bool,
    pub(crate) ends_batch: bool,
    /// How far the log had been synced when this block was written.
    pub(crate) synced: Lsn,
    /// The digest at the block's end, which checks its bytes and that it follows the last block.
    pub(crate) digest: u32,
}

impl BlockHeader {
    pub(crate) const SIZE: usize = 20;

    pub(crate) fn encode(&self, salt: u32) -> [u8; BlockHeader::SIZE] {
        let word = self.len << 2 | u32::from(self.starts_batch) << 1 | u32::from(self.ends_batch);
        seal(salt, &[&word.to_le_bytes(), &self.synced.0.to_le_bytes(), &self.digest.to_le_bytes()])
    }

    /// The synced position that `bytes` would hold if they were a header.
    pub(crate) fn peek_synced(bytes: &[u8]) -> Lsn {
        Lsn(u64::from_le_bytes(field(bytes, 4)))
    }

    pub(crate) fn decode(bytes: &[u8], salt: u32) -> Option<BlockHeader> {
        let bytes = bytes.get(..BlockHeader::SIZE).filter(|bytes| is_sealed(salt, bytes))?;
        let word = u32::from_le_bytes(field(bytes, 0));
        (word >> 2 != 0).then(|| BlockHeader {
            len: word >> 2,
            starts_batch: word & 2 != 0,
            ends_batch: word & 1 != 0,
            synced: BlockHeader::peek_synced(bytes),
            digest: u32::from_le_bytes(field(bytes, 12)),
        })
    }
}

/// Precedes whole records in a stream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameHeader {
    pub(crate) len: u32,
    /// The digest at the frame's end.
    pub(crate) digest: u32,
}

impl FrameHeader {
    pub(crate) const SIZE: usize = 12;

    pub(crate) fn encode(&self, salt: u32) -> [u8; FrameHeader::SIZE] {
        seal(salt, &[&self.len.to_le_bytes(), &self.digest.to_le_bytes()])
    }

    pub(crate) fn decode(bytes: &[u8; FrameHeader::SIZE], salt: u32) -> Option<FrameHeader> {
        is_sealed(salt, bytes).then(|| FrameHeader {
            len: u32::from_le_bytes(field(bytes, 0)),
            digest: u32::from_le_bytes(field(bytes, 4)),
        })
    }
}

/// Joins `fields` and ends them with their checksum.
fn seal<const N: usize>(salt: u32, fields: &[&[u8]]) -> [u8; N] {
    let (mut bytes, mut at) = ([0; N], 0);
    for field in fields {
        bytes[at..][..field.len()].copy_from_slice(field);
        at += field.len();
    }
    let checksum = crc32c_append(salt, &bytes[..at]);
    bytes[at..].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

fn is_sealed(salt: u32, bytes: &[u8]) -> bool {
    let (fields, checksum) = bytes.split_at(bytes.len() - size_of::<u32>());
    crc32c_append(salt, fields).to_le_bytes() == checksum
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    *bytes[at..].first_chunk().expect("a field lies inside its header")
}

#[cold]
pub(crate) fn corrupt(file: &Path, offset: u64, damage: impl Into<Damage>) -> Error {
    Error::CorruptFile { file: file.to_owned(), offset, damage: damage.into() }
}
