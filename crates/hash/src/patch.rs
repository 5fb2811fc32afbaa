//! What a log record says about one page: a list of operations, each a code and its operands.
//!
//! Invariant: an operation either fails or leaves a valid page valid.

use highkey_core::{Damage, Page, PageId, varint};
use smallvec::SmallVec;

use crate::page::chain::{self, Item, Links};
use crate::page::meta::{self, Space};
use crate::page::{BUCKET, DIRECTORY, META, OVERFLOW, directory};

const ADD: u8 = 1;
const REMOVE: u8 = 2;
const REMOVE_MARKED: u8 = 3;
const SET_LINKS: u8 = 4;
const LIST_BUCKET: u8 = 5;
const SET_SPACE: u8 = 6;
/// A record that counts only its own entry carries no number.
const COUNT_UP: u8 = 7;
const COUNT_DOWN: u8 = 8;
const COUNT: u8 = 9;
const SET_COUNT: u8 = 10;

/// Large enough that an insert of an ordinary key allocates nothing.
pub(crate) type Patch = SmallVec<[u8; 256]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op<'a> {
    Add(Item<'a>),
    Remove(usize),
    RemoveMarked(&'a [u8]),
    SetLinks(Links),
    ListBucket(PageId),
    SetSpace(Space),
    Count(i64),
    SetCount(i64),
}

impl<'a> Op<'a> {
    #[inline(always)]
    pub(crate) fn write(self, out: &mut Patch) {
        let mut numbered = |code, number| {
            out.push(code);
            varint::write(number, |byte| out.push(byte));
        };
        match self {
            Op::Add(item) => {
                let [low, high] = item.tag.to_le_bytes();
                out.extend_from_slice(&[ADD, low, high]);
                item.write(|bytes| match bytes {
                    &[byte] => out.push(byte),
                    _ => out.extend_from_slice(bytes),
                });
            }
            Op::Remove(slot) => numbered(REMOVE, slot as u64),
            Op::RemoveMarked(marks) => {
                numbered(REMOVE_MARKED, marks.len() as u64);
                out.extend_from_slice(marks);
            }
            Op::SetLinks(links) => out.extend([SET_LINKS].into_iter().chain(links.to_bytes())),
            Op::ListBucket(page) => numbered(LIST_BUCKET, page.0.into()),
            Op::SetSpace(space) => out.extend([SET_SPACE].into_iter().chain(space.to_bytes())),
            Op::Count(1) => out.push(COUNT_UP),
            Op::Count(-1) => out.push(COUNT_DOWN),
            Op::Count(change) => numbered(COUNT, zigzag(change)),
            Op::SetCount(count) => numbered(SET_COUNT, zigzag(count)),
        }
    }

    #[inline(always)]
    pub(crate) fn take(input: &mut &'a [u8]) -> Option<Op<'a>> {
        Some(match *input.split_off_first()? {
            ADD => Op::Add(Item::take(u16::from_le_bytes(*take_array(input)?), input)?),
            REMOVE => Op::Remove(varint::read(input)?.try_into().ok()?),
            REMOVE_MARKED => {
                let len: usize = varint::read(input)?.try_into().ok()?;
                Op::RemoveMarked(input.split_off(..len)?)
            }
            SET_LINKS => Op::SetLinks(Links::from_bytes(take_array(input)?)),
            LIST_BUCKET => Op::ListBucket(PageId(varint::read(input)?.try_into().ok()?)),
            SET_SPACE => Op::SetSpace(Space::from_bytes(take_array(input)?)),
            COUNT_UP => Op::Count(1),
            COUNT_DOWN => Op::Count(-1),
            COUNT => Op::Count(unzigzag(varint::read(input)?)),
            SET_COUNT => Op::SetCount(unzigzag(varint::read(input)?)),
            _ => return None,
        })
    }

    #[inline(always)]
    pub(crate) fn apply(self, page: &mut Page) -> Result<(), Damage> {
        match (self, page.tag()) {
            (Op::Add(item), BUCKET | OVERFLOW) => chain::add(page, item)?,
            (Op::Remove(slot), BUCKET | OVERFLOW) => chain::remove(page, slot)?,
            (Op::RemoveMarked(marks), BUCKET | OVERFLOW) => chain::remove_marked(page, marks)?,
            (Op::SetLinks(links), BUCKET | OVERFLOW) => chain::set_links(page, links)?,
            (Op::ListBucket(id), DIRECTORY) => directory::append(page, id)?,
            (Op::SetSpace(space), META) => meta::set_space(page, space)?,
            (Op::Count(by), META) => meta::set_count(page, meta::count(page).saturating_add(by)),
            (Op::SetCount(count), META) => meta::set_count(page, count),
            _ => return Err("is not of the kind that a change was meant for".into()),
        }
        Ok(())
    }

    /// Appends what [`revert`](Self::revert) needs: whether to take the operation's entry out, and
    /// an operation. An entry that is put back may get another slot, so slots are never named.
    pub(crate) fn invert(self, page: &Page, undo: &mut Vec<u8>) -> bool {
        let (take_out, op) = match (self, page.tag()) {
            (Op::Add(_), BUCKET | OVERFLOW) => (true, self),
            (Op::Remove(slot), BUCKET | OVERFLOW) if slot < chain::len(page) => {
                (false, Op::Add(chain::item_at(page, slot)))
            }
            (Op::Count(_), META) => (false, Op::SetCount(meta::count(page))),
            _ => return false,
        };
        let mut bytes = Patch::new();
        op.write(&mut bytes);
        undo.push(take_out.into());
        undo.extend_from_slice(&bytes);
        true
    }

    pub(crate) fn revert(page: &mut Page, mut undo: &[u8]) -> Result<(), Damage> {
        let take_out = undo.split_off_first() == Some(&1);
        match Op::take(&mut undo).ok_or("is given a malformed change")? {
            Op::Add(item) if take_out && matches!(page.tag(), BUCKET | OVERFLOW) => {
                chain::remove(page, chain::position(page, item).ok_or("lacks an added entry")?)
            }
            op => op.apply(page),
        }
    }
}

fn take_array<'a, const N: usize>(input: &mut &'a [u8]) -> Option<&'a [u8; N]> {
    input.split_off(..N)?.try_into().ok()
}

fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63).cast_unsigned()
}

fn unzigzag(code: u64) -> i64 {
    (code >> 1).cast_signed() ^ -(code & 1).cast_signed()
}
