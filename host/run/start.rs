//! Starts or continues an iteration. All that can be refused is checked before anything changes.

use std::sync::Arc;

use super::{
    opening::{record_sequel, record_start, session_notes, today},
    resume,
};
use crate::{
    agents::{Post, Roster},
    cluster::Address,
    config::seconds,
    context::Host,
    error::{Error, Result},
    events::{Group, Role, Session, Source, Stage, Work, Writes},
    git::{Slot, StartPoint},
    records::{self, Summary},
    runtime::Engine,
    sandbox,
    session::{Budget, Desk, KILL_AFTER_EVENT, Kit, Recorder, refuse_checked_out},
    state::{Ending, State},
    store::IterId,
    work::{
        Input, findings,
        input::{self, Loaded},
    },
};

const MOST_JOBS: usize = 10_000;
/// Without `--jobs`, when there are workers.
const CLUSTER_JOBS: usize = 16;

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub iter: Option<String>,
    pub base: Option<String>,
    pub jobs: Option<usize>,
    pub group: Option<Group>,
    pub offline: bool,
    pub no_network: bool,
    /// `NAME=VALUE`, for a workflow.
    pub params: Vec<String>,
    /// `NAME=VALUE`.
    pub limits: Vec<String>,
    pub unsandboxed: bool,
    pub allow_setup: bool,
    pub allow_new_dependencies: bool,
    pub answer: Option<String>,
    pub done: Vec<String>,
    pub skip: Vec<String>,
    /// Steps go to the workers at this server.
    pub nats: Option<Address>,
    /// They no longer do.
    pub local: bool,
}

impl Host {
    /// Runs an iteration as far as it will go.
    pub async fn run(&self, input: Input, options: &Options) -> Result<Summary> {
        let (repo, store) = (self.repo()?, self.store()?);
        let given = match &input {
            Input::File { path, range, dialect } => {
                Some(input::load_file(self, path, range.as_deref(), *dialect, options)?)
            }
            Input::BuiltIn { name, workflow } => {
                Some(input::load_built_in(self, name, workflow, options)?)
            }
            Input::Mini { red_test, cause, constraint } => {
                Some(input::load_mini(self, red_test, cause, constraint.as_deref())?)
            }
            Input::Findings(work) => Some(findings::load(work)),
            Input::Task { .. } | Input::Again => None,
        };
        let id = options.iter.as_deref().map(IterId::parse).transpose()?;
        let id = id
            .or_else(|| given.as_ref()?.id.clone())
            .ok_or_else(|| Error::input("the iteration has no id", "give one with --iter"))?;
        let _owner = store.own(&id).await?;
        let named = options.iter.is_some() || given.as_ref().is_some_and(|loaded| loaded.named);
        let earlier = self.earlier(&id, given.as_ref().map(|loaded| &loaded.work), named)?;

        // A resumed run keeps what it started with. A new `run` takes today's configuration.
        let inherited = earlier.as_ref().filter(|_| given.is_none()).map(|state| &*state.session);
        let jobs = options.jobs.or(given.as_ref().and_then(|loaded| loaded.jobs));
        let mut session = self.session(&Options { jobs, ..options.clone() }, inherited)?;
        let Loaded { mut work, doubts, .. } = match (given, &earlier) {
            (None, Some(state)) => input::reload(self, &state.work)?,
            (given, _) => given.unwrap_or_default(),
        };
        if inherited.is_none() {
            work.group = options.group.unwrap_or(self.config.review.group);
        }
        if work.untested {
            session.project.test = None;
        }
        let remarks = resume::carry_over(&mut work, earlier.as_ref(), &input)?;
        let choices = resume::choices(options, &work, earlier.as_ref())?;
        if let Some(state) = earlier.as_ref().filter(|state| resume::is_complete(state, &work))
            && repo.refs().read(&id.branch_ref())?.as_ref() == Some(&state.tip)
        {
            // The last session may have died before it removed them.
            _ = Slot::remove(&self.slots(&id)?);
            return Ok(Summary::new(state, None));
        }

        let (mut kit, stages) = self.equip(&id, &mut work, &mut session, options)?;
        repo.check_identity().await?;
        refuse_checked_out(repo, &format!("iter/{id}"))?;
        let point = match &earlier {
            Some(_) => None,
            None => Some(self.start_point(&id, options).await?),
        };
        let start = point.as_ref().map(|it| &it.commit).or(earlier.as_ref().map(|it| &it.start));
        kit.site = self.site(&id, start.map_or("", String::as_str), &session, options).await?;
        if self.around.interrupt.is_cancelled() {
            return Err(Error::interrupted());
        }
        let moved =
            earlier.as_ref().map(|state| resume::inspect_branch(repo, &id, state)).transpose()?;
        let guard = store.guard(&id);
        sandbox::wait_until_idle(&guard, seconds(session.limits.git_seconds)).await?;

        let slots = self.slots(&id)?;
        if point.is_some() {
            Slot::remove(&slots)?;
            store.has(&id).then(|| store.retire(&id)).transpose()?;
        }
        let mut recorder =
            Recorder::open(&store.folder(&id), self.secrets(), Arc::clone(&self.around.observer))?;
        // With workers, every answer leaves the process. And a test must be able to end the log
        // after any event.
        if session.nats.is_some() || self.variable(KILL_AFTER_EVENT).is_some() {
            recorder.may_wait = 0;
        }
        let desk = Desk {
            id,
            recorder,
            session: Arc::new(session),
            kit,
            budget: Budget::default(),
            slots,
            guard,
        };
        let about_session = session_notes(&desk.session, &work, earlier.as_ref());
        let notes = [doubts, remarks, about_session].concat();
        match point {
            Some(point) => record_start(&desk, point, work, notes)?,
            None => record_sequel(&desk, work, &stages, notes).await?,
        }
        resume::settle_branch(&desk, moved.unwrap_or_default())?;
        resume::decide(&desk, choices).await?;
        self.see_through(desk, stages, options).await
    }

