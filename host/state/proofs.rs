//! The proofs' part of the fold: a finished task's claims wait for the host's check of them.

use std::collections::HashSet;

use super::docket::{Docket, Origin};
use crate::events::{Basis, Finding, Matter, ProofCheck, Proofs, Role, Route, Task, Work};

impl Proofs {
    /// One for each proof that was rejected.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.checks.iter().filter_map(|it| it.verdict.finding(&it.goal.theorem, it.file.clone()))
    }

    /// A line on each proof, for people.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.checks.iter().map(|ProofCheck { goal, verdict, basis, .. }| {
            let basis = basis.iter().flat_map(Basis::lines).map(|line| format!(" ({line})"));
            let basis: String = basis.collect();
            format!("{} Statement: {}{basis}", verdict.about(&goal.theorem), goal.statement)
        })
    }
}

/// The tasks that owe a proof when they finish. One of the Warden's has it checked before it begins.
pub(super) fn provers(tasks: &[Task]) -> HashSet<String> {
    let owing = tasks.iter().filter(|task| !task.proofs.is_empty() && task.role != Role::Warden);
    owing.map(|task| task.id.clone()).collect()
}

/// An accepted proof says nothing of what its file, or one that it imports, has become.
pub(super) fn doubt_those_in(docket: &mut Docket, changed: &[String]) {
    for Proofs { task, checks, .. } in &docket.proofs {
        let imports = checks.iter().flat_map(|check| &check.basis).flat_map(|it| &it.imports);
        let mut files = checks.iter().flat_map(|check| &check.file).chain(imports);
        if files.any(|file| changed.contains(file)) && !docket.unchecked.contains(task) {
            docket.unchecked.push(task.clone());
        }
    }
}

pub(super) fn enter(docket: &mut Docket, work: &Work, proofs: &Proofs) {
    let task = &proofs.task;
    docket.unchecked.retain(|other| other != task);
    docket.proofs.retain(|earlier| earlier.task != *task);
    docket.proofs.push(proofs.clone());
    let minute = |line| format!("Lean {} on task {task}: {line}", proofs.lean);
    docket.minutes.extend(proofs.lines().map(minute));

    let mut matters: Vec<Matter> = proofs.findings().map(Into::into).collect();
    let mut cases = docket.open.iter_mut();
    match cases.find(|case| case.route == Route::Warden && case.origin.task == *task) {
        Some(case) => {
            matters.retain(|matter| !case.matters.contains(matter));
            case.matters.extend(matters);
        }
        None => docket.route(work, matters, &Origin::of(task)),
    }
}
