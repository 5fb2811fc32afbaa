//! Tables that are vacuumed, so that new rows land in holes and row ids are no clock.

use std::collections::VecDeque;

use highkey_key::Value::{Int4, Int8, Text};

use super::draw::Draw;
use super::history::History;
use super::scale::Scale;

/// A table is vacuumed this many times while as many rows arrive as it keeps.
const VACUUMS: usize = 15;

/// A reading may outlive the others by up to this many vacuums.
const GRACE: usize = 6;

fn period(scale: &Scale) -> usize {
    scale.rows.div_ceil(VACUUMS).max(1)
}

pub(super) fn retention(mut draw: Draw, scale: &Scale) -> History {
    let (mut history, period) = (History::default(), period(scale));
    let devices = draw.words(scale.cardinality as usize, 8..=20);
    // The rows that each vacuum to come will find expired.
    let mut expiring = VecDeque::from(vec![Vec::new(); VACUUMS + GRACE]);
    for tick in 0..scale.rows + scale.churn_after(scale.rows) {
        if tick % period == 0 {
            expiring.rotate_left(1);
            expiring[VACUUMS + GRACE - 1].drain(..).for_each(|row| history.delete(row));
            history.vacuum();
        }
        let row = vec![Text(draw.one_of(&devices).clone().into()), Int8(tick as i64)];
        expiring[VACUUMS - 1 + draw.within(0..GRACE)].push(history.insert(row));
    }
    history
}

pub(super) fn queues(mut draw: Draw, scale: &Scale) -> History {
    let (mut history, period) = (History::default(), period(scale));
    let mut queues = vec![VecDeque::new(); scale.cardinality as usize];
    for id in 0..scale.rows + scale.churn_after(scale.rows) {
        if id % period == 0 {
            history.vacuum();
        }
        let (from, to) = (draw.within(0..queues.len()), draw.within(0..queues.len()));
        if id >= scale.rows
            && let Some(job) = queues[from].pop_front()
        {
            history.delete(job);
        }
        queues[to].push_back(history.insert(vec![Int4(to as i32), Int8(id as i64)]));
    }
    history
}

pub(super) fn scores(mut draw: Draw, scale: &Scale) -> History {
    let (mut history, period) = (History::default(), period(scale));
    let score = |draw: &mut Draw| {
        let game = draw.within(0..scale.cardinality).cast_signed();
        vec![Int4(game), Int8(draw.within(0..1 << 40))]
    };
    let mut rows: Vec<_> = (0..scale.rows).map(|_| history.insert(score(&mut draw))).collect();
    for update in 0..scale.churn_after(scale.rows) {
        if update % period == 0 {
            history.vacuum();
        }
        history.replace(&mut rows[draw.within(0..scale.rows)], score(&mut draw));
    }
    history
}
