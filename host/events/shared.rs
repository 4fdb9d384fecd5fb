//! What the agents of an iteration share: mailboxes, facts, and the tasks that they propose.
//!
//! Each change is one event, so the log's order is the broker's order. The fold also keeps the
//! answer to each task's latest change: a call that a crash cut off finds it, and is not repeated.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Answer, Dispatch, Fault, Task};
use crate::team::{
    Q16,
    broker::{Broker, CallEnd, Message, Priority, Refusal},
    knowledge::{Knowledge, Provenance, Query, Rejection, Triple},
};

/// A call to the `broker`, `knowledge` or `scheduler` interface.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TeamCall {
    Send { to: String, priority: Priority, message: Message },
    Receive { wait_millis: u32 },
    Call { to: String, message: Message, timeout_millis: u32 },
    Reply { call: u64, message: Message },
    State(Triple),
    Find(Query),
    Members,
    Propose(Vec<ProposedTask>),
}

impl TeamCall {
    /// The WIT function's name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Send { .. } => "broker.send",
            Self::Receive { .. } => "broker.receive",
            Self::Call { .. } => "broker.call",
            Self::Reply { .. } => "broker.reply",
            Self::State(_) => "knowledge.state",
            Self::Find(_) => "knowledge.find",
            Self::Members => "scheduler.team",
            Self::Propose(_) => "scheduler.propose",
        }
    }
}

/// A task as `meta` asks for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProposedTask {
    pub id: String,
    pub agent: String,
    pub text: String,
    pub needs: Vec<String>,
    pub priority: u8,
    pub files: Vec<String>,
    pub impact: Q16,
    pub effort: Q16,
}

/// Someone whom `meta` may give a task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delegate {
    pub agent: String,
    pub role: String,
    pub about: String,
}

/// Times are on the iteration's running clock, which stands still between sessions.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Send { to: String, priority: Priority, message: Message },
    Receive,
    Call { to: String, message: Message, deadline: u64 },
    Reply { call: u64, message: Message },
    Expire { now: u64 },
    State(Triple),
    Propose(Vec<Task>),
}

/// How a task's latest change came out.
#[derive(Debug, Clone)]
pub enum Outcome {
    Answered(Answer),
    Waiting { deadline: u64 },
}

#[derive(Debug, Clone, Default)]
pub struct Shared {
    /// Made on first use, so that a run without messages pays nothing for it.
    pub broker: Option<Broker>,
    /// How many messages were sent, calls and replies among them.
    pub messages: u64,
    pub knowledge: Knowledge,
    /// By the task that asked. They join the work when it is done.
    pub proposed: HashMap<String, Vec<Task>>,
    /// By task, with the dispatch and the call's number.
    latest: HashMap<String, ((u32, u32), Outcome)>,
    /// The tasks that the last event gave mail or a reply.
    pub stirred: Vec<String>,
}

impl Shared {
    pub fn outcome(&self, task: &str, call: (u32, u32)) -> Option<&Outcome> {
        self.latest.get(task).filter(|latest| latest.0 == call).map(|latest| &latest.1)
    }

    pub fn has_mail(&self, task: &str) -> bool {
        let mailbox = self.broker.as_ref().and_then(|broker| broker.mailbox(task).ok());
        mailbox.is_some_and(|mailbox| !mailbox.inbox.is_empty())
    }

    /// Gives a mailbox to each of these tasks that has none.
    pub(super) fn register<'a>(&mut self, tasks: impl Iterator<Item = &'a str>) {
        let broker = self.broker.get_or_insert_default();
        tasks.for_each(|task| _ = broker.register(task));
    }

    pub(super) fn apply(&mut self, by: &Dispatch, call: (u32, u32), change: &Change) {
        let task = by.task.as_str();
        let answer = match change.clone() {
            Change::State(triple) => {
                let source = Provenance {
                    agent: by.agent.name.clone(),
                    task: task.into(),
                    dispatch: call.0,
                };
                self.knowledge.state(triple, source).map(Answer::Fact).map_err(Fault::from)
            }
            Change::Propose(tasks) => {
                let ids = tasks.iter().map(|task| task.id.clone()).collect();
                self.proposed.entry(task.into()).or_default().extend(tasks);
                Ok(Answer::Tasks(ids))
            }
            Change::Expire { now } => {
                let ended = self.broker.get_or_insert_default().expire(now);
                return self.end_calls(ended);
            }
            Change::Send { to, priority, message } => self.post(|shared, broker| {
                broker.send(task, &to, priority, message)?;
                shared.stirred.extend(broker.deliver());
                Ok(())
            }),
            Change::Reply { call, message } => self.post(|shared, broker| {
                broker.reply(task, call, message).map(|ended| shared.end_calls(vec![ended]))
            }),
            Change::Receive => {
                let mail = self.broker.get_or_insert_default().receive(task);
                mail.map(Answer::Mail).map_err(Fault::from)
            }
            Change::Call { to, message, deadline } => {
                match self.post(|_, broker| broker.call(task, &to, message, deadline)) {
                    Ok(_) => {
                        self.stirred.push(to);
                        self.latest.insert(task.into(), (call, Outcome::Waiting { deadline }));
                        return;
                    }
                    refused => refused,
                }
            }
        };
        let answer = answer.unwrap_or_else(Answer::Fault);
        self.latest.insert(task.into(), (call, Outcome::Answered(answer)));
    }

    fn post(
        &mut self,
        act: impl FnOnce(&mut Self, &mut Broker) -> Result<(), Refusal>,
    ) -> Result<Answer, Fault> {
        let mut broker = self.broker.take().unwrap_or_default();
        let posted = act(self, &mut broker);
        self.broker = Some(broker);
        self.messages += u64::from(posted.is_ok());
        Ok(posted.map(|()| Answer::Nothing)?)
    }

    fn end_calls(&mut self, ended: Vec<CallEnd>) {
        for CallEnd { caller, reply } in ended {
            if let Some((_, outcome)) = self.latest.get_mut(&caller) {
                let unanswered = |why| Answer::Fault(Fault::Failed(format!("no reply: {why}")));
                *outcome = Outcome::Answered(reply.map_or_else(unanswered, Answer::Message));
                self.stirred.push(caller);
            }
        }
    }

    /// A task's dispatch was given up: its open call and its proposals go with it.
    pub(super) fn withdraw(&mut self, task: &str) {
        self.latest.remove(task);
        self.proposed.remove(task);
        self.broker.iter_mut().for_each(|broker| broker.hang_up(task));
    }

    /// A task is finished, and reads no more mail.
    pub(super) fn leave(&mut self, task: &str) {
        self.latest.remove(task);
        let ended = self.broker.as_mut().map(|broker| broker.leave(task));
        self.end_calls(ended.unwrap_or_default());
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let why = refusal.to_string();
        match refusal {
            Refusal::Full(_) | Refusal::TooLarge { .. } => Self::Limit(why),
            Refusal::Unknown(_) | Refusal::NoSuchCall(_) => Self::NotFound(why),
            _ => Self::Failed(why),
        }
    }
}

impl From<Rejection> for Fault {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Incomplete => Self::Invalid(rejection.to_string()),
            _ => Self::Limit(rejection.to_string()),
        }
    }
}
