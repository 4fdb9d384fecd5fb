//! Gives each dispatch an agent, by the field, and hands a failed agent's task to another.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    agents::LoadedAgent,
    error::Result,
    events::{Candidate, Cause, Event, Reason, Stop, TrackRecord},
    session::{Session, SessionSettings, Stopping},
    state::{Staffing, Unit},
    team::pool::{Pool, Rival},
    text,
};

/// Who is at work, and who is next at each post that has a choice.
pub struct Seats {
    ranks: Mutex<Ranks>,
    /// How many tasks of each such post can run at once.
    rooms: HashMap<String, usize>,
    freed: Notify,
}

#[derive(Default)]
struct Ranks {
    pools: HashMap<String, Pool>,
    agents: HashMap<String, Standing>,
    /// How many changes to this iteration's records the pools have.
    recounted: usize,
}

struct Standing {
    posts: Vec<String>,
    /// Its record from earlier iterations.
    past: TrackRecord,
    now: Rival,
}

/// An instance of an agent, for one dispatch.
pub struct Seat<'a> {
    pub agent: String,
    seats: Option<&'a Seats>,
}

impl Seats {
    pub fn new(settings: &SessionSettings) -> Self {
        let (mut ranks, mut rooms) = (Ranks::default(), HashMap::new());
        for (post, candidates) in &settings.posts {
            for candidate in candidates {
                let now = candidate.rival(settings.jobs);
                let new = Standing { posts: Vec::new(), past: candidate.record, now };
                ranks.agents.entry(candidate.agent.clone()).or_insert(new).posts.push(post.clone());
                ranks.pools.entry(post.clone()).or_default().put(&candidate.agent, now);
                *rooms.entry(post.clone()).or_default() += now.most.min(settings.jobs);
            }
        }
        Self { ranks: Mutex::new(ranks), rooms, freed: Notify::new() }
    }

    /// How many tasks of a post can run at once, if its agents limit that.
    pub fn room(&self, post: &str) -> Option<usize> {
        self.rooms.get(post).copied()
    }

    /// Waits for a free instance of the unit's agent at this post, choosing one if it has none.
    pub async fn take(&self, session: &Session, unit: &str, post: &str) -> Result<Seat<'_>> {
        let Some(candidates) = session.settings.posts.get(post) else {
            return Ok(Seat { agent: post.into(), seats: None });
        };
        loop {
            let freed = self.freed.notified();
            if let Some(agent) = self.try_seat(session, unit, post, candidates)? {
                return Ok(Seat { agent, seats: Some(self) });
            }
            freed.await;
        }
    }

    fn try_seat(
        &self,
        session: &Session,
        unit: &str,
        post: &str,
        all: &[Candidate],
    ) -> Result<Option<String>> {
        let mut ranks = self.ranks.lock();
        let (holder, mut barred) = session.recorder.read(|state| {
            ranks.catch_up(&state.staffing);
            let hands = state.staffing.hands.get(unit);
            let holder = hands.and_then(|hands| hands.holders.get(post)).cloned();
            (holder, hands.map(|hands| hands.barred.clone()).unwrap_or_default())
        });
        let agent = match holder.and_then(|agent| Some((ranks.at(post, &agent)?, agent))) {
            Some((rival, _)) if rival.busy >= rival.most => return Ok(None),
            Some((_, agent)) => agent,
            None => {
                // The configuration may have lost all the others since they were barred.
                if all.iter().all(|it| barred.contains(&it.agent)) {
                    barred.clear();
                }
                let choice = ranks.pools.get_mut(post).and_then(|pool| pool.choose(&barred));
                let Some(assignment) = choice.map(Box::new) else { return Ok(None) };
                let (unit, post, agent) =
                    (unit.into(), post.into(), assignment.chosen.agent.clone());
                if all.len() > 1 {
                    session.recorder.note(Event::Assigned { unit, post, assignment })?;
                }
                agent
            }
        };
        ranks.change(&agent, |standing| standing.now.busy += 1);
        Ok(Some(agent))
    }
}

impl Ranks {
    fn change(&mut self, agent: &str, change: impl FnOnce(&mut Standing)) {
        let Some(standing) = self.agents.get_mut(agent) else { return };
        change(standing);
        for post in &standing.posts {
            self.pools.get_mut(post).into_iter().for_each(|pool| pool.put(agent, standing.now));
        }
    }

    fn catch_up(&mut self, staffing: &Staffing) {
        let seen = std::mem::replace(&mut self.recounted, staffing.recounted.len());
        for agent in &staffing.recounted[seen..] {
            self.change(agent, |standing| {
                standing.now.record = standing.past;
                standing.now.record += staffing.records[agent];
            });
        }
    }

    fn at(&self, post: &str, agent: &str) -> Option<Rival> {
        let standing = self.agents.get(agent)?;
        standing.posts.iter().any(|own| own == post).then_some(standing.now)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        if let Some(seats) = self.seats {
            seats.ranks.lock().change(&self.agent, |standing| standing.now.busy -= 1);
            seats.freed.notify_waiters();
        }
    }
}

/// Takes a unit from the agent whose dispatch ended in `stop`, if another may still try.
/// What the agent left goes under a ref, and the next starts without it.
pub async fn hand_over(
    session: &Session,
    name: &str,
    beside: Option<usize>,
    post: &str,
    agent: &str,
    stop: Stop,
) -> Stopping<()> {
    let (barred, open) = session.recorder.read(|state| {
        let barred = state.staffing.hands.get(name).map(|hands| hands.barred.clone());
        let mut open = state.units.get(name).into_iter().flat_map(Unit::open_dispatches);
        (
            barred.unwrap_or_default(),
            open.find(|&it| state.dispatches[it as usize].beside == beside),
        )
    });
    let is_fresh = |other: &LoadedAgent| {
        other.identity.name != agent && !barred.contains(&other.identity.name)
    };
    let may_try = barred.len() as u64 + 1 < session.limits().agents_per_task;
    if stop.reason != Reason::Infra || !may_try || !session.staff(post).any(is_fresh) {
        return Err(stop);
    }
    let says = session.recorder.secrets.scrub(stop.says)?;
    if let Some(dispatch) = open {
        let error = format!("it could not go on: {says}");
        session.record(Event::Failed { dispatch, cause: Cause::Provider, error })?;
    }
    session.put_aside(name, false).await?;
    session.record(Event::HandedOver { unit: name.into(), post: post.into() })?;
    let says = text::short(&says, 200);
    Ok(session
        .recorder
        .remark(format!("Task {name} went from {agent} to another agent. {says}"))?)
}
