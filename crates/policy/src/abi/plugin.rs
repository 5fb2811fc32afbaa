//! The plugin's side of the interface, compiled into each plugin.
//!
//! Invariant: the author's code only runs inside `catch`. The host has its own copy of the Rust
//! runtime, which cannot catch this one's panics, and unwinding into it would abort the process.

use std::ffi::c_void;

use super::{
    AIM, Array, Bytes, Descriptor, Header, KEEP, MERGE, NO_ITEM, PANICKED, PASS, RawAnswer,
    RawLeafView, RawMerge, RawSetting, RawSpread, Reporter, SPLIT, SPREAD, VERSION, View, growth,
};
use crate::definition::catch_making;
use crate::fault::catch;
use crate::{
    Answer, Keys, Leaf, LeafFacts, LeafView, Merge, PageFacts, Plugin, SettingError, Settings,
    Siblings, SplitView, Spread,
};

impl Descriptor {
    /// Describes `P`. The list of settings is never freed, so call this once and keep the result.
    pub fn of<P: Plugin>() -> Self {
        let bytes = |text: &'static str| Array::new(text.as_bytes());
        let settings = P::SETTINGS.iter().map(|setting| RawSetting {
            name: bytes(setting.name),
            default: bytes(setting.default),
            help: bytes(setting.help),
        });
        Self {
            header: Header { size: size_of::<Self>() as u32, version: VERSION },
            name: bytes(P::NAME),
            description: bytes(P::DESCRIPTION),
            settings: Array::new(settings.collect::<Vec<_>>().leak()),
            create: Some(create::<P>),
            choose: Some(choose::<P>),
            destroy: Some(destroy::<P>),
            spread: P::SPREADS.then_some(spread::<P>),
            merge: P::MERGES.then_some(merge::<P>),
        }
    }
}

unsafe extern "C" fn create<P: Plugin>(
    values: Array<Bytes>,
    state: *mut *mut c_void,
    reporter: *const Reporter,
) -> bool {
    let made = catch_making(|| {
        // SAFETY: the host lends the array, and each value in it, for this call.
        let values = unsafe { values.get().iter().map(|value| str::from_utf8(value.get())) };
        let values = values.collect::<Result<_, _>>();
        let values = values.map_err(|_| SettingError::new("a setting is not UTF-8"))?;
        P::new(&Settings { declared: P::SETTINGS, values })
    });
    match made {
        Ok(policy) => {
            // SAFETY: the host passes a place for one pointer.
            unsafe { state.write(Box::into_raw(Box::new(policy)).cast()) };
            true
        }
        Err(error) => {
            // SAFETY: the host lends the reporter for this call.
            unsafe { report(reporter, &error.to_string()) };
            false
        }
    }
}

unsafe extern "C" fn choose<P: Plugin>(
    state: *const c_void,
    view: *const View,
    aim: f64,
    reporter: *const Reporter,
) -> RawAnswer {
    // SAFETY: `state` came from `create::<P>` and is not yet destroyed; `P` is `Sync`. The host
    // lends the view and the reporter for this call.
    let answer = unsafe {
        let policy = &*state.cast::<P>();
        reporting(reporter, with_view(view, |view| catch(|| policy.choose(view, aim))))
    };
    match answer {
        Some(Answer::Pass) => RawAnswer { tag: PASS, ..RawAnswer::default() },
        Some(Answer::Aim(aim)) => RawAnswer { tag: AIM, aim, ..RawAnswer::default() },
        Some(Answer::Split(first_right)) => RawAnswer { tag: SPLIT, first_right, aim },
        None => RawAnswer { tag: PANICKED, ..RawAnswer::default() },
    }
}

unsafe extern "C" fn spread<P: Plugin>(
    state: *const c_void,
    page: *const View,
    leaf: *const RawLeafView,
    aim: f64,
    reporter: *const Reporter,
) -> RawSpread {
    // SAFETY: as in `choose`.
    let answer = unsafe {
        let policy = &*state.cast::<P>();
        let ask = |page: &SplitView<'_>| {
            with_leaf(leaf, |leaf| catch(|| policy.choose_spread(page, leaf, aim)))
        };
        reporting(reporter, with_view(page, ask))
    };
    match answer {
        Some(Some(Spread { siblings, new_page, fills, kept_columns })) => {
            RawSpread { tag: SPREAD, new_page: new_page.into(), siblings, fills, kept_columns }
        }
        Some(None) => RawSpread { tag: PASS, ..RawSpread::default() },
        None => RawSpread { tag: PANICKED, ..RawSpread::default() },
    }
}

