//! What the host tells the dispatches that have asked for news of the other tasks.

use std::collections::{BTreeMap, VecDeque};

use super::Finished;
use crate::{
    events::{Envelope, HOST, Message, Priority, Q16, Work},
    text,
};

/// More than this in one dispatch would only crowd its model's context.
const MOST_NEWS: u64 = 100;
const NAMED_TASKS: usize = 16;
const NAMED_FILES: usize = 200;
const NAMED_OVERLAPS: usize = 10;

/// The `code` of an `error` from the host.
#[derive(Clone, Copy)]
pub(super) enum Setback {
    Failed = 1,
    HandedOver,
    Dropped,
    Reverted,
}

#[derive(Debug, Clone)]
struct Listener {
    dispatch: u32,
    /// What its task is expected to write.
    files: Vec<String>,
    /// How the others are told of it.
    introduction: Message,
    unread: VecDeque<Envelope>,
    sent: u64,
}

/// By task. The news is kept apart from the mailboxes, which a task's other dispatches share.
#[derive(Debug, Clone, Default)]
pub struct News(BTreeMap<String, Listener>);

impl Listener {
    fn tell(&mut self, task: &str, message: Message) {
        if self.sent < MOST_NEWS {
            let (from, to, seq, priority) = (HOST.into(), task.into(), self.sent, Priority::Low);
            self.unread.push_back(Envelope { from, to, seq, priority, message, call: None });
            self.sent += 1;
        }
    }
}

impl News {
    pub(super) fn has_listener(&self, task: &str) -> bool {
        self.0.contains_key(task)
    }

    pub(super) fn is_waiting(&self, task: &str) -> bool {
        self.0.get(task).is_some_and(|listener| !listener.unread.is_empty())
    }

    pub(super) fn next(&mut self, task: &str) -> Option<Envelope> {
        self.0.get_mut(task)?.unread.pop_front()
    }

    /// Each of these gives the tasks that it has told something.
    pub(super) fn listen(
        &mut self,
        by: &super::Dispatch,
        dispatch: u32,
        files: Vec<String>,
        work: &Work,
    ) -> Vec<String> {
        let task = &by.task;
        if self.0.get(task).is_some_and(|listener| listener.dispatch == dispatch) {
            return Vec::new();
        }
        let (description, role) = (title(work, task), by.agent.role.to_string());
        let introduction = Message::TaskRequest { task: task.clone(), description, role };
        let mut new = Listener { dispatch, files, introduction, unread: VecDeque::new(), sent: 0 };
        let mut told = Vec::new();
        for (id, other) in self.0.iter_mut().filter(|it| it.0 != task).take(NAMED_TASKS) {
            new.tell(task, other.introduction.clone());
            other.tell(id, new.introduction.clone());
            told.push(id.clone());
        }
        self.0.insert(task.clone(), new);
        told
    }

    /// Whether the task had a listener.
    pub(super) fn stop(&mut self, task: &str) -> bool {
        self.0.remove(task).is_some()
    }

    pub(super) fn setback(&mut self, task: &str, setback: Setback, work: &Work) -> Vec<String> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let what = match setback {
            Setback::Failed => "has failed, so do not count on its work",
            Setback::HandedOver => "goes to another agent, which may do it differently",
            Setback::Dropped => "has had its attempt dropped, so do not count on that work",
            Setback::Reverted => "was taken off the branch again",
        };
        let description = format!("task {task} ({:?}) {what}.", title(work, task));
        self.tell_others(task, |_, _| {
            vec![Message::Error { code: setback as u32, description: description.clone() }]
        })
    }

    pub(super) fn finished(&mut self, done: &Finished, work: &Work) -> Vec<String> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let waiting = work.tasks.iter().filter(|task| task.needs.contains(&done.task));
        let waiting: Vec<_> = waiting.map(|task| task.id.as_str()).collect();
        let landed = done.commit.as_ref().map(|commit| {
            let summary = done.claim.as_ref().map(|claim| text::short(&claim.summary, 400));
            let head = [title(work, &done.task), commit.id.clone(), summary.unwrap_or_default()];
            let results = head.into_iter().chain(done.files.iter().take(NAMED_FILES).cloned());
            Message::TaskComplete { task: done.task.clone(), results: results.collect() }
        });
        self.tell_others(&done.task, |task, listener| {
            // It is work ahead, and has had that change from its start.
            if waiting.contains(&task) {
                let (task, dependency) = (task.into(), done.task.clone());
                return vec![Message::DependencyMet { task, dependency }];
            }
            let shared = done.files.iter().filter(|file| listener.files.contains(file));
            let overlaps = shared.take(NAMED_OVERLAPS).map(|file| Message::CoordinationUpdate {
                target: file.clone(),
                field: Q16::from_decimal(-1.0),
            });
            landed.clone().into_iter().chain(overlaps).collect()
        })
    }

    fn tell_others(
        &mut self,
        about: &str,
        news: impl Fn(&str, &Listener) -> Vec<Message>,
    ) -> Vec<String> {
        let others = self.0.iter_mut().filter(|(task, _)| *task != about);
        let tell = |(task, listener): (&String, &mut Listener)| {
            news(task, listener).into_iter().for_each(|message| listener.tell(task, message));
            task.clone()
        };
        others.map(tell).collect()
    }
}

fn title(work: &Work, task: &str) -> String {
    let found = work.tasks.iter().find(|it| it.id == task);
    text::short(found.map_or(task, |task| &task.title), 120)
}
