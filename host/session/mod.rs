//! What every dispatch and command of one session shares.

mod beside;
mod budget;
pub mod consent;
mod coordinator;
mod holder;
mod lack;
mod notes;
mod recorder;
mod resources;
mod save;
mod scratch;
pub mod settings;
pub mod setup;
mod turn;
mod urgency;
mod wakers;
mod worktree;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use crate::{
    agents::LoadedAgent,
    config::{About, CommitType, Limits, Project, seconds},
    error::{Error, Result},
    events::{self, Bill, Cause, Denial, Event, Steer, Stop, Usage},
    git::Repo,
    model::Price,
    sandbox::{self, Sandbox},
    state::Note,
    store::IterId,
    web::Refusal,
    work::Skills,
};
pub use budget::{Budget, Promise, Reservation};
pub use consent::SetupGrant;
pub use coordinator::Coordinator;
pub use lack::Lack;
pub use notes::notes_for;
pub use recorder::{KILL_AFTER_EVENT, Recorder, refuse_checked_out};
pub use resources::{Resources, check_agent};
pub use scratch::Scratch;
pub use settings::settings_for;
pub use worktree::{Command, Serving, Worktree, failure, killed};

pub struct Session {
    pub id: IterId,
    pub recorder: Recorder,
    pub settings: Arc<SessionSettings>,
    pub resources: Resources,
    pub budget: Arc<Budget>,
    /// The folder of the worktrees.
    pub slots: PathBuf,
    /// Held by the sandbox while any command is alive.
    pub guard: PathBuf,
    skills: OnceLock<Result<Skills>>,
    /// Each with the iteration that it is from.
    earlier_notes: OnceLock<Vec<(String, Note)>>,
    carried: urgency::Carried,
}

impl Session {
    pub fn new(
        id: IterId,
        recorder: Recorder,
        settings: SessionSettings,
        resources: Resources,
        slots: PathBuf,
        guard: PathBuf,
    ) -> Self {
        let (settings, budget) = (Arc::new(settings), Arc::default());
        let (skills, earlier_notes, carried) = Default::default();
        Self {
            id,
            recorder,
            settings,
            resources,
            budget,
            slots,
            guard,
            skills,
            earlier_notes,
            carried,
        }
    }

    pub fn record(&self, event: Event) -> Result<()> {
        self.recorder.record(event)
    }

    pub fn repo(&self) -> Result<&Repo> {
        self.resources.repo.as_ref().map_err(Error::clone)
    }

    pub fn agent(&self, name: &str) -> Result<&LoadedAgent> {
        self.resources
            .agents
            .get(name)
            .ok_or_else(|| Error::unexpected(format!("agent `{name}` is not enrolled")))
    }

    pub fn sandbox(&self) -> Result<&Sandbox> {
        self.resources.sandbox.as_ref().ok_or_else(|| Error::unexpected("there is no sandbox"))
    }

    /// The user's own commit, on which the work builds.
    pub fn foundation(&self) -> String {
        self.recorder.read(|state| state.foundation().to_owned())
    }

    pub fn limits(&self) -> &Limits {
        &self.settings.limits
    }

    pub fn project(&self) -> &Project {
        &self.settings.project
    }

    /// What the check of this name runs. The host's own run the suite.
    pub fn command(&self, check: &str) -> Option<&str> {
        self.settings.named(check).or(self.project().test.as_deref())
    }

    /// The first line of a commit for the user's branch.
    pub fn subject(&self, task: Option<&str>, kind: CommitType, title: &str) -> String {
        let iter = &self.id.to_string();
        About { iter, task, kind, title }.subject(self.project().subject.as_ref())
    }

    /// The agents that can fill a post. They all have one role.
    pub fn staff(&self, post: &str) -> impl Iterator<Item = &LoadedAgent> + use<'_> {
        let (pool, agents) = (self.settings.posts.get(post), &self.resources.agents);
        let only = agents.get(post).filter(|_| pool.is_none());
        pool.into_iter().flatten().filter_map(|it| agents.get(&it.agent)).chain(only)
    }

    pub fn is_staffed(&self, post: &str) -> bool {
        self.staff(post).next().is_some()
    }

    /// Ends once no command of the session is alive.
    pub async fn wait_until_idle(&self) -> Result<()> {
        sandbox::wait_until_idle(&self.guard, seconds(self.limits().git_seconds)).await
    }

    /// Reserves the most that a model call can cost. On a worker, both budgets must allow it.
    /// Near a limit the reply is allowed less room, but never less than `least_output`.
    pub async fn reserve(
        &self,
        dispatch: u32,
        mut worst: Usage,
        least_output: u64,
        price: Option<Price>,
    ) -> Stopping<Reservation> {
        if let Some(coordinator) = &self.resources.coordinator {
            worst.output =
                worst.output.min(coordinator.reserve(self, worst).await?).max(least_output);
        }
        self.budget
            .reserve(&self.recorder, self.limits(), dispatch, worst, least_output, price)
            .await
    }

    /// Records what a dispatch's coding CLI has spent.
    pub async fn bill(&self, dispatch: u32, bill: Bill, held: Option<Reservation>) -> Result<()> {
        self.record(Event::Billed { dispatch, bill })?;
        self.settle(held).await
    }

    /// Follows the record of a bill, which must outlast a crash here and reach the coordinator.
    pub async fn settle(&self, held: Option<Reservation>) -> Result<()> {
        drop(held);
        self.recorder.sync()?;
        match &self.resources.coordinator {
            Some(coordinator) => coordinator.record(self).await,
            None => Ok(()),
        }
    }

    /// All that the caller has said to the task of this dispatch.
    pub async fn steers_for(&self, dispatch: u32) -> Result<Vec<Steer>> {
        match &self.resources.coordinator {
            Some(coordinator) => coordinator.steers(self).await,
            None => Ok(self.recorder.read(|state| state.steers_for(dispatch))),
        }
    }

    /// Records a denial for each host that the proxy refused to a command of `who`.
    pub fn record_refused(&self, dispatch: Option<u32>, who: &str, all: &[Refusal]) -> Result<()> {
        all.iter().try_for_each(|it| {
            let denial =
                Denial { plugin: who.into(), resource: it.resource(), setting: it.remedy() };
            self.record(Event::Denied { dispatch, denial })
        })
    }

    /// The skills of the user, and of the commit on which the work builds.
    pub fn skills(&self) -> Result<&Skills> {
        let find = || {
            let (repo, base) = (self.repo().ok(), self.foundation());
            let skills = Skills::find(
                repo.filter(|_| !base.is_empty()),
                &base,
                self.resources.home.as_deref(),
            )?;
            skills.notes.iter().try_for_each(|note| self.recorder.remark(note)).map(|()| skills)
        };
        self.skills.get_or_init(find).as_ref().map_err(Error::clone)
    }

    /// Ends an open dispatch so that another can start in its place.
    pub fn take_back(&self, dispatch: u32, why: &str) -> Result<()> {
        self.record(Event::Failed { dispatch, cause: Cause::TakenBack, error: why.into() })
    }
}

/// Why work on an iteration ends early. Any error is one, with the reason `infra`.
pub type Stopping<T> = Result<T, Stop>;

pub type SessionSettings = events::Settings<Project, Limits>;