unsafe extern "C" fn merge<P: Plugin>(
    state: *const c_void,
    leaf: *const RawLeafView,
    reporter: *const Reporter,
) -> RawMerge {
    // SAFETY: as in `choose`.
    let answer = unsafe {
        let policy = &*state.cast::<P>();
        reporting(reporter, with_leaf(leaf, |leaf| catch(|| policy.choose_merge(leaf))))
    };
    match answer {
        Some(Merge::Into { siblings, fullest }) => RawMerge { tag: MERGE, siblings, fullest },
        Some(Merge::Keep) => RawMerge { tag: KEEP, ..RawMerge::default() },
        Some(Merge::Pass) => RawMerge { tag: PASS, ..RawMerge::default() },
        None => RawMerge { tag: PANICKED, ..RawMerge::default() },
    }
}

const TOO_SHORT: &str = "the host's view is too short; set its `size` field";

/// # Safety
///
/// `view` is as long as it says, and it and its arrays are lent for the call in progress.
unsafe fn with_view<T>(
    view: *const View,
    ask: impl FnOnce(&SplitView<'_>) -> Result<T, String>,
) -> Result<T, String> {
    // SAFETY: the caller's promise.
    let view = unsafe { growth::copy(view) }.ok_or(TOO_SHORT)?.known;
    // SAFETY: likewise.
    let (items, points) = unsafe { (view.items.get(), view.points.get()) };
    ask(&catch(|| SplitView::new(view.page(), items, points, &view))?)
}

/// # Safety
///
/// As for [`with_view`].
unsafe fn with_leaf<T>(
    view: *const RawLeafView,
    ask: impl FnOnce(&LeafView<'_>) -> Result<T, String>,
) -> Result<T, String> {
    // SAFETY: the caller's promise.
    let view = unsafe { growth::copy(view) }.ok_or(TOO_SHORT)?.known;
    let RawLeafView { leaf, capacity, fill_factor, in_vacuum, .. } = view;
    // SAFETY: likewise.
    let high_key = unsafe { view.high_key.get() };
    ask(&LeafView::new(LeafFacts { leaf, capacity, fill_factor, in_vacuum }, high_key, &view))
}

/// The answer, or else `None` once the host has been told why there is none.
///
/// # Safety
///
/// As for [`report`].
unsafe fn reporting<T>(reporter: *const Reporter, answer: Result<T, String>) -> Option<T> {
    // SAFETY: the caller's promise.
    answer.map_err(|message| unsafe { report(reporter, &message) }).ok()
}

unsafe extern "C" fn destroy<P: Plugin>(state: *mut c_void) {
    // SAFETY: `state` came from `create::<P>`, and the host destroys it once, after its last use.
    let policy = unsafe { Box::from_raw(state.cast::<P>()) };
    // The panic hook has printed any message, and a destructor has no caller to tell.
    let _ = catch(|| drop(policy));
}

/// # Safety
///
/// `reporter` is the one that the host passed to the call in progress.
unsafe fn report(reporter: *const Reporter, message: &str) {
    // SAFETY: the caller's promise; the host copies the message before it returns.
    unsafe { ((*reporter).report)((*reporter).context, Array::new(message.as_bytes())) }
}

impl View {
    fn page(&self) -> PageFacts {
        PageFacts {
            level: self.level,
            leftmost: self.leftmost,
            rightmost: self.rightmost,
            key_columns: self.key_columns,
            fill_factor: self.fill_factor,
            capacity: self.capacity,
            new_item: Some(self.new_item).filter(|&item| item != NO_ITEM),
            columns_shared_with_high_key: self.columns_shared_with_high_key,
        }
    }
}

impl Keys for View {
    fn key(&self, item: usize) -> &[u8] {
        // SAFETY: `key` and `keys` belong together, and a key lives as long as the view.
        let key = unsafe { (self.key)(self.keys, item) };
        assert!(!key.start.is_null(), "the host has no key for item {item}");
        // SAFETY: as above.
        unsafe { key.get() }
    }

    fn has_keys(&self) -> bool {
        // SAFETY: `key` and `keys` belong together.
        !unsafe { (self.key)(self.keys, 0) }.start.is_null()
    }
}

impl Siblings for RawLeafView {
    fn sibling(&self, n: usize) -> Option<Leaf> {
        let mut leaf = Leaf::default();
        // SAFETY: `sibling` and `siblings` belong together, and there is a place for one leaf.
        unsafe { (self.sibling)(self.siblings, n, &mut leaf) }.then_some(leaf)
    }
}
