//! One step that is out with the workers: what its holder is told, and what is taken from it.

use std::collections::BTreeSet;

use serde::Serialize;
use tokio::task::block_in_place;

use super::{Ask, Ending, Entry, Files, Job, Request, Work, pool::Crew, verifier::Witness};
use crate::{
    cluster::{Packed, Parcel},
    config::Project,
    error::{Error, Result},
    events::{Blob, Event, Reason, Remote, Stop, Tests},
    session::{Desk, Reservation, Stopping},
    text,
};

/// How many of the commits that a worker says it has are looked at.
pub const MOST_KNOWN: usize = 32;

pub struct Commission<'d> {
    pub desk: &'d Desk,
    crew: &'d Crew,
    unit: &'d str,
    files: Option<Files>,
    step: Step<'d>,
    /// For the model call under way, until the next request brings its bill.
    reservation: Option<Reservation<'d>>,
}

pub enum Step<'d> {
    Dispatch(Box<Witness<'d>>),
    Test { excused: BTreeSet<String> },
}

pub enum Outcome {
    Answer(Packed),
    Over(Stopping<Option<Tests>>),
    /// The worker declined the step, or sent what cannot be accepted.
    Refused(String),
}

impl<'d> Commission<'d> {
    pub fn new(
        desk: &'d Desk,
        crew: &'d Crew,
        unit: &'d str,
        files: Option<Files>,
        step: Step<'d>,
    ) -> Self {
        Self { desk, crew, unit, files, step, reservation: None }
    }

    pub fn note(&self, news: Remote) -> Result<()> {
        self.desk.record(Event::Remote { unit: self.unit.into(), news })
    }

    pub fn take_back(&mut self, why: Remote) -> Result<()> {
        self.reservation = None;
        self.note(why)
    }

    /// Serves a request. The future may be dropped at any wait, as a crash could come there.
    pub async fn hear(&mut self, worker: &str, request: &Packed) -> Stopping<Outcome> {
        let (desk, nats) = (self.desk, &self.crew.board.nats);
        let ask = match self.accept(worker, request).await {
            Ok(ask) => ask,
            Err(error) => return Ok(refused(error)),
        };
        self.reservation = None;
        Ok(Outcome::Answer(match (ask, &mut self.step) {
            (Ask::Claim, _) => {
                self.note(Remote::Taken { worker: worker.into() })?;
                self.pack(self.job()?).await?
            }
            (Ask::Commits { known }, _) => {
                nats.pack(self.commits_for(worker, &known).await?).await?
            }
            (Ask::Plugin, Step::Dispatch(witness)) => {
                let plugin = &witness.member.plugin;
                let name = format!("plugin/{}", plugin.digest);
                self.crew.share(&name, async { Ok(plugin.bytes.to_vec()) }).await?;
                self.pack(name).await?
            }
            (Ask::Reserve { worst }, Step::Dispatch(witness)) => {
                let reservation = desk.reserve(witness.number, worst, witness.price()).await?;
                let output_limit = self.reservation.insert(reservation).output_limit;
                self.pack(output_limit).await?
            }
            (Ask::Team, Step::Dispatch(witness)) => match witness.serve_team().await? {
                Some(answer) => self.pack(answer).await?,
                None => return Ok(refused("it asked the team without a call")),
            },
            (Ask::Record, _) => self.pack(()).await?,
            (Ask::End(ending), _) => return Ok(self.end(worker, *ending)?),
            (Ask::Decline { reason }, _) => return Ok(Outcome::Refused(text::short(&reason, 600))),
            (_, Step::Test { .. }) => return Ok(refused("a test step has no agent")),
        }))
    }

    async fn pack(&self, value: impl Serialize) -> Result<Packed> {
        self.crew.board.nats.pack(value.into()).await
    }

