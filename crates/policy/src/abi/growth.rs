//! Reads a struct that the other side of the interface may know with more or fewer fields.
//!
//! Invariant: no byte past the size that the struct gives for itself is read, and a field that it
//! does not cover is zero. So a new field must take zero to mean "as in version 1".

use std::mem::{MaybeUninit, offset_of};
use std::{ptr, slice};

use super::{Descriptor, RawLeafView, View};

/// A struct that begins with its own size, as a `u32`, and grows at its end.
///
/// # Safety
///
/// All zeros are a valid value for each field from [`Self::LEAST_SIZE`] on.
pub(super) unsafe trait Growing: Sized {
    /// The size in the first release. It never changes.
    const LEAST_SIZE: usize;
}

// SAFETY: only optional functions follow `destroy`.
unsafe impl Growing for Descriptor {
    const LEAST_SIZE: usize = offset_of!(Self, destroy) + size_of::<usize>();
}

// SAFETY: no field follows `key`.
unsafe impl Growing for View {
    const LEAST_SIZE: usize = offset_of!(Self, key) + size_of::<usize>();
}

// SAFETY: no field follows `sibling`.
unsafe impl Growing for RawLeafView {
    const LEAST_SIZE: usize = offset_of!(Self, sibling) + size_of::<usize>();
}

/// A copy of the other side's struct.
pub(super) struct Copied<T> {
    pub(super) known: T,
    /// Whether it sets a field that this side does not know.
    pub(super) sets_more: bool,
}

/// Copies the fields that both sides know. Gives `None` if it is shorter than any release made it.
///
/// # Safety
///
/// `theirs` points at as many bytes as its size says, and the fields that they cover are valid.
pub(super) unsafe fn copy<T: Growing>(theirs: *const T) -> Option<Copied<T>> {
    // SAFETY: the struct begins with its size.
    let size = unsafe { theirs.cast::<u32>().read() } as usize;
    if size < T::LEAST_SIZE {
        return None;
    }
    let (theirs, shared) = (theirs.cast::<u8>(), size.min(size_of::<T>()));
    let mut ours = MaybeUninit::<T>::zeroed();
    // SAFETY: both have `shared` bytes. Those hold valid fields, and zero is valid for the rest.
    let known = unsafe {
        ptr::copy_nonoverlapping(theirs, ours.as_mut_ptr().cast(), shared);
        ours.assume_init()
    };
    // SAFETY: these bytes are within its size, and later fields are laid out without padding.
    let more = unsafe { slice::from_raw_parts(theirs.add(shared), size - shared) };
    Some(Copied { known, sets_more: more.iter().any(|&byte| byte != 0) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::abi::VERSION;

    /// The descriptor of a later release.
    #[repr(C)]
    struct Later {
        first: Descriptor,
        added: usize,
    }

    // SAFETY: `added` is an integer.
    unsafe impl Growing for Later {
        const LEAST_SIZE: usize = Descriptor::LEAST_SIZE;
    }

    fn later(size: usize, added: usize) -> Later {
        // SAFETY: a descriptor holds only integers, raw pointers and optional functions.
        let mut first: Descriptor = unsafe { std::mem::zeroed() };
        (first.header.size, first.header.version) = (size as u32, VERSION);
        Later { first, added }
    }

    #[test]
    fn a_later_host_takes_the_fields_that_an_old_plugin_lacks_for_zero() {
        for (size, seen) in [
            (Descriptor::LEAST_SIZE - 1, None),
            (Descriptor::LEAST_SIZE, Some((VERSION, 0))),
            (size_of::<Later>(), Some((VERSION, 7))),
        ] {
            // SAFETY: the struct is at least as long as it says.
            let copied = unsafe { copy(&later(size, 7)) };
            assert_eq!(copied.map(|it| (it.known.first.header.version, it.known.added)), seen);
        }
    }

    #[test]
    fn this_host_tells_whether_a_later_plugin_uses_its_new_fields() {
        for (added, sets_more) in [(0, false), (7, true)] {
            let theirs = later(size_of::<Later>(), added);
            // SAFETY: the struct is as long as it says.
            let copied = unsafe { copy(ptr::from_ref(&theirs).cast::<Descriptor>()) };
            assert_eq!(copied.unwrap().sets_more, sets_more);
        }
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn the_least_sizes_are_the_released_ones() {
        assert_eq!((Descriptor::LEAST_SIZE, View::LEAST_SIZE), (80, 88));
    }
}
