//! `triumvir worker`: a few benches, each of which takes one step after another from the queue.

mod enrol;
mod mirror;
mod slot;
mod step;
mod uplink;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::task::JoinSet;

use crate::{
    cluster::{Address, Nats, Presence},
    config::Limits,
    context::{Host, Surroundings},
    error::{Doing, Error, Result},
    files,
    runtime::Engine,
    sandbox::Sandbox,
    store::{Lock, Store},
    text,
};
use mirror::Mirrors;
use slot::Bench;
pub use uplink::Uplink;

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

pub struct Worker {
    pub options: WorkerOptions,
    pub host: Host,
    pub nats: Nats,
    pub limits: Limits,
    pub sandbox: Sandbox,
    pub engine: Arc<Engine>,
    /// No other process uses it.
    pub folder: PathBuf,
    pub mirrors: Mirrors,
    tally: Mutex<Tally>,
}

#[derive(Default)]
pub struct Tally {
    /// What each busy bench is doing.
    pub busy: BTreeMap<usize, String>,
    pub finished: u64,
}

/// Works until it is interrupted.
pub async fn work(around: Surroundings, options: WorkerOptions) -> Result<()> {
    let name = &options.name;
    if name.trim().is_empty() || name.len() > LONGEST_NAME || text::line(name) != *name {
        let fix = format!("give --name one line of up to {LONGEST_NAME} bytes");
        return Err(Error::input("that cannot be a worker's name", fix));
    }
    let (folder, _lock) = claim_folder(&around).await?;
    // The folder that it was started in has no say.
    let host = Host::open(Surroundings { folder: folder.clone(), ..around })?;
    let limits = host.config.limits.with_flags(&options.limits)?;
    let sandbox = host.sandbox(options.unsandboxed)?;
    let engine = Engine::new(&host.around.dirs.cache)?.into();
    let nats = Nats::connect(options.address.clone(), &host.around.env).await?;
    let (mirrors, tally) = Default::default();
    let worker =
        Arc::new(Worker { options, host, nats, limits, sandbox, engine, folder, mirrors, tally });

    let attending = Arc::clone(&worker);
    let _roll = worker.nats.attend(move || attending.presence()).await?;
    let WorkerOptions { name, address, jobs, .. } = &worker.options;
    worker
        .say(&format!("worker {name} takes {} at once from {address}", text::count(*jobs, "step")));
    let mut benches = JoinSet::new();
    for number in 1..=*jobs {
        benches.spawn(Bench::new(Arc::clone(&worker), number).serve());
    }
    while let Some(ended) = benches.join_next().await {
        ended.doing("keep a bench at work")?;
    }
    worker.nats.flush().await;
    Ok(())
}

/// The first folder that no other worker has, so that a restarted one finds its commits again.
async fn claim_folder(around: &Surroundings) -> Result<(PathBuf, Lock)> {
    let mut number = 0;
    loop {
        number += 1;
        let folder = around.dirs.state.join("workers").join(number.to_string());
        files::make_private_folder(&folder)?;
        if let Some(lock) = Store::new(&folder).lock("worker", Duration::ZERO).await? {
            return Ok((folder, lock));
        }
    }
}

impl Worker {
    pub fn say(&self, line: &str) {
        (self.options.say)(&self.host.secrets().redact(&text::line(line)));
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn presence(&self) -> Presence {
        let (WorkerOptions { name, jobs, .. }, tally) = (&self.options, self.tally());
        let (busy, finished) = (tally.busy.values().cloned().collect(), tally.finished);
        Presence { name: name.clone(), jobs: *jobs, busy, finished, ..Presence::default() }
    }
}
