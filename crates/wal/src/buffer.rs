//! The records that wait in memory to be written. A large one is given its place under the append
//! lock, and is copied there after the lock has been released.
//!
//! Invariant: while a [`Gap`] is open it shares the memory, and the buffer touches only the bytes
//! past its own end. All else first waits until the buffer is the memory's sole owner.

#![allow(unsafe_code)]

use std::collections::TryReserveError;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, slice, thread};

use crate::format::BlockHeader;

/// Left free before the records, so that the writer can put a header there and copy nothing.
const HEADROOM: usize = BlockHeader::SIZE;
/// After so many, the owner of a gap is not merely copying, but waiting for a core.
const MOST_YIELDS: u32 = 64;

pub(crate) struct Buffer {
    /// Reached through `start`, unless this is its sole owner.
    memory: Arc<Vec<u8>>,
    /// Where the records start in it.
    start: NonNull<u8>,
    capacity: usize,
    len: usize,
}

// SAFETY: `start` points into `memory`, which may be sent, and only `&mut self` uses it.
unsafe impl Send for Buffer {}

/// The place of a record that has its position, and has still to be filled in.
pub(crate) struct Gap {
    _memory: Arc<Vec<u8>>,
    bytes: NonNull<[u8]>,
}

impl Buffer {
    pub(crate) fn new(capacity: usize) -> Buffer {
        let memory = Arc::new(vec![0; HEADROOM + capacity]);
        let mut buffer = Buffer { memory, start: NonNull::dangling(), capacity: 0, len: 0 };
        buffer.with_memory(|_| ());
        buffer
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn free_bytes(&self) -> usize {
        self.capacity - self.len
    }

    /// Adds the first `len` of `bytes`. All are copied, since a fixed size needs no call.
    #[inline(always)]
    pub(crate) fn push_start_of(&mut self, bytes: &[u8], len: usize) {
        assert!(len <= bytes.len() && bytes.len() <= self.free_bytes());
        // SAFETY: the range is within the memory, as just checked, and past every gap.
        unsafe { slice::from_raw_parts_mut(self.start.add(self.len).as_ptr(), bytes.len()) }
            .copy_from_slice(bytes);
        self.len += len;
    }

    /// Adds `len` bytes, which the caller fills in before it drops the result, waiting for nothing.
    pub(crate) fn open_gap(&mut self, len: usize) -> Gap {
        assert!(len <= self.free_bytes());
        // SAFETY: `self.len` is at most the capacity, so this stays within the memory.
        let start = unsafe { self.start.add(self.len) };
        self.len += len;
        Gap { _memory: self.memory.clone(), bytes: NonNull::slice_from_raw_parts(start, len) }
    }

    /// Makes room for `more` bytes.
    #[cold]
    pub(crate) fn grow(&mut self, more: usize) -> Result<(), TryReserveError> {
        let lacking = more.saturating_sub(self.free_bytes());
        self.with_memory(|memory| {
            memory.try_reserve_exact(lacking).map(|()| memory.resize(memory.len() + lacking, 0))
        })
    }

    /// Lends `write` the headroom and the records, once they are whole. Then empties the buffer, and
    /// gives back any memory beyond `capacity`.
    pub(crate) fn drain<T>(&mut self, capacity: usize, write: impl FnOnce(&mut [u8]) -> T) -> T {
        let len = self.len;
        let outcome = self.with_memory(|memory| write(&mut memory[..HEADROOM + len]));
        self.len = 0;
        self.with_memory(|memory| {
            memory.truncate(HEADROOM + capacity);
            memory.shrink_to_fit();
        });
        outcome
    }

    /// Waits for every gap to be filled, and lends the memory to `work`.
    fn with_memory<T>(&mut self, work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let mut yields = 0;
        while Arc::strong_count(&self.memory) > 1 {
            match yields < MOST_YIELDS {
                true => thread::yield_now(),
                false => thread::sleep(Duration::from_micros(50)),
            }
            yields += 1;
        }
        // This is what orders the gaps' writes before ours.
        let memory = Arc::get_mut(&mut self.memory).expect("only this buffer opens gaps");
        // If `work` panics, nothing more can be added through the old pointer.
        self.capacity = self.len;
        let outcome = work(memory);
        let records = &mut memory[HEADROOM..];
        assert!(self.len <= records.len());
        (self.capacity, self.start) = (records.len(), NonNull::from(records).cast());
        outcome
    }
}

impl Gap {
    #[inline]
    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialised, and no other gap has them. For as long as this one shares
        // the memory, it neither moves nor is freed, and the buffer keeps away from them.
        unsafe { self.bytes.as_mut() }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growing_and_draining_wait_for_an_open_gap() {
        let _deadline = highkey_deadline::Deadline::start();
        for grows in [false, true] {
            let mut buffer = Buffer::new(8);
            buffer.push_start_of(b"ab??", 2);
            let mut gap = buffer.open_gap(3);
            buffer.push_start_of(b"f", 1);
            let writer = thread::spawn(move || {
                if grows {
                    buffer.grow(1 << 20).unwrap();
                }
                (buffer.drain(8, |bytes| bytes[HEADROOM..].to_vec()), buffer.free_bytes())
            });
            thread::sleep(Duration::from_millis(20));
            gap.bytes().copy_from_slice(b"cde");
            drop(gap);
            assert_eq!(writer.join().unwrap(), (b"abcdef".to_vec(), 8));
        }
    }
}
