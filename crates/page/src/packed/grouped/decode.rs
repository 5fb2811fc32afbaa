//! Copies the entries of a grouped leaf out, with their keys whole again.
//!
//! The current stem stays in vector registers. Copying it from the key before would read what has
//! only just been written, in two pieces, and the processor would wait for that at every key.

use std::ops::Range;

use highkey_core::{Page, Tid};

use super::numbers::ones;
use super::{Group, Leaf, PREFIX_AT, window, word};
use crate::cpu::CACHE_LINE;
use crate::entries::Row;
use crate::lanes::LANES;
use crate::{Cpu, Entries, Entry, with_cpu};

/// The longest ending that is copied by moves of a fixed size.
const ENDING: usize = LANES;
/// All that such moves may write for one key.
const CELL: usize = 2 * 256 + ENDING;

impl Leaf<'_> {
    /// Appends the entries with these numbers.
    #[inline(never)]
    pub(in crate::packed) fn read(&self, entries: Range<usize>, out: &mut Entries) {
        if !entries.is_empty() {
            with_cpu!(cpu => self.read_with(cpu, entries, out));
        }
    }

    /// Appends an entry whose key starts with `leading`. Mostly that is all of it, and so the key
    /// need not be put together.
    #[inline(never)]
    pub(in crate::packed) fn read_match(&self, entry: usize, leading: &[u8], out: &mut Entries) {
        with_cpu!(cpu => {
            let group = self.group(self.group_of(cpu, entry));
            let (row, [_, _, lens]) = (entry - group.first, group.columns());
            let stem_len = usize::from(lens[group.key_of(row)]);
            if self.node.encoding.prefix_len + stem_len + group.ending_len != leading.len() {
                return self.read(entry..entry + 1, out);
            }
            let at = group.included_at(row);
            let included = group.bytes(at..at + group.included_len(row));
            out.push(Entry { key: leading, tid: group.tid(row), included });
        });
    }

    #[inline(always)]
    fn read_with(&self, cpu: impl Cpu, entries: Range<usize>, out: &mut Entries) {
        let (mut number, mut next) = (self.group_of(cpu, entries.start), entries.start);
        // Groups lie downwards and are read upwards, which the processor does not foresee.
        let (top, _) = self.place(number);
        let (bottom, _) = self.place(self.group_of(cpu, entries.end - 1) + 1);
        for line in (bottom / CACHE_LINE..=top / CACHE_LINE).rev() {
            cpu.prefetch(self.node.page, line * CACHE_LINE);
        }
        let mut done = out.rows.len();
        out.rows.resize(done + entries.len(), Row::new(Tid(0), 0, 0, 0));
        while next < entries.end {
            let group = self.group(number);
            let rows = next - group.first..group.rows.min(entries.end - group.first);
            group.read(cpu, self.prefix(), rows.clone(), out, done);
            (number, next, done) = (number + 1, next + rows.len(), done + rows.len());
        }
    }
}

impl Group<'_> {
    /// Fills the list's rows from `done` on.
    #[inline(always)]
    fn read(
        &self,
        cpu: impl Cpu,
        prefix: &[u8],
        rows: Range<usize>,
        out: &mut Entries,
        done: usize,
    ) {
        let ([_, _, lens], keys) = (self.columns(), ones(self.keys) as u32);
        // Whether the prefix and any stem are shorter than this.
        let are_below =
            |limit: usize| cpu.at_least(lens, limit.saturating_sub(prefix.len()) as u8) & keys == 0;
        if self.ending_len > ENDING || !are_below(4 * LANES + 1) {
            self.read_long(prefix, rows.clone(), out, done);
        } else if are_below(LANES + 1) {
            self.read_short::<1>(cpu, prefix.len(), rows.clone(), out, done);
        } else if are_below(2 * LANES + 1) {
            self.read_short::<2>(cpu, prefix.len(), rows.clone(), out, done);
        } else {
            self.read_short::<4>(cpu, prefix.len(), rows.clone(), out, done);
        }
        let (list, page) = (&mut out.rows[done..][..rows.len()], self.page);
        self.tids().each(page, rows.start, list, |entry, tid| entry.tid = Tid(tid));
    }

    /// The keys and included bytes, where the prefix and any stem fit in `N` vectors.
    #[inline(always)]
    fn read_short<const N: usize>(
        &self,
        cpu: impl Cpu,
        prefix_len: usize,
        rows: Range<usize>,
        out: &mut Entries,
        done: usize,
    ) {
        let keys = self.key_of(rows.start)..self.key_of(rows.end - 1) + 1;
        let mut key = Key::<N>::before_first(self, prefix_len as u8);
        for number in 0..keys.start {
            key.advance(cpu, number);
        }
        let mut included_at = self.included_at(rows.start);
        let most = rows.len() * (N * LANES + self.ending_len) + self.included_end() - included_at;
        let mut at = out.claim(most + CELL);
        let (bytes, list) = (&mut out.bytes[..], &mut out.rows[done..][..rows.len()]);

        if let Some(lens) = self.included_lens() {
            let mut number = keys.start;
            for (entry, row) in list.iter_mut().zip(rows.clone()) {
                if row == rows.start || self.starts >> row & 1 == 1 {
                    key.advance(cpu, number);
                    number += 1;
                }
                let (key_len, len) =
                    (key.put::<false>(bytes, at), lens.get(self.page, row) as usize);
                let to = &mut bytes[at + key_len..];
                match to.first_chunk_mut() {
                    Some(to) if len <= LANES => *to = *window(self.page, included_at),
                    _ => to[..len].copy_from_slice(self.bytes(included_at..included_at + len)),
                }
                *entry = Row::new(Tid(0), at, key_len, len);
                (at, included_at) = (at + key_len + len, included_at + len);
            }
        } else {
            // A short store seldom spans two cache lines.
            at = match self.ending_len {
                ..=8 => key.put_each::<true>(cpu, keys.start, &mut list[..keys.len()], bytes, at),
                _ => key.put_each::<false>(cpu, keys.start, &mut list[..keys.len()], bytes, at),
            };
            // Rows that repeat a key get its place, from the last row down.
            let (mut row, mut key) = (rows.len() - 1, keys.len() - 1);
            while key < row {
                list[row].place = list[key].place;
                key -= (self.starts >> (rows.start + row) & 1) as usize;
                row -= 1;
            }
        }
        out.used = at;
    }

    /// The keys and included bytes, of any lengths.
    #[inline(never)]
    fn read_long(&self, prefix: &[u8], rows: Range<usize>, out: &mut Entries, done: usize) {
        let [shared, forks, lens] = self.columns();
        let (mut stem, mut next_key, mut tail_at) = ([0; 256], 0, self.tails_at());
        let (mut included_at, mut last) = (self.included_at(rows.start), None);
        for (entry, row) in out.rows[done..].iter_mut().zip(rows) {
            let key = self.key_of(row);
            for key in std::mem::replace(&mut next_key, key + 1)..=key {
                let (shared, len) = (usize::from(shared[key]), usize::from(lens[key]));
                let tail = self.bytes(tail_at..tail_at + len - shared - 1);
                stem[shared] = forks[key];
                stem[shared + 1..len].copy_from_slice(tail);
                (tail_at, last) = (tail_at + tail.len(), None);
            }
            if let (Some(last), None) = (last, self.included_lens()) {
                *entry = last;
                continue;
            }
            let included = self.bytes(included_at..included_at + self.included_len(row));
            let (at, stem) = (out.used, &stem[..lens[key].into()]);
            let key_len = prefix.len() + stem.len() + self.ending_len;
            Entries::reserve(&mut out.bytes, at + key_len + included.len());
            for piece in [prefix, stem, self.ending(), included] {
                out.bytes[out.used..][..piece.len()].copy_from_slice(piece);
                out.used += piece.len();
            }
            *entry = Row::new(Tid(0), at, key_len, included.len());
            (included_at, last) = (included_at + included.len(), Some(*entry));
        }
    }
}

