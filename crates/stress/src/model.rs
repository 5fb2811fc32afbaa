//! What a database should hold.

use std::collections::BTreeMap;

use crate::script::{Name, Op, Verb, Write};

/// Values by key and row id. In the hash index, the value is the number of copies.
pub(crate) type Entries = BTreeMap<(u32, u64), u32>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Model(pub(crate) BTreeMap<Name, Entries>);

/// What a step returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Done,
    Changed(bool),
    Removed(u64),
    /// A duplicate key, or an index that is missing or there already.
    Refused,
}

pub(crate) fn count(name: Name, entries: &Entries) -> u64 {
    entries.values().map(|&value| if name == Name::Hash { value.into() } else { 1_u64 }).sum()
}

impl Model {
    /// Changes the model as the database should change, and returns the answer that it should give.
    pub(crate) fn apply(&mut self, op: &Op) -> Answer {
        match op {
            Op::Write(write) => self.write(*write),
            Op::Batch(writes) => {
                let mut after = self.clone();
                if writes.iter().any(|&write| after.write(write) == Answer::Refused) {
                    return Answer::Refused;
                }
                *self = after;
                Answer::Done
            }
            Op::DeleteRange(name, keys) => {
                self.0.get_mut(name).map_or(Answer::Refused, |entries| {
                    let before = count(*name, entries);
                    entries.retain(|(key, _), _| !keys.contains(key));
                    Answer::Removed(before - count(*name, entries))
                })
            }
            Op::Create(name, _) => self.create(*name, &[]),
            Op::Build(_, keys) => self.create(Name::Passing, keys),
            Op::Drop => self.0.remove(&Name::Passing).map_or(Answer::Refused, |_| Answer::Done),
            Op::Vacuum(name) | Op::Reindex(name, _) if !self.0.contains_key(name) => {
                Answer::Refused
            }
            Op::Vacuum(_) | Op::Reindex(..) | Op::Commit | Op::Checkpoint => Answer::Done,
        }
    }

    fn create(&mut self, name: Name, keys: &[u32]) -> Answer {
        if self.0.contains_key(&name) {
            return Answer::Refused;
        }
        self.0.insert(name, keys.iter().map(|&key| ((key, 0), 0)).collect());
        Answer::Done
    }

    fn write(&mut self, Write { verb, index, key, row, value }: Write) -> Answer {
        let Some(entries) = self.0.get_mut(&index) else { return Answer::Refused };
        let copies = entries.get(&(key, row)).copied().unwrap_or(0);
        if index == Name::Hash && (verb == Verb::Insert || copies > 1) {
            entries.insert((key, row), if verb == Verb::Insert { copies + 1 } else { copies - 1 });
            return Answer::Changed(true);
        }
        let taken = entries.range((key, 0)..(key + 1, 0)).next().is_some();
        match verb {
            Verb::Delete => Answer::Changed(entries.remove(&(key, row)).is_some()),
            Verb::Insert if entries.contains_key(&(key, row)) => Answer::Changed(false),
            Verb::Insert if taken && index == Name::Map => Answer::Refused,
            Verb::Insert => Answer::Changed(entries.insert((key, row), value).is_none()),
            Verb::Put => {
                entries.retain(|&(other, _), _| other != key);
                entries.insert((key, row), value);
                Answer::Done
            }
        }
    }

    /// The part with the keys that `keep` picks.
    pub(crate) fn only(&self, keep: impl Fn(u32) -> bool) -> Model {
        let mut part = self.clone();
        part.0.values_mut().for_each(|entries| entries.retain(|&(key, _), _| keep(key)));
        part
    }

    /// Whether `other` has the same indexes, and every entry that this has.
    pub(crate) fn is_within(&self, other: &Model) -> bool {
        let within = |((&name, mine), theirs): ((&Name, &Entries), &Entries)| {
            let covers = |held, value| held == value || name == Name::Hash && held > value;
            mine.iter().all(|(entry, value)| covers(theirs.get(entry), Some(value)))
        };
        self.0.keys().eq(other.0.keys()) && self.0.iter().zip(other.0.values()).all(within)
    }

    /// What this has that `other` lacks, for a message.
    pub(crate) fn beyond(&self, other: &Model) -> Vec<String> {
        let mut extra = Vec::new();
        for (name, entries) in &self.0 {
            let Some(theirs) = other.0.get(name) else {
                extra.push(format!("index {}", name.text()));
                continue;
            };
            let missing = entries.iter().filter(|&(entry, value)| theirs.get(entry) != Some(value));
            extra
                .extend(missing.map(|(entry, value)| format!("{} {entry:?}={value}", name.text())));
        }
        extra
    }
}
