//! One step that is out with the workers: what its holder is told, and what is taken from it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{
    Ask, Ending, Entry, Files, Job, MOST_KNOWN, Request, Work, pool::WorkerPool,
    verifier::CallVerifier,
};
use crate::{
    checks::{Candidate, Evidence},
    cluster::{Packed, Parcel},
    config::Project,
    error::{Error, Result},
    events::{Advice, Blob, Event, Reason, Remote, Stop},
    session::{Reservation, Session, Stopping},
    text,
};

pub struct RemoteJob<'d> {
    pub session: &'d Session,
    pool: &'d WorkerPool,
    unit: &'d str,
    files: Option<Files>,
    step: Step<'d>,
    /// For the model call under way, until the next request brings its bill.
    reservation: Option<Reservation>,
}

pub enum Step<'d> {
    Dispatch(Box<CallVerifier<'d>>),
    Check { name: &'d str, candidate: &'d Candidate },
}

#[expect(clippy::large_enum_variant, reason = "a step has one at a time")]
pub enum Outcome {
    Answer(Packed),
    Over(Stopping<Option<Evidence>>),
    /// The worker declined the step, or sent what cannot be accepted.
    Refused(String),
}

impl<'d> RemoteJob<'d> {
    pub fn new(
        session: &'d Session,
        pool: &'d WorkerPool,
        unit: &'d str,
        files: Option<Files>,
        step: Step<'d>,
    ) -> Self {
        Self { session, pool, unit, files, step, reservation: None }
    }

    pub fn note(&self, news: Remote) -> Result<()> {
        self.session.record(Event::Remote { unit: self.unit.into(), news })
    }

    pub fn take_back(&mut self, why: Remote) -> Result<()> {
        self.reservation = None;
        self.note(why)
    }

    /// Serves a request. The future may be dropped at any wait, as a crash could come there.
    pub async fn hear(&mut self, worker: &str, request: &Packed) -> Stopping<Outcome> {
        let (session, nats) = (self.session, &self.pool.board.nats);
        let ask = match self.accept(worker, request).await {
            Ok(ask) => ask,
            Err(error) => return Ok(refused(error)),
        };
        // A coding CLI's steers are looked for during its model call.
        self.reservation.take_if(|_| !matches!(ask, Ask::Steers));
        Ok(Outcome::Answer(match (ask, &mut self.step) {
            (Ask::Claim, _) => {
                self.note(Remote::Taken { worker: worker.into() })?;
                self.pack(self.job()?).await?
            }
            (Ask::Commits { known }, _) => {
                nats.pack(self.commits_for(worker, &known).await?).await?
            }
            (Ask::Plugin, Step::Dispatch(verifier)) => {
                let plugin = &verifier.agent.plugin;
                let name = format!("plugin/{}", plugin.digest);
                self.pool.share(&name, async { Ok(plugin.bytes.to_vec()) }).await?;
                self.pack(name).await?
            }
            (Ask::Steers, Step::Dispatch(verifier)) => {
                let steers = session.recorder.read(|state| state.steers_for(verifier.number));
                self.pack(steers).await?
            }
            (Ask::Reserve { worst }, Step::Dispatch(verifier)) => {
                let reservation =
                    session.reserve(verifier.number, worst, 0, verifier.price()).await?;
                let output_limit = self.reservation.insert(reservation).output_limit;
                self.pack(output_limit).await?
            }
            (Ask::Team, Step::Dispatch(verifier)) => match verifier.serve_team().await? {
                Some(answer) => self.pack(answer).await?,
                None => return Ok(refused("it asked the team without a call")),
            },
            (Ask::Record, _) => self.pack(()).await?,
            (Ask::End(ending), _) => return Ok(self.end(worker, *ending)?),
            (Ask::Decline { reason }, _) => return Ok(Outcome::Refused(text::short(&reason, 600))),
            (_, Step::Check { .. }) => return Ok(refused("a test step has no agent")),
        }))
    }

