//! Builds an index a bucket at a time, with no splits and an exact count.
//!
//! Entries sorted by their address, read from its low bit up, come bucket by bucket however many
//! buckets there are. So one pass can both count them and feed a sort. The metapage is written
//! last, so a store without one holds no index.

use highkey_core::{Edit, Error, Label, Log, Page, PageId, PageStore, Result, Tid, change_pages};
use highkey_key::Schema;

use crate::address::{address_after, bucket_for, depth_of};
use crate::format::Kind;
use crate::page::chain::{self, Item, Links, MAX_KEY_SIZE};
use crate::page::meta::{self, Space};
use crate::page::{BUCKET, OVERFLOW, directory, too_many_pages};
use crate::{HashFormat, HashIndex, HashOptions};

/// The first pass of a bulk build: it learns how many buckets the entries need, and gives each the
/// bytes by which to sort it. The sort is the caller's, who knows how much memory it may take.
#[derive(Clone, Debug)]
pub struct BuildPlan {
    options: HashOptions,
    rows: u64,
    bytes: u64,
    planned: Vec<u8>,
}

impl BuildPlan {
    /// A plan for an index with these settings, and no entries yet.
    pub fn new(options: HashOptions) -> BuildPlan {
        BuildPlan { options, rows: 0, bytes: 0, planned: Vec::new() }
    }

    /// Notes an entry, and returns its bytes for the sort and for [`BulkLoader::push`].
    pub fn add(&mut self, key: &[u8], tid: Tid) -> Result<&[u8]> {
        let hashing = self.options.hashing();
        hashing.accept(key)?;
        let probe = hashing.probe(key);
        Ok(self.add_hashed(probe.address(), probe.item(tid)))
    }

