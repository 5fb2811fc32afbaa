#![doc = include_str!("../README.md")]
//!
//! # Positions
//!
//! An [`Lsn`](highkey_core::Lsn) counts the bytes of all records so far, so the difference of two
//! is a size. It is the same in every copy of a log, whatever the size of its segments. A record is
//! known by its end; reading *from* a position yields the records that end after it.
//!
//! # Failure
//!
//! The call that meets a failed write or sync returns that error. From then on every call that
//! would change the log returns [`Error::Stopped`](highkey_core::Error::Stopped), until the log is
//! dropped and opened again. A crash keeps a prefix of the records that includes all flushed ones.
//! Dropping a [`Wal`] writes nothing: call [`Wal::flush_all`] first.
//!
//! A [shortage](highkey_core::Error::is_shortage) stops nothing. An append first makes sure that the
//! log's files have room for its record, and fails alone if they cannot be made. So a flush needs no
//! space, and waits if it needs a descriptor. The last 4 KiB of room are kept for records of up to
//! 64 bytes, with which the owner can still log what frees space.
//!
//! # Recipes
//!
//! **Checkpoint.** Take `redo` from [`Wal::begin_checkpoint`], flush the log through it, write and
//! sync the dirty pages, store `redo` and [`Wal::synced`] durably, then call
//! [`Wal::release_before`]. The next is due when [`Wal::bytes_since`] `redo` grows too large.
//! Calling [`Wal::work_ahead`] from a background thread keeps that work away from commits.
//!
//! **Recovery.** [`Wal::open`] with the stored synced position finds the end and makes everything
//! before it durable. Then replay [`Wal::read_from`] `redo`; pages may be written meanwhile.
//! Decode a [`RecordType::PAGES`] payload with
//! [`LoggedRecord::decode`](highkey_core::LoggedRecord::decode).
//!
//! **Reading without changing.** With no writer running, [`Reader::open`] yields what recovery
//! would. Beside a writer, in any process, [`Reader::tail`] yields what is known to be synced.
//!
//! **Backup beside a writer.** [`Retention::hold_all`], read the stored `redo`, copy the data files,
//! then [`Reader::tail`] from `redo` and [`Reader::copy_to`]; store the position that it returns as
//! the copy's synced position, and [`Retention::remove`] the marker. If the last writer lost power
//! and none has opened the log since, pages may be ahead of what a tail sees: keep writers out and
//! use [`Reader::open`].
//!
//! **Standby.** A [`Sender`] writes what a tail yields, and a [`Receiver`] stores it in a [`Wal`] of
//! its own, which began as a backup or with [`Receiver::create_log`]. After a cut, ship again from
//! that log's [`Wal::end`], or from anywhere before it. To promote, stop receiving and append.
//!
//! ```
//! use std::sync::Arc;
//!
//! use highkey_core::{Lsn, OsDisk};
//! use highkey_wal::{Options, Receiver, RecordType, Sender, Wal};
//!
//! # let (here, there) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
//! let primary = Wal::create(Arc::new(OsDisk), &here, Options::new())?;
//! primary.append_bytes(RecordType(1), b"hello")?;
//! primary.flush_all()?;
//!
//! let mut pipe = Vec::new();
//! let mut sender = Sender::start(primary.read_from(Lsn(0))?, &mut pipe)?;
//! while sender.send()? > 0 {}
//!
//! let mut receiver = Receiver::start(&pipe[..])?.expect("the header is whole");
//! let standby = receiver.create_log(Arc::new(OsDisk), &there, Options::new())?;
//! while let Some(records) = receiver.receive(&standby)? {
//!     records.for_each(|entry| assert_eq!(entry.payload, b"hello"));
//! }
//! assert_eq!(standby.end(), primary.end());
//! # Ok::<(), highkey_core::Error>(())
//! ```

mod buffer;
mod commit;
mod cursor;
mod folder;
mod format;
mod mark;
mod options;
mod outer_mark;
mod reader;
mod receive;
mod record;
mod recover;
mod retention;
mod send;
mod spares;
mod wal;
mod writer;

pub use format::LogId;
pub use options::Options;
#[doc(hidden)]
pub use outer_mark::OuterMark;
pub use reader::Reader;
pub use receive::Receiver;
pub use record::{Entry, MAX_RECORD_BYTES, RecordType, Records};
pub use retention::Retention;
pub use send::Sender;
pub use wal::Wal;
