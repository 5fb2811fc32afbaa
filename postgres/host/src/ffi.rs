//! The functions that the C half calls. `../extension/host.h` declares them and gives their contracts.
//!
//! Invariant: each runs its work inside [`contain`], so no panic reaches the server's frames.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice};

use highkey_key::Column;
use highkey_policy::{Chain, Item, PageFacts, Point, SplitView};

use crate::chains::Chains;
use crate::index_policy::IndexName;
use crate::keys::{PageKeys, Stored};

const NAME_SIZE: usize = 64;
const MESSAGE_SIZE: usize = 512;

/// What a fault of this crate's own is counted under.
const HOST: &str = "highkey";

thread_local! {
    /// A server process has one thread, and one that is forked starts with its parent's chains.
    /// They are leaked, or a plugin's destructors would run in every process that exits.
    static CHAINS: &'static RefCell<Chains> = Box::leak(Box::default());
}

#[repr(C)]
struct RawColumn {
    type_name: *const c_char,
    descending: bool,
}

#[repr(C)]
struct RawValue {
    start: *const u8,
    len: usize,
}

/// Only the C half makes one, and it keeps all that this points at alive and unchanged.
#[repr(C)]
struct Page {
    level: u32,
    capacity: u32,
    key_columns: u16,
    columns_shared_with_high_key: u16,
    leftmost: bool,
    rightmost: bool,
    fill_factor: f64,
    new_item: usize,
    items: *const Item,
    item_count: usize,
    points: *const Point,
    point_count: usize,
    columns: *const RawColumn,
    value_counts: *const u16,
    values: *const RawValue,
}

#[repr(C)]
struct RawDecision {
    point: i32,
    decided_by: [u8; NAME_SIZE],
    aimed_by: [u8; NAME_SIZE],
    faulted: [u8; NAME_SIZE],
    fault: [u8; MESSAGE_SIZE],
}

impl Page {
    fn facts(&self) -> PageFacts {
        let mut facts = PageFacts::default();
        facts.level = self.level;
        facts.leftmost = self.leftmost;
        facts.rightmost = self.rightmost;
        facts.key_columns = self.key_columns;
        facts.fill_factor = self.fill_factor;
        facts.capacity = self.capacity;
        facts.new_item = Some(self.new_item);
        facts.columns_shared_with_high_key = self.columns_shared_with_high_key;
        facts
    }

    fn decide(&self, chain: &Chain) -> RawDecision {
        // SAFETY: each array has its count of elements.
        let (items, points) = unsafe {
            let items = slice::from_raw_parts(self.items, self.item_count);
            (items, slice::from_raw_parts(self.points, self.point_count))
        };
        let keys = PageKeys::new(self);
        let decision = chain.decide(&SplitView::new(self.facts(), items, points, &keys));
        if let Some(fault) = decision.faults.first() {
            return RawDecision::fault(&fault.policy, &fault.problem.to_string());
        }
        let point = points.partition_point(|it| (it.first_right as usize) < decision.first_right);
        RawDecision {
            point: if decision.decided_by.is_some() { point as i32 } else { -1 },
            decided_by: ascii(decision.decided_by.as_deref().unwrap_or_default()),
            aimed_by: ascii(decision.aimed_by.as_deref().unwrap_or_default()),
            ..RawDecision::fault("", "")
        }
    }
}

impl Stored for Page {
    fn columns(&self) -> Option<Vec<Column>> {
        // SAFETY: there is one for each key column.
        let columns = unsafe { slice::from_raw_parts(self.columns, self.key_columns.into()) };
        let column = |raw: &RawColumn| {
            // SAFETY: a name that is not null is a string literal.
            let name = (!raw.type_name.is_null()).then(|| unsafe { text(raw.type_name) })?;
            let column = Column::new("key", name.ok()?.parse().ok()?);
            Some(if raw.descending { column.descending() } else { column })
        };
        columns.iter().map(column).collect()
    }

    fn item_count(&self) -> usize {
        self.item_count
    }

    fn values(&self, item: usize) -> impl Iterator<Item = Option<&[u8]>> {
        assert!(item < self.item_count);
        // SAFETY: each item has a count, and room for `key_columns` values of which it uses that many.
        let values = unsafe {
            let first = self.values.add(item * usize::from(self.key_columns));
            slice::from_raw_parts(first, self.value_counts.add(item).read().into())
        };
        values.iter().map(|value| {
            // SAFETY: a value that is not NULL has `len` bytes.
            (!value.start.is_null())
                .then(|| unsafe { slice::from_raw_parts(value.start, value.len) })
        })
    }
}

