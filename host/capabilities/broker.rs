//! `broker`: messages between an iteration's agents, and requests for a part of its budget.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::{
    capability::{Caller, Capability, Effect, Served},
    team::TeamCall,
};
use crate::{
    error::Result,
    events::{Answer, Change, Envelope, Fault, HOST, Message, Priority, Q16, Team},
    registry::{Descriptor, Request, Shows},
    runtime::{Fallible, GuestState, Linker, Whole, ask, wit::broker as wit},
    session::{Promise, Recorder, Stopping},
    team::{
        broker::{Capacity, Refusal},
        written,
    },
    text,
};

/// What a `task-request` asks the host for, to hear of the other tasks and take their calls.
const NEWS: &str = "news";
/// The resource that is set aside for more urgent tasks.
const STEPS: &str = "steps";
/// How often a request for it is looked at again.
const PAUSE: Duration = Duration::from_millis(100);

const BROKER: Request = Request::flag(
    "broker",
    "exchange messages with the run's other agents, and reserve part of its budget",
);

#[derive(Default)]
pub struct Broker {
    promise: Option<Promise>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Send {
        to: String,
        priority: Priority,
        message: Message,
    },
    Receive {
        wait_millis: u32,
    },
    #[serde(rename = "call")]
    Ask {
        to: String,
        message: Message,
        timeout_millis: u32,
    },
    Reply {
        call: u64,
        message: Message,
    },
}

impl Capability for Broker {
    const ABOUT: Descriptor =
        Descriptor { interface: "broker", requests: &[BROKER.showing(Shows::Team)] };
    type Call = Team<Call>;

    fn link(linker: &mut Linker) -> wasmtime::Result<()> {
        wit::add_to_linker::<_, Whole>(linker, |guest| guest)
    }

    fn effect(_: &Self::Call) -> Effect {
        Effect::Team
    }

    async fn serve(&mut self, at: &mut Caller<'_>, call: Self::Call) -> Stopping<Served> {
        if let Err(fault) = check(&call.team) {
            return Ok(Err(fault).into());
        }
        let team = TeamCall::new(at);
        let change = match call.team {
            Call::Ask { to, message, timeout_millis } if to == HOST => {
                let reply = match message {
                    Message::TaskRequest { task, .. } if task == NEWS => listen(at, &team).await?,
                    Message::ResourceRequest { resource, amount }
                        if resource == STEPS && amount > Q16::ZERO =>
                    {
                        let amount = await_steps(at, &team.task, amount, timeout_millis).await;
                        Ok(Message::ResourceGrant { resource, amount })
                    }
                    request => self.grant(at, request),
                };
                return Ok(reply.map(Answer::Message).into());
            }
            Call::Send { to, priority, message } => Change::Send { to, priority, message },
            Call::Receive { wait_millis } => {
                let recorder = &at.session.recorder;
                if !team.is_recorded() && !await_mail(recorder, &team.task, wait_millis).await {
                    return Ok(Answer::Mail(None).into());
                }
                Change::Receive
            }
            Call::Ask { to, message, timeout_millis } => {
                Change::Call { to, message, deadline: team.now() + u64::from(timeout_millis) }
            }
            Call::Reply { call, message } => Change::Reply { call, message },
        };
        Ok(team.make(change).await?.into())
    }

    /// Asks again for what was granted before, since the limits may have changed.
    fn recall(&mut self, at: &Caller, call: Self::Call, answer: &Answer) {
        if let (Call::Ask { to, .. }, Answer::Message(reply)) = (call.team, answer.clone())
            && let (HOST, Message::ResourceGrant { resource, amount }) = (to.as_str(), reply)
            && resource != STEPS
        {
            _ = self.grant(at, Message::ResourceRequest { resource, amount });
        }
    }
}

/// A message goes into the log whole, so its size is checked first.
fn check(call: &Call) -> Result<(), Fault> {
    let bytes = match call {
        Call::Send { to, .. } if to == HOST => {
            return Err(Fault::Invalid(format!("{HOST} has no mailbox, but answers `call`")));
        }
        Call::Send { to, message, .. } | Call::Ask { to, message, .. } => {
            to.len() + message.bytes()
        }
        Call::Reply { message, .. } => message.bytes(),
        Call::Receive { .. } => 0,
    };
    let limit = Capacity::default().bytes;
    if bytes > limit { Err(Refusal::TooLarge { bytes, limit }.into()) } else { Ok(()) }
}

async fn await_mail(recorder: &Recorder, task: &str, wait_millis: u32) -> bool {
    let waker = recorder.wakers.of(task);
    let until = Instant::now() + Duration::from_millis(wait_millis.into());
    while !recorder.read(|state| state.shared.has_mail(task)) {
        if timeout_at(until, waker.notified()).await.is_err() {
            return false;
        }
    }
    true
}

async fn listen(at: &Caller<'_>, team: &TeamCall<'_>) -> Result<Result<Message, Fault>> {
    let (session, recorder) = (at.session, &at.session.recorder);
    let work = recorder.read(|state| state.work.clone());
    if (session.settings.jobs < 2 || work.tasks.len() < 2) && !team.is_recorded() {
        return Ok(Err(Fault::Unavailable("no other task runs beside this one".into())));
    }
    let files = match work.tasks.iter().find(|task| task.id == team.task) {
        Some(task) if task.files.is_empty() => {
            Vec::from_iter(written::files(&recorder.blobs.get(&task.text)?))
        }
        task => task.map(|task| task.files.clone()).unwrap_or_default(),
    };
    team.make(Change::Listen { files }).await?;
    Ok(Ok(Message::TaskComplete { task: NEWS.into(), results: Vec::new() }))
}

