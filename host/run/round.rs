//! One session of an iteration: what comes before and after its tasks, and how each begins.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::schedule::Floor;
use crate::{
    agents::Member,
    config::seconds,
    error::{Error, Result},
    events::{Event, Light, Reason, Role, Source, Stage, Stop, TESTER_TASK, Task, Work, Writes},
    git::Slot,
    pipeline::{Seats, Tasks},
    records::{self, Summary},
    sandbox,
    session::{Desk, Recorder, Stopping, Worktree},
    state::State,
};

pub struct Run {
    pub desk: Desk,
    /// As the session found it. `tasks` also has those that were added since.
    pub work: Arc<Work>,
    pub tasks: Tasks,
    pub seats: Seats,
    pub stages: Vec<Stage>,
    /// Held from a rebase to the join that follows it, over any repair: no task is overtaken twice.
    pub joining: tokio::sync::Mutex<()>,
}

impl Run {
    pub fn new(desk: Desk, stages: Vec<Stage>) -> Arc<Self> {
        let work = desk.recorder.read(|state| Arc::clone(&state.work));
        let (tasks, seats, joining) = (
            Tasks::new(Arc::clone(&work)),
            Seats::new(&desk.session),
            tokio::sync::Mutex::default(),
        );
        Arc::new(Self { desk, work, tasks, seats, stages, joining })
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        self.desk.recorder.read(look)
    }

    /// The tester has none.
    pub fn task(&self, id: &str) -> Option<&Task> {
        self.tasks.at(self.tasks.position(id)?)
    }

    /// Works until everything is done or something stops it, and writes the records.
    /// Gives nothing if there are cases to hear first.
    pub async fn complete(
        self: &Arc<Self>,
        interrupt: &CancellationToken,
    ) -> Result<Option<Summary>> {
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
        if ended.is_ok() && self.has_cases() {
            return Ok(None);
        }
        self.conclude(ended.err()).await.map(Some)
    }

    async fn work_through(self: &Arc<Self>, floor: &mut Floor) -> Stopping<()> {
        self.hear().await?;
        if self.has_cases() {
            return Ok(());
        }
        let delegates = self.work.tasks.iter().flat_map(|task| &task.delegates);
        let delegates = delegates.flat_map(|post| self.desk.staff(post)).map(|it| it.identity.role);
        let mut roles = self.work.tasks.iter().map(|task| task.role).chain(delegates);
        let writes = roles.any(|role| role.writes() != Writes::Nothing);
        if writes && self.read(|state| state.baseline.is_none()) {
            let mut worktree = self.desk.open_worktree(&self.free_slot())?;
            self.baseline(&mut worktree).await?;
            floor.idle.insert(worktree.name.clone(), worktree);
        }
        self.schedule(floor).await?;

        let (changed, covered) =
            self.read(|state| (state.head != state.start, state.finished(TESTER_TASK).is_some()));
        if changed
            && !self.has_cases()
            && !covered
            && self.desk.is_staffed(Role::Tester.name())
            && self.work.source != Source::Single
        {
            let mut worktree = self.begin(&[TESTER_TASK], Role::Tester.name(), floor)?;
            self.carry(TESTER_TASK, worktree.as_mut()).await?;
        }
        if changed && !self.has_cases() { self.verify().await } else { Ok(()) }
    }

    pub fn free_slot(&self) -> String {
        self.slot_besides(&BTreeSet::new())
    }

    fn slot_besides(&self, lent: &BTreeSet<String>) -> String {
        let taken: BTreeSet<_> =
            self.read(|state| state.units.values().filter_map(|unit| unit.slot.clone()).collect());
        (1..=taken.len() + lent.len() + 1)
            .map(|number| number.to_string())
            .find(|name| !taken.contains(name) && !lent.contains(name))
            .unwrap_or_default()
    }

    /// Begins a unit, unless an earlier session did, and gives its worktree if it needs one.
    pub fn begin(&self, tasks: &[&str], post: &str, floor: &mut Floor) -> Result<Option<Worktree>> {
        let unit = tasks[0];
        let slot = match self.read(|state| state.units.get(unit).map(|unit| unit.slot.clone())) {
            Some(slot) => slot,
            None => {
                let unfilled = || Error::unexpected(format!("no agent is enrolled as `{post}`"));
                let role = self.desk.staff(post).next().ok_or_else(unfilled)?.identity.role;
                let writes = role.writes() != Writes::Nothing;
                let looks = |it: &Member| it.grant.history || !it.grant.read.is_empty();
                let any = || self.desk.staff(post).any(looks);
                let reads = *floor.reads.entry(post.into()).or_insert_with(any);
                let slot = (writes || reads).then(|| self.slot_besides(&floor.lent));
                let is_reviewed =
                    writes && tasks.iter().any(|id| self.task(id).is_none_or(|it| !it.unreviewed));
                // The tester has no task text for a spec reviewer to check against.
                let reviews = |stage: &&Stage| {
                    is_reviewed && (unit != TESTER_TASK || stage.role != Role::SpecReviewer)
                };
                // A worktree is an effect, and comes after the event that names it.
                let record = if slot.is_some() { Recorder::record } else { Recorder::note };
                record(
                    &self.desk.recorder,
                    Event::Begun {
                        unit: unit.into(),
                        tasks: tasks.iter().map(|&task| task.into()).collect(),
                        role,
                        stages: self.stages.iter().filter(reviews).cloned().collect(),
                        base: self.read(|state| state.tip.clone()),
                        slot: slot.clone(),
                    },
                )?;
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
                .diffs()
                .paths(&earlier.commit, &tip)?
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

    pub async fn conclude(&self, mut stop: Option<Stop>) -> Result<Summary> {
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
        let tree = repo.trees().edit(&tip, &files)?;
        let commit =
            repo.commit(&tree, &tip, &format!("iter {}: journal and stats", desk.id)).await?;
        desk.recorder.advance(repo, Event::Kept { commit })
    }
}
