//! One session of an iteration: the scheduler, and what comes before and after the tasks.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Stopping, desk::Desk, worktree::Worktree};
use crate::{
    config::{Group, seconds},
    error::{Doing, Error, Result},
    events::{Event, Source, State, TESTER_TASK, Task, Work},
    git::Slot,
    records::{self, Summary},
    review::{Light, Reason, Stage, Stop},
    sandbox,
    team::{Graph, Node, Role, Writes},
};

/// The most tasks that are reviewed as one phase.
const LARGEST_GROUP: usize = 12;

pub struct Run {
    pub desk: Desk,
    pub work: Arc<Work>,
    positions: HashMap<String, usize>,
    pub stages: Vec<Stage>,
    /// Held from a rebase to the join that follows it, so that no task is overtaken for ever.
    pub joining: tokio::sync::Mutex<()>,
}

/// The units at work, and the worktrees that are between tasks.
#[derive(Default)]
struct Floor {
    running: JoinSet<(usize, Option<Worktree>, Stopping<()>)>,
    idle: BTreeMap<String, Worktree>,
}

impl Run {
    pub fn new(desk: Desk, stages: Vec<Stage>) -> Arc<Self> {
        let work = desk.recorder.read(|state| Arc::clone(&state.work));
        let positions =
            work.tasks.iter().enumerate().map(|(at, task)| (task.id.clone(), at)).collect();
        Arc::new(Self { desk, work, positions, stages, joining: tokio::sync::Mutex::default() })
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        self.desk.recorder.read(look)
    }

    /// A task's place in the work. The tester has none.
    pub fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub fn task(&self, id: &str) -> Option<&Task> {
        self.position(id).map(|at| &self.work.tasks[at])
    }

    /// Works until everything is done or something stops it, and writes the records.
    pub async fn complete(self: Arc<Self>, interrupt: &CancellationToken) -> Result<Summary> {
        let limit = self.desk.limits().seconds;
        let used = Duration::from_millis(self.read(|state| state.millis.unsigned_abs()));
        let out_of_time = Stop::new(
            Reason::Budget,
            format!("The iteration has run for its limits.seconds = {limit}."),
            format!(
                "raise it: `triumvir resume ID --limit seconds={}`",
                limit.max(used.as_secs()).saturating_mul(2)
            ),
        );
        let mut floor = Floor::default();
        let ended = tokio::select! {
            biased;
            () = interrupt.cancelled() => Err(Stop::new(Reason::Interrupted, "A signal ended the run.", "run `triumvir resume ID`")),
            () = tokio::time::sleep(seconds(limit).saturating_sub(used)) => Err(out_of_time),
            ended = self.work_through(&mut floor) => ended,
        };
        floor.running.shutdown().await;
        drop(floor);
        sandbox::wait_until_idle(&self.desk.guard, seconds(self.desk.limits().git_seconds)).await?;
        self.conclude(ended.err()).await
    }

    async fn work_through(self: &Arc<Self>, floor: &mut Floor) -> Stopping<()> {
        let writes = self.work.tasks.iter().any(|task| task.role.writes() != Writes::Nothing);
        if writes && self.read(|state| state.baseline.is_none()) {
            let mut worktree = self.desk.open_worktree(&self.free_slot())?;
            self.baseline(&mut worktree).await?;
            floor.idle.insert(worktree.name.clone(), worktree);
        }
        self.schedule(floor).await?;

        let (changed, covered) =
            self.read(|state| (state.head != state.start, state.finished(TESTER_TASK).is_some()));
        if changed
            && !covered
            && self.desk.kit.members.contains_key(Role::Tester.name())
            && self.work.source != Source::Single
        {
            let mut worktree = self.begin(&[TESTER_TASK], Role::Tester.name(), floor)?;
            self.carry(TESTER_TASK, worktree.as_mut()).await?;
        }
        if changed { self.verify().await } else { Ok(()) }
    }

