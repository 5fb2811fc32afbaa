//! The root of one open database, which owns its parts.
//!
//! Each part knows only those above it in this table, and none knows the engine.
//!
//! | Part | Job |
//! |---|---|
//! | [`Files`] | the folder, the log and the cache; opening, creating and removing an index's file |
//! | [`Catalog`] | which file holds which index, and the indexes that are open |
//! | [`Checkpointer`] | the control file, and how much log must be kept |
//! | [`Lifecycle`] | creating, rebuilding and dropping indexes; admitting writers, and closing |
//! | [`OpenTables`] | what the handles on each table share |
//! | [`Pipeline`] | every change to entries: lock, validate, log, publish, apply |

use std::sync::Arc;

use highkey_core::{FileLock, Result};
use highkey_wal::Wal;

use crate::Options;
use crate::catalog::Catalog;
use crate::checkpoint::Checkpointer;
use crate::commit::Pipeline;
use crate::lifecycle::Lifecycle;
use crate::open_table::OpenTables;
use crate::storage::control::Control;
use crate::storage::files::Files;
use crate::storage::folder::Folder;

pub(crate) struct Engine {
    pub(crate) files: Arc<Files>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) checkpointer: Arc<Checkpointer>,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) pipeline: Pipeline,
    pub(crate) tables: OpenTables,
}

impl Engine {
    /// The database as `control` has it, with nothing replayed. Without a log it is read-only.
    pub(crate) fn new(
        folder: Folder,
        options: &Options,
        lock: Box<dyn FileLock>,
        wal: Option<Wal>,
        control: &Control,
    ) -> Result<Engine> {
        let files = Arc::new(Files::new(folder, options, wal, control)?);
        let catalog = Arc::new(Catalog::new(&files, control.listings.clone()));
        let checkpointer = Arc::new(Checkpointer::new(&files, &catalog, control.clone()));
        let lifecycle = Lifecycle::new(&files, &catalog, &checkpointer, lock);
        let pipeline = Pipeline::new(files.journal(), &checkpointer);
        Ok(Engine {
            files,
            catalog,
            checkpointer,
            lifecycle,
            pipeline,
            tables: OpenTables::default(),
        })
    }
}
