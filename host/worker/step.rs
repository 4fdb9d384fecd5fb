//! A step on a worker. It is resumed from a scratch log, as if it had begun there.

use std::path::Path;

use super::uplink::Uplink;
use crate::{
    capabilities::Place,
    checks,
    error::{Error, Result},
    events::{Blob, Event, Record, Status},
    executors::{
        dispatch,
        workers::{Ask, Dispatch, Ending, Files, Job, Work},
    },
    hash,
    session::{Session, Stopping, Worktree, setup},
    store::{Blobs, Log, Secrets},
};

/// The scratch log has only this one.
const DISPATCH: u32 = 0;

/// Writes the log of an iteration in which only this step has begun.
pub fn write_past(folder: &Path, job: &Job, secrets: &Secrets) -> Result<()> {
    let (mut log, ..) = Log::open(folder, secrets.clone())?;
    let (unit, commit) = (job.unit.clone(), job.foundation.clone());
    let (iter, date) = (job.iter.clone(), String::new());
    let mut events = vec![Event::Started { iter, date, base: job.base.clone(), commit }];
    let mut at = 0;
    match &job.work {
        Work::Check { .. } => {}
        Work::Dispatch(wanted) => {
            let (blobs, dispatch) = (Blobs::new(folder, secrets.clone()), DISPATCH);
            for document in wanted.documents.iter().map(String::as_bytes) {
                blobs.put_bytes(&hash::digest(document), document)?;
            }
            events.push(dispatch::lone_unit(&unit, job.foundation.clone()));
            let (agent, carrier) = (wanted.agent.clone(), blobs.put(&wanted.carrier)?);
            events.push(Event::Dispatched {
                dispatch,
                unit,
                agent,
                tree: None,
                carrier,
                beside: None,
            });
            for ((call, answer), seq) in wanted.tape.iter().zip(0..) {
                events.push(Event::Called { dispatch, seq, call: blobs.put(call)? });
                if let Some(answer) = answer {
                    let answer = blobs.put(answer)?;
                    events.push(Event::Returned { dispatch, seq, answer, bill: None });
                }
            }
            at = wanted.began;
        }
    }
    events.into_iter().try_for_each(|event| log.stage(&Record::new(at, event)).map(drop))?;
    log.flush()
}

/// Runs the step in the worktree `slot`, and waits until the coordinator has its ending.
pub async fn carry_out(session: &Session, uplink: &Uplink, job: &Job, slot: &str) -> Result<()> {
    if session.settings.protection.as_ref().is_some_and(|it| it.backend == "none") {
        session.recorder.remark("Commands ran unsandboxed, by the worker's --unsandboxed.")?;
    }
    let mut worktree = job.files.as_ref().map(|_| Worktree::open(session, slot)).transpose()?;
    let ending = match (&job.work, worktree.as_mut().zip(job.files.as_ref())) {
        (Work::Dispatch(wanted), place) => dispatch(session, wanted, place).await,
        (Work::Check { name, candidate, .. }, Some((worktree, _))) => {
            let checked = async {
                let mut evidence = checks::run(session, name, worktree, candidate).await?;
                evidence.run.output = Blob::from(session.recorder.blobs.get(&evidence.run.output)?);
                Ok(Ending::Checked(evidence.into()))
            };
            checked.await
        }
        (Work::Check { .. }, None) => return Err(Error::unexpected("there is nothing to test")),
    };
    uplink.ask(session, Ask::End(Box::new(ending.unwrap_or_else(Ending::Stopped)))).await
}

async fn dispatch(
    session: &Session,
    wanted: &Dispatch,
    mut checkout: Option<(&mut Worktree, &Files)>,
) -> Stopping<Ending> {
    let (agent, mut place) = (session.agent(&wanted.agent.name)?, None);
    if let Some((worktree, files)) = &mut checkout {
        worktree.show(session, &files.commit, &files.head).await?;
        let (head, ticked_plan) = (files.head.clone(), files.ticked_plan.clone());
        place = Some(Place { worktree, head, ticked_plan });
    }
    let started = dispatch::take_up(session, DISPATCH, agent)?;
    let started = started.ok_or_else(|| Error::unexpected("the dispatch cannot be taken up"))?;
    let ended = dispatch::carry_out(session, started, agent, place, &mut String::new()).await;
    let dispatch = session.recorder.read(|state| state.dispatches[DISPATCH as usize].clone());
    let ending = match (ended, dispatch.cause.zip(dispatch.error)) {
        (Ok(Some(report)), _) => Ending::Reported(report),
        (ended, Some((cause, error))) => Ending::Failed { cause, error, stop: ended.err() },
        (ended, None) => {
            return Err(ended.err().unwrap_or_else(|| Error::unexpected("it has no end").into()));
        }
    };
    // As before staging on one machine: a lock file that setup updates is part of the change.
    let is_blocked =
        matches!(&ending, Ending::Reported(report) if report.status == Status::Blocked);
    if let Some((worktree, files)) = checkout
        && wanted.agent.role.may_write()
        && !is_blocked
    {
        setup::refresh(session, worktree, Some((&agent.scope, &files.head))).await?;
    }
    Ok(ending)
}
