//! The coordinator's view of a dispatch on a worker: its tape so far, and what may be added to it.

use super::{Dispatch, Entry, can_be_served_again};
use crate::{
    agents::LoadedAgent,
    capabilities::{Caller, Effect, Handlers, effect},
    config::bytes,
    error::{Error, Result},
    events::{Answer, Bill, Blob, Call, Carrier, Event},
    executors::dispatch::Started,
    model::Price,
    session::{Session, Stopping},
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
    /// For its calls to the team, which are served here.
    handlers: Handlers,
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
        let (Started { number, carrier, recorded }, blobs) = (started, &session.recorder.blobs);
        let (mut answered, mut waiting) = (Vec::new(), None);
        let (caller, mut handlers) =
            (Caller::new(session, agent, number, &carrier, None), Handlers::default());
        for (stored, answer) in recorded {
            match (blobs.get(&stored)?, answer) {
                (call, None) => waiting = Some((stored, call)),
                (call, Some(answer)) => {
                    if effect(&call) == Effect::Team {
                        handlers.take(&call)?.recall(&caller, &blobs.get(&answer)?);
                    }
                    answered.push((stored, answer));
                }
            }
        }
        Ok(Self { session, agent, number, carrier, answered, waiting, logged: 0, handlers })
    }

    /// The last call, if it has no answer.
    pub fn waiting(&self) -> Option<&Call> {
        self.waiting.as_ref().map(|(_, call)| call)
    }

    pub fn writes(&self) -> bool {
        self.agent.identity.role.may_write()
    }

    pub fn price(&self) -> Option<Price> {
        self.agent.client.as_ref()?.settings().price
    }

    /// Serves the waiting call, if it is one to the team. To serve it twice changes nothing.
    pub async fn serve_team(&mut self) -> Stopping<Option<Answer>> {
        let waiting = self.waiting().filter(|call| effect(call) == Effect::Team);
        let Some(call) = waiting.cloned() else { return Ok(None) };
        let mut caller = Caller::new(self.session, self.agent, self.number, &self.carrier, None);
        let served = self.handlers.take(&call)?.serve(&mut caller).await?;
        Ok(self.session.recorder.secrets.scrub(Some(served.answer))?)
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
                Handlers::default().take(&call)?;
                let kept = blobs.keep(call.clone())?;
                let (size, stored) = (kept.bytes, kept.into_blob());
                progress.logged += size as u64;
                progress.waiting = Some((stored.clone(), call));
                Event::Called { dispatch, seq, call: stored }
            }
            Entry::Returned { answer, usage } => {
                let (stored_call, call) = progress.waiting.take().ok_or_else(out_of_order)?;
                let CallVerifier { session, agent, carrier, .. } = verifier;
                let caller = Caller::new(session, agent, dispatch, carrier, None);
                let mut handlers = Handlers::default();
                let pending = handlers.take(&call)?;
                if !matches!(answer, Answer::Fault(_)) && pending.allows(&caller).is_err() {
                    let (call, role) = (call.name(), agent.identity.role);
                    return Err(Error::unexpected(format!(
                        "it served a `{call}` that this {role} may not make"
                    )));
                }
                let Kept { blob: stored, bytes: size, .. } = blobs.keep(answer.clone())?;
                progress.logged += size as u64;
                progress.answered.push((stored_call, stored.clone()));
                let bill = pending.bill(&caller, &answer, usage);
                Event::Returned { dispatch, seq, answer: stored, bill }
            }
            Entry::Acted(act) if verifier.agent.identity.external => {
                progress.logged += serde_json::json!(act).to_string().len() as u64;
                if progress.logged > bytes(limits.log_mb) {
                    return Err(Error::unexpected("it passed limits.log_mb"));
                }
                Event::Acted { dispatch, act }
            }
            Entry::Billed(usage) if verifier.agent.identity.external => {
                let dollars = verifier.price().map(|price| price.cost(&usage));
                Event::Billed { dispatch, bill: Bill { usage, dollars, ..Bill::default() } }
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