    async fn schedule(self: &Arc<Self>, floor: &mut Floor) -> Stopping<()> {
        let (groups, graph) = self.groups()?;
        // Units that are under way hold worktrees, so they go first.
        let urgency = self.read(|state| {
            let urgency = |group: &Vec<&Task>| {
                if state.units.contains_key(&group[0].id) { 0 } else { group[0].priority }
            };
            groups.iter().map(urgency).collect()
        });
        let mut schedule = graph.schedule(urgency);
        let (mut stop, mut person) = (None, None);
        loop {
            while stop.is_none() && floor.running.len() < self.desk.session.jobs {
                let Some(next) = schedule.take() else { break };
                let first = groups[next][0];
                if first.human
                    && !self.read(|state| state.answers.iter().any(|(task, _)| *task == first.id))
                {
                    person.get_or_insert(first);
                    continue;
                }
                let ids: Vec<_> = groups[next].iter().map(|task| task.id.as_str()).collect();
                match self.begin(&ids, &first.agent, floor) {
                    Err(error) => stop = Some(error.into()),
                    Ok(mut worktree) => {
                        let (run, unit) = (Arc::clone(self), first.id.clone());
                        floor.running.spawn(async move {
                            let ended = run.carry(&unit, worktree.as_mut()).await;
                            (next, worktree, ended)
                        });
                    }
                }
            }
            let Some(joined) = floor.running.join_next().await else { break };
            let (group, worktree, ended) = joined.doing("finish a task")?;
            floor.idle.extend(worktree.map(|worktree| (worktree.name.clone(), worktree)));
            match ended {
                Ok(()) => schedule.finish(group),
                Err(later) => stop = stop.or(Some(later)),
            }
        }
        let waiting = person.map(|task| Stop {
            task: Some(task.id.clone()),
            ..Stop::new(
                Reason::NeedsPerson,
                format!("This task is for a person: {}", task.title),
                format!(
                    "do it, then run `triumvir resume ID --done {}`, or pass it over with --skip",
                    task.id
                ),
            )
        });
        stop.or(waiting).map_or(Ok(()), Err)
    }

