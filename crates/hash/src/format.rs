//! A hash index's pages and log records, as a store, a replay and a person see them.

use highkey_core::{Damage, LoggedRecord, Page, PageFormat, PageId, RecordKind};

use crate::page;
use crate::patch::Op;

/// What a hash index's log record does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Build = 32,
    Insert,
    /// An insert that adds an overflow page.
    Overflow,
    Delete,
    /// A session's pending count, handed in.
    Count,
    Recount,
    SplitStart,
    SplitMove,
    SplitFinish,
    Compact,
}

const KINDS: [(Kind, &str); 10] = [
    (Kind::Build, "hash/build"),
    (Kind::Insert, "hash/insert"),
    (Kind::Overflow, "hash/overflow"),
    (Kind::Delete, "hash/delete"),
    (Kind::Count, "hash/count"),
    (Kind::Recount, "hash/recount"),
    (Kind::SplitStart, "hash/split-start"),
    (Kind::SplitMove, "hash/split-move"),
    (Kind::SplitFinish, "hash/split-finish"),
    (Kind::Compact, "hash/compact"),
];

impl From<Kind> for RecordKind {
    fn from(kind: Kind) -> RecordKind {
        RecordKind(kind as u8)
    }
}

/// The name of a kind of record that hash indexes write. They use the numbers from 32 to 63.
pub fn record_name(kind: RecordKind) -> Option<&'static str> {
    KINDS.into_iter().find(|&(known, _)| kind == known.into()).map(|(_, name)| name)
}

/// What a hash index's record does to the count: `ntuples +N`, `ntuples -N`, or `ntuples =N` for a
/// recount. `None` if it leaves the count alone, or is not a hash index's.
pub fn describe_record(record: &LoggedRecord<'_>) -> Option<String> {
    record_name(record.label().kind)?;
    let mut patch = record.changes().iter().find(|change| change.id == PageId::META)?.patch;
    std::iter::from_fn(|| Op::take(&mut patch)).find_map(|op| match op {
        Op::Count(change) => Some(format!("ntuples {change:+}")),
        Op::SetCount(count) => Some(format!("ntuples ={count}")),
        _ => None,
    })
}

/// The [`PageFormat`] of a hash index's file. Recovery needs it before the index can be opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct HashFormat;

impl PageFormat for HashFormat {
    fn validate(&self, id: PageId, page: &Page) -> Result<(), Damage> {
        page::validate(id, page)
    }

    #[inline]
    fn patch(&self, _id: PageId, page: &mut Page, mut patch: &[u8]) -> Result<(), Damage> {
        while !patch.is_empty() {
            Op::take(&mut patch).ok_or("is given a malformed change")?.apply(page)?;
        }
        Ok(())
    }

    /// Only what a lone insert or delete does. Splits and sweeps change much of a page anyway.
    fn invert(&self, _id: PageId, page: &Page, mut patch: &[u8], undo: &mut Vec<u8>) -> bool {
        if patch.is_empty() {
            return true;
        }
        let only = Op::take(&mut patch).filter(|_| patch.is_empty());
        only.is_some_and(|op| op.invert(page, undo))
    }

    fn revert(&self, _id: PageId, page: &mut Page, undo: &[u8]) -> Result<(), Damage> {
        if undo.is_empty() { Ok(()) } else { Op::revert(page, undo) }
    }
}