    /// Records a request's tape and files together, or else neither.
    async fn accept(&mut self, worker: &str, request: &Packed) -> Result<Ask> {
        let (desk, unit) = (self.desk, self.unit);
        let Parcel { value, bundle } = self.crew.board.nats.unpack::<Request>(request).await?;
        let Request { tape, files, ask } = desk.recorder.secrets.scrub(value)?;
        let mut witness = match &mut self.step {
            Step::Dispatch(witness) => Some(witness),
            Step::Test { .. } => None,
        };
        let mut own =
            self.files.as_mut().filter(|_| witness.as_ref().is_some_and(|it| it.writes()));
        if let Some(commit) = &files {
            if own.is_none() {
                return Err(Error::unexpected("this step may not change the files"));
            }
            desk.repo()?.transfer().receive_checked(&bundle).await?;
            if !desk.repo()?.refs().has_commit(commit) {
                return Err(Error::unexpected("its bundle lacks its commit"));
            }
        }
        let slot = || desk.recorder.read(|state| state.units.get(unit)?.slot.clone());
        let mut draft = witness.as_ref().map(|witness| witness.draft());
        let mut events = Vec::new();
        for entry in tape {
            events.push(match (entry, &mut draft) {
                (Entry::Remarked(text), _) => {
                    let text = format!("On worker {worker}: {}", text::short(&text, 600));
                    desk.recorder.remark(text)?;
                    continue;
                }
                (Entry::SettingUp { tree }, _) => {
                    Event::SettingUp { slot: slot().unwrap_or_default(), tree }
                }
                (Entry::SetUp { status, output }, _) => {
                    let output = desk.recorder.blobs.put(&output)?;
                    Event::SetUp { slot: slot().unwrap_or_default(), status, output }
                }
                (Entry::Denied(denial), None) => Event::Denied { dispatch: None, denial },
                (entry, Some(draft)) => draft.check(entry)?,
                (_, None) => return Err(Error::unexpected("a test step makes no calls")),
            });
        }
        let progress = draft.map(|draft| draft.finish()).transpose()?;
        if let Some(own) = own.as_ref().filter(|_| !events.is_empty() || files.is_some()) {
            let tree = desk.repo()?.trees().id(files.as_ref().unwrap_or(&own.commit))?;
            events.push(Event::Remote { unit: unit.into(), news: Remote::Mirrored { tree } });
        }
        let is_paid = events.iter().any(|it| matches!(it, Event::Returned { bill: Some(_), .. }));
        desk.recorder.record_together(events)?;
        if let (Some(witness), Some(progress)) = (&mut witness, progress) {
            witness.advance(progress);
        }
        if let (Some(own), Some(commit)) = (&mut own, files) {
            own.commit = commit;
        }
        if is_paid {
            block_in_place(|| desk.recorder.sync())?;
        }
        Ok(ask)
    }

    fn end(&self, worker: &str, ending: Ending) -> Result<Outcome> {
        let desk = self.desk;
        let stopped = |stop| Err(on_worker(worker, stop));
        Ok(Outcome::Over(match (ending, &self.step, &self.files) {
            (Ending::Stopped(stop), ..) => stopped(stop),
            (Ending::Reported(report), Step::Dispatch(witness), _) => {
                if witness.waiting().is_some() || !report.status.fits(witness.member.identity.role)
                {
                    return Ok(refused("its report does not fit the role, or comes during a call"));
                }
                desk.record(Event::Reported { dispatch: witness.number, report })?;
                Ok(None)
            }
            (Ending::Failed { error, stop }, Step::Dispatch(witness), _) => {
                desk.record(Event::Failed { dispatch: witness.number, error })?;
                stop.map_or(Ok(None), stopped)
            }
            (Ending::Tested(mut tests), Step::Test { .. }, Some(files))
                if tests.commit == files.commit && matches!(tests.output, Blob::Inline(_)) =>
            {
                desk.recorder.blobs.shelve(&mut tests.output)?;
                Ok(Some(tests))
            }
            _ => return Ok(refused("its result is for another step")),
        }))
    }

    fn job(&self) -> Result<Job> {
        let desk = self.desk;
        let work = match &self.step {
            Step::Dispatch(witness) => {
                let model = self.crew.models.get(&witness.member.identity.name).cloned();
                Work::Dispatch(Box::new(witness.hand_over(model)?))
            }
            Step::Test { excused } => {
                let last = desk.recorder.read(|state| state.tests.clone().map(Box::new));
                Work::Test { excused: excused.clone(), last }
            }
        };
        Ok(Job {
            iter: desk.id.to_string(),
            unit: self.unit.into(),
            project: Project { copy: Vec::new(), ..desk.project().clone() },
            limits: desk.limits().clone(),
            offline: desk.session.offline,
            no_network: desk.session.no_network,
            new_dependencies: desk.kit.setup.as_ref().is_some_and(|grant| grant.new_dependencies),
            foundation: self.foundation(),
            likeness: self.crew.likeness.clone(),
            commits: self.commits(),
            files: self.files.clone(),
            work,
        })
    }

    fn foundation(&self) -> String {
        self.desk.recorder.read(|state| state.foundation().into())
    }

    fn commits(&self) -> Vec<String> {
        let Some(files) = &self.files else { return Vec::new() };
        let mut commits =
            BTreeSet::from([self.foundation(), files.head.clone(), files.commit.clone()]);
        if let Step::Dispatch(witness) = &self.step {
            commits.extend(
                witness.carrier.brief.change.clone().map(<[_; 2]>::from).into_iter().flatten(),
            );
        }
        commits.into_iter().collect()
    }

    /// The step's commits, less what the worker has. A new worker gets the shared history first.
    async fn commits_for(&self, worker: &str, known: &[String]) -> Result<Parcel<Option<String>>> {
        let (repo, foundation, wanted) = (self.desk.repo()?, self.foundation(), self.commits());
        let known = known.iter().take(MOST_KNOWN).filter(|commit| repo.refs().has_commit(commit));
        let (mut known, mut history) = (Vec::from_iter(known.map(String::as_str)), None);
        if known.is_empty() {
            history = Some(self.crew.share_history(repo, &foundation).await?);
            known.push(&foundation);
        }
        let bundle = repo
            .transfer()
            .bundle_since(&Vec::from_iter(wanted.iter().map(String::as_str)), &known)
            .await?;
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
            Stop::new(stop.reason, says, format!("{}; the worker must allow it too", stop.next))
        }
        _ => Stop::new(Reason::Infra, says, stop.next),
    }
}
