//! One writer's steps, and the states that a crash may leave of them.

use anyhow::{bail, ensure};
use highkey::{Database, Error};
use highkey_sim::SimDisk;

use crate::model::{Answer, Model};
use crate::rig::{self, Rig};
use crate::script::{Op, Share};

#[derive(Clone, Debug)]
pub(crate) struct History {
    share: Share,
    /// The states since the last acknowledgement, oldest first.
    states: Vec<State>,
}

#[derive(Clone, Debug)]
struct State {
    model: Model,
    /// Whether the step that led here is not atomic, so that any part of it may be found.
    gradual: bool,
}

impl History {
    pub(crate) fn new(share: Share, model: Model) -> History {
        History { share, states: vec![State { model, gradual: false }] }
    }

    pub(crate) fn latest(&self) -> &Model {
        &self.states.last().expect("there is always a state").model
    }

    pub(crate) fn acknowledge(&mut self) {
        self.states.drain(..self.states.len() - 1);
    }

    /// Runs a step on both the database and the model. Returns false once the database has failed.
    pub(crate) fn step(
        &mut self,
        rig: &Rig,
        disk: &SimDisk,
        db: &Database,
        op: &Op,
    ) -> anyhow::Result<bool> {
        let mut model = self.latest().clone();
        let expected = model.apply(op);
        self.states.push(State { model, gradual: matches!(op, Op::DeleteRange(..)) });
        match rig.perform(db, self.share, op) {
            Ok(answer) => {
                ensure!(answer == expected, "{op:?} gave {answer:?}, not {expected:?}");
                if answer == Answer::Done && is_durable(op) {
                    self.acknowledge();
                }
                Ok(true)
            }
            Err(error) => {
                expect_fault(disk, error).map_err(|error| error.context(format!("{op:?}")))?;
                self.carry_on(disk, db, op)
            }
        }
    }

    /// A database that still commits after an error vouches that the failed step did not happen.
    fn carry_on(&mut self, disk: &SimDisk, db: &Database, op: &Op) -> anyhow::Result<bool> {
        if db.commit().is_err() {
            return Ok(false);
        }
        self.states.drain(..self.states.len() - 2);
        if !self.states[1].gradual {
            self.states.pop();
        }
        if self.share.of > 1 {
            return Ok(false);
        }
        match rig::read(db) {
            Ok(found) => {
                self.resume(&found).map(|()| true).map_err(|it| it.context(format!("{op:?}")))
            }
            Err(error) => expect_fault(disk, error).map(|()| false),
        }
    }

    /// Goes on from what was found, if that is a state that the writer went through.
    pub(crate) fn resume(&mut self, found: &Model) -> anyhow::Result<()> {
        let found = found.only(|key| self.share.has(key));
        let midway = |pair: &[State]| {
            pair[1].gradual && pair[1].model.is_within(&found) && found.is_within(&pair[0].model)
        };
        if !self.states.iter().any(|it| it.model == found) && !self.states.windows(2).any(midway) {
            let acknowledged = &self.states[0].model;
            bail!(
                "the database is in none of the {} states since the last acknowledgement; against \
                 that one, it lacks {:?} and has {:?}",
                self.states.len(),
                acknowledged.beyond(&found),
                found.beyond(acknowledged)
            );
        }
        *self = History::new(self.share, found);
        Ok(())
    }
}

fn is_durable(op: &Op) -> bool {
    !matches!(op, Op::Write(_) | Op::Batch(_) | Op::DeleteRange(..) | Op::Vacuum(_))
}

/// Passes an error on, unless the injected fault explains it.
pub(crate) fn expect_fault(disk: &SimDisk, error: Error) -> anyhow::Result<()> {
    match error {
        Error::Io { .. } | Error::Stopped { .. } if disk.fault_fired() => Ok(()),
        error => Err(error.into()),
    }
}
