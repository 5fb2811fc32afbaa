//! The numbers that name things, each with a type of its own.

use std::fmt;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($int:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $int);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// A page's number within its file, from 0.
    PageId(u32)
}
id! {
    /// A file's number within its database. Never reused, so an old log record cannot reach a
    /// newer file.
    FileId(u32)
}
id! {
    /// A position in the log. A record is known by the position just past its end, so 0 precedes
    /// every record.
    Lsn(u64)
}
id! {
    /// A row id: the caller's name for the row that an index entry points to.
    Tid(u64)
}

impl PageId {
    /// The metapage, which opens every index file. No link leads to it, so in a link it means "none".
    pub const META: PageId = PageId(0);

    /// Reads a stored link, in which 0 means none.
    #[inline]
    pub fn from_link(link: u32) -> Option<PageId> {
        (link != 0).then_some(PageId(link))
    }

    /// The stored form of a link.
    #[inline]
    pub fn to_link(page: Option<PageId>) -> u32 {
        page.map_or(0, |page| page.0)
    }
}

impl From<u64> for Tid {
    fn from(tid: u64) -> Tid {
        Tid(tid)
    }
}
