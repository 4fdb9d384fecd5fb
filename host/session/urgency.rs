//! Near a limit, leaves what remains of the budget to the most urgent tasks, so that some finish.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use super::Session;
use crate::{
    config::Limits,
    events::Task,
    review::Step,
    state::{State, Unit},
};

/// The units that this process is carrying. Any other has stopped, and will spend nothing.
#[derive(Default)]
pub struct Carried(Mutex<HashSet<String>>);

pub struct Carrying<'s>(&'s Carried, &'s str);

impl Drop for Carrying<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(self.1);
    }
}

impl Session {
    pub fn carrying<'s>(&'s self, unit: &'s str) -> Carrying<'s> {
        self.carried.0.lock().insert(unit.into());
        Carrying(&self.carried, unit)
    }

    /// How many of `asked` model calls a dispatch can have, once as many are set aside for each
    /// more urgent task. `None` if that leaves it none, although the limits would.
    pub fn spare_steps(&self, dispatch: u32, asked: f64) -> Option<f64> {
        let (left, before) = self.recorder.read(|state| {
            let left = steps_left(state, self.limits());
            // Before the first reply, nothing says what a call costs.
            let is_plenty = state.spending.steps == 0 || left >= asked * state.units.len() as f64;
            let own = &state.dispatches[dispatch as usize].unit;
            (left, if is_plenty { Vec::new() } else { more_urgent(state, own) })
        });
        let carried = self.carried.0.lock();
        let before = before.iter().filter(|unit| carried.contains(*unit)).count();
        let spare = (left - asked * before as f64).clamp(0.0, asked).floor();
        (spare > 0.0 || before == 0).then_some(spare)
    }
}

/// At the mean cost of the calls so far.
fn steps_left(state: &State, limits: &Limits) -> f64 {
    let (spent, steps) = (&state.spending, state.spending.steps as f64);
    let measures = [
        (limits.tokens as f64, spent.tokens.total() as f64),
        (limits.dollars.unwrap_or(f64::INFINITY), spent.dollars),
    ];
    let known = measures.into_iter().filter(|(_, spent)| *spent > 0.0);
    let left = known.map(|(limit, spent)| (limit - spent) / spent * steps);
    left.fold(limits.steps as f64 - steps, f64::min)
}

/// By priority, and then by which began first. One that could be waiting for `own` is left out.
fn more_urgent(state: &State, own: &str) -> Vec<String> {
    let tasks = state.work.tasks.iter().enumerate();
    let priorities: HashMap<_, _> = tasks.map(|(at, it)| (&*it.id, (it.priority, at))).collect();
    let rank = |name: &str, unit: &Unit| {
        let (priority, at) = priorities.get(name).copied().unwrap_or((Task::USUAL_PRIORITY, 0));
        (unit.ahead_of.is_some(), priority, unit.since, at)
    };
    let is_at_work = |unit: &Unit| match unit.review.step() {
        _ if unit.ahead_of.is_some() => false,
        Step::Write(_) => unit.open.is_some() || unit.unstaged,
        Step::Commit(_) | Step::Check(_) | Step::Review(_) => true,
        Step::Join | Step::Done | Step::Stop(..) => false,
    };
    let own = state.units.get(own).map(|unit| rank(own, unit));
    let before = |(name, unit): &(&String, &Unit)| is_at_work(unit) && Some(rank(name, unit)) < own;
    state.units.iter().filter(before).map(|(name, _)| name.clone()).collect()
}