/// Waits while more urgent tasks need all that the limits leave, unless one may be waiting for it.
async fn await_steps(at: &Caller<'_>, task: &str, asked: Q16, timeout_millis: u32) -> Q16 {
    let until = Instant::now() + Duration::from_millis(timeout_millis.into());
    loop {
        let spare = at.session.spare_steps(at.number, asked.to_decimal());
        let is_wanted = at.session.recorder.read(|state| state.shared.has_letter(task));
        if spare.is_some() || is_wanted || Instant::now() >= until {
            return Q16::from_decimal(spare.unwrap_or(0.0));
        }
        at.waited.fetch_add(PAUSE.as_millis() as u64, Relaxed);
        tokio::time::sleep(PAUSE).await;
    }
}

impl Broker {
    /// Answers a request with as much as the limits leave, and keeps that for this dispatch.
    fn grant(&mut self, at: &Caller, request: Message) -> Result<Message, Fault> {
        let (resource, asked) = match request {
            Message::ResourceRequest { resource, amount } if amount > Q16::ZERO => {
                (resource, amount.to_decimal())
            }
            _ => {
                let why = format!(
                    "{HOST} answers only a `resource-request` for more than 0, and a \
                     `task-request` for `{NEWS}`"
                );
                return Err(Fault::Invalid(why));
            }
        };
        let (session, number) = (at.session, at.number);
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
                    "`{}` is no resource; there are kilotokens, dollars, minutes and {STEPS}",
                    text::short(other, 80)
                )));
            }
        };
        Ok(Message::ResourceGrant { resource, amount: Q16::from_decimal(granted) })
    }
}

impl wit::Host for GuestState {
    async fn send(
        &mut self,
        to: String,
        priority: wit::Priority,
        message: wit::Message,
    ) -> Fallible<()> {
        let priority = match priority {
            wit::Priority::High => Priority::High,
            wit::Priority::Normal => Priority::Normal,
            wit::Priority::Low => Priority::Low,
        };
        let call = Call::Send { to, priority, message: from_guest(message) };
        ask!(self, Team { team: call }, Answer::Nothing => ())
    }

    async fn receive(&mut self, wait_millis: u32) -> Fallible<Option<wit::Envelope>> {
        let opened = |Envelope { from, seq, priority, message, call, .. }| wit::Envelope {
            sender: from,
            seq,
            priority: match priority {
                Priority::High => wit::Priority::High,
                Priority::Normal => wit::Priority::Normal,
                Priority::Low => wit::Priority::Low,
            },
            message: for_guest(message),
            call,
        };
        let call = Call::Receive { wait_millis };
        ask!(self, Team { team: call }, Answer::Mail(mail) => mail.map(opened))
    }

    async fn call(
        &mut self,
        to: String,
        message: wit::Message,
        timeout_millis: u32,
    ) -> Fallible<wit::Message> {
        let call = Call::Ask { to, message: from_guest(message), timeout_millis };
        ask!(self, Team { team: call }, Answer::Message(reply) => for_guest(reply))
    }

    async fn reply(&mut self, call: u64, message: wit::Message) -> Fallible<()> {
        let call = Call::Reply { call, message: from_guest(message) };
        ask!(self, Team { team: call }, Answer::Nothing => ())
    }
}

fn from_guest(message: wit::Message) -> Message {
    use wit::Message as Theirs;
    match message {
        Theirs::TaskRequest(wit::TaskRequest { task, description, role }) => {
            Message::TaskRequest { task, description, role }
        }
        Theirs::TaskComplete(wit::TaskComplete { task, results }) => {
            Message::TaskComplete { task, results }
        }
        Theirs::DependencyMet(wit::DependencyMet { task, dependency }) => {
            Message::DependencyMet { task, dependency }
        }
        Theirs::ResourceRequest(wit::Allocation { resource, amount }) => {
            Message::ResourceRequest { resource, amount: Q16::from_raw(amount) }
        }
        Theirs::ResourceGrant(wit::Allocation { resource, amount }) => {
            Message::ResourceGrant { resource, amount: Q16::from_raw(amount) }
        }
        Theirs::CoordinationUpdate(wit::CoordinationUpdate { target, field }) => {
            Message::CoordinationUpdate { target, field: Q16::from_raw(field) }
        }
        Theirs::Error(wit::Failure { code, description }) => Message::Error { code, description },
    }
}

fn for_guest(message: Message) -> wit::Message {
    use wit::Message as Theirs;
    match message {
        Message::TaskRequest { task, description, role } => {
            Theirs::TaskRequest(wit::TaskRequest { task, description, role })
        }
        Message::TaskComplete { task, results } => {
            Theirs::TaskComplete(wit::TaskComplete { task, results })
        }
        Message::DependencyMet { task, dependency } => {
            Theirs::DependencyMet(wit::DependencyMet { task, dependency })
        }
        Message::ResourceRequest { resource, amount } => {
            Theirs::ResourceRequest(wit::Allocation { resource, amount: amount.raw() })
        }
        Message::ResourceGrant { resource, amount } => {
            Theirs::ResourceGrant(wit::Allocation { resource, amount: amount.raw() })
        }
        Message::CoordinationUpdate { target, field } => {
            Theirs::CoordinationUpdate(wit::CoordinationUpdate { target, field: field.raw() })
        }
        Message::Error { code, description } => Theirs::Error(wit::Failure { code, description }),
    }
}
