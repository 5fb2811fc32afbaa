//! A policy that can describe itself and be made from settings, whether linked in or loaded.

use std::fmt;
use std::sync::Arc;

use crate::fault::catch;
use crate::{Setting, SettingError, Settings, SplitPolicy};

/// A policy with a name, so that it can be listed, configured and exported from a library.
pub trait Plugin: SplitPolicy + Sized + 'static {
    /// Its name in chains: ASCII letters, digits, `-` and `_`.
    const NAME: &'static str;
    /// What it does, in one line.
    const DESCRIPTION: &'static str;
    /// The settings it accepts. Any other is refused before [`Plugin::new`] is called.
    const SETTINGS: &'static [Setting] = &[];
    /// Whether it has a [`choose_spread`](SplitPolicy::choose_spread). Otherwise that is not called.
    const SPREADS: bool = false;
    /// Whether it has a [`choose_merge`](SplitPolicy::choose_merge). Otherwise that is not called.
    const MERGES: bool = false;

    /// Makes the policy for one chain.
    fn new(settings: &Settings<'_>) -> Result<Self, SettingError>;
}

type Made = Result<Arc<dyn SplitPolicy>, SettingError>;
type Reload = dyn Fn() -> Result<Definition, SettingError> + Send + Sync;

/// A [`Plugin`] with its type erased: what a registry holds.
#[derive(Clone)]
pub struct Definition {
    name: &'static str,
    description: &'static str,
    settings: Arc<[Setting]>,
    make: Arc<dyn Fn(&Settings<'_>) -> Made + Send + Sync>,
    reload: Option<Arc<Reload>>,
    spreads: bool,
    merges: bool,
    /// Whether it declares a decision of a later release.
    pub(crate) decides_more: bool,
}

impl Definition {
    /// The definition of a policy that is linked into this program.
    pub fn of<P: Plugin>() -> Self {
        Self::new(P::NAME, P::DESCRIPTION, P::SETTINGS, P::new)
            .with_spreads(P::SPREADS)
            .with_merges(P::MERGES)
    }

    /// A definition from its parts, for a policy that captures something of the program's.
    pub fn new<P: SplitPolicy + 'static>(
        name: &'static str,
        description: &'static str,
        settings: &[Setting],
        make: impl Fn(&Settings<'_>) -> Result<P, SettingError> + Send + Sync + 'static,
    ) -> Self {
        let make = move |settings: &Settings<'_>| -> Made { Ok(Arc::new(make(settings)?)) };
        let (settings, make) = (settings.into(), Arc::new(make));
        let (spreads, merges, decides_more) = (false, false, false);
        Self { name, description, settings, make, reload: None, spreads, merges, decides_more }
    }

    /// Sets whether the policy is asked to spread leaves, as [`Plugin::SPREADS`] does.
    #[must_use]
    pub fn with_spreads(self, spreads: bool) -> Self {
        Self { spreads, ..self }
    }

    /// Sets whether the policy is asked to merge leaves, as [`Plugin::MERGES`] does.
    #[must_use]
    pub fn with_merges(self, merges: bool) -> Self {
        Self { merges, ..self }
    }

    /// Whether it is asked to spread leaves.
    pub fn spreads(&self) -> bool {
        self.spreads
    }

    /// Whether it is asked to merge leaves.
    pub fn merges(&self) -> bool {
        self.merges
    }

    /// Says how to load the policy's code again, with its static variables as they first were.
    #[doc(hidden)]
    #[must_use]
    pub fn with_reload(
        self,
        reload: impl Fn() -> Result<Definition, SettingError> + Send + Sync + 'static,
    ) -> Self {
        Self { reload: Some(Arc::new(reload)), ..self }
    }

    /// Whether choosing a cut is the only decision that it declares. A descriptor that sets a
    /// field past version 1's declares another.
    #[doc(hidden)]
    pub fn only_splits(&self) -> bool {
        !(self.spreads || self.merges || self.decides_more)
    }

    /// Its name in chains.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, in one line.
    pub fn description(&self) -> &'static str {
        self.description
    }

    /// The settings it accepts.
    pub fn settings(&self) -> &[Setting] {
        &self.settings
    }

    /// Makes the policy from `key=value:key=value`, or from empty text for its defaults.
    pub fn create(&self, settings: &str) -> Result<Arc<dyn SplitPolicy>, SettingError> {
        let settings = Settings::parse(settings, &self.settings)?;
        catch_making(|| (self.make)(&settings))
    }

    /// As [`create`](Self::create), but a library's policy comes from a new copy of the library.
    pub(crate) fn create_fresh(&self, settings: &str) -> Made {
        match &self.reload {
            Some(reload) => reload()?.create(settings),
            None => self.create(settings),
        }
    }
}

/// Runs a policy's constructor, and turns a panic into a refusal.
pub(crate) fn catch_making<P>(
    make: impl FnOnce() -> Result<P, SettingError>,
) -> Result<P, SettingError> {
    catch(make).map_err(|message| SettingError::new(format!("panicked on creation: {message}")))?
}

impl fmt::Debug for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Definition")
            .field("name", &self.name)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
