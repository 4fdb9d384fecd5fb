//! What the agents of an iteration share: mailboxes, facts, and the tasks that they propose.
//!
//! Each change is one event, so the log's order is the broker's order. The fold also keeps the
//! answer to each task's latest change: a call that a crash cut off finds it, and is not repeated.

use std::collections::HashMap;

use super::{Around, Dispatch};
use crate::{
    events::{Answer, Change, Event, Fault, Provenance, TESTER_TASK, Task},
    team::{
        broker::{Broker, CallEnd, Refusal},
        knowledge::{Knowledge, Rejection},
    },
};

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
    fn register<'a>(&mut self, tasks: impl Iterator<Item = &'a str>) {
        let broker = self.broker.get_or_insert_default();
        tasks.for_each(|task| _ = broker.register(task));
    }

    /// Follows an event that the rest of the state has taken.
    pub(super) fn apply(&mut self, event: &Event, around: &Around) -> Result<(), String> {
        let Around { work, units, dispatches, finished, .. } = around;
        self.stirred.clear();
        let open_tasks = || {
            let known = work.tasks.iter().map(|task| &task.id).chain(units.keys());
            known.map(String::as_str).chain([TESTER_TASK]).filter(|it| finished.find(it).is_none())
        };
        match event {
            Event::Shared { dispatch, seq, change } => {
                let is_mail = !matches!(**change, Change::State(_) | Change::Propose(_));
                if is_mail && self.broker.is_none() {
                    self.register(open_tasks());
                }
                let by = dispatches.get(*dispatch as usize);
                let by = by.ok_or_else(|| format!("no dispatch {dispatch}"))?;
                self.change(by, (*dispatch, *seq), change);
            }
            Event::Planned { .. } if self.broker.is_some() => self.register(open_tasks()),
            Event::Dispatched { dispatch, .. } | Event::Failed { dispatch, .. } => {
                self.withdraw(&dispatches[*dispatch as usize].task);
            }
            Event::Dropped { unit } => self.withdraw(unit),
            _ => {}
        }
        Ok(())
    }

    fn change(&mut self, by: &Dispatch, call: (u32, u32), change: &Change) {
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
    fn withdraw(&mut self, task: &str) {
        self.latest.remove(task);
        self.proposed.remove(task);
        self.broker.iter_mut().for_each(|broker| broker.hang_up(task));
    }

    /// A task is finished, and reads no more mail. Gives the tasks that it has proposed.
    pub(super) fn leave(&mut self, task: &str) -> Option<Vec<Task>> {
        self.latest.remove(task);
        let ended = self.broker.as_mut().map(|broker| broker.leave(task));
        self.end_calls(ended.unwrap_or_default());
        let proposed = self.proposed.remove(task)?;
        if self.broker.is_some() {
            self.register(proposed.iter().map(|task| task.id.as_str()));
        }
        Some(proposed)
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
