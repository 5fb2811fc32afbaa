//! Which file holds which index: the part of the catalog that is stored.
//!
//! Invariant: it changes only by [`Listings::apply`], in the order of the log, so that the writer,
//! recovery, a backup and a standby all agree on it at every position.

use std::collections::BTreeMap;

use highkey_core::{Error, FileId, Result};
use smallvec::SmallVec;

use crate::IndexOptions;
use crate::table_format::{Part, Role};
use crate::wire::{Put, Take};

#[derive(Clone, Debug, Default)]
pub(crate) struct Listings {
    /// The highest id that a file has ever had.
    last_file: u32,
    files: BTreeMap<FileId, Listing>,
    /// The files of each name: the published one, and any that is being built.
    by_name: BTreeMap<String, SmallVec<[FileId; 2]>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub(crate) name: String,
    pub(crate) options: IndexOptions,
    /// Until then the file is being built, and a crash discards it.
    pub(crate) published: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Change {
    /// An empty file, whose pages follow.
    Begin(FileId, String, IndexOptions),
    /// The file is whole, and takes its name from any other that has it.
    Publish(FileId),
    /// The index is dropped, or its build given up.
    Discard(FileId),
    Redefine(FileId, IndexOptions),
}

impl Listings {
    pub(crate) fn next_file(&self) -> Result<FileId> {
        let spent = || Error::InvalidInput("the database has used up its file ids".into());
        self.last_file.checked_add(1).map(FileId).ok_or_else(spent)
    }

    pub(crate) fn get(&self, file: FileId) -> Option<&Listing> {
        self.files.get(&file)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (FileId, &Listing)> {
        self.files.iter().map(|(&file, listing)| (file, listing))
    }

    pub(crate) fn len(&self) -> usize {
        self.files.len()
    }

    /// The names of the published files, sorted.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.by_name.keys().filter(|name| self.find(name).is_some())
    }

    /// The published file of this name.
    pub(crate) fn find(&self, name: &str) -> Option<FileId> {
        self.by_name.get(name)?.iter().copied().find(|&file| self.is_published(file))
    }

    /// The place in a table of the published file of this name.
    pub(crate) fn part_named(&self, name: &str) -> Option<&Part> {
        self.get(self.find(name)?)?.options.part.as_ref()
    }

    /// The published parts of a table, with their names. Those all start with the table's.
    pub(crate) fn parts_of(&self, table: &str) -> Vec<(String, Role)> {
        let starts = Part::SEPARATORS.map(|separator| format!("{table}{separator}"));
        let names = starts.iter().flat_map(|start| {
            let later = self.by_name.range(start.clone()..).map(|(name, _)| name.as_str());
            later.take_while(move |name| name.starts_with(start))
        });
        let own = |name: &str| {
            let part = self.part_named(name).filter(|part| part.table == table)?;
            Some((name.to_owned(), part.role))
        };
        [table].into_iter().chain(names).filter_map(own).collect()
    }

    /// Whether an index or a build has this name.
    pub(crate) fn is_taken(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(crate) fn is_published(&self, file: FileId) -> bool {
        self.files.get(&file).is_some_and(|listing| listing.published)
    }

    pub(crate) fn is_gone(&self, file: FileId) -> bool {
        file.0 <= self.last_file && !self.files.contains_key(&file)
    }

    /// Returns the file that is no longer needed, if there is one.
    pub(crate) fn apply(&mut self, change: &Change) -> Option<FileId> {
        match change {
            Change::Begin(file, name, options) => {
                self.last_file = self.last_file.max(file.0);
                let (name, options) = (name.clone(), options.stored());
                self.insert(*file, Listing { name, options, published: false });
                None
            }
            Change::Publish(file) => {
                let old = self.find(&self.files.get(file)?.name);
                self.files.get_mut(file)?.published = true;
                old.filter(|old| old != file).and_then(|old| self.remove(old))
            }
            Change::Discard(file) => self.remove(*file),
            Change::Redefine(file, options) => {
                self.files.get_mut(file)?.options = options.stored();
                None
            }
        }
    }

    fn insert(&mut self, file: FileId, listing: Listing) {
        self.remove(file);
        self.by_name.entry(listing.name.clone()).or_default().push(file);
        self.files.insert(file, listing);
    }

    fn remove(&mut self, file: FileId) -> Option<FileId> {
        let name = self.files.remove(&file)?.name;
        let namesakes = self.by_name.get_mut(&name).expect("every listing is under its name");
        namesakes.retain(|other| *other != file);
        if namesakes.is_empty() {
            self.by_name.remove(&name);
        }
        Some(file)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_number(self.last_file);
        out.put_number(self.files.len() as u64);
        for (file, listing) in &self.files {
            out.put_number(file.0);
            out.push(listing.published.into());
            out.put_bytes(listing.name.as_bytes());
            listing.options.encode(out);
        }
    }

    pub(crate) fn decode(input: &mut &[u8]) -> Option<Listings> {
        let mut listings = Listings { last_file: input.take_number()?, ..Listings::default() };
        for _ in 0..input.take_number::<u32>()? {
            let (file, published) = (FileId(input.take_number()?), input.take_byte()? != 0);
            let (name, options) = (input.take_text()?.to_owned(), IndexOptions::decode(input)?);
            listings.insert(file, Listing { name, options, published });
        }
        Some(listings)
    }
}
