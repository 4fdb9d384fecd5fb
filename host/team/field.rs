//! The fields: how well an agent suits a task, two agents each other, and a team its work.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::events::{Merit, Q16, TrackRecord};

impl Merit {
    /// The agent field. Capability counts only if the agent `fits` the task's role.
    pub fn field(self, fits: bool, load: Q16) -> Q16 {
        let capability = if fits { self.capability } else { Q16::ZERO };
        capability + self.efficiency * (Q16::ONE - load) + self.reliability
    }
}

/// The time and the successes of all the agents that compete for a role.
#[derive(Debug, Default)]
pub struct Pace {
    millis: u128,
    successes: u64,
}

impl Pace {
    pub fn replace(&mut self, former: TrackRecord, record: TrackRecord) {
        self.millis = self.millis - u128::from(former.millis) + u128::from(record.millis);
        self.successes = self.successes - u64::from(former.succeeded) + u64::from(record.succeeded);
    }

    /// The milliseconds of a success.
    pub fn usual(&self) -> u64 {
        (u64::try_from(self.millis).unwrap_or(u64::MAX) / self.successes.max(1)).max(1)
    }
}

impl TrackRecord {
    /// The merit of each of the agents that compete for a role.
    pub fn merits(rivals: &[Self]) -> Vec<Merit> {
        let mut pace = Pace::default();
        rivals.iter().for_each(|rival| pace.replace(Self::default(), *rival));
        let usual = pace.usual();
        rivals.iter().map(|rival| rival.merit(usual)).collect()
    }

    /// Efficiency and reliability lie between 0 and 1 and start at a half: every record is padded
    /// with an ordinary past, so one lucky dispatch does not outrank a long good history. Time is
    /// counted per success, so failing quickly earns nothing.
    pub fn merit(self, usual: u64) -> Merit {
        let (succeeded, failed) = (u64::from(self.succeeded), u64::from(self.failed));
        let own = self.millis.saturating_add(usual) / (succeeded + 1);
        Merit {
            capability: Q16::ONE,
            efficiency: Q16::ratio(usual, usual.saturating_add(own)),
            reliability: Q16::ratio(succeeded + 1, succeeded + failed + 2),
        }
    }
}

/// What binds or divides two agents.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coordination {
    pub dependency: Q16,
    pub conflict: Q16,
    pub synergy: Q16,
}

impl Coordination {
    pub fn field(self) -> Q16 {
        self.dependency + self.synergy - self.conflict
    }
}

/// One agent, as the team field sees it.
#[derive(Debug, Clone, Copy)]
pub struct Member<'a> {
    pub field: Q16,
    pub goal: Option<&'a str>,
}

/// The members' fields, plus the coordination fields of all pairs `(i, j)`, `i < j`, in that order.
///
/// A pair's field is `ties(i)[j]` if there is one, else `shared_goal` if they have the same goal,
/// else 0. The result is that of the loop over all pairs, bit for bit, but the time grows only
/// with the members and the ties.
pub fn team_field(
    members: &[Member],
    shared_goal: Q16,
    mut ties: impl FnMut(usize) -> BTreeMap<usize, Q16>,
) -> Q16 {
    let mut by_goal: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, member) in members.iter().enumerate() {
        if let Some(goal) = member.goal {
            by_goal.entry(goal).or_default().push(position);
        }
    }
    let mut pairs = Q16::ZERO;
    for (first, member) in members.iter().enumerate() {
        let allies = member.goal.map_or(&[][..], |goal| &by_goal[goal]);
        let allies_before = |end: usize| allies.partition_point(|&ally| ally < end);
        let mut counted = allies_before(first + 1);
        for (&second, &tie) in ties(first).range(first + 1..members.len()) {
            pairs = pairs.add_repeatedly(shared_goal, allies_before(second) - counted) + tie;
            counted = allies_before(second + 1);
        }
        pairs = pairs.add_repeatedly(shared_goal, allies.len() - counted);
    }
    members.iter().map(|member| member.field).sum::<Q16>() + pairs
}

#[cfg(test)]
mod tests {
    use proptest::{collection, option, prelude::*, sample::select};

    use super::*;
    use crate::team::{any_q16, seeded};

    fn fields(records: &[(u32, u32, u64)]) -> Vec<Q16> {
        let record = |&(succeeded, failed, millis)| TrackRecord {
            succeeded,
            failed,
            millis,
            microdollars: 0,
        };
        let merits = TrackRecord::merits(&records.iter().map(record).collect::<Vec<_>>());
        merits.into_iter().map(|merit| merit.field(true, Q16::ZERO)).collect()
    }

    #[test]
    fn the_better_record_has_the_greater_field() {
        for (why, better, worse) in [
            ("faster", (10, 0, 1_000), (10, 0, 2_000)),
            ("more reliable", (10, 0, 1_000), (10, 5, 1_000)),
            ("failing fast earns nothing", (10, 0, 900_000), (0, 10, 10)),
            ("a newcomer beats a failure", (0, 0, 0), (0, 3, 300)),
            ("one success is not a history", (95, 5, 9_500), (1, 0, 100)),
            ("huge numbers", (u32::MAX, 0, u64::MAX), (u32::MAX, u32::MAX, u64::MAX)),
        ] {
            let fields = fields(&[better, worse]);
            assert!(fields[0] > fields[1], "{why}: {fields:?}");
        }
        assert_eq!(fields(&[(0, 0, 0)]), [Q16::from_whole(2)]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_team_field_is_that_of_the_loop_over_all_pairs(
            agents in collection::vec((any_q16(), option::of(select(&["a", "b"][..]))), 0..14),
            shared_goal in any_q16(),
            ties in collection::btree_map((0..15usize, 0..15usize), any_q16(), 0..60),
        ) {
            let mut pairs = Q16::ZERO;
            for (i, (_, goal)) in agents.iter().enumerate() {
                for (j, (_, other)) in agents.iter().enumerate().skip(i + 1) {
                    let usual = if goal.is_some() && goal == other { shared_goal } else { Q16::ZERO };
                    pairs = pairs + ties.get(&(i, j)).copied().unwrap_or(usual);
                }
            }
            let members: Vec<_> = agents.iter().map(|&(field, goal)| Member { field, goal }).collect();
            let row = |i| ties.range((i, 0)..(i + 1, 0)).map(|(&(_, j), &tie)| (j, tie)).collect();
            let plain = agents.iter().map(|agent| agent.0).sum::<Q16>() + pairs;
            prop_assert_eq!(team_field(&members, shared_goal, row), plain);
        }
    }

    #[test]
    fn ten_thousand_allies_make_fifty_million_pairs() {
        let members = vec![Member { field: Q16::ONE, goal: Some("ship") }; 10_000];
        let field = team_field(&members, Q16::from_raw(3), |_| BTreeMap::new());
        assert_eq!(field.raw(), 10_000 * 65_536 + 3 * 49_995_000);
    }
}
