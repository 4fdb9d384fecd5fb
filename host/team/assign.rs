//! Gives a task to the idle agent of its role that has the greatest field, and says why.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    fmt,
};

use serde::{Deserialize, Serialize};

use crate::events::{Assignment, Merit, Q16, Score};

/// How many of the agents that lost an [`Assignment`] names.
const RUNNERS_UP: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Idle,
    Working,
    Waiting,
    Completed,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    pub id: String,
    pub role: String,
    pub activity: Activity,
    /// From 0 to 1.
    pub load: Q16,
    pub merit: Merit,
    pub task: Option<String>,
    pub finished: Vec<String>,
}

/// A team's agents. Choosing or changing one takes logarithmic time.
#[derive(Debug, Default)]
pub struct Roster {
    agents: Vec<Agent>,
    positions: HashMap<String, usize>,
    /// For each role, its idle agents: the greatest field first, then the earliest to join.
    idle: HashMap<String, BTreeSet<(Reverse<Q16>, usize)>>,
}

impl Roster {
    /// Adds an agent, or replaces the one with its id, which keeps its place among equals.
    pub fn put(&mut self, agent: Agent) {
        let position = *self.positions.entry(agent.id.clone()).or_insert(self.agents.len());
        let rank = |agent: &Agent| (Reverse(agent.merit.field(true, agent.load)), position);
        if let Some(former) = self.agents.get(position)
            && let Some(idle) = self.idle.get_mut(&former.role)
        {
            idle.remove(&rank(former));
        }
        if agent.activity == Activity::Idle {
            self.idle.entry(agent.role.clone()).or_default().insert(rank(&agent));
        }
        match self.agents.get_mut(position) {
            Some(former) => *former = agent,
            None => self.agents.push(agent),
        }
    }

    #[cfg(test)]
    pub fn get(&self, id: &str) -> Option<&Agent> {
        self.positions.get(id).map(|&position| &self.agents[position])
    }

    /// In the order in which they joined.
    #[cfg(test)]
    pub fn agents(&self) -> &[Agent] {
        &self.agents
    }

    /// Who should take a task. `barred` are the agents that have already failed at it.
    pub fn choose(&self, role: &str, barred: &[String]) -> Option<Assignment> {
        let idle = self.idle.get(role)?;
        let ranked = idle.iter().map(|&(Reverse(field), position)| {
            let Agent { id, merit, load, .. } = &self.agents[position];
            Score { agent: id.clone(), field, merit: *merit, load: *load }
        });
        let is_barred = |score: &Score| barred.contains(&score.agent);
        let mut eligible = ranked.clone().filter(|score| !is_barred(score));
        Some(Assignment {
            chosen: eligible.next()?,
            runners_up: eligible.take(RUNNERS_UP).collect(),
            idle: idle.len(),
            barred: ranked.take_while(is_barred).map(|score| score.agent).collect(),
            area: None,
            follows: None,
            tryout: false,
        })
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { agent, field, merit: Merit { capability, efficiency, reliability }, load } =
            self;
        write!(f, "{agent} {field} (")?;
        if *capability != Q16::ONE {
            write!(f, "value for money {capability}, ")?;
        }
        write!(f, "efficiency {efficiency}, reliability {reliability}, load {load})")
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.chosen)?;
        match self.runners_up.first() {
            None => write!(f, ", the only one available")?,
            Some(best) if self.tryout => write!(f, ", tried out in place of {best}")?,
            Some(next) if next.field == self.chosen.field => {
                write!(f, ", listed before its equal {}", next.agent)?;
            }
            Some(next) => write!(f, ", ahead of {next}")?,
        }
        self.area.iter().try_for_each(|area| write!(f, "; in {area}/"))?;
        self.follows.iter().try_for_each(|task| write!(f, "; it did task {task}"))?;
        if !self.barred.is_empty() {
            write!(f, "; {} already failed at this task", self.barred.join(", "))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;
    use crate::{
        events::TrackRecord,
        team::{any_q16, seeded},
    };

    fn agent(id: impl ToString, merit: Merit) -> Agent {
        Agent {
            id: id.to_string(),
            role: "a".into(),
            activity: Activity::Idle,
            load: Q16::ZERO,
            merit,
            task: None,
            finished: Vec::new(),
        }
    }

    #[test]
    fn the_better_plugin_gets_the_work_until_it_fails_at_it() {
        let record =
            |succeeded, failed| TrackRecord { succeeded, failed, millis: 8_000, microdollars: 0 };
        let merits = TrackRecord::merits(&[record(2, 6), record(8, 0)]);
        let mut roster = Roster::default();
        roster.put(agent("flaky", merits[0]));
        roster.put(agent("steady", merits[1]));
        let why = |barred: &[String]| roster.choose("a", barred).map(|choice| choice.to_string());
        assert_eq!(
            why(&[]).unwrap(),
            "steady 2.500 (efficiency 0.600, reliability 0.900, load 0.000), \
             ahead of flaky 1.633 (efficiency 0.333, reliability 0.300, load 0.000)"
        );
        assert_eq!(
            why(&["steady".into()]).unwrap(),
            "flaky 1.633 (efficiency 0.333, reliability 0.300, load 0.000), \
             the only one available; steady already failed at this task"
        );
        assert_eq!(why(&["steady".into(), "flaky".into()]), None);
    }

    #[test]
    fn ten_thousand_agents_are_handed_out_best_first() {
        let mut roster = Roster::default();
        for id in 0..10_000 {
            let reliability = Q16::from_raw(id);
            roster
                .put(agent(id, Merit { capability: Q16::ONE, efficiency: Q16::ONE, reliability }));
        }
        for id in (0..10_000).rev() {
            let chosen = roster.choose("a", &[]).unwrap().chosen.agent;
            assert_eq!(chosen, id.to_string());
            roster
                .put(Agent { activity: Activity::Working, ..roster.get(&chosen).unwrap().clone() });
        }
        assert_eq!(roster.choose("a", &[]), None);
    }

    prop_compose! {
        fn any_agent()(
            id in 0..8,
            role in select(&["a", "b"][..]),
            activity in select(&[Activity::Idle, Activity::Idle, Activity::Working][..]),
            [load, capability, efficiency, reliability] in [any_q16(), any_q16(), any_q16(), any_q16()],
        ) -> Agent {
            let merit = Merit { capability, efficiency, reliability };
            Agent { role: role.into(), activity, load, ..agent(id, merit) }
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_choice_is_that_of_a_plain_scan(changes in vec(any_agent(), 0..40), barred in vec("[0-7]", 0..3)) {
            let (mut roster, mut list) = (Roster::default(), Vec::<Agent>::new());
            for change in changes {
                roster.put(change.clone());
                match list.iter_mut().find(|agent| agent.id == change.id) {
                    Some(agent) => *agent = change,
                    None => list.push(change),
                }
                let mut best: Option<(String, Q16)> = None;
                for agent in &list {
                    let field = agent.merit.field(true, agent.load);
                    let free = agent.activity == Activity::Idle && !barred.contains(&agent.id);
                    if agent.role == "a" && free && best.as_ref().is_none_or(|best| field > best.1) {
                        best = Some((agent.id.clone(), field));
                    }
                }
                let chosen = roster.choose("a", &barred).map(|choice| choice.chosen);
                prop_assert_eq!(chosen.map(|score| (score.agent, score.field)), best);
            }
        }
    }
}