/// One key after another: its prefix and stem in `N` vectors, and its ending.
struct Key<'a, const N: usize> {
    page: &'a Page,
    columns: [&'a [u8; LANES]; 3],
    prefix_len: u8,
    /// Where the next key would start if it shared nothing but the prefix, and were stored whole.
    start: usize,
    vectors: [[u8; LANES]; N],
    stem_len: u8,
    ending: &'a [u8; ENDING],
    ending_len: usize,
    /// The ending, if it is that short.
    short_ending: u64,
}

impl<'a, const N: usize> Key<'a, N> {
    #[inline(always)]
    fn before_first(group: &Group<'a>, prefix_len: u8) -> Self {
        let page = group.page;
        Key {
            page,
            columns: group.columns(),
            prefix_len,
            start: group.tails_at() - 1 - usize::from(prefix_len),
            vectors: std::array::from_fn(|n| *window(page, PREFIX_AT + n * LANES)),
            stem_len: 0,
            ending: window(page, group.ending_at()),
            ending_len: group.ending_len,
            short_ending: word(page, group.ending_at()),
        }
    }

    /// Moves to the key with this number, which is the next.
    #[inline(always)]
    fn advance(&mut self, cpu: impl Cpu, number: usize) {
        let ([shared, forks, lens], number) = (self.columns, number % LANES);
        let start = self.start - usize::from(shared[number]);
        for (n, vector) in self.vectors.iter_mut().enumerate() {
            let first = (n * LANES) as i8 - self.prefix_len as i8;
            let new = window(self.page, start + n * LANES);
            *vector = cpu.splice(first, *vector, shared[number] as i8, forks[number], new);
        }
        self.stem_len = lens[number];
        self.start = start + usize::from(self.stem_len) - 1;
    }

    /// Writes the key at `at`, and returns its length. Each piece overwrites the last one's excess.
    #[inline(always)]
    fn put<const SHORT: bool>(&self, bytes: &mut [u8], at: usize) -> usize {
        // No place is larger, and saying so leaves one bound to check.
        let at = at as u32 as usize;
        let cell = &mut bytes[at..at + CELL];
        for (n, vector) in self.vectors.iter().enumerate() {
            cell[n * LANES..][..LANES].copy_from_slice(vector);
        }
        let ending_at = usize::from(self.prefix_len) + usize::from(self.stem_len);
        match SHORT {
            true => cell[ending_at..][..8].copy_from_slice(&self.short_ending.to_le_bytes()),
            false => cell[ending_at..][..ENDING].copy_from_slice(self.ending),
        }
        ending_at + self.ending_len
    }

    /// Writes the next keys from `at` on, one for each of `rows`, and returns where they end.
    #[inline(always)]
    fn put_each<const SHORT: bool>(
        mut self,
        cpu: impl Cpu,
        first: usize,
        rows: &mut [Row],
        bytes: &mut [u8],
        mut at: usize,
    ) -> usize {
        for (row, number) in rows.iter_mut().zip(first..LANES) {
            self.advance(cpu, number);
            let key_len = self.put::<SHORT>(bytes, at);
            row.place = Row::new(Tid(0), at, key_len, 0).place;
            at += key_len;
        }
        at
    }
}
