//! The walk over an event log: each event is checked against the state before it, then applied.

use std::{
    collections::{BTreeMap, HashMap, HashSet, hash_map::Entry},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::{Allowances, Checked, Halt, Recording, Replayed, calls::Playing, is_object_id};
use crate::{
    agents::LoadedAgent,
    context::{HostContext, Observer},
    error::{Doing, Error, Result},
    events::{Event, Grant, Identity, Record, Settings},
    executors::Local,
    git::Slot,
    pipeline::Pipeline,
    registry::{Plugin, Restriction, Terms},
    runtime::{Engine, Scope},
    sandbox::Sandbox,
    session::{
        Recorder, Resources, Session, SessionSettings, SetupGrant, Worktree, settings::recorded,
    },
    state::Unit,
    store::{self, Blobs},
    text,
    web::Network,
};

pub const GUARD: &str = "guard";

pub struct Walk<'h> {
    host: &'h HostContext,
    allowances: Allowances,
    engine: Engine,
    pub recording: Recording,
    pub blobs: Blobs,
    pub pipeline: Arc<Pipeline>,
    pub worktrees: Worktrees,
    /// The dispatches that have begun and not ended.
    pub playing: HashMap<u32, Playing>,
    /// The last saved ref of each unit.
    pub saved: HashMap<String, String>,
    /// The units whose worktree a command had changed in part when its dispatch was given up.
    pub unsettled: HashSet<String>,
    setup_failed: Arc<AtomicBool>,
    pub result: Replayed,
}

/// The scratch worktrees, under the names that they had in the run.
#[derive(Default)]
pub struct Worktrees(HashMap<String, Worktree>);

impl Worktrees {
    pub fn get(&mut self, session: &Session, slot: Option<&str>) -> Result<&mut Worktree> {
        let plain = |name: &&str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let name = slot.filter(plain).ok_or_else(|| damaged("it names no proper worktree"))?;
        Ok(match self.0.entry(name.into()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(new) => new.insert(Worktree::open(session, name)?),
        })
    }
}

pub fn damaged(why: impl std::fmt::Display) -> Error {
    Error::input(format!("the record is damaged: {why}"), "restore it, or export it again")
}

impl<'h> Walk<'h> {
    pub fn new(
        host: &'h HostContext,
        recording: Recording,
        scratch: &Path,
        allowances: Allowances,
    ) -> Result<Self> {
        let setup_failed = Arc::new(AtomicBool::new(false));
        let failed = Arc::clone(&setup_failed);
        let observer: Observer = Arc::new(move |event, _| {
            if let Event::SetUp { status, .. } = event {
                failed.fetch_or(*status != 0, Relaxed);
            }
        });
        let mut resources = Resources::new(host, BTreeMap::new())?;
        resources.repo = Ok(recording.repo.clone());
        let recorder = Recorder::open(&scratch.join("log"), host.secrets(), observer)?;
        let (id, slots, guard) = (recording.id.clone(), scratch.join("work"), scratch.join(GUARD));
        let session = Session::new(id, recorder, <_>::default(), resources, slots, guard);
        Ok(Self {
            host,
            allowances,
            engine: host.env.engine(1, &host.config.limits)?,
            blobs: Blobs::new(&recording.folder, host.secrets()),
            pipeline: Pipeline::new(session, Arc::new(Local), Vec::new()),
            worktrees: Worktrees::default(),
            playing: HashMap::new(),
            saved: HashMap::new(),
            unsettled: HashSet::new(),
            setup_failed,
            result: Replayed { iter: recording.id.to_string(), ..Replayed::default() },
            recording,
        })
    }

    pub async fn finish(mut self) -> Result<Replayed> {
        for (record, line) in store::records(&self.recording.folder)?.zip(1..) {
            let record = record?;
            if let Event::Opened { settings } = &record.event {
                self = self.open(settings, line)?;
            }
            let task = self.task_of(&record.event);
            match self.check(&record).await {
                Ok(()) => {}
                Err(Halt::Diverged(mut divergence)) => {
                    (divergence.line, divergence.task, divergence.hint) = (line, task, self.hint());
                    self.result.divergence = Some(*divergence);
                    break;
                }
                Err(Halt::Failed(error)) => return Err(error.prefixed(&format!("event {line}"))),
            }
            self.result.matched.events = line;
            // Setup runs when the scratch worktrees need it, and records its own events.
            if matches!(record.event, Event::SettingUp { .. } | Event::SetUp { .. }) {
                continue;
            }
            let replanned = matches!(record.event, Event::Planned { .. });
            let applied = self.pipeline.session.record(record.event);
            applied.map_err(|cause| damaged(format!("event {line}: {cause}")))?;
            self.pipeline.read(|state| self.pipeline.tasks.catch_up(&state.work));
            if replanned {
                self = self.with_session(|_| {})?;
            }
        }
        Ok(self.result)
    }

