//! The plugin's side of the interface, compiled into each plugin.
//!
//! Invariant: the author's code only runs inside `catch`. The host has its own copy of the Rust
//! runtime, which cannot catch this one's panics, and unwinding into it would abort the process.

use std::ffi::c_void;

use super::{
    AIM, Array, Bytes, Descriptor, Header, NO_ITEM, PANICKED, PASS, RawAnswer, RawSetting,
    Reporter, SPLIT, VERSION, View, growth,
};
use crate::definition::catch_making;
use crate::fault::catch;
use crate::{Answer, Keys, PageFacts, Plugin, SettingError, Settings, SplitView};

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
    // lends the view for this call, and it is as long as it says.
    let (policy, view) = unsafe { (&*state.cast::<P>(), growth::copy(view)) };
    let Some(view) = view.as_ref().map(|copied| &copied.known) else {
        // SAFETY: the host lends the reporter for this call.
        unsafe { report(reporter, "the host's view is too short; set its `size` field") };
        return RawAnswer { tag: PANICKED, ..RawAnswer::default() };
    };
    // SAFETY: the view's arrays are lent along with it.
    let (items, points) = unsafe { (view.items.get(), view.points.get()) };
    match catch(|| policy.choose(&SplitView::new(view.page(), items, points, view), aim)) {
        Ok(Answer::Pass) => RawAnswer { tag: PASS, ..RawAnswer::default() },
        Ok(Answer::Aim(aim)) => RawAnswer { tag: AIM, aim, ..RawAnswer::default() },
        Ok(Answer::Split(first_right)) => RawAnswer { tag: SPLIT, first_right, aim },
        Err(message) => {
            // SAFETY: the host lends the reporter for this call.
            unsafe { report(reporter, &message) };
            RawAnswer { tag: PANICKED, ..RawAnswer::default() }
        }
    }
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
