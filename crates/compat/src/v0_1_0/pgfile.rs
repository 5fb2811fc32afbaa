//! `highkey-pgfile` as released.

use std::fmt::Debug;
use std::path::Path;
use highkey_core::{CountingLog, Disk, Log, Page, PageId, PageStore, Result};
use highkey_key::Schema;
use highkey_nbtree::{Sorter, Tree, TreeOptions};
use highkey_page::{Entry, NodeLayout, Postgres};
use highkey_pgfile::*;

fn call_export<S: PageStore, G: Log>(tree: &Tree<Postgres, S, G>, disk: &dyn Disk, path: &Path) -> Result<()> { export::<S, G>(tree, disk, path) }
fn call_is_postgres_index(start: &[u8]) -> bool { is_postgres_index(start) }
fn call_set_checksum(page: &mut Page, id: PageId) { set_checksum(page, id) }

mod the_file_store {
    use super::*;
    fn traits(it: FileStore) -> impl Send + Sync + Debug + PageStore { it }
}

mod the_index_file {
    use super::*;
    fn open(disk: &dyn Disk, path: &Path, schema: Schema) -> Result<IndexFile> { IndexFile::open(disk, path, schema) }
    fn tree(it: &IndexFile) -> &Tree<Postgres, FileStore, CountingLog> { it.tree() }
    fn summary(it: &IndexFile) -> Summary { it.summary() }
    fn entries_by_tid(it: &IndexFile, sorter: Sorter, take: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> { it.entries_by_tid(sorter, take) }
    fn rebuild<L: NodeLayout, S: PageStore, G: Log>(it: &IndexFile, sorter: Sorter, layout: L, store: S, log: G, options: TreeOptions) -> Result<Tree<L, S, G>> { it.rebuild::<L, S, G>(sorter, layout, store, log, options) }
    fn traits(it: IndexFile) -> impl Send + Sync + Debug { it }
}

mod the_summary {
    use super::*;
    fn fields_of(it: &Summary) {
        let Summary { version, pages, checksummed_pages, deleted_pages, half_dead_pages, never_used_pages, dead_entries, .. } = it;
        let _: &u32 = version;
        let _: &u32 = pages;
        let _: &u32 = checksummed_pages;
        let _: &u32 = deleted_pages;
        let _: &u32 = half_dead_pages;
        let _: &u32 = never_used_pages;
        let _: &u64 = dead_entries;
    }
    fn traits(it: Summary) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}