    async fn pack(&self, value: impl Serialize) -> Result<Packed> {
        self.pool.board.nats.pack(value.into()).await
    }

    /// Records a request's tape and files together, or else neither.
    async fn accept(&mut self, worker: &str, request: &Packed) -> Result<Ask> {
        let (session, unit) = (self.session, self.unit);
        let Parcel { value, bundle } = self.pool.board.nats.unpack::<Request>(request).await?;
        let Request { tape, files, ask } = session.recorder.secrets.scrub(value)?;
        let mut verifier = match &mut self.step {
            Step::Dispatch(verifier) => Some(verifier),
            Step::Check { .. } => None,
        };
        let mut own =
            self.files.as_mut().filter(|_| verifier.as_ref().is_some_and(|it| it.writes()));
        if let Some(commit) = &files {
            if own.is_none() {
                return Err(Error::unexpected("this step may not change the files"));
            }
            session.repo()?.transfer().receive_checked(&bundle).await?;
            if !session.repo()?.refs().has_commit(commit) {
                return Err(Error::unexpected("its bundle lacks its commit"));
            }
        }
        let slot = || session.recorder.read(|state| state.units.get(unit)?.slot.clone());
        let mut draft = verifier.as_ref().map(|verifier| verifier.draft());
        let mut events = Vec::new();
        for entry in tape {
            events.push(match (entry, &mut draft) {
                (Entry::Remarked(text), _) => {
                    let text = format!("On worker {worker}: {}", text::short(&text, 600));
                    session.recorder.remark(text)?;
                    continue;
                }
                (Entry::SettingUp { tree }, _) => {
                    Event::SettingUp { slot: slot().unwrap_or_default(), tree }
                }
                (Entry::SetUp { status, output }, _) => {
                    let output = session.recorder.blobs.put(&output)?;
                    Event::SetUp { slot: slot().unwrap_or_default(), status, output }
                }
                (Entry::Denied(denial), None) => Event::Denied { dispatch: None, denial },
                (entry, Some(draft)) => draft.check(entry)?,
                (_, None) => return Err(Error::unexpected("a test step makes no calls")),
            });
        }
        let progress = draft.map(|draft| draft.finish()).transpose()?;
        if let Some(own) = own.as_ref().filter(|_| !events.is_empty() || files.is_some()) {
            let tree = session.repo()?.trees().id(files.as_ref().unwrap_or(&own.commit))?;
            events.push(Event::Remote { unit: unit.into(), news: Remote::Mirrored { tree } });
        }
        let is_paid = events
            .iter()
            .any(|it| matches!(it, Event::Returned { bill: Some(_), .. } | Event::Billed { .. }));
        session.recorder.record_together(events)?;
        if let (Some(verifier), Some(progress)) = (&mut verifier, progress) {
            verifier.advance(progress);
        }
        if let (Some(own), Some(commit)) = (&mut own, files) {
            own.commit = commit;
        }
        if is_paid {
            session.recorder.sync()?;
        }
        Ok(ask)
    }

    fn end(&self, worker: &str, ending: Ending) -> Result<Outcome> {
        let session = self.session;
        let stopped = |stop| Err(on_worker(worker, stop));
        Ok(Outcome::Over(match (ending, &self.step, &self.files) {
            (Ending::Stopped(stop), ..) => stopped(stop),
            (Ending::Reported(report), Step::Dispatch(verifier), _) => {
                if verifier.waiting().is_some() || !report.status.fits(verifier.agent.identity.role)
                {
                    return Ok(refused("its report does not fit the role, or comes during a call"));
                }
                session.record(Event::Reported { dispatch: verifier.number, report })?;
                Ok(None)
            }
            (Ending::Failed { cause, error, stop }, Step::Dispatch(verifier), _) => {
                session.record(Event::Failed { dispatch: verifier.number, cause, error })?;
                stop.map_or(Ok(None), stopped)
            }
            (Ending::Checked(mut evidence), Step::Check { .. }, Some(files))
                if evidence.run.commit == files.commit
                    && matches!(evidence.run.output, Blob::Inline(_)) =>
            {
                session.recorder.blobs.shelve(&mut evidence.run.output)?;
                Ok(Some(*evidence))
            }
            _ => return Ok(refused("its result is for another step")),
        }))
    }

