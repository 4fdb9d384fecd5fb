//! One of a worker's jobs at a time: claims a step, gets ready for it, and cleans up after it.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use super::{
    Worker, enrol, step,
    uplink::{Uplink, ask_only},
};
use crate::{
    cluster::{DrawnTicket, Link},
    config::{Project, seconds},
    error::{Doing, Error, Result},
    events::Role,
    executors::workers::{Ask, Job, Work},
    git::Slot,
    sandbox,
    session::{Recorder, Resources, Session, SessionSettings, SetupGrant, check_agent},
    store::IterId,
    text,
    web::Network,
};

/// A slot keeps the worktrees of this many runs, with what their builds have made.
const KEPT_RUNS: usize = 3;
const PAUSE_AFTER_TROUBLE: Duration = Duration::from_secs(5);
/// The worktree of a step that must see nothing which an earlier one left.
const CLEAN: &str = "clean";

pub struct WorkerSlot {
    worker: Arc<Worker>,
    number: usize,
    folder: PathBuf,
    /// The agents of the last step's run, and the terms that they were enrolled on.
    resources: Option<((String, Project, bool), Resources)>,
}

impl WorkerSlot {
    pub fn new(worker: Arc<Worker>, number: usize) -> Self {
        let folder = worker.folder.join("benches").join(number.to_string());
        Self { worker, number, folder, resources: None }
    }

    /// Ends only when the worker is interrupted.
    pub async fn serve(mut self) {
        let worker = Arc::clone(&self.worker);
        let interrupt = &worker.host.env.interrupt;
        while let Some(drawn) = interrupt.run_until_cancelled(DrawnTicket::wait(&worker.nats)).await
        {
            if let Err(error) = async { self.take(drawn?).await }.await {
                worker.say(&format!("trouble: {error}"));
                interrupt.run_until_cancelled(tokio::time::sleep(PAUSE_AFTER_TROUBLE)).await;
            }
        }
    }

    async fn take(&mut self, drawn: DrawnTicket) -> Result<()> {
        let worker = Arc::clone(&self.worker);
        let (run, repository) = (drawn.run().to_owned(), drawn.repository().to_owned());
        let link = Arc::new(Link::open(&worker.nats, drawn, &worker.options.name).await?);
        let number = self.number;
        let attempt = async {
            let Err(error) = self.attempt(&run, &repository, &link).await else {
                worker.tally.lock().finished += 1;
                return "done".to_owned();
            };
            let reason = error.fix().map_or(error.to_string(), |fix| format!("{error}; {fix}"));
            let reason = worker.host.secrets().redact(&reason).into_owned();
            let what = worker.tally.lock().busy.remove(&number).unwrap_or_else(|| "a step".into());
            worker.say(&format!("{what}: declined: {reason}"));
            _ = ask_only::<()>(&link, Ask::Decline { reason }).await;
            String::new()
        };
        let ending = tokio::select! {
            biased;
            ending = attempt => ending,
            () = link.cut.cancelled() => "called off".into(),
            () = worker.host.env.interrupt.cancelled() => {
                link.leave().await;
                "given back".into()
            }
        };
        let what = worker.tally.lock().busy.remove(&number);
        what.inspect(|what| worker.say(&format!("{what}: {ending}")));
        Ok(())
    }

