//! The `broker` and `knowledge` capabilities. Each changes what the team shares through one event.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::{
    agents::LoadedAgent,
    error::{Error, Result},
    events::{Answer, Change, Event, Fault, Message, Q16, Query, TeamCall},
    session::{Promise, Session},
    state::{Outcome, State},
    team::{
        broker::{Capacity, Refusal},
        knowledge::{Quota, Rejection},
    },
    text,
};

/// The address that answers requests for resources.
pub const HOST: &str = "@host";
const PAGE: usize = 200;

/// A dispatch's dealings with the rest of the team.
pub struct Sharer<'d> {
    pub session: &'d Session,
    pub agent: &'d LoadedAgent,
    pub number: u32,
    promise: Option<Promise>,
}

impl<'d> Sharer<'d> {
    pub fn new(session: &'d Session, agent: &'d LoadedAgent, number: u32) -> Self {
        Self { session, agent, number, promise: None }
    }

    /// The dispatch's task, which is its address.
    pub fn task(&self) -> String {
        self.session.recorder.read(|state| state.dispatches[self.number as usize].task.clone())
    }

    /// The dispatch, and the number of the call that it is in.
    fn call(&self, state: &State) -> (u32, u32) {
        (self.number, state.dispatches[self.number as usize].calls.saturating_sub(1))
    }

    fn outcome(&self, task: &str) -> Option<Outcome> {
        self.session.recorder.read(|state| state.shared.outcome(task, self.call(state)).cloned())
    }

    pub async fn serve(&mut self, call: TeamCall) -> Result<Answer> {
        if let Some(coordinator) = &self.session.resources.coordinator {
            return coordinator.serve(self.session).await;
        }
        if let Err(fault) = self.check(&call) {
            return Ok(Answer::Fault(fault));
        }
        let task = self.task();
        // Only after a crash: the change is in the log, and its answer is not.
        if self.outcome(&task).is_some() {
            return self.answer(&task).await;
        }
        let change = match call {
            TeamCall::Call { to, message, .. } if to == HOST => {
                return Ok(self.grant(message).map_or_else(Answer::Fault, Answer::Message));
            }
            TeamCall::Send { to, priority, message } => Change::Send { to, priority, message },
            TeamCall::Receive { wait_millis } => match self.await_mail(&task, wait_millis).await {
                true => Change::Receive,
                false => return Ok(Answer::Mail(None)),
            },
            TeamCall::Call { to, message, timeout_millis } => {
                Change::Call { to, message, deadline: self.now() + u64::from(timeout_millis) }
            }
            TeamCall::Reply { call, message } => Change::Reply { call, message },
            TeamCall::State(triple) => Change::State(triple),
            TeamCall::Find(query) => return Ok(self.find(&query)),
            TeamCall::Members => return Ok(self.delegates().unwrap_or_else(Answer::Fault)),
            TeamCall::Propose(tasks) => {
                return match self.propose(tasks)? {
                    Ok(()) => self.answer(&task).await,
                    Err(fault) => Ok(Answer::Fault(fault)),
                };
            }
        };
        self.record(change)?;
        self.answer(&task).await
    }

    /// The grant, and the size of what would go into the log whole.
    fn check(&self, call: &TeamCall) -> Result<(), Fault> {
        let grant = &self.agent.grant;
        let (granted, capability) = match call {
            TeamCall::State(_) | TeamCall::Find(_) => (grant.knowledge, "knowledge"),
            TeamCall::Members | TeamCall::Propose(_) => (grant.scheduler, "scheduler"),
            _ => (grant.broker, "broker"),
        };
        if !granted {
            let (scope, resource) = (&self.agent.scope, format!("`{}`", call.name()));
            let asked = self.agent.plugin.manifest.capabilities.scheduler;
            return Err(Fault::Denied(match capability == "scheduler" && asked {
                true => scope.deny(resource, "no setting lets a role other than meta add tasks"),
                false => scope.unasked(resource, capability),
            }));
        }
        let bytes = match call {
            TeamCall::Send { to, .. } if to == HOST => {
                return Err(Fault::Invalid(format!("{HOST} has no mailbox, but answers `call`")));
            }
            TeamCall::Send { to, message, .. } | TeamCall::Call { to, message, .. } => {
                to.len() + message.bytes()
            }
            TeamCall::Reply { message, .. } => message.bytes(),
            TeamCall::State(triple) => {
                let bytes = triple.subject.len() + triple.predicate.len() + triple.object.len();
                let limit = Quota::default().bytes_per_fact;
                return match bytes > limit {
                    true => Err(Rejection::TooLarge { bytes, limit }.into()),
                    false => Ok(()),
                };
            }
            _ => 0,
        };
        let limit = Capacity::default().bytes;
        if bytes > limit { Err(Refusal::TooLarge { bytes, limit }.into()) } else { Ok(()) }
    }

