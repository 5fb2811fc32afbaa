//! A reader-writer lock with a fixed layout and a header that can be read without it.
//!
//! The latch and the header share a cache line, so one miss brings in all that a hit must touch
//! before the page itself.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

use parking_lot::lock_api::{RawRwLock, RawRwLockDowngrade};

use crate::sync::RawLatch;

/// A `T` behind a latch, beside an `H` that is not.
#[repr(C)]
pub(crate) struct Latch<H, T> {
    raw: RawLatch,
    pub(crate) header: H,
    body: UnsafeCell<T>,
}

// SAFETY: the body is reached only through guards, which give many threads `&T` or one `&mut T`.
unsafe impl<H: Sync, T: Send + Sync> Sync for Latch<H, T> {}

impl<H: Default, T: Default> Default for Latch<H, T> {
    fn default() -> Self {
        Latch { raw: RawLatch::INIT, header: H::default(), body: UnsafeCell::default() }
    }
}

/// How a latch is held.
pub(crate) type Mode = bool;
pub(crate) const SHARED: Mode = false;
pub(crate) const EXCLUSIVE: Mode = true;

impl<H, T> Latch<H, T> {
    #[inline]
    pub(crate) fn try_lock<const M: Mode>(&self) -> Option<Guard<'_, H, T, M>> {
        let locked = match M {
            SHARED => self.raw.try_lock_shared(),
            EXCLUSIVE => self.raw.try_lock_exclusive(),
        };
        // Lazily: dropping a guard that was never earned would release someone else's latch.
        locked.then(|| Guard(self, PhantomData))
    }

    pub(crate) fn lock<const M: Mode>(&self) -> Guard<'_, H, T, M> {
        match M {
            SHARED => self.raw.lock_shared(),
            EXCLUSIVE => self.raw.lock_exclusive(),
        }
        Guard(self, PhantomData)
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.raw.is_locked()
    }
}

/// A latch held in mode `M`.
pub(crate) struct Guard<'a, H, T, const M: Mode>(
    &'a Latch<H, T>,
    PhantomData<<RawLatch as RawRwLock>::GuardMarker>,
);

impl<'a, H, T, const M: Mode> Guard<'a, H, T, M> {
    #[inline]
    pub(crate) fn header(&self) -> &'a H {
        &self.0.header
    }
}

impl<'a, H, T> Guard<'a, H, T, EXCLUSIVE> {
    /// Lets readers in without letting go.
    pub(crate) fn downgrade(self) -> Guard<'a, H, T, SHARED> {
        let latch = ManuallyDrop::new(self).0;
        // SAFETY: the guard held the latch exclusively, and will not release it.
        unsafe { latch.raw.downgrade() };
        Guard(latch, PhantomData)
    }
}

impl<H, T, const M: Mode> Deref for Guard<'_, H, T, M> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the latch is held, so no other guard can be lending `&mut T`.
        unsafe { &*self.0.body.get() }
    }
}

impl<H, T> DerefMut for Guard<'_, H, T, EXCLUSIVE> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the latch is held exclusively, so this is the only guard.
        unsafe { &mut *self.0.body.get() }
    }
}

impl<H, T, const M: Mode> Drop for Guard<'_, H, T, M> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a guard is made only after taking the latch in mode `M`, and releases it once.
        unsafe {
            match M {
                SHARED => self.0.raw.unlock_shared(),
                EXCLUSIVE => self.0.raw.unlock_exclusive(),
            }
        }
    }
}
