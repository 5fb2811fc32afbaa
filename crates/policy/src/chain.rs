//! Asks policies in order until one decides.
//!
//! Invariant: whatever the policies do, a decision names one of the view's points, and no sibling
//! that the view does not show.

use std::fmt;
use std::sync::Arc;

use crate::{
    Answer, Definition, Fault, LeafView, Merge, MergeDecision, Problem, SettingError, SplitPolicy,
    SplitView, Spread,
};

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
    /// What is done in place of the cut, if the deciding policy chose to spread the leaf.
    pub spread: Option<Spread>,
}

/// Named policies, asked in order. Clones share the policies.
#[derive(Clone, Default)]
pub struct Chain {
    links: Vec<Link>,
}

#[derive(Clone)]
struct Link {
    name: Arc<str>,
    policy: Arc<dyn SplitPolicy>,
    /// The definition and settings that the policy was made from, unless it was given ready made.
    source: Option<(Definition, Arc<str>)>,
}

/// A policy that was given ready made has declared nothing, and is asked everything.
impl Link {
    fn spreads(&self) -> bool {
        self.source.as_ref().is_none_or(|(definition, _)| definition.spreads())
    }

    fn merges(&self) -> bool {
        self.source.as_ref().is_none_or(|(definition, _)| definition.merges())
    }
}

impl Chain {
    /// A chain of no policies, which always takes the middle legal point.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a policy at the end. Decisions and faults report it under `name`.
    #[must_use]
    pub fn then(mut self, name: impl Into<Arc<str>>, policy: impl SplitPolicy + 'static) -> Self {
        self.links.push(Link { name: name.into(), policy: Arc::new(policy), source: None });
        self
    }

    /// Makes a policy from its settings, and adds it at the end under its own name.
    #[doc(hidden)]
    pub fn then_create(
        mut self,
        definition: Definition,
        settings: &str,
    ) -> Result<Self, SettingError> {
        let (name, policy) = (definition.name().into(), definition.create(settings)?);
        self.links.push(Link { name, policy, source: Some((definition, settings.into())) });
        Ok(self)
    }

    /// The same chain, with no memory of the splits that this one has seen.
    ///
    /// Each policy that came from a registry is made again. One from a library is made from a new
    /// copy of it, which has static variables of its own and is never unloaded. A policy that was
    /// given to [`then`](Self::then) cannot be made again, and stays shared.
    pub fn fresh(&self) -> Result<Self, SettingError> {
        let mut chain = self.clone();
        for Link { name, policy, source } in &mut chain.links {
            if let Some((definition, settings)) = source {
                *policy = definition
                    .create_fresh(settings)
                    .map_err(|cause| SettingError::new(format!("policy `{name}`: {cause}")))?;
            }
        }
        Ok(chain)
    }

    /// The definitions of the policies that came from a registry, in order.
    #[doc(hidden)]
    pub fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.links.iter().filter_map(|link| Some(&link.source.as_ref()?.0))
    }

    /// The policies' names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.links.iter().map(|link| &*link.name)
    }

    /// Whether [`decide_leaf`](Self::decide_leaf) can differ from [`decide`](Self::decide).
    #[doc(hidden)]
    pub fn may_spread(&self) -> bool {
        self.links.iter().any(Link::spreads)
    }

    /// Chooses one of the view's points.
    pub fn decide(&self, view: &SplitView<'_>) -> Decision {
        self.decide_full(view, |_, _| Ok(None))
    }

    /// Chooses one of the view's points, or a spread. `fits` says whether the pages would hold a
    /// spread; if not, the chain goes on as if the policy had passed.
    pub fn decide_leaf(
        &self,
        view: &SplitView<'_>,
        leaf: &LeafView<'_>,
        mut fits: impl FnMut(&Spread) -> bool,
    ) -> Decision {
        self.decide_full(view, |link, aim| {
            let answer = link.spreads().then(|| link.policy.try_spread(view, leaf, aim));
            let Some(spread) = answer.transpose()?.flatten() else { return Ok(None) };
            spread.check(leaf)?;
            Ok(fits(&spread).then_some(spread))
        })
    }

    /// Chooses whether to merge a sparse leaf. If every policy passes, the usual rule decides.
    pub fn decide_merge(&self, leaf: &LeafView<'_>) -> MergeDecision {
        let mut faults = Vec::new();
        for Link { name, policy, .. } in self.links.iter().filter(|link| link.merges()) {
            match policy.try_merge(leaf).and_then(|answer| answer.check(leaf)) {
                Ok(Merge::Pass) => {}
                Ok(merge) => {
                    return MergeDecision { merge, decided_by: Some(name.clone()), faults };
                }
                Err(problem) => faults.push(Fault { policy: name.clone(), problem }),
            }
        }
        MergeDecision { merge: Merge::usual(leaf), decided_by: None, faults }
    }

    /// Asks each policy for a spread and then for a cut, until one decides. A bad answer is
    /// recorded as a fault, and counts as a pass.
    fn decide_full(
        &self,
        view: &SplitView<'_>,
        mut spread: impl FnMut(&Link, f64) -> Result<Option<Spread>, Problem>,
    ) -> Decision {
        let mut decision = Decision {
            first_right: view.points()[view.points().len() / 2].first_right as usize,
            decided_by: None,
            aimed_by: None,
            aim: view.page().starting_aim(),
            faults: Vec::new(),
            spread: None,
        };
        for link @ Link { name, policy, .. } in &self.links {
            match spread(link, decision.aim) {
                Ok(None) => {}
                Ok(spread) => {
                    (decision.spread, decision.decided_by) = (spread, Some(name.clone()));
                    break;
                }
                Err(problem) => decision.faults.push(Fault { policy: name.clone(), problem }),
            }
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
