//! Gives each dispatch an agent, by the field, and hands a failed agent's task to another.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::Notify;

use super::{Stopping, desk::Desk, roster::Member, run::Run};
use crate::{
    error::Result,
    events::{Candidate, Event},
    review::{Reason, Stop},
    team::{
        Q16,
        assign::{Activity, Agent, Assignment, Roster},
        field::TrackRecord,
    },
    text,
};

/// How many instances of each agent are at work.
#[derive(Default)]
pub struct Seats {
    taken: Mutex<HashMap<String, usize>>,
    freed: Notify,
}

/// An instance of an agent, for one dispatch.
pub struct Seat<'a> {
    pub agent: String,
    seats: Option<&'a Seats>,
}

impl Seats {
    fn taken(&self) -> MutexGuard<'_, HashMap<String, usize>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        if let Some(seats) = self.seats {
            seats.taken().entry(self.agent.clone()).and_modify(|taken| *taken -= 1);
            seats.freed.notify_waiters();
        }
    }
}

/// The candidate with the greatest field, of those that have an instance free.
///
/// `present` gives an agent's record in this iteration, and its instances at work.
pub fn choose(
    candidates: &[Candidate],
    jobs: usize,
    barred: &[String],
    present: impl Fn(&str) -> (TrackRecord, usize),
) -> Option<Assignment> {
    let record = |candidate: &Candidate| {
        let mut record = candidate.record;
        record += present(&candidate.agent).0;
        record
    };
    let merits = TrackRecord::merits(&candidates.iter().map(record).collect::<Vec<_>>());
    let mut roster = Roster::default();
    for (candidate, merit) in candidates.iter().zip(merits) {
        let (busy, most) = (present(&candidate.agent).1, candidate.instances.unwrap_or(jobs));
        roster.put(Agent {
            id: candidate.agent.clone(),
            role: String::new(),
            activity: if busy < most { Activity::Idle } else { Activity::Working },
            load: Q16::ratio(busy as u64, most as u64),
            merit,
            task: None,
            finished: Vec::new(),
        });
    }
    roster.choose("", barred)
}

impl Desk {
    /// The agents that can fill a post. They all have one role.
    pub fn staff(&self, post: &str) -> Vec<&Member> {
        match self.session.posts.get(post) {
            Some(all) => all.iter().filter_map(|it| self.kit.members.get(&it.agent)).collect(),
            None => Vec::from_iter(self.kit.members.get(post)),
        }
    }

    /// How many tasks of a post can run at once.
    pub fn room(&self, post: &str) -> usize {
        let jobs = self.session.jobs;
        let instances = |it: &Candidate| it.instances.unwrap_or(jobs).min(jobs);
        self.session.posts.get(post).map_or(jobs, |all| all.iter().map(instances).sum())
    }
}

impl Run {
    /// Waits for a free instance of the unit's agent at this post, choosing one if it has none.
    pub(super) async fn seat(&self, unit: &str, post: &str) -> Result<Seat<'_>> {
        let Some(candidates) = self.desk.session.posts.get(post) else {
            return Ok(Seat { agent: post.into(), seats: None });
        };
        loop {
            let freed = self.seats.freed.notified();
            if let Some(agent) = self.try_seat(unit, post, candidates)? {
                return Ok(Seat { agent, seats: Some(&self.seats) });
            }
            freed.await;
        }
    }

    fn try_seat(&self, unit: &str, post: &str, all: &[Candidate]) -> Result<Option<String>> {
        let (mut taken, jobs) = (self.seats.taken(), self.desk.session.jobs);
        let (choice, is_new) = self.read(|state| {
            let present = |agent: &str| {
                let record = state.staffing.records.get(agent).copied().unwrap_or_default();
                (record, taken.get(agent).copied().unwrap_or(0))
            };
            let hands = state.staffing.hands.get(unit);
            let holder = hands.and_then(|hands| hands.holders.get(post));
            if let Some(at) = all.iter().position(|it| Some(&it.agent) == holder) {
                return (choose(&all[at..=at], jobs, &[], present), false);
            }
            // The configuration may have lost all the others since they were barred.
            let barred = hands.map_or(&[][..], |hands| &hands.barred);
            let spent = all.iter().all(|it| barred.contains(&it.agent));
            (choose(all, jobs, if spent { &[] } else { barred }, present), all.len() > 1)
        });
        let Some(assignment) = choice else { return Ok(None) };
        let agent = assignment.chosen.agent.clone();
        if is_new {
            let (unit, post, assignment) = (unit.into(), post.into(), Box::new(assignment));
            self.desk.record(Event::Assigned { unit, post, assignment })?;
        }
        *taken.entry(agent.clone()).or_default() += 1;
        Ok(Some(agent))
    }

    /// Takes a unit from the agent whose dispatch ended in `stop`, if another may still try.
    /// What the agent left goes under a ref, and the next starts without it.
    pub(super) async fn hand_over(
        &self,
        name: &str,
        post: &str,
        agent: &str,
        stop: Stop,
    ) -> Stopping<()> {
        let desk = &self.desk;
        let (barred, open) = self.read(|state| {
            let barred = state.staffing.hands.get(name).map(|hands| hands.barred.clone());
            (barred.unwrap_or_default(), state.units.get(name).and_then(|unit| unit.open))
        });
        let is_fresh = |member: &&Member| {
            member.identity.name != agent && !barred.contains(&member.identity.name)
        };
        let may_try = barred.len() as u64 + 1 < desk.limits().agents_per_task;
        if stop.reason != Reason::Infra || !may_try || !desk.staff(post).iter().any(is_fresh) {
            return Err(stop);
        }
        let says = desk.recorder.secrets.scrub(stop.says)?;
        if let Some(dispatch) = open {
            desk.record(Event::Failed { dispatch, error: format!("it could not go on: {says}") })?;
        }
        desk.put_aside(name, false).await?;
        desk.record(Event::HandedOver { unit: name.into(), post: post.into() })?;
        let says = text::short(&says, 200);
        Ok(desk
            .recorder
            .remark(format!("Task {name} went from {agent} to another agent. {says}"))?)
    }
}
