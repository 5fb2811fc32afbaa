//! Asks policies in order until one cuts the page.
//!
//! Invariant: whatever the policies do, a decision names one of the view's points.

use std::fmt;
use std::sync::Arc;

use crate::fault::catch;
use crate::{Fault, Problem, SplitView};

/// A policy's answer to one split.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Answer {
    /// No opinion: ask the next policy.
    Pass,
    /// Ask the next policy, aiming at this left fill, from 0 to 1.
    Aim(f64),
    /// Cut before the item at this index, which must be a point's `first_right`.
    Split(usize),
}

/// A rule for where to cut a full page.
///
/// It is called from many threads at once, each holding a page latch, so it should be quick.
pub trait SplitPolicy: Send + Sync {
    /// Answers for one page. `aim` is the left fill that the chain wants so far.
    fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer;

    /// What a chain calls. Only a loaded plugin overrides it, to report faults that happened on
    /// the far side of the C interface.
    #[doc(hidden)]
    fn try_choose(&self, view: &SplitView<'_>, aim: f64) -> Result<Answer, Problem> {
        catch(|| self.choose(view, aim)).map_err(Problem::Panicked)
    }
}

impl<P: SplitPolicy + ?Sized> SplitPolicy for Arc<P> {
    fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer {
        (**self).choose(view, aim)
    }

    fn try_choose(&self, view: &SplitView<'_>, aim: f64) -> Result<Answer, Problem> {
        (**self).try_choose(view, aim)
    }
}

/// Where a page is cut, and why.
#[non_exhaustive]
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The index of the first item to go right; always one of the view's points.
    pub first_right: usize,
    /// The policy that chose it. With `None` no policy did, and it is the middle legal point.
    pub decided_by: Option<Arc<str>>,
    /// The last policy to change the aim.
    pub aimed_by: Option<Arc<str>>,
    /// The aim when the chain ended.
    pub aim: f64,
    /// The answers that were set aside.
    pub faults: Vec<Fault>,
}

/// Named policies, asked in order. Clones share the policies.
#[derive(Clone, Default)]
pub struct Chain {
    links: Vec<(Arc<str>, Arc<dyn SplitPolicy>)>,
}

impl Chain {
    /// A chain of no policies, which always takes the middle legal point.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a policy at the end. Decisions and faults report it under `name`.
    #[must_use]
    pub fn then(mut self, name: impl Into<Arc<str>>, policy: impl SplitPolicy + 'static) -> Self {
        self.links.push((name.into(), Arc::new(policy)));
        self
    }

    /// The policies' names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.links.iter().map(|(name, _)| &**name)
    }

    /// Chooses one of the view's points.
    pub fn decide(&self, view: &SplitView<'_>) -> Decision {
        let mut decision = Decision {
            first_right: view.points()[view.points().len() / 2].first_right as usize,
            decided_by: None,
            aimed_by: None,
            aim: view.page().starting_aim(),
            faults: Vec::new(),
        };
        for (name, policy) in &self.links {
            match policy.try_choose(view, decision.aim).and_then(|answer| check(answer, view)) {
                Ok(Answer::Pass) => {}
                Ok(Answer::Aim(aim)) => {
                    decision.aim = aim;
                    decision.aimed_by = Some(name.clone());
                }
                Ok(Answer::Split(first_right)) => {
                    decision.first_right = first_right;
                    decision.decided_by = Some(name.clone());
                    break;
                }
                Err(problem) => decision.faults.push(Fault { policy: name.clone(), problem }),
            }
        }
        decision
    }
}

fn check(answer: Answer, view: &SplitView<'_>) -> Result<Answer, Problem> {
    match answer {
        Answer::Aim(aim) if !(0.0..=1.0).contains(&aim) => Err(Problem::BadAim(aim)),
        Answer::Split(item) if view.point(item).is_none() => Err(Problem::IllegalPoint(item)),
        _ => Ok(answer),
    }
}

impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
