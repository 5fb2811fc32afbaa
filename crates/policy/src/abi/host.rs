//! The host's side of the interface: makes a descriptor look like any other policy.
//!
//! A plugin's pointers are trusted, as it is native code. Its version, text and answers are not.

use std::ffi::c_void;
use std::{fmt, ptr};

use super::growth::{self, Copied};
use super::{
    AIM, Array, Bytes, Choose, ChooseMerge, ChooseSpread, Create, Descriptor, Destroy, Header,
    KEEP, MERGE, NO_ITEM, PANICKED, PASS, RawLeafView, RawSpread, Reporter, SPLIT, SPREAD, VERSION,
    View,
};
use crate::fault::catch;
use crate::{
    Answer, Definition, Leaf, LeafView, Merge, Problem, Setting, SettingError, Settings,
    SplitPolicy, SplitView, Spread,
};

/// Why a plugin's descriptor cannot be used.
#[non_exhaustive]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DescriptorError {
    /// It was built for this other version of the interface.
    Version(u32),
    /// It has the flaw described.
    Malformed(&'static str),
}

impl fmt::Display for DescriptorError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(found) => write!(
                f,
                "it uses version {found} of the plugin interface and this program version \
                 {VERSION}; rebuild it against highkey-policy {}",
                env!("CARGO_PKG_VERSION")
            ),
            Self::Malformed(flaw) => write!(f, "its descriptor {flaw}"),
        }
    }
}

impl std::error::Error for DescriptorError {}

/// Checks what a plugin's [`Entry`](super::Entry) returned, and wraps it.
///
/// # Safety
///
/// `descriptor` is null or begins with a size and a version. If that is [`VERSION`], it keeps the
/// contract in `highkey_policy.h`, and it and the code behind it stay loaded for ever.
pub unsafe fn import(descriptor: *const Descriptor) -> Result<Definition, DescriptorError> {
    // SAFETY: every version begins with the header. Nothing more is read before it is checked.
    let header = unsafe { descriptor.cast::<Header>().as_ref() };
    let header = header.ok_or(DescriptorError::Malformed("is a null pointer"))?;
    if header.version != VERSION {
        return Err(DescriptorError::Version(header.version));
    }
    // SAFETY: it is of this version, so it is as long as it says.
    let Copied { known, sets_more } = unsafe { growth::copy(descriptor) }
        .ok_or(DescriptorError::Malformed("is too short; set its `size` field"))?;
    let Descriptor { name, description, settings, create, choose, destroy, spread, merge, .. } =
        known;
    let choose = choose.ok_or(DescriptorError::Malformed("has no `choose` function"))?;
    let text = |bytes: Bytes| {
        // SAFETY: what a descriptor points at is never changed or unloaded.
        str::from_utf8(unsafe { bytes.get() })
            .map_err(|_| DescriptorError::Malformed("holds text that is not UTF-8"))
    };
    // SAFETY: as for the text.
    let settings = unsafe { settings.get() }
        .iter()
        .map(|raw| Ok(Setting::new(text(raw.name)?, text(raw.default)?, text(raw.help)?)))
        .collect::<Result<Vec<_>, _>>()?;
    let functions = Functions { create, choose, destroy, spread, merge };
    let mut definition =
        Definition::new(text(name)?, text(description)?, &settings, move |s| functions.create(s));
    definition.decides_more = sets_more;
    Ok(definition.with_spreads(spread.is_some()).with_merges(merge.is_some()))
}

#[derive(Clone, Copy)]
struct Functions {
    create: Option<Create>,
    choose: Choose,
    destroy: Option<Destroy>,
    spread: Option<ChooseSpread>,
    merge: Option<ChooseMerge>,
}

impl Functions {
    fn create(self, settings: &Settings<'_>) -> Result<Foreign, SettingError> {
        let mut state = ptr::null_mut();
        if let Some(create) = self.create {
            let values: Vec<_> = settings.values.iter().map(|v| Array::new(v.as_bytes())).collect();
            // SAFETY: there is a value for each declared setting, and all outlive the call.
            let (created, message) = with_reporter(|reporter| unsafe {
                create(Array::new(&values), &mut state, reporter)
            });
            if !created {
                return Err(SettingError::new(
                    message.as_deref().unwrap_or("refused its settings"),
                ));
            }
        }
        Ok(Foreign { functions: self, state })
    }
}

/// A policy that lives in a library.
struct Foreign {
    functions: Functions,
    state: *mut c_void,
}

// SAFETY: the interface requires that a state can be used and destroyed on any thread.
unsafe impl Send for Foreign {}
// SAFETY: the interface requires that a plugin can be asked from many threads at once.
unsafe impl Sync for Foreign {}

impl SplitPolicy for Foreign {
    fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer {
        // A policy that wraps this one then fails just as it would with the linked-in twin.
        self.try_choose(view, aim).unwrap_or_else(|problem| panic!("a plugin {problem}"))
    }

    fn try_choose(&self, view: &SplitView<'_>, aim: f64) -> Result<Answer, Problem> {
        let raw = View::borrowing(view);
        // SAFETY: the state is live, and `view`, which `raw` points into, outlives the call.
        let (answer, message) = with_reporter(|reporter| unsafe {
            (self.functions.choose)(self.state, &raw, aim, reporter)
        });
        match answer.tag {
            PASS => Ok(Answer::Pass),
            AIM => Ok(Answer::Aim(answer.aim)),
            SPLIT => Ok(Answer::Split(answer.first_right)),
            tag => Err(problem_of(tag, message)),
        }
    }

