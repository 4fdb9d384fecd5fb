//! The one scheduler: starts each unit once its needs are finished and a job is free.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use tokio::task::JoinSet;

use super::Run;
use crate::{
    error::{Doing, Error, Result},
    events::{Event, Group, Pairing, Q16, Reason, Stop, Task, Writes},
    session::{Stopping, Worktree},
    state::State,
    team::{
        Graph,
        backlog::{Backlog, Entry},
        pairing::Footprint,
        written,
    },
};

/// The most tasks that are reviewed as one phase.
const LARGEST_GROUP: usize = 12;

/// The units at work, and the worktrees that are between tasks.
#[derive(Default)]
pub struct Floor {
    pub running: JoinSet<(String, Option<Worktree>, Stopping<()>)>,
    pub idle: BTreeMap<String, Worktree>,
    /// The worktrees that running units hold. A unit that has finished may not have returned its own.
    pub lent: BTreeSet<String>,
    /// Whether any agent of a post looks at the repository.
    pub reads: HashMap<String, bool>,
    /// The running units, each with its place in the graph, if it is in that.
    places: HashMap<String, Option<usize>>,
    backlog: Backlog,
    /// The tasks that the log already shows as held back, each with the task that holds it.
    held: HashMap<String, String>,
    stop: Option<Stop>,
}

impl Run {
    /// After a stop nothing new starts, and what is running goes on to its end.
    pub async fn schedule(self: &Arc<Self>, floor: &mut Floor) -> Stopping<()> {
        loop {
            let (groups, graph) = self.groups()?;
            let known = self.tasks.count();
            let person = self.work_off(&groups, &graph, floor).await?;
            if self.read(|state| state.work.tasks.len()) == known {
                let person = person.filter(|_| !self.has_cases());
                return floor.stop.take().or(person.map(for_a_person)).map_or(Ok(()), Err);
            }
        }
    }

