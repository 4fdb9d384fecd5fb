//! The coordinator's view of a dispatch on a worker: its tape so far, and what may be added to it.

use super::{Dispatch, Entry, can_be_served_again};
use crate::{
    agents::LoadedAgent,
    capabilities::Sharer,
    config::bytes,
    error::{Error, Result},
    events::{Answer, Bill, Blob, Call, Carrier, Event, Usage, Writes},
    executors::dispatch::Started,
    model::Price,
    session::Session,
    store::Kept,
};

pub struct CallVerifier<'d> {
    session: &'d Session,
    pub agent: &'d LoadedAgent,
    pub number: u32,
    pub carrier: Carrier,
    answered: Vec<(Blob<Call>, Blob<Answer>)>,
    waiting: Option<(Blob<Call>, Call)>,
    logged: u64,
    sharer: Sharer<'d>,
}

/// Additions to the tape, which count only once they are in the log.
pub struct Draft<'w> {
    verifier: &'w CallVerifier<'w>,
    progress: Progress,
}

pub struct Progress {
    answered: Vec<(Blob<Call>, Blob<Answer>)>,
    waiting: Option<(Blob<Call>, Call)>,
    logged: u64,
}

impl<'d> CallVerifier<'d> {
    pub fn new(session: &'d Session, agent: &'d LoadedAgent, started: Started) -> Result<Self> {
        let (Started { number, carrier, recorded, .. }, blobs) = (started, &session.recorder.blobs);
        let (mut answered, mut waiting) = (Vec::new(), None);
        let mut sharer = Sharer::new(session, agent, number);
        for (stored, answer) in recorded {
            match (blobs.get(&stored)?, answer) {
                (call, None) => waiting = Some((stored, call)),
                (call, Some(answer)) => {
                    if let Call::Team(call) = call {
                        sharer.recall(call, &blobs.get(&answer)?);
                    }
                    answered.push((stored, answer));
                }
            }
        }
        Ok(Self { session, agent, number, carrier, answered, waiting, logged: 0, sharer })
    }

    /// The last call, if it has no answer.
    pub fn waiting(&self) -> Option<&Call> {
        self.waiting.as_ref().map(|(_, call)| call)
    }

    pub fn writes(&self) -> bool {
        self.agent.identity.role.writes() != Writes::Nothing
    }

    pub fn price(&self) -> Option<Price> {
        self.agent.client.as_ref()?.settings().price
    }

    /// Serves the waiting call, if it is one to the team. To serve it twice changes nothing.
    pub async fn serve_team(&mut self) -> Result<Option<Answer>> {
        let Some(Call::Team(call)) = self.waiting().cloned() else { return Ok(None) };
        self.session.recorder.secrets.scrub(Some(self.sharer.serve(call).await?))
    }

    /// All that a worker needs to go on from the end of the tape.
    pub fn hand_over(&self, model: Option<String>) -> Result<Dispatch> {
        let recorder = &self.session.recorder;
        let (blobs, mut documents, mut tape) = (&recorder.blobs, Vec::new(), Vec::new());
        for document in &self.carrier.brief.documents {
            if let Blob::Stored { sha256, .. } = &document.text {
                documents.push(String::from_utf8_lossy(&blobs.get_bytes(sha256)?).into_owned());
            }
        }
        for (call, answer) in &self.answered {
            tape.push((blobs.get(call)?, Some(blobs.get(answer)?)));
        }
        tape.extend(self.waiting().map(|call| (call.clone(), None)));
        let began = recorder.read(|state| state.dispatches[self.number as usize].started);
        let (agent, carrier) = (self.agent.identity.clone(), self.carrier.clone());
        Ok(Dispatch { agent, model, carrier, documents, began, tape })
    }