    /// The state of the iteration with this id, if it can be continued.
    fn earlier(&self, id: &IterId, work: Option<&Work>, named: bool) -> Result<Option<State>> {
        let branch = self.repo()?.refs().read(&id.branch_ref())?;
        let state = self.store()?.has(id).then(|| self.state(id)).transpose()?;
        let taken = |why: &str| {
            Err(Error::input(format!("iteration `{id}` {why}"), "choose another id with --iter"))
        };
        match (state, work) {
            (Some(state), _) if state.ending == Ending::Merged => taken("is already merged"),
            (Some(state), _) if state.merge.as_ref().is_some_and(|merge| merge.landing) => {
                let fix = format!("complete that with `triumvir resume {id}`");
                Err(Error::input(format!("iteration `{id}` is being merged"), fix))
            }
            (Some(state), None) if state.ending == Ending::Discarded => Err(Error::input(
                format!("iteration `{id}` was discarded"),
                "`triumvir run` starts it afresh",
            )),
            (Some(state), None)
                if state.work.tasks.is_empty() && state.work.source == Source::Single =>
            {
                Err(Error::input(
                    format!("the log of iteration `{id}` has lost its plan"),
                    "give the same `triumvir run` command again",
                ))
            }
            (Some(state), Some(_)) if branch.is_none() && state.ending != Ending::Open => Ok(None),
            (Some(state), Some(work))
                if !named
                    && !state.work.tasks.is_empty()
                    && !work.source.is_same_as(&state.work.source) =>
            {
                taken("was started from something else")
            }
            (Some(state), Some(work))
                if state.ending != Ending::Discarded
                    && !state.work.tasks.is_empty()
                    && !work.has_same_params(&state.work) =>
            {
                taken("was started with other parameters or files")
            }
            (Some(state), _) if state.ending != Ending::Discarded => Ok(Some(state)),
            _ if branch.is_some() => {
                taken("has a branch already, and this clone has no record of it")
            }
            _ => Ok(None),
        }
    }

