//! Sends dispatches and checks to workers.
//!
//! A worker runs the step with the same code, on a scratch log and a copy of the commits. Whenever
//! it needs the budget or the team, and at the end, it sends its new calls and answers together
//! with the files that they left. The coordinator checks and records both at once. So the log is
//! always one that a crash could have left, and any worker, or this machine, can resume from it.

mod job;
mod messages;
mod pool;
mod verifier;

use futures_util::future::BoxFuture;

use super::{Executor, dispatch::Started};
use crate::{
    agents::LoadedAgent,
    capabilities::{Effect, Place, effect},
    checks::{Candidate, Check, Evidence},
    error::Error,
    events::{Call, Event, Remote},
    session::{Session, Stopping, Worktree},
};
use job::{RemoteJob, Step};
pub use messages::{Ask, Dispatch, Ending, Entry, Files, Job, MOST_KNOWN, Request, Work};
pub(super) use pool::WorkerPool;
use verifier::CallVerifier;

/// Whether a call that has no answer yet can have left the files in doubt.
pub fn can_be_served_again(call: &Call) -> bool {
    effect(call) != Effect::Files
}

impl Executor for WorkerPool {
    fn is_local(&self) -> bool {
        false
    }

    fn dispatch<'a>(
        &'a self,
        session: &'a Session,
        unit: &'a str,
        started: Started,
        agent: &'a LoadedAgent,
        mut place: Option<Place<'a>>,
    ) -> BoxFuture<'a, Stopping<()>> {
        Box::pin(async move {
            let ticked_plan = place.as_mut().and_then(|place| place.ticked_plan.take());
            let verifier = CallVerifier::new(session, agent, started)?;
            let writes = verifier.writes();
            // The rest is for a dispatch that an earlier session began on this machine.
            if verifier.waiting().is_some_and(|call| !can_be_served_again(call)) {
                let why = "it was cut off here, and starts again on a worker";
                return Ok(session.take_back(verifier.number, why)?);
            }
            let mut files = None;
            if let Some(Place { worktree, head, .. }) = place {
                if writes && !worktree.slot.is_new() {
                    let news = Remote::Mirrored { tree: worktree.slot.snapshot().await? };
                    session.record(Event::Remote { unit: unit.into(), news })?;
                    worktree.vacate()?;
                }
                let saved = session.recorder.read(|state| state.units.get(unit)?.saved.clone());
                let tree = session
                    .repo()?
                    .trees()
                    .id(saved.as_ref().filter(|_| writes).unwrap_or(&head))?;
                let commit = match tree == session.repo()?.trees().id(&head)? {
                    true => head.clone(),
                    false => session.commit_redacted(&tree, &head, "Work in progress")?,
                };
                files = Some(Files { commit, head, ticked_plan });
            }
            let step = Step::Dispatch(Box::new(verifier));
            self.send(RemoteJob::new(session, self, unit, files, step)).await.map(drop)
        })
    }

    fn check<'a>(
        &'a self,
        session: &'a Session,
        unit: &'a str,
        check: &'a dyn Check,
        _: &'a mut Worktree,
        candidate: &'a Candidate,
    ) -> BoxFuture<'a, Stopping<Evidence>> {
        Box::pin(async move {
            let (commit, head) = (candidate.commit.clone(), candidate.commit.clone());
            let files = Files { commit, head, ticked_plan: None };
            let step = Step::Check { name: check.name(), candidate };
            let evidence =
                self.send(RemoteJob::new(session, self, unit, Some(files), step)).await?;
            Ok(evidence.ok_or_else(|| Error::unexpected("a worker's check has no result"))?)
        })
    }
}
