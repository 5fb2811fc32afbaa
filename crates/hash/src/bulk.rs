//! Builds an index a bucket at a time, with no splits and an exact count.
//!
//! Entries sorted by their address, read from its low bit up, come bucket by bucket however many
//! buckets there are. So one pass can both count them and feed a sort. The metapage is written
//! last, so a store without one holds no index.

use highkey_core::{Edit, Error, Label, Log, Page, PageId, PageStore, Result, Tid, change_pages};
use highkey_key::Schema;

use crate::address::{Hashing, MAX_BUCKETS, address_after, bucket_for, depth_of};
use crate::draft::too_many_pages;
use crate::format::Kind;
use crate::page::chain::{self, Item, Links, MAX_KEY_SIZE};
use crate::page::meta::{self, Space};
use crate::page::{BUCKET, OVERFLOW, directory};
use crate::{HashFormat, HashIndex, HashOptions};

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Starts to build an index in an empty store.
    pub fn bulk_load(
        schema: Schema,
        store: S,
        log: G,
        options: HashOptions,
    ) -> Result<BulkLoader<S, G>> {
        let refusal = if store.page_count() != 0 {
            format!("{} is not empty, so no index is made in it", store.path().display())
        } else if options.entries_per_bucket == Some(0) {
            "a bucket is for at least one entry, not 0".to_owned()
        } else if !schema.included_columns().is_empty() {
            "a hash index has no included columns; use a B-tree".to_owned()
        } else {
            let file = Output { store, log, page_count: 1 };
            return Ok(BulkLoader { schema, options, file, rows: 0, bytes: 0, filling: None });
        };
        Err(Error::InvalidInput(refusal))
    }
}

/// Makes a [`HashIndex`] in two passes: [`plan`](Self::plan) every entry, sort what that gives,
/// and [`push`](Self::push) it. The sort is the caller's, who knows how much memory it may take;
/// [`build`](Self::build) does everything in memory.
///
/// After an error other than a refused key, discard the store.
pub struct BulkLoader<S, G> {
    schema: Schema,
    options: HashOptions,
    file: Output<S, G>,
    /// What has been planned.
    rows: u64,
    bytes: u64,
    filling: Option<Filling>,
}

struct Output<S, G> {
    store: S,
    log: G,
    page_count: u32,
}

/// The second pass.
struct Filling {
    /// The page of each bucket.
    pages: Vec<PageId>,
    /// The open bucket's page, which is written after its chain, once its tail is known.
    head: Box<Page>,
    tail: Option<Box<Page>>,
    links: Links,
    rows: u64,
}

impl<S: PageStore, G: Log> BulkLoader<S, G> {
    /// Notes an entry, and appends to `out` the bytes by which to sort it.
    pub fn plan(&mut self, key: &[u8], tid: Tid, out: &mut Vec<u8>) -> Result<()> {
        if self.filling.is_some() {
            return Err(Error::InvalidInput("plan every entry before pushing any".into()));
        }
        let hashing = Hashing { seed: self.options.seed, lossy: self.options.lossy };
        hashing.accept(key)?;
        let probe = hashing.probe(key);
        out.extend_from_slice(&probe.address().reverse_bits().to_be_bytes());
        out.extend_from_slice(&probe.tag.to_be_bytes());
        out.extend_from_slice(probe.stored());
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + probe.item(tid).size() as u64);
        Ok(())
    }

    /// Adds an entry, given the bytes that [`plan`](Self::plan) made for it, in their order.
    pub fn push(&mut self, planned: &[u8], tid: Tid) -> Result<()> {
        let misused = || Error::InvalidInput("push what was planned, in ascending order".into());
        let (&[a, b, c, d, high, low], key) = planned.split_first_chunk().ok_or_else(misused)?;
        let (rank, buckets) = (u32::from_be_bytes([a, b, c, d]), self.buckets());
        let filling = self.filling.get_or_insert_with(|| Filling::new(buckets));
        if rank < filling.links.bucket.reverse_bits() || key.len() > MAX_KEY_SIZE {
            return Err(misused());
        }
        while filling.links.bucket != bucket_for(rank.reverse_bits(), buckets) {
            filling.next_bucket(&mut self.file)?;
        }
        filling.add(Item { tag: u16::from_be_bytes([high, low]), key, tid }, &mut self.file)
    }

    /// Writes the remaining buckets, the directory and the metapage.
    pub fn finish(mut self) -> Result<HashIndex<S, G>> {
        let buckets = self.buckets();
        let mut filling = self.filling.unwrap_or_else(|| Filling::new(buckets));
        while filling.next_bucket(&mut self.file)? {}
        let mut newest = None;
        for (number, pages) in (0..).zip(filling.pages.chunks(directory::CAPACITY as usize)) {
            let page = directory::new(newest, number * directory::CAPACITY, pages);
            newest = Some(self.file.append(&page)?);
        }
        let space = Space {
            buckets,
            page_count: self.file.page_count,
            directory: newest.expect("there is a bucket"),
            first_free: None,
            free_pages: 0,
            entry_size: meta::mean_size(self.bytes, self.rows),
        };
        self.file.write(PageId::META, &meta::new(self.options, filling.rows, space))?;
        HashIndex::open(self.schema, self.file.store, self.file.log)
    }

    /// Plans, sorts and pushes these entries, holding all of them in memory, and finishes.
    pub fn build<K: AsRef<[u8]>>(
        mut self,
        entries: impl IntoIterator<Item = (K, Tid)>,
    ) -> Result<HashIndex<S, G>> {
        let (mut bytes, mut planned) = (Vec::new(), Vec::new());
        for (key, tid) in entries {
            let start = bytes.len();
            self.plan(key.as_ref(), tid, &mut bytes)?;
            let rank = u32::from_be_bytes(*bytes[start..].first_chunk().expect("it was planned"));
            planned.push((rank, tid, start..bytes.len()));
        }
        planned.sort_unstable_by_key(|&(rank, tid, _)| (rank, tid));
        planned.into_iter().try_for_each(|(_, tid, place)| self.push(&bytes[place], tid))?;
        self.finish()
    }

    fn buckets(&self) -> u32 {
        if let Some(filling) = &self.filling {
            return filling.pages.len() as u32;
        }
        let default = || meta::default_entries_per_bucket(meta::mean_size(self.bytes, self.rows));
        let each = self.options.entries_per_bucket.unwrap_or_else(default);
        self.rows.div_ceil(each.into()).clamp(1, MAX_BUCKETS.into()) as u32
    }
}

