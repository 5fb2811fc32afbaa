//! A database's own files and log records. `docs/formats.md` gives an overview.

pub(crate) mod control;
pub(crate) mod descriptors;
pub(crate) mod file_log;
pub(crate) mod files;
pub(crate) mod fingerprint;
pub(crate) mod folder;
pub(crate) mod journal;
pub(crate) mod listings;
pub(crate) mod memory_disk;
pub(crate) mod overlay;
pub(crate) mod pacer;
pub(crate) mod page_file;
pub(crate) mod record;
pub(crate) mod reserve;
pub(crate) mod timeline;
pub(crate) mod watch;