    pub fn session(&self, options: &Options, inherited: Option<&Session>) -> Result<Session> {
        let nats = options.nats.as_ref().map(Address::to_string);
        let nats = nats.or_else(|| inherited?.nats.clone()).filter(|_| !options.local);
        let before = inherited.filter(|it| it.nats.is_some() == nats.is_some()).map(|it| it.jobs);
        let jobs = options.jobs.or(before).unwrap_or(if nats.is_some() { CLUSTER_JOBS } else { 1 });
        if !(1..=MOST_JOBS).contains(&jobs) {
            return Err(Error::input(format!("--jobs is {jobs}"), format!("use 1 to {MOST_JOBS}")));
        }
        let limit_flags =
            [inherited.map_or(&[][..], |session| &session.limit_flags), &options.limits].concat();
        let no_network = options.no_network || inherited.is_some_and(|session| session.no_network);
        let mut project = inherited.map_or(&self.config.project, |it| &it.project).clone();
        project.setup.take_if(|_| no_network);
        Ok(Session {
            host: env!("CARGO_PKG_VERSION").into(),
            project,
            no_network,
            stages: inherited.map_or(&self.config.review.stages, |session| &session.stages).clone(),
            limits: self.config.limits.with_flags(&limit_flags)?,
            limit_flags,
            config: self.around.config_file.as_ref().map(|path| path.to_string_lossy().into()),
            jobs,
            nats,
            offline: options.offline || inherited.is_some_and(|session| session.offline),
            ..Session::default()
        })
    }

    /// Enrols every agent that the work can need, and gets the sandbox and the consent to setup.
    fn equip(
        &self,
        id: &IterId,
        work: &mut Work,
        session: &mut Session,
        options: &Options,
    ) -> Result<(Kit, Vec<Stage>)> {
        let engine = Engine::for_guests(&self.around.dirs.cache, session.jobs)?;
        let mut roster = Roster::on(engine.into(), self, &session.project, session.offline)?;
        roster.for_workers = session.nats.is_some();
        roster.fill_for(work)?;
        let writes = roster.posts.values().any(|(role, _)| role.writes() != Writes::Nothing);
        let mut stages = Vec::new();
        if writes {
            for agent in &session.stages {
                stages.push(Stage { agent: agent.clone(), role: roster.fill(agent, Post::Stage)? });
            }
            if !work.untested && !matches!(work.source, Source::Single | Source::Findings { .. }) {
                roster.fill(Role::Tester.name(), Post::Task)?;
            }
        }
        if session.limits.dollars.is_some() {
            roster.check_prices()?;
        }
        session.models = roster.models();
        session.posts = roster.contested(id)?;
        let mut kit = Kit::new(self, roster.members)?;
        session.agents = kit
            .members
            .iter()
            .map(|(name, member)| (name.clone(), member.identity.clone()))
            .collect();
        let proves = work.tasks.iter().any(|task| !task.proofs.is_empty());
        if writes || proves || kit.members.values().any(|member| member.grant.exec) {
            self.equip_for_commands(&mut kit, session, options)?;
        }
        kit.sandbox.iter().filter(|_| proves).try_for_each(crate::proof::require)?;
        Ok((kit, stages))
    }

    pub fn equip_for_commands(
        &self,
        kit: &mut Kit,
        session: &mut Session,
        options: &Options,
    ) -> Result<()> {
        let sandbox = kit.sandbox.insert(self.sandbox(options.unsandboxed)?);
        session.protection = Some(sandbox.protection());
        let allow = |command| {
            self.allow_setup(command, options.allow_setup, options.allow_new_dependencies)
        };
        kit.setup = session.project.setup.as_deref().map(allow).transpose()?;
        Ok(())
    }

    async fn start_point(&self, id: &IterId, options: &Options) -> Result<StartPoint> {
        let repo = self.repo()?;
        let base = options.base.clone().or_else(|| self.config.project.base.clone());
        let base = base.map_or_else(|| repo.branches().default(), Ok)?;
        let point = tokio::select! {
            point = repo.branches().start_point(&base, !options.no_network) => point?,
            () = self.around.interrupt.cancelled() => return Err(Error::interrupted()),
        };
        repo.submodules().check(&point.commit).await?;
        // Another clone may have merged an iteration with this id today.
        let journal = records::journal_of(&self.config.project, &today(), &id.to_string());
        if !matches!(repo.trees().read_file(&point.commit, &journal, 0), Ok(None)) {
            let message = format!("{base} already has the journal {journal}");
            return Err(Error::input(message, "choose another id with --iter"));
        }
        Ok(point)
    }
}
