//! Where dispatches and checks run.

pub mod dispatch;
mod local;
pub mod workers;

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::{
    agents::LoadedAgent,
    capabilities::Place,
    checks::{Candidate, Check, Evidence},
    context::{HostContext, Options},
    error::Result,
    session::{Session, SessionSettings, Stopping, Worktree},
    store::IterId,
};
use dispatch::Started;
pub use local::Local;
use workers::WorkerPool;

/// Carries out the steps of the review loop that take time. Every executor records the same events.
pub trait Executor: Send + Sync {
    /// Whether it works in this machine's worktrees, which must then hold a step's files.
    fn is_local(&self) -> bool;

    /// Runs a unit's dispatch to its end, which is in the log.
    fn dispatch<'a>(
        &'a self,
        session: &'a Session,
        unit: &'a str,
        started: Started,
        agent: &'a LoadedAgent,
        place: Option<Place<'a>>,
    ) -> BoxFuture<'a, Stopping<()>>;

    fn check<'a>(
        &'a self,
        session: &'a Session,
        unit: &'a str,
        check: &'a dyn Check,
        worktree: &'a mut Worktree,
        candidate: &'a Candidate,
    ) -> BoxFuture<'a, Stopping<Evidence>>;
}

/// The executor that the settings ask for. The iteration began at `start`.
pub async fn choose(
    host: &HostContext,
    id: &IterId,
    start: &str,
    settings: &SessionSettings,
    options: &Options,
) -> Result<Arc<dyn Executor>> {
    Ok(match &settings.nats {
        Some(server) => {
            Arc::new(WorkerPool::connect(host, server, id, start, settings, options).await?)
        }
        None => Arc::new(Local),
    })
}
