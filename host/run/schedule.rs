//! The one scheduler: starts each unit once its needs are finished and a job is free. A job that
//! would be idle works ahead, on a candidate that is still being checked and reviewed.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use tokio::task::JoinSet;

use super::{cases::refer, groups};
use crate::{
    agents::LoadedAgent,
    error::{Doing, Error, Result},
    events::{Event, Pairing, Q16, Reason, Resume, Role, Stage, Stop, TESTER_TASK, Task},
    pipeline::{Carried, Ground, Pipeline, carry, ground_for},
    session::{Recorder, Stopping, Worktree},
    state::State,
    team::{
        Graph,
        backlog::{Backlog, Entry},
        outline,
        pairing::Footprint,
        written,
    },
};

/// The units at work, and the worktrees that are between tasks.
#[derive(Default)]
pub struct Scheduler {
    pub running: JoinSet<(String, Option<Worktree>, Stopping<()>)>,
    pub idle: BTreeMap<String, Worktree>,
    /// The worktrees that running units hold. A unit that has finished may not have returned its own.
    lent: BTreeSet<String>,
    /// Whether any agent of a post looks at the repository.
    reads: HashMap<String, bool>,
    places: HashMap<String, Option<Place>>,
    backlog: Backlog,
    /// For each place in the graph, how long the chain takes that begins there.
    chains: Vec<u64>,
    /// The tasks that the log already shows as held back, each with the task that holds it.
    held: HashMap<String, String>,
    stop: Option<Stop>,
    /// The stop is that of work ahead, and gives way to any other.
    stopped_ahead: bool,
}

/// Where a running unit is in the graph. It has none if the graph was made anew since it started.
#[derive(Clone, Copy)]
struct Place {
    at: usize,
    /// Its needs are finished.
    is_due: bool,
}

impl Scheduler {
    /// After a stop nothing new starts, and what is running goes on to its end.
    pub async fn run(&mut self, pipeline: &Arc<Pipeline>) -> Stopping<()> {
        loop {
            let (groups, graph) = groups::of(pipeline)?;
            let known = pipeline.tasks.count();
            let person = self.work_off(pipeline, &groups, &graph).await?;
            if pipeline.read(|state| state.work.tasks.len()) == known {
                let person = person.filter(|_| !pipeline.has_cases());
                return self.stop.take().or(person.map(for_a_person)).map_or(Ok(()), Err);
            }
        }
    }

