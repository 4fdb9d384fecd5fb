//! Work ahead: when a task may start on another's candidate, and how far it may go before that joins.

use std::collections::HashSet;

use super::Pipeline;
use crate::{
    error::Result,
    events::{Source, Task},
    review::Step,
    state::{State, Unit},
};

/// A commit to build on, and the unit whose candidate it is, unless it is the tip.
pub struct Ground {
    pub commit: String,
    pub ahead_of: Option<String>,
}

pub enum Next {
    Step,
    /// For the unit beneath it.
    Wait,
    /// Nothing carries the unit beneath it, so it gives up its job and keeps its work.
    Park,
    Rebase(Ground),
    /// It stopped on a candidate that has changed since, so it may not have been at fault.
    Redo,
}

impl Ground {
    pub fn tip(state: &State) -> Self {
        Self { commit: state.tip.clone(), ahead_of: None }
    }
}

/// The candidate of unit `below`, if `tasks` can start on it, and the tasks that it holds.
pub fn ground_for(
    pipeline: &Pipeline,
    tasks: &[&Task],
    below: &str,
) -> Result<Option<(Ground, HashSet<String>)>> {
    // Any other task is finished by its answer, which cannot be taken back.
    let can_be_undone = |task: &&Task| task.role.may_write() && !task.human;
    if !tasks.iter().all(can_be_undone)
        || matches!(pipeline.work.source, Source::Findings { .. })
        || !pipeline.queue.is_carried(below)
    {
        return Ok(None);
    }
    let needs = needs(pipeline, tasks);
    let found = pipeline.read(|state| {
        let unit =
            state.units.get(below).filter(|it| it.has_candidate() && state.is_stacked(it))?;
        let stack = state.beneath(unit).chain([unit]);
        let held: HashSet<_> = stack.flat_map(|unit| unit.tasks.iter().cloned()).collect();
        let others: Vec<_> = needs.iter().filter(|need| !held.contains(**need)).collect();
        let own = state.units.get(&tasks[0].id);
        let fits = own.is_none_or(|own| own.ahead_of.as_deref() == Some(below))
            && others.iter().all(|need| state.finished(need).is_some());
        let branch = (!others.is_empty()).then(|| state.head.clone());
        fits.then(|| (unit.head().to_owned(), held, branch))
    });
    let Some((commit, held, branch)) = found else { return Ok(None) };
    // What it needs of the branch may have joined after that candidate was begun.
    if let Some(head) = branch
        && !pipeline.session.repo()?.history().is_ancestor(&head, &commit)?
    {
        return Ok(None);
    }
    Ok(Some((Ground { commit, ahead_of: Some(below.into()) }, held)))
}

/// What the tasks of one unit need of others.
fn needs<'a>(pipeline: &'a Pipeline, tasks: &[&'a Task]) -> Vec<&'a str> {
    let all = tasks.iter().flat_map(|task| pipeline.tasks.needs(task));
    all.filter(|need| tasks.iter().all(|own| own.id != need.id)).map(|need| &*need.id).collect()
}

/// An author never waits. Checks and reviews wait until the candidate beneath has passed its own
/// checks, so that no fault of that is charged here. A join and a stop wait until it has joined.
pub(super) fn next(pipeline: &Pipeline, unit: &Unit) -> Next {
    let Some(name) = &unit.ahead_of else { return Next::Step };
    if unit.unstaged || unit.open_dispatches().next().is_some() {
        return Next::Step;
    }
    let tasks: Vec<_> = unit.tasks.iter().filter_map(|id| pipeline.task(id)).collect();
    // First, as a unit is carried until after it has finished.
    let (is_carried, needs) = (pipeline.queue.is_carried(name), needs(pipeline, &tasks));
    pipeline.read(|state| {
        let is_due = needs.iter().all(|need| state.finished(need).is_some());
        let below = state.units.get(name).filter(|below| {
            // What may stay red is known only once a task has joined.
            let is_green = state.owed.is_empty() && !below.review.is_declared_red();
            is_green && below.is_checked() && state.is_stacked(below)
        });
        let has_moved = match is_due {
            true => state.units.get(&unit.tasks[0]).is_some_and(|now| now.ahead_of.is_some()),
            false => below.is_some_and(|below| below.head() != unit.base),
        };
        match (unit.review.step(), below) {
            (Step::Commit(_), _) => Next::Step,
            _ if !is_due && !is_carried => Next::Park,
            (Step::Write(_), _) => Next::Step,
            (Step::Stop(..), _) if has_moved && unit.is_outdated => Next::Redo,
            (Step::Stop(..), _) if !is_due => Next::Wait,
            // Before it asks for its turn, which it would hold through new reviews.
            (Step::Join, _) if is_due && has_moved && unit.is_outdated => {
                Next::Rebase(Ground::tip(state))
            }
            (Step::Check(_) | Step::Review(_), _) if is_due && has_moved => {
                Next::Rebase(Ground::tip(state))
            }
            _ if is_due => Next::Step,
            (_, Some(below)) if has_moved => {
                Next::Rebase(Ground { commit: below.head().into(), ahead_of: Some(name.clone()) })
            }
            (Step::Check(_) | Step::Review(_), Some(_)) => Next::Step,
            _ => Next::Wait,
        }
    })
}