impl RawDecision {
    /// Leaves the choice to the server.
    fn fault(policy: &str, message: &str) -> Self {
        let (faulted, fault) = (ascii(policy), ascii(message));
        Self { point: -1, decided_by: ascii(""), aimed_by: ascii(""), faulted, fault }
    }
}

/// Text as a C string that is valid in every server encoding, cut short if need be.
fn ascii<const SIZE: usize>(text: &str) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    for (byte, c) in bytes[..SIZE - 1].iter_mut().zip(text.chars()) {
        *byte = if matches!(c, ' '..='~') { c as u8 } else { b'?' };
    }
    bytes
}

/// # Safety
///
/// `start` is a C string that stays unchanged for `'a`.
unsafe fn text<'a>(start: *const c_char) -> Result<&'a str, String> {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_str().map_err(|_| "it is not UTF-8".to_owned())
}

/// Turns a panic into an error. The panic's own message has gone to the server's log by then.
fn contain<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err("highkey panicked; the server's log has the message".to_owned()))
}

/// # Safety
///
/// `setting` is a C string, and `message` can be written.
unsafe fn check(
    setting: *const c_char,
    message: *mut [u8; MESSAGE_SIZE],
    check: fn(&mut Chains, &str) -> Result<(), String>,
) -> bool {
    let checked = contain(|| {
        // SAFETY: the caller's promise.
        let setting = unsafe { text(setting) }?;
        CHAINS.with(|chains| check(&mut chains.borrow_mut(), setting))
    });
    // SAFETY: the caller's promise.
    checked.map_err(|error| unsafe { message.write(ascii(&error)) }).is_ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn highkey_host_check_policy(
    setting: *const c_char,
    message: *mut [u8; MESSAGE_SIZE],
) -> bool {
    // SAFETY: the header's contract.
    unsafe { check(setting, message, Chains::check_policy) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn highkey_host_check_index_policy(
    setting: *const c_char,
    message: *mut [u8; MESSAGE_SIZE],
) -> bool {
    // SAFETY: the header's contract.
    unsafe { check(setting, message, Chains::check_index_policy) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn highkey_host_chain(
    policy: *const c_char,
    index_policy: *const c_char,
    oid: u32,
    name: *const c_char,
) -> *const Chain {
    let found = contain(|| {
        // SAFETY: all three are C strings that the server keeps during the call.
        let (policy, index_policy, name) =
            unsafe { (text(policy)?, text(index_policy)?, CStr::from_ptr(name).to_bytes()) };
        let index = IndexName { oid, name };
        Ok(CHAINS.with(|it| it.borrow().of(policy, index_policy, index).map(ptr::from_ref)))
    });
    found.ok().flatten().unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn highkey_host_decide(
    chain: *const Chain,
    page: *const Page,
    decision: *mut RawDecision,
) {
    // SAFETY: no setting has been checked since the chain was found, so it has not moved, and the
    // page is lent for this call.
    let decided = contain(|| Ok(unsafe { (*page).decide(&*chain) }));
    // SAFETY: the caller passes a place for one decision.
    unsafe { decision.write(decided.unwrap_or_else(|error| RawDecision::fault(HOST, &error))) }
}

#[cfg(all(test, unix))]
mod tests {
    use std::mem::offset_of;

    use super::*;

    /// Claims in C that a struct has the size and the field offsets that it has here.
    macro_rules! claims {
        ($name:ident = $type:ty: $($field:ident)+) => {
            [format!("sizeof({}) == {}", stringify!($name), size_of::<$type>()), $(format!(
                "offsetof({}, {}) == {}",
                stringify!($name), stringify!($field), offset_of!($type, $field)
            )),+].into_iter()
        };
    }

    #[test]
    fn a_c_compiler_lays_the_header_out_in_the_same_way() {
        let claims = claims!(highkey_page = Page:
                level capacity key_columns columns_shared_with_high_key leftmost rightmost
                fill_factor new_item items item_count points point_count columns value_counts values)
        .chain(claims!(highkey_decision = RawDecision: point decided_by aimed_by faulted fault))
        .chain(claims!(highkey_column = RawColumn: descending))
        .chain(claims!(highkey_bytes = RawValue: start len));
        let mut source = include_str!("../../extension/host.h").to_owned();
        source.extend(claims.map(|claim| format!("_Static_assert({claim}, \"{claim}\");\n")));
        let folder = tempfile::tempdir().unwrap();
        highkey_plugin_fixtures::build_c(folder.path(), "layout", &source).unwrap();
    }
}