    fn job(&self) -> Result<Job> {
        let session = self.session;
        let work = match &self.step {
            Step::Dispatch(verifier) => {
                let model = self.pool.models.get(&verifier.agent.identity.name).cloned();
                Work::Dispatch(Box::new(verifier.hand_over(model)?))
            }
            Step::Check { name, candidate } => {
                Work::Check { name: (*name).into(), candidate: Box::new((*candidate).clone()) }
            }
        };
        let setup = session.resources.setup.as_ref();
        Ok(Job {
            iter: session.id.to_string(),
            unit: self.unit.into(),
            project: Project { copy: Vec::new(), ..session.project().clone() },
            checks: session.settings.checks.clone(),
            services: session.settings.services.clone(),
            limits: session.limits().clone(),
            offline: session.settings.offline,
            no_network: session.settings.no_network,
            new_dependencies: setup.is_some_and(|grant| grant.new_dependencies),
            setup_network: setup.map(|grant| grant.network.clone()),
            foundation: self.foundation(),
            base: session.recorder.read(|state| state.base.clone()),
            likeness: self.pool.likeness.clone(),
            commits: self.commits(),
            files: self.files.clone(),
            work,
        })
    }

    fn foundation(&self) -> String {
        self.session.recorder.read(|state| state.foundation().into())
    }

    fn commits(&self) -> Vec<String> {
        let Some(files) = &self.files else { return Vec::new() };
        let mut commits =
            BTreeSet::from([self.foundation(), files.head.clone(), files.commit.clone()]);
        match &self.step {
            Step::Dispatch(verifier) => commits.extend(
                verifier.carrier.brief.change.clone().map(<[_; 2]>::from).into_iter().flatten(),
            ),
            Step::Check { candidate, .. } => {
                commits.extend(candidate.known.iter().map(|run| run.commit.clone()))
            }
        }
        commits.into_iter().collect()
    }

    /// The step's commits, less what the worker has. A new worker gets the shared history first.
    async fn commits_for(&self, worker: &str, known: &[String]) -> Result<Parcel<Option<String>>> {
        let (repo, foundation, wanted) = (self.session.repo()?, self.foundation(), self.commits());
        let known = known.iter().take(MOST_KNOWN).filter(|commit| repo.refs().has_commit(commit));
        let (mut known, mut history) = (Vec::from_iter(known.map(String::as_str)), None);
        if known.is_empty() {
            history = Some(self.pool.share_history(repo, &foundation).await?);
            known.push(&foundation);
        }
        let wanted = Vec::from_iter(wanted.iter().map(String::as_str));
        let bundle = repo.transfer().bundle_since(&wanted, &known).await?;
        let bytes = (bundle.len() + history.as_ref().map_or(0, |it| it.1)) as u64;
        self.note(Remote::Sent { worker: worker.into(), bytes })?;
        Ok(Parcel { value: history.map(|it| it.0), bundle })
    }
}

fn refused(why: impl ToString) -> Outcome {
    Outcome::Refused(format!("what it sent was refused: {}", text::short(&why.to_string(), 400)))
}

/// A worker can pause or stop a run, but gives none of the review loop's verdicts.
fn on_worker(worker: &str, stop: Stop) -> Stop {
    let says = format!("On worker {worker}: {}", stop.says);
    match stop.reason {
        Reason::Budget => Stop::new(stop.reason, says, "restart that worker with a higher --limit"),
        Reason::NeedsGrant => {
            let rest = stop.next.rest + "; the worker must allow it too";
            Stop::new(stop.reason, says, Advice { rest, ..*stop.next })
        }
        _ => Stop::new(Reason::Infra, says, *stop.next),
    }
}
