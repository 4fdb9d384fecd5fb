//! Who is best at what, and at what price: each agent's record, by role and area, over iterations.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    events::{Q16, Role, TrackRecord},
    state::State,
};

/// An agent's name, and its model.
type Who = (String, Option<String>);

/// By role and area. No area stands for all the role's work.
#[derive(Default)]
pub struct Ranking(BTreeMap<(Role, Option<String>), BTreeMap<Who, Earned>>);

#[derive(Default)]
struct Earned {
    record: TrackRecord,
    is_unpriced: bool,
}

/// The time and the cost include what went on failures, and are absent until there is a success.
#[derive(Serialize)]
pub struct Rank {
    pub role: Role,
    pub area: Option<String>,
    pub agent: String,
    pub model: Option<String>,
    pub succeeded: u32,
    pub failed: u32,
    pub seconds_each: Option<f64>,
    pub dollars_each: Option<f64>,
    /// What it does better than every rival in this role and area.
    pub best: Vec<Strength>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    Surest,
    Cheapest,
    Quickest,
}

impl Ranking {
    pub fn add(&mut self, state: &State) {
        for outcome in state.staffing.outcomes.values().flatten() {
            let dispatch = &state.dispatches[outcome.dispatch as usize];
            let agent = &dispatch.agent;
            for area in [None].into_iter().chain(outcome.area.clone().map(Some)) {
                let rivals = self.0.entry((agent.role, area)).or_default();
                let earned = rivals.entry((agent.name.clone(), agent.model.clone())).or_default();
                earned.record += outcome.record;
                earned.is_unpriced |= dispatch.spending.cost().is_none();
            }
        }
    }

    /// Whether more than one agent, or one with several models, has worked in the role.
    pub fn is_contested(&self, role: Role) -> bool {
        self.0.get(&(role, None)).is_some_and(|rivals| rivals.len() > 1)
    }

    pub fn ranks(&self) -> Vec<Rank> {
        let mut all = Vec::new();
        for ((role, area), rivals) in &self.0 {
            let rank = |((agent, model), Earned { record, is_unpriced }): (&Who, &Earned)| {
                let TrackRecord { succeeded, failed, millis, microdollars } = *record;
                let each = |total: f64| (succeeded > 0).then(|| total / f64::from(succeeded));
                Rank {
                    role: *role,
                    area: area.clone(),
                    agent: agent.clone(),
                    model: model.clone(),
                    succeeded,
                    failed,
                    seconds_each: each(millis as f64 / 1e3),
                    dollars_each: each(microdollars as f64 / 1e6).filter(|_| !is_unpriced),
                    best: Vec::new(),
                }
            };
            let mut ranks: Vec<_> = rivals.iter().map(rank).collect();
            mark(&mut ranks, Strength::Surest, |it| {
                let (succeeded, failed) = (u64::from(it.succeeded), u64::from(it.failed));
                (succeeded > 0).then(|| Q16::ratio(failed, succeeded + failed).to_decimal())
            });
            if rivals.values().all(|it| !it.is_unpriced) {
                mark(&mut ranks, Strength::Cheapest, |it| it.dollars_each);
            }
            mark(&mut ranks, Strength::Quickest, |it| it.seconds_each);
            all.extend(ranks);
        }
        all
    }
}

/// Marks the one whose `figure` is below all the others'.
fn mark(ranks: &mut [Rank], strength: Strength, figure: impl Fn(&Rank) -> Option<f64>) {
    let figures = ranks.iter().map(|rank| figure(rank).unwrap_or(f64::INFINITY));
    let mut figures: Vec<_> = figures.zip(0..).collect();
    figures.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let [(least, at), (next, _), ..] = figures[..]
        && least < next
    {
        ranks[at].best.push(strength);
    }
}

impl Serialize for Ranking {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.ranks().serialize(to)
    }
}
