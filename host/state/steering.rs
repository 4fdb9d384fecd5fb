//! What the caller has said during the run, whom it is for, and whether they have heard it.

use std::collections::BTreeMap;

use super::{Dispatch, Unit};
use crate::{
    events::{Act, Bill, Event, Steer},
    review::Step,
};

const UNHEARD: &str = "The user has steered this task since the work was done. See that the work \
    follows what they said.";

#[derive(Debug, Clone, Default)]
pub struct Steering {
    /// The senders' ids. A steer's number is its place here, from 1.
    ids: Vec<String>,
    pub steers: Vec<Addressed>,
}

/// A steer, for one task.
#[derive(Debug, Clone)]
pub struct Addressed {
    pub steer: Steer,
    /// Absent until the next task begins.
    pub task: Option<String>,
    pub is_heard: bool,
}

impl Addressed {
    fn is_for(&self, unit: &Unit) -> bool {
        self.task.as_ref().is_some_and(|task| unit.tasks.contains(task))
    }
}

impl Steering {
    /// What the sender with this id said, once for each task.
    pub fn sent_as(&self, id: &str) -> impl Iterator<Item = &Addressed> {
        let number = self.ids.iter().position(|known| known == id).map(|at| at + 1);
        self.steers.iter().filter(move |it| Some(it.steer.number as usize) == number)
    }

    /// Each steer for one of the tasks that `wanted` accepts, once.
    pub fn of(&self, wanted: impl Fn(&String) -> bool) -> Vec<Steer> {
        let own = self.steers.iter().filter(|it| it.task.as_ref().is_some_and(&wanted));
        let mut steers: Vec<_> = own.map(|it| it.steer.clone()).collect();
        steers.dedup_by_key(|steer| steer.number);
        steers
    }

    /// Comes after the units have taken the event in.
    pub(super) fn apply(
        &mut self,
        event: &Event,
        units: &mut BTreeMap<String, Unit>,
        dispatches: &[Dispatch],
    ) {
        let unit_of = |number: &u32| dispatches.get(*number as usize).map(|it| &it.unit);
        match event {
            Event::Steered { id, tasks, text } => {
                self.ids.push(id.clone());
                let steer = Steer { number: self.ids.len() as u32, text: text.clone() };
                let tasks = tasks.iter().cloned().map(Some).chain(tasks.is_empty().then_some(None));
                let addressed = |task| Addressed { steer: steer.clone(), task, is_heard: false };
                self.steers.extend(tasks.map(addressed));
            }
            _ if self.steers.is_empty() => {}
            Event::Begun { unit, .. } => {
                self.steers.iter_mut().for_each(|it| _ = it.task.get_or_insert(unit.clone()));
            }
            Event::Dispatched { unit, .. } => self.hear(units.get(unit), u32::MAX),
            Event::Returned { dispatch, bill: Some(Bill { steered: Some(last), .. }), .. }
            | Event::Acted { dispatch, act: Act::Heard { steer: Steer { number: last, .. } } } => {
                self.hear(unit_of(dispatch).and_then(|name| units.get(name)), *last);
            }
            Event::Reported { dispatch, .. } => {
                self.hold_back(unit_of(dispatch).and_then(|name| units.get_mut(name)));
            }
            Event::Tested { unit, .. } => self.hold_back(units.get_mut(unit)),
            _ => {}
        }
    }

    fn hear(&mut self, unit: Option<&Unit>, last: u32) {
        for it in self.steers.iter_mut().filter(|it| it.steer.number <= last) {
            it.is_heard |= unit.is_some_and(|unit| it.is_for(unit));
        }
    }

    /// Work is not accepted on verdicts that were all given without a steer.
    fn hold_back(&self, unit: Option<&mut Unit>) {
        if let Some(unit) = unit.filter(|unit| *unit.review.step() == Step::Join)
            && self.steers.iter().any(|it| !it.is_heard && it.is_for(unit))
        {
            unit.review.send_back(UNHEARD.into());
        }
    }
}
