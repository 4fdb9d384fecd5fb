//! Who was given what and why, who failed, and the record that each agent earns by it.

use std::collections::HashMap;

use serde::Serialize;

use super::{Around, Dispatch};
use crate::{
    events::{Assignment, Candidate, Cause, Event, Pairing, TrackRecord},
    review::Step,
    team::pool::Rival,
};

impl Candidate {
    /// As it begins a run with this many jobs.
    pub fn rival(&self, jobs: usize) -> Rival {
        Rival { record: self.record, busy: 0, most: self.instances.unwrap_or(jobs) }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Chosen {
    pub task: String,
    pub post: String,
    #[serde(flatten)]
    pub assignment: Assignment,
}

/// A dispatch that ended without a verdict.
#[derive(Debug, Clone, Serialize)]
pub struct Failure {
    pub task: String,
    pub agent: String,
    /// `work` or `review`.
    pub phase: &'static str,
    pub code: Cause,
    pub detail: String,
    /// The agent had already failed in this iteration.
    pub scar: bool,
    pub handed_over: bool,
}

/// One unit's agents.
#[derive(Debug, Clone, Default)]
pub struct Hands {
    /// By post. A repair or a second review goes to the same agent.
    pub holders: HashMap<String, String>,
    /// Those that failed at it, in this run of the command.
    pub barred: Vec<String>,
    /// The author whose claim of `done` has not been refuted.
    author: Option<String>,
    rejections: u8,
}

#[derive(Debug, Clone, Default)]
pub struct Staffing {
    pub choices: Vec<Chosen>,
    pub pairings: Vec<Pairing>,
    pub failures: Vec<Failure>,
    /// By unit.
    pub hands: HashMap<String, Hands>,
    /// By agent, for this iteration alone.
    pub records: HashMap<String, TrackRecord>,
    /// The agent of each change to `records`, so that a ranking can catch up.
    pub recounted: Vec<String>,
}

impl Staffing {
    fn recount(&mut self, agent: String) -> &mut TrackRecord {
        self.recounted.push(agent.clone());
        self.records.entry(agent).or_default()
    }

    fn count(&mut self, dispatch: &Dispatch, succeeded: bool) {
        let record = self.recount(dispatch.agent.name.clone());
        let millis = dispatch.millis.unsigned_abs();
        *record += TrackRecord { succeeded: succeeded.into(), failed: (!succeeded).into(), millis };
    }

    fn fail(&mut self, dispatch: &Dispatch, code: Cause, error: &str) {
        let agent = dispatch.agent.name.clone();
        self.count(dispatch, false);
        self.failures.push(Failure {
            task: dispatch.task.clone(),
            phase: if dispatch.commit.is_some() { "review" } else { "work" },
            code,
            detail: error.into(),
            scar: self.failures.iter().any(|earlier| earlier.agent == agent),
            handed_over: false,
            agent,
        });
    }

    /// Follows an event that the rest of the state has taken.
    pub(super) fn apply(&mut self, event: &Event, Around { units, dispatches, .. }: &Around) {
        let name = match event {
            Event::Assigned { unit, post, assignment } => {
                let holders = &mut self.hands.entry(unit.clone()).or_default().holders;
                holders.insert(post.clone(), assignment.chosen.agent.clone());
                let (task, post) = (unit.clone(), post.clone());
                let assignment = (**assignment).clone();
                return self.choices.push(Chosen { task, post, assignment });
            }
            Event::HandedOver { unit, post } => {
                let hands = self.hands.entry(unit.clone()).or_default();
                hands.barred.extend(hands.holders.remove(post));
                let Some(unit) = units.get(unit) else { return };
                let failure = self.failures.iter_mut().rfind(|it| it.task == unit.task());
                return failure.into_iter().for_each(|failure| failure.handed_over = true);
            }
            Event::BatchJoined { units, .. } => {
                return units.iter().for_each(|unit| _ = self.hands.remove(unit));
            }
            Event::Paired { pairing } => return self.pairings.push(pairing.clone()),
            Event::Ended { .. } => {
                return self.hands.values_mut().for_each(|hands| hands.barred.clear());
            }
            Event::Failed { dispatch, cause, error } if *cause != Cause::TakenBack => {
                return self.fail(&dispatches[*dispatch as usize], *cause, error);
            }
            Event::Reported { dispatch, report } => {
                let dispatch = &dispatches[*dispatch as usize];
                self.count(dispatch, report.status.is_final());
                let step = units.get(&dispatch.unit).map(|unit| unit.review.step());
                if matches!(step, Some(Step::Commit(_))) {
                    let hands = self.hands.entry(dispatch.unit.clone()).or_default();
                    hands.author = Some(dispatch.agent.name.clone());
                }
                &dispatch.unit
            }
            Event::Tested { unit, .. }
            | Event::Refused { unit, .. }
            | Event::Rebased { unit, .. }
            | Event::Joined { unit, .. }
            | Event::Unchanged { unit }
            | Event::Dropped { unit } => unit,
            _ => return,
        };
        let Some(unit) = units.get(name) else { return drop(self.hands.remove(name)) };
        // Rejected work was no success after all, though a conflict is nobody's fault.
        if let Some(hands) = self.hands.get_mut(name)
            && std::mem::replace(&mut hands.rejections, unit.review.rejections) < hands.rejections
            && let Some(author) = hands.author.take()
            && !matches!(event, Event::Rebased { .. })
        {
            let record = self.recount(author);
            (record.succeeded, record.failed) =
                (record.succeeded.saturating_sub(1), record.failed.saturating_add(1));
        }
    }
}