    fn now(&self) -> u64 {
        self.session.recorder.read(|state| state.millis.unsigned_abs())
    }

    pub fn event(&self, state: &State, change: Change) -> Event {
        let (dispatch, seq) = self.call(state);
        Event::Shared { dispatch, seq, change: Box::new(change) }
    }

    fn record(&self, change: Change) -> Result<()> {
        let recorder = &self.session.recorder;
        let change = recorder.secrets.scrub(change)?;
        recorder.note(recorder.read(|state| self.event(state, change)))
    }

    /// The answer to the recorded change, once there is one.
    async fn answer(&self, task: &str) -> Result<Answer> {
        let mut waiting = None;
        loop {
            let deadline = match self.outcome(task) {
                Some(Outcome::Answered(answer)) => return Ok(answer),
                Some(Outcome::Waiting { deadline }) => deadline,
                None => return Err(Error::unexpected("a call to the team has no outcome")),
            };
            let Some((waker, until)) = &waiting else {
                let left = Duration::from_millis(deadline.saturating_sub(self.now()));
                waiting = Some((self.session.recorder.wakers.of(task), Instant::now() + left));
                continue;
            };
            if timeout_at(*until, waker.notified()).await.is_err() {
                self.record(Change::Expire { now: deadline })?;
            }
        }
    }

    async fn await_mail(&self, task: &str, wait_millis: u32) -> bool {
        let recorder = &self.session.recorder;
        let waker = recorder.wakers.of(task);
        let until = Instant::now() + Duration::from_millis(wait_millis.into());
        while !recorder.read(|state| state.shared.has_mail(task)) {
            if timeout_at(until, waker.notified()).await.is_err() {
                return false;
            }
        }
        true
    }

    fn find(&self, query: &Query) -> Answer {
        self.session.recorder.read(|state| {
            let mut found = state.shared.knowledge.find(query);
            let facts = found.by_ref().take(PAGE).cloned().collect();
            Answer::Facts { facts, next: found.next().map(|fact| fact.id) }
        })
    }

    /// Answers a request with as much as the limits leave, and keeps that for this dispatch.
    fn grant(&mut self, request: Message) -> Result<Message, Fault> {
        let (resource, asked) = match request {
            Message::ResourceRequest { resource, amount } if amount > Q16::ZERO => {
                (resource, amount.to_decimal())
            }
            _ => {
                let why = format!("{HOST} answers only a `resource-request` for more than 0");
                return Err(Fault::Invalid(why));
            }
        };
        let (session, number) = (self.session, self.number);
        let (recorder, limits) = (&session.recorder, session.limits());
        let promise = self.promise.get_or_insert_with(|| session.budget.promise(number));
        let granted = match resource.as_str() {
            "kilotokens" => promise.tokens(recorder, limits, (asked * 1e3) as u64) as f64 / 1e3,
            "dollars" => promise.dollars(recorder, limits, asked),
            // Time passes for all at once, so there is nothing to keep.
            "minutes" => recorder.read(|state| {
                let left = |limit: u64, millis: i64| limit as f64 / 60.0 - millis as f64 / 6e4;
                let own = left(limits.dispatch_seconds, state.dispatches[number as usize].millis);
                asked.min(own).min(left(limits.seconds, state.millis)).max(0.0)
            }),
            other => {
                return Err(Fault::NotFound(format!(
                    "`{}` is no resource; there are kilotokens, dollars and minutes",
                    text::short(other, 80)
                )));
            }
        };
        Ok(Message::ResourceGrant { resource, amount: Q16::from_decimal(granted) })
    }

    /// Asks again for what an earlier session granted, since the limits may have changed.
    pub fn recall(&mut self, call: TeamCall, answer: &Answer) {
        if let (TeamCall::Call { to, .. }, Answer::Message(reply)) = (call, answer.clone())
            && let (HOST, Message::ResourceGrant { resource, amount }) = (to.as_str(), reply)
        {
            _ = self.grant(Message::ResourceRequest { resource, amount });
        }
    }
}