    fn choose_spread(&self, page: &SplitView<'_>, leaf: &LeafView<'_>, aim: f64) -> Option<Spread> {
        self.try_spread(page, leaf, aim).unwrap_or_else(|problem| panic!("a plugin {problem}"))
    }

    fn try_spread(
        &self,
        page: &SplitView<'_>,
        leaf: &LeafView<'_>,
        aim: f64,
    ) -> Result<Option<Spread>, Problem> {
        let Some(spread) = self.functions.spread else { return Ok(None) };
        let (page, leaf) = (View::borrowing(page), RawLeafView::borrowing(leaf));
        // SAFETY: the state is live, and the views that these point into outlive the call.
        let (RawSpread { tag, new_page, siblings, fills, kept_columns }, message) =
            with_reporter(|reporter| unsafe { spread(self.state, &page, &leaf, aim, reporter) });
        match tag {
            PASS => Ok(None),
            SPREAD => Ok(Some(Spread { siblings, new_page: new_page != 0, fills, kept_columns })),
            tag => Err(problem_of(tag, message)),
        }
    }

    fn choose_merge(&self, leaf: &LeafView<'_>) -> Merge {
        self.try_merge(leaf).unwrap_or_else(|problem| panic!("a plugin {problem}"))
    }

    fn try_merge(&self, leaf: &LeafView<'_>) -> Result<Merge, Problem> {
        let Some(merge) = self.functions.merge else { return Ok(Merge::Pass) };
        let leaf = RawLeafView::borrowing(leaf);
        // SAFETY: the state is live, and the view that this points into outlives the call.
        let (answer, message) =
            with_reporter(|reporter| unsafe { merge(self.state, &leaf, reporter) });
        match answer.tag {
            PASS => Ok(Merge::Pass),
            KEEP => Ok(Merge::Keep),
            MERGE => Ok(Merge::Into { siblings: answer.siblings, fullest: answer.fullest }),
            tag => Err(problem_of(tag, message)),
        }
    }
}

/// For a tag that does not answer what was asked.
fn problem_of(tag: u32, message: Option<String>) -> Problem {
    match tag {
        PANICKED => Problem::Panicked(message.unwrap_or_else(|| "no message".to_owned())),
        tag => Problem::UnknownTag(tag),
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        if let Some(destroy) = self.functions.destroy {
            // SAFETY: the state came from this plugin, and this is its last use.
            unsafe { destroy(self.state) };
        }
    }
}

impl View {
    /// The view as C sees it. It points into `view`, and must not be used once that has gone.
    fn borrowing(view: &SplitView<'_>) -> Self {
        unsafe extern "C" fn key(keys: *const c_void, item: usize) -> Bytes {
            // SAFETY: `keys` was made below from a view that outlives the plugin's call.
            let view = unsafe { &*keys.cast::<SplitView<'_>>() };
            // A panic must not unwind through the plugin's frames.
            let exists = || item < view.items().len() && view.has_keys();
            let key = catch(|| exists().then(|| view.key(item))).ok().flatten();
            key.map_or(Array { start: ptr::null(), len: 0 }, Array::new)
        }

        let page = view.page();
        Self {
            size: size_of::<Self>() as u32,
            level: page.level,
            capacity: page.capacity,
            key_columns: page.key_columns,
            columns_shared_with_high_key: page.columns_shared_with_high_key,
            fill_factor: page.fill_factor,
            new_item: page.new_item.unwrap_or(NO_ITEM),
            leftmost: page.leftmost,
            rightmost: page.rightmost,
            items: Array::new(view.items()),
            points: Array::new(view.points()),
            keys: ptr::from_ref(view).cast(),
            key,
        }
    }
}

impl RawLeafView {
    /// The view as C sees it. It points into `view`, and must not be used once that has gone.
    fn borrowing(view: &LeafView<'_>) -> Self {
        unsafe extern "C" fn sibling(siblings: *const c_void, n: usize, out: *mut Leaf) -> bool {
            // SAFETY: `siblings` was made below from a view that outlives the plugin's call.
            let view = unsafe { &*siblings.cast::<LeafView<'_>>() };
            // A panic must not unwind through the plugin's frames.
            let Ok(Some(leaf)) = catch(|| view.sibling(n)) else { return false };
            // SAFETY: the plugin passes a place for one leaf.
            unsafe { out.write(leaf) };
            true
        }

        let facts = view.facts();
        Self {
            size: size_of::<Self>() as u32,
            capacity: facts.capacity,
            leaf: facts.leaf,
            fill_factor: facts.fill_factor,
            in_vacuum: facts.in_vacuum,
            high_key: Array::new(view.high_key()),
            siblings: ptr::from_ref(view).cast(),
            sibling,
        }
    }
}

/// Makes one call into a plugin, and returns with its result the message it reported, if any.
fn with_reporter<T>(call: impl FnOnce(&Reporter) -> T) -> (T, Option<String>) {
    unsafe extern "C" fn report(context: *mut c_void, message: Bytes) {
        // SAFETY: `context` is the local below, which nothing else touches during the call, and
        // the plugin lends the message until this returns.
        let (kept, message) = unsafe { (&mut *context.cast::<Option<String>>(), message.get()) };
        *kept = Some(String::from_utf8_lossy(message).into_owned());
    }

    let mut message: Option<String> = None;
    let result = call(&Reporter { context: (&raw mut message).cast(), report });
    (result, message)
}