    pub fn draft(&self) -> Draft<'_> {
        let (waiting, logged) = (self.waiting.clone(), self.logged);
        Draft { verifier: self, progress: Progress { answered: Vec::new(), waiting, logged } }
    }

    pub fn advance(&mut self, Progress { answered, waiting, logged }: Progress) {
        self.answered.extend(answered);
        (self.waiting, self.logged) = (waiting, logged);
    }

    /// Whether the agent's grant, under its role's ceiling, lets this call succeed.
    fn allows(&self, call: &Call) -> bool {
        let LoadedAgent { grant, scope, .. } = self.agent;
        match call {
            Call::Briefing { .. } | Call::Note { .. } | Call::Close { .. } => true,
            // Their answers leave out what may not be read.
            Call::List { .. } | Call::Search { .. } => true,
            // It changes something only by `serve_team`, which checks the grant.
            Call::Team(_) => true,
            Call::Write { path, .. } | Call::Remove { path } => {
                scope.normalize(path).is_ok_and(|path| scope.check_write(&path).is_ok())
            }
            Call::Read { path } => scope.normalize(path).is_ok_and(|path| scope.may_read(&path)),
            Call::ChangedFiles { .. }
            | Call::Diff { .. }
            | Call::Log { .. }
            | Call::Show { .. } => grant.history,
            Call::Exec { .. } => grant.exec,
            Call::Open { .. } | Call::Send { .. } => grant.model,
            Call::Http(_) => !grant.http.is_empty(),
        }
    }

    fn bill(&self, call: &Call, answer: &Answer, usage: Option<Usage>) -> Option<Bill> {
        match (call, answer) {
            (Call::Send { .. }, Answer::Reply(reply)) => {
                let dollars = self.price().map(|price| price.cost(&reply.usage));
                Some(Bill { usage: reply.usage, dollars })
            }
            (Call::Exec { .. }, _) => usage.map(|usage| Bill { usage, dollars: None }),
            _ => None,
        }
    }
}

impl Draft<'_> {
    /// The event for an entry about the dispatch.
    pub fn check(&mut self, entry: Entry) -> Result<Event> {
        let Self { verifier, progress } = self;
        let (blobs, limits) = (&verifier.session.recorder.blobs, verifier.session.limits());
        let (dispatch, calls) =
            (verifier.number, verifier.answered.len() + progress.answered.len());
        let seq = u32::try_from(calls).unwrap_or(u32::MAX);
        let out_of_order = || Error::unexpected("its calls and answers are out of order");
        Ok(match entry {
            Entry::Called(call) if progress.waiting.is_none() => {
                if calls as u64 >= limits.dispatch_calls || progress.logged > bytes(limits.log_mb) {
                    return Err(Error::unexpected("it passed limits.dispatch_calls or log_mb"));
                }
                let Kept { blob: stored, bytes: size, .. } = blobs.keep(call.clone())?;
                progress.logged += size as u64;
                progress.waiting = Some((stored.clone(), call));
                Event::Called { dispatch, seq, call: stored }
            }
            Entry::Returned { answer, usage } => {
                let (stored_call, call) = progress.waiting.take().ok_or_else(out_of_order)?;
                if !matches!(answer, Answer::Fault(_)) && !verifier.allows(&call) {
                    let (call, role) = (call.name(), verifier.agent.identity.role);
                    return Err(Error::unexpected(format!(
                        "it served a `{call}` that this {role} may not make"
                    )));
                }
                let Kept { blob: stored, bytes: size, .. } = blobs.keep(answer.clone())?;
                progress.logged += size as u64;
                progress.answered.push((stored_call, stored.clone()));
                let bill = verifier.bill(&call, &answer, usage);
                Event::Returned { dispatch, seq, answer: stored, bill }
            }
            Entry::Denied(denial) => Event::Denied { dispatch: Some(dispatch), denial },
            Entry::Waited { millis, reason, rate_limit } => {
                Event::Waited { dispatch, millis, reason, rate_limit }
            }
            _ => return Err(out_of_order()),
        })
    }

    pub fn finish(self) -> Result<Progress> {
        match &self.progress.waiting {
            Some((_, call)) if !can_be_served_again(call) => {
                Err(Error::unexpected("its tape ends in the middle of a change"))
            }
            _ => Ok(self.progress),
        }
    }
}