    /// An error means that the step is for another worker.
    async fn attempt(&mut self, run: &str, repository: &str, link: &Arc<Link>) -> Result<()> {
        let worker = Arc::clone(&self.worker);
        let job: Job = ask_only(link, Ask::Claim).await?.value;
        let role = match &job.work {
            Work::Dispatch(dispatch) => Some(dispatch.agent.role),
            Work::Check { .. } => None,
        };
        let what = format!("{} [{}] {}", job.iter, job.unit, role.map_or("tests", Role::name));
        worker.say(&what);
        worker.tally.lock().busy.insert(self.number, text::short(&what, 200));

        let (log, guard) = (self.folder.join("log"), self.folder.join("guard"));
        // A command of a step that was called off may still be ending.
        sandbox::wait_until_idle(&guard, seconds(worker.limits.git_seconds)).await?;
        let slots = self.slots_of(run)?;
        Slot::remove(&slots.join(CLEAN))?;
        Slot::remove(&log)?;
        let terms = (run.to_owned(), job.project.clone(), job.offline);
        let mut resources = match self.resources.take() {
            Some((known, resources)) if known == terms => resources,
            _ => Resources::new(&worker.host, Default::default())?,
        };
        self.equip(&mut resources, &job, link).await?;
        resources.repo = Ok(worker.mirror(repository, &job, link).await?);

        let slot = if role == Some(Role::Warden) { CLEAN } else { "work" };
        let files = job.files.as_ref().filter(|_| role.is_some_and(|it| it.may_write()));
        let author = files.map(|files| (slots.join(slot), files.commit.clone()));
        let (uplink, observer) = Uplink::new(Arc::clone(link), author);
        let uplink = Arc::new(uplink);
        resources.coordinator = Some(uplink.clone());
        let settings = SessionSettings {
            project: Project { copy: Vec::new(), ..job.project.clone() },
            limits: worker.limits.within(&job.limits),
            checks: job.checks.clone(),
            services: job.services.clone(),
            jobs: 1,
            offline: job.offline,
            no_network: job.no_network,
            protection: Some(worker.sandbox.protection()),
            ..SessionSettings::default()
        };
        let secrets = worker.host.secrets();
        step::write_past(&log, &job, &secrets)?;
        let (id, recorder) = (IterId::parse(&job.iter)?, Recorder::open(&log, secrets, observer)?);
        let mut session = Session::new(id, recorder, settings, resources, slots, guard);
        let sent = step::carry_out(&session, &uplink, &job, slot).await;
        session.resources.coordinator = None;
        self.resources = Some((terms, session.resources));
        sent
    }

    /// Adds what the step needs, as far as this worker's user allows it.
    async fn equip(&self, resources: &mut Resources, job: &Job, link: &Link) -> Result<()> {
        let (worker, options) = (&self.worker, &self.worker.options);
        let setup = job.project.setup.as_deref().filter(|_| job.files.is_some());
        if let Some(command) = setup.filter(|_| !options.allow_setup) {
            return Err(Error::input(
                format!("the setup command `{}` would have the network", text::short(command, 200)),
                "start the worker with --allow-setup",
            ));
        }
        let new_dependencies = job.new_dependencies && options.allow_new_dependencies;
        let config = &worker.host.config;
        let [own, theirs] = [&config.setup.network, &job.setup_network]
            .map(|it| it.clone().unwrap_or(Network::Whole));
        let grant = |command| SetupGrant::once(command, own.within(&theirs));
        resources.setup = setup.map(grant);
        resources.setup.iter_mut().for_each(|grant| grant.new_dependencies = new_dependencies);
        resources.check_networks = config.check_networks();
        resources.sandbox.get_or_insert_with(|| worker.sandbox.clone());
        if let Work::Dispatch(wanted) = &job.work {
            let known = resources.agents.get(&wanted.agent.name);
            if known.is_none_or(|agent| enrol::check_same(agent, wanted).is_err()) {
                let agent = worker.enrol(job, wanted, link).await?;
                check_agent(&worker.sandbox, &agent)?;
                resources.agents.insert(wanted.agent.name.clone(), agent);
            }
        }
        resources.check_reach()
    }

    /// The folder of a run's worktrees. Those of the runs that were here longest ago make room.
    fn slots_of(&self, run: &str) -> Result<PathBuf> {
        let (runs, action) = (self.folder.join("runs"), "make room for a run");
        let own = runs.join(run);
        crate::files::make_private_folder(&own)?;
        fs::File::open(&own)
            .and_then(|it| it.set_modified(std::time::SystemTime::now()))
            .doing(action)?;
        let mut others: Vec<_> =
            fs::read_dir(&runs).doing(action)?.flatten().map(|it| it.path()).collect();
        others.retain(|folder| *folder != own);
        others.sort_by_cached_key(|folder| folder.metadata().and_then(|it| it.modified()).ok());
        others.iter().rev().skip(KEPT_RUNS - 1).try_for_each(|folder| Slot::remove(folder))?;
        Ok(own)
    }
}
