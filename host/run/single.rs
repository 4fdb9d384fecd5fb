//! One agent on one task, outside any iteration. It can change nothing, and nothing is kept.

use std::sync::Arc;

use super::Options;
use crate::{
    agents::{Post, Roster},
    capabilities::Place,
    config::seconds,
    context::Host,
    error::{Doing, Error, Result},
    events::{
        Brief, Denial, Document, Event, Identity, Reason, Report, Role, Session, Stop, VERSION,
    },
    git::Slot,
    pipeline::standing,
    registry::Plugin,
    sandbox,
    session::{Budget, Desk, Kit, Recorder},
    state::Spending,
    store::IterId,
    work::title_of,
};

const UNIT: &str = "1";

#[derive(Default)]
pub struct Errand {
    /// A role, a plugin, or a name under `[agents]`.
    pub agent: String,
    pub task: String,
    /// Used in place of the installed plugin.
    pub plugin: Option<Plugin>,
    /// The commits before and after a change to look at. Otherwise the agent sees HEAD.
    pub change: Option<(String, String)>,
}

pub struct Reply {
    pub agent: Identity,
    pub answer: Result<Report, Stop>,
    pub denials: Vec<Denial>,
    pub spending: Spending,
    /// What the guest wrote to its standard streams.
    pub printed: String,
}

impl Host {
    pub async fn dispatch(&self, mut errand: Errand, options: &Options) -> Result<Reply> {
        if errand.plugin.is_none() {
            errand.agent = self.first_choice(&errand.agent)?.0;
        }
        let mut session = self.session(options, None)?;
        let mut roster = Roster::new(self, &session.project, session.offline)?;
        // A plugin under test may write, to a worktree that is then thrown away.
        roster.read_only = errand.plugin.is_none();
        match errand.plugin {
            Some(plugin) => roster.enrol_plugin(&errand.agent, plugin, Post::Task)?,
            None => drop(roster.enrol(&errand.agent, Post::Task)?),
        }
        if session.limits.dollars.is_some() {
            roster.check_prices()?;
        }
        session.models = roster.models();
        let mut kit = Kit::new(self, roster.members)?;
        let grant = kit.members[&errand.agent].grant.clone();
        if grant.exec {
            session.protection =
                Some(kit.sandbox.insert(self.sandbox(options.unsandboxed)?).protection());
        }
        let head = match (&errand.change, grant.history || !grant.read.is_empty()) {
            (_, false) => None,
            (Some((_, head)), _) => Some(head.clone()),
            (None, _) => self.repo()?.refs().resolve("HEAD")?,
        };

        let (desk, _scratch) = self.scratch_desk(session, kit, head.clone().unwrap_or_default())?;

        let mut printed = String::new();
        let answer = tokio::select! {
            answer = desk.run_errand(&errand.agent, &errand.task, errand.change, head, &mut printed) => answer,
            () = self.around.interrupt.cancelled() => Err(Stop::new(Reason::Interrupted, "", "")),
        };
        desk.clear().await?;
        if answer.as_ref().is_err_and(|stop| stop.reason == Reason::Interrupted) {
            return Err(Error::interrupted());
        }
        let (denials, spending) =
            desk.recorder.read(|state| (state.denials.clone(), state.spending));
        Ok(Reply {
            agent: desk.member(&errand.agent)?.identity.clone(),
            answer,
            denials,
            spending,
            printed,
        })
    }

    /// A desk for work that starts at `commit` and is not kept, and the folder that holds it.
    pub fn scratch_desk(
        &self,
        session: Session,
        kit: Kit,
        commit: String,
    ) -> Result<(Desk, tempfile::TempDir)> {
        let scratch = tempfile::tempdir().doing("create a temporary folder")?;
        let recorder =
            Recorder::open(scratch.path(), self.secrets(), Arc::clone(&self.around.observer))?;
        let date = String::new();
        recorder.record(Event::Started {
            version: VERSION,
            iter: String::new(),
            date,
            base: None,
            commit,
        })?;
        let (slots, guard) = (scratch.path().join("work"), scratch.path().join("guard"));
        let (id, budget) = (IterId::parse("dispatch")?, Budget::default());
        let desk =
            Desk { id, recorder, session: Arc::new(session.clone()), kit, budget, slots, guard };
        desk.record(Event::Opened { session: Box::new(session) })?;
        Ok((desk, scratch))
    }
}

impl Desk {
    /// Removes a scratch desk's worktrees, once no command is left in them.
    pub async fn clear(&self) -> Result<()> {
        sandbox::wait_until_idle(&self.guard, seconds(self.limits().git_seconds)).await?;
        Slot::remove(&self.slots)
    }

    pub async fn run_errand(
        &self,
        agent: &str,
        task: &str,
        change: Option<(String, String)>,
        head: Option<String>,
        printed: &mut String,
    ) -> Result<Report, Stop> {
        let (member, title) = (self.member(agent)?, title_of(task));
        let (tasks, base) = (vec![UNIT.into()], head.clone().unwrap_or_default());
        self.recorder.note(Event::Begun {
            unit: UNIT.into(),
            tasks,
            role: Role::Worker,
            stages: Vec::new(),
            base,
            slot: None,
        })?;
        let mut brief = Brief {
            mode: "single".into(),
            task_id: UNIT.into(),
            task_subject: title.clone(),
            change,
            ..Brief::default()
        };
        let mut worktree = None;
        if let Some(head) = &head {
            self.show(worktree.insert(self.open_worktree(UNIT)?), head, head).await?;
            brief.documents = standing(
                self.repo()?,
                brief.change.as_ref().map_or(head, |change| &change.0),
                self.project(),
            );
            brief.scene_set =
                "This is a question about the repository. Nothing that you change is kept.".into();
        }
        brief.documents.push(Document::new("task.md", "task", &title, task.into()));
        let started = self.start(UNIT, member, 1, brief, None)?;
        let place = worktree.as_mut().zip(head).map(|(worktree, head)| Place {
            worktree,
            head,
            ticked_plan: None,
        });
        let report = self.carry_out(started, member, place, printed).await?;
        report.ok_or_else(|| Error::unexpected("the dispatch has no report").into())
    }
}
