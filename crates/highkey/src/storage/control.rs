//! The control file, which says where recovery starts and what the catalog was there.
//!
//! | Field | Form |
//! |---|---|
//! | `highkey control` | 16 bytes, padded with a zero |
//! | format version | `u32` |
//! | role | 1 byte: primary, backup, standby |
//! | the log's identity | text |
//! | `scan_from`, `redo`, `synced` | numbers |
//! | the catalog | last file id, count, then each file's id, state, name and definition |
//! | from version 2, [fingerprints](super::fingerprint) | count, then each file's id and three pairs of numbers |
//! | CRC32C of all the above | `u32` |
//!
//! Invariant: it is replaced by a rename, after its bytes are synced, so it is never seen torn.

use std::collections::BTreeMap;
use std::path::Path;

use highkey_core::checksum::crc32c;
use highkey_core::{Error, FileId, Format, Lsn, OpenMode, Result};

use super::fingerprint::Fingerprint;
use super::folder::{Folder, if_found};
use super::listings::Listings;
use crate::invalid;
use crate::wire::{Put, Take};

const MAGIC: &[u8; 16] = b"highkey control\0";
/// Far more than any catalog, and little enough to allocate.
const MAX_BYTES: u64 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Primary,
    /// A copy that has not been written to, and may become either of the others.
    Backup,
    Standby,
}

const ROLES: [Role; 3] = [Role::Primary, Role::Backup, Role::Standby];

#[derive(Clone, Debug)]
pub(crate) struct Control {
    /// Of this file, and of the [records](super::record) that the log may hold.
    pub(crate) version: u32,
    pub(crate) role: Role,
    pub(crate) log_id: String,
    /// At or before the intent of every batch that may be unfinished, and no later than `redo`.
    pub(crate) scan_from: Lsn,
    /// The index files hold every change up to here, and the log a page's image before any later one.
    pub(crate) redo: Lsn,
    /// The log is damaged if it ends before this.
    pub(crate) synced: Lsn,
    /// As it was at `redo`.
    pub(crate) listings: Listings,
    /// Of the listed files, as the checkpoint left them.
    pub(crate) fingerprints: BTreeMap<FileId, Fingerprint>,
}

impl Control {
    pub(crate) fn read(folder: &Folder) -> Result<Control> {
        Control::read_if_present(folder)?.ok_or_else(|| {
            let path = folder.path.display();
            invalid(format_args!("there is no database in {path}: it has no control file"))
        })
    }

    pub(crate) fn read_if_present(folder: &Folder) -> Result<Option<Control>> {
        let Some(file) = if_found(folder.disk.open(&folder.control(), OpenMode::Read))? else {
            return Ok(None);
        };
        let mut bytes = vec![0; file.size()?.min(MAX_BYTES) as usize];
        let len = file.read_at(0, &mut bytes)?;
        Control::verify(&bytes[..len], file.path()).map(Some)
    }

    /// Replaces the control file, with permissions like those of `model` if there is one.
    pub(crate) fn write(&self, folder: &Folder, model: Option<&Path>) -> Result<()> {
        let draft = folder.control().with_extension("draft");
        let file = match model {
            Some(model) => folder.disk.open_like(&draft, OpenMode::Create, model)?,
            None => folder.disk.open(&draft, OpenMode::Create)?,
        };
        file.write_at(0, &self.encode())?;
        file.sync()?;
        drop(file);
        folder.disk.rename(&draft, &folder.control())?;
        folder.sync()
    }

    /// Refuses a log that belongs to another database.
    pub(crate) fn expect_log(&self, folder: &Folder, found: highkey_wal::LogId) -> Result<()> {
        if self.log_id == found.to_string() {
            return Ok(());
        }
        let what = format!("holds log {found}, but this database's is {}", self.log_id);
        Err(Error::Unsupported { file: folder.log(), what })
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = [&MAGIC[..], &self.version.to_le_bytes(), &[self.role as u8]].concat();
        out.put_bytes(self.log_id.as_bytes());
        [self.scan_from, self.redo, self.synced].iter().for_each(|lsn| out.put_number(lsn.0));
        self.listings.encode(&mut out);
        if self.version >= 2 {
            out.put_number(self.fingerprints.len() as u64);
            for (file, fingerprint) in &self.fingerprints {
                out.put_number(file.0);
                fingerprint.encode(&mut out);
            }
        }
        out.extend(crc32c(&out).to_le_bytes());
        out
    }

    fn verify(bytes: &[u8], path: &Path) -> Result<Control> {
        let file = || path.to_owned();
        let corrupt =
            |why: &'static str| Error::CorruptFile { file: file(), offset: 0, damage: why.into() };
        let unsupported = |what| Error::Unsupported { file: file(), what };
        let parts = || {
            let (covered, crc) = bytes.split_last_chunk()?;
            let (version, body) = covered.strip_prefix(MAGIC)?.split_first_chunk()?;
            let sound = crc32c(covered) == u32::from_le_bytes(*crc);
            Some((u32::from_le_bytes(*version), body, sound))
        };
        match parts() {
            None => Err(corrupt("it does not start as a highkey control file does")),
            Some((_, _, false)) => Err(corrupt("the file fails its checksum")),
            Some((version, body, true)) => {
                Format::CONTROL.check(version, path)?;
                let what = "it lists an index that this release cannot read; upgrade highkey";
                Control::decode(version, body).ok_or_else(|| unsupported(what.into()))
            }
        }
    }

    fn decode(version: u32, mut input: &[u8]) -> Option<Control> {
        let mut control = Control {
            version,
            role: *ROLES.get(usize::from(input.take_byte()?))?,
            log_id: input.take_text()?.to_owned(),
            scan_from: Lsn(input.take_number()?),
            redo: Lsn(input.take_number()?),
            synced: Lsn(input.take_number()?),
            listings: Listings::decode(&mut input)?,
            fingerprints: BTreeMap::new(),
        };
        for _ in 0..if version >= 2 { input.take_number::<u32>()? } else { 0 } {
            let file = FileId(input.take_number()?);
            control.fingerprints.insert(file, Fingerprint::decode(&mut input)?);
        }
        input.is_empty().then_some(control)
    }
}
