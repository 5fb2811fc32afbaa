//! Keeps other threads' writes out of one index, for a transaction that keeps losing on it.
//!
//! A writer waits for the present holder only, and may then write once whoever holds it next. So a
//! holder loses at most once more to each thread, and no writer starves.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};

use parking_lot::{Condvar, Mutex};

thread_local!(static HELD: Cell<usize> = const { Cell::new(0) });

#[derive(Default)]
pub(crate) struct Reservation {
    /// Whether `state.holder` is set, for writers to read without the lock.
    is_held: AtomicBool,
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    holder: Option<ThreadId>,
    /// Holders come in the order of their tickets.
    tickets: u64,
    served: u64,
    /// How often the holder's own thread has come to change the index.
    own_writes: u64,
}

impl Reservation {
    /// Whether this thread holds any. It must then wait for none, or two holders could deadlock.
    pub(crate) fn is_any_held_here() -> bool {
        HELD.get() > 0
    }

    #[inline(always)]
    pub(crate) fn is_held(&self) -> bool {
        self.is_held.load(Relaxed)
    }

    pub(crate) fn is_held_elsewhere(&self) -> bool {
        self.is_held() && self.state.lock().holder.is_some_and(|it| it != thread::current().id())
    }

    /// What a thread does before it changes the index, while it holds no other lock.
    #[inline(always)]
    pub(crate) fn wait(&self) {
        if self.is_held() {
            self.wait_for_holder();
        }
    }

    #[cold]
    fn wait_for_holder(&self) {
        let mut state = self.state.lock();
        state.own_writes += u64::from(state.holder == Some(thread::current().id()));
        if state.holder.is_some() && !Reservation::is_any_held_here() {
            let served = state.served;
            self.released.wait_while(&mut state, |state| state.served == served);
        }
    }

    /// Several are taken in the order of their addresses.
    pub(crate) fn take(&self) {
        let mut state = self.state.lock();
        let ticket = state.tickets;
        state.tickets += 1;
        self.released.wait_while(&mut state, |state| state.served != ticket);
        state.holder = Some(thread::current().id());
        self.is_held.store(true, Relaxed);
        HELD.set(HELD.get() + 1);
    }

    pub(crate) fn release(&self) {
        let mut state = self.state.lock();
        (state.holder, state.served) = (None, state.served + 1);
        self.is_held.store(false, Relaxed);
        HELD.set(HELD.get() - 1);
        self.released.notify_all();
    }

    /// How often the holder's thread has come to change the index since this was last asked.
    pub(crate) fn take_own_writes(&self) -> u64 {
        std::mem::take(&mut self.state.lock().own_writes)
    }
}
