//! Carries one unit from its first dispatch to the branch.

mod ahead;
mod brief;
pub mod candidate;
mod case_brief;
mod consult;
mod evidence;
mod guidance;
mod handover;
pub mod hooks;
mod join;
mod left_out;
pub mod litter;
mod queue;
mod seats;
mod tasks;
mod ticks;
mod unit;

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use crate::{
    checks::{self, Candidate, Evidence, scope::Change},
    error::Result,
    events::{Stage, Task, Work},
    executors::Executor,
    records,
    session::{Session, Stopping, Worktree},
    state::{Case, State},
    work::Guidance,
};
pub use ahead::{Ground, ground_for};
pub use consult::{checkout, furnish};
pub use evidence::add_evidence;
pub use join::batch_joined;
pub use queue::Carried;
use queue::Queue;
use seats::Seats;
use tasks::Tasks;
pub use ticks::Ticks;
pub use unit::{carry, skipped_stage};

/// All that the steps of a session's units work with.
pub struct Pipeline {
    pub session: Session,
    executor: Arc<dyn Executor>,
    /// As the session found it. `tasks` also has those that were added since.
    pub work: Arc<Work>,
    pub tasks: Tasks,
    pub seats: Seats,
    pub stages: Vec<Stage>,
    pub queue: Queue,
    /// As the start has it, found once.
    guidance: OnceLock<Result<Guidance>>,
}

impl Pipeline {
    pub fn new(session: Session, executor: Arc<dyn Executor>, stages: Vec<Stage>) -> Arc<Self> {
        let work = session.recorder.read(|state| Arc::clone(&state.work));
        let (tasks, seats) = (Tasks::new(Arc::clone(&work)), Seats::new(&session.settings));
        let (queue, guidance) = Default::default();
        Arc::new(Self { session, executor, work, tasks, seats, stages, queue, guidance })
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        self.session.recorder.read(look)
    }

    /// The tester has none.
    pub fn task(&self, id: &str) -> Option<&Task> {
        self.tasks.at(self.tasks.position(id)?)
    }

    pub fn free_slot(&self) -> String {
        self.slot_besides(&BTreeSet::new())
    }

    pub fn slot_besides(&self, lent: &BTreeSet<String>) -> String {
        let taken: BTreeSet<_> =
            self.read(|state| state.units.values().filter_map(|unit| unit.slot.clone()).collect());
        (1..=taken.len() + lent.len() + 1)
            .map(|number| number.to_string())
            .find(|name| !taken.contains(name) && !lent.contains(name))
            .unwrap_or_default()
    }

    /// The stage that reviews the whole branch: one that is for all paths, or else for some of its.
    pub fn quality_reviewer(&self) -> Option<&str> {
        let (start, head) = self.read(|state| (state.start.clone(), state.head.clone()));
        let skip = |stage| Change::new(&self.session, &start, &head)?.skips_stage(stage);
        let stages = self.stages.iter().filter(|stage| stage.role.reviews_quality());
        let stages = stages.map(|it| &*it.agent).filter(|it| !matches!(skip(it), Ok(Some(_))));
        stages.min_by_key(|stage| self.session.settings.stage_paths.contains_key(*stage))
    }

    pub fn has_cases(&self) -> bool {
        self.read(|state| !state.docket.is_clear())
    }

    pub fn is_held(&self) -> bool {
        self.read(|state| state.docket.is_held())
    }

    pub fn case(&self, name: &str) -> Option<Case> {
        self.read(|state| state.docket.case(name).cloned())
    }

    pub fn title(&self, task: &str) -> String {
        let unplanned = || self.read(|state| records::task_title(state, task));
        self.task(task).map_or_else(unplanned, |task| task.title.clone())
    }

    pub fn subject(&self, task: &str) -> String {
        commit_subject(&self.session, task, &self.title(task))
    }

    /// Has the executor run a check for `unit`, unless it has nothing to run.
    async fn check(
        &self,
        unit: &str,
        check: &str,
        worktree: &mut Worktree,
        candidate: &Candidate,
    ) -> Stopping<Evidence> {
        let (session, check) = (&self.session, checks::find(&self.session, check)?);
        match checks::passed_over(session, check, candidate)? {
            None => self.executor.check(session, unit, check, worktree, candidate).await,
            Some(record) => Ok(record.into()),
        }
    }

    pub fn ticks(&self) -> Result<Ticks<'_>> {
        Ok(Ticks { repo: self.session.repo()?, work: &self.work })
    }
}

fn commit_subject(session: &Session, task: &str, title: &str) -> String {
    let kind = session.recorder.read(|state| records::commit_type(state, task));
    session.subject(Some(task), kind, title)
}