impl Filling {
    fn new(buckets: u32) -> Filling {
        let links = Links { depth: depth_of(0, buckets), ..Links::default() };
        let pages = vec![PageId::META; buckets as usize];
        Filling { pages, head: chain::new(BUCKET, links), tail: None, links, rows: 0 }
    }

    fn add(&mut self, item: Item<'_>, file: &mut Output<impl PageStore, impl Log>) -> Result<()> {
        if item.size() > chain::free_bytes(self.tail.as_ref().unwrap_or(&self.head)) {
            self.close_tail(Some(PageId(file.page_count.saturating_add(1))), file)?;
            self.tail = Some(chain::new(OVERFLOW, self.overflow_links(None)));
        }
        chain::add(self.tail.as_mut().unwrap_or(&mut self.head), item).expect("it fits");
        self.rows += 1;
        Ok(())
    }

    fn overflow_links(&self, next: Option<PageId>) -> Links {
        Links { bucket: self.links.bucket, next, ..Links::default() }
    }

    fn close_tail(
        &mut self,
        next: Option<PageId>,
        file: &mut Output<impl PageStore, impl Log>,
    ) -> Result<()> {
        let Some(mut tail) = self.tail.take() else { return Ok(()) };
        chain::set_links(&mut tail, self.overflow_links(next)).expect("the links are sound");
        self.links.tail = Some(file.append(&tail)?);
        self.links.next = self.links.next.or(self.links.tail);
        Ok(())
    }

    /// Writes the open bucket, and opens the next. Returns false if there is none.
    fn next_bucket(&mut self, file: &mut Output<impl PageStore, impl Log>) -> Result<bool> {
        self.close_tail(None, file)?;
        chain::set_links(&mut self.head, self.links).expect("the links are sound");
        self.pages[self.links.bucket as usize] = file.append(&self.head)?;
        let Some(bucket) = address_after(self.links.bucket, self.links.depth) else {
            return Ok(false);
        };
        let depth = depth_of(bucket, self.pages.len() as u32);
        self.links = Links { bucket, depth, ..Links::default() };
        self.head = chain::new(BUCKET, self.links);
        Ok(true)
    }
}

impl<S: PageStore, G: Log> Output<S, G> {
    fn append(&mut self, image: &Page) -> Result<PageId> {
        let id = PageId(self.page_count);
        self.page_count = id.0.checked_add(1).ok_or_else(too_many_pages)?;
        self.write(id, image).map(|()| id)
    }

    fn write(&self, id: PageId, image: &Page) -> Result<()> {
        let label = Label::new(Kind::Build.into(), self.store.file());
        let edits = &mut [(&mut self.store.overwrite(id)?, Edit::Replace(image))];
        change_pages(&self.log, label, &HashFormat, edits).map(drop)
    }
}
