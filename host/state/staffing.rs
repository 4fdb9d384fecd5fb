//! Who was given what and why, who failed, and the record that each agent earns by it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
};

use serde::Serialize;

use super::{Around, Dispatch};
use crate::{
    events::{Assignment, Candidate, Cause, Event, Pairing, Reason, TrackRecord},
    review::Step,
    team::{area, choice::Outcome, pool::Rival},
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

/// A dispatch that ended without a verdict, or an attempt that went to another agent.
#[derive(Debug, Clone, Serialize)]
pub struct Failure {
    pub task: String,
    pub agent: String,
    /// `work` or `review`.
    pub phase: &'static str,
    pub code: Code,
    pub detail: String,
    /// The agent had already failed in this iteration.
    pub scar: bool,
    pub handed_over: bool,
    /// The attempt's last candidate.
    #[serde(skip)]
    pub commit: Option<String>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Code {
    Dispatch(Cause),
    Attempt(Reason),
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One unit's agents.
#[derive(Debug, Clone, Default)]
struct Hands {
    /// By post. A repair or a second review goes to the same agent.
    holders: HashMap<String, String>,
    /// Those that failed at it, in this run of the command.
    barred: Vec<String>,
    area: Option<String>,
    /// Its outcomes, as agent and position, if it writes and nothing has told its area yet.
    unplaced: Vec<(String, usize)>,
    /// The outcome of the claim of `done` that has not been refuted.
    claim: Option<(String, usize)>,
    rejections: u8,
}

#[derive(Debug, Clone, Default)]
pub struct Staffing {
    pub choices: Vec<Chosen>,
    pub pairings: Vec<Pairing>,
    pub failures: Vec<Failure>,
    /// By unit.
    hands: HashMap<String, Hands>,
    /// By agent, for this iteration alone, oldest first.
    pub outcomes: HashMap<String, Vec<Outcome>>,
    /// The sum of each agent's outcomes.
    pub records: HashMap<String, TrackRecord>,
    /// The agent of each change to `records`, so that a ranking can catch up.
    pub recounted: Vec<String>,
    /// By unit and post, the agent that was chosen last.
    pub last_chosen: HashMap<(String, String), String>,
    /// The posts whose last task was a tryout.
    pub on_tryout: HashSet<String>,
}

impl Staffing {
    pub fn holder(&self, unit: &str, post: &str) -> Option<&String> {
        self.hands.get(unit)?.holders.get(post)
    }

    pub fn barred(&self, unit: &str) -> &[String] {
        self.hands.get(unit).map_or(&[], |hands| &hands.barred)
    }

    /// An agent's record in each area.
    pub fn areas(&self, agent: &str) -> BTreeMap<&str, TrackRecord> {
        let mut areas = BTreeMap::<_, TrackRecord>::new();
        for Outcome { area, record, .. } in self.outcomes.get(agent).into_iter().flatten() {
            area.iter().for_each(|area| *areas.entry(area.as_str()).or_default() += *record);
        }
        areas
    }

    fn recount(&mut self, agent: String) -> &mut TrackRecord {
        self.recounted.push(agent.clone());
        self.records.entry(agent).or_default()
    }

    /// Gives the agent, and the outcome's position among its own.
    fn count(&mut self, around: &Around, number: u32, succeeded: bool) -> (String, usize) {
        let dispatch = &around.dispatches[number as usize];
        let record = TrackRecord {
            succeeded: succeeded.into(),
            failed: (!succeeded).into(),
            millis: dispatch.millis.unsigned_abs(),
            microdollars: dispatch.spending.microdollars(),
        };
        let agent = dispatch.agent.name.clone();
        *self.recount(agent.clone()) += record;
        let area = self.hands.get(&dispatch.unit).and_then(|hands| hands.area.clone());
        let own = self.outcomes.entry(agent.clone()).or_default();
        let place = (agent, own.len());
        if area.is_none() && dispatch.agent.role.may_write() {
            self.hands.entry(dispatch.unit.clone()).or_default().unplaced.push(place.clone());
        }
        own.push(Outcome { dispatch: number, order: self.recounted.len(), area, record });
        place
    }

    fn outcome(&mut self, (agent, position): &(String, usize)) -> Option<&mut Outcome> {
        self.outcomes.get_mut(agent)?.get_mut(*position)
    }

    /// Rejected work was no success after all, and its reviews were spent on it too.
    fn refute(&mut self, around: &Around, name: &str, claim: (String, usize)) {
        let Some(outcome) = self.outcome(&claim) else { return };
        let since = around.dispatches[outcome.dispatch as usize..].iter();
        let spent = since.filter(|it| it.unit == name).map(|it| it.spending.microdollars());
        let microdollars = spent.fold(0, u64::saturating_add);
        let before = outcome.record;
        outcome.record = TrackRecord { succeeded: 0, failed: 1, microdollars, ..before };
        let (after, sum) = (outcome.record, self.recount(claim.0));
        *sum = sum.without(before);
        *sum += after;
    }

    fn fail(&mut self, mut failure: Failure) {
        failure.scar = self.failures.iter().any(|earlier| earlier.agent == failure.agent);
        self.failures.push(failure);
    }

    fn fail_dispatch(&mut self, around: &Around, number: u32, cause: Cause) {
        let (agent, _) = self.count(around, number, false);
        let Dispatch { task, commit, error, .. } = &around.dispatches[number as usize];
        self.fail(Failure {
            task: task.clone(),
            agent,
            phase: if commit.is_some() { "review" } else { "work" },
            code: Code::Dispatch(cause),
            detail: error.clone().unwrap_or_default(),
            scar: false,
            handed_over: false,
            commit: None,
        });
    }

    fn hand_over(&mut self, around: &Around, unit: &str, post: &str) {
        let Some(agent) = self.bar(unit, post) else { return };
        let is_own = |it: &Dispatch| it.unit == unit && it.agent.name == agent;
        let Some(last) = around.dispatches.iter().rposition(is_own) else { return };
        // The host ended it, but only because its provider would not go on.
        if around.dispatches[last].cause == Some(Cause::TakenBack) {
            self.fail_dispatch(around, last as u32, Cause::Provider);
        }
        let task = &around.dispatches[last].task;
        let failure = self.failures.iter_mut().rfind(|it| it.task == *task && it.agent == agent);
        failure.into_iter().for_each(|failure| failure.handed_over = true);
    }

    /// Bars the agent that holds a unit's post, and gives it.
    fn bar(&mut self, unit: &str, post: &str) -> Option<String> {
        let hands = self.hands.get_mut(unit)?;
        hands.holders.remove(post).inspect(|agent| hands.barred.push(agent.clone()))
    }

    /// A task that named no files has the area of those that it changed.
    fn land(&mut self, around: &Around, unit: &str, files: &[String]) {
        let Some(Hands { unplaced, .. }) = self.hands.remove(unit) else { return };
        let own =
            files.iter().map(String::as_str).filter(|it| Some(*it) != around.work.source.path());
        let area = area::of_paths(own);
        for place in &unplaced {
            self.outcome(place).into_iter().for_each(|outcome| outcome.area.clone_from(&area));
        }
    }

    fn assign(&mut self, unit: &str, post: &str, assignment: &Assignment) {
        let (hands, agent) = (self.hands.entry(unit.into()).or_default(), &assignment.chosen.agent);
        hands.holders.insert(post.into(), agent.clone());
        hands.area = hands.area.take().or(assignment.area.clone());
        if assignment.tryout {
            self.on_tryout.insert(post.into());
        } else if hands.barred.is_empty() {
            self.on_tryout.remove(post);
        }
        self.last_chosen.insert((unit.into(), post.into()), agent.clone());
        let (task, post) = (unit.into(), post.into());
        self.choices.push(Chosen { task, post, assignment: assignment.clone() });
    }

    /// Follows an event that the rest of the state has taken.
    pub(super) fn apply(&mut self, event: &Event, around: &Around) {
        let Around { units, dispatches, .. } = around;
        let name = match event {
            Event::Assigned { unit, post, assignment } => {
                return self.assign(unit, post, assignment);
            }
            Event::HandedOver { unit, post } => return self.hand_over(around, unit, post),
            Event::Escalated { unit: name, post } => {
                if let Some((agent, unit)) = self.bar(name, post).zip(units.get(name))
                    && let Step::Stop(reason, says) = unit.review.step()
                {
                    self.fail(Failure {
                        task: unit.task().into(),
                        agent,
                        phase: "work",
                        code: Code::Attempt(*reason),
                        detail: says.clone(),
                        scar: false,
                        handed_over: true,
                        commit: unit.commits.last().map(|commit| commit.id.clone()),
                    });
                }
                return;
            }
            Event::Dropped { unit } => {
                let Some(Hands { barred, area, unplaced, .. }) = self.hands.remove(unit) else {
                    return;
                };
                let kept = Hands { barred, area, unplaced, ..Hands::default() };
                return drop(self.hands.insert(unit.clone(), kept));
            }
            Event::Joined { unit, files } => return self.land(around, unit, files),
            Event::BatchJoined { units, files } => {
                return units
                    .iter()
                    .zip(files)
                    .for_each(|(unit, files)| self.land(around, unit, files));
            }
            Event::Paired { pairing } => return self.pairings.push(pairing.clone()),
            Event::Ended { .. } => {
                return self.hands.values_mut().for_each(|hands| hands.barred.clear());
            }
            Event::Failed { dispatch, cause, .. } if *cause != Cause::TakenBack => {
                return self.fail_dispatch(around, *dispatch, *cause);
            }
            Event::Reported { dispatch, report } => {
                let outcome = self.count(around, *dispatch, report.status.is_final());
                let name = &dispatches[*dispatch as usize].unit;
                if matches!(units.get(name).map(|unit| unit.review.step()), Some(Step::Commit(_))) {
                    self.hands.entry(name.clone()).or_default().claim = Some(outcome);
                }
                name
            }
            Event::Tested { unit, .. }
            | Event::Refused { unit, .. }
            | Event::Rebased { unit, .. }
            | Event::Unchanged { unit } => unit,
            _ => return,
        };
        let Some(unit) = units.get(name) else { return drop(self.hands.remove(name)) };
        // A conflict is nobody's fault.
        if let Some(hands) = self.hands.get_mut(name)
            && std::mem::replace(&mut hands.rejections, unit.review.rejections) < hands.rejections
            && let Some(claim) = hands.claim.take()
            && !matches!(event, Event::Rebased { .. })
        {
            self.refute(around, name, claim);
        }
    }
}
