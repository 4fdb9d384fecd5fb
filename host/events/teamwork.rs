//! The team's part of the fold: mailboxes open and close with their tasks, and proposals become work.

use std::sync::Arc;

use super::{Change, Event, State, TESTER_TASK};

impl State {
    /// Follows an event that the rest of the state has taken. `finished` is how many tasks were
    /// finished before it.
    pub(super) fn apply_to_team(&mut self, event: &Event, finished: usize) -> Result<(), String> {
        self.shared.stirred.clear();
        match event {
            Event::Shared { dispatch, seq, change } => {
                let is_mail = !matches!(**change, Change::State(_) | Change::Propose(_));
                if is_mail && self.shared.broker.is_none() {
                    self.open_mailboxes();
                }
                let by = self.dispatches.get(*dispatch as usize);
                let by = by.ok_or_else(|| format!("no dispatch {dispatch}"))?;
                self.shared.apply(by, (*dispatch, *seq), change);
            }
            Event::Planned { .. } if self.shared.broker.is_some() => self.open_mailboxes(),
            Event::Dispatched { dispatch, .. } | Event::Failed { dispatch, .. } => {
                self.shared.withdraw(&self.dispatches[*dispatch as usize].task);
            }
            Event::Dropped { unit } => self.shared.withdraw(unit),
            _ => {}
        }
        for at in finished..self.finished.len() {
            let task = &self.finished[at].task;
            self.shared.leave(task);
            if let Some(tasks) = self.shared.proposed.remove(task) {
                if self.shared.broker.is_some() {
                    self.shared.register(tasks.iter().map(|task| task.id.as_str()));
                }
                Arc::make_mut(&mut self.work).tasks.extend(tasks);
            }
        }
        Ok(())
    }

    fn open_mailboxes(&mut self) {
        let planned = self.work.tasks.iter().map(|task| &task.id);
        let tasks = planned.chain(self.units.keys()).map(String::as_str).chain([TESTER_TASK]);
        let open: Vec<_> = tasks.filter(|task| self.finished(task).is_none()).collect();
        self.shared.register(open.into_iter());
    }
}
