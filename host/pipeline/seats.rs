//! Gives each dispatch an agent, by the field.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Pipeline;
use crate::{
    error::Result,
    events::{Assignment, Candidate, Event, Source, Task, TrackRecord},
    session::SessionSettings,
    state::Staffing,
    team::{
        area,
        choice::{self, Contender, MOST_CONTENDERS, Vacancy},
        pool::{Pool, Rival},
    },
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
    /// Of the posts that are too large to look at every agent.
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
                if candidates.len() > MOST_CONTENDERS {
                    ranks.pools.entry(post.clone()).or_default().put(&candidate.agent, now);
                }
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
    pub async fn take(&self, pipeline: &Pipeline, unit: &str, post: &str) -> Result<Seat<'_>> {
        let Some(candidates) = pipeline.session.settings.posts.get(post) else {
            return Ok(Seat { agent: post.into(), seats: None });
        };
        loop {
            let freed = self.freed.notified();
            if let Some(agent) = self.try_seat(pipeline, unit, post, candidates)? {
                return Ok(Seat { agent, seats: Some(self) });
            }
            freed.await;
        }
    }

    fn try_seat(
        &self,
        pipeline: &Pipeline,
        unit: &str,
        post: &str,
        all: &[Candidate],
    ) -> Result<Option<String>> {
        let mut ranks = self.ranks.lock();
        let holder = pipeline.read(|state| {
            ranks.catch_up(&state.staffing);
            state.staffing.holder(unit, post).cloned()
        });
        let agent = match holder.and_then(|agent| Some((ranks.at(post, &agent)?, agent))) {
            Some((rival, _)) if rival.busy >= rival.most => return Ok(None),
            Some((_, agent)) => agent,
            None => {
                let choice = ranks.choose(pipeline, unit, post, all)?;
                let Some(assignment) = choice.map(Box::new) else { return Ok(None) };
                let (unit, post, agent) =
                    (unit.into(), post.into(), assignment.chosen.agent.clone());
                if all.len() > 1 {
                    pipeline.session.recorder.note(Event::Assigned { unit, post, assignment })?;
                }
                agent
            }
        };
        ranks.change(&agent, |standing| standing.now.busy += 1);
        Ok(Some(agent))
    }
}

impl Ranks {
    fn choose(
        &mut self,
        pipeline: &Pipeline,
        unit: &str,
        post: &str,
        all: &[Candidate],
    ) -> Result<Option<Assignment>> {
        let mut barred = pipeline.read(|state| state.staffing.barred(unit).to_vec());
        barred.retain(|agent| self.at(post, agent).is_some());
        // The configuration may have lost all the others since they were barred.
        if all.iter().all(|it| barred.contains(&it.agent)) {
            barred.clear();
        }
        if let Some(pool) = self.pools.get_mut(post) {
            return Ok(pool.choose(&barred));
        }
        let task = pipeline.task(unit).filter(|_| all.len() > 1);
        let text = task.map(|task| pipeline.session.recorder.blobs.get(&task.text)).transpose()?;
        let area = task.zip(text).and_then(|(task, text)| area::of_task(&task.files, &text));
        let needs = task.filter(|task| task.agent == post).map(|task| built_on(pipeline, task));
        let tries = pipeline.session.limits().agents_per_task;
        Ok(pipeline.read(|state| {
            let staffing = &state.staffing;
            let done_by = |need: &&Task| {
                let agent = staffing.last_chosen.get(&(need.id.clone(), post.into()))?;
                Some((need.id.clone(), agent.clone()))
            };
            let contenders = all.iter().filter_map(|candidate| {
                let Rival { busy, most, .. } = self.at(post, &candidate.agent)?;
                let outcomes = staffing.outcomes.get(&candidate.agent).map_or(&[][..], |all| all);
                Some(Contender { candidate, outcomes, busy, most })
            });
            let vacancy = Vacancy {
                area: area.as_deref(),
                follows: &Vec::from_iter(needs.iter().flatten().filter_map(done_by)),
                barred: &barred,
                is_last_try: !barred.is_empty() && barred.len() as u64 + 1 >= tries,
                follows_tryout: staffing.on_tryout.contains(post),
            };
            choice::choose(&Vec::from_iter(contenders), &vacancy)
        }))
    }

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

/// The tasks that this one follows up. In a plan, coming next in the list is no such tie.
fn built_on<'a>(pipeline: &'a Pipeline, task: &'a Task) -> Vec<&'a Task> {
    let (mut needs, tasks) = (pipeline.tasks.needs(task), &pipeline.tasks);
    if matches!(pipeline.work.source, Source::Plan { .. }) {
        needs.retain(|need| tasks.position(&need.id).map(|at| at + 1) != tasks.position(&task.id));
    }
    needs
}