    /// Runs the graph until it ends or gains tasks. Gives a ready task that waits for a person.
    async fn work_off<'a>(
        &mut self,
        pipeline: &Arc<Pipeline>,
        groups: &[Vec<&'a Task>],
        graph: &Graph,
    ) -> Result<Option<&'a Task>> {
        let (mut schedule, mut person) = (graph.schedule(vec![0; groups.len()]), None);
        let (jobs, mut news) = (pipeline.session.settings.jobs, pipeline.queue.listen());
        self.backlog.clear();
        // With one job the order gains nothing, so the list's own is kept.
        let minutes =
            |at: usize| groups[at].iter().map(|it| u64::from(it.minutes.unwrap_or(1))).sum();
        self.chains = outline::chains(graph, |at| if jobs > 1 { minutes(at) } else { 0 });
        self.places.values_mut().for_each(|place| *place = None);
        loop {
            while let Some(place) = schedule.take() {
                let first = groups[place][0];
                let answered = |state: &State| state.answers.iter().any(|it| it.0 == first.id);
                if let Some(running) = self.places.get_mut(&first.id) {
                    *running = Some(Place { at: place, is_due: true });
                } else if is_finished(pipeline, &first.id) {
                    // It was worked ahead, and the scheduler heard of its end first.
                    schedule.finish(place);
                } else if first.human && !pipeline.read(answered) {
                    person.get_or_insert(first);
                } else if !refer(pipeline, first)? {
                    self.backlog.add(place, entry(pipeline, &groups[place], self.chains[place])?);
                }
            }
            while self.stop.is_none() && !pipeline.is_held() && self.running.len() < jobs {
                match self.start_next(pipeline, groups, graph) {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => self.stop = Some(error.into()),
                }
            }
            let is_idle = self.running.len() < jobs;
            let joined = tokio::select! {
                biased;
                joined = self.running.join_next() => joined,
                _ = news.changed(), if is_idle => continue,
            };
            let Some(joined) = joined else { return Ok(person) };
            let (unit, worktree, ended) = joined.doing("finish a task")?;
            if let Some(worktree) = worktree {
                self.lent.remove(&worktree.name);
                self.idle.insert(worktree.name.clone(), worktree);
            }
            self.backlog.end(&unit);
            match (ended, self.places.remove(&unit).flatten().filter(|place| place.is_due)) {
                (Ok(()), Some(due)) if is_finished(pipeline, &unit) => schedule.finish(due.at),
                // It was held back, or it was work ahead that must be done again.
                (Ok(()), Some(due)) => {
                    self.backlog.add(due.at, entry(pipeline, &groups[due.at], self.chains[due.at])?)
                }
                (Ok(()), None) => {}
                (Err(stop), due) if self.stop.is_none() || self.stopped_ahead && due.is_some() => {
                    (self.stop, self.stopped_ahead) = (Some(stop), due.is_none());
                }
                (Err(_), _) => {}
            }
            if pipeline.read(|state| state.work.tasks.len()) > pipeline.tasks.count() {
                return Ok(None);
            }
        }
    }

    /// Whether there was a unit to start.
    fn start_next(
        &mut self,
        pipeline: &Arc<Pipeline>,
        groups: &[Vec<&Task>],
        graph: &Graph,
    ) -> Result<bool> {
        let room = |post: &str| pipeline.seats.room(post).unwrap_or(pipeline.session.settings.jobs);
        let (place, Pairing { start, mut held }) = self.backlog.take(room);
        held.retain(|it| self.held.insert(it.task.clone(), it.by.clone()).as_ref() != Some(&it.by));
        if !held.is_empty() || start.as_ref().is_some_and(|start| start.1 != Q16::ZERO) {
            pipeline.session.record(Event::Paired { pairing: Pairing { start, held } })?;
        }
        let (at, ground) = match place {
            Some(place) => (place, None),
            None => match self.take_ahead(pipeline, groups, graph)? {
                Some((place, ground)) => (place, Some(ground)),
                None => return Ok(false),
            },
        };
        let (first, is_due) = (groups[at][0], ground.is_none());
        let ids: Vec<_> = groups[at].iter().map(|task| task.id.as_str()).collect();
        // An earlier session may have left it in a batch, which has joined since.
        let mut worktree = match is_finished(pipeline, &first.id) {
            true => None,
            false => self.begin(pipeline, &ids, &first.agent, ground)?,
        };
        let (own, unit) = (Arc::clone(pipeline), first.id.clone());
        let carried = first.role.may_write().then(|| Carried::new(pipeline, &unit));
        self.lent.extend(worktree.iter().map(|worktree| worktree.name.clone()));
        self.places.insert(unit.clone(), Some(Place { at, is_due }));
        self.running.spawn(async move {
            let ended = carry(&own, &unit, worktree.as_mut()).await;
            drop(carried);
            (unit, worktree, ended)
        });
        Ok(true)
    }

    /// The most urgent unit that can start on the candidate of a running one.
    fn take_ahead(
        &mut self,
        pipeline: &Pipeline,
        groups: &[Vec<&Task>],
        graph: &Graph,
    ) -> Result<Option<(usize, Ground)>> {
        let mut next = Vec::new();
        for below in pipeline.queue.carried() {
            let Some(Some(place)) = self.places.get(&below) else { continue };
            let idle = |at: &&usize| !self.places.contains_key(&groups[**at][0].id);
            let dependents = graph.dependents(place.at).iter().filter(idle);
            next.extend(
                dependents
                    .map(|&at| ((groups[at][0].priority, Reverse(self.chains[at])), at, place.at)),
            );
        }
        next.sort_unstable();
        for (_, at, below) in next {
            if let Some((ground, beneath)) =
                ground_for(pipeline, &groups[at], &groups[below][0].id)?
                && self
                    .backlog
                    .start_ahead(entry(pipeline, &groups[at], self.chains[at])?, &beneath)
            {
                return Ok(Some((at, ground)));
            }
        }
        Ok(None)
    }

    /// Begins a unit, unless an earlier session did, and gives its worktree if it needs one.
    pub fn begin(
        &mut self,
        pipeline: &Pipeline,
        tasks: &[&str],
        post: &str,
        ahead: Option<Ground>,
    ) -> Result<Option<Worktree>> {
        let unit = tasks[0];
        let slot = match pipeline.read(|state| state.units.get(unit).map(|unit| unit.slot.clone()))
        {
            Some(slot) => slot,
            None => {
                let unfilled = || Error::unexpected(format!("no agent is enrolled as `{post}`"));
                let role = pipeline.session.staff(post).next().ok_or_else(unfilled)?.identity.role;
                let writes = role.may_write();
                let looks = |it: &LoadedAgent| it.grant.needs_worktree();
                let any = || pipeline.session.staff(post).any(looks);
                let reads = *self.reads.entry(post.into()).or_insert_with(any);
                let slot = (writes || reads).then(|| pipeline.slot_besides(&self.lent));
                let is_reviewed = writes
                    && tasks.iter().any(|id| pipeline.task(id).is_none_or(|it| !it.unreviewed));
                // The tester has no task text for a spec reviewer to check against.
                let reviews = |stage: &&Stage| {
                    is_reviewed && (unit != TESTER_TASK || stage.role != Role::SpecReviewer)
                };
                // A worktree is an effect, and comes after the event that names it.
                let record = if slot.is_some() { Recorder::record } else { Recorder::note };
                let Ground { commit: base, ahead_of } =
                    ahead.unwrap_or_else(|| pipeline.read(Ground::tip));
                record(
                    &pipeline.session.recorder,
                    Event::Begun {
                        unit: unit.into(),
                        tasks: tasks.iter().map(|&task| task.into()).collect(),
                        role,
                        stages: pipeline.stages.iter().filter(reviews).cloned().collect(),
                        base,
                        slot: slot.clone(),
                        ahead_of,
                    },
                )?;
                slot
            }
        };
        slot.map(|name| {
            self.idle.remove(&name).map_or_else(|| Worktree::open(&pipeline.session, &name), Ok)
        })
        .transpose()
    }
}

