//! `triumvir worker`: a few slots, each of which takes one step after another from the queue.

mod enrol;
mod mirror;
mod slot;
mod step;
mod uplink;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::{
    cluster::{Address, Nats, Presence},
    config::Limits,
    context::{Environment, HostContext},
    error::{Doing, Error, Result},
    files,
    runtime::Engine,
    sandbox::Sandbox,
    store::{Lock, Store},
    text,
};
use mirror::Mirrors;
use slot::WorkerSlot;

const LONGEST_NAME: usize = 80;

pub struct WorkerOptions {
    pub address: Address,
    pub name: String,
    pub jobs: usize,
    /// `NAME=VALUE`.
    pub limits: Vec<String>,
    pub allow_setup: bool,
    pub allow_new_dependencies: bool,
    pub allow_plugins: bool,
    pub unsandboxed: bool,
    /// Gets each line of progress.
    pub say: Arc<dyn Fn(&str) + Send + Sync>,
}

struct Worker {
    options: WorkerOptions,
    host: HostContext,
    nats: Nats,
    limits: Limits,
    sandbox: Sandbox,
    engine: Arc<Engine>,
    /// No other process uses it.
    folder: PathBuf,
    mirrors: Mirrors,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    /// What each busy slot is doing.
    busy: BTreeMap<usize, String>,
    finished: u64,
}

/// Works until it is interrupted.
pub async fn work(env: Environment, options: WorkerOptions) -> Result<()> {
    let name = &options.name;
    if name.trim().is_empty() || name.len() > LONGEST_NAME || text::line(name) != *name {
        let fix = format!("give --name one line of up to {LONGEST_NAME} bytes");
        return Err(Error::input("that cannot be a worker's name", fix));
    }
    let (folder, _lock) = claim_folder(&env).await?;
    // The folder that it was started in has no say.
    let host = HostContext::open(Environment { folder: folder.clone(), ..env })?;
    let limits = host.config.limits.with_flags(&options.limits)?;
    let sandbox = host.sandbox(options.unsandboxed)?.shared_by(options.jobs);
    let engine = host.env.engine(1, &limits)?.into();
    let nats = Nats::connect(options.address.clone(), &host.env.vars).await?;
    let (mirrors, tally) = Default::default();
    let worker =
        Arc::new(Worker { options, host, nats, limits, sandbox, engine, folder, mirrors, tally });

    let attending = Arc::clone(&worker);
    let _roll = worker.nats.attend(move || attending.presence()).await?;
    let WorkerOptions { name, address, jobs, .. } = &worker.options;
    worker
        .say(&format!("worker {name} takes {} at once from {address}", text::count(*jobs, "step")));
    let mut slots = JoinSet::new();
    for number in 1..=*jobs {
        slots.spawn(WorkerSlot::new(Arc::clone(&worker), number).serve());
    }
    while let Some(ended) = worker.nats.unless_denied(slots.join_next()).await? {
        ended.doing("keep a slot at work")?;
    }
    worker.nats.flush().await;
    Ok(())
}

/// The first folder that no other worker has, so that a restarted one finds its commits again.
async fn claim_folder(env: &Environment) -> Result<(PathBuf, Lock)> {
    let mut number = 0;
    loop {
        number += 1;
        let folder = env.dirs.work.join("workers").join(number.to_string());
        files::make_private_folder(&folder)?;
        if let Some(lock) = Store::new(&folder).lock("worker", Duration::ZERO).await? {
            return Ok((folder, lock));
        }
    }
}

impl Worker {
    fn say(&self, line: &str) {
        (self.options.say)(&self.host.secrets().redact(&text::line(line)));
    }

    fn presence(&self) -> Presence {
        let (WorkerOptions { name, jobs, .. }, tally) = (&self.options, self.tally.lock());
        let (busy, finished) = (tally.busy.values().cloned().collect(), tally.finished);
        Presence { name: name.clone(), jobs: *jobs, busy, finished, ..Presence::default() }
    }
}
