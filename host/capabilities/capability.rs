//! What a capability is, and what it is told of the dispatch that calls it.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    agents::LoadedAgent,
    error,
    events::{Answer, Bill, Carrier, Denial, Event, Fault, Steer, Usage},
    model::Wait,
    registry::Descriptor,
    runtime::Linker,
    session::{Reservation, Session, Stopping, Worktree},
    web::Refusal,
};

/// One interface of the `agent` world. A value of it is its state in one dispatch.
pub trait Capability: Default + Send + Sync + 'static {
    const ABOUT: Descriptor;

    /// Stored in the log. Tag each call with its WIT name, as in `clock.now`.
    type Call: Serialize + DeserializeOwned + JsonSchema + Send + Sync;

    /// Adds the WIT functions, which only turn their arguments into a call and its answer back.
    fn link(linker: &mut Linker) -> wasmtime::Result<()>;

    fn effect(call: &Self::Call) -> Effect;

    /// Holds the arguments against the grant. That there is a grant is checked after this.
    fn allows(_: &Caller, _: &Self::Call) -> Result<(), Fault> {
        Ok(())
    }

    /// Why an agent that holds none of the capability's keys may not call `function`.
    fn denial(agent: &LoadedAgent, function: &str) -> Denial {
        let key = Self::ABOUT.requests.first().map_or("", |request| request.key);
        agent.scope.unasked(format!("`{function}`"), key)
    }

    /// Cuts a call down before it is logged, and says whether it did.
    fn abridge(&mut self, _: &mut Self::Call) -> bool {
        false
    }

    /// Whatever may pause the run goes here, because a call that was logged counts as begun.
    fn prepare(&mut self, _: &mut Caller) -> impl Future<Output = Stopping<()>> + Send {
        async { Ok(()) }
    }

    fn serve(
        &mut self,
        at: &mut Caller,
        call: Self::Call,
    ) -> impl Future<Output = Stopping<Served>> + Send;

    /// Ends what it has started, so that nothing of the dispatch runs when its work is looked at.
    fn end(&mut self, _: &Caller) -> impl Future<Output = Stopping<()>> + Send {
        async { Ok(()) }
    }

    /// Catches up with a call that succeeded before the dispatch was resumed.
    fn recall(&mut self, _: &Caller, _: Self::Call, _: &Answer) {}

    /// What a call that a worker served costs, if the worker says that it used this much.
    fn bill(_: &LoadedAgent, _: &Self::Call, _: &Answer, _: Option<Usage>) -> Option<Bill> {
        None
    }
}

/// What serving a call touches. Resume, replay and workers need to know no more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Only the dispatch's own state. Its record is not synced to disk before it is served.
    Internal,
    /// What the team shares, or only the iteration's owner has. A worker has its coordinator serve it.
    Team,
    /// Something beyond the host, or files that it only reads. Replay gives the recorded answer.
    Outside,
    /// The worktree. Replay does it again, and no other machine can take it up half done.
    Files,
}

/// Where a dispatch works.
pub struct Place<'w> {
    pub worktree: &'w mut Worktree,
    /// The commit that is HEAD there.
    pub head: String,
    pub ticked_plan: Option<String>,
}

/// The dispatch that makes a call.
pub struct Caller<'d> {
    pub session: &'d Session,
    pub agent: &'d LoadedAgent,
    pub number: u32,
    pub carrier: &'d Carrier,
    pub place: Option<Place<'d>>,
    /// Milliseconds spent waiting for rate limits or other tasks, which its deadline leaves out.
    pub waited: Arc<AtomicU64>,
    /// The host died during this call, which may have partly happened.
    pub was_cut_off: bool,
}

impl<'d> Caller<'d> {
    pub fn new(
        session: &'d Session,
        agent: &'d LoadedAgent,
        number: u32,
        carrier: &'d Carrier,
        mut place: Option<Place<'d>>,
    ) -> Self {
        let waited = Arc::default();
        place.iter_mut().for_each(|place| place.worktree.waited = Arc::clone(&waited));
        Self { session, agent, number, carrier, place, waited, was_cut_off: false }
    }

    pub fn payer(&self) -> Payer<'d> {
        let Self { session, agent, number, .. } = *self;
        Payer { session, agent, dispatch: number, waited: Arc::clone(&self.waited) }
    }

    /// The steers after the one numbered `last`, less those that its brief has.
    pub async fn new_steers(&self, last: u32) -> error::Result<Vec<Steer>> {
        let mut steers = self.session.steers_for(self.number).await?;
        let briefed = || self.carrier.brief.documents.iter().map(|document| &document.name);
        steers.retain(|steer| steer.number > last && briefed().all(|name| *name != steer.name()));
        Ok(steers)
    }

    pub fn record_refused(&self, refused: &[Refusal]) -> error::Result<()> {
        self.session.record_refused(Some(self.number), &self.agent.identity.plugin, refused)
    }
}

/// The dispatch for which a model is called, apart from its worktree.
pub struct Payer<'d> {
    pub session: &'d Session,
    pub agent: &'d LoadedAgent,
    pub dispatch: u32,
    waited: Arc<AtomicU64>,
}

impl Payer<'_> {
    pub fn note_wait(&self, Wait { duration, reason, rate_limit }: Wait) {
        let (dispatch, millis) =
            (self.dispatch, u64::try_from(duration.as_millis()).unwrap_or(u64::MAX));
        if rate_limit {
            self.waited.fetch_add(millis, Relaxed);
        }
        // A log that cannot be written fails again at the next event, which is checked.
        _ = self.session.record(Event::Waited { dispatch, millis, reason, rate_limit });
    }
}

pub struct Served {
    pub answer: Answer,
    /// What the guest gets, if `answer` only refers to it.
    pub in_full: Option<Answer>,
    pub bill: Option<Bill>,
    /// Held until the bill is in the log.
    pub reservation: Option<Reservation>,
}

impl From<Answer> for Served {
    fn from(answer: Answer) -> Self {
        Self { answer, in_full: None, bill: None, reservation: None }
    }
}

impl From<Result<Answer, Fault>> for Served {
    fn from(answer: Result<Answer, Fault>) -> Self {
        answer.unwrap_or_else(Answer::Fault).into()
    }
}