fn is_finished(pipeline: &Pipeline, task: &str) -> bool {
    pipeline.read(|state| state.finished(task).is_some())
}

fn for_a_person(task: &Task) -> Stop {
    let next =
        Resume::Done(task.id.clone()).between("do it, then run ", ", or pass it over with --skip");
    let says = format!("This task is for a person: {}", task.title);
    Stop { task: Some(task.id.clone()), ..Stop::new(Reason::NeedsPerson, says, next) }
}

fn entry(pipeline: &Pipeline, group: &[&Task], chain: u64) -> Result<Entry> {
    let first = group[0];
    // Units that are under way hold worktrees, so they go first.
    let under_way = pipeline.read(|state| state.units.contains_key(&first.id));
    let mut footprint = Footprint {
        task: first.id.clone(),
        priority: if under_way { 0 } else { first.priority },
        chain,
        ..Footprint::default()
    };
    if pipeline.session.settings.jobs > 1 {
        footprint.goal = first.goal().map(Into::into);
        for task in group.iter().filter(|task| task.role.may_write()) {
            let text = pipeline.session.recorder.blobs.get(&task.text)?;
            footprint.files.extend(written::or_given(&task.files, &text));
        }
    }
    let team = first.team.clone().unwrap_or_default();
    Ok(Entry { team, post: first.agent.clone(), footprint })
}