    /// Notes the entries of an index whose rows `keep` picks, and gives their bytes to `take`. Both
    /// run under a latch, and must not use that index.
    pub fn add_all(
        &mut self,
        from: &HashIndex<impl PageStore, impl Log>,
        keep: impl Fn(Tid) -> bool,
        mut take: impl FnMut(&[u8], Tid) -> Result<()>,
    ) -> Result<()> {
        let old = from.hashing();
        if old.lossy && old != self.options.hashing() {
            let why = "a lossy index has no keys, so its copy must be lossy and have its seed";
            return Err(Error::InvalidInput(why.into()));
        }
        let mut add = |item: Item<'_>| match old.lossy {
            true => take(self.add_hashed(old.address_of(item), item), item.tid),
            false => take(self.add(item.key, item.tid)?, item.tid),
        };
        from.for_each_page(|page| {
            chain::items(page).filter(|item| keep(item.tid)).try_for_each(&mut add)
        })
    }

    fn add_hashed(&mut self, address: u32, item: Item<'_>) -> &[u8] {
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + item.size() as u64);
        self.planned.clear();
        self.planned.extend_from_slice(&address.reverse_bits().to_be_bytes());
        self.planned.extend_from_slice(&item.tag.to_be_bytes());
        self.planned.extend_from_slice(item.key);
        &self.planned
    }

    fn buckets(&self) -> u32 {
        let default = || meta::default_entries_per_bucket(meta::mean_size(self.bytes, self.rows));
        let each = self.options.entries_per_bucket.unwrap_or_else(default);
        self.rows.div_ceil(each.into()).clamp(1, meta::MAX_BUCKETS.into()) as u32
    }
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Starts the second pass of a bulk build, in an empty store.
    pub fn bulk_load(
        schema: Schema,
        store: S,
        log: G,
        plan: BuildPlan,
    ) -> Result<BulkLoader<S, G>> {
        plan.options.validate(&schema)?;
        if store.page_count() != 0 {
            let file = store.path().display();
            return Err(Error::InvalidInput(format!(
                "{file} is not empty, so no index is made in it"
            )));
        }
        let (filling, file) = (Filling::new(plan.buckets()), Output { store, log, page_count: 1 });
        Ok(BulkLoader { schema, plan, file, filling })
    }

    /// About how many pages a bulk build would take of the entries whose rows `keep` picks. It reads
    /// the index twice. `keep` runs under a latch, and must not use the index.
    #[doc(hidden)]
    pub fn rebuilt_pages(&self, keep: impl Fn(Tid) -> bool) -> Result<u64> {
        let mut plan = BuildPlan::new(self.options());
        plan.add_all(self, &keep, |_, _| Ok(()))?;
        let (buckets, hashing) = (plan.buckets(), self.hashing());
        let mut pages = u64::from(1 + buckets + buckets.div_ceil(directory::CAPACITY));
        let mut tail_bytes = vec![0; buckets as usize];
        self.for_each_page(|page| {
            for item in chain::items(page).filter(|item| keep(item.tid)) {
                let used = &mut tail_bytes[bucket_for(hashing.address_of(item), buckets) as usize];
                *used += item.size();
                if *used > chain::CAPACITY {
                    (*used, pages) = (item.size(), pages + 1);
                }
            }
            Ok(())
        })?;
        Ok(pages)
    }

    /// Makes an index of these entries in an empty store, sorting them in memory.
    pub fn build<K: AsRef<[u8]>>(
        schema: Schema,
        store: S,
        log: G,
        options: HashOptions,
        entries: impl IntoIterator<Item = (K, Tid)>,
    ) -> Result<Self> {
        let (mut plan, mut bytes, mut places) = (BuildPlan::new(options), Vec::new(), Vec::new());
        for (key, tid) in entries {
            let planned = plan.add(key.as_ref(), tid)?;
            let rank = u32::from_be_bytes(*planned.first_chunk().expect("the address comes first"));
            places.push((rank, tid, bytes.len()..bytes.len() + planned.len()));
            bytes.extend_from_slice(planned);
        }
        places.sort_unstable_by_key(|&(rank, tid, _)| (rank, tid));
        let mut loader = Self::bulk_load(schema, store, log, plan)?;
        places.into_iter().try_for_each(|(_, tid, place)| loader.push(&bytes[place], tid))?;
        loader.finish()
    }
}

/// Takes the entries of a [`BuildPlan`] in ascending order, and makes a [`HashIndex`] of them.
/// After an error, discard the store.
pub struct BulkLoader<S, G> {
    schema: Schema,
    plan: BuildPlan,
    file: Output<S, G>,
    filling: Filling,
}

struct Output<S, G> {
    store: S,
    log: G,
    page_count: u32,
}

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
    /// Adds an entry, given the bytes that [`BuildPlan::add`] made for it.
    pub fn push(&mut self, planned: &[u8], tid: Tid) -> Result<()> {
        let misused = || Error::InvalidInput("push what was planned, in ascending order".into());
        let (&[a, b, c, d, high, low], key) = planned.split_first_chunk().ok_or_else(misused)?;
        let (rank, buckets) = (u32::from_be_bytes([a, b, c, d]), self.filling.pages.len() as u32);
        let filling = &mut self.filling;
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
        let mut filling = self.filling;
        while filling.next_bucket(&mut self.file)? {}
        let mut newest = None;
        for (number, pages) in (0..).zip(filling.pages.chunks(directory::CAPACITY as usize)) {
            let page = directory::new(newest, number * directory::CAPACITY, pages);
            newest = Some(self.file.append(&page)?);
        }
        let space = Space {
            buckets: filling.pages.len() as u32,
            page_count: self.file.page_count,
            directory: newest.expect("there is a bucket"),
            first_free: None,
            free_pages: 0,
            entry_size: meta::mean_size(self.plan.bytes, self.plan.rows),
        };
        self.file.write(PageId::META, &meta::new(self.plan.options, filling.rows, space))?;
        HashIndex::open(self.schema, self.file.store, self.file.log)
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