    /// The unfinished tasks as they are reviewed together, and the graph over those groups.
    fn groups(&self) -> Result<(Vec<Vec<&Task>>, Graph)> {
        let tasks = &self.work.tasks;
        let nodes: Vec<_> =
            tasks.iter().map(|task| Node { id: &task.id, needs: &task.needs }).collect();
        let order = Graph::new(&nodes).doing("order the tasks")?.order();
        let mut groups: Vec<Vec<&Task>> = Vec::new();
        let mut group_of = HashMap::new();
        self.read(|state| {
            let under_way: HashMap<_, _> = state
                .units
                .iter()
                .flat_map(|(name, unit)| unit.tasks.iter().map(move |task| (task, name)))
                .collect();
            for task in
                order.iter().map(|&at| &tasks[at]).filter(|task| state.finished(&task.id).is_none())
            {
                let last =
                    groups.last().filter(|group| group.len() < LARGEST_GROUP).map(|group| group[0]);
                let same_phase = last.is_some_and(|first| {
                    self.work.group == Group::Phase
                        && (&first.phase, &first.agent) == (&task.phase, &task.agent)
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
        });
        let needs = groups.iter().enumerate().map(|(own, group)| {
            let needed = group
                .iter()
                .flat_map(|task| &task.needs)
                .filter_map(|id| group_of.get(id.as_str()));
            needed.copied().filter(|&other| other != own).collect()
        });
        let graph = Graph::from_needs(needs.collect()).map_err(|_| {
            Error::unexpected("the plan's new dependencies run through a phase that is under way")
                .with_fix("undo that edit")
        })?;
        Ok((groups, graph))
    }

    pub(super) fn free_slot(&self) -> String {
        let taken: BTreeSet<_> =
            self.read(|state| state.units.values().filter_map(|unit| unit.slot.clone()).collect());
        (1..=taken.len() + 1)
            .map(|number| number.to_string())
            .find(|name| !taken.contains(name))
            .unwrap_or_default()
    }

    /// Begins a unit, unless an earlier session did, and gives its worktree if it needs one.
    fn begin(&self, tasks: &[&str], agent: &str, floor: &mut Floor) -> Result<Option<Worktree>> {
        let (member, unit) = (self.desk.member(agent)?, tasks[0]);
        let slot = match self.read(|state| state.units.get(unit).map(|unit| unit.slot.clone())) {
            Some(slot) => slot,
            None => {
                let role = member.identity.role;
                let writes = role.writes() != Writes::Nothing;
                let slot = (writes || member.grant.history || !member.grant.read.is_empty())
                    .then(|| self.free_slot());
                // The tester has no task text for a spec reviewer to check against.
                let reviews = |stage: &&Stage| {
                    writes && (unit != TESTER_TASK || stage.role != Role::SpecReviewer)
                };
                self.desk.record(Event::Begun {
                    unit: unit.into(),
                    tasks: tasks.iter().map(|&task| task.into()).collect(),
                    role,
                    stages: self.stages.iter().filter(reviews).cloned().collect(),
                    base: self.read(|state| state.tip.clone()),
                    slot: slot.clone(),
                })?;
                slot
            }
        };
        slot.map(|name| floor.idle.remove(&name).map_or_else(|| self.desk.open_worktree(&name), Ok))
            .transpose()
    }

    /// Nothing is DONE on the strength of a worktree that agents have worked in.
    async fn verify(&self) -> Stopping<()> {
        let (tip, verified) = self.read(|state| (state.tip.clone(), state.verified.clone()));
        if let Some(earlier) = verified.filter(|tests| tests.light != Light::Red)
            && self
                .desk
                .repo()?
                .changed_paths(&earlier.commit, &tip)?
                .iter()
                .all(|path| self.desk.project().is_record(path))
        {
            return Ok(());
        }
        let tests = self.desk.test_clean(&tip).await?;
        let (red, gist) = (tests.light == Light::Red, tests.gist.clone());
        self.desk.record(Event::Verified { tests })?;
        if red {
            return Err(Stop::new(
                Reason::TestsRed,
                format!(
                    "The tests fail on a clean checkout of the branch, which has no ignored files. {gist}"
                ),
                "commit a fix on the branch or add a task to the plan",
            ));
        }
        Ok(())
    }

    async fn conclude(&self, mut stop: Option<Stop>) -> Result<Summary> {
        let (desk, iter) = (&self.desk, self.desk.id.to_string());
        let units: Vec<_> = self.read(|state| state.units.keys().cloned().collect());
        if let Some(stop) = &mut stop
            && matches!(stop.reason, Reason::Interrupted | Reason::Budget)
        {
            stop.task = stop
                .task
                .take()
                .or_else(|| self.read(|state| Some(state.units.values().next()?.task().into())));
        }
        for unit in &units {
            // The worktree still has the work, so a failure here loses nothing yet.
            if let Err(error) = desk.put_aside(unit, false).await {
                desk.recorder
                    .remark(format!("The work on task {unit} is only in its worktree: {error}"))?;
            }
        }
        let mut stop = desk.recorder.secrets.scrub(stop.map(|stop| stop.addressed(&iter)))?;
        let journalled = self.commit_records(stop.as_ref()).await;
        if let Err(error) = &journalled {
            desk.recorder
                .remark(format!("The journal could not be committed at one stop: {error}"))?;
            stop.get_or_insert_with(|| Stop::from(error.clone()).addressed(&iter));
        }
        desk.record(Event::Ended { stop: stop.clone(), journalled: journalled.is_ok() })?;
        desk.recorder.sync()?;
        if stop.is_none() {
            // Worktrees of a finished iteration hold nothing that the branch lacks.
            _ = Slot::remove(&desk.slots);
        }
        Ok(self.read(|state| Summary::new(state, stop.as_ref())))
    }

    async fn commit_records(&self, stop: Option<&Stop>) -> Result<()> {
        let (desk, repo) = (&self.desk, self.desk.repo()?);
        let file = |path, text: String| {
            (path, Some(desk.recorder.secrets.redact(&text).as_bytes().to_vec()))
        };
        let (tip, files) = self.read(|state| {
            let journal = file(records::journal_path(state), records::journal(state, stop));
            (
                state.tip.clone(),
                [journal, file(records::stats_path(state), records::stats(state, stop))],
            )
        });
        let tree = repo.edit_tree(&tip, &files)?;
        let commit =
            repo.commit(&tree, &tip, &format!("iter {}: journal and stats", desk.id)).await?;
        desk.recorder.advance(repo, Event::Kept { commit })
    }
}
