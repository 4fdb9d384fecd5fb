//! A very large post's agents, kept in the order of their fields as their overall records change.

use std::collections::HashMap;

use super::{
    assign::{Activity, Agent, Roster},
    field::Pace,
};
use crate::events::{Assignment, Q16, TrackRecord};

/// One agent of a post.
#[derive(Debug, Clone, Copy)]
pub struct Rival {
    pub record: TrackRecord,
    /// Its instances at work, and the most that there may be.
    pub busy: usize,
    pub most: usize,
}

/// A change takes logarithmic time, unless it moves the usual pace, by which all are measured.
#[derive(Debug, Default)]
pub struct Pool {
    rivals: Vec<(String, Rival)>,
    positions: HashMap<String, usize>,
    pace: Pace,
    roster: Roster,
    /// The usual pace that the roster was ranked by.
    ranked_by: Option<u64>,
}

impl Pool {
    /// Adds an agent after the others, or changes it.
    pub fn put(&mut self, agent: &str, rival: Rival) {
        let position = self.positions.get(agent).copied().unwrap_or_else(|| {
            self.positions.insert(agent.into(), self.rivals.len());
            self.rivals.push((agent.into(), Rival { record: TrackRecord::default(), ..rival }));
            self.rivals.len() - 1
        });
        let former = std::mem::replace(&mut self.rivals[position].1, rival);
        self.pace.replace(former.record, rival.record);
        match self.ranked_by.filter(|&usual| usual == self.pace.usual()) {
            Some(usual) => self.roster.put(ranked(agent, rival, usual)),
            None => self.ranked_by = None,
        }
    }

    /// The agent with the greatest field, of those that have an instance free and are not barred.
    pub fn choose(&mut self, barred: &[String]) -> Option<Assignment> {
        if self.ranked_by.is_none() {
            let usual = *self.ranked_by.insert(self.pace.usual());
            for (agent, rival) in &self.rivals {
                self.roster.put(ranked(agent, *rival, usual));
            }
        }
        self.roster.choose("", barred)
    }
}

fn ranked(agent: &str, Rival { record, busy, most }: Rival, usual: u64) -> Agent {
    Agent {
        id: agent.into(),
        role: String::new(),
        activity: if busy < most { Activity::Idle } else { Activity::Working },
        load: Q16::ratio(busy as u64, most as u64),
        merit: record.merit(usual),
        task: None,
        finished: Vec::new(),
    }
}

/// The place and field of the agent that a look at every one of them would choose.
#[cfg(any(test, feature = "bench"))]
pub fn by_plain_scan(rivals: &[Rival]) -> Option<(usize, Q16)> {
    let merits = TrackRecord::merits(&rivals.iter().map(|it| it.record).collect::<Vec<_>>());
    let mut best: Option<(usize, Q16)> = None;
    for (position, (rival, merit)) in rivals.iter().zip(merits).enumerate() {
        let field = merit.field(true, Q16::ratio(rival.busy as u64, rival.most as u64));
        if rival.busy < rival.most && best.is_none_or(|best| field > best.1) {
            best = Some((position, field));
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::team::seeded;

    prop_compose! {
        fn any_rival()(
            succeeded in 0..4u32,
            failed in 0..3u32,
            millis in prop_oneof![8 => 0..3u64, 2 => 0..5_000u64, 1 => Just(u64::MAX)],
            busy in 0..3usize,
        ) -> Rival {
            Rival { record: TrackRecord { succeeded, failed, millis, microdollars: 0 }, busy, most: 2 }
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_choice_is_that_of_a_plain_scan(changes in vec((0..6usize, any_rival()), 0..40)) {
            let (mut pool, mut rivals) = (Pool::default(), Vec::new());
            for (position, rival) in changes {
                let position = position.min(rivals.len());
                rivals.splice(position..rivals.len().min(position + 1), [rival]);
                pool.put(&position.to_string(), rival);
                let chosen = pool.choose(&[]).map(|it| (it.chosen.agent, it.chosen.field));
                let plain = by_plain_scan(&rivals).map(|(at, field)| (at.to_string(), field));
                prop_assert_eq!(chosen, plain);
            }
        }
    }
}
