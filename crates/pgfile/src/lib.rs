//! Reads, checks and writes PostgreSQL's B-tree index files, without a server.
//!
//! A tree in the [`Postgres`](highkey_page::Postgres) layout already has a server's pages. This
//! crate translates what is around them: the metapage, checksums, segments and the traces of
//! `VACUUM`. It knows nothing of tables, transactions or a server's log.
//!
//! ```
//! use highkey_core::{CountingLog, MemoryStore, OsDisk, Tid};
//! use highkey_key::{KeyBuf, Schema};
//! use highkey_nbtree::{CheckDepth, Tree, TreeOptions};
//! use highkey_page::{Entry, Postgres};
//! use highkey_pgfile::{IndexFile, export};
//!
//! let schema: Schema = "city:text".parse()?;
//! let layout = Postgres::new(schema.clone());
//! let tree = Tree::create(layout, MemoryStore::new(), CountingLog::new(), TreeOptions::new())?;
//! let mut key = KeyBuf::new();
//! schema.encode_key("Oslo", &mut key)?;
//! tree.insert(Entry::new(&key, Tid(7)))?;
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("16384");
//! export(&tree, &OsDisk, &path)?;
//!
//! let file = IndexFile::open(&OsDisk, &path, schema)?;
//! let report = file.tree().check(CheckDepth::Entries)?;
//! assert!(report.is_sound() && report.entries == 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checksum;
mod export;
mod import;
mod meta;
mod order;
mod segments;
mod store;
mod survey;

pub use checksum::set_checksum;
pub use export::export;
pub use import::IndexFile;
pub use meta::is_postgres_index;
pub use store::FileStore;
pub use survey::Summary;
