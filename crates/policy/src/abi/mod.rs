//! The C interface between a host and a plugin. Authors in Rust need only
//! [`export_policy!`](crate::export_policy); authors in C have `include/highkey_policy.h`, which
//! mirrors this file.
//!
//! Invariants:
//!
//! - No Rust type, allocation or unwinding crosses. The two sides may come from different
//!   compilers and use different allocators.
//! - [`Descriptor`] and the views begin with their size and grow only at their end. A side takes a
//!   field that the other lacks for zero, and passes over one that it does not know itself. Any
//!   other change raises [`VERSION`].
#![allow(unsafe_code)]

#[cfg(test)]
mod frozen;
mod growth;
mod host;
mod plugin;

use std::ffi::c_void;

pub use host::{DescriptorError, import};

use crate::{Item, Leaf, MOST_SIBLINGS, Point};

/// The version of the interface. A host refuses a plugin of any other.
pub const VERSION: u32 = 1;

/// A library `libNAME.so` exports its [`Entry`] as `NAME` and this suffix, so that several
/// policies can be linked into one program.
pub const ENTRY_SUFFIX: &str = "_highkey_entry";

/// The name of the [`Entry`] in a library that does not use its own name.
pub const GENERIC_ENTRY: &str = "highkey_entry";

/// The one function that a plugin exports. What it returns lives as long as the library.
pub type Entry = unsafe extern "C" fn() -> *const Descriptor;

/// Exports a [`Plugin`](crate::Plugin) from a `cdylib`. Call it once in a crate.
///
/// The entry point is named after the crate, so the crate can also be linked in beside others.
///
/// ```
/// use highkey_policy::{Answer, Plugin, SettingError, Settings, SplitPolicy, SplitView};
///
/// struct LeanLeft;
///
/// impl SplitPolicy for LeanLeft {
///     fn choose(&self, _view: &SplitView<'_>, aim: f64) -> Answer {
///         Answer::Aim(aim.max(0.6))
///     }
/// }
///
/// impl Plugin for LeanLeft {
///     const NAME: &str = "lean-left";
///     const DESCRIPTION: &str = "Leaves every left page at least 60% full";
///
///     fn new(_: &Settings<'_>) -> Result<Self, SettingError> {
///         Ok(Self)
///     }
/// }
///
/// highkey_policy::export_policy!(LeanLeft);
/// ```
#[macro_export]
macro_rules! export_policy {
    ($policy:ty) => {
        const _: () = {
            #[unsafe(export_name = concat!(env!("CARGO_CRATE_NAME"), "_highkey_entry"))]
            extern "C" fn entry() -> *const $crate::abi::Descriptor {
                static DESCRIPTOR: ::std::sync::LazyLock<$crate::abi::Descriptor> =
                    ::std::sync::LazyLock::new($crate::abi::Descriptor::of::<$policy>);
                &*DESCRIPTOR
            }
        };
    };
}

/// A plugin's description of itself, and its functions.
#[repr(C)]
#[derive(Debug)]
pub struct Descriptor {
    header: Header,
    name: Bytes,
    description: Bytes,
    settings: Array<RawSetting>,
    /// May be missing from a policy without state.
    create: Option<Create>,
    choose: Option<Choose>,
    destroy: Option<Destroy>,
    spread: Option<ChooseSpread>,
    merge: Option<ChooseMerge>,
}

// SAFETY: a descriptor never changes, and points only at static data that never changes.
unsafe impl Send for Descriptor {}
// SAFETY: as for `Send`.
unsafe impl Sync for Descriptor {}

/// The part of a descriptor that every version has.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
struct Header {
    size: u32,
    version: u32,
}

/// Takes one value for each declared setting. Stores the state and returns true, or says why not.
type Create = unsafe extern "C" fn(Array<Bytes>, *mut *mut c_void, *const Reporter) -> bool;
/// Takes the state, the view and the aim. Called from many threads at once.
type Choose = unsafe extern "C" fn(*const c_void, *const View, f64, *const Reporter) -> RawAnswer;
type ChooseSpread = unsafe extern "C" fn(
    *const c_void,
    *const View,
    *const RawLeafView,
    f64,
    *const Reporter,
) -> RawSpread;
type ChooseMerge =
    unsafe extern "C" fn(*const c_void, *const RawLeafView, *const Reporter) -> RawMerge;
type Destroy = unsafe extern "C" fn(*mut c_void);

/// A borrowed slice.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
struct Array<T> {
    start: *const T,
    len: usize,
}

type Bytes = Array<u8>;

impl<T> Array<T> {
    fn new(slice: &[T]) -> Self {
        Self { start: slice.as_ptr(), len: slice.len() }
    }

    /// # Safety
    ///
    /// `start` is null, or points at `len` values that stay unchanged for `'a`.
    unsafe fn get<'a>(self) -> &'a [T] {
        if self.start.is_null() {
            return &[];
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
struct RawSetting {
    name: Bytes,
    default: Bytes,
    help: Bytes,
}

/// Takes a plugin's message. The host copies it, so neither side frees the other's memory.
#[repr(C)]
struct Reporter {
    context: *mut c_void,
    report: unsafe extern "C" fn(*mut c_void, Bytes),
}

#[repr(C)]
struct View {
    size: u32,
    level: u32,
    capacity: u32,
    key_columns: u16,
    columns_shared_with_high_key: u16,
    fill_factor: f64,
    /// [`NO_ITEM`] when the page splits without it.
    new_item: usize,
    leftmost: bool,
    rightmost: bool,
    items: Array<Item>,
    points: Array<Point>,
    keys: *const c_void,
    /// Takes `keys` and an item's index. Gives a null array if there is no such key.
    key: unsafe extern "C" fn(*const c_void, usize) -> Bytes,
}

const NO_ITEM: usize = usize::MAX;

/// The tag is a plain integer because a plugin may return any value.
#[repr(C)]
#[derive(Default)]
struct RawAnswer {
    tag: u32,
    first_right: usize,
    aim: f64,
}

#[repr(C)]
struct RawLeafView {
    size: u32,
    capacity: u32,
    leaf: Leaf,
    fill_factor: f64,
    in_vacuum: bool,
    high_key: Bytes,
    siblings: *const c_void,
    /// Takes `siblings` and a sibling's number. Stores it and returns true, if there is one.
    sibling: unsafe extern "C" fn(*const c_void, usize, *mut Leaf) -> bool,
}

#[repr(C)]
#[derive(Default)]
struct RawSpread {
    tag: u32,
    /// Not a `bool`, because a plugin may return any value.
    new_page: u32,
    siblings: usize,
    fills: [f64; MOST_SIBLINGS + 1],
    kept_columns: [u16; MOST_SIBLINGS + 1],
}

#[repr(C)]
#[derive(Default)]
struct RawMerge {
    tag: u32,
    siblings: usize,
    fullest: f64,
}

const PASS: u32 = 0;
const AIM: u32 = 1;
const SPLIT: u32 = 2;
const PANICKED: u32 = 3;
const SPREAD: u32 = 4;
const MERGE: u32 = 5;
const KEEP: u32 = 6;