    async fn check(&mut self, record: &Record) -> Checked {
        match &record.event {
            Event::Started { commit, .. } | Event::Begun { base: commit, .. } => {
                self.need(commit)?
            }
            Event::Dispatched { dispatch, unit, agent, tree, carrier, beside } => {
                let place = self.enter(unit, tree.as_deref(), *beside).await?;
                self.dispatched(*dispatch, unit, agent, carrier, place, record.at)?;
            }
            Event::Called { dispatch, call, .. } => self.called(*dispatch, call).await?,
            Event::Returned { dispatch, answer, .. } => self.returned(*dispatch, answer).await?,
            Event::Reported { dispatch, report } => self.reported(*dispatch, report).await?,
            Event::Failed { dispatch, cause, error } => {
                self.failed(*dispatch, *cause, error).await?
            }
            Event::Staged { unit, tree, litter, .. } if !litter.is_empty() => {
                self.swept(unit, litter, tree)?
            }
            Event::Staged { unit, tree, .. } => self.staged(unit, tree).await?,
            Event::Hooked { unit, status, tree, .. } => self.hooked(unit, *status, tree).await?,
            Event::Committed { unit, commit, .. } => self.committed(unit, commit)?,
            Event::Rebased { unit, base, commits, tree, .. } => {
                self.rebased(unit, base, commits, tree)?
            }
            Event::Batched { members } => self.batched(members)?,
            Event::BatchTested { unit, check, tests } => {
                self.batch_tested(unit, check, tests).await?
            }
            Event::Baseline { check, tests, .. } => self.baseline(check, tests).await?,
            Event::Tested { unit, check, tests, .. } => self.tested(unit, check, tests).await?,
            Event::Skipped { unit, .. } => self.skipped(unit, &record.event)?,
            Event::Verified { check, tests } => self.verified(check, tests).await?,
            Event::ProofsChecked { proofs } => self.proved(proofs).await?,
            Event::Merging { proposal } if !is_object_id(&proposal.onto) => {
                return Err(damaged("a merge names no proper commit").into());
            }
            Event::Retested { check, tests } => self.retested(check, tests).await?,
            Event::Adopted { commit } => self
                .assume(format!("the caller's own commits, up to {}", text::abbreviated(commit))),
            Event::TookIn { theirs, .. } => {
                self.assume(format!("what others pushed, up to {}", text::abbreviated(theirs)))
            }
            Event::Saved { unit, reference } => {
                drop(self.saved.insert(unit.clone(), reference.clone()))
            }
            Event::Dropped { unit } => self.playing.retain(|_, playing| playing.unit != *unit),
            Event::Ended { stop: None, .. } => {
                self.worktrees.0.clear();
                Slot::remove(&self.pipeline.session.slots)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes on a recorded session's project and agents, on the caller's terms.
    fn open(mut self, stored: &Settings, line: usize) -> Result<Self> {
        let mut settings = recorded(stored)?;
        let mut confined = self.host.config.sandbox.clone();
        confined.network = Network::None;
        if self.recording.imported {
            settings.limits = self.host.config.limits.within(&settings.limits);
            settings.project.copy.clear();
            confined.write.clear();
            confined.env.clear();
        }
        let sandbox = match (&stored.protection, &self.pipeline.session.resources.sandbox) {
            (Some(_), None) => {
                Some(Sandbox::new(confined, self.allowances.unsandboxed, &self.host.env.vars)?)
            }
            _ => None,
        };
        let setup = settings.project.setup.as_deref().filter(|_| stored.protection.is_some());
        let setup = setup.map(|command| {
            SetupGrant::for_replay(self.host, command, self.allowances.setup_network)
        });
        let mut agents = BTreeMap::new();
        for (name, identity) in &settings.agents {
            // A session that was killed at once has stored no component, and dispatched none.
            if let Ok(bytes) = self.blobs.get_bytes(&identity.sha256) {
                agents.insert(name.clone(), self.agent(identity, bytes, &settings, line)?);
            }
        }
        self.worktrees.0.clear();
        self.with_session(|session| {
            session.resources.sandbox = session.resources.sandbox.take().or(sandbox);
            settings.protection = session.resources.sandbox.as_ref().map(Sandbox::protection);
            (session.settings, session.resources.setup) = (Arc::new(settings), setup);
            session.resources.agents.extend(agents);
        })
    }

    /// The grant comes from the component's manifest and the role. The record can only narrow it,
    /// as the user's consent may have.
    fn agent(
        &self,
        identity: &Identity,
        bytes: Vec<u8>,
        settings: &SessionSettings,
        line: usize,
    ) -> Result<LoadedAgent> {
        let catalog = self.host.env.imports.catalog;
        let plugin = Plugin::parse(catalog, &text::line(&identity.plugin), bytes.into())?;
        let recorded =
            plugin.manifest.asks().has(Grant::WRITE).then(|| self.grant_at(identity, line));
        let restriction = recorded.flatten().map(|grant| Restriction::to(&grant, Grant::WRITE));
        let allowed = restriction.unwrap_or_default().apply(&plugin.manifest);
        let grant = allowed.grant(Terms::widest(identity.role));
        Ok(LoadedAgent {
            identity: identity.clone(),
            scope: Scope::new(&identity.plugin, identity.role, &grant, &settings.project)?,
            compiled: self.engine.load(&plugin)?,
            plugin,
            grant,
            client: None,
            instructions: None,
            settings: Vec::new(),
            external: None,
            servers: BTreeMap::new(),
        })
    }

    /// What the agent had in its first dispatch after this line, or else in its last.
    fn grant_at(&self, identity: &Identity, from: usize) -> Option<Grant> {
        let (records, mut found) = (store::records(&self.recording.folder).ok()?, None);
        for (record, line) in records.map_while(Result::ok).zip(1..) {
            if let Event::Dispatched { agent, carrier, .. } = record.event
                && agent == *identity
            {
                found = Some(carrier);
                if line > from {
                    break;
                }
            }
        }
        Some(self.blobs.get(&found?).ok()?.grant)
    }

    /// A run fixes its session and its work, so a change to either takes a new one.
    fn with_session(self, change: impl FnOnce(&mut Session)) -> Result<Self> {
        let mut session =
            Arc::into_inner(self.pipeline).ok_or("it is in use").doing("renew the run")?.session;
        change(&mut session);
        Ok(Self { pipeline: Pipeline::new(session, Arc::new(Local), Vec::new()), ..self })
    }

    pub fn unit(&self, name: &str) -> Result<Unit> {
        let unit = self.pipeline.read(|state| state.units.get(name).cloned());
        unit.ok_or_else(|| damaged(format!("task `{name}` has not begun")))
    }

    /// Fails unless this is the id of a commit that is here. Only such ids are handed to git.
    pub fn need(&self, commit: &str) -> Result<()> {
        if !is_object_id(commit) {
            return Err(damaged(format!("`{}` is no commit id", text::short(commit, 80))));
        }
        self.recording.repo.refs().resolve(commit)?.map(drop).ok_or_else(|| {
            Error::input(
                format!("commit {commit} is no longer there"),
                "fetch it; the refs under refs/triumvir/ are what keeps a run's commits",
            )
        })
    }

    pub fn assume(&mut self, what: String) {
        if !self.result.assumed.contains(&what) {
            self.result.assumed.push(what);
        }
    }

    fn task_of(&self, event: &Event) -> Option<String> {
        let unit = match event {
            Event::Called { dispatch, .. }
            | Event::Returned { dispatch, .. }
            | Event::Reported { dispatch, .. }
            | Event::Failed { dispatch, .. } => &self.playing.get(dispatch)?.unit,
            Event::Dispatched { unit, .. }
            | Event::Staged { unit, .. }
            | Event::Hooked { unit, .. }
            | Event::Committed { unit, .. }
            | Event::Rebased { unit, .. }
            | Event::BatchTested { unit, .. }
            | Event::Skipped { unit, .. }
            | Event::Tested { unit, .. } => unit,
            Event::ProofsChecked { proofs } => return Some(proofs.task.clone()),
            _ => return None,
        };
        self.pipeline.read(|state| Some(state.units.get(unit)?.task().into()))
    }

    fn hint(&self) -> Option<String> {
        let command = self.pipeline.session.project().setup.as_deref();
        if let Some(command) =
            command.filter(|_| self.setup_failed.load(Relaxed) && !self.allowances.setup_network)
        {
            return Some(format!(
                "The setup command `{}` failed without the network. Pass --allow-setup to give it that.",
                text::line(command)
            ));
        }
        let (config, settings) = (&self.host.config, &self.pipeline.session.settings);
        let mut checks =
            config.check_networks().into_iter().filter(|it| settings.named(&it.0).is_some());
        let all = (config.sandbox.network != Network::None).then(|| "sandbox.network".into());
        let setting = checks.next().map(|(_, reach)| reach.setting).or(all)?;
        Some(format!("A replay gives no command a network, while `{setting}` gives one in a run."))
    }
}
