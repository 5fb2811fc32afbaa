//! Named points at which a test can fail a rare path, or run something in the middle of it.
//!
//! Without the `inject` feature a point is an empty inline function. Hooks belong to the thread
//! that sets them, so tests that share a process do not meet.

/// Marks a point, as in `inject!("nbtree.split.logged")?`. It fails only if a test's hook does.
#[doc(hidden)]
#[macro_export]
macro_rules! inject {
    ($name:literal) => {
        $crate::inject::reach($name)
    };
}

#[cfg(not(feature = "inject"))]
#[inline(always)]
pub fn reach(_point: &'static str) -> crate::Result<()> {
    Ok(())
}

#[cfg(feature = "inject")]
pub use live::{Hook, fail, on, reach};

#[cfg(feature = "inject")]
mod live {
    use std::cell::{Cell, RefCell};
    use std::path::Path;
    use std::rc::Rc;

    use crate::{Error, Result};

    type Action = Box<dyn FnMut(usize) -> Result<()>>;

    struct Armed {
        point: &'static str,
        action: RefCell<Action>,
        hits: Cell<usize>,
    }

    thread_local!(static HOOKS: RefCell<Vec<Rc<Armed>>> = const { RefCell::new(Vec::new()) });

    /// A hook, which is removed when this is dropped.
    #[must_use]
    pub struct Hook(Rc<Armed>);

    impl Hook {
        /// How often the point was reached: the proof that the rare path ran.
        pub fn hits(&self) -> usize {
            self.0.hits.get()
        }
    }

    impl Drop for Hook {
        fn drop(&mut self) {
            HOOKS.with_borrow_mut(|hooks| hooks.retain(|hook| !Rc::ptr_eq(hook, &self.0)));
        }
    }

    /// Runs `action` whenever this thread reaches `point`, with the number of earlier hits.
    pub fn on(point: &'static str, action: impl FnMut(usize) -> Result<()> + 'static) -> Hook {
        let action = RefCell::new(Box::new(action) as Action);
        let armed = Rc::new(Armed { point, action, hits: Cell::new(0) });
        HOOKS.with_borrow_mut(|hooks| hooks.push(armed.clone()));
        Hook(armed)
    }

    /// Fails the hits of `point`, counted from 0, that `when` picks.
    pub fn fail(point: &'static str, when: impl Fn(usize) -> bool + 'static) -> Hook {
        let failure =
            move || Error::io("pass", Path::new(point), std::io::Error::other("injected"));
        on(point, move |hit| if when(hit) { Err(failure()) } else { Ok(()) })
    }

    pub fn reach(point: &'static str) -> Result<()> {
        let find = |hooks: &RefCell<Vec<Rc<Armed>>>| {
            hooks.borrow().iter().find(|hook| hook.point == point).cloned()
        };
        let Ok(Some(hook)) = HOOKS.try_with(find) else { return Ok(()) };
        // An action may itself reach the point; it does not run inside itself.
        let Ok(mut action) = hook.action.try_borrow_mut() else { return Ok(()) };
        action(hook.hits.replace(hook.hits.get() + 1))
    }
}
