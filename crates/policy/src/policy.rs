//! The trait that a policy implements.

use std::sync::Arc;

use crate::fault::catch;
use crate::{Answer, LeafView, Merge, Problem, SplitView, Spread};

/// A rule for where to cut a full page, and perhaps for when to spread or merge a leaf.
///
/// It is called from many threads at once, each holding a page latch, so it should be quick.
pub trait SplitPolicy: Send + Sync {
    /// Answers for one page. `aim` is the left fill that the chain wants so far.
    fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer;

    /// Says whether to spread a full leaf over its right siblings, and not cut it. It is asked just
    /// before [`choose`](Self::choose). A [`Plugin`](crate::Plugin) must also set `SPREADS`.
    fn choose_spread(
        &self,
        _page: &SplitView<'_>,
        _leaf: &LeafView<'_>,
        _aim: f64,
    ) -> Option<Spread> {
        None
    }

    /// Says whether to merge a sparse leaf into its right siblings. A [`Plugin`](crate::Plugin) must
    /// also set `MERGES`.
    fn choose_merge(&self, _leaf: &LeafView<'_>) -> Merge {
        Merge::Pass
    }

    /// What a chain calls. Only a loaded plugin overrides it, to report faults that happened on
    /// the far side of the C interface.
    #[doc(hidden)]
    fn try_choose(&self, view: &SplitView<'_>, aim: f64) -> Result<Answer, Problem> {
        catch(|| self.choose(view, aim)).map_err(Problem::Panicked)
    }

    #[doc(hidden)]
    fn try_spread(
        &self,
        page: &SplitView<'_>,
        leaf: &LeafView<'_>,
        aim: f64,
    ) -> Result<Option<Spread>, Problem> {
        catch(|| self.choose_spread(page, leaf, aim)).map_err(Problem::Panicked)
    }

    #[doc(hidden)]
    fn try_merge(&self, leaf: &LeafView<'_>) -> Result<Merge, Problem> {
        catch(|| self.choose_merge(leaf)).map_err(Problem::Panicked)
    }
}

impl<P: SplitPolicy + ?Sized> SplitPolicy for Arc<P> {
    fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer {
        (**self).choose(view, aim)
    }

    fn try_choose(&self, view: &SplitView<'_>, aim: f64) -> Result<Answer, Problem> {
        (**self).try_choose(view, aim)
    }

    fn choose_spread(&self, page: &SplitView<'_>, leaf: &LeafView<'_>, aim: f64) -> Option<Spread> {
        (**self).choose_spread(page, leaf, aim)
    }

    fn try_spread(
        &self,
        page: &SplitView<'_>,
        leaf: &LeafView<'_>,
        aim: f64,
    ) -> Result<Option<Spread>, Problem> {
        (**self).try_spread(page, leaf, aim)
    }

    fn choose_merge(&self, leaf: &LeafView<'_>) -> Merge {
        (**self).choose_merge(leaf)
    }

    fn try_merge(&self, leaf: &LeafView<'_>) -> Result<Merge, Problem> {
        (**self).try_merge(leaf)
    }
}
