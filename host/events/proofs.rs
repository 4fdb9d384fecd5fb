//! The proofs' part of the fold: a finished task's claims wait for the host's check of them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Blob, Matter, State, Task, docket::Origin};
use crate::team::{
    Finding, Role,
    proof::{Goal, OUTPUT, Verdict},
    triage::Route,
};

/// The host's check of every proof that a task owes or claims.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Proofs {
    pub task: String,
    /// Where the files were read.
    pub commit: String,
    /// Lean's version.
    pub lean: String,
    pub checks: Vec<ProofCheck>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProofCheck {
    pub goal: Goal,
    /// Absent if the proof came in the task's report.
    pub file: Option<String>,
    pub source: Blob<String>,
    pub verdict: Verdict,
}

impl Proofs {
    /// One for each proof that was rejected.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.checks.iter().filter_map(|it| it.verdict.finding(&it.goal.theorem, it.file.clone()))
    }

    /// A line on each proof, for people.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.checks.iter().map(|ProofCheck { goal, verdict, .. }| {
            format!("{} Statement: {}", verdict.about(&goal.theorem), goal.statement)
        })
    }
}

/// The tasks that owe a proof when they finish. One of the Warden's has it checked before it begins.
pub(super) fn provers(tasks: &[Task]) -> HashSet<String> {
    let owing = tasks.iter().filter(|task| !task.proofs.is_empty() && task.role != Role::Warden);
    owing.map(|task| task.id.clone()).collect()
}

impl State {
    /// The theorems that a finished task's report claims to prove, each with its Lean file.
    pub fn claimed_proofs(&self, task: &str) -> impl Iterator<Item = (&str, &str)> {
        let claim = self.finished(task).and_then(|done| done.claim.as_ref());
        let outputs = claim.into_iter().flat_map(|claim| &claim.outputs);
        outputs.filter_map(|(name, source)| Some((name.strip_prefix(OUTPUT)?, source.as_str())))
    }

    /// The workflow's word on a theorem goes before any agent's.
    pub fn goal(&self, theorem: &str) -> Option<Goal> {
        let mut asked = self.work.tasks.iter().flat_map(|task| &task.proofs).map(|it| &it.goal);
        let asked = asked.find(|goal| goal.theorem == theorem).cloned();
        asked.or_else(|| Goal::fixed_in(&self.shared.knowledge, theorem))
    }

    /// The latest check of a task's proofs.
    pub fn proofs_of(&self, task: &str) -> Option<&Proofs> {
        self.docket.proofs.iter().find(|proofs| proofs.task == task)
    }

    /// An accepted proof says nothing of what its file has become.
    pub(super) fn doubt_proofs_in(&mut self, changed: &[String]) {
        let docket = &mut self.docket;
        for Proofs { task, checks, .. } in &docket.proofs {
            let mut files = checks.iter().filter_map(|check| check.file.as_ref());
            if files.any(|file| changed.contains(file)) && !docket.unchecked.contains(task) {
                docket.unchecked.push(task.clone());
            }
        }
    }

    pub(super) fn await_proofs(&mut self, finished: &str) {
        if self.provers.contains(finished) || self.claimed_proofs(finished).next().is_some() {
            self.docket.unchecked.push(finished.into());
        }
    }

    pub(super) fn enter_proofs(&mut self, proofs: &Proofs) {
        let (docket, task) = (&mut self.docket, &proofs.task);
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
            None => self.route(matters, &Origin::of(task)),
        }
    }
}
