//! Scans of several ranges in one pass: a list of keys, or a skip scan.

use std::fmt;
use std::ops::{Bound, Deref};

use highkey_core::{Error, Result};
use highkey_page::Entry;

use super::{Cursor, KeyRange, Leaves, Next};

/// A forward scan that jumps from one range to the next.
pub struct MultiCursor<T: Deref<Target: Leaves>> {
    cursor: Cursor<T>,
    plan: Plan,
    /// Whether the last jump ended on the leaf where it began. If so the next tries that leaf
    /// first; if not it goes straight to that leaf's parent.
    stayed: bool,
}

enum Plan {
    /// The leading columns still to be looked up, last first.
    Keys(Vec<Vec<u8>>),
    Skip {
        columns: usize,
        rest: Box<KeyRange>,
        current: Option<Vec<u8>>,
    },
    Done,
}

impl<T: Deref<Target: Leaves>> MultiCursor<T> {
    /// Scans the entries that have any of these keys or leading columns, once each, in index order.
    pub fn keys(tree: T, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> MultiCursor<T> {
        let mut keys: Vec<Vec<u8>> = keys.into_iter().map(|key| key.as_ref().to_vec()).collect();
        keys.sort_unstable();
        keys.dedup_by(|longer, shorter| longer.starts_with(shorter));
        keys.reverse();
        MultiCursor::new(tree, Plan::Keys(keys))
    }

    /// Scans the entries whose columns after the first `columns` lie in `rest`, whatever those
    /// first columns hold. It takes two searches for each of their values, so it pays when they
    /// have few.
    pub fn skipping(tree: T, columns: usize, rest: KeyRange) -> Result<MultiCursor<T>> {
        let available = tree.schema().key_columns().len();
        if columns == 0 || columns >= available {
            let reason = format!("a skip scan cannot skip {columns} of {available} key columns");
            return Err(Error::InvalidInput(reason));
        }
        Ok(MultiCursor::new(tree, Plan::Skip { columns, rest: Box::new(rest), current: None }))
    }

    fn new(tree: T, plan: Plan) -> MultiCursor<T> {
        let mut cursor = Cursor::new(tree, KeyRange::all());
        cursor.scan.met = true;
        MultiCursor { cursor, plan, stayed: false }
    }

    /// The next entry. After an error the same call can be tried again.
    #[expect(clippy::should_implement_trait, reason = "an `Iterator` cannot lend its items")]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        while self.cursor.next()?.is_none() {
            let Some(range) = self.next_range()? else {
                (self.plan, self.cursor.scan.met) = (Plan::Done, true);
                self.cursor.scan.front.unread = 0..0;
                return Ok(None);
            };
            self.jump(range, None)?;
        }
        Ok(self.cursor.current())
    }

    /// The next key's range. A skip scan finds it by looking at the first entry after the current
    /// prefix.
    fn next_range(&mut self) -> Result<Option<KeyRange>> {
        let (columns, current) = match &mut self.plan {
            Plan::Done => return Ok(None),
            Plan::Keys(keys) => return Ok(keys.pop().map(|key| KeyRange::prefix(&key))),
            Plan::Skip { columns, current, .. } => (*columns, current.clone()),
        };
        let after = current.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        let peeked = self.jump(KeyRange::new(after, Bound::Unbounded), Some(1));
        // That was only a look ahead: none of it is to be returned, even after an error.
        (self.cursor.scan.met, self.cursor.scan.front.unread) = (true, 0..0);
        peeked?;
        let Some(first) = self.cursor.scan.front.chunk.get(0) else { return Ok(None) };
        let mut len = 0;
        for column in &self.cursor.tree.schema().key_columns()[..columns] {
            len += column.encoded_len(&first.key[len..]).ok_or_else(|| {
                Error::InvalidInput("the index holds a key that does not match its schema".into())
            })?;
        }
        let Plan::Skip { rest, current, .. } = &mut self.plan else {
            unreachable!("matched above")
        };
        Ok(Some(rest.under(current.insert(first.key[..len].to_vec()))))
    }

    /// Starts on a range that lies after all earlier ones, and reads its first chunk.
    fn jump(&mut self, range: KeyRange, chunk_len: Option<usize>) -> Result<()> {
        let scan = &mut self.cursor.scan;
        let origin = scan.front.source.map(|(link, _)| link);
        scan.front.restart(range.start);
        scan.back.restart(range.end);
        scan.front.next = Some(origin.filter(|_| self.stayed).map_or(Next::Jump, Next::At));
        scan.front.asked = chunk_len;
        scan.met = false;
        self.cursor.refill_front()?;
        let landed = self.cursor.scan.front.source.map(|(link, _)| link.page);
        self.stayed = origin.is_none_or(|origin| Some(origin.page) == landed);
        Ok(())
    }
}

impl<T: Deref<Target: Leaves>> fmt::Debug for MultiCursor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MultiCursor").field("cursor", &self.cursor).finish_non_exhaustive()
    }
}
