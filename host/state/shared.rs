//! What the agents of an iteration share: mailboxes, facts, and the tasks that they propose.
//!
//! Each change is one event, so the log's order is the broker's order. The fold also keeps the
//! answer to each task's latest change: a call that a crash cut off finds it, and is not repeated.

use std::collections::HashMap;

use super::{
    Around, Dispatch, Finished,
    news::{News, Setback},
    notes::NOTE,
};
use crate::{
    events::{Answer, Cause, Change, Event, Fault, Provenance, TESTER_TASK, Task, Work},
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
    /// By task: the notes of its latest attempt, each a fact's id and the agent that stated it.
    pub(super) noted: HashMap<String, Vec<(usize, String)>>,
    news: News,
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

    /// Whether `receive` has something for it.
    pub fn has_mail(&self, task: &str) -> bool {
        self.has_letter(task) || self.news.is_waiting(task)
    }

    /// Whether another agent has written to it, or calls it.
    pub fn has_letter(&self, task: &str) -> bool {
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
                let by = dispatches.get(*dispatch as usize);
                let by = by.ok_or_else(|| format!("no dispatch {dispatch}"))?;
                let is_mail = match **change {
                    Change::State(_) | Change::Propose(_) | Change::Listen { .. } => false,
                    Change::Receive => !self.news.is_waiting(&by.task),
                    _ => true,
                };
                if is_mail && self.broker.is_none() {
                    self.register(open_tasks());
                }
                self.change(by, (*dispatch, *seq), change, around);
            }
            Event::Planned { .. } if self.broker.is_some() => self.register(open_tasks()),
            Event::Dispatched { dispatch, unit, .. } => {
                let Dispatch { task, commit, .. } = &dispatches[*dispatch as usize];
                self.withdraw(task);
                // What an author noted goes with the attempt that it is about to replace.
                if commit.is_none() {
                    let repaired = units.get(unit).filter(|unit| unit.review.repair.is_some());
                    let tasks = repaired.into_iter().flat_map(|unit| &unit.tasks).chain([task]);
                    tasks.for_each(|task| _ = self.noted.remove(task));
                }
            }
            Event::Reported { dispatch, .. } => self.deafen(&dispatches[*dispatch as usize].task),
            Event::Failed { dispatch, cause, .. } => {
                let Dispatch { task, commit, .. } = &dispatches[*dispatch as usize];
                self.withdraw(task);
                if commit.is_none() && *cause != Cause::TakenBack {
                    self.setback(task, Setback::Failed, work);
                }
            }
            Event::HandedOver { unit, .. } | Event::Escalated { unit, .. } => {
                let writing = units.get(unit).filter(|unit| unit.review.stage().is_none());
                writing.iter().for_each(|it| self.setback(it.task(), Setback::HandedOver, work));
            }
            Event::Dropped { unit } => {
                self.withdraw(unit);
                let own = dispatches.iter().rfind(|it| it.unit == *unit);
                own.iter().for_each(|dispatch| self.deafen(&dispatch.task));
                self.setback(unit, Setback::Dropped, work);
            }
            Event::Reverted { reopened, .. } => {
                reopened.iter().for_each(|task| self.setback(task, Setback::Reverted, work));
            }
            _ => {}
        }
        Ok(())
    }

    fn setback(&mut self, task: &str, setback: Setback, work: &Work) {
        self.stirred.extend(self.news.setback(task, setback, work));
    }

    /// A dispatch that listened is over. No reviewer of its task gets its news or its calls.
    fn deafen(&mut self, task: &str) {
        if self.news.stop(task) {
            let ended = self.broker.as_mut().map(|broker| broker.turn_away(task));
            self.end_calls(ended.unwrap_or_default());
        }
    }

    /// One that listens calls only another that does, so no other agent gets what it never asked for.
    fn connect(&mut self, from: &str, to: &str, around: &Around) -> Result<(), Fault> {
        if !self.news.has_listener(from) {
            return Ok(());
        }
        if self.news.has_listener(to) {
            self.register([from, to].into_iter());
            return Ok(());
        }
        let unit = around.units.values().find(|unit| unit.tasks.iter().any(|task| task == to));
        let why = match unit {
            _ if around.finished.find(to).is_some() => "has finished",
            Some(unit) if unit.open.is_some() && unit.review.stage().is_none() => {
                "has an agent that takes no calls"
            }
            Some(_) => "has no author at work now",
            None if around.work.tasks.iter().any(|task| task.id == to) => "is not running",
            None => "does not exist",
        };
        Err(Fault::Unavailable(format!("task {} {why}", crate::text::short(to, 80))))
    }

    fn change(&mut self, by: &Dispatch, call: (u32, u32), change: &Change, around: &Around) {
        let task = by.task.as_str();
        let answer = match change.clone() {
            Change::State(triple) => {
                let source = Provenance {
                    agent: by.agent.name.clone(),
                    task: task.into(),
                    dispatch: call.0,
                };
                let is_note = triple.predicate == NOTE && by.commit.is_none();
                let stated = self.knowledge.state(triple, source);
                if let Some(&id) = stated.as_ref().ok().filter(|_| is_note) {
                    let (noted, note) =
                        (self.noted.entry(task.into()).or_default(), (id, by.agent.name.clone()));
                    noted.extend((!noted.contains(&note)).then_some(note));
                }
                stated.map(Answer::Fact).map_err(Fault::from)
            }
            Change::Listen { files } => {
                self.stirred.extend(self.news.listen(by, call.0, files, around.work));
                Ok(Answer::Nothing)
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
            Change::Receive if !self.has_letter(task) && self.news.is_waiting(task) => {
                Ok(Answer::Mail(self.news.next(task)))
            }
            Change::Receive => {
                let mail = self.broker.get_or_insert_default().receive(task);
                mail.map(Answer::Mail).map_err(Fault::from)
            }
            Change::Call { to, message, deadline } => {
                let ring =
                    |_: &mut Self, broker: &mut Broker| broker.call(task, &to, message, deadline);
                match self.connect(task, &to, around).and_then(|()| self.post(ring)) {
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
        self.deafen(task);
    }

    /// A task is finished, and reads no more mail. Gives the tasks that it has proposed.
    pub(super) fn leave(&mut self, done: &Finished, work: &Work) -> Option<Vec<Task>> {
        let task = done.task.as_str();
        self.news.stop(task);
        self.stirred.extend(self.news.finished(done, work));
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