    /// Runs the graph until it ends or gains tasks. Gives a ready task that waits for a person.
    async fn work_off<'a>(
        self: &Arc<Self>,
        groups: &[Vec<&'a Task>],
        graph: &Graph,
        floor: &mut Floor,
    ) -> Result<Option<&'a Task>> {
        let (mut schedule, mut person) = (graph.schedule(vec![0; groups.len()]), None);
        floor.backlog.clear();
        floor.places.values_mut().for_each(|place| *place = None);
        loop {
            while let Some(place) = schedule.take() {
                let first = groups[place][0];
                let answered = |state: &State| state.answers.iter().any(|it| it.0 == first.id);
                if let Some(running) = floor.places.get_mut(&first.id) {
                    *running = Some(place);
                } else if first.human && !self.read(answered) {
                    person.get_or_insert(first);
                } else if !self.refer(first)? {
                    floor.backlog.add(place, self.entry(&groups[place])?);
                }
            }
            while floor.stop.is_none()
                && !self.is_held()
                && floor.running.len() < self.desk.session.jobs
            {
                match self.start_next(groups, floor) {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => floor.stop = Some(error.into()),
                }
            }
            let Some(joined) = floor.running.join_next().await else { return Ok(person) };
            let (unit, worktree, ended) = joined.doing("finish a task")?;
            if let Some(worktree) = worktree {
                floor.lent.remove(&worktree.name);
                floor.idle.insert(worktree.name.clone(), worktree);
            }
            floor.backlog.end(&unit);
            match (ended, floor.places.remove(&unit).flatten()) {
                // It was held back, and goes on in a later round.
                (Ok(()), _) if self.read(|state| state.units.contains_key(&unit)) => {}
                (Ok(()), place) => place.into_iter().for_each(|place| schedule.finish(place)),
                (Err(stop), _) => _ = floor.stop.get_or_insert(stop),
            }
            if self.read(|state| state.work.tasks.len()) > self.tasks.count() {
                return Ok(None);
            }
        }
    }

    /// Whether there was a unit to start.
    fn start_next(self: &Arc<Self>, groups: &[Vec<&Task>], floor: &mut Floor) -> Result<bool> {
        let room = |post: &str| self.seats.room(post).unwrap_or(self.desk.session.jobs);
        let (place, Pairing { start, mut held }) = floor.backlog.take(room);
        held.retain(|it| {
            floor.held.insert(it.task.clone(), it.by.clone()).as_ref() != Some(&it.by)
        });
        if !held.is_empty() || start.as_ref().is_some_and(|start| start.1 != Q16::ZERO) {
            self.desk.record(Event::Paired { pairing: Pairing { start, held } })?;
        }
        let Some(place) = place else { return Ok(false) };
        let ids: Vec<_> = groups[place].iter().map(|task| task.id.as_str()).collect();
        let mut worktree = self.begin(&ids, &groups[place][0].agent, floor)?;
        let (run, unit) = (Arc::clone(self), ids[0].to_owned());
        floor.lent.extend(worktree.iter().map(|worktree| worktree.name.clone()));
        floor.places.insert(unit.clone(), Some(place));
        floor.running.spawn(async move {
            let ended = run.carry(&unit, worktree.as_mut()).await;
            (unit, worktree, ended)
        });
        Ok(true)
    }

    fn entry(&self, group: &[&Task]) -> Result<Entry> {
        let first = group[0];
        // Units that are under way hold worktrees, so they go first.
        let under_way = self.read(|state| state.units.contains_key(&first.id));
        let mut footprint = Footprint {
            task: first.id.clone(),
            priority: if under_way { 0 } else { first.priority },
            ..Footprint::default()
        };
        if self.desk.session.jobs > 1 {
            footprint.goal = first.goal().map(Into::into);
            for task in group.iter().filter(|task| task.role.writes() != Writes::Nothing) {
                footprint.files.extend(match task.files.is_empty() {
                    true => written::files(&self.desk.recorder.blobs.get(&task.text)?),
                    false => task.files.iter().cloned().collect(),
                });
            }
        }
        let team = first.team.clone().unwrap_or_default();
        Ok(Entry { team, post: first.agent.clone(), footprint })
    }

    /// The unfinished tasks as they are reviewed together, and the graph over those groups.
    fn groups(&self) -> Result<(Vec<Vec<&Task>>, Graph)> {
        // Under one lock, so that no task counts as finished without the tasks that it added.
        let groups = self.read(|state| {
            self.tasks.catch_up(&state.work);
            self.group(state)
        })?;
        let group_of: HashMap<_, _> = (groups.iter().enumerate())
            .flat_map(|(at, group)| group.iter().map(move |task| (task.id.as_str(), at)))
            .collect();
        let needs = groups.iter().enumerate().map(|(own, group)| {
            let needed = group.iter().flat_map(|task| self.tasks.needs(task));
            let needed = needed.filter_map(|need| group_of.get(need.id.as_str()).copied());
            needed.filter(|&other| other != own).collect()
        });
        let graph = Graph::from_needs(needs.collect()).map_err(|_| {
            Error::unexpected("the plan's new dependencies run through a phase that is under way")
                .with_fix("undo that edit")
        })?;
        Ok((groups, graph))
    }

    fn group(&self, state: &State) -> Result<Vec<Vec<&Task>>> {
        let tasks: Vec<_> = self.tasks.iter().collect();
        let needs = tasks.iter().map(|task| {
            let needed = self.tasks.needs(task).into_iter();
            needed.filter_map(|need| self.tasks.position(&need.id)).collect()
        });
        let graph = Graph::from_needs(needs.collect());
        let order = graph.map_err(|_| "they need each other").doing("order the tasks")?.order();
        let under_way: HashMap<_, _> = (state.units.iter())
            .flat_map(|(name, unit)| unit.tasks.iter().map(move |task| (task, name)))
            .collect();
        let mut groups: Vec<Vec<&Task>> = Vec::new();
        let mut group_of = HashMap::new();
        let open = order.iter().map(|&at| tasks[at]);
        for task in open.filter(|task| state.finished(&task.id).is_none()) {
            let last =
                groups.last().filter(|group| group.len() < LARGEST_GROUP).map(|group| group[0]);
            let same_phase = last.is_some_and(|first| {
                self.work.group == Group::Phase
                    && (&first.phase, &first.agent, &first.team, &first.parent)
                        == (&task.phase, &task.agent, &task.team, &task.parent)
                    && task.role.writes() != Writes::Nothing
                    && !(first.human || task.human || under_way.contains_key(&first.id))
            });
            let group = match under_way.get(&task.id) {
                Some(unit) => group_of.get(unit.as_str()).copied(),
                None => same_phase.then(|| groups.len() - 1),
            };
            let group = group.unwrap_or_else(|| {
                groups.push(Vec::new());
                groups.len() - 1
            });
            groups[group].push(task);
            group_of.insert(task.id.as_str(), group);
        }
        Ok(groups)
    }
}

fn for_a_person(task: &Task) -> Stop {
    let next = format!(
        "do it, then run `triumvir resume ID --done {}`, or pass it over with --skip",
        task.id
    );
    let says = format!("This task is for a person: {}", task.title);
    Stop { task: Some(task.id.clone()), ..Stop::new(Reason::NeedsPerson, says, next) }
}
